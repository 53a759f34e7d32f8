"""The last route: a sequence of QPs, each with a row for each kink, by the interior-point method.

A norm is smooth but for its tip. That is rounded off, ``√(‖z‖² + r²) − r``, with a smaller ``r`` each round.
Newton's method converges only from within ``r`` of a tip, so a round starts on the line through the last two
solutions (Fiacco and McCormick, 1968).
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from pu_models import Answer, Backend, Options, Problem, Start, Status
from pu_models.backend.clock import Clock
from pu_models.problem import Floats, Rows, Term
from pu_models.problem.atoms import Norm
from pu_models.reductions.epigraph import Epigraph
from pu_models.reductions.sequential_qp import SequentialQP
from pu_models.reductions.solver import Call

from .augmented_lagrangian import by_augmented_lagrangian
from .cones import AsNorms
from .interior import by_interior_point
from .interior.ordering import TooSlow

_Atom = TypeVar("_Atom", bound=Term)
_RADII = (1e-2, 3e-3, 3e-4, 1e-5, 1e-7, 1e-10, 1e-13)
_SHORT, _WIDEST = 50, 2000  # entries of a norm, or variables under it, up to which its Hessian is formed


def can_round(problem: Problem) -> bool:
    """Whether each norm is the Euclidean one, with a Hessian that is small or sparse."""
    norms = [term for term in problem.terms if term.loss.feature == "norm"]
    parts: list[Term | Rows] = [*norms, *(group for group in problem.rows if group.cone)]
    return all(term.loss == Norm() for term in norms) and all(
        part.width <= _SHORT or len(part.matrix.columns) <= _WIDEST for part in parts
    )


def by_sequential_qp(problem: Problem, clock: Clock) -> Answer:
    """Minimise a problem that `can_round` allows."""
    solve, stated = SequentialQP(Epigraph(Call(InteriorPoint, clock, None))), AsNorms(problem)
    options, iterations = clock.options, 0
    start = options.start and stated.start(options.start)
    norms = [atom for atom in stated.problem.atoms if atom.loss == Norm()]
    path: list[tuple[float, Floats]] = []
    for radius in _RADII:
        if start and len(path) > 1:
            (wider, before), (last, x) = path[-2:]
            start = Start(x + (x - before) * (last - radius) / (wider - last), start.row_duals)
        found = solve(rounded := _rounded(stated.problem, radius), replace(options, start=start))
        iterations += found.iterations
        if found.error is not None:
            raise found.error
        if found.x is None:
            return Answer(status=found.status, iterations=iterations, message=found.message)
        start, known = Start(found.x, found.y), found.slopes_of(rounded)
        path.append((radius, found.x))
        slopes = [
            twin.loss.derivative(twin.arguments(found.x)).ravel() if atom in norms else known.get(twin)
            for atom, twin in zip(stated.problem.atoms, rounded.atoms, strict=True)
        ]
        found = replace(found, slopes=slopes, iterations=iterations)
        if (
            not (norms and found.usable)
            or found.verdict(stated.problem, options.tol / 10).residual <= options.tol / 10
        ):
            break
    return stated.answer(found)


class InteriorPoint(Backend):
    """Any convex QP."""

    def solve(self, problem: Problem, options: Options) -> Answer:
        clock = Clock(options)
        try:
            return by_interior_point(problem, clock, patient=False)
        except TooSlow:
            answer = by_augmented_lagrangian(problem, clock)
            return by_interior_point(problem, clock) if answer.status == Status.INACCURATE else answer


@dataclass(frozen=True)
class _Rounded(Norm):
    radius: float
    smooth = True

    def value(self, z: Floats) -> Floats:
        return np.asarray(np.hypot(super().value(z), self.radius) - self.radius)

    def curvature(self, z: Floats) -> Floats:
        return np.broadcast_to(1 / (self.value(z)[:, None] + self.radius), z.shape)

    def conjugate(self, s: Floats) -> Floats:
        return np.asarray(self.radius * (1 - np.sqrt(np.maximum(1 - np.sum(s**2, axis=1), 0.0))))


def _rounded(problem: Problem, radius: float) -> Problem:
    def twin(atom: _Atom) -> _Atom:
        return replace(atom, loss=_Rounded(radius)) if atom.loss == Norm() else atom

    return replace(problem, terms=tuple(map(twin, problem.terms)), nodes=tuple(map(twin, problem.nodes)))
