"""The two kinds of summand that every matrix of a problem is made of.

A block spans all the rows of its matrix and touches the variables listed in ``columns``. Its methods
take and return vectors over those columns.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, Indices, PerRow, RowChoice, Sparse, compact, pick, spread
from .data import Data, Entrywise, SparseData, scale_rows


@dataclass(frozen=True, eq=False)
class DataBlock:
    """``diag(scale)·data·mixing·x[columns]``, kept as its factors.

    ``columns`` has no repeats. ``mixing`` is a sparse matrix, or None for the identity: ``K @ (a - b)``
    has ``mixing = [I, −I]``. Blocks that refer to the same array have the same ``data`` object.
    """

    data: Data
    columns: Indices
    scale: PerRow = 1.0
    mixing: Sparse | None = None

    def matvec(self, v: Floats, entrywise: Entrywise | None = None) -> Floats:
        """The product with ``v``; ``entrywise`` must be multiplicative, and is applied to each factor."""
        if self.mixing is not None:
            v = _mapped_sparse(self.mixing, entrywise) @ v
        product = compact(self.data.matvec(v, entrywise))
        scale = _mapped(self.scale, entrywise)
        if isinstance(scale, np.ndarray) or scale != 1:
            product = scale * product
        return spread(product, self.data.shape[0])

    def rmatvec(self, y: PerRow, entrywise: Entrywise | None = None) -> Floats:
        """The transposed product with ``y``."""
        product = self.data.rmatvec(_mapped(self.scale, entrywise) * compact(y), entrywise)
        return product if self.mixing is None else _mapped_sparse(self.mixing, entrywise).T @ product

    def cross(self, other: DataBlock, d: PerRow) -> Floats:
        """``self⊤·diag(d)·other``, dense."""
        if self.multiplied_out is not self or other.multiplied_out is not other:
            return self.multiplied_out.cross(other.multiplied_out, d)
        product = self.data.cross(other.data, compact(d) * self.scale * other.scale)
        if self.mixing is not None:
            product = self.mixing.T @ product
        return product if other.mixing is None else product @ other.mixing

    @property
    def multiplied_out(self) -> DataBlock:
        """Without ``mixing``, if the data is sparse and far wider than the block."""
        wide = isinstance(self.data, SparseData) and self.data.shape[1] > 2 * len(self.columns)
        if self.mixing is None or not wide:
            return self
        return DataBlock(SparseData(self.data.to_sparse() @ self.mixing), self.columns, self.scale)

    def scaled(self, factor: PerRow) -> DataBlock:
        """With each row multiplied by a factor."""
        return replace(self, scale=compact(factor) * self.scale)

    def take(self, rows: RowChoice) -> DataBlock:
        """Some rows."""
        return replace(self, data=self.data.take(rows), scale=pick(self.scale, rows))

    def to_dense(self) -> Floats:
        """The block as an array over its ``columns``, not to be written to."""
        if self.multiplied_out is not self:
            return self.multiplied_out.to_dense()
        array = self.data.to_dense()
        if self.mixing is not None:
            array = array @ self.mixing
        return array if np.all(self.scale == 1) else array * np.reshape(self.scale, (-1, 1))

    def to_sparse(self, width: int) -> Sparse:
        """The block as a CSR matrix over all ``width`` variables."""
        local = scale_rows(self.data.to_sparse(), self.scale)
        if self.mixing is not None:
            local = sp.csr_array(local @ self.mixing)
        return sp.csr_array((local.data, self.columns[local.indices], local.indptr), (local.shape[0], width))


@dataclass(frozen=True, eq=False)
class DiagonalBlock:
    """``scale[i]·x[columns[i]]`` in row ``i``: a variable for each row, as slacks have.

    ``columns`` has no repeats.
    """

    columns: Indices
    scale: PerRow = 1.0

    def matvec(self, v: Floats, entrywise: Entrywise | None = None) -> Floats:
        """The product with ``v``."""
        return _mapped(self.scale, entrywise) * v

    def rmatvec(self, y: PerRow, entrywise: Entrywise | None = None) -> Floats:
        """The transposed product with ``y``."""
        return self.matvec(spread(y, len(self.columns)), entrywise)

    def scaled(self, factor: PerRow) -> DiagonalBlock:
        """With each row multiplied by a factor."""
        return replace(self, scale=compact(factor) * self.scale)

    def take(self, rows: RowChoice) -> DiagonalBlock:
        """Some rows, none of them twice."""
        return DiagonalBlock(self.columns[rows], pick(self.scale, rows))

    def to_dense(self) -> Floats:
        """The block as an array over its ``columns``."""
        return np.diag(spread(self.scale, len(self.columns)))

    def to_sparse(self, width: int) -> Sparse:
        """The block as a CSR matrix over all ``width`` variables."""
        size = len(self.columns)
        values = spread(self.scale, size).copy()
        return sp.csr_array((values, self.columns.copy(), np.arange(size + 1)), (size, width))


Block: TypeAlias = DataBlock | DiagonalBlock


def _mapped(scale: PerRow, entrywise: Entrywise | None) -> PerRow:
    return scale if entrywise is None else compact(entrywise(np.asarray(scale)))


def _mapped_sparse(matrix: Sparse, entrywise: Entrywise | None) -> Sparse:
    if entrywise is None:
        return matrix
    return sp.csr_array((entrywise(matrix.data), matrix.indices, matrix.indptr), matrix.shape)
