"""The linear system of a step, and its two plain factorisations."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from pu_models.problem import Floats, Sparse, require_memory
from pu_models.problem.ordering import fill_reducing_order

from ..dense import Solve, pivoted_lu
from .program import Operator, Program
from .scaling import equilibrate

_REFINEMENTS = 8
_CORE = 2000  # equations, up to which a matrix that is sure to fill in is taken as dense


class System(ABC):
    """``[[Q + diag(h), B⊤], [B, −diag(d)]]·u = rhs``, for rows ``B`` and a diagonal ``≥ 0`` that change.

    A subclass factorises a regularised matrix, and `solve` removes the error that this makes.
    """

    name: str
    regularisation: float
    polish_regularisation = 1e-9

    def __init__(self, program: Program, pattern: Operator) -> None:
        self.program = program
        self._rows: Operator = None
        self.scale = equilibrate(program, pattern)
        self.signs = np.concatenate([np.ones(program.n), -np.ones(program.m)])
        self.curvature = np.concatenate([program.quadratic.diagonal(), np.zeros(program.m)])

    def load(self, rows: Operator) -> None:
        """Take other rows, within the `Program.pattern`."""
        if rows is not self._rows:
            self._rows, self._transpose = rows, rows.T
            self._load(rows)

    @abstractmethod
    def _load(self, rows: Operator) -> None: ...

    @abstractmethod
    def _factorise(self, diagonal: Floats) -> Solve:
        """A solver for the system with this diagonal, which is positive."""

    def rebalance(self, x: Floats, y: Floats) -> None:
        """Trade the units of ``x`` against those of the multipliers, so that neither is over-regularised."""
        program, scale = self.program, self.scale
        columns = scale[: program.n]
        primal = np.abs(x / columns).sum()
        dual = (np.abs(program.linear) + np.abs(program.quadratic @ x)) @ columns
        dual += np.abs(y / scale[program.n :]).sum()
        if primal > 0 and dual > 0:
            self.scale = scale * min(max(np.sqrt(primal / dual), 0.1), 10.0) ** self.signs

    def factorise(self, diagonal: Floats, regularisation: float | None = None) -> None:
        """Prepare to solve with a new diagonal."""
        self.scale[self.program.declared : self.program.n] = 1.0
        unit = self.scale**-2
        self._diagonal = self.signs * diagonal
        self.weights = 1 / np.sqrt(unit + diagonal + self.curvature)
        shift = (regularisation or self.regularisation) * unit + 1e-15 * self.curvature
        self.approximate: Solve = np.copy  # frees the last factors before the next are made
        self.approximate = self._factorise(diagonal + shift)

    def solve(self, rhs: Floats, accuracy: float = 1e-10) -> Floats:
        """Solve, and refine by generalised conjugate residuals until the relative residual is small."""
        weights = self.weights
        solution = self.approximate(rhs)
        residual = weights * (rhs - self._product(solution))
        size, enough = residual @ residual, accuracy**2 * np.square(weights * rhs).sum()
        earlier: list[tuple[Floats, Floats]] = []
        while size > enough and len(earlier) < _REFINEMENTS:
            step = self.approximate(residual / weights)
            image = weights * self._product(step)
            for old_step, old_image in earlier:
                overlap = image @ old_image
                step, image = step - overlap * old_step, image - overlap * old_image
            length = np.sqrt(image @ image)
            gain = (image @ residual) / length
            if not gain**2 > 0.1 * size:  # what is left is rounding error, or the matrix is singular
                break
            earlier.append((step / length, image / length))
            solution, residual = solution + gain / length * step, residual - gain / length * image
            size = residual @ residual
        return solution

    def _product(self, u: Floats) -> Floats:
        program = self.program
        x, v = u[: program.n], u[program.n :]
        product: Floats = np.concatenate([program.quadratic @ x + self._transpose @ v, self._rows @ x])
        return product + self._diagonal * u


class DenseSystem(System):
    """The whole matrix, by LU with pivoting: the most stable way, and the fastest for a small program."""

    name = "dense"
    regularisation = 1e-14

    def __init__(self, program: Program) -> None:
        super().__init__(program, program.pattern())
        n, size = program.n, program.n + program.m
        require_memory(24.0 * size**2, f"A dense system of {size:,} equations")
        self._matrix = np.zeros((size, size))
        self._matrix[:n, :n] = program.quadratic

    def _load(self, rows: Operator) -> None:
        n = self.program.n
        self._matrix[n:, :n], self._matrix[:n, n:] = rows, rows.T

    def _factorise(self, diagonal: Floats) -> Solve:
        weights = self.weights
        matrix = self._matrix * weights
        matrix.flat[:: len(matrix) + 1] += self.signs * diagonal * weights
        matrix *= weights[:, None]
        solve = pivoted_lu(matrix)
        return lambda rhs: weights * solve(weights * rhs)

    def _product(self, u: Floats) -> Floats:
        return self._matrix @ u + self._diagonal * u


class SparseSystem(System):
    """The whole matrix, by sparse LU. Being quasi-definite, it can keep one order of pivots throughout."""

    name = "sparse"
    regularisation = 1e-8  # its square must not vanish beside 1, or pivots cancel
    pivot_threshold = 0.0

    def __init__(self, program: Program, patient: bool) -> None:
        super().__init__(program, pattern := program.pattern())
        entries = program.quadratic.nnz + 2 * pattern.nnz + program.n + program.m
        require_memory(80.0 * entries, f"A sparse system of {entries:,} entries")
        self._order = fill_reducing_order(self._whole(pattern), patient)

    def _whole(self, rows: Sparse) -> Sparse:
        blocks = [[self.program.quadratic, rows.T], [rows, None]]
        return sp.csc_array(sp.block_array(blocks) + sp.diags_array(1 + np.abs(self.curvature)))

    def _load(self, rows: Operator) -> None:
        self._matrix = sp.csc_array(self._whole(rows)[self._order][:, self._order])
        self._matrix.sort_indices()
        self._columns = np.repeat(np.arange(len(self._order)), np.diff(self._matrix.indptr))
        self._on_diagonal = np.flatnonzero(self._matrix.indices == self._columns)

    def _factorise(self, diagonal: Floats) -> Solve:
        order, matrix = self._order, self._matrix.copy()
        weights = self.weights[order]
        matrix.data[self._on_diagonal] = (self.curvature + self.signs * diagonal)[order]
        matrix.data *= weights[matrix.indices] * weights[self._columns]
        in_order = sparse_lu(matrix, self.pivot_threshold) if self.pivot_threshold else _by_levels(matrix)

        def solve(rhs: Floats) -> Floats:
            solution = np.empty_like(rhs)
            solution[order] = weights * in_order(weights * rhs[order])
            return solution

        return solve


class PivotingSparseSystem(SparseSystem):
    """Sparse LU that refuses small pivots: more fill, but it needs next to no regularisation."""

    name = "pivoting sparse"
    regularisation = 1e-14
    pivot_threshold = 0.01


def _by_levels(matrix: Sparse) -> Solve:
    """`sparse_lu` without pivoting, which SuperLU does slowly on short columns and on a dense core.

    The pivots that wait for no other are eliminated in one product, as long as they are many.
    """
    size = matrix.shape[0]
    if size <= _CORE and matrix.nnz > size**2 / 50:
        return pivoted_lu(matrix.toarray())
    ready = np.minimum.reduceat(matrix.indices, matrix.indptr[:-1]) == np.arange(size)
    if np.count_nonzero(ready) < max(size / 3, 300) or ready.all():
        return sparse_lu(matrix, 0.0)
    first, rest = np.flatnonzero(ready), np.flatnonzero(~ready)
    pivots, columns = matrix.diagonal()[first], matrix[:, rest]
    links = columns[first]
    factors = sp.csc_array((links.data / pivots[links.indices], links.indices, links.indptr), links.shape)
    inner, transposed = _by_levels(sp.csc_array(columns[rest] - factors.T @ links)), factors.T

    def solve(rhs: Floats) -> Floats:
        solution = np.empty_like(rhs)
        solution[rest] = own = inner(rhs[rest] - transposed @ rhs[first])
        solution[first] = rhs[first] / pivots - factors @ own
        return solution

    return solve


def sparse_lu(matrix: Sparse, pivot_threshold: float) -> Solve:
    """A solver for a symmetric matrix whose unknowns are in a fill-reducing order."""
    try:
        # SuperLU's default panels and padded supernodes double the time on these matrices.
        return splu(sp.csc_array(matrix), "NATURAL", pivot_threshold, 1, 4, {"SymmetricMode": True}).solve  # type: ignore[no-any-return]
    except RuntimeError as error:
        raise np.linalg.LinAlgError(str(error)) from error
