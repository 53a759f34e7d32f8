"""Check that a quadratic form is convex, by a Cholesky factorisation that allows for rounding and no more."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy
import scipy.sparse as sp

from .arrays import Floats, Indices, Sparse, dense_if_full
from .errors import ModelError
from .memory import require_memory
from .problem import Problem
from .term import Term

# The error of an entry that was computed in double precision, relative to the diagonal. A row of k entries
# may move an eigenvalue k times as far. Any more would let a large penalty hide a concave term.
_ROUNDING = 64 * np.finfo(np.float64).eps
_COARSE = (1e-12, 1e-9, 1e-7, 1e-5)  # relative errors of data, up to those of six printed digits
_RESOLVED = 1e-6  # the share of a concave part that may be lost in the rounding of a sum
_SMALL_BLOCK = 100  # blocks up to this size are factorised together


def with_convex_quadratic(problem: Problem, name: str, *, maximised: bool) -> Problem:
    """The same problem with a positive semidefinite ``quadratic`` and no subtracted squares, or an error.

    Squares of other atoms stay as they are.
    """
    declared = problem.n_variables - sum(len(node.columns) for node in problem.nodes)
    squares = tuple(
        term
        for term in problem.terms
        if term.loss.polynomial is not None
        and all(block.columns.max(initial=0) < declared for block in term.matrix.blocks)
    )
    if not any(term.concave for term in squares) and _indefinite_block(problem.quadratic) is None:
        return problem

    # The sum may be convex though a summand is not, and a fixed variable's curvature does not count.
    qp = replace(problem, terms=squares, rows=(), nodes=()).sparse()
    fixed = problem.lb == problem.ub
    point, free = np.where(fixed, problem.lb, 0.0), sp.diags_array((~fixed).astype(float))
    hessian = sp.csr_array(free @ qp.P @ free)
    hessian.eliminate_zeros()
    if (members := _indefinite_block(hessian - _unresolved(problem, squares, hessian))) is not None:
        block = hessian[members][:, members]
        variable = problem.variable_name(int(members[np.argmin(block.diagonal())]))
        raise ModelError(
            f"'{name}' has a non-convex quadratic part: it is not {'concave' if maximised else 'convex'} in "
            f"'{variable}' or the variables that multiply it. {_remedy(block, maximised)}"
        )
    pull = qp.P @ point
    return replace(
        problem,
        constant=qp.constant - float(point @ pull) / 2,
        linear=qp.q + pull,
        quadratic=hessian,
        terms=tuple(term for term in problem.terms if term not in squares),
    )


def _unresolved(problem: Problem, squares: tuple[Term, ...], hessian: Sparse) -> Sparse:
    """What to take off the diagonal, so that the rounding of large squares cannot hide a small concave part.

    Where the allowance for rounding is not small beside that part, the sum must be definite beyond it.
    """
    concave = sum((-term.matrix.gram_diagonal(term.weights) for term in squares if term.concave), 0.0)
    if _indefinite_block(problem.quadratic) is not None:
        concave = concave + abs(problem.quadratic).sum(axis=1)
    allowance = _allowance(hessian) * (hessian.diagonal() > 0)
    _, blocks = sp.csgraph.connected_components(hessian, directed=False)
    hidden = np.isin(blocks, blocks[(concave > 0) & (allowance > _RESOLVED * concave)])
    return sp.diags_array(2 * allowance * hidden, format="csr")


def _remedy(block: Sparse, maximised: bool) -> str:
    size = float(abs(block).sum(axis=1).max())
    for error in _COARSE:
        if _definite(block, error * abs(block).sum(axis=1)):
            return (
                f"The curvature of the wrong sign is at most {error * size:.1g}, beside {size:.1g}. If the "
                "matrix was rounded (to float32, or in a file), that is the cause: compute it in float64, "
                f"write it as pm.sum_squares(A @ x), or add {error * size:.1g} to its diagonal. Otherwise "
                "look for a small term of the wrong sign beside a large one."
            )
    goal = "maximise" if maximised else "minimise"
    return f"Check the signs of its terms and Params, and that the objective is one to {goal}."


def square_root(matrix: Sparse) -> Sparse | None:
    """A sparse ``R`` with ``R⊤R = matrix`` but for rounding, or None if the matrix is indefinite."""
    matrix = sp.csr_array(matrix)
    if _indefinite_block(matrix) is not None:
        return None
    used = np.flatnonzero(matrix.diagonal() > 0)
    block, roots = matrix[used][:, used], np.sqrt(matrix.diagonal()[used])
    if block.nnz == len(used):
        root, order = sp.diags_array(roots, format="csr"), np.arange(len(used))
    elif _is_dense(block):
        factor, pivots, rank, _ = scipy.linalg.lapack.dpstrf(block.toarray() / np.outer(roots, roots))
        root, order = sp.csr_array(np.triu(factor)[:rank] * roots[pivots - 1]), pivots - 1
    else:
        lu = _symmetric_lu(block + sp.diags_array(_allowance(block)))
        root, order = sp.csr_array(sp.diags_array(lu.U.diagonal() ** -0.5) @ lu.U), np.argsort(lu.perm_c)
    return sp.csr_array((root.data, used[order][root.indices], root.indptr), (root.shape[0], matrix.shape[1]))


def _indefinite_block(matrix: Sparse) -> Indices | None:
    """The variables of a block of the symmetric ``matrix`` that has a negative eigenvalue, or None."""
    diagonal = dense_if_full(matrix).diagonal()
    if matrix.nnz == np.count_nonzero(diagonal):
        return np.array([np.argmin(diagonal)]) if (diagonal < 0).any() else None
    if matrix.nnz > matrix.shape[0] ** 2 / 2 and _definite(matrix, _allowance(matrix)):
        return None
    doubtful = abs(matrix).sum(axis=1) > 2 * diagonal  # diagonal dominance settles the others
    return next(
        (members for members in _blocks(matrix, doubtful) if not _semidefinite(matrix, members)), None
    )


def _blocks(matrix: Sparse, doubtful: Any) -> Iterator[Indices]:
    """The connected sets of variables that have a doubtful one, but for small ones that pass together."""
    _, labels = sp.csgraph.connected_components(matrix, directed=False)
    sizes, suspects = np.bincount(labels), np.unique(labels[doubtful])
    small = suspects[sizes[suspects] <= _SMALL_BLOCK]
    if len(small) > 1 and _semidefinite(matrix, np.flatnonzero(np.isin(labels, small))):
        suspects = np.setdiff1d(suspects, small)
    order, ends = np.argsort(labels, kind="stable"), np.cumsum(sizes)
    return (order[ends[label] - sizes[label] : ends[label]] for label in suspects)


def _semidefinite(matrix: Sparse, members: Indices) -> bool:
    block = matrix[members][:, members]
    return _definite(block, _allowance(block))


def _allowance(matrix: Sparse) -> Floats:
    """What rounding may have taken from each diagonal entry. A large entry lends to no other."""
    diagonal = dense_if_full(matrix).diagonal()
    of_a_zero = _ROUNDING / 8 * min(1.0, max(diagonal.max(), 0.0))
    return np.where(diagonal > 0, _ROUNDING * np.diff(matrix.indptr) * diagonal, of_a_zero)


def _definite(matrix: Sparse, shift: Floats) -> bool:
    """Whether the matrix is positive definite with ``shift`` added to its diagonal."""
    if _is_dense(matrix):
        require_memory(8.0 * matrix.shape[0] ** 2, f"The test for convexity in {matrix.shape[0]:,} variables")
        array = matrix.toarray()
        array[np.diag_indices_from(array)] += shift
        return bool(scipy.linalg.lapack.dpotrf(array.T, lower=True, clean=False, overwrite_a=True)[1] == 0)
    try:
        factor = _symmetric_lu(matrix + sp.diags_array(shift))
    except RuntimeError:
        return False
    return bool(np.array_equal(factor.perm_r, factor.perm_c) and (factor.U.diagonal() > 0).all())


def _is_dense(matrix: Sparse) -> bool:
    return bool(matrix.shape[0] < 500 or matrix.nnz > matrix.shape[0] ** 2 / 20)


def _symmetric_lu(matrix: Sparse) -> Any:
    """Without row exchanges, the pivots of this factor have the signs of the eigenvalues."""
    return sp.linalg.splu(sp.csc_array(matrix), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
