"""A few slacks that other constraints refer to, as after one row is rewritten, count as coefficients."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...backend import Start
from ...problem import Block, DiagonalBlock, Floats, Indices, Mask, Matrix, Problem, Rows
from .structure import diagonals, find_coupled, has_data

MOST_PEELED = 200  # each adds a variable and its rows to every dense system


class Peeling:
    """``problem`` has the rows of such slacks in groups of their own, after the others.

    Their old places are switched off and given to variables fixed at zero, so that no data is copied.
    """

    @classmethod
    def of(cls, problem: Problem) -> Peeling | None:
        """None unless the problem has a few such slacks."""
        odd = _odd_slacks(problem)
        return cls(problem, odd) if 0 < np.count_nonzero(odd) <= MOST_PEELED else None

    def __init__(self, original: Problem, odd: Mask) -> None:
        self._original, n = original, original.n_variables
        self._moved = {i: rows for i, g in enumerate(original.rows) if len(rows := _rows_with(g, odd))}
        added = np.zeros(np.count_nonzero(odd))
        wider = original.widened(added, added, added)
        stand_ins = np.where(odd, n + np.cumsum(odd) - 1, np.arange(n))
        groups = list(wider.rows)
        for index, rows in self._moved.items():
            group = groups[index]
            few = Matrix.from_sparse(group.matrix.take(rows).to_sparse())
            groups.append(Rows(group.name, few, group.lower[rows], group.upper[rows]))
            groups[index] = _without(group, rows, stand_ins)
        self.problem = replace(wider, rows=tuple(groups))

    def start(self, start: Start) -> Start:
        """The same point. The rows that have moved begin without multipliers."""
        x, y = start.x, start.row_duals
        return Start(
            np.pad(x, (0, self.problem.n_variables - len(x))), np.pad(y, (0, self.problem.n_rows - len(y)))
        )

    def restore(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The point and the row multipliers of the original problem."""
        original, duals = self._original, self.problem.split_rows(y)
        for (index, rows), own in zip(self._moved.items(), duals[len(original.rows) :], strict=True):
            duals[index][rows] = own
        return x[: original.n_variables], y[: original.n_rows]


def _odd_slacks(problem: Problem) -> Mask:
    """The few coupled members of each vector of slacks, and the slacks that share a row with them."""
    coupled, odd = find_coupled(problem), np.zeros(problem.n_variables, dtype=bool)
    for block in (block for group in filter(has_data, problem.rows) for block in diagonals(group)):
        own = block.columns[coupled[block.columns]]
        odd[own] |= 10 * len(own) <= len(block.columns)
    known = 0
    while known < (known := int(odd.sum())):
        for group in problem.rows:
            rows = _rows_with(group, odd)
            for block in diagonals(group):
                odd[block.columns[rows]] = True
    return odd


def _rows_with(group: Rows, odd: Mask) -> Indices:
    return np.flatnonzero(sum(odd[block.columns] for block in diagonals(group)))


def _without(group: Rows, rows: Indices, stand_ins: Indices) -> Rows:
    def renamed(block: Block) -> Block:
        return replace(block, columns=stand_ins[block.columns]) if isinstance(block, DiagonalBlock) else block

    lower, upper = group.lower.copy(), group.upper.copy()
    lower[rows], upper[rows] = -np.inf, np.inf
    return Rows(
        group.name, Matrix(group.matrix.shape, tuple(map(renamed, group.matrix.blocks))), lower, upper
    )
