"""Which method a problem takes."""

import numpy as np

from pu_models import Answer, Backend, Options, Problem, Status
from pu_models.backend.clock import Clock
from pu_models.backend.refusals import stored_entries
from pu_models.reductions.slacks.structure import find_beside_data

from .active_set import by_active_set
from .augmented_lagrangian import by_augmented_lagrangian
from .constraint_generation import by_constraint_generation
from .kinks import by_kinks
from .newton import by_newton
from .sequential import by_sequential_qp, can_round

_LARGE = 200_000  # entries under kinks, beyond which a factorisation of them all in each step costs too much
_CROWDED = 200  # slacks beside data, beyond which the augmented Lagrangian zigzags between their bounds


class NumpyBackend(Backend):
    """Convex QPs, losses and second-order cones, on NumPy and SciPy alone."""

    accepts = frozenset(
        {
            "rows",
            "quadratic",
            "smooth_loss",
            "smooth_atom",
            "norm",
            "piecewise_loss",
            "piecewise_quadratic",
            "second_order_cone",
        }
    )

    def solve(self, problem: Problem, options: Options) -> Answer:
        clock = Clock(options)
        with np.errstate(all="ignore"):  # Trial points may overflow. Each method checks what it returns.
            return by_constraint_generation(problem, clock, _by_structure) or _by_structure(problem, clock)

    @classmethod
    def version(cls) -> str:
        return f"NumPy {np.__version__}"

    @classmethod
    def priority(cls, problem: Problem) -> float | None:
        return 30.0 if "nonlinear" in problem.needs else 100.0


def _by_structure(problem: Problem, clock: Clock) -> Answer:
    """A method that does not suit the problem, or gives up, passes it on."""
    conic = not set(problem.needs).isdisjoint({"norm", "second_order_cone"})
    for method in () if conic else (by_newton, by_active_set, by_kinks):
        try:
            if (answer := method(problem, clock)) is not None:
                return answer
        except np.linalg.LinAlgError:  # an overflow, as where there is no optimum
            continue
    losses = [term for term in problem.terms if term.loss.polynomial is None]
    large = sum(stored_entries(term.matrix) for term in losses) > _LARGE
    if conic and not (problem.in_memory and can_round(problem)):
        return by_augmented_lagrangian(problem, clock)
    crowded = problem.in_memory and np.count_nonzero(find_beside_data(problem)) > _CROWDED
    if (conic or large or any(term.loss.smooth for term in losses)) and not crowded:
        answer = by_augmented_lagrangian(problem, clock)
        if answer.status != Status.INACCURATE:
            return answer
    return by_sequential_qp(problem, clock)
