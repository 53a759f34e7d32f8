"""The functions ``g`` of ``z = Ax``, smoothed about their multipliers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pu_models.backend.scaling import typical
from pu_models.problem import Atom, Floats, Matrix, PerRow, Rows, Term, compact
from pu_models.problem.atoms.atom import Kink
from pu_models.problem.cones import SemidefiniteCone
from pu_models.problem.spectra import Linearised

_FIRST_PENALTY = 0.3  # of a kink's range of slopes over a typical distance. Higher, the first steps zigzag.


@dataclass(frozen=True, eq=False)
class Curvature:
    """``A⊤(diag(diagonal) + Σ sign·vv⊤)A``, in which each of the ``couplings`` has a ``v`` for each group.

    With a ``product``, that is the matrix between ``A⊤`` and ``A``, and the rest only an estimate of it. It
    takes a vector, or an array with one in each row.
    """

    matrix: Matrix
    diagonal: PerRow
    couplings: list[tuple[float, Floats]] = field(default_factory=list)
    product: Callable[[Floats], Floats] | None = None
    close: bool = False  # whether the estimate is good enough to precondition with

    def times(self, moves: Floats) -> Floats:
        """The change of the forces, for a change of ``Ax``."""
        forces = self.product(moves) if self.product else self.diagonal * moves
        for sign, vectors in self.couplings:
            along = sign * np.einsum("ij,ij->i", vectors, moves.reshape(vectors.shape))
            forces += (along[:, None] * vectors).ravel()
        return forces


class Piece(ABC):
    """``u`` are the multipliers, and ``compliance`` is ``1/σ``. It is zero where nothing is smoothed."""

    matrix: Matrix
    u: PerRow = 0.0
    compliance: PerRow = 0.0
    grown = 1.0  # the factor on the first σ

    @abstractmethod
    def forces(self, z: Floats) -> Floats:
        """The gradient."""

    @abstractmethod
    def curvature(self, z: Floats) -> Curvature:
        """The gradient's derivative, or on a boundary that of one side."""

    def change(self, forces: Floats) -> float:
        """``‖forces − u‖²/σ``, which is what the multipliers are still wrong by in the objective's unit."""
        return float(np.sum(self.compliance * (forces - self.u) ** 2)) if np.any(self.compliance) else 0.0

    def update(self, forces: Floats, growth: float) -> None:
        """Take these forces as the multipliers, and raise the penalty."""
        self.u, self.compliance, self.grown = forces, self.compliance / growth, self.grown * growth


class Smooth(Piece):
    """A term that needs no smoothing.

    Far from 0 a loss such as the logistic is straight, and gives a step no warning of its bend. So the
    curvature gets ``regularisation/(1 + z²)``, which charges each row for its move relative to its distance
    from there, as affine scaling does.
    """

    regularisation = 0.0

    def __init__(self, term: Term) -> None:
        self.matrix, self._term = term.matrix, term

    def forces(self, z: Floats) -> Floats:
        term = self._term
        return term.weighted(term.loss.derivative(term.grouped(z + term.offset)))

    def curvature(self, z: Floats) -> Curvature:
        term = self._term
        coupling = term.loss.coupling(arguments := term.grouped(z + term.offset))
        couplings = [] if coupling is None else [(-1.0, np.sqrt(term.weights)[:, None] * coupling)]
        diagonal, added = term.curvatures(arguments), np.zeros(1)
        if self.regularisation and term.loss.polynomial is None:
            added = term.weighted(self.regularisation / term.weights.sum() / (1 + arguments**2))
            diagonal = diagonal + added
        if type(term.loss).hessian_product is Atom.hessian_product:
            return Curvature(self.matrix, diagonal, couplings)
        exact = _flat(
            lambda v: term.weights[:, None] * term.loss.hessian_product(arguments, v), arguments.shape
        )
        return Curvature(self.matrix, diagonal, product=lambda v: exact(v) + added * v, close=True)


class Kinked(Piece):
    """One kink of a term in each of its rows. The projection is onto the interval of its slopes."""

    def __init__(self, term: Term, kink: Kink, z: Floats) -> None:
        weights = compact(term.weights)
        self.matrix, self._position = term.matrix, kink.position - compact(term.offset)
        self._low, self._high = (np.where(weights > 0, weights * end, 0.0) for end in (kink.low, kink.high))
        present = self._high > self._low
        self._softness = np.where(present, np.divide(kink.softness, weights), 1.0)
        distance = typical(present * (z - self._position)) or 1.0
        self.compliance = np.where(
            self._softness > 0, 0.0, distance / (_FIRST_PENALTY * (self._high - self._low))
        )
        self.u = np.where(self._softness > 0, 0.0, (self._low + self._high) / 2)
        self.update(self.u, 1.0)

    def update(self, forces: Floats, growth: float) -> None:
        super().update(forces, growth)
        self._centre = self._position - self.compliance * self.u
        self._stiffness = 1 / (self.compliance + self._softness)

    def forces(self, z: Floats) -> Floats:
        forces: Floats = z - self._centre
        forces *= self._stiffness
        return np.minimum(np.maximum(forces, self._low, out=forces), self._high, out=forces)

    def curvature(self, z: Floats) -> Curvature:
        forces = self.forces(z)
        return Curvature(self.matrix, self._stiffness * ((self._low < forces) & (forces < self._high)))


