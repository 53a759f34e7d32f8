"""The linear system of a step, reduced to the short side of the data."""

from __future__ import annotations

import numpy as np

from pu_models.problem import (
    DataBlock,
    DenseData,
    Floats,
    Indices,
    Mask,
    Matrix,
    Sparse,
    SparseData,
    require_memory,
)
from pu_models.problem.arrays import submatrix

from ..dense import Solve, cholesky, householder_qr, pivoted_lu
from .factored import Factored
from .partition import Partition
from .program import Program, sums
from .slacks import Slacks
from .systems import System

_BATCH_ENTRIES = 2**20
_QR_SIZES = range(100, 800)  # a smaller LU runs on one thread; a larger is worth the change of threads


class ReducedSystem(System):
    """Eliminates the slacks and their rows, and solves a dense system over the core and the kept rows.

    For tall data that system is ``Φ⊤DΦ``, over the coefficients. For wide data it is ``KDK⊤``, over the rows.
    """

    name = "reduced"
    regularisation = 1e-16
    polish_regularisation = 1e-7

    def __init__(self, program: Program, matrix: Factored, parts: Partition) -> None:
        require_memory(40.0 * parts.size**2, f"A dense system of {parts.size:,} equations")
        super().__init__(program)
        self._parts, self._core, self._kept = parts, np.flatnonzero(parts.core), np.flatnonzero(parts.kept)
        self._slacks = Slacks(matrix.rest, parts)
        self._gram = _CoreGram(matrix, self._slacks.combinations(), parts.core)
        self._hessian = program.quadratic[self._core][:, self._core].toarray()
        self._border = _Border(matrix, parts) if len(self._kept) else None
        self._indefinite = householder_qr if matrix.bases and parts.size in _QR_SIZES else pivoted_lu

    def _factorise(self, diagonal: Floats) -> Solve:
        n, core, kept = self.program.n, self._core, self._kept
        self._slacks.factorise((diagonal + self.curvature)[:n], diagonal[n:])
        inner = self._hessian + np.diag(diagonal[core])
        self._gram.add_to(inner, self._slacks.weights())
        if self._border is None:
            self._solve_dense = cholesky(inner)
            return self._solve

        edge, corner = self._border.blocks(self.program, self._slacks)
        corner.flat[:: len(kept) + 1] += diagonal[n + kept]
        if len(core):
            whole = np.block([[inner, edge.T], [edge, -corner]])
            weights = 1 / np.sqrt(np.abs(whole.diagonal()) + self.scale[np.append(core, n + kept)] ** -2)
            whole *= np.outer(weights, weights)
            whole.flat[:: len(whole) + 1] *= 1 + 1e-14
            solve = self._indefinite(whole)
            self._solve_dense = lambda rhs: weights * solve(weights * rhs)
        else:
            solve = cholesky(corner)
            self._solve_dense = lambda rhs: -solve(rhs)
        return self._solve

    def _solve(self, rhs: Floats) -> Floats:
        program, core, kept = self.program, self._core, self._kept
        top, bottom = rhs[: program.n], rhs[program.n :]
        x, v = self._slacks.solve(top, bottom)
        reduced = (top - program.transpose @ v)[core]
        if self._border is not None:
            reduced = np.append(reduced, bottom[kept] - self._border.rows.matvec(x))
        solution = self._solve_dense(reduced)

        in_core = np.zeros(program.n)
        in_core[core] = solution[: len(core)]
        if self._border is not None:
            top = top - self._border.rows.rmatvec(solution[len(core) :])
        x, v = self._slacks.solve(top, bottom - program.matrix @ in_core)
        v[kept] = solution[len(core) :]
        return np.concatenate([x + in_core, v])


