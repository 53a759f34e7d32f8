"""Several tall matrices over the same few coefficients, one above the other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pu_models.problem import Data, DataBlock, DenseData, Floats, Indices, Matrix, SparseData
from pu_models.problem.arrays import submatrix

Part: TypeAlias = Matrix | Data

_FEW = 10  # a product copies the rows that it needs, if they are at most one in this many


class Stack:
    """``A``, whose product with the coefficients gives each row's score."""

    def __init__(self, parts: Sequence[Part], width: int) -> None:
        self.parts, self.width = [part for part in parts if part.shape[0]], width
        self._ends = np.cumsum([0, *(part.shape[0] for part in self.parts)])
        self.height = int(self._ends[-1])

    def matvec(self, w: Floats) -> Floats:
        """``A·w``."""
        if not w.any():
            return np.zeros(self.height)
        products = [part.matvec(w) for part in self.parts]
        return products[0] if len(products) == 1 else np.concatenate([np.zeros(0), *products])

    def rmatvec(self, y: Floats) -> Floats:
        """``A⊤·y``."""
        total = np.zeros(self.width)
        for part, values in self._needed(y):
            total += part.rmatvec(values)
        return total

    def gram(self, d: Floats) -> Floats:
        """``A⊤·diag(d)·A``, dense."""
        total = np.zeros((self.width, self.width))
        for part, values in self._needed(d):
            if isinstance(part, Data):
                total += part.gram(values)
            else:
                total[submatrix(part.columns, part.columns)] += part.dense_gram(values)
        return total

    def take(self, rows: Indices) -> Stack:
        """A copy of some rows, given in rising order. Sparse ones stay sparse."""
        cuts = np.searchsorted(rows, self._ends)
        chosen = (rows[cuts[i] : cuts[i + 1]] - self._ends[i] for i in range(len(self.parts)))
        copies = [_copy(part, own) for part, own in zip(self.parts, chosen, strict=True) if len(own)]
        if len(copies) > 1 and all(isinstance(copy, DenseData) for copy in copies):
            copies = [DenseData(np.vstack([copy.to_dense() for copy in copies]))]
        return Stack(copies, self.width)

    @property
    def is_dense_copy(self) -> bool:
        """Whether `to_dense` costs no more memory than the stack holds already."""
        return all(isinstance(part, DenseData) for part in self.parts)

    def to_dense(self) -> Floats:
        """``A``, of a stack that `take` made."""
        return np.vstack([np.zeros((0, self.width)), *(part.to_dense() for part in self.parts)])

    def _needed(self, y: Floats) -> Iterator[tuple[Part, Floats]]:
        """Each part with its share of ``y``, cut down to the nonzero rows where that saves work."""
        for i, part in enumerate(self.parts):
            values = y[self._ends[i] : self._ends[i + 1]]
            count = np.count_nonzero(values != 0)
            if count * _FEW > len(values) or (not part.in_memory and count > 2 * _FEW * self.width):
                yield part, values
            elif count:
                rows = np.flatnonzero(values != 0)
                yield part.take(rows), values[rows]


@dataclass
class Products:
    """The last product in each direction: ``(w, A·w)`` and ``(y, A⊤·y)``."""

    scores: tuple[Floats, Floats] | None = None
    pull: tuple[Floats, Floats] | None = None


class RememberingStack(Stack):
    """Saves passes over the rows: late in a solve, or early in the next, most slopes are as they were.

    Its products are not to be written to.
    """

    def __init__(self, parts: Sequence[Part], width: int, last: Products) -> None:
        super().__init__(parts, width)
        self._last = last

    def matvec(self, w: Floats) -> Floats:
        last = self._last.scores
        if last is None or not np.array_equal(w, last[0]):
            last = self._last.scores = (w, super().matvec(w))
        return last[1]

    def rmatvec(self, y: Floats) -> Floats:
        if y.min() == y.max():  # the data keeps its column sums
            return super().rmatvec(y)
        last_y, last_pull = self._last.pull or (0.0, 0.0)
        change = y - last_y
        few = np.count_nonzero(change != 0) * _FEW <= len(y)
        if few and np.abs(change).sum() <= np.abs(y).sum():  # a larger change would cancel digits
            pull = last_pull + super().rmatvec(change)
        else:
            pull = super().rmatvec(y)
        self._last.pull = (y, pull)
        return pull


def _copy(part: Part, rows: Indices) -> Data:
    few = part.take(rows)
    if isinstance(few, Data):
        return few
    if any(isinstance(block, DataBlock) and isinstance(block.data, SparseData) for block in few.blocks):
        sparse = few.to_sparse()
        return SparseData(sparse) if 5 * sparse.nnz < np.prod(few.shape) else DenseData(sparse.toarray())
    if len(few.columns) == few.shape[1]:
        return DenseData(few.to_dense())
    array = np.zeros(few.shape)
    array[:, few.columns] = few.to_dense()
    return DenseData(array)
