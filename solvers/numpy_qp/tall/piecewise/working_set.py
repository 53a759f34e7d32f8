"""Solve the kinks nearest to a guess exactly, hold the slopes of the others, and check every row."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pu_models import Answer, Problem, Status
from pu_models.backend.clock import OUT_OF_TIME, Clock
from pu_models.problem import Floats, Indices

from ...dense import Mask
from ...interior import solve_qp
from .barrier import Solution, solve_exactly
from .guess import Guess, guess
from .kinked import Kinked
from .peeling import Peeling
from .reduction import Reduction
from .slack import NotTall

_WORKING = 4  # kinks for each coefficient
_FEWEST = 300  # a smaller working set is no quicker
_SPARE = 50  # kinks beyond those in doubt
_MOST_ROUNDS = 8


class _NoSolution(Exception):
    """The problem is shown to be infeasible or unbounded."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


def solve_piecewise(problem: Problem, clock: Clock) -> Answer | None:
    """Minimise a QP with slacks; None if it has no such structure, or if no optimum was found."""
    try:
        return _solve(problem, clock)
    except _NoSolution as verdict:
        return verdict.answer
    except (NotTall, np.linalg.LinAlgError):
        return None


def _solve(problem: Problem, clock: Clock) -> Answer | None:
    try:
        peeling, reduction = None, Reduction(problem)
    except NotTall:
        peeling = Peeling(problem)
        reduction = Reduction(peeling.problem)
    options, subspace, core = clock.remaining(), reduction.kinked.subspace, reduction.core
    # A start lacks the variables that peeling adds. They are fixed, so any value will do.
    start = np.zeros(len(core)) if options.start is None else options.start.x.take(core, mode="clip")
    w = subspace.nearest(np.nan_to_num(start, posinf=0.0, neginf=0.0))
    solution = _Search(reduction, options.tol, clock).run(w, warm=bool(start.any()))
    solved = max(solution.error, subspace.violation(solution.w)) <= options.tol / 4
    if not (solved or clock.expired):
        return None
    status, message = (Status.OPTIMAL, "") if solved else (Status.LIMIT, OUT_OF_TIME)
    x, duals = reduction.restore(solution)
    if peeling:
        x, duals = peeling.restore(x, duals)
    return Answer(status=status, x=x, row_duals=duals, iterations=solution.iterations, message=message)


class _Search:
    def __init__(self, reduction: Reduction, tol: float, clock: Clock) -> None:
        self.reduction, self.problem, self.tol, self.clock = reduction, reduction.kinked, tol, clock
        self.iterations = 0

    def run(self, w: Floats, warm: bool) -> Solution:
        problem, size = self.problem, max(_WORKING * len(w), _FEWEST)
        solution = None
        if len(problem.kinks) > 3 * size:
            near = self._guess(w, warm, size)
            solution = self._from_guess(near, min(size, max(near.doubtful + _SPARE, _FEWEST)))
        if solution is None:
            if problem.stack.height * len(w) < 2**20:
                problem = problem.only(np.arange(len(problem.kinks)))
            solution = self._solve(problem, w)
        return replace(solution, iterations=self.iterations)

    def _solve(self, problem: Kinked, w: Floats) -> Solution:
        solution = solve_exactly(problem, w, self.tol / (1e7 if len(problem.kinks.soft) else 1e4), self.clock)
        self.iterations += solution.iterations
        return solution

    def _guess(self, w: Floats, warm: bool, doubtful: int) -> Guess:
        """A guess that has run away, or is stuck outside a wall, may show that there is no solution."""
        near = guess(self.problem, w, warm, doubtful, self.clock)
        self.iterations += near.steps
        if self.problem.falls_along(near.w):
            message = "The objective falls without end as the unpenalised coefficients grow."
            raise _NoSolution(Answer(status=Status.UNBOUNDED, iterations=self.iterations, message=message))
        walls = self.problem.only(self.problem.kinks.walls)
        if walls.subspace.is_empty or walls.kinks.violation(walls.residuals(near.w)) > 1e-3:
            if (
                solve_qp(self.reduction.sides_alone(), self.clock.remaining(verbose=False)).status
                == Status.INFEASIBLE
            ):
                raise _NoSolution(Answer(status=Status.INFEASIBLE, iterations=self.iterations))
        return near

    def _from_guess(self, near: Guess, size: int) -> Solution | None:
        kinks, w = self.problem.kinks, near.w
        working = np.zeros(len(kinks), dtype=bool)
        working[kinks.walls] = True
        for count in range(_MOST_ROUNDS):
            working[_nearest(near, size)] = True
            found = self._solve(self._holding(working, near), w)
            solution, wrong = self._over_all_rows(found, working, near.slopes)
            self.clock.report("working set", count, kinks=len(found.u), wrong=len(wrong))
            if solution.error <= self.tol / (100 if len(wrong) else 4) or self.clock.expired:
                return solution
            if 0 < len(wrong) <= size and found.error < 1e-3:
                working[wrong], w = True, found.w
                size += size // 2
            elif (size := 4 * size) > len(kinks) / 4:
                break
        return None

    def _over_all_rows(self, found: Solution, working: Mask, held: Floats) -> tuple[Solution, Indices]:
        """The working set's solution as one of the whole problem, and the held kinks that it proves wrong."""
        problem, kinks, w = self.problem, self.problem.kinks, found.w
        r, u = problem.residuals(w), held.copy()
        curved = kinks.soft[held[kinks.soft] != 0]
        u[curved] = r[curved] / kinks.softness[curved]
        u[working] = found.u
        wrong = kinks.gaps(r, u) > self.tol / 500 * problem.size(w, r, u) / len(kinks)
        flat = curved[u[curved] * held[curved] < 0]  # held on the parabola, but now on the level side
        u[flat], wrong[flat] = 0.0, True
        pull = problem.pull(u)
        gradient = problem.linear + problem.quadratic @ w + pull
        return Solution(w, u, gradient, problem.error(w, r, u, pull)), np.flatnonzero(wrong & ~working)

    def _holding(self, working: Mask, near: Guess) -> Kinked:
        """The problem in which the kinks outside ``working`` stay on the side that they have at the guess."""
        problem, kinks = self.problem, self.problem.kinks
        slopes = np.where(working, 0.0, near.slopes)
        quadratic, linear = problem.quadratic, problem.linear + problem.pull(slopes)
        constant = problem.constant + kinks.lagrangian(-kinks.position, slopes)
        if len(curved := kinks.soft[slopes[kinks.soft] != 0]):
            # Expanded about the guess, so that the Gram matrix's rounding acts only on the move from there.
            stiffness = np.zeros(len(kinks))
            stiffness[curved] = 1 / kinks.softness[curved]
            gram = problem.stack.gram(problem.by_row(stiffness))
            quadratic, linear = quadratic + gram, linear - gram @ near.w
            constant += float(near.w @ gram @ near.w) / 2
        few = problem.only(np.flatnonzero(working))
        return replace(few, quadratic=quadratic, linear=linear, constant=constant)


def _nearest(near: Guess, size: int) -> Indices:
    """The kinks nearest to the guess; out of a crowd, some at random."""
    distances = near.margins.copy()
    crowd = np.flatnonzero(distances < near.crowd)
    distances[crowd] = near.crowd * np.random.default_rng(0).random(len(crowd))
    return np.argpartition(distances, min(size, len(distances) - 1))[:size]
