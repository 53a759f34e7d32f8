"""The Newton system, by conjugate gradients with the preconditioner that costs least for what it gives.

A factorisation over the variables, or over the curved rows (Woodbury's identity), leaves one or two
iterations. The diagonal needs only products, so sparse data that is both tall and wide never fills in.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pu_models.backend.clock import Clock
from pu_models.backend.refusals import stored_entries
from pu_models.backend.work import OPERATION, PRODUCT
from pu_models.problem import DataBlock, DenseData, DiagonalBlock, Floats, Matrix, Problem, SparseData
from pu_models.problem.arrays import submatrix
from pu_models.problem.operators.products import FEW_ROWS, group_sums, left_product

from ..dense import Solve, cholesky
from ..sampling import draw
from .pieces import Curvature

_LARGEST = 5000  # equations in a dense factorisation
_SAMPLE = 8  # rows for each variable, in a preconditioner's Gram matrix
_PRODUCTS = 2000  # the operations of a matrix product that plain iterations cost for each sparse entry
_CORRELATED = 20  # times that for a dense entry, since dense columns tend to be correlated
_CHEAP = 1e8  # operations, which an inexact preconditioner would lose again in the overhead of its iterations
_MANY = 25  # iterations, after which a better preconditioner is worth more work
_WRITTEN_OUT = 10**6  # entries of a matrix, up to which its couplings join a preconditioner
_FORMING = 1500  # operations for each entry of a `Curvature.product`
_STEP = 1.5e-3  # the work of a step's calls
_MAP = 3e-3  # that of the proximal maps in a step's line search; as much again for each 10,000 entries
_MOST_ITERATIONS = 300


class System:
    """``Q + diag(ridge) + Σ curvatures``, over the ``free`` variables.

    ``hardest`` is the most iterations that an earlier system took. ``work`` is what this one has cost.
    """

    def __init__(
        self, problem: Problem, ridge: Floats, curvatures: list[Curvature], hardest: int, clock: Clock
    ) -> None:
        self._clock = clock
        self._quadratic, self._free = problem.quadratic, problem.lb < problem.ub
        self._ridge, self._parts = ridge.copy(), list[Curvature]()
        for part in filter(lambda part: part.couplings or part.product or np.any(part.diagonal), curvatures):
            blocks = part.matrix.blocks
            if (
                not (part.couplings or part.product)
                and len(blocks) == 1
                and isinstance(blocks[0], DiagonalBlock)
            ):
                self._ridge[blocks[0].columns] += part.diagonal * blocks[0].scale ** 2
            else:
                self._parts.append(_curved_rows(part))
        self._entries = self._quadratic.nnz + sum(stored_entries(part.matrix) for part in self._parts)
        self.work = _STEP + 2 * PRODUCT * sum(
            stored_entries(part.matrix) + 30 * part.matrix.shape[0] for part in curvatures
        )
        self._iteration = _STEP / 15 + 2 * PRODUCT * (self._entries + 5 * len(ridge))
        mapped = sum(_MAP + part.matrix.shape[0] * _MAP / 10**4 for part in self._parts if part.product)
        self.work, self._iteration = self.work + mapped, self._iteration + mapped / 40
        self._inverse = self._preconditioner(problem.ridge, hardest)

    def size(self, gradient: Floats) -> float:
        """About twice what a step would gain from this gradient."""
        return float(gradient @ self._precondition(gradient))

    def solve(self, rhs: Floats, accuracy: float) -> tuple[Floats, int]:
        """A solution that leaves ``accuracy`` of the residual, and the iterations that it took."""
        x, residual = np.zeros(len(rhs)), rhs * self._free
        direction = self._precondition(residual)
        size = first = residual @ direction
        count = 0
        while (count := count + 1) <= _MOST_ITERATIONS:
            image = self._product(direction) * self._free
            if not (bend := direction @ image) > 0:
                break
            x += size / bend * direction
            residual -= size / bend * image
            smoothed = self._precondition(residual)
            last, size = size, residual @ smoothed
            if size <= accuracy**2 * first or self._clock.expired:
                break
            direction = smoothed + size / last * direction
        self.work += count * self._iteration
        return x, count

    def _product(self, v: Floats) -> Floats:
        product: Floats = self._quadratic @ v + self._ridge * v
        for part in self._parts:
            product += part.matrix.rmatvec(part.times(part.matrix.matvec(v)))
        return product

    def _precondition(self, v: Floats) -> Floats:
        return self._inverse(v * self._free) * self._free

    def _preconditioner(self, squares: Floats, hardest: int) -> Solve:
        parts = [_evened(part) if _has_many_couplings(part) else part for part in self._parts]
        n, dense = len(self._free), [part for part in self._parts if _is_dense(part.matrix)]
        rows = sum(part.matrix.shape[0] for part in dense)
        over_variables = n**3 / 3 + min(rows, _SAMPLE * n) * n**2 if n <= _LARGEST else np.inf
        over_variables += sum(
            _FORMING * len(part.matrix.columns) * part.matrix.shape[0] for part in parts if _is_formed(part)
        )
        over_rows = rows**3 / 3 + (rows + 100) * rows * n if 0 < rows <= _LARGEST else np.inf
        over_rows = np.inf if self._quadratic.nnz > n or any(part.couplings for part in dense) else over_rows
        iterating = _PRODUCTS * (self._entries + 10**5) * (_CORRELATED if dense else 1)
        if any(map(_has_many_couplings, self._parts)):  # Without them a factorisation is not exact either.
            iterating = _CORRELATED * iterating if hardest > _MANY else 0.0
        elif any(part.product for part in parts) and not dense:
            iterating = hardest * self._iteration / OPERATION
        iterating = min(iterating, self._clock.seconds_left / OPERATION)  # It cannot be stopped halfway.
        if over_variables <= max(_CHEAP, min(over_rows, iterating)):
            self.work += OPERATION * over_variables
            pairs = zip(self._parts, parts, strict=True)
            return self._over_variables([_sampled(a, n) if _is_dense(a.matrix) else b for a, b in pairs])
        others = [part for part in parts if part not in dense or over_rows > iterating]
        diagonal = squares + self._ridge
        bends = sum(part.matrix.gram_diagonal(_uncoupled(part)) for part in others)
        # Few stiff rows leave most eigenvalues at the penalty's, a cluster that their diagonal would scatter.
        few = sum(part.matrix.shape[0] for part in others) < n and not any(part.couplings for part in others)
        stiff = few and np.median(bends / diagonal) > 0.3
        diagonal += np.where(stiff & (squares > 0), 0.0, bends)
        self.work += OPERATION * over_rows if over_rows <= iterating else 0.0
        return self._over_rows(dense, diagonal) if over_rows <= iterating else lambda v: v / diagonal

    def _over_variables(self, parts: list[Curvature]) -> Solve:
        n, hessian = len(self._free), self._quadratic.toarray()
        hessian.flat[:: n + 1] += self._ridge
        for part in parts:
            matrix, diagonal, columns = part.matrix, part.diagonal, part.matrix.columns
            for sign, vectors in part.couplings:
                summed = left_product(group_sums(vectors), matrix)
                full = 10 * summed.nnz > summed.shape[0] * n
                hessian += sign * (DenseData(summed.toarray()) if full else SparseData(summed)).gram()
            if part.product and _is_formed(part):
                images = part.product((written := matrix.to_dense()).T)
                hessian[submatrix(columns, columns)] += images @ (
                    written if _is_dense(matrix) else matrix.to_sparse()[:, columns]
                )
            else:
                hessian[submatrix(columns, columns)] += matrix.dense_gram(diagonal)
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
    if part.couplings or part.product or not np.ndim(part.diagonal):
        return part
    rows, height = np.flatnonzero(part.diagonal), part.matrix.shape[0]
    limit = 0 if height < 100 else height / 2 if _is_dense(part.matrix) else 0.9 * height
    if len(rows) > (limit if part.matrix.in_memory else min(limit, 20 * len(part.matrix.columns))):
        return part
    return replace(part, matrix=part.matrix.take(rows), diagonal=np.asarray(part.diagonal)[rows])


def _sampled(part: Curvature, variables: int) -> Curvature:
    """Some rows, or whole groups of them, weighted to stand for all."""
    size = max(_SAMPLE * variables, 1000)
    whole = _is_formed(part) or (part.couplings and not _has_many_couplings(part))
    if whole or not np.ndim(part.diagonal) or part.matrix.shape[0] <= size:
        return part
    width = part.couplings[0][1].shape[1] if part.couplings else 1
    groups, factors = draw(
        np.reshape(_uncoupled(part), (-1, width)).sum(axis=1).clip(0), max(size // width, FEW_ROWS)
    )
    rows = (width * groups[:, None] + np.arange(width)).ravel()
    couplings = [(sign, np.sqrt(factors)[:, None] * vectors[groups]) for sign, vectors in part.couplings]
    return Curvature(
        part.matrix.take(rows), np.repeat(factors, width) * np.asarray(part.diagonal)[rows], couplings
    )


def _uncoupled(part: Curvature) -> Floats | float:
    return sum((sign * vectors.ravel() ** 2 for sign, vectors in part.couplings), part.diagonal)


def _is_formed(part: Curvature) -> bool:
    """Whether it needs its ``product`` in a preconditioner, and has few enough columns for that."""
    few = part.matrix.shape[0] * len(part.matrix.columns) <= 10 * _WRITTEN_OUT
    return part.product is not None and not part.close and part.matrix.in_memory and few


def _has_many_couplings(part: Curvature) -> bool:
    large = not part.matrix.in_memory or stored_entries(part.matrix) > _WRITTEN_OUT
    return large and any(len(vectors) > FEW_ROWS for _, vectors in part.couplings)


def _evened(part: Curvature) -> Curvature:
    """With one curvature for each group, so that steps stay out of a direction that is flat in all."""
    groups, width = part.couplings[0][1].shape
    return Curvature(
        part.matrix, np.repeat(np.reshape(_uncoupled(part), (groups, width)).mean(axis=1), width)
    )


def _is_dense(matrix: Matrix) -> bool:
    arrays = [block.data for block in matrix.blocks if isinstance(block, DataBlock)]
    return any(isinstance(data, DenseData) or not data.in_memory for data in arrays)
