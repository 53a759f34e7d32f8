"""The Hessian of a QP's objective, over a few variables at a time."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from pu_models import Problem
from pu_models.problem import (
    Data,
    DataBlock,
    DenseData,
    Floats,
    Indices,
    Matrix,
    PerRow,
    Sparse,
    SparseData,
    Term,
    compact,
)
from pu_models.problem.arrays import dense_if_full


def rank_bound(problem: Problem) -> int:
    """A number that the Hessian's rank does not exceed."""
    return int(np.count_nonzero(problem.ridge)) + sum(map(_rank_bound, problem.terms))


def _rank_bound(term: Term) -> int:
    blocks = term.matrix.blocks
    width = sum(
        block.data.shape[1] if isinstance(block, DataBlock) else len(block.columns) for block in blocks
    )
    return min(term.matrix.shape[0], width)


class PartialHessians:
    """The Hessian over some variables at a time, from their columns alone."""

    def __init__(self, problem: Problem) -> None:
        self._quadratic = dense_if_full(problem.quadratic)
        self._terms = [
            (_Columns(term.matrix), compact(term.curvatures(term.offset))) for term in problem.terms
        ]

    def __call__(self, variables: Indices) -> Floats:
        hessian = np.zeros((len(variables), len(variables)))
        if isinstance(self._quadratic, np.ndarray):
            hessian += self._quadratic[np.ix_(variables, variables)]
        elif self._quadratic.nnz:
            hessian += self._quadratic[variables][:, variables].toarray()
        for columns, curvatures in self._terms:
            hessian += columns(variables).gram(curvatures)
        return hessian


class _Columns:
    """Copies columns out of a matrix. They are sparse if all its data is."""

    def __init__(self, matrix: Matrix) -> None:
        self._height, width = matrix.shape
        self._dense: list[tuple[Floats, PerRow, Sparse]] = []
        others = []
        for block in matrix.blocks:
            if isinstance(block, DataBlock) and isinstance(block.data, DenseData):
                mixing = (
                    sp.eye_array(len(block.columns), format="csr") if block.mixing is None else block.mixing
                )
                mixing = sp.csr_array(mixing)
                entries = mixing.data, block.columns[mixing.indices], mixing.indptr
                sources = sp.csr_array(entries, (mixing.shape[0], width)).T.tocsr()  # a row for each variable
                self._dense.append((block.data.array, block.scale, sources))
            else:
                others.append(block)
        self._sparse = Matrix(matrix.shape, tuple(others)).to_sparse().tocsc() if others else None

    def __call__(self, variables: Indices) -> Data:
        if self._sparse is not None and not self._dense:
            return SparseData(self._sparse[:, variables])
        total = np.zeros((self._height, len(variables)))
        if self._sparse is not None:
            total += self._sparse[:, variables].toarray()
        for array, scale, sources in self._dense:
            mix = sources[variables]
            columns = array[:, mix.indices] * mix.data
            if (np.diff(mix.indptr) != 1).any():  # some variable enters through several columns, or none
                sums = sp.csr_array(
                    (np.ones(mix.nnz), np.arange(mix.nnz), mix.indptr), (len(variables), mix.nnz)
                )
                columns = columns @ sums.T
            total += columns * np.reshape(scale, (-1, 1))
        return DenseData(total)
