"""The graph form of an atom (Grant and Boyd, 2008): further variables, linear rows and cones."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, PerRow, Sparse, spread
from ..operators.data import scale_rows

SECOND_ORDER, EXPONENTIAL = "second_order_cone", "exponential_cone"
ARGUMENT = -1
"""The key of the atom's argument among an expression's parts. Further variables count from 0."""


@dataclass(frozen=True, eq=False)
class Affine:
    """A vector ``offset + Σ parts[k]·(variables k)``. It takes ``+``, ``-``, and ``*`` by numbers."""

    parts: dict[int, Sparse]
    offset: Floats

    __array_ufunc__ = None

    def __len__(self) -> int:
        return len(self.offset)

    def __add__(self, other: Affine | PerRow) -> Affine:
        if not isinstance(other, Affine):
            return Affine(self.parts, self.offset + other)
        shared = {key: self.parts[key] + other.parts[key] for key in self.parts.keys() & other.parts.keys()}
        return Affine(self.parts | other.parts | shared, self.offset + other.offset)

    def __mul__(self, factor: PerRow) -> Affine:
        return Affine(
            {key: scale_rows(part, factor) for key, part in self.parts.items()}, self.offset * factor
        )

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Affine:
        return self * -1.0

    def __sub__(self, other: Affine | PerRow) -> Affine:
        return self + -other

    def __rsub__(self, other: PerRow) -> Affine:
        return -self + other

    def mapped(self, matrix: Sparse) -> Affine:
        """``matrix @ self``."""
        return Affine(
            {k: sp.csr_array(matrix @ part) for k, part in self.parts.items()}, matrix @ self.offset
        )


@dataclass(frozen=True, eq=False)
class Constraint:
    """``0 ≤ body ≤ upper``; or, with a ``cone``, each run of ``width`` entries of the body lies in it."""

    body: Affine
    upper: PerRow = np.inf
    cone: str | None = None
    width: int = 1


@dataclass(eq=False)
class Graph:
    """What an atom on ``groups`` rows of ``width`` entries adds to a problem.

    ``summed`` says that the atom's values go straight into the objective, so that squares need no cone.
    """

    groups: int
    width: int
    summed: bool
    bounds: list[tuple[Floats, Floats]] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=list)
    squares: list[Affine] = field(default_factory=list)

    @property
    def argument(self) -> Affine:
        """The entries of the atom's argument, row after row."""
        return _identity(ARGUMENT, self.groups * self.width)

    def variables(self, size: int, lower: PerRow = -np.inf, upper: PerRow = np.inf) -> Affine:
        """Further variables."""
        self.bounds.append((spread(lower, size), spread(upper, size)))
        return _identity(len(self.bounds) - 1, size)

    def sums(self, entries: Affine) -> Affine:
        """The sum over each group."""
        return entries.mapped(self._copies.T)

    def repeated(self, values: Affine) -> Affine:
        """Each group's value, for each of its entries."""
        return values.mapped(self._copies)

    def nonnegative(self, body: Affine) -> None:
        """Require ``body ≥ 0``."""
        self.constraints.append(Constraint(body))

    def zero(self, body: Affine) -> None:
        """Require ``body = 0``."""
        self.constraints.append(Constraint(body, 0.0))

    def second_order(self, t: Affine, *z: Affine) -> None:
        """Require ``‖zᵢ‖ ≤ tᵢ``, where ``zᵢ`` is the ``i``-th of ``len(t)`` equal runs from each of ``z``."""
        self._in_cone(SECOND_ORDER, t, *z)

    def exponential(self, a: Affine, b: Affine | float, c: Affine | float) -> None:
        """Require ``b·exp(a/b) ≤ c`` with ``b > 0``, entry by entry."""
        self._in_cone(EXPONENTIAL, a, *(Affine({}, np.zeros(len(a))) + side for side in (b, c)))

    def sum_squares(self, z: Affine) -> Affine:
        """The sum of ``z²`` over each group, to be added as it is to what the atom returns."""
        if self.summed:
            self.squares.append(z)
            return Affine({}, np.zeros(self.groups))
        t = self.variables(self.groups)
        self.second_order(t + 1, t - 1, 2 * z)
        return t

    def _in_cone(self, cone: str, *pieces: Affine) -> None:
        count = len(pieces[0])
        widths = [len(piece) // count for piece in pieces]
        places = np.split(np.arange(count * sum(widths)).reshape(count, -1), np.cumsum(widths)[:-1], axis=1)
        identity = sp.eye_array(count * sum(widths), format="csc")
        first, *rest = (
            piece.mapped(identity[:, at.ravel()]) for piece, at in zip(pieces, places, strict=True)
        )
        self.constraints.append(Constraint(sum(rest, first), cone=cone, width=sum(widths)))

    @property
    def _copies(self) -> Sparse:
        return sp.kron(sp.eye_array(self.groups), np.ones((self.width, 1)), format="csr")


def _identity(key: int, size: int) -> Affine:
    return Affine({key: sp.eye_array(size, format="csr")}, np.zeros(size))
