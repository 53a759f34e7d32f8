"""Which route a problem takes."""

import numpy as np

from pu_models import Answer, Options, Problem, Status

from ..interior import solve_qp
from ..progress import Progress
from .smooth import is_tall_least_squares, solve_smooth


def solve_tall(problem: Problem, options: Options) -> Answer | None:
    """Minimise ``problem``; None if it is a QP without tall structure, or one that a route gave up on."""
    progress = Progress(options)
    with np.errstate(all="ignore"):  # trial points may overflow; each route checks what it returns
        if "smooth_loss" in problem.needs:
            return solve_smooth(problem, progress, _solve_step)
        if is_tall_least_squares(problem):
            answer = solve_smooth(problem, progress, _solve_step)
            return None if answer.status in (Status.INACCURATE, Status.FAILED) else answer
        return None


def _solve_step(problem: Problem, options: Options) -> Answer:
    return solve_qp(problem, options)
