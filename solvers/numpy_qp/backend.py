"""The order in which the routes are tried."""

import numpy as np

from pu_models import Answer, Backend, Options, Problem

from .bounded import solve_bounded
from .interior import solve_qp
from .progress import Progress
from .tall import solve_tall


class NumpyBackend(Backend):
    """Convex QPs and smooth losses, on NumPy and SciPy alone."""

    accepts = frozenset({"rows", "quadratic", "smooth_loss"})

    def solve(self, problem: Problem, options: Options) -> Answer:
        progress = Progress(options)
        answer = solve_tall(problem, options) or solve_bounded(problem, progress.remaining())
        return answer or solve_qp(problem, progress.remaining())

    @classmethod
    def version(cls) -> str:
        return f"NumPy {np.__version__}"

    @classmethod
    def priority(cls, problem: Problem) -> float | None:
        return None if "nonlinear" in problem.needs else 100.0
