"""Run a solver in one set of units after another, until its answer is accurate or there is none."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from pu_models import Answer, Problem
from pu_models.problem import Floats, SmoothProgram

from .accuracy import Point, measure
from .control import Watch
from .diagnosis import diagnose
from .polish import polish
from .scaling import Scaling, equilibrate, power_of_two

_MARGIN = 0.01  # the share of the tolerance to aim for
_SMALL = 500  # variables and rows, up to which a polish costs too little to be worth sparing
_NEGLIGIBLE = 2.0**-80  # a factor on the objective that leaves only the search for a feasible point
_STRIDE = 1024.0  # the factor by which a later attempt changes the unit of all variables


@dataclass(frozen=True, eq=False)
class Run:
    """How one run of a solver ended, in the problem's own units.

    ``verdict`` is the solver's word that there is no optimum, which counts only on a non-convex problem.
    """

    x: Floats
    y: Floats
    iterations: int
    message: str
    verdict: str | None = None


class Attempts:
    """One solve. An easy problem takes one run, and a badly scaled one up to seven."""

    def __init__(self, problem: Problem, tol: float, watch: Watch, max_iterations: int | None) -> None:
        self._problem, self._tol, self._watch, self._max_iterations = problem, tol, watch, max_iterations
        self.program: SmoothProgram = problem.smooth()
        self._best = Point(np.zeros(problem.n_variables), np.zeros(problem.n_rows))
        self._runs: list[Run] = []
        self._feasible: list[Run] = []

    def answer(self, solver: Callable[[Scaling, int | None], Run], first: Scaling) -> Answer:
        """The first accurate answer of ``solver(scaling, iterations_left)``, or else its best."""
        if (self.program.lb > self.program.ub).any() or (self.program.lower > self.program.upper).any():
            return Answer(status="infeasible", message="A lower bound or side is above its upper one.")
        for scaling in self._scalings(first):
            self._keep(solver(scaling, self._iterations_left))
            if self._best.error <= self._tol / 2 or self._exhausted:
                break
            if len(self._runs) == 1 and (verdict := diagnose(self._problem, self._watch)):
                return Answer(status=verdict, iterations=self._iterations, message=_REASONS[verdict])
        status = self._status()
        told = next((run for run in self._runs if run.verdict == status), self._runs[-1])
        answer = Answer(status=status, iterations=self._iterations, message=told.message)
        if math.isinf(self._best.error):
            return answer
        return replace(answer, x=self._best.x, row_duals=self._best.y)

    @property
    def _iterations(self) -> int:
        return sum(run.iterations for run in self._runs)

    @property
    def _iterations_left(self) -> int | None:
        return None if self._max_iterations is None else max(self._max_iterations - self._iterations, 0)

    @property
    def _exhausted(self) -> bool:
        return self._watch.expired or self._iterations_left == 0

    def _scalings(self, first: Scaling) -> Iterator[Scaling]:
        """Equilibration sees the coefficients, but not the size of the solution or of its objective."""
        yield first
        yield Scaling(np.ones_like(first.columns), np.ones_like(first.rows), 1.0)
        if math.isfinite(self._best.error):
            value = self._problem.objective(self._best.x)
            size = max(min(abs(value), abs(value - self._problem.constant)), 1e-6)
            yield replace(first, cost=float(power_of_two(max(len(first.columns), 1) / size)))
            yield self._centred_on(self._best)
        for factor in (_STRIDE, 1 / _STRIDE):
            yield Scaling(first.columns * factor, first.rows / factor, first.cost / factor)
        if not self._problem.convex and not self._feasible:
            yield replace(first, cost=_NEGLIGIBLE)

    def _centred_on(self, point: Point) -> Scaling:
        """Far from zero, as in ``‖w − w₀‖²``, the objective is a small difference of huge terms."""
        program, x = self.program, point.x
        with np.errstate(all="ignore"):
            scaling = equilibrate(program.hessian(x, point.y), program.gradient(x), program.jacobian(x))
        return replace(scaling, origin=x)

    def _keep(self, run: Run) -> None:
        self._runs.append(run)
        problem, target = self._problem, _MARGIN * self._tol
        point = measure(problem, run.x, run.y)
        if point.violation <= self._tol:
            self._feasible.append(run)
        enough = 1e-14 if problem.n_variables + problem.n_rows <= _SMALL else target
        if enough < point.error < math.inf and problem.convex and not self._exhausted:
            point = polish(problem, self.program, point, target, self._watch)
        if point.error < self._best.error:
            self._best = point

    def _status(self) -> str:
        if self._best.error <= self._tol:
            return "optimal"
        if self._exhausted:
            return "limit"
        if not self._problem.convex:
            # Iterates also diverge while they are infeasible, and a search also fails where another did not.
            if any(run.verdict == "unbounded" for run in self._feasible):
                return "unbounded"
            if not self._feasible and any(run.verdict == "infeasible" for run in self._runs):
                return "infeasible"
        return "inaccurate" if math.isfinite(self._best.error) else "failed"


_REASONS = {
    "infeasible": "No point meets the linear rows and the bounds.",
    "unbounded": "The objective falls for ever along a feasible ray.",
}
