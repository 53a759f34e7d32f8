"""A problem whose tables of data are arrays, though stacking or a graph form wrote them out as sparse."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import numpy as np

from .operators.blocks import Block, DataBlock
from .operators.data import DenseData, SparseData
from .operators.matrix import Matrix
from .problem import Problem

_FULL = 0.25  # a column with this share of entries is faster as an array
_FEW = 2000  # entries, which cost less than the calls for a further block


def densified(problem: Problem) -> Problem:
    """With an array for the full columns of each sparse block that has most of its entries in them."""

    @cache
    def parts(data: SparseData) -> list[tuple[DenseData | SparseData, np.ndarray]]:
        counts = np.bincount(data.array.indices, minlength=data.shape[1])
        full = counts > _FULL * data.shape[0]
        if counts[full].sum() < max(data.array.nnz / 2, _FEW):
            return []
        return [(DenseData(data.array[:, full].toarray()), full), (SparseData(data.array[:, ~full]), ~full)]

    def split(block: Block) -> list[Block]:
        if not (isinstance(block, DataBlock) and isinstance(block.data, SparseData) and block.mixing is None):
            return [block]
        found = parts(block.data) if block.data.array.nnz >= _FEW else []
        return [
            replace(block, data=data, columns=block.columns[own]) for data, own in found if own.any()
        ] or [block]

    def changed(matrix: Matrix) -> Matrix:
        whole = matrix
        if any(isinstance(block, DataBlock) and block.multiplied_out is not block for block in matrix.blocks):
            whole = Matrix.from_sparse(matrix.to_sparse()) if matrix.in_memory else matrix
        blocks = tuple(own for block in whole.blocks for own in split(block))
        return matrix if blocks == matrix.blocks else Matrix(matrix.shape, blocks)

    return problem.with_matrices(changed)
