"""A working set of rows, for long groups on few variables, such as a limit on every row's score.

Few of them can be active. The problem is solved without the others, and those that it violates are added.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..backend import Options, Start, Status
from ..backend.clock import Clock
from ..backend.work import Structure
from ..problem import DataBlock, Floats, Indices, Problem, Rows
from .plan import Loop, Plan
from .solver import Outcome, Solve

_LONG = 2000  # rows
_TALL = 10  # rows for each variable
_MOST_ROUNDS = 30
_MOST = 0.6  # share of all rows. Each round solves for the others again.
_WORTH = 0.25  # work on the whole problem, below which the rounds cost more than they save


class RowGeneration(Loop):
    """Gives the backend only the rows of a long group that matter."""

    @classmethod
    def accepts(cls, problem: Problem, rest: Plan) -> bool:
        long = sum(map(len, filter(_is_long, problem.rows)))
        if not (long and problem.convex):
            return False
        if not problem.in_memory or any(term.loss.polynomial is None for term in problem.terms):
            return True  # The methods for losses take only a few rows.
        structure = Structure.of(problem)
        work = structure.structured if "smooth_loss" in rest.features else structure.compiled
        return long > _MOST * problem.n_rows and work > _WORTH

    def run(self, problem: Problem, options: Options) -> Outcome | None:
        return None if options.extra else _on_few_rows(self.rest, problem, options, self.clock)


def _on_few_rows(solve: Solve, problem: Problem, options: Options, clock: Clock) -> Outcome | None:
    """Minimise by ``solve`` on some of the rows; None if that leads nowhere."""
    start, iterations = options.start, 0
    y = np.zeros(problem.n_rows) if start is None else start.row_duals
    subsets = [_Subset(group, own) for group, own in zip(problem.rows, problem.split_rows(y), strict=True)]
    for count in range(_MOST_ROUNDS):
        kept = np.concatenate([subset.kept for subset in subsets])
        few = replace(problem, rows=tuple(subset.rows() for subset in subsets))
        found = solve(few, replace(options, start=start and Start(start.x, y[kept])))
        iterations += found.iterations
        y = np.zeros(problem.n_rows)
        if found.x is None and found.status == Status.LIMIT:
            return replace(found, x=start.x if start else None, y=y, iterations=iterations)
        if found.status == Status.INFEASIBLE:
            y[kept] = 0.0 if found.ray is None else found.ray
            return replace(found, x=None, ray=None if found.ray is None else y, iterations=iterations)
        if found.x is None or found.status not in (Status.OPTIMAL, Status.LIMIT):
            break
        y[kept], start = found.y, Start(found.x, y)
        added = sum(subset.add_violated(found.x, options.tol / 1000) for subset in subsets)
        clock.report("row generation", count, rows=few.n_rows, violated=added)
        if not added or found.status == Status.LIMIT:
            return replace(found, y=y, iterations=iterations)
    return None


def _is_long(group: Rows) -> bool:
    shared = all(isinstance(block, DataBlock) for block in group.matrix.blocks)
    return (
        shared and not group.cone and len(group) > _LONG and len(group) >= _TALL * len(group.matrix.columns)
    )


class _Subset:
    """The rows of one group that are ``kept``: at first those with a multiplier, and a few from all over."""

    def __init__(self, group: Rows, duals: Floats) -> None:
        self._group, self._batch = group, max(len(group.matrix.columns), 100)
        self.kept = np.ones(len(group), bool)
        if _is_long(group):
            self._norms = group.matrix.abs_matvec(np.ones(group.matrix.shape[1]))
            self.kept = np.abs(duals) > 1e-6 * np.abs(duals).max()
            self.kept[:: len(group) // self._batch] = True

    def rows(self) -> Rows:
        """The kept rows as a group."""
        group, chosen = self._group, np.flatnonzero(self.kept)
        if self.kept.all():
            return group
        return replace(
            group, matrix=group.matrix.take(chosen), lower=group.lower[chosen], upper=group.upper[chosen]
        )

    def add_violated(self, x: Floats, tol: float) -> int:
        """Keep a batch of the rows that ``x`` violates the most, and return how many it violates."""
        if self.kept.all():
            return 0
        group = self._group
        values = group.values(x)
        excess = np.maximum(group.lower - values, values - group.upper)
        beyond = excess > tol * (np.abs(values) + np.minimum(self._norms, 1.0))
        violated: Indices = np.flatnonzero(beyond & ~self.kept)
        with np.errstate(divide="ignore"):
            order = np.argsort(-excess[violated] / self._norms[violated])
        self.kept[violated[order[: self._batch]]] = True
        return len(violated)
