"""The matrix of ``X @ W`` as a function of ``W``, which is never formed."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, Indices, PerRow, RowChoice, Sparse, spread
from ..memory import require_memory
from .data import Data, DenseData, Entrywise, Ones, SparseData, slabs


def kronecker(data: Data, copies: int) -> Data:
    """``data ⊗ I``. It is written out where that takes less memory than its dense Gram matrix would."""
    if copies == 1:
        return data
    short = data.in_memory and data.shape[0] <= data.shape[1] * copies
    if short or not copies or isinstance(data, SparseData):
        return SparseData(_written_out(data, copies))
    return KroneckerData(data, copies)


class KroneckerData(Data):
    """``factor ⊗ I``, or its ``rows``: it maps the entries of ``W`` to those of ``factor @ W``, row by row.

    ``W`` has ``copies`` columns. A product costs one pass over ``factor``.
    """

    def __init__(self, factor: Data, copies: int, rows: Indices | None = None) -> None:
        self.factor, self.copies, self.rows = factor, copies, rows
        self.shape = (factor.shape[0] * copies if rows is None else len(rows), factor.shape[1] * copies)
        self.in_memory = factor.in_memory

    @property
    def key(self) -> Hashable:
        return self.factor.key, self.copies, None if self.rows is None else id(self.rows)

    def matvec(self, v: Floats, entrywise: Entrywise | None = None) -> Floats:
        product = self.factor.matvec(v.reshape(self.factor.shape[1], -1), entrywise).reshape(-1, *v.shape[1:])
        return product if self.rows is None else product[self.rows]

    def _rmatvec(self, y: Floats, entrywise: Entrywise | None) -> Floats:
        table = self._table(y)
        if isinstance(self.factor, DenseData):
            array, mapped = self.factor.array, entrywise or np.asarray
            parts = (table[rows].T @ mapped(array[rows]) for rows in slabs(array.shape))
            return np.ravel(sum(parts, np.zeros((self.copies, array.shape[1]))).T)
        if isinstance(self.factor, Ones):
            return np.ones(len(table)) @ table
        return np.column_stack([self.factor.rmatvec(column, entrywise) for column in table.T]).ravel()

    def _gram(self, d: PerRow) -> Floats:
        return self._crossed(self, d)

    def cross(self, other: Data, d: PerRow) -> Floats:
        if isinstance(other, KroneckerData) and other.copies == self.copies:
            if np.array_equal(self.rows, other.rows):  # type: ignore[arg-type]
                return self._crossed(other, d)
        return super().cross(other, d)

    def _crossed(self, other: KroneckerData, d: PerRow) -> Floats:
        """Columns of ``W`` do not meet each other, so each has a product of the factors with its weights."""
        product, step = np.zeros((self.shape[1], other.shape[1])), self.copies
        shared = self.rows is None and not isinstance(d, np.ndarray)
        for j, weights in enumerate([d] * step if shared else self._table(d).T):
            product[j::step, j::step] = self.factor.cross(other.factor, weights)
        return product

    def _table(self, y: PerRow) -> Floats:
        """A value for each row, in the shape of ``factor @ W``."""
        y = spread(y, self.shape[0])
        if self.rows is not None:
            y = np.bincount(self.rows, y, self.factor.shape[0] * self.copies).astype(np.float64, copy=False)
        return np.ascontiguousarray(y).reshape(-1, self.copies)

    def _chosen(self, rows: RowChoice) -> Indices:
        rows = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        return rows if self.rows is None else self.rows[rows]

    def subset(self, rows: RowChoice) -> Data:
        return KroneckerData(self.factor, self.copies, self._chosen(rows))

    def take(self, rows: RowChoice) -> Data:
        chosen, width = self._chosen(rows), self.factor.shape[1]
        require_memory(32.0 * len(chosen) * width, f"A sparse copy of {len(chosen):,} rows of a product")
        entries = self.factor.take(chosen // self.copies).to_dense()
        columns = (chosen % self.copies)[:, None] + self.copies * np.arange(width)
        parts = entries.ravel(), columns.ravel(), width * np.arange(len(chosen) + 1)
        return SparseData(sp.csr_array(parts, (len(chosen), self.shape[1])))

    def to_sparse(self) -> Sparse:
        return self.take(slice(None)).to_sparse() if self.in_memory else self.factor.to_sparse()

    def to_dense(self) -> Floats:
        return SparseData(self.to_sparse()).to_dense()


def _written_out(data: Data, copies: int) -> Sparse:
    matrix = data.to_sparse()
    require_memory(36.0 * matrix.nnz * copies, f"The product of a {data} matrix and {copies:,} columns")
    return sp.kron(matrix, sp.eye_array(copies), format="csr")
