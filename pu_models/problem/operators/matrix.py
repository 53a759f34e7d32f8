"""A matrix as a sum of blocks, which keeps the user's arrays where they are."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, Indices, PerRow, RowChoice, Sparse, as_run, compact, count, pick, submatrix
from ..memory import require_memory
from .algebra import stored
from .blocks import Block, DataBlock, DiagonalBlock
from .data import Data, DenseData, Entrywise, SparseData, scale_rows, slabs


@dataclass(frozen=True, eq=False)
class Matrix:
    """The sum ``A`` of ``blocks``, with a column for each variable of the problem."""

    shape: tuple[int, int]
    blocks: tuple[Block, ...]

    @classmethod
    def from_sparse(cls, matrix: Sparse) -> Matrix:
        """One sparse block over the columns in which ``matrix`` stores an entry."""
        matrix = sp.csr_array(matrix)
        columns, local = np.unique(matrix.indices, return_inverse=True)
        data = SparseData(sp.csr_array((matrix.data, local, matrix.indptr), (matrix.shape[0], len(columns))))
        return cls(matrix.shape, (DataBlock(data, columns.astype(np.intp)),) if len(columns) else ())

    @cached_property
    def columns(self) -> Indices:
        """The variables that some block touches, in order."""
        return np.flatnonzero(self._touches())

    @property
    def in_memory(self) -> bool:
        """False if a block's rows live elsewhere, as those of a Dask array do."""
        return all(block.data.in_memory for block in self.blocks if isinstance(block, DataBlock))

    @property
    def is_small(self) -> bool:
        """Whether it is kept as one array."""
        return self._small is not None

    def matvec(self, x: Floats) -> Floats:
        """``A·x``."""
        return self._matvec(x, None)

    def rmatvec(self, y: PerRow) -> Floats:
        """``A⊤·y``."""
        return self._rmatvec(y, None)

    def abs_matvec(self, x: Floats) -> Floats:
        """``|A|·x``."""
        if self._small or self.entries_are_products:
            return self._matvec(x, np.abs)
        return np.concatenate([abs(slab) @ x for _, slab in self.sparse_slabs()])

    def abs_rmatvec(self, y: PerRow) -> Floats:
        """``|A|⊤·y``."""
        return self._entrywise_rmatvec(y, np.abs)

    def gram_diagonal(self, d: PerRow = 1.0) -> Floats:
        """The diagonal of ``A⊤·diag(d)·A``."""
        return self._entrywise_rmatvec(d, np.square)

    def gram(self, d: PerRow = 1.0) -> Sparse:
        """``A⊤·diag(d)·A`` as a sparse matrix over all variables."""
        width = self.shape[1]
        dense = [b for b in self.blocks if isinstance(b, DataBlock) and not isinstance(b.data, SparseData)]
        dense_part = Matrix(self.shape, tuple(dense))
        columns = dense_part.columns
        require_memory(48.0 * len(columns) ** 2, f"The Hessian of {len(columns):,} variables", _STAY_FACTORED)
        local = sp.coo_array(dense_part.dense_gram(d))
        product = sp.csr_array((local.data, (columns[local.row], columns[local.col])), (width, width))
        if len(dense) < len(self.blocks):
            rest = Matrix(self.shape, tuple(b for b in self.blocks if b not in dense)).to_sparse()
            weighted = scale_rows(rest, d)
            mixed = weighted.T @ dense_part.to_sparse()
            product = sp.csr_array(product + weighted.T @ rest + mixed + mixed.T)
        return product

    def dense_gram(self, d: PerRow = 1.0) -> Floats:
        """``A⊤·diag(d)·A`` as a dense array over `columns`."""
        size = len(self.columns)
        require_memory(24.0 * size**2, f"The Gram matrix of {size:,} variables")
        if self._small:
            return self._small.gram(d)
        blocks = [block for block in self.blocks if isinstance(block, DataBlock)]
        if not blocks and len(self.blocks) == 1:
            return np.diag(self.gram_diagonal(d)[self.columns])
        if len(blocks) < len(self.blocks):
            return np.asarray(self.gram(d)[self.columns][:, self.columns].toarray())
        if len(blocks) == 1 and np.array_equal(blocks[0].columns, self.columns):
            return blocks[0].cross(blocks[0], d)
        product = np.zeros((size, size))
        places = [np.searchsorted(self.columns, block.columns) for block in blocks]
        for i, left in enumerate(blocks):
            for j, right in enumerate(blocks[: i + 1]):
                part = left.cross(right, d)
                product[submatrix(places[i], places[j])] += part
                if i != j:
                    product[submatrix(places[j], places[i])] += part.T
        return product

    def take(self, rows: RowChoice) -> Matrix:
        """Some rows, none of them twice."""
        shape = (count(rows, self.shape[0]), self.shape[1])
        return Matrix(shape, tuple(block.take(rows) for block in self.blocks))

    def take_columns(self, chosen: Indices) -> Matrix:
        """The matrix of the variables ``chosen`` alone, in that order. Whole blocks are not copied."""
        places = np.full(self.shape[1], -1)
        places[chosen] = np.arange(len(chosen))
        blocks: list[Block] = []
        for block in self.blocks:
            kept = np.flatnonzero((own := places[block.columns]) >= 0)
            if len(kept) == len(own):
                blocks.append(replace(block, columns=own))
            elif len(kept):
                blocks.append(_some_columns(block, kept, own[kept]))
        return Matrix((self.shape[0], len(chosen)), tuple(blocks))

    def widened(self, width: int) -> Matrix:
        """The same matrix in a problem with further variables."""
        return Matrix((self.shape[0], width), self.blocks)

    def narrowed(self, kept: Indices) -> Matrix:
        """The same matrix over the sorted variables ``kept``, which include all of its own."""
        blocks = tuple(replace(block, columns=np.searchsorted(kept, block.columns)) for block in self.blocks)
        return Matrix((self.shape[0], len(kept)), blocks)

    def scaled(self, factor: PerRow) -> Matrix:
        """With each row multiplied by a factor."""
        return Matrix(self.shape, tuple(block.scaled(factor) for block in self.blocks))

    def to_dense(self) -> Floats:
        """``A`` as a new dense array over `columns`."""
        shape = (self.shape[0], len(self.columns))
        require_memory(16.0 * shape[0] * shape[1], f"A dense {shape[0]:,}×{shape[1]:,} matrix")
        array = np.zeros(shape)
        for block in self.blocks:
            array[:, as_run(np.searchsorted(self.columns, block.columns))] += block.to_dense()
        return array

    def to_sparse(self) -> Sparse:
        """``A`` as a new CSR matrix over all variables."""
        return self._written_out() if self._small_sparse is None else self._small_sparse.copy()

    def _written_out(self) -> Sparse:
        parts = [block.to_sparse(self.shape[1]) for block in self.blocks] or [sp.csr_array(self.shape)]
        total = sum(parts[1:], parts[0])
        total.sum_duplicates()
        total.eliminate_zeros()
        return total

    @cached_property
    def _small_sparse(self) -> Sparse | None:
        """The matrix written out, if that takes little memory. It is kept for all later calls."""
        entries = sum(map(stored, self.blocks)) + self.shape[0] * sum(each.nnz for each in self._mixings())
        small = self.shape[1] <= _SMALL and entries <= 4 * _SMALL
        return self._written_out() if small else None

    @cached_property
    def _small(self) -> Data | None:
        """The matrix as one array, if it is small, or sparse with entries that are sums.

        Its blocks would then each cost more in calls than in arithmetic.
        """
        size, summed = self.shape[0] * len(self.columns), not self.entries_are_products
        if self.in_memory and 0 < size <= (20 * _SMALL if summed else _SMALL * (self.shape[1] <= _SMALL)):
            return DenseData(self.to_dense())
        sparse = summed and self.in_memory and all(map(_stays_sparse, self.blocks))
        return SparseData(self._written_out()[:, self.columns]) if sparse else None

    @cached_property
    def _runs(self) -> list[tuple[Block, RowChoice]]:
        return [(block, as_run(block.columns)) for block in self.blocks]

    def _mixings(self) -> list[Sparse]:
        return [b.mixing for b in self.blocks if isinstance(b, DataBlock) and b.mixing is not None]

    def _touches(self) -> Indices:
        touches = np.zeros(self.shape[1], dtype=np.intp)
        for block in self.blocks:
            touches[block.columns] += 1
        return touches

    @cached_property
    def entries_are_products(self) -> bool:
        """Whether no entry is a sum, so that ``|·|`` and squaring can be applied to each factor."""
        mixed_once = all(np.bincount(mixing.indices).max(initial=0) <= 1 for mixing in self._mixings())
        return not self.shape[0] or (mixed_once and self._touches().max(initial=0) <= 1)

    def sparse_slabs(self) -> Iterator[tuple[slice, Sparse]]:
        """Runs of rows, each written out, that are small enough to be copied."""
        width = sum(1 if _stays_sparse(block) else len(block.columns) for block in self.blocks)
        return ((rows, self.take(rows).to_sparse()) for rows in slabs((self.shape[0], width), least=64))

    def _entrywise_rmatvec(self, y: PerRow, entrywise: Entrywise) -> Floats:
        if self._small or self.entries_are_products:
            return self._rmatvec(y, entrywise)
        total = np.zeros(self.shape[1])
        for rows, slab in self.sparse_slabs():
            total += SparseData(slab).rmatvec(pick(y, rows), entrywise)
        return total

    def _matvec(self, x: Floats, entrywise: Entrywise | None) -> Floats:
        if self._small:
            return self._small.matvec(x[self.columns], entrywise)
        total = np.zeros(self.shape[0])
        for block, run in self._runs:
            total += block.matvec(x[run], entrywise)
        return total

    def _rmatvec(self, y: PerRow, entrywise: Entrywise | None) -> Floats:
        total = np.zeros(self.shape[1])
        y = compact(np.asarray(y, dtype=np.float64))
        if self._small:
            total[self.columns] = self._small.rmatvec(y, entrywise)
            return total
        for block, run in self._runs:
            total[run] += block.rmatvec(y, entrywise)
        return total


def _some_columns(block: Block, kept: Indices, columns: Indices) -> Block:
    """The places ``kept`` among a block's columns, which then stand for the variables ``columns``."""
    if isinstance(block, DiagonalBlock) or isinstance(block.data, SparseData):
        local = replace(block, columns=np.arange(len(block.columns)))
        return DataBlock(SparseData(local.to_sparse(len(block.columns))[:, kept]), columns)
    if isinstance(block.data, DenseData) and block.mixing is None:
        return replace(block, data=DenseData(block.data.array[:, kept]), columns=columns)
    mixing = sp.eye_array(len(block.columns), format="csr") if block.mixing is None else block.mixing
    return replace(block, mixing=mixing[:, kept], columns=columns)


def _stays_sparse(block: Block) -> bool:
    """Whether writing it out takes little more memory than it holds."""
    if not isinstance(block, DataBlock):
        return True
    mixed = 1 if block.mixing is None else np.diff(sp.csr_array(block.mixing).indptr).max(initial=0)
    return bool(mixed <= 4 and (isinstance(block.data, SparseData) or block.data.shape[1] <= 4))


_SMALL = 5000  # entries
_STAY_FACTORED = "Use solver='numpy', which keeps a wide problem factored"
