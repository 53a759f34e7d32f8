"""The derivatives of a QP's objective, over a few variables at a time."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from pu_models import Problem
from pu_models.problem import DataBlock, DenseData, Floats, Indices, Matrix, SparseData, Term, compact


def value_and_gradient(problem: Problem, x: Floats) -> tuple[float, Floats]:
    """The objective and its gradient."""
    pull = problem.quadratic @ x
    value, gradient = problem.constant + float(x @ (problem.linear + pull / 2)), problem.linear + pull
    for term in problem.terms:
        part, slope = term.value_and_gradient(x)
        value += part
        gradient += slope
    return value, gradient


def whole_hessian(problem: Problem) -> Floats:
    """The Hessian, with one Gram product for each term."""
    hessian: Floats = problem.quadratic.toarray()
    for term in problem.terms:
        columns = term.matrix.columns
        places = np.s_[:, :] if len(columns) == len(hessian) else np.ix_(columns, columns)
        hessian[places] += term.matrix.dense_gram(term.curvatures(term.offset))
    return hessian


def partial_hessian(problem: Problem, variables: Indices) -> Floats:
    """The Hessian over some variables, from their columns alone."""
    hessian: Floats = problem.quadratic[variables][:, variables].toarray()
    for term in problem.terms:
        columns = _columns(term.matrix, variables)
        data = SparseData(columns) if sp.issparse(columns) else DenseData(columns)
        hessian += data.gram(compact(term.curvatures(term.offset)))
    return hessian


def rank_bound(problem: Problem) -> int:
    """A number that the Hessian's rank does not exceed."""
    return int(np.count_nonzero(problem.quadratic.diagonal())) + sum(map(_rank_bound, problem.terms))


def _rank_bound(term: Term) -> int:
    blocks = term.matrix.blocks
    width = sum(
        block.data.shape[1] if isinstance(block, DataBlock) else len(block.columns) for block in blocks
    )
    return min(term.matrix.shape[0], width)


def _columns(matrix: Matrix, variables: Indices) -> Floats:
    """Some columns of a matrix; sparse if all its data is."""
    position = np.full(matrix.shape[1], -1)
    position[variables] = np.arange(len(variables))
    total = sp.csr_array((matrix.shape[0], len(variables)))
    for block in matrix.blocks:
        chosen = np.flatnonzero(position[block.columns] >= 0)
        if not isinstance(block, DataBlock) or not isinstance(block.data, DenseData):
            total = total + block.to_sparse(matrix.shape[1])[:, variables]
        elif len(chosen):
            part = np.zeros(total.shape)
            part[:, position[block.columns[chosen]]] = _dense_columns(block, block.data.array, chosen)
            total = total + part
    return total  # type: ignore[no-any-return]


def _dense_columns(block: DataBlock, array: Floats, chosen: Indices) -> Floats:
    if block.mixing is None:
        columns = array[:, chosen]
    else:
        mixing = sp.csr_array(block.mixing[:, chosen])
        used = np.flatnonzero(np.diff(mixing.indptr))
        columns = array[:, used] @ mixing[used]
    return columns * np.reshape(block.scale, (-1, 1))
