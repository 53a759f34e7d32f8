"""The sources that are computed from other vectors: all that cannot be multiplied out when it is written."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp

from ...problem import Atom, Floats, Indices
from ...problem.arrays import concatenate
from .evaluation import Evaluator
from .expansion import AtomCall, atom_values, written_atom, written_squares, written_total
from .graph import Scalar, Source, post_order, require_shallow
from .parts import Flat, Part
from .referenced import Referenced

_WRITTEN_DEPTH = 8  # A formula may repeat its argument, so each level multiplies the work of Pyomo's walkers.
_MANY_PARTS = 8  # A sum is folded when its parts reach this number, or twice it, four times it and so on.


class Computed(Source):
    """A source with ``inputs``."""

    def __init__(self, size: int, *inputs: Flat) -> None:
        self.size, self.inputs = size, inputs
        self.constant = all(source.constant for source in self.operands())
        self.depth = require_shallow(1 + max((source.depth for source in self.operands()), default=0))

    def operands(self) -> Sequence[Any]:
        return [part.source for v in self.inputs for part in v.parts]

    def written(self, places: Indices, weights: Floats) -> Scalar:
        if len(places) == self.size:  # A check costs a pass over the data, so it is not made for each entry.
            for v in self.inputs:
                v.require_unchanged()
        return self._written(places, weights)

    def _written(self, places: Indices, weights: Floats) -> Scalar:
        return pyo.quicksum(
            w * self._entry(j) for j, w in zip(places.tolist(), weights.tolist(), strict=True) if w
        )

    def _entry(self, place: int) -> Scalar:
        raise NotImplementedError


class Joined(Computed):
    """Some vectors, one after another. A `Sum` over it is their total."""

    def __init__(self, *inputs: Flat) -> None:
        super().__init__(sum(v.size for v in inputs), *inputs)
        self.starts = np.cumsum([0, *(v.size for v in inputs)])

    def values(self, point: Evaluator) -> Floats:
        return concatenate([v.values(point) for v in self.inputs])

    def _written(self, places: Indices, weights: Floats) -> Scalar:
        if len(places) < self.size:
            return super()._written(places, weights)
        pieces = np.split(weights[np.argsort(places)], self.starts[1:-1])
        return sum(written_total(v, piece) for v, piece in zip(self.inputs, pieces, strict=True))

    def _entry(self, place: int) -> Scalar:
        which = int(np.searchsorted(self.starts, place, side="right")) - 1
        return self.inputs[which].entry(place - int(self.starts[which]))


class Product(Computed):
    """``factor∘v``, where the factor has no free variable and is read at each solve. It may be one number."""

    def __init__(self, factor: Flat, v: Flat) -> None:
        super().__init__(v.size, factor, v)

    def values(self, point: Evaluator) -> Floats:
        return self.inputs[0].values(point) * self.inputs[1].values(point)

    def _entry(self, place: int) -> Scalar:
        factor, v = self.inputs
        return factor.entry(place % factor.size) * v.entry(place)


class Applied(Computed):
    """An atom of each run of ``width`` entries of a vector."""

    def __init__(self, atom: Atom, v: Flat, width: int = 1) -> None:
        super().__init__(v.size // width, v)
        self.atom, self.width = atom, width

    def values(self, point: Evaluator) -> Floats:
        return atom_values(self.atom, self.inputs[0].values(point), self.width)

    def group(self, place: int) -> tuple[Atom, list[Scalar]]:
        """The atom of one entry, and its arguments as Pyomo expressions."""
        atom = self.atom.take(slice(place, place + 1))
        return atom, [
            self.inputs[0].entry(row) for row in range(place * self.width, (place + 1) * self.width)
        ]

    def _written(self, places: Indices, weights: Floats) -> Scalar:
        if (polynomial := self.atom.polynomial) is None or len(places) < self.size:
            return super()._written(places, weights)
        (a, b, c), weights = polynomial, weights[np.argsort(places)]
        linear = written_total(self.inputs[0], b * weights) if b else 0
        return written_squares(self.inputs[0], a * weights) + linear + c * float(weights.sum())

    def _entry(self, place: int) -> Scalar:
        atom, group = self.group(place)
        return (
            AtomCall(group, atom)
            if atom.entrywise and self.depth > _WRITTEN_DEPTH
            else written_atom(atom, group)
        )


class QuadraticForm(Computed):
    """The one number ``v⊤·matrix·v``."""

    def __init__(self, matrix: Referenced, v: Flat) -> None:
        super().__init__(1, v)
        self.matrix = matrix

    def values(self, point: Evaluator) -> Floats:
        self.matrix.require_unchanged()
        values = self.inputs[0].values(point)
        return np.array([values @ self.matrix.data.matvec(values)])

    def _entry(self, place: int) -> Scalar:
        self.matrix.require_unchanged()
        (v,), matrix = self.inputs, sp.coo_array(self.matrix.data.to_sparse())
        items = [v.entry(row) for row in range(v.size)]
        triples = zip(matrix.row.tolist(), matrix.col.tolist(), matrix.data.tolist(), strict=True)
        return pyo.quicksum(p * items[i] ** 2 if i == j else p * items[i] * items[j] for i, j, p in triples)


def require_unchanged(v: Flat) -> None:
    """Raise if a user's array anywhere under a vector has changed since the model was built."""
    v.require_unchanged()
    for node in post_order(part.source for part in v.parts):
        for each in node.inputs if isinstance(node, Computed) else ():
            each.require_unchanged()


def added(left: Flat, right: Flat) -> Flat:
    """``left + right``. However often a recurrence adds a vector to itself, the sum keeps few parts."""
    total = Flat(left.size, left.parts + right.parts, left.offset + right.offset)
    before, after = max(len(left.parts), len(right.parts)), len(total.parts)
    if after < _MANY_PARTS or after.bit_length() == before.bit_length():
        return total
    total = total.folded()
    # Each step of a recurrence with a Param leaves a source of its own, one deeper than the last.
    steps: list[Part] = [part for part in total.parts if part.source.depth]
    if 2 * len({part.source.depth for part in steps}) < _MANY_PARTS:
        return total
    rest = tuple(part for part in total.parts if not part.source.depth)
    joined = Flat.of(Joined(Flat(total.size, tuple(steps))))
    return Flat(total.size, rest + joined.parts, total.offset)
