"""A problem with its origin moved to a point, by products in twice the working precision.

Raw columns make large terms that cancel: a quartic in the calendar year loses ten digits of each residual.
Dekker's splitting and the extraction of Rump, Ogita and Oishi (2008) get them back.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..problem import Floats, Matrix, PerRow, Problem, Sparse, Term, spread
from ..problem.arrays import concatenate, pick
from .parts import as_term

Atoms = TypeVar("Atoms", bound=Term)


def recentred(problem: Problem, x: Floats) -> tuple[Problem, Floats]:
    """The problem in ``x′ − origin``, and that origin, which is ``x`` but in the columns of nodes."""
    origin = x.copy()
    for node in problem.nodes:
        origin[node.columns] = 0.0

    def moved(term: Atoms) -> Atoms:
        return replace(term, offset=concatenate(term.sum_over_rows(_arguments, origin)[0]))

    rows = []
    for group in problem.rows:
        side = np.where(np.isfinite(group.lower), group.lower, np.where(group.upper < np.inf, group.upper, 0))
        bodies = replace(as_term(group, group.matrix), offset=-side)
        beyond = moved(bodies).offset if group.matrix.in_memory else group.values(origin) - side
        rows.append(replace(group, lower=group.lower - side - beyond, upper=group.upper - side - beyond))
    gradient = product(problem.quadratic, origin, problem.linear)
    halves = Matrix.from_sparse(np.append(problem.linear, gradient)[None] / 2).to_sparse()
    return replace(
        problem,
        constant=float(product(halves, np.tile(origin, 2), problem.constant)[0]),
        linear=gradient,
        terms=tuple(map(moved, problem.terms)),
        nodes=tuple(map(moved, problem.nodes)),
        rows=tuple(rows),
        lb=problem.lb - origin,
        ub=problem.ub - origin,
    ), origin


def _arguments(term: Term, x: Floats) -> tuple[list[Floats]]:
    return ([product(slab, x, pick(term.offset, rows)) for rows, slab in term.matrix.sparse_slabs()],)


def product(matrix: Sparse, x: Floats, offset: PerRow) -> Floats:
    """``matrix·x + offset`` for a CSR matrix, rounded only at the end."""
    size = matrix.shape[0]
    rows = np.concatenate([np.repeat(np.arange(size), np.diff(matrix.indptr)), np.arange(size)])
    left, right = np.append(matrix.data, spread(offset, size)), np.append(x[matrix.indices], np.ones(size))
    (a, b), (c, d), terms = _halves(left), _halves(right), left * right
    errors = a * c - terms + a * d + b * c + b * d
    # Terms that are rounded to one grid add up without error.
    grid = np.exp2(np.ceil(np.log2(np.bincount(rows, np.abs(terms), size) + 1e-300)) + 1)[rows]
    coarse = (grid + terms) - grid
    sums = np.bincount(rows, coarse, size) + np.bincount(rows, terms - coarse + errors, size)
    return np.asarray(sums, dtype=np.float64)


def _halves(values: Floats) -> tuple[Floats, Floats]:
    scaled = (2.0**27 + 1) * values
    high = scaled - (scaled - values)
    return high, values - high
