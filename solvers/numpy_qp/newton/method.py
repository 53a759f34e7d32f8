"""The steps. The rules for the sample and the regularisation are our own, tuned on the logistic PU model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pu_models import Answer, Problem, Start, Status
from pu_models.backend.clock import OUT_OF_TIME, Clock
from pu_models.certificate import judge
from pu_models.problem import Floats

from ..dense import cholesky
from .expansion import Expansion, expand

_WIDEST = 4000  # variables; the Hessian is dense
_MOST_STEPS = 1000
_PATIENCE = 30  # steps, after which a search that is still far off turns to a homotopy
_FIRST_SAMPLE = 10  # rows for each coefficient
_AMPLE = 100  # rows for each coefficient, at which a sampled Hessian errs by about a tenth
_FAST = 0.1  # a Hessian is kept while each step cuts the slope to this fraction


def by_newton(problem: Problem, clock: Clock) -> Answer | None:
    """Minimise a narrow smooth problem without constraints; None if it is another, or a QP that stalled."""
    free, height = problem.lb < problem.ub, sum(term.matrix.shape[0] for term in problem.terms)
    sides = problem.lb[free], problem.ub[free], problem.lower, problem.upper
    if not set(problem.needs) <= {"rows", "quadratic", "smooth_loss"} or any(
        np.isfinite(s).any() for s in sides
    ):
        return None
    quadratic = "smooth_loss" not in problem.needs
    if problem.in_memory and len(free) > min(height if quadratic else max(2 * height, 500), _WIDEST):
        return None
    answer = _Newton(problem, clock).run()
    return None if quadratic and problem.in_memory and answer.status == Status.INACCURATE else answer


class _Newton:
    def __init__(self, problem: Problem, clock: Clock) -> None:
        self.problem, self.clock, self.quadratic = problem, clock, "smooth_loss" not in problem.needs
        self.free = np.flatnonzero(problem.lb < problem.ub)
        self.height = sum(t.matrix.shape[0] for t in problem.terms)
        affordable = 10 * self.height // max(len(self.free), 40)  # a Hessian that costs no more than a pass
        self.sample = max(_FIRST_SAMPLE * len(self.free), affordable, 1000)
        self.radius = np.inf if self.quadratic else 1e4  # the longest step, in units of 1 + ‖x‖∞
        self.regularisation = 0.0  # it rises when a step has to be shortened
        self.history: list[float] = []
        self.homotopy_steps = 0
        self.point = self._first_point()

    def run(self, most_steps: int = _MOST_STEPS) -> Answer:
        if not self.point.finite:
            return Answer(status=Status.FAILED, message="the loss is not finite at the starting point")
        tol, hessian, refresh = self.clock.options.tol, self.point.hessian, not self.quadratic
        slope, least, flattest, stalls = np.inf, np.inf, self.point, 0
        for count in range(1, most_steps + 1):
            if self.clock.expired:
                return self._answer(Status.LIMIT, OUT_OF_TIME)
            if count == _PATIENCE + 1 and least > 1e-3 and self._follow_homotopy():
                hessian = self.point.hessian

            # Step.
            before = self.point
            length = self._advance(self._direction(hessian), refresh)
            last_slope, slope = slope, self._relative_slope()
            self.clock.report("newton", count, objective=self.point.value, slope=slope, length=length)

            # Stop on the certificate, or where the steps only stir the rounding error.
            rounding = before.value - self.point.value <= 1e-13 * self._size()
            stalls = stalls + 1 if rounding and not slope < least / 2 else 0
            if slope < least or not rounding:
                least, flattest = min(slope, least), self.point
            if stalls == 4:
                self.point = flattest
            if (slope <= tol / 100 or stalls) and self._certified():
                return self._answer(Status.OPTIMAL)
            if stalls == 4 or self._diverges(before):
                return self._answer(Status.INACCURATE if stalls == 4 else Status.UNBOUNDED)

            # Choose the next Hessian.
            hessian = hessian if self.point.hessian is None else self.point.hessian
            refresh = not self.quadratic and not slope <= _FAST * min(last_slope, _FAST)
            self._adapt(length, refresh)
        return self._answer(Status.INACCURATE, f"no optimum in {most_steps} Newton steps")

    def _certified(self) -> bool:
        return (
            judge(self.problem, self.point.x, np.zeros(self.problem.n_rows), self.clock.options.tol).residual
            <= self.clock.options.tol
        )

    def _first_point(self) -> Expansion:
        problem, start = self.problem, self.clock.options.start
        if start is not None and not self.quadratic:
            self.sample *= 4  # near the optimum, a good Hessian saves steps
            if (point := self._expand(np.clip(start.x, problem.lb, problem.ub), True)).finite:
                return point
        return self._expand(np.clip(0.0, problem.lb, problem.ub), True)

    def _expand(self, x: Floats, with_hessian: bool) -> Expansion:
        return expand(self.problem, x, self.sample if with_hessian else None, self.regularisation)

    def _direction(self, hessian: Floats | None) -> Floats:
        """Damping keeps the step finite along directions in which the loss has no curvature."""
        assert hessian is not None
        free, gradient, direction = self.free, self.point.gradient[self.free], np.zeros(len(hessian))
        matrix = hessian[np.ix_(free, free)] if len(free) < len(hessian) else hessian.copy()
        matrix.flat[:: len(free) + 1] += np.abs(gradient).max(initial=0) / (
            self.radius * (1 + np.abs(self.point.x).max())
        )
        direction[free] = -cholesky(matrix)(gradient)
        return direction

    def _advance(self, move: Floats, refresh: bool) -> float:
        """Go along ``move`` as far as lowers the objective, and return the fraction of the way."""
        here, length, regularisation = self.point, 1.0, self.regularisation
        slope = float(here.gradient @ move)
        while length > 1e-30:
            gain = abs(length * slope)
            self.regularisation = (
                min(regularisation / 4, 1e3 * gain) if length == 1 else max(2 * regularisation, gain / 10)
            )
            trial = self._expand(here.x + length * move, refresh)
            rise = trial.value - here.value
            if trial.finite and (
                rise <= 1e-4 * length * slope + 1e-14 * self._size() or trial.gradient @ move <= 0
            ):
                self.point = trial
                self.history.append(trial.value)
                return length
            if self.clock.expired:
                break
            vertex = -slope * length / (2 * (rise - length * slope))  # of the parabola through both ends
            length *= min(vertex, 0.5) if vertex > 0.1 else 0.1
        return 0.0

    def _adapt(self, length: float, refresh: bool) -> None:
        # The first full steps are slow because the loss bends, not because an ample sample errs.
        early = length == 1 and len(self.history) <= 5 and self.sample >= _AMPLE * len(self.free)
        if refresh and not early and self.sample < self.height:
            self.sample *= 2 if length == 1 else 8
        if not self.quadratic:
            self.radius = min(100 * self.radius, 1e30) if length == 1 else max(self.radius * length, 1.0)

    def _follow_homotopy(self) -> bool:
        """Where scores are huge, a bend is as sharp as a kink. Widen it, and narrow it again in stages."""
        problem, x = self.problem, self.point.x
        if self.quadratic or not problem.in_memory:
            return False
        width = max(float(np.abs(term.arguments(x)).mean()) for term in problem.terms)
        while (width := width / 4) > 1 and not self.clock.expired:
            options = self.clock.remaining(start=Start(x, np.zeros(problem.n_rows)), tol=0.1)
            stage = _Newton(_widened(problem, width), Clock(options))
            stage.sample = self.sample
            answer = stage.run(_PATIENCE)
            self.homotopy_steps += answer.iterations
            if answer.x is None:
                return False
            x = stage.point.x
        point = self._expand(x, True)
        if better := point.finite and point.value < self.point.value:
            self.point, self.regularisation = point, 0.0
        return better

    def _size(self) -> float:
        varying = self.point.value - self.problem.constant
        return max(min(abs(self.point.value), abs(varying)), min(abs(varying), 1.0), 1e-300)

    def _relative_slope(self) -> float:
        """What a move as large as ``x`` could gain at this slope. It says when to ask the certificate."""
        return float(
            np.abs(self.point.gradient[self.free]) @ (1 + np.abs(self.point.x[self.free])) / self._size()
        )

    def _diverges(self, before: Expansion) -> bool:
        """Whether the objective is far below where it began, still falling, and not held by a penalty."""
        problem, x, value = self.problem, self.point.x, self.point.value
        if not (self.history and value < min(1.01 * before.value, self.history[0])):
            return False
        far = -1e12 * (1 + abs(self.history[0]))
        if far < value < 0 and not (problem.quadratic @ x).any():
            x = np.where(problem.lb == problem.ub, x, 1e3 * far / value * x)  # look ahead along the ray
            value = self._expand(x, False).value
        return bool(value < far and x @ (problem.quadratic @ x) < 1e-9 * abs(value))

    def _answer(self, status: str, message: str = "") -> Answer:
        steps, history = len(self.history) + self.homotopy_steps, () if self.quadratic else self.history
        x = None if status == Status.UNBOUNDED else self.point.x
        y = np.zeros(self.problem.n_rows)
        return Answer(status=status, x=x, row_duals=y, iterations=steps, message=message, history=history)


def _widened(problem: Problem, width: float) -> Problem:
    """With ``width·ℓ(z/width)`` for each smooth loss: the same slopes far out, and a wider bend."""
    factors = [width if term.loss.polynomial is None else 1.0 for term in problem.terms]
    terms = (
        replace(term, matrix=term.matrix.scaled(1 / f), offset=term.offset / f, weights=term.weights * f)
        for term, f in zip(problem.terms, factors, strict=True)
    )
    return replace(problem, terms=tuple(terms))
