"""A problem as the matrices that QP solvers take."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from ..arrays import Floats, Sparse
from ..cones import PowerCone
from ..statement import Statement


@dataclass(frozen=True, eq=False)
class SparseQP:
    """``minimise ½x⊤Px + q⊤x + constant`` subject to ``lower ≤ Ax ≤ upper`` and ``lb ≤ x ≤ ub``.

    ``P`` is full and symmetric. Both matrices are in CSC form, and a missing side or bound is ``±inf``.
    ``integer`` is true for each variable that must be whole. All arrays are new, so a backend may write to
    them.
    """

    P: Sparse
    q: Floats
    constant: float
    A: Sparse
    lower: Floats
    upper: Floats
    lb: Floats
    ub: Floats
    integer: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class ConicProgram(SparseQP):
    """A `SparseQP` in which, for each ``(kind, rows)`` of ``cones``, ``(Ax − lower)[rows]`` lies in a cone.

    A ``"second_order_cone"`` holds ``(t, z)`` with ``‖z‖ ≤ t``, and an ``"exponential_cone"`` holds
    ``(a, b, c)`` with ``b·exp(a/b) ≤ c`` and ``b > 0``. A ``"power_cone"`` holds ``(a, b, c)`` with
    ``|c| ≤ a^α·b^(1−α)``, where α is ``exponents[rows.start]``. A ``"semidefinite_cone"`` holds a matrix's
    lower triangle, row after row, with the entries off the diagonal times √2.
    The multipliers of these rows lie in the dual cone.
    """

    cones: list[tuple[str, slice]]
    exponents: dict[int, float]


def conic_program(problem: Statement) -> ConicProgram:
    """The QP of all rows, and which of them lie in cones."""
    cones, exponents, first = [], dict[int, float](), 0
    for group in problem.rows:
        if group.cone is not None:
            starts = range(first, first + len(group), group.width)
            cones += [(group.cone.feature, slice(start, start + group.width)) for start in starts]
            if isinstance(group.cone, PowerCone):
                exponents |= dict.fromkeys(starts, group.cone.exponent)
        first += len(group)
    return ConicProgram(**vars(sparse_qp(problem)), cones=cones, exponents=exponents)


def sparse_qp(problem: Statement) -> SparseQP:
    """Multiply out the quadratic terms and stack the rows."""
    hessian, linear, constant = problem.quadratic, problem.linear.copy(), problem.constant
    for term in problem.terms:
        hessian = hessian + term.hessian(term.offset)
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
        integer=np.isin(np.arange(problem.n_variables), problem.integers),
    )


def _csc(matrix: Sparse) -> Sparse:
    """The classic CSC matrix with 32-bit indices, which is the one form that every solver binding takes."""
    matrix = sp.csc_matrix(matrix)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    if max(matrix.nnz, *matrix.shape) < 2**31:
        matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return matrix
