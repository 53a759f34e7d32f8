"""Damped Newton steps for smooth losses; for least squares, one step and its refinement.

The Hessian comes from a sample of the rows, which grows while convergence is slow. Gradients are exact.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pu_models import Answer, Problem, Start, Status
from pu_models.backend.clock import OUT_OF_TIME, Clock
from pu_models.problem import Floats

from .expansion import WIDEST, Expansion, blurred, expand, objective_size, term_columns
from .steps import Solver, Step, Stepper, is_constrained

_MOST_STEPS = 1000
_PATIENCE = 30  # steps, after which a search that is still far off follows blurred losses
_ROUGH = 0.1  # the tolerance of a solve that only has to lead the way
_FIRST_SAMPLE = 10  # rows for each coefficient
_AMPLE = 100  # rows for each coefficient, at which a sampled Hessian errs by about a tenth
_FAST = 0.1  # a Hessian is kept while each step cuts the error to this fraction


def is_tall_least_squares(problem: Problem) -> bool:
    """Whether a QP's terms are best multiplied out. Bounds alone have a route that meets them exactly."""
    if not problem.terms or not all(term.matrix.in_memory for term in problem.terms):
        return bool(problem.terms)
    width, height = len(term_columns(problem)), sum(term.matrix.shape[0] for term in problem.terms)
    if not is_constrained(problem):
        return 0 < width <= min(height, WIDEST)
    return problem.n_rows > 0 and 0 < 2 * width <= height and problem.n_variables <= WIDEST


def solve_smooth(problem: Problem, clock: Clock, solve_qp: Solver) -> Answer:
    """Minimise a convex problem with smooth and quadratic terms. ``solve_qp`` takes the constrained steps."""
    if (problem.lb > problem.ub).any():
        return Answer(status=Status.INFEASIBLE, message="A variable's lower bound is above its upper bound.")
    return _Newton(problem, clock, Stepper(problem, solve_qp)).run()


