"""Which route a problem takes."""

import numpy as np

from pu_models import Answer, Options, Problem, Status
from pu_models.backend.clock import Clock

from ..interior import solve_qp
from .piecewise import solve_piecewise
from .pricing import solve_priced
from .screening import solve_screened
from .smooth import is_tall_least_squares, solve_smooth


def solve_tall(problem: Problem, options: Options) -> Answer | None:
    """Minimise ``problem``; None if it is a QP without tall structure, or one that a route gave up on."""
    clock = Clock(options)
    with np.errstate(all="ignore"):  # trial points may overflow; each route checks what it returns
        return solve_screened(problem, clock, _solve_part) or _by_structure(problem, clock)


def _by_structure(problem: Problem, clock: Clock) -> Answer | None:
    if "smooth_loss" in problem.needs:
        return solve_smooth(problem, clock, _solve_step)
    answer = _without_slacks(problem, clock)
    if answer is None and is_tall_least_squares(problem):
        answer = solve_smooth(problem, clock, _solve_step)
        return None if answer.status in (Status.INACCURATE, Status.FAILED) else answer
    return answer


def _without_slacks(problem: Problem, clock: Clock) -> Answer | None:
    return solve_priced(problem, clock) or solve_piecewise(problem, clock)


def _solve_part(problem: Problem, options: Options) -> Answer:
    clock = Clock(options)
    return _by_structure(problem, clock) or solve_qp(problem, clock.remaining())


def _solve_step(problem: Problem, options: Options) -> Answer:
    clock = Clock(options)
    return _without_slacks(problem, clock) or solve_qp(problem, clock.remaining())
