"""A problem as the matrices that QP solvers take."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from .arrays import Floats, Sparse, compact
from .errors import BackendError
from .losses import QuadraticLoss

if TYPE_CHECKING:
    from .problem import Problem


@dataclass(frozen=True, eq=False)
class SparseQP:
    """``minimise ½x⊤Px + q⊤x + constant`` subject to ``lower ≤ Ax ≤ upper`` and ``lb ≤ x ≤ ub``.

    ``P`` is full and symmetric. Both matrices are in CSC form, and a missing side or bound is ``±inf``.
    All arrays are new, so a backend may write to them.
    """

    P: Sparse
    q: Floats
    constant: float
    A: Sparse
    lower: Floats
    upper: Floats
    lb: Floats
    ub: Floats


def sparse_qp(problem: Problem) -> SparseQP:
    """Multiply out the quadratic terms and stack the rows."""
    for feature, name in problem.needs.items():
        if feature not in ("rows", "quadratic"):
            raise BackendError(
                f"problem.sparse() is for QPs, and '{name}' has the feature '{feature}'. "
                f"Take '{feature}' out of the backend's `accepts`, or use problem.smooth()."
            )
    hessian, linear, constant = problem.quadratic, problem.linear.copy(), problem.constant
    for term in problem.terms:
        assert isinstance(term.loss, QuadraticLoss)
        hessian = hessian + term.matrix.gram(2 * term.loss.a * compact(term.weights))
        linear += term.matrix.rmatvec(term.weights * term.loss.derivative(term.offset))
        constant += float(np.sum(term.weights * term.loss.value(term.offset)))
    rows = [sp.csr_array((0, problem.n_variables)), *(group.matrix.to_sparse() for group in problem.rows)]
    return SparseQP(
        P=_csc((hessian + hessian.T) / 2),
        q=linear,
        constant=constant,
        A=_csc(sp.vstack(rows, format="csr")),
        lower=problem.lower,
        upper=problem.upper,
        lb=problem.lb.copy(),
        ub=problem.ub.copy(),
    )


def _csc(matrix: Sparse) -> Sparse:
    """The classic CSC matrix with 32-bit indices, which is the one form that every solver binding takes."""
    matrix = sp.csc_matrix(matrix)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    if max(matrix.nnz, *matrix.shape) < 2**31:
        matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix
