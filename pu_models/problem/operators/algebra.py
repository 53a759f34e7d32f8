"""Blocks made from blocks: some of their rows, products, sums and stacks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, Indices, RowChoice, pick, spread
from ..memory import require_memory
from .blocks import Block, DataBlock, DiagonalBlock
from .data import Data, DenseData, Ones, SparseData

Entries = tuple[Floats, Indices, Indices]  # values, their rows and their columns

_DENSE_ENOUGH = 4  # a sum is stored dense if that takes at most this many times the entries of its summands


def selected(block: Block, rows: RowChoice) -> Block:
    """Some rows, which may repeat. Data that lives elsewhere stays there."""
    if isinstance(block, DataBlock):
        return replace(block, data=block.data.subset(rows), scale=pick(block.scale, rows))
    if isinstance(rows, slice) or len(rows) < 2:
        return block.take(rows)
    columns, places = np.unique(block.columns[rows], return_inverse=True)
    if len(columns) == len(rows):
        return block.take(rows)
    data = Ones(len(rows)) if len(columns) == 1 else SparseData(DiagonalBlock(places).to_sparse(len(columns)))
    return DataBlock(data, columns, pick(block.scale, rows))


def multiplied(data: Data, block: Block) -> DataBlock:
    """``data @ block``. It stays factored unless both factors are dense arrays."""
    if isinstance(block, DiagonalBlock):
        if isinstance(block.scale, np.ndarray):
            return DataBlock(data, block.columns, mixing=sp.diags_array(block.scale, format="csr"))
        return DataBlock(data, block.columns, block.scale)
    if isinstance(block.data, DenseData) and data.in_memory and not isinstance(data, Ones):
        shape = (data.shape[0], block.data.shape[1])
        require_memory(8.0 * shape[0] * shape[1], f"The product of a {data} and a {block.data} matrix")
        array = data.matvec(block.data.array * spread(block.scale, data.shape[1])[:, None])
        return DataBlock(DenseData(array), block.columns, mixing=block.mixing)
    width = len(block.columns)
    return DataBlock(data, block.columns, mixing=replace(block, columns=np.arange(width)).to_sparse(width))


def height(block: Block) -> int:
    """The number of rows."""
    return block.data.shape[0] if isinstance(block, DataBlock) else len(block.columns)


def stored(block: Block) -> float:
    """About how many entries the block has when it is written out; infinite if it must not be."""
    if isinstance(block, DiagonalBlock):
        return len(block.columns)
    if isinstance(block.data, SparseData):
        return int(block.data.array.nnz)
    return height(block) * len(block.columns) if isinstance(block.data, DenseData | Ones) else np.inf


def summed(blocks: Sequence[Block]) -> DataBlock:
    """The sum of some blocks, written out as one."""
    size, columns = height(blocks[0]), np.unique(np.concatenate([block.columns for block in blocks]))
    if size * len(columns) > _DENSE_ENOUGH * sum(map(stored, blocks)):
        return sparse_block(size, [entries(block) for block in blocks])
    require_memory(16.0 * size * len(columns), f"A sum of {len(blocks):,} products")
    array = np.zeros((size, len(columns)))
    for block in blocks:
        array[:, np.searchsorted(columns, block.columns)] += block.to_dense()
    return DataBlock(DenseData(array), columns)


def stacked(sums: Sequence[Sequence[Block]], sizes: Sequence[int]) -> tuple[Block, ...]:
    """Sums of blocks, one below the other, written out as one block."""
    starts = np.cumsum([0, *sizes])
    pieces = [entries(block, start) for blocks, start in zip(sums, starts, strict=False) for block in blocks]
    return (sparse_block(int(starts[-1]), pieces),) if pieces else ()


def entries(block: Block, first_row: int = 0) -> Entries:
    """The block's entries, with its rows counted from ``first_row``."""
    if isinstance(block, DiagonalBlock):
        size = len(block.columns)
        return spread(block.scale, size), first_row + np.arange(size), block.columns
    if isinstance(block.data, DenseData):
        require_memory(64.0 * stored(block), f"A sparse copy of a {block.data} matrix")
        rows, places = np.nonzero(array := block.to_dense())
        return array[rows, places], first_row + rows, block.columns[places]
    if isinstance(block.data, SparseData) and block.mixing is None:
        matrix = block.data.array
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        return matrix.data * pick(block.scale, rows), first_row + rows, block.columns[matrix.indices]
    written = sp.coo_array(block.to_sparse(int(block.columns.max(initial=0)) + 1))
    return written.data, first_row + written.row.astype(np.intp), written.col.astype(np.intp)


def sparse_block(size: int, pieces: Sequence[Entries]) -> DataBlock:
    """The block of ``size`` rows that is the sum of some entries."""
    values, rows, columns = (np.concatenate(arrays) for arrays in zip(*pieces, strict=True))
    columns, places = np.unique(columns, return_inverse=True)
    matrix = sp.csr_array((values, (rows, places)), (size, len(columns)))
    return DataBlock(SparseData(matrix), columns.astype(np.intp))
