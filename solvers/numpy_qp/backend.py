"""The order in which the routes are tried."""

import numpy as np

from pu_models import Answer, Backend, Options, Problem
from pu_models.backend.clock import Clock

from .bounded import solve_bounded
from .interior import solve_qp
from .tall import solve_tall


class NumpyBackend(Backend):
    """Convex QPs and smooth losses, on NumPy and SciPy alone."""

    accepts = frozenset({"rows", "quadratic", "smooth_loss"})

    def solve(self, problem: Problem, options: Options) -> Answer:
        clock = Clock(options)
        answer = solve_tall(problem, options) or solve_bounded(problem, clock.remaining())
        return answer or solve_qp(problem, clock.remaining())

    @classmethod
    def version(cls) -> str:
        return f"NumPy {np.__version__}"

    @classmethod
    def priority(cls, problem: Problem) -> float | None:
        return 30.0 if "nonlinear" in problem.needs else 100.0
