"""The Newton system, by conjugate gradients with the preconditioner that costs least for what it gives.

A factorisation over the variables, or over the curved rows (Woodbury's identity), leaves one or two
iterations. The diagonal needs only products, so sparse data that is both tall and wide never fills in.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pu_models.backend.clock import Clock
from pu_models.backend.refusals import stored_entries
from pu_models.problem import DataBlock, DenseData, DiagonalBlock, Floats, Mask, Matrix, Sparse
from pu_models.problem.operators.products import FEW_ROWS, group_sums, left_product

from ..dense import Solve, cholesky
from ..sampling import draw
from .pieces import Curvature

_LARGEST = 5000  # equations in a dense factorisation
_SAMPLE = 8  # rows for each variable, in a preconditioner's Gram matrix
_PRODUCTS = 2000  # the operations of a matrix product that plain iterations cost for each sparse entry
_CHEAP = 1e8  # operations, which an inexact preconditioner would lose again in the overhead of its iterations
_WRITTEN_OUT = 10**6  # entries of a matrix, up to which its couplings join a preconditioner
_MOST_ITERATIONS = 300


class System:
    """``Q + diag(ridge) + Σ curvatures``, over the ``free`` variables."""

    def __init__(self, quadratic: Sparse, ridge: Floats, curvatures: list[Curvature], free: Mask) -> None:
        self._quadratic, self._ridge, self._free, self._parts = (
            quadratic,
            ridge.copy(),
            free,
            list[Curvature](),
        )
        for part in filter(lambda part: part.couplings or np.any(part.diagonal), curvatures):
            blocks = part.matrix.blocks
            if not part.couplings and len(blocks) == 1 and isinstance(blocks[0], DiagonalBlock):
                self._ridge[blocks[0].columns] += part.diagonal * blocks[0].scale ** 2
            else:
                self._parts.append(_curved_rows(part))

    def solve(self, rhs: Floats, accuracy: float, clock: Clock) -> tuple[Floats, int]:
        """A solution that leaves ``accuracy`` of the residual, and the iterations that it took."""
        precondition, x, residual = self._preconditioner(), np.zeros(len(rhs)), rhs * self._free
        direction = precondition(residual) * self._free
        size = first = residual @ direction
        count = 0
        while (count := count + 1) <= _MOST_ITERATIONS:
            image = self._product(direction) * self._free
            if not (bend := direction @ image) > 0:
                break
            x += size / bend * direction
            residual -= size / bend * image
            smoothed = precondition(residual) * self._free
            last, size = size, residual @ smoothed
            if size <= accuracy**2 * first or clock.expired:
                break
            direction = smoothed + size / last * direction
        return x, count

    def _product(self, v: Floats) -> Floats:
        product: Floats = self._quadratic @ v + self._ridge * v
        for part in self._parts:
            moves = part.matrix.matvec(v)
            forces = part.diagonal * moves
            for sign, vectors in part.couplings:
                along = sign * np.einsum("ij,ij->i", vectors, moves.reshape(vectors.shape))
                forces += (along[:, None] * vectors).ravel()
            product += part.matrix.rmatvec(forces)
        return product

    def _preconditioner(self) -> Solve:
        n, dense = len(self._free), [part for part in self._parts if _is_dense(part.matrix)]
        rows = sum(part.matrix.shape[0] for part in dense)
        entries = self._quadratic.nnz + sum(stored_entries(part.matrix) for part in self._parts)
        over_variables = n**3 / 3 + min(rows, _SAMPLE * n) * n**2 if n <= _LARGEST else np.inf
        over_rows = rows**3 / 3 + (rows + 100) * rows * n if 0 < rows <= _LARGEST else np.inf
        over_rows = np.inf if self._quadratic.nnz > n or any(part.couplings for part in dense) else over_rows
        iterating = (
            _PRODUCTS * (entries + 10**5) * (20 if dense else 1)
        )  # Dense columns tend to be correlated.
        if any(
            len(v) > FEW_ROWS and _is_large(part.matrix) for part in self._parts for _, v in part.couplings
        ):
            over_variables = np.inf  # Without the couplings it would be no more exact than the diagonal.
        if over_variables <= max(_CHEAP, min(over_rows, iterating)):
            return self._over_variables()
        others = [part for part in self._parts if part not in dense or over_rows > iterating]
        diagonal = self._quadratic.diagonal() + self._ridge
        bends = sum(part.matrix.gram_diagonal(_uncoupled(part)) for part in others)
        # Few stiff rows leave most eigenvalues at the penalty's, a cluster that their diagonal would scatter.
        few = sum(part.matrix.shape[0] for part in others) < n and not any(part.couplings for part in others)
        stiff = few and np.median(bends / diagonal) > 0.3
        diagonal += np.where(stiff & (self._quadratic.diagonal() > 0), 0.0, bends)
        return self._over_rows(dense, diagonal) if over_rows <= iterating else lambda v: v / diagonal

    def _over_variables(self) -> Solve:
        n, hessian = len(self._free), self._quadratic.toarray()
        hessian.flat[:: n + 1] += self._ridge
        for part in self._parts:
            matrix, diagonal, columns = part.matrix, part.diagonal, part.matrix.columns
            for sign, vectors in part.couplings:
                summed = left_product(group_sums(vectors), matrix)
                hessian += sign * (summed.T @ summed).toarray()
            sampled = np.ndim(diagonal) and _is_dense(matrix) and not part.couplings
            if sampled and matrix.shape[0] > (size := max(_SAMPLE * n, 1000)):
                rows, factors = draw(np.asarray(diagonal), size)
                matrix, diagonal = matrix.take(rows), factors * np.asarray(diagonal)[rows]
            hessian[np.s_[:, :] if len(columns) == n else np.ix_(columns, columns)] += matrix.dense_gram(
                diagonal
            )
        fixed = np.flatnonzero(~self._free)
        hessian[fixed], hessian[:, fixed], hessian[fixed, fixed] = 0.0, 0.0, 1.0
        return cholesky(hessian)

    def _over_rows(self, parts: list[Curvature], diagonal: Floats) -> Solve:
        rows, first = np.zeros((sum(part.matrix.shape[0] for part in parts), len(diagonal))), 0
        for part in parts:
            own = part.matrix.scaled(np.sqrt(part.diagonal))
            rows[first : (first := first + own.shape[0]), own.columns] = own.to_dense()
        # A variable that only these rows hold, such as an intercept, must not cancel all digits.
        roots = self._free / np.sqrt(np.maximum(diagonal, 1e-9 * np.einsum("ij,ij->j", rows, rows)))
        rows *= roots
        solve = cholesky(rows @ rows.T + np.eye(len(rows)))
        return lambda v: roots * (roots * v - solve(rows @ (roots * v)) @ rows)


def _curved_rows(part: Curvature) -> Curvature:
    """Without the rows that have no curvature, if those are many."""
    if part.couplings or not np.ndim(part.diagonal):
        return part
    rows, height = np.flatnonzero(part.diagonal), part.matrix.shape[0]
    limit = 0 if height < 100 else height / 2 if _is_dense(part.matrix) else 0.9 * height
    if len(rows) > (limit if part.matrix.in_memory else min(limit, 20 * len(part.matrix.columns))):
        return part
    return replace(part, matrix=part.matrix.take(rows), diagonal=np.asarray(part.diagonal)[rows])


def _uncoupled(part: Curvature) -> Floats | float:
    return sum((sign * vectors.ravel() ** 2 for sign, vectors in part.couplings), part.diagonal)


def _is_large(matrix: Matrix) -> bool:
    return not matrix.in_memory or stored_entries(matrix) > _WRITTEN_OUT


def _is_dense(matrix: Matrix) -> bool:
    arrays = [block.data for block in matrix.blocks if isinstance(block, DataBlock)]
    return any(isinstance(data, DenseData) or not data.in_memory for data in arrays)
