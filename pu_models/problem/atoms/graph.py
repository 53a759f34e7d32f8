"""The graph form of an atom (Grant and Boyd, 2008): further variables, linear rows and cones."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from math import isqrt

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, Indices, PerRow, Sparse, spread
from ..cones import Cone, ExponentialCone, PowerCone, SecondOrderCone, SemidefiniteCone
from ..errors import ModelError
from ..operators.data import scale_rows

ARGUMENT = -1
"""The key of the atom's argument among an expression's parts. Further variables count from 0."""


@dataclass(frozen=True, eq=False)
class Affine:
    """A vector ``offset + Σ parts[k]·(variables k)``.

    It takes ``+`` and ``-``, ``*`` and ``/`` by numbers, and a slice or an array as its index.
    """

    parts: dict[int, Sparse]
    offset: Floats

    __array_ufunc__ = None

    def __len__(self) -> int:
        return len(self.offset)

    def __getitem__(self, chosen: slice | Indices) -> Affine:
        return Affine({key: part[chosen] for key, part in self.parts.items()}, self.offset[chosen])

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

    def __truediv__(self, divisor: PerRow) -> Affine:
        return self * (1 / divisor)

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
    cone: Cone | None = None
    width: int = 1


@dataclass(eq=False)
class Graph:
    """What `Atom.graph` is given, to state the atom by further variables, linear rows and cones.

    Its expressions are flat vectors, group after group. They take ``+`` and ``-``, ``*`` and ``/`` by
    numbers, and a slice or an array as their index.

    Attributes
    ----------
    groups, width : int
        The shape of the atom's argument. An entrywise atom has groups of one entry.
    """

    groups: int
    width: int
    summed: bool  # whether the values go straight into the objective, so that squares need no cone
    bounds: list[tuple[Floats, Floats]] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=list)
    squares: list[Affine] = field(default_factory=list)
    _squared: dict[int, Affine] = field(default_factory=dict)

    def build(self, form: Callable[[Graph, Affine], Affine | None]) -> Affine | None:
        """Run an atom's `Atom.graph`. Its value is the result, plus each group's part of ``squares``."""
        value = form(self, _identity(ARGUMENT, self.groups * self.width))
        if value is None:
            return None
        if not isinstance(value, Affine) or len(value) != self.groups:
            raise ModelError(
                f"graph() must return an expression with an entry for each of {self.groups} groups."
            )
        for key, z in self._squared.items():
            part = value.parts.get(key, sp.csr_array((self.groups, self.groups)))
            factors = part.diagonal()
            plain = part.count_nonzero() == np.count_nonzero(factors > 0)
            if self.summed and plain and not any(key in each.body.parts for each in self.constraints):
                self.squares.append(z * np.repeat(np.sqrt(factors), len(z) // self.groups))
                self.bounds[key] = np.zeros(0), np.zeros(0)
                value = Affine({k: own for k, own in value.parts.items() if k != key}, value.offset)
            else:
                t = _identity(key, self.groups)
                self.second_order(t + 1, t - 1, 2 * z)
        return value

    def variables(self, size: int, lower: PerRow = -np.inf, upper: PerRow = np.inf) -> Affine:
        """Further variables."""
        self.bounds.append((spread(lower, size), spread(upper, size)))
        return _identity(len(self.bounds) - 1, size)

    def symmetric(self, order: int) -> Affine:
        """A symmetric matrix of further variables for each group, row after row."""
        packing = SemidefiniteCone.packing(order)
        return self.each(packing.T, self.variables(self.groups * packing.shape[0]))

    def each(self, matrix: Floats | Sparse, entries: Affine) -> Affine:
        """``matrix`` times each group's entries."""
        whole = matrix if self.groups == 1 else sp.kron(sp.eye_array(self.groups), matrix, format="csr")
        return entries.mapped(sp.csr_array(whole))

    def sums(self, entries: Affine) -> Affine:
        """The sum over each group."""
        return self.each(np.ones((1, len(entries) // self.groups)), entries)

    def repeated(self, values: Affine) -> Affine:
        """Each group's value, for each of its entries."""
        return self.each(np.ones((self.width, 1)), values)

    def sum_squares(self, z: Affine) -> Affine:
        """A bound from above on the sum of ``z²`` over each group."""
        self._squared[len(self.bounds)] = z
        return self.variables(self.groups)

    def nonnegative(self, body: Affine) -> None:
        """Require ``body ≥ 0``."""
        self.constraints.append(Constraint(body))

    def zero(self, body: Affine) -> None:
        """Require ``body = 0``."""
        self.constraints.append(Constraint(body, 0.0))

    def second_order(self, t: Affine, *z: Affine) -> None:
        """Require ``‖zᵢ‖ ≤ tᵢ``, where ``zᵢ`` is the ``i``-th of ``len(t)`` equal runs from each of ``z``."""
        self._in_cone(SecondOrderCone(), t, *z)

    def exponential(self, a: Affine, b: Affine | float, c: Affine | float) -> None:
        """Require ``b·exp(a/b) ≤ c`` with ``b > 0``, entry by entry."""
        self._in_cone(ExponentialCone(), a, _like(a, b), _like(a, c))

    def power(self, a: Affine, b: Affine | float, c: Affine | float, exponent: float) -> None:
        """Require ``|c| ≤ a^exponent·b^(1 − exponent)`` with ``a, b ≥ 0``, entry by entry."""
        if not 0 < exponent < 1:
            raise ModelError(f"A power cone's exponent is {exponent:g}. Pass one between 0 and 1.")
        self._in_cone(PowerCone(exponent), a, _like(a, b), _like(a, c))

    def semidefinite(self, a: Affine, *border: Affine) -> None:
        """Require each group's matrix ``a`` to be positive semidefinite, or ``[[a, b], [b⊤, c]]``.

        ``border`` is empty, or ``b`` and ``c``. Matrices are written row after row.
        """
        if border:
            m, n = (isqrt(len(block) // self.groups) for block in (a, border[1]))
            first, second, third = np.split(np.arange(m * m + m * n + n * n), [m * m, m * (m + n)])
            beside = second.reshape(m, n)
            places = np.block([[first.reshape(m, m), beside], [beside.T, third.reshape(n, n)]])
            picks = sp.eye_array(third[-1] + 1, format="csr")[places.ravel()]
            a = self.each(picks, _interleaved(self.groups, a, *border))
        packing = SemidefiniteCone.packing(isqrt(len(a) // self.groups))
        self.constraints.append(
            Constraint(self.each(packing, a), np.inf, SemidefiniteCone(), packing.shape[0])
        )

    def _in_cone(self, cone: Cone, *pieces: Affine) -> None:
        body = _interleaved(len(pieces[0]), *pieces)
        self.constraints.append(Constraint(body, cone=cone, width=len(body) // len(pieces[0])))


def _interleaved(count: int, *pieces: Affine) -> Affine:
    """The first of ``count`` equal runs from each piece, then the second from each, and so on."""
    widths = [len(piece) // count for piece in pieces]
    places = np.split(np.arange(count * sum(widths)).reshape(count, -1), np.cumsum(widths)[:-1], axis=1)
    total, placed = count * sum(widths), []
    for piece, at in zip(pieces, places, strict=True):
        starts = np.append(0, np.cumsum(np.bincount(at.ravel(), minlength=total)))
        offset = np.bincount(at.ravel(), piece.offset, total).astype(np.float64)
        placed.append(Affine({key: _with_rows(part, starts) for key, part in piece.parts.items()}, offset))
    return sum(placed[1:], placed[0])


def _with_rows(part: Sparse, starts: Indices) -> Sparse:
    """With empty rows put in: ``starts`` counts the old rows before each new one."""
    return sp.csr_array(
        (part.data, part.indices, part.indptr[starts]), (len(starts) - 1, part.shape[1])
    ).copy()


def _like(model: Affine, value: Affine | float) -> Affine:
    return Affine({}, np.zeros(len(model))) + value


def _identity(key: int, size: int) -> Affine:
    return Affine({key: sp.eye_array(size, format="csr")}, np.zeros(size))
