"""How sparse data is, whatever its storage says."""

from __future__ import annotations

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from ..problem import Block, Data, DataBlock, DenseData, Matrix, Problem, SparseData

NARROW = 0.2  # a `filled_share` up to which a sparse factorisation is the cheaper
_SHORT = 300  # rows or columns, up to which a Gram matrix is quickest as a dense one
_EMPTY = 0.03  # share of entries, up to which an array is quicker as a sparse matrix
_SPARSE: WeakKeyDictionary[Data, SparseData | None] = WeakKeyDictionary()


def filled_share(data: Data) -> float:
    """About what share of its Gram matrix's factor is not zero: little for a band, or for ``X ⊗ I``."""
    if not isinstance(data, SparseData) or min(data.shape) <= _SHORT or not data.array.nnz:
        return 1.0
    columns, ends = data.array.indices, data.array.indptr
    lengths = np.diff(ends)
    starts, longest = ends[:-1][lengths > 0], np.argmax(lengths)
    spans = np.maximum.reduceat(columns, starts) - np.minimum.reduceat(columns, starts)
    stride = np.gcd.reduce(np.append(spans, np.diff(columns[ends[longest] : ends[longest + 1]])))
    return float(spans.max() / max(stride, 1) + 1) / data.shape[1]


def sparsified(problem: Problem) -> Problem:
    """With a sparse matrix for each large array that is nearly all zeros, such as ``np.diff(np.eye(n))``."""

    def changed(matrix: Matrix) -> Matrix:
        blocks = tuple(map(_sparsified, matrix.blocks))
        return matrix if blocks == matrix.blocks else Matrix(matrix.shape, blocks)

    return problem.with_matrices(changed)


def _sparsified(block: Block) -> Block:
    if not (isinstance(block, DataBlock) and isinstance(data := block.data, DenseData)):
        return block
    if min(data.shape) > _SHORT and data not in _SPARSE:
        parts = data.array[:: len(data.array) // 16], data.array  # A few rows dismiss most arrays.
        empty = all(np.count_nonzero(part) <= _EMPTY * part.size for part in parts)
        _SPARSE[data] = SparseData(sp.csr_array(data.array)) if empty else None
    return block if (sparse := _SPARSE.get(data)) is None else replace(block, data=sparse)