class _CoreGram:
    """The weighted Gram matrix of some combinations of rows, over the core.

    Most combinations are a multiple of one row of a base. They only add to that row's weight, so that a
    base costs one Gram product however many groups use it. The others are written out once.
    """

    def __init__(self, matrix: Factored, combinations: Sparse, core: Mask) -> None:
        uses, rest = combinations @ matrix.uses, matrix.rest.copy()
        rest.data[~core[rest.indices]] = 0.0
        rest.eliminate_zeros()
        rest = combinations @ rest
        entries = np.diff(uses.indptr)
        irregular = (entries > 1) | (np.diff(rest.indptr) > 0)
        self._multiples, self._others = np.flatnonzero(~irregular & (entries == 1)), np.flatnonzero(irregular)
        self._base_rows = uses.indices[uses.indptr[self._multiples]].astype(np.intp)
        self._squares = uses.data[uses.indptr[self._multiples]] ** 2
        self._total = int(matrix.starts[-1])

        position = np.cumsum(core) - 1
        self._bases = []
        for base, start, end in zip(matrix.bases, matrix.starts[:-1], matrix.starts[1:], strict=True):
            if ((start <= self._base_rows) & (self._base_rows < end)).any():
                present, columns = matrix.places(base)
                self._bases.append(
                    (
                        base,
                        slice(start, end),
                        submatrix(present, present),
                        submatrix(*[position[columns]] * 2),
                    )
                )
        if len(self._others):
            self._copy = matrix.copy_rows(uses[self._others], rest[self._others])
            self._copy_places = submatrix(*[position[self._copy.columns]] * 2)

    def add_to(self, total: Floats, weights: Floats) -> None:
        base_weights = sums(self._base_rows, self._squares * weights[self._multiples], self._total)
        for base, rows, present, places in self._bases:
            total[places] += base.dense_gram(base_weights[rows])[present]
        if len(self._others):
            total[self._copy_places] += self._copy.dense_gram(weights[self._others])


class _Border:
    """The kept rows, and what the elimination makes of them."""

    def __init__(self, matrix: Factored, parts: Partition) -> None:
        kept = np.flatnonzero(parts.kept)
        self.rows: Matrix = matrix.copy_rows(matrix.uses[kept], matrix.rest[kept])
        self._parts, self._slack = parts, parts.private | parts.shared
        self._touching_slacks = np.flatnonzero(self.rows.abs_matvec(self._slack.astype(float)))
        self._edge = np.zeros((len(kept), parts.core.sum()))
        self._transposes: list[tuple[DenseData | SparseData, DataBlock]] = []
        self._arrays: list[tuple[Floats | Sparse, Indices]] = []
        position = np.cumsum(parts.core) - 1
        for block in self.rows.blocks:
            assert isinstance(block, DataBlock)
            assert isinstance(block.data, DenseData | SparseData)
            array, in_core = block.data.array, np.flatnonzero(parts.core[block.columns])
            self._arrays.append((array, block.columns))
            piece = array[:, in_core]
            self._edge[:, position[block.columns[in_core]]] = type(block.data)(piece).to_dense()
            if parts.apart[block.columns].any():
                self._transposes.append((type(block.data)(array.T), block))

    def blocks(self, program: Program, slacks: Slacks) -> tuple[Floats, Floats]:
        """The kept rows against the core; and, with the sign changed, against each other."""
        edge, size = self._edge.copy(), len(self._edge)
        corner = np.zeros((size, size))
        weights = np.where(self._parts.apart, slacks.inverse_pivots, 0.0)
        for transpose, block in self._transposes:
            corner += transpose.gram(weights[block.columns])
        batch = max(1, _BATCH_ENTRIES // program.n)
        for start in range(0, len(self._touching_slacks), batch):
            rows = self._touching_slacks[start : start + batch]
            moves = np.zeros((len(rows), program.n))
            moves[:, self.rows.columns] = self.rows.take(rows).to_dense()
            for row, move in zip(rows, moves, strict=True):
                move[:], v = slacks.solve(move * self._slack, np.zeros(program.m))
                if edge.size:
                    edge[row] -= (program.transpose @ v)[self._parts.core]
            for array, columns in self._arrays:
                corner[rows] += moves[:, columns] @ array.T
        return edge, corner