class Homogeneous(Piece):
    """A norm of each group. The projection is the atom's own, onto the unit ball of the dual norm."""

    def __init__(self, term: Term, z: Floats, bends: Floats) -> None:
        self.matrix, self._term = term.matrix, term
        self._weights = np.repeat(term.weights, term.width)
        reach = term.grouped(term.matrix.abs_matvec(np.where(bends > 0, bends**-0.5, 0.0)) ** 2).max(axis=1)
        distance = float(np.linalg.norm(term.grouped(z + term.offset), axis=1).mean()) or 1.0
        # Under a penalty on coefficients the arguments start at zero, and their curvature sets the scale.
        by_slopes = distance / (_FIRST_PENALTY * np.where(term.weights > 0, term.weights, 1.0))
        self.compliance = np.repeat(np.where(reach > 0, np.minimum(by_slopes, reach), by_slopes), term.width)

    def _shifted(self, z: Floats) -> Floats:
        return self._term.grouped(self._term.unweighted(self.u + (z + self._term.offset) / self.compliance))

    def forces(self, z: Floats) -> Floats:
        return self._term.weighted(self._term.loss.project(self._shifted(z)))

    def curvature(self, z: Floats) -> Curvature:
        jacobian = self._term.loss.project_derivative(self._shifted(z))
        stiffness = (self._weights > 0) / self.compliance
        assert jacobian is not None
        couplings = [(-1.0, self._term.grouped(stiffness**0.5) * jacobian[1])]
        return Curvature(self.matrix, stiffness * jacobian[0].ravel(), couplings)


class Proximal(Homogeneous):
    """An atom that gives the proximal map of its conjugate. That can be costly, so the last is kept."""

    _last: tuple[Floats, PerRow, Linearised] | None = None

    def _mapped(self, z: Floats) -> Linearised:
        if not (self._last and self._last[0] is z and self._last[1] is self.compliance):
            steps = 1 / np.maximum(self._weights * self.compliance, 1e-300)[:: self._term.width]
            found = self._term.loss.proximal(self._shifted(z), steps)
            assert found is not None
            self._last = z, self.compliance, found
        return self._last[2]

    def forces(self, z: Floats) -> Floats:
        return self._term.weighted(self._mapped(z).image)

    def curvature(self, z: Floats) -> Curvature:
        return _scaled(self.matrix, self._mapped(z), (self._weights > 0) / self.compliance)


class Ranges(Piece):
    """Rows between their sides. The force is ``σ`` times the distance of ``z + u/σ`` from them."""

    def __init__(self, group: Rows) -> None:
        self.matrix = group.matrix
        self.width = group.width
        self._lower = group.lower
        self._upper = group.upper

    def forces(self, z: Floats) -> Floats:
        shifted = z + self.compliance * self.u
        return np.asarray((shifted - np.clip(shifted, self._lower, self._upper)) / self.compliance)

    def curvature(self, z: Floats) -> Curvature:
        return Curvature(
            self.matrix, ((self.forces(z) != 0) | (self._lower == self._upper)) / self.compliance
        )


class Cones(Ranges):
    """Second-order cones. The force is ``−σ`` times the projection of ``(t, q) = lower − z − u/σ``."""

    def _parts(self, z: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """``t``, ``q``, the length of ``q``, and the share of ``q`` that its projection keeps."""
        t, q = np.hsplit((self._lower - z - self.compliance * self.u).reshape(-1, self.width), [1])
        length = np.linalg.norm(q, axis=1, keepdims=True)
        return t, q, length, np.where(length <= t, 1.0, np.where(length <= -t, 0.0, (1 + t / length) / 2))

    def forces(self, z: Floats) -> Floats:
        t, q, length, share = self._parts(z)
        return np.asarray(-np.hstack([np.maximum(t, share * length), share * q]).ravel() / self.compliance)

    def curvature(self, z: Floats) -> Curvature:
        t, q, length, share = self._parts(z)
        between, root = length > np.abs(t), np.reshape(self.compliance, (-1, self.width)) ** -0.5
        normal = np.where(between, q / length, 0.0)
        diagonal = np.hstack([np.where(between, 0.0, share), np.broadcast_to(share, q.shape)]).ravel()
        along, across = np.hstack([between, normal]) / 2**0.5, np.hstack([0 * t, share**0.5 * normal])
        return Curvature(
            self.matrix, diagonal / self.compliance, [(1.0, root * along), (-1.0, root * across)]
        )


class Semidefinite(Ranges):
    """Semidefinite cones. The force is ``−σ`` times the projection of ``lower − z − u/σ``."""

    def _mapped(self, z: Floats) -> Linearised:
        return SemidefiniteCone().projection(
            (self._lower - z - self.compliance * self.u).reshape(-1, self.width)
        )

    def forces(self, z: Floats) -> Floats:
        return np.asarray(-self._mapped(z).image.ravel() / self.compliance)

    def curvature(self, z: Floats) -> Curvature:
        return _scaled(self.matrix, self._mapped(z), 1 / self.compliance)


def of_rows(group: Rows) -> Ranges:
    """The piece of a group of rows."""
    return (Semidefinite if group.cone == SemidefiniteCone() else Cones if group.cone else Ranges)(group)


def _scaled(matrix: Matrix, found: Linearised, stiffness: PerRow) -> Curvature:
    product = _flat(found.product, found.image.shape)
    return Curvature(matrix, stiffness * found.diagonal.ravel(), product=lambda v: stiffness * product(v))


def _flat(product: Callable[[Floats], Floats], shape: tuple[int, ...]) -> Callable[[Floats], Floats]:
    return lambda v: product(v.reshape(*v.shape[:-1], *shape)).reshape(v.shape)
