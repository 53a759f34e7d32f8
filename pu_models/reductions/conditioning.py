"""Well-conditioned coordinates for columns that nearly depend on others, as raw years and Unix times do.

A pivoted QR of the problem's weighted rows finds those columns. Each is held where it is, and a new variable
moves along its part that is orthogonal to the others: ``x = x₀ + d + Tu``, with ``T`` from ``R⁻¹``.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy
import scipy.sparse as sp

from ..certificate.least_squares import DEPENDENT, pivoted_triangle, weighted_rows
from ..certificate.recentring import Atoms, recentred
from ..certificate.units import Units, movable
from ..problem import DataBlock, DenseData, Floats, Indices, Matrix, Problem, Rows, Term
from .solver import Outcome

_NEARLY = 1e-3  # of its length: the distance from the span of the others below which a column is replaced
_ENTRIES = 5 * 10**6  # of the matrix that is factorised, which has the fullest columns
_ALL = 200  # columns, up to which all take part, however few entries they have


@dataclass(frozen=True, eq=False)
class Conditioning:
    """``problem`` is ``original`` in ``d`` and ``u``. ``directions`` is ``T``."""

    original: Problem
    problem: Problem
    origin: Floats
    directions: Floats

    @classmethod
    def of(cls, original: Problem, x: Floats, may_add_rows: bool) -> Conditioning | None:
        """About ``x``; None if the columns are well enough apart. Bounds that ``T`` crosses become rows."""
        bounded = np.isfinite(original.lb) | np.isfinite(original.ub)
        directions, nearly, exactly = _directions(original, x, movable(original) & (may_add_rows | ~bounded))
        if not len(nearly):
            return None
        moved, origin = recentred(original, x)
        n, count = directions.shape
        added, crossed = np.arange(n, n + count), np.flatnonzero(bounded & directions.any(axis=1))

        def extended(matrix: Matrix) -> Matrix:
            if not directions[matrix.columns].any():
                return matrix.widened(n + count)
            images = np.column_stack([matrix.matvec(direction) for direction in directions.T])
            return Matrix((matrix.shape[0], n + count), (*matrix.blocks, DataBlock(DenseData(images), added)))

        def atom(term: Atoms) -> Atoms:
            return replace(term, matrix=extended(term.matrix))

        rows = [replace(group, matrix=extended(group.matrix)) for group in moved.rows]
        change = sp.hstack([sp.eye_array(n), sp.csr_array(directions)], format="csr")
        bounds = Rows("a bound", Matrix.from_sparse(change[crossed]), moved.lb[crossed], moved.ub[crossed])
        lb, ub = np.append(moved.lb, np.full(count, -np.inf)), np.append(moved.ub, np.full(count, np.inf))
        lb[crossed], ub[crossed] = -np.inf, np.inf
        lb[nearly] = ub[nearly] = lb[exactly[~bounded[exactly]]] = ub[exactly[~bounded[exactly]]] = 0.0
        quadratic = change.T @ (moved.quadratic @ change)
        problem = replace(
            moved.widened(np.zeros(count), lb[n:], ub[n:]),
            linear=moved.linear @ change,
            quadratic=sp.csr_array(quadratic + quadratic.T) / 2,
            terms=tuple(map(atom, moved.terms)),
            nodes=tuple(map(atom, moved.nodes)),
            rows=tuple(rows),
            lb=lb,
            ub=ub,
        )
        return cls(original, problem.with_rows([bounds] if len(crossed) else []), origin, directions)

    def invert(self, found: Outcome) -> Outcome:
        """The outcome in the original variables. Slopes and multipliers are the same in both."""
        original, n = self.original, len(self.origin)
        if found.x is None:
            return replace(found, ray=None)
        x = np.clip(self.origin + (found.x[:n] + self.directions @ found.x[n:]), original.lb, original.ub)
        return replace(found, x=x, y=found.y[: original.n_rows], ray=None)


def _directions(problem: Problem, x: Floats, chosen: np.ndarray) -> tuple[Floats, Indices, Indices]:
    """``T``, the columns that it replaces, and those that depend on others to rounding."""
    units = Units(problem, x)
    size = np.nan_to_num(units.objective_size(problem.objective(x)), nan=1.0, posinf=1.0)
    parts = [(part.matrix, _weights(part, x, units, size)) for part in problem.parts]
    rows = weighted_rows(parts, chosen)
    counts = np.bincount(rows.indices, minlength=rows.shape[1]) + np.diff(problem.quadratic.indptr)[chosen]
    fullest = np.argsort(-counts, kind="stable")[: _ENTRIES // max(*rows.shape, 1)]
    fullest = fullest if len(fullest) <= _ALL else fullest[counts[fullest] > max(counts.max() / 20, 4)]
    columns, rows = np.flatnonzero(chosen)[fullest], rows[:, fullest]
    quadratic = problem.quadratic[columns][:, columns].toarray()
    quadratic += np.diag(size / (problem.ub - problem.lb)[columns] ** 2)  # A box holds its variable too.
    dense = rows[np.flatnonzero(np.diff(rows.indptr))].toarray()
    lengths = np.sqrt(np.sum(dense**2, axis=0) + quadratic.diagonal())
    if not (len(columns) and np.isfinite(lengths).all()):
        return np.zeros((len(x), 0)), columns[:0], columns[:0]
    lengths[lengths == 0] = np.inf
    triangle, order = pivoted_triangle(dense / lengths, quadratic / np.outer(lengths, lengths))
    apart, rank = (int(np.sum(np.abs(triangle.diagonal()) > least)) for least in (_NEARLY, DEPENDENT))
    inverse = scipy.linalg.solve_triangular(triangle[:rank, :rank], np.eye(rank)[:, apart:])
    inverse[np.abs(inverse) < _NEARLY] = 0.0
    directions = np.zeros((len(x), rank - apart))
    directions[columns[order[:rank]]] = np.sqrt(size) * inverse / lengths[order[:rank], None]
    return directions, columns[order[apart:rank]], columns[order[rank:][lengths[order[rank:]] < np.inf]]


def _weights(part: Term | Rows, x: Floats, units: Units, size: float) -> Floats:
    """What a change of each row costs, over its square. A factor of a thousand either way does no harm."""
    if isinstance(part, Term) and part.loss.polynomial is not None:
        return np.asarray(2 * part.loss.polynomial[0] * np.abs(part.weights))
    lengths = part.matrix.abs_matvec(units.natural)
    if isinstance(part, Rows):
        present = np.isfinite(part.lower) | np.isfinite(part.upper)
        return np.where(present & (lengths > 0), size / max(len(part), 1) / lengths**2, 0.0)
    spread = np.sqrt(np.mean(part.arguments(x) ** 2)) + lengths.mean()
    return np.repeat(np.abs(part.weights) / (spread * np.sqrt(part.width) or 1.0), part.width)
