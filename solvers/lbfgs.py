"""SciPy's L-BFGS-B, for smooth objectives with bounds and no rows."""

from __future__ import annotations

import math
from functools import cached_property
from importlib.metadata import version

import numpy as np

from pu_models import Answer, Backend, Options, Problem
from pu_models.problem import Floats, require_memory

from ._shared.accuracy import curvatures, objective_size, stationarity_error, value_and_gradient
from ._shared.blas import serial_scipy
from ._shared.control import Watch, count_option
from ._shared.diagnosis import diagnose
from ._shared.scaling import power_of_two

_MARGIN = 0.05  # the share of the tolerance to aim for
_ROUND = 500  # iterations between two estimates of the variables' scales
_PATIENCE = 4  # rounds without progress before giving up
_DIVERGED = 1e15  # a distance, in scaled variables, beyond which a unit step is lost in rounding


class LbfgsBackend(Backend):
    """A quasi-Newton method that needs only gradients, and so never forms a Hessian.

    Its options are ``max_iterations`` (15,000) and ``memory`` (30), the number of past steps kept.
    """

    accepts = frozenset({"quadratic", "smooth_loss"})
    option_names = frozenset({"max_iterations", "memory"})

    def solve(self, problem: Problem, options: Options) -> Answer:
        """Run L-BFGS-B in rounds, each in variables scaled by the curvature where it starts."""
        if (problem.lb > problem.ub).any():
            return Answer(status="infeasible", message="A lower bound is above its upper bound.")
        with serial_scipy(), np.errstate(all="ignore"):  # a loss may overflow in a line search
            search = _Search(problem, options)
            search.run()
        if search.error <= options.tol:
            status = "optimal"
        else:
            status = "limit" if search.exhausted else search.verdict or "inaccurate"
        message = f"L-BFGS-B took {search.evaluations} gradients."
        return Answer(status=status, x=search.x, iterations=search.iterations, message=message)

    @classmethod
    def version(cls) -> str:
        """SciPy's version."""
        return f"SciPy {version('scipy')}"

    @classmethod
    def priority(cls, problem: Problem) -> float | None:
        """The lowest: a first-order method is slow to reach the certificate's accuracy."""
        return 10


class _Search:
    """The state of one solve: the latest iterate, and the work done so far."""

    def __init__(self, problem: Problem, options: Options) -> None:
        self.problem, self.options, self.watch = problem, options, Watch(options.time_limit)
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
        return self.iterations >= self.max_iterations or self.watch.expired

    @property
    def finished(self) -> bool:
        return self.error <= _MARGIN * self.options.tol or self.exhausted

    @cached_property
    def verdict(self) -> str | None:
        return diagnose(self.problem, self.watch)

    def run(self) -> None:
        idle, least_error, by_slopes = 0, math.inf, False
        while not self.finished and idle < _PATIENCE and not self._diverged():
            before = self.value
            self._round(by_slopes)
            self._rescale()
            if not self.finished and (self.iterations >= _ROUND or idle) and self.verdict:
                return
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
            self._move_to(place(step))
            if self.options.verbose:
                objective = self.value + problem.constant
                print(f"{self.iterations:6d}  objective {objective: .10e}  error {self.error:.1e}")
            if self.finished or self._diverged():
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
            self._latest = (x, *value_and_gradient(self.problem, x))
        return self._latest[1:]

    def _move_to(self, x: Floats) -> None:
        self.x, (self.value, self.gradient) = x, self._evaluate(x)
        size = objective_size(self.problem, self.value, self._diagonal)
        summands = np.abs(self.problem.linear) + np.abs(self.gradient - self.problem.linear)
        self.error = stationarity_error(self.problem, x, self.gradient, summands, self._diagonal, size)

    def _rescale(self) -> None:
        self._diagonal = curvatures(self.problem, self.x)
        usable = np.isfinite(self._diagonal) & (self._diagonal > 1e-30)
        self._units = power_of_two(np.where(usable, self._diagonal, 1.0) ** -0.5)
        self._move_to(self.x)

    def _diverged(self) -> bool:
        return not np.max(np.abs(self.x / self._units), initial=0) < _DIVERGED