class _Newton:
    def __init__(self, problem: Problem, clock: Clock, stepper: Stepper) -> None:
        self.problem, self.clock, self.stepper = problem, clock, stepper
        self.tol = clock.remaining().tol
        self.quadratic = "smooth_loss" not in problem.needs
        width = len(stepper.columns)
        affordable = 10 * stepper.height // max(width, 40)  # a Hessian that costs no more than a pass
        self.sample = max(_FIRST_SAMPLE * width, affordable, 1000)
        self.radius = np.inf if self.quadratic else 1e4  # the longest step, in units of 1 + ‖x‖∞
        self.caution = 0.0  # see `cautious_curvatures`; it rises when a step has to be shortened
        self.feasible = not problem.n_rows
        self.history: list[float] = []
        self.blurred_steps = 0
        self.point = self._first_point()
        self.row_duals = np.zeros(problem.n_rows)

    def run(self, most_steps: int = _MOST_STEPS) -> Answer:
        if not self.point.finite:
            return Answer(status=Status.FAILED, message="The loss is not finite at the starting point.")
        hessian, error, best, stalls = self.point.hessian, np.inf, np.inf, 0
        refresh, nearest = not self.quadratic, (self.point, self.row_duals)
        for count in range(1, most_steps + 1):
            if self.clock.expired:
                return self._answer(Status.LIMIT, OUT_OF_TIME)
            if count == _PATIENCE + 1 and best > 1e-3 and self.feasible and self._follow_blurred_losses():
                hessian = self.point.hessian
            before = self.point
            # While a long search is far off, an ill-conditioned QP is not worth solving to the last digit.
            rough = self.stepper.constrained and count > 5 and error > 1
            step = self._step(hessian, max(_ROUGH, self.tol) if rough else self.tol)
            if step.status != Status.OPTIMAL:
                return self._answer(step.status, f"The QP of Newton step {count} ended as {step.status}.")
            length = self._advance(step, refresh)
            last_error, error = error, max(self._error(before, step, length), _ROUGH * rough)
            self.clock.report("newton", count, objective=self.point.value, error=error, length=length)
            if error <= self.tol / 100:
                return self._answer(Status.OPTIMAL)
            if self._diverges(before):
                return self._answer(Status.UNBOUNDED, "The objective falls without limit.")
            rounding = before.value - self.point.value <= 1e-13 * self._size()
            stalls = stalls + 1 if rounding and not error < best / 2 else 0
            if error < best:
                best, nearest = error, (self.point, self.row_duals)
            if stalls >= (1 if error <= self.tol / 4 else 4):
                if best < np.inf and nearest[0].value <= self.point.value + self.tol / 100 * self._size():
                    self.point, self.row_duals = nearest  # the last steps only stirred the rounding error
                    error = best
                return self._answer(Status.OPTIMAL if error <= self.tol else Status.INACCURATE)
            hessian = hessian if self.point.hessian is None else self.point.hessian
            refresh = not self.quadratic and not error <= _FAST * min(last_error, _FAST)
            self._adapt(length, refresh)
        return self._answer(Status.LIMIT, f"No optimum was found in {most_steps} Newton steps.")

    def _follow_blurred_losses(self) -> bool:
        """Where scores are huge, a bend is as sharp as a kink. Widen it, and narrow it again in stages."""
        problem, x, options = self.problem, self.point.x, self.clock.remaining()
        if self.quadratic or not problem.in_memory:
            return False
        width = max(float(np.abs(term.arguments(x)).mean()) for term in problem.terms)
        while (width := width / 4) > 1 and not self.clock.expired:
            start, left = Start(x, self.row_duals), self.clock.remaining().time_limit
            clock = Clock(replace(options, start=start, tol=_ROUGH, time_limit=left))
            wider = blurred(problem, width)
            stage = _Newton(wider, clock, Stepper(wider, self.stepper.solve_qp))
            stage.sample = self.sample
            answer = stage.run(_PATIENCE)
            self.blurred_steps += answer.iterations
            if answer.x is None:
                return False
            x = stage.point.x
        point = self._expand(x, True)
        if better := point.finite and point.value < self.point.value:
            self.point, self.caution = point, 0.0
        return better

    def _first_point(self) -> Expansion:
        problem, start = self.problem, self.clock.remaining().start
        if start is not None and not self.quadratic:
            self.sample *= 4  # near the optimum, a good Hessian saves steps
            point = self._expand(np.clip(start.x, problem.lb, problem.ub), True)
            if point.finite:
                return point
        return self._expand(np.clip(0.0, problem.lb, problem.ub), True)

    def _expand(self, x: Floats, with_hessian: bool) -> Expansion:
        return expand(
            self.problem, x, self.sample if with_hessian and self.stepper.narrow else None, self.caution
        )

    def _step(self, hessian: Floats | None, tol: float) -> Step:
        """Damping keeps the step finite along directions in which the loss has no curvature."""
        point, columns = self.point, self.stepper.columns
        slope, reach = (np.abs(v[columns]).max(initial=0.0) for v in (point.gradient, point.x))
        while True:
            damping = float(slope / (self.radius * (1 + reach)))
            step = self.stepper(
                point, hessian, damping, self.caution, replace(self.clock.remaining(), tol=tol)
            )
            if step.status in (Status.OPTIMAL, Status.LIMIT) or self.quadratic:
                return step
            if step.status == Status.INFEASIBLE and not self.feasible:
                return step
            if self.radius <= 1:  # all steps share their constraints and rays, so a later verdict is rounding
                return replace(step, status=Status.FAILED) if self.history else step
            self.radius = max(min(self.radius / 1e4, 1e4), 1.0)

    def _advance(self, step: Step, refresh: bool) -> float:
        """Move towards ``step.x`` as far as lowers the objective, and return the fraction of the way."""
        here, length, caution = self.point, 1.0, self.caution
        move = step.x - here.x
        slope = float(here.gradient @ move)
        noise = (1e-3 * self.tol if self.stepper.constrained else 1e-14) * self._size()
        while length > 1e-30:
            gain = abs(length * slope)
            self.caution = min(caution / 4, 1e3 * gain) if length == 1 else max(2 * caution, gain / 10)
            trial = self._expand(step.x if length == 1 else here.x + length * move, refresh)
            rise = trial.value - here.value
            lower = rise <= 1e-4 * length * slope + noise or trial.gradient @ move <= 0
            if trial.finite and (lower or not self.feasible):
                self.point, self.row_duals = trial, step.row_duals
                self.feasible |= length == 1
                self.history.append(trial.value)
                return length
            if self.clock.expired:
                break
            vertex = -slope * length / (2 * (rise - length * slope))  # of the parabola through both ends
            length *= min(vertex, 0.5) if vertex > 0.1 else 0.1
        return 0.0

    def _adapt(self, length: float, refresh: bool) -> None:
        # The first full steps are slow because the loss bends, not because an ample sample errs.
        early = length == 1 and len(self.history) <= 5 and self.sample >= _AMPLE * len(self.stepper.columns)
        if refresh and not early and self.sample < self.stepper.height:
            self.sample *= 2 if length == 1 else 8
        if not self.quadratic:
            self.radius = min(100 * self.radius, 1e30) if length == 1 else max(self.radius * length, 1.0)

    def _size(self) -> float:
        slopes = self.point.magnitude.sum() + self.problem.quadratic.diagonal().sum()
        return objective_size(self.point.value, self.problem.constant, float(slopes) or 1.0)

    def _error(self, before: Expansion, step: Step, length: float) -> float:
        """How far the gradient is from the one that the step's multipliers balance, over all rows."""
        if length < 1 and self.stepper.constrained:
            return np.inf
        point, size = self.point, self._size()
        residual = np.where(self.problem.lb == self.problem.ub, 0.0, np.abs(point.gradient - step.balanced))
        reach = np.maximum(1 + np.abs(point.x), np.abs(step.x - before.x))
        return float(
            max(residual @ reach / size, (residual / (point.magnitude + 1e-3 * size)).max(initial=0))
        )

    def _diverges(self, before: Expansion) -> bool:
        """Whether the objective is far below where it began, still falling, and not held by a penalty."""
        problem, x, value = self.problem, self.point.x, self.point.value
        if not (self.feasible and self.history and value < min(1.01 * before.value, self.history[0])):
            return False
        far = -1e12 * (1 + abs(self.history[0]))
        if far < value < 0 and not self.stepper.constrained and not (problem.quadratic @ x).any():
            x = np.where(problem.lb == problem.ub, x, 1e3 * far / value * x)  # look ahead along the ray
            value = self._expand(x, False).value
        return bool(value < far and x @ (problem.quadratic @ x) < 1e-9 * abs(value))

    def _answer(self, status: str, message: str = "") -> Answer:
        has_point = status not in (Status.INFEASIBLE, Status.UNBOUNDED)
        return Answer(
            status=status,
            x=self.point.x if has_point else None,
            row_duals=self.row_duals if has_point else None,
            iterations=len(self.history) + self.blurred_steps,
            message=message,
            history=() if self.quadratic else tuple(self.history),
        )
