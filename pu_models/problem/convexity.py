"""Check that the quadratic part of an objective is convex."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from .arrays import Sparse
from .errors import ModelError
from .problem import Problem

_ROUNDING = 1e-9  # the negative curvature, relative to the diagonal, that counts as zero
_NOISE = 8 * np.finfo(np.float64).eps  # what rounding leaves of a zero, relative to the largest entry


def with_convex_quadratic(problem: Problem, name: str, *, maximised: bool) -> Problem:
    """The same problem with a positive semidefinite ``quadratic`` and no subtracted squares, or an error."""
    squares = tuple(term for term in problem.terms if term.loss.polynomial is not None)
    if not any(term.concave for term in squares) and _negative_direction(problem.quadratic) is None:
        return problem

    # The sum may be convex though a summand is not, and a fixed variable's curvature does not count.
    qp = replace(problem, terms=squares, rows=()).sparse()
    fixed = problem.lb == problem.ub
    point, free = np.where(fixed, problem.lb, 0.0), sp.diags_array((~fixed).astype(float))
    hessian = sp.csr_array(free @ qp.P @ free)
    hessian.eliminate_zeros()
    if (column := _negative_direction(hessian)) is not None:
        shape, remedy = ("concave", "maximise") if maximised else ("convex", "minimise")
        raise ModelError(
            f"'{name}' has a non-convex quadratic part: it is not {shape} in "
            f"'{problem.variable_name(column)}' or the variables that multiply it. Check the signs of its "
            f"terms and Params, and that the objective is one to {remedy}."
        )
    pull = qp.P @ point
    return replace(
        problem,
        constant=qp.constant - float(point @ pull) / 2,
        linear=qp.q + pull,
        quadratic=hessian,
        terms=tuple(term for term in problem.terms if term not in squares),
    )


def _negative_direction(matrix: Sparse) -> int | None:
    """A variable in a block of the symmetric ``matrix`` that has a negative eigenvalue, or None."""
    diagonal = matrix.diagonal()
    if matrix.nnz == np.count_nonzero(diagonal):
        return int(np.argmin(diagonal)) if (diagonal < 0).any() else None
    doubtful = abs(matrix).sum(axis=1) > 2 * diagonal  # diagonal dominance settles the others
    _, labels = connected_components(matrix, directed=False)
    for label in np.unique(labels[doubtful]):
        members = np.flatnonzero(labels == label)
        if not _semidefinite(matrix[members][:, members]):
            return int(members[np.argmin(diagonal[members])])
    return None


def _semidefinite(matrix: Sparse) -> bool:
    diagonal = matrix.diagonal()
    if diagonal.max() <= 0:
        return not matrix.count_nonzero()
    shifted = matrix + sp.diags_array(np.maximum(_ROUNDING * diagonal, _NOISE * diagonal.max()))
    try:
        if len(diagonal) < 500 or matrix.nnz > len(diagonal) ** 2 / 20:
            np.linalg.cholesky(shifted.toarray())
            return True
        # Without row exchanges an LU factor's pivots have the signs of the eigenvalues.
        factor = splu(sp.csc_array(shifted), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
    except (np.linalg.LinAlgError, RuntimeError):
        return False
    return bool(np.array_equal(factor.perm_r, factor.perm_c) and (factor.U.diagonal() > 0).all())
