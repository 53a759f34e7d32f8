"""Which method a problem takes."""

from contextlib import suppress

import numpy as np

from pu_models import Answer, Backend, BackendError, Options, Problem, Status
from pu_models.backend.clock import Clock
from pu_models.backend.work import Structure
from pu_models.problem import Rows, Term
from pu_models.problem.atoms import Spectral
from pu_models.problem.cones import SemidefiniteCone
from pu_models.problem.densify import densified
from pu_models.problem.ordering import TooSlow
from pu_models.reductions.slacks.structure import find_beside_data

from .active_set import by_active_set
from .augmented_lagrangian import by_augmented_lagrangian
from .interior import InteriorPoint, by_interior_point
from .kinks import by_kinks
from .streaming import by_streaming

_LARGE = 200_000  # entries of data, beyond which a Gram matrix of them all in each step costs too much
_CROWDED = 200  # slacks beside data, or rows of a sparse problem: beyond, the augmented Lagrangian zigzags
_QUICK = 0.3  # work, less than which the augmented Lagrangian's many steps on a cone cannot undercut


class NumpyBackend(Backend):
    """Convex QPs, atoms, and second-order and semidefinite cones, on NumPy and SciPy alone."""

    accepts = InteriorPoint.accepts | {
        "semidefinite_cone",
        "proximal",
        "norm",
        "piecewise_loss",
        "piecewise_quadratic",
    }

    def solve(self, problem: Problem, options: Options) -> Answer:
        problem, clock = densified(problem), Clock(options)
        with np.errstate(all="ignore"):  # Trial points may overflow. Each method checks what it returns.
            return _by_structure(problem, clock) or _by_cost(problem, clock)

    @classmethod
    def version(cls) -> str:
        return f"NumPy {np.__version__}"

    @classmethod
    def priority(cls, problem: Problem) -> float | None:
        if "any_smooth" in problem.needs and any(map(_is_spectral, problem.parts)):
            return None
        return 30.0 if "nonlinear" in problem.needs else 100.0


def _is_spectral(part: Term | Rows) -> bool:
    """Whether it needs a semidefinite cone, which the interior-point method lacks."""
    return isinstance(part.loss, Spectral) if isinstance(part, Term) else part.cone == SemidefiniteCone()


def _by_structure(problem: Problem, clock: Clock) -> Answer | None:
    """The methods for special structure. One that does not suit the problem, or gives up, passes it on."""
    needs = set(problem.needs) - {"rows", "quadratic"}
    methods = [by_active_set, by_kinks] if needs <= {"piecewise_loss", "piecewise_quadratic"} else []
    for method in [by_streaming] if needs == {"smooth_loss"} and not problem.in_memory else methods:
        with suppress(np.linalg.LinAlgError):  # an overflow, as where there is no optimum
            if (answer := method(problem, clock)) is not None:
                return answer
    return None


def _by_cost(problem: Problem, clock: Clock) -> Answer:
    """The augmented Lagrangian may use twice the work that the interior-point method is expected to need."""
    needs, spectral = problem.needs, any(map(_is_spectral, problem.parts))
    if "any_smooth" in needs and spectral:
        raise BackendError(
            f"'numpy' cannot take the smooth atom in '{needs['any_smooth']}', which is nested or has a "
            "domain, beside a function of a matrix's spectrum. Use solver='clarabel'."
        )
    if "any_smooth" in needs:
        return by_interior_point(problem, clock)
    structure, in_memory = Structure.of(problem), problem.in_memory
    if spectral:
        budget = 1.5 * structure.compiled if clock.options.replaceable and in_memory else np.inf
        return by_augmented_lagrangian(problem, clock, budget, hand_over=True)
    sides = problem.n_rows or np.isfinite([problem.lb, problem.ub]).any()
    rival = in_memory and (sides or not all(term.loss.smooth for term in problem.terms))
    quick = "second_order_cone" in needs and structure.structured < _QUICK
    sparse = structure.on_tables < structure.structured / 4
    walls = problem.n_rows * (sparse and problem.n_variables > _CROWDED)
    crowded = in_memory and (quick or walls > _CROWDED or find_beside_data(problem).sum() > _CROWDED)
    losses = any(term.loss.polynomial is None for term in problem.terms)
    if (structure.curved or (losses and structure.in_tables > _LARGE)) and not crowded:
        answer = by_augmented_lagrangian(problem, clock, 2 * structure.structured if rival else np.inf)
        if answer.status != Status.INACCURATE or (structure.curved and not rival):
            return answer
    try:
        return by_interior_point(problem, clock, patient=False)
    except TooSlow as slow:
        answer = by_augmented_lagrangian(problem, clock)
        in_time = 5 * slow.seconds < clock.seconds_left
        return by_interior_point(problem, clock) if answer.status == Status.INACCURATE and in_time else answer
