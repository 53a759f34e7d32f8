"""Which method a problem takes."""

import numpy as np

from pu_models import Answer, Backend, Options, Problem, Status
from pu_models.backend.clock import Clock
from pu_models.backend.refusals import stored_entries
from pu_models.reductions.epigraph import Epigraph
from pu_models.reductions.sequential_qp import SequentialQP
from pu_models.reductions.solver import Call

from .active_set import by_active_set
from .augmented_lagrangian import by_augmented_lagrangian
from .constraint_generation import by_constraint_generation
from .interior import by_interior_point
from .interior.ordering import TooSlow
from .kinks import by_kinks
from .newton import by_newton

_LARGE = 200_000  # entries under kinks, beyond which a factorisation of them all in each step costs too much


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


class InteriorPoint(Backend):
    """The last method, for any convex QP."""

    def solve(self, problem: Problem, options: Options) -> Answer:
        clock = Clock(options)
        try:
            return by_interior_point(problem, clock, patient=False)
        except TooSlow:
            answer = by_augmented_lagrangian(problem, clock)
            return by_interior_point(problem, clock) if answer.status == Status.INACCURATE else answer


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
    if conic or any(t.loss.smooth for t in losses) or sum(stored_entries(t.matrix) for t in losses) > _LARGE:
        answer = by_augmented_lagrangian(problem, clock)
        if conic or answer.status != Status.INACCURATE:
            return answer
    found = SequentialQP(Epigraph(Call(InteriorPoint, clock, None)))(problem, clock.options)
    if found.error is not None:
        raise found.error
    y = None if found.x is None else found.y
    return Answer(
        status=found.status,
        x=found.x,
        row_duals=y,
        slopes=found.slopes,
        iterations=found.iterations,
        message=found.message,
    )
