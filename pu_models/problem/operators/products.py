"""Products of and with several matrices. Blocks that differ only in their row scales share one pass."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, Sparse
from .blocks import Block, DataBlock
from .matrix import Matrix

FEW_ROWS = 20


def products(matrices: Sequence[Matrix], x: Floats) -> list[Floats]:
    """``A·x`` for each matrix."""
    unscaled: dict[Hashable, Floats] = {}
    totals = [np.zeros(matrix.shape[0]) for matrix in matrices]
    for matrix, total in zip(matrices, totals, strict=True):
        if matrix.is_small:
            total += matrix.matvec(x)
        for block in () if matrix.is_small else matrix.blocks:
            if (key := _key(block)) not in unscaled:
                unscaled[key] = replace(block, scale=1.0).matvec(x[block.columns])
            total += block.scale * unscaled[key]
    return totals


def transposed_sum(matrices: Sequence[Matrix], ys: Sequence[Floats], width: int) -> Floats:
    """``Σ A⊤·y`` over the matrices and their vectors."""
    sums: dict[Hashable, tuple[Block, Floats]] = {}
    total = np.zeros(width)
    for matrix, y in zip(matrices, ys, strict=True):
        if matrix.is_small:
            total += matrix.rmatvec(y)
        for block in matrix.blocks if not matrix.is_small and y.any() else ():
            key, scaled = _key(block), block.scale * y
            sums[key] = block, sums[key][1] + scaled if key in sums else scaled
    for block, y in sums.values():
        total[block.columns] += replace(block, scale=1.0).rmatvec(y)
    return total


def group_sums(factors: Floats) -> Sparse:
    """The matrix that adds up each group of consecutive entries, weighted by its row of ``factors``."""
    return sp.csr_array(
        (factors.ravel(), np.arange(factors.size), factors.shape[1] * np.arange(len(factors) + 1))
    )


def left_product(left: Sparse, right: Matrix) -> Sparse:
    """``left @ right``. Up to `FEW_ROWS` rows are each one product, which copies no data."""
    if left.shape[0] > FEW_ROWS:
        return left @ right.to_sparse()
    return sp.csr_array(np.array([right.rmatvec(row) for row in left.toarray()]).reshape(-1, right.shape[1]))


def same_block(left: Block, right: Block) -> bool:
    """Whether two data blocks are the same map, but for rounding in their scales."""
    assert isinstance(left, DataBlock)
    assert isinstance(right, DataBlock)
    if left.data.key != right.data.key or not np.array_equal(left.columns, right.columns):
        return False
    if left.mixing is None or right.mixing is None:
        same_mixing = left.mixing is right.mixing
    else:
        same_mixing = not (left.mixing != right.mixing).nnz
    return same_mixing and bool(np.all(np.abs(left.scale - right.scale) <= 1e-15 * np.abs(left.scale)))


def _key(block: Block) -> Hashable:
    if isinstance(block, DataBlock):
        return id(block.data), id(block.mixing), block.columns.tobytes()
    return id(block)
