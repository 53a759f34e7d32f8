"""An origin and units in which a problem's numbers are of order one, as solvers' tolerances assume.

Rows and columns are first scaled so that the logarithms of the entries are near zero (Curtis and Reid, 1972),
which undoes any change of units, and then so that their sums are even (Ruiz, 2001).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from ..problem import Block, DiagonalBlock, Floats, Function, Matrix, Problem, Rows, Sparse, Term
from ..problem.arrays import concatenate
from .refusals import stored_entries

_NO_SIDE = 1e15  # a side this far away says nothing of the units
_WRITTEN_OUT = 10**6  # entries, up to which a matrix is copied to take their logarithms
_NEGLIGIBLE = 1e-10  # of the largest entry nearby; a logarithm would give rounding error a say
_FURTHEST = 35.0  # natural logarithm of the largest change of units

Part = TypeVar("Part", bound=Term)


@dataclass(frozen=True, eq=False)
class Scaling:
    """A solver sees ``(x − origin) / columns``, ``rows∘c(x)`` and ``cost·f(x)``, by powers of two."""

    origin: Floats
    columns: Floats
    rows: Floats
    cost: float

    def zoomed(self, factor: float, problem: Problem) -> Scaling:
        """With all lengths and all multipliers larger by a factor. The values of nodes keep their unit."""
        columns = self.columns / factor
        for node in problem.nodes:
            columns[node.columns] = 1.0
        return Scaling(self.origin, columns, self.rows * factor, self.cost * factor**2)

    def apply(self, problem: Problem) -> Problem:
        """The problem as the solver sees it. No data is copied."""
        origin, columns, pull = self.origin, self.columns, problem.quadratic @ self.origin
        # A variable that is held at the origin has no unit, and its coefficients could swamp the others.
        moving = columns * ((problem.lb != origin) | (problem.ub != origin))
        terms = [replace(self._term(term), weights=self.cost * term.weights) for term in problem.terms]
        return replace(
            problem,
            constant=0.0,
            linear=self.cost * moving * (problem.linear + pull),
            quadratic=sp.csr_array(scaled(problem.quadratic, self.cost * moving, moving)),
            terms=tuple(terms),
            nodes=tuple(map(self._term, problem.nodes)),
            rows=tuple(map(self._group, problem.rows, problem.split_rows(self.rows))),
            lb=(problem.lb - origin) / columns,
            ub=(problem.ub - origin) / columns,
            function=problem.function and _ScaledFunction(problem.function, self, self.cost),
        )

    def point(self, step: Floats, problem: Problem) -> Floats:
        """A solver's point in the problem's own units, exactly on each bound that it is on."""
        move, lb, ub = self.columns * step, problem.lb, problem.ub
        return np.select([move <= lb - self.origin, move >= ub - self.origin], [lb, ub], self.origin + move)

    def _term(self, term: Part) -> Part:
        return replace(
            term, matrix=self._matrix(term.matrix), offset=term.matrix.matvec(self.origin) + term.offset
        )

    def _group(self, group: Rows, factors: Floats) -> Rows:
        bodies = group.matrix.matvec(self.origin)
        return replace(
            group,
            matrix=self._matrix(group.matrix).scaled(factors),
            lower=factors * (group.lower - bodies),
            upper=factors * (group.upper - bodies),
            function=group.function and _ScaledFunction(group.function, self, float(factors[0])),
        )

    def _matrix(self, matrix: Matrix) -> Matrix:
        def block_in_units(block: Block) -> Block:
            factors = self.columns[block.columns]
            if isinstance(block, DiagonalBlock):
                return block.scaled(factors)
            units = sp.diags_array(factors, format="csr")
            return replace(block, mixing=units if block.mixing is None else block.mixing @ units)

        return Matrix(matrix.shape, tuple(map(block_in_units, matrix.blocks)))


class _ScaledFunction:
    def __init__(self, function: Function, scaling: Scaling, factor: float) -> None:
        self.name = function.name
        self.columns = function.columns
        self._function = function
        self._factor = factor
        self._point: Callable[[Floats], Floats] = lambda step: scaling.origin + scaling.columns * step
        self._units, self._scaling = scaling.columns[function.columns], scaling

    def value(self, x: Floats) -> float:
        return self._factor * self._function.value(self._point(x))

    def gradient(self, x: Floats) -> Floats:
        return self._factor * self._units * self._function.gradient(self._point(x))

    def hessian(self, x: Floats) -> Sparse:
        return scaled(self._function.hessian(self._point(x)), self._factor * self._units, self._units)

    def written(self, x: Sequence[Any]) -> Any:
        parts = zip(self._scaling.origin.tolist(), self._scaling.columns.tolist(), x, strict=False)
        return self._factor * self._function.written([origin + unit * step for origin, unit, step in parts])


def equilibrate(problem: Problem, x: Floats) -> Scaling:
    """The units for a solve that starts from ``x``, which becomes the origin."""
    x, movable = problem.with_node_values(x), problem.lb < problem.ub
    slopes, curvatures = (_sizes(values) * movable for values in (_forces(problem, x), problem.curvatures(x)))
    matrices = [group.jacobian(x) for group in problem.rows] + [term.matrix for term in problem.atoms]
    columns, rows = balance(_magnitudes(problem, matrices, movable), slopes, curvatures)
    rows = rows[: problem.n_rows]
    for group, own in zip(problem.rows, problem.split_rows(rows), strict=True):
        if group.cone is not None:  # Its entries share one factor.
            own[:] = np.repeat(own.reshape(-1, group.width).min(axis=1), group.width)

    # One factor is left. It is chosen so that a side is typically at a distance of one.
    bodies = concatenate([group.values(x) for group in problem.rows])
    room = np.concatenate([(x - problem.lb) / columns, (problem.ub - x) / columns])
    room = np.concatenate([room, rows * (bodies - problem.lower), rows * (problem.upper - bodies)])
    distances = room[(room > 0) & (room < _NO_SIDE)]
    length = max(typical(room[room < 0]), np.quantile(distances, 0.75) if len(distances) else 0.0) or 1.0
    columns, rows, origin = power_of_two(columns * length), power_of_two(rows / length), x.copy()
    for node in problem.nodes:
        columns[node.columns], origin[node.columns] = 1.0, 0.0
    energy = typical(np.maximum(slopes * columns, curvatures * columns**2)) or 1.0
    return Scaling(origin, columns, rows, float(power_of_two(1 / energy)))


def _sizes(values: Floats) -> Floats:
    return np.where(np.isfinite(values), np.abs(values), 0.0)


def _magnitudes(problem: Problem, matrices: list[Matrix], movable: np.ndarray) -> Any:
    """The stacked matrices' absolute values: written out if that is cheap, and otherwise as products."""
    from scipy.sparse.linalg import LinearOperator

    if problem.in_memory and sum(map(stored_entries, matrices)) <= _WRITTEN_OUT:
        parts = [sp.csr_array((0, len(movable))), *(matrix.to_sparse() for matrix in matrices)]
        stacked = sp.vstack(parts, format="csr")
        stacked.data = _sizes(stacked.data) * movable[stacked.indices]
        return stacked
    ends = np.cumsum([matrix.shape[0] for matrix in matrices])
    return LinearOperator(
        (ends[-1], len(movable)),
        lambda x: np.concatenate([matrix.abs_matvec(x * movable) for matrix in matrices]),
        lambda y: sum(map(Matrix.abs_rmatvec, matrices, np.split(y, ends[:-1]))) * movable,
        dtype=float,
    )


