"""SciPy's L-BFGS-B, for smooth objectives with bounds and no rows."""

from __future__ import annotations

import math
from importlib.metadata import version

import numpy as np

from pu_models import Answer, Backend, Options, Problem
from pu_models.backend.clock import Clock
from pu_models.backend.refusals import count_option
from pu_models.backend.scaling import power_of_two
from pu_models.backend.threads import serial_scipy
from pu_models.certificate import judge
from pu_models.problem import Floats, require_memory

_MARGIN = 0.05  # the share of the tolerance to aim for
_ROUND = 500  # iterations between two estimates of the variables' scales
_CHECK = 10  # iterations between two verdicts
_PATIENCE = 4  # rounds without progress before giving up
_DIVERGED = 1e11  # a distance in scaled variables: ten of the longest steps that L-BFGS-B takes


class LbfgsBackend(Backend):
    """A quasi-Newton method that needs only gradients, and so never forms a Hessian.

    Its options are ``max_iterations`` (15,000) and ``memory`` (30), the number of past steps kept.
    """

    accepts = frozenset({"quadratic", "smooth_loss"})
    option_names = frozenset({"max_iterations", "memory"})

    def solve(self, problem: Problem, options: Options) -> Answer:
        """Run L-BFGS-B in rounds, each in variables scaled by the curvature where it starts."""
        with serial_scipy(), np.errstate(all="ignore"):  # a loss may overflow in a line search
            descent = _Descent(problem, options)
            descent.run()
        if descent.error <= options.tol:
            status = "optimal"
        else:
            status = "limit" if descent.exhausted else "unbounded" if descent.diverged else "inaccurate"
        message = f"L-BFGS-B took {descent.evaluations} gradients."
        return Answer(status=status, x=descent.x, iterations=descent.iterations, message=message)

    @classmethod
    def version(cls) -> str:
        """SciPy's version."""
        return f"SciPy {version('scipy')}"

    @classmethod
    def priority(cls, problem: Problem) -> float | None:
        """The lowest: a first-order method is slow to reach the certificate's accuracy."""
        return 10


class _Descent:
    """The state of one solve: the latest iterate, and the work done so far."""

    def __init__(self, problem: Problem, options: Options) -> None:
        self.problem, self.options, self.clock = problem, options, Clock(options)
        self.max_iterations = count_option(options, "lbfgs", "max_iterations", 15_000)
        self.memory = count_option(options, "lbfgs", "memory", 30, least=1)
        size = 8.0 * (2 * self.memory + 40) * problem.n_variables + 88.0 * self.memory**2
        require_memory(size, f"L-BFGS-B with memory={self.memory}", "Pass a smaller 'memory' option")
        self.iterations = self.evaluations = 0
        start = np.zeros(problem.n_variables) if options.start is None else options.start.x
        self._latest = (np.full(1, np.nan), math.nan, np.zeros(0))
        self.x = np.clip(start, problem.lb, problem.ub)
        self._rescale()

    @property
    def exhausted(self) -> bool:
        return self.iterations >= self.max_iterations or self.clock.expired

    @property
    def finished(self) -> bool:
        return self.error <= _MARGIN * self.options.tol or self.exhausted

    def run(self) -> None:
        idle, least_error, by_slopes = 0, math.inf, False
        while not self.finished and idle < _PATIENCE and not self.diverged:
            before = self.value
            self._round(by_slopes)
            self._rescale()
            by_slopes = before - self.value <= 1e-9 * abs(before)
            idle = idle + 1 if by_slopes and not self.error < least_error / 2 else 0
            least_error = min(least_error, self.error)

    def _round(self, by_slopes: bool) -> None:
        """Near the optimum, differences in value drown in rounding while gradients are still accurate.

        With ``by_slopes``, the line search is given the trapezoid rule's integral of the gradient instead.
        """
        from scipy.optimize import Bounds, minimize

        origin, slope, units, problem = self.x, self.gradient, self._units, self.problem
        lower, upper = (problem.lb - origin) / units, (problem.ub - origin) / units

        def place(step: Floats) -> Floats:
            inside = np.clip(origin + units * step, problem.lb, problem.ub)
            return np.where(step <= lower, problem.lb, np.where(step >= upper, problem.ub, inside))

        def evaluate(step: Floats) -> tuple[float, Floats]:
            value, gradient = self._evaluate(place(step))
            return float((slope + gradient) @ (units * step)) / 2 if by_slopes else value, units * gradient

        def on_iteration(step: Floats) -> None:
            self.iterations += 1
            before = self.value
            self._move_to(place(step))
            # The certificate costs several gradients, so it is asked only now and then.
            if self.iterations % _CHECK == 0 and before - self.value <= self.options.tol * (1 + abs(before)):
                self._judge()
            self.clock.report("l-bfgs", self.iterations, objective=self.value + problem.constant)
            if self.finished or self.diverged:
                raise StopIteration

        settings = {"maxcor": self.memory, "maxiter": _ROUND, "maxls": 60, "ftol": 0, "gtol": 0}
        start, bounds = np.zeros_like(origin), Bounds(lower, upper)
        minimize(
            evaluate,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            callback=on_iteration,
            options=settings,
        )

    def _evaluate(self, x: Floats) -> tuple[float, Floats]:
        if not np.array_equal(x, self._latest[0]):
            self.evaluations += 1
            self._latest = (x, *self.problem.value_and_gradient(x))
        return self._latest[1:]

    def _move_to(self, x: Floats) -> None:
        self.x, (self.value, self.gradient) = x, self._evaluate(x)

    def _judge(self) -> None:
        self.error = judge(
            self.problem, self.x, np.zeros(self.problem.n_rows), _MARGIN * self.options.tol
        ).residual

    def _rescale(self) -> None:
        diagonal = np.abs(self.problem.curvatures(self.x))
        self._units = power_of_two(
            np.where(np.isfinite(diagonal) & (diagonal > 1e-30), diagonal, 1.0) ** -0.5
        )
        self._move_to(self.x)
        self._judge()

    @property
    def diverged(self) -> bool:
        return not np.max(np.abs(self.x / self._units), initial=0) < _DIVERGED
