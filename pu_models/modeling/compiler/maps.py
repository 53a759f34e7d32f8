"""The matrix of each linear node, from those of its inputs. A matrix is here a sum of blocks."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from ...problem import (
    Block,
    Data,
    DataBlock,
    DenseData,
    DiagonalBlock,
    Floats,
    Indices,
    PerRow,
    SparseData,
    require_memory,
)
from ...problem.arrays import RowChoice, shared
from ...problem.operators.algebra import entries, height, multiplied, selected, sparse_block, stacked
from ...problem.operators.kronecker import KroneckerData, kronecker
from ...problem.operators.merging import merged
from ...problem.operators.products import group_sums

Blocks: TypeAlias = tuple[Block, ...]


def identity(columns: Indices, slots: RowChoice) -> Blocks:
    """That of some variables."""
    return (DiagonalBlock(columns[slots]),)


def added(*summands: Blocks) -> Blocks:
    """That of a sum."""
    return merged([block for blocks in summands for block in blocks])


def scaled(factor: PerRow, blocks: Blocks) -> Blocks:
    """That of an entrywise product."""
    return tuple(block.scaled(factor) for block in blocks)


def taken(places: RowChoice, blocks: Blocks) -> Blocks:
    """That of a selection."""
    return tuple(selected(block, places) for block in blocks)


def joined(starts: Indices, *pieces: Blocks) -> Blocks:
    """That of some vectors, one after another."""
    return pieces[0] if len(pieces) == 1 else stacked(pieces, np.diff(starts).tolist())


def product(data: Data, copies: int, blocks: Blocks) -> Blocks:
    """That of ``data @ v``, where ``v`` has ``copies`` columns."""
    whole = kronecker(data, copies)
    return tuple(multiplied(whole, block) for block in blocks)


def totals(width: int, blocks: Blocks) -> Blocks:
    """That of the sums of runs. The sum of all takes one pass over the data, wherever that is."""
    if blocks and height(blocks[0]) == width:
        return tuple(DataBlock(DenseData(block.rmatvec(1.0)[None]), block.columns) for block in blocks)
    return tuple(multiplied(SparseData(group_sums(np.ones((height(b) // width, width)))), b) for b in blocks)


def shift(size: int, width: int, by: int) -> sp.csr_array:
    """The matrix that moves each entry ``by`` places on within its run."""
    rows = np.flatnonzero(np.arange(size) % width >= by)
    return sp.csr_array((np.ones(len(rows)), (rows, rows - by)), (size, size))


def running_sums(width: int, blocks: Blocks) -> Blocks:
    """That of cumulative sums, written out by doubling (Hillis and Steele, 1986)."""
    if not blocks:
        return ()
    block = sparse_block(size := height(blocks[0]), [entries(block) for block in blocks])
    matrix = block.data.to_sparse()
    for power in range((width - 1).bit_length()):
        require_memory(
            72.0 * matrix.nnz, f"A running sum of {width:,} entries", "Give it variables of its own"
        )
        matrix = matrix + shift(size, width, 2**power) @ matrix
    return (DataBlock(SparseData(matrix), block.columns),)


def combined(
    size: int, starts: Indices, rows: Indices, places: Indices, weights: Floats, *pieces: Blocks
) -> Blocks:
    """That of a `Combination`: one sparse block, or a diagonal one if each row has a variable of its own."""
    found = []
    for blocks, start, stop in zip(pieces, starts, starts[1:], strict=False):
        for block in blocks:
            values, which, columns = entries(block.take(places[start:stop]))
            found.append((values * weights[start:stop][which], rows[start:stop][which], columns))
    if not sum(len(values) for values, *_ in found):
        return ()
    values, which, columns = map(np.concatenate, zip(*found, strict=True))
    if len(which) == size == len(np.unique(columns)) and np.array_equal(which, np.arange(size)):
        return (DiagonalBlock(columns, shared(values)),)
    return (sparse_block(size, [(values, which, columns)]),)


def count_entries(data: Data) -> float:
    """How many entries an array has when it is written out."""
    if isinstance(data, KroneckerData):
        return data.shape[0] * data.factor.shape[1]
    return data.array.nnz if isinstance(data, SparseData) else data.shape[0] * data.shape[1]


def extent(blocks: Blocks) -> tuple[float, int]:
    """About how many entries the matrix has when it is written out, and how many columns it touches."""
    total = 0.0
    for block in blocks:
        if isinstance(block, DiagonalBlock):
            total += len(block.columns)
        else:
            spreading = 1.0 if block.mixing is None else block.mixing.nnz / max(block.mixing.shape[0], 1)
            total += min(count_entries(block.data) * spreading, height(block) * len(block.columns))
    return total, sum(len(block.columns) for block in blocks)