def _forces(problem: Problem, x: Floats) -> Floats:
    """The gradient's size, in which the pulls of an atom with kinks do not cancel."""
    smooth = replace(problem, terms=tuple(term for term in problem.terms if term.loss.smooth))
    forces = np.abs(smooth.value_and_gradient(x)[1])
    for term in problem.terms:
        if not term.loss.smooth:
            forces += term.matrix.abs_rmatvec(np.abs(term.weighted(term.loss.derivative(term.arguments(x)))))
    return forces


def balance(
    magnitudes: Any, slopes: Floats, curvatures: Floats, targets: Floats | None = None
) -> tuple[Floats, Floats]:
    """Factors for the columns and rows of ``|A|``, which is an array or has only ``@`` and ``.T``.

    The slopes and the roots of the curvatures count as two more rows, and the sides of equations as a column.
    """
    if sp.issparse(magnitudes) or isinstance(magnitudes, np.ndarray):
        targets = np.zeros(magnitudes.shape[0]) if targets is None else targets
        (columns, rows) = _geometric(sp.coo_array(magnitudes), slopes, np.sqrt(curvatures), targets)
        sweeps = 1
    else:
        columns, sweeps = np.ones(len(slopes)), 2
        rows = np.ones(len(magnitudes @ columns))
    for _ in range(sweeps):
        columns, rows = _evened(columns, magnitudes.T @ rows), _evened(rows, magnitudes @ columns)
    # A penalised variable whose column all but vanishes is held by its penalty, and is not large.
    limits = np.divide(1e4, np.sqrt(curvatures), out=np.full(len(columns), np.inf), where=curvatures > 0)
    return np.minimum(columns, np.maximum(1.0, limits)), rows


