"""Dense factorisations that take a singular matrix in their stride."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dgetrf, dgetrs

from pu_models.backend.threads import serial_scipy
from pu_models.problem import Floats, Problem
from pu_models.problem.arrays import submatrix

Solve = Callable[[Floats], Floats]

_SERIAL = range(100, 800)  # a smaller LU runs on one thread anyway; a larger is worth waking the others


def cholesky(matrix: Floats, shift: float = 1e-14) -> Solve:
    """A solver for a positive semidefinite matrix, whose diagonal is raised by the fraction ``shift``.

    The shift grows until the factorisation succeeds. NumPy and SciPy each have a pool of BLAS threads, and
    they slow each other down; so NumPy factorises, and SciPy does only what it does on one thread.
    """
    size = len(matrix)
    if not size:
        return np.copy
    diagonal = matrix.diagonal()
    diagonal = np.where(diagonal > 0, diagonal, diagonal.max() if diagonal.max() > 0 else 1.0)
    shifted = np.array(matrix, order="C")
    while True:
        shifted.flat[:: size + 1] += shift * diagonal
        try:
            upper = np.linalg.cholesky(shifted).T
        except np.linalg.LinAlgError:
            if shift > 1:
                raise
            shift = max(100 * shift, 1e-15)
        else:
            return lambda rhs: dtrsv(upper, dtrsv(upper, rhs, trans=1), overwrite_x=1)


def cholesky_from_root(root: Floats) -> Solve:
    """A solver for ``root⊤·root``, by QR. It keeps the digits that forming the product would lose."""
    if not root.shape[1]:
        return np.copy
    norms = np.linalg.norm(root, axis=0)
    shift = np.diag(1e-12 * np.where(norms > 0, norms, norms.max() or 1.0))
    upper = np.asfortranarray(np.linalg.qr(np.vstack([root, shift]), mode="r"))
    return lambda rhs: dtrsv(upper, dtrsv(upper, rhs, trans=1), overwrite_x=1)


def pivoted_lu(matrix: Floats) -> Solve:
    """A solver for a symmetric matrix of any inertia, with entries of order one. It is overwritten."""
    if not len(matrix):
        return np.copy
    with serial_scipy() if len(matrix) in _SERIAL else nullcontext():
        factors, pivots, first_zero = dgetrf(matrix.T, overwrite_a=1)
    if first_zero:
        zeros = np.flatnonzero(factors.diagonal() == 0)
        factors[zeros, zeros] = 1e-14
    return lambda rhs: dgetrs(factors, pivots, rhs)[0]


def dense_hessian(problem: Problem) -> Floats:
    """That of a QP. Its data keeps the Gram matrices for the next solve."""
    hessian: Floats = problem.quadratic.toarray()
    for term in problem.terms:
        columns = term.matrix.columns
        hessian[submatrix(columns, columns)] += term.matrix.dense_gram(term.curvatures(term.offset))
    return hessian
