"""Constraint generation, for long groups of rows on few variables, such as a limit on every row's score.

Few of them can be active. The problem is solved without the others, and those that it violates are added.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pu_models import Answer, Problem, Start, Status
from pu_models.backend.clock import OUT_OF_TIME, Clock
from pu_models.problem import DataBlock, Floats, Indices, Rows

_LONG = 2000  # rows
_TALL = 10  # rows for each variable
_MOST_ROUNDS = 30


def by_constraint_generation(
    problem: Problem, clock: Clock, solve: Callable[[Problem, Clock], Answer]
) -> Answer | None:
    """Minimise by ``solve`` on some of the rows; None without a long group, or if that leads nowhere."""
    if not any(map(_is_long, problem.rows)):
        return None
    start, tol, iterations = clock.options.start, clock.options.tol, 0
    x, duals = (None, np.zeros(problem.n_rows)) if start is None else (start.x, start.row_duals)
    subsets = {
        index: _Subset(group, own)
        for index, (group, own) in enumerate(zip(problem.rows, problem.split_rows(duals), strict=True))
        if _is_long(group)
    }
    for count in range(_MOST_ROUNDS):
        groups = [subsets[i].rows() if i in subsets else group for i, group in enumerate(problem.rows)]
        masks = [
            subsets[i].kept if i in subsets else np.ones(len(g), bool) for i, g in enumerate(problem.rows)
        ]
        kept = np.concatenate(masks)
        options = clock.remaining(start=None if x is None else Start(x, duals[kept]))
        answer = solve(replace(problem, rows=tuple(groups)), Clock(options))
        iterations += answer.iterations
        if answer.x is None or answer.status not in (Status.OPTIMAL, Status.LIMIT):
            return answer if answer.status in (Status.INFEASIBLE, Status.LIMIT) else None
        x, duals = np.asarray(answer.x, dtype=np.float64), np.zeros(problem.n_rows)
        duals[kept] = 0.0 if answer.row_duals is None else answer.row_duals
        answer = replace(answer, row_duals=duals, iterations=iterations)
        added = sum(subset.add_violated(x, tol / 10) for subset in subsets.values())
        clock.report(
            "constraint generation", count, rows=sum(len(groups[i]) for i in subsets), violated=added
        )
        if not added or answer.status == Status.LIMIT:
            return answer
        if clock.expired:
            return replace(answer, status=Status.LIMIT, message=OUT_OF_TIME)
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
        self._norms = group.matrix.abs_matvec(np.ones(group.matrix.shape[1]))
        self.kept = np.abs(duals) > 1e-6 * np.abs(duals).max()
        self.kept[:: len(group) // self._batch] = True

    def rows(self) -> Rows:
        """The kept rows as a group."""
        group, chosen = self._group, np.flatnonzero(self.kept)
        return replace(
            group, matrix=group.matrix.take(chosen), lower=group.lower[chosen], upper=group.upper[chosen]
        )

    def add_violated(self, x: Floats, tol: float) -> int:
        """Keep a batch of the rows that ``x`` violates the most, and return how many it violates."""
        group = self._group
        values = group.values(x)
        excess = np.maximum(group.lower - values, values - group.upper)
        beyond = excess > tol * (np.abs(values) + np.minimum(self._norms, 1.0))
        violated: Indices = np.flatnonzero(beyond & ~self.kept)
        self.kept[violated[np.argsort(-excess[violated] / self._norms[violated])[: self._batch]]] = True
        return len(violated)