def _geometric(entries: Sparse, slopes: Floats, roots: Floats, targets: Floats) -> tuple[Floats, Floats]:
    m, n = entries.shape
    rows = np.concatenate([entries.row, np.full(n, m), np.full(n, m + 1), np.arange(m)])
    columns = np.concatenate([entries.col, np.arange(n), np.arange(n), np.full(m, n)])
    values = np.abs(np.concatenate([entries.data, slopes, roots, targets]))

    in_row, in_column = np.zeros(m + 2), np.zeros(n + 1)
    np.maximum.at(in_row, rows, values)
    np.maximum.at(in_column, columns, values)
    yardstick = np.minimum(in_row[rows], in_column[columns])
    yardstick = np.where(rows == m, in_row[m], np.where(columns == n, in_column[n], yardstick))
    counted = values > _NEGLIGIBLE * yardstick
    rows, columns, logs = rows[counted], columns[counted], np.log(values[counted])

    row_counts = np.maximum(np.bincount(rows, minlength=m + 2), 1)
    column_counts = np.maximum(np.bincount(columns, minlength=n + 1), 1)
    by_column = np.zeros(n + 1)
    for _ in range(10):
        by_row = -np.bincount(rows, logs + by_column[columns], m + 2) / row_counts
        by_column = -np.bincount(columns, logs + by_row[rows], n + 1) / column_counts
    return np.exp(by_column[:n].clip(-_FURTHEST, _FURTHEST)), np.exp(by_row[:m].clip(-_FURTHEST, _FURTHEST))


def _evened(scale: Floats, sums: Floats) -> Floats:
    return np.sqrt(np.divide(scale, sums, out=scale * scale, where=scale * sums > _NEGLIGIBLE**2))


def typical(values: Floats) -> float:
    """The mean magnitude of the entries that are not zero."""
    return float(np.abs(values).sum() / max(np.count_nonzero(values), 1))


def power_of_two(values: Floats | float) -> Floats:
    """The nearest powers of two, by which a number is scaled without rounding."""
    return np.asarray(np.exp2(np.clip(np.round(np.log2(values)), -150, 150)))


def scaled(matrix: Sparse, rows: Floats, columns: Floats) -> Sparse:
    """``diag(rows)·matrix·diag(columns)`` in CSC form."""
    matrix = sp.csc_array(matrix)
    data = matrix.data * rows[matrix.indices] * np.repeat(columns, np.diff(matrix.indptr))
    return sp.csc_array((data, matrix.indices, matrix.indptr), matrix.shape)
