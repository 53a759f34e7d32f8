"""Bounds and rows: inequalities become kinks with an infinite slope, and equalities a subspace."""

from __future__ import annotations

import numpy as np

from pu_models.problem import DenseData, Floats, Indices, Problem

from .kinked import Kinks, Unsuited
from .subspace import Subspace

MOST_INEQUALITIES = 2000
"""The limit on constraints other than bounds. Each is copied, dense, into every working set."""


class Sides:
    """A problem's bounds and rows."""

    def __init__(self, problem: Problem) -> None:
        self._lb, self._ub = problem.lb, problem.ub
        fixed = self._lb == self._ub
        self._rows = {index: _in_force(group.lower, group.upper) for index, group in enumerate(problem.rows)}
        if sum(map(len, self._rows.values())) > MOST_INEQUALITIES + 2 * len(fixed):
            raise Unsuited
        normals, lower, upper = self._gather(problem, np.flatnonzero(~fixed))
        self._norms = np.linalg.norm(normals * ~fixed, axis=1)
        constant = self._norms == 0
        values = normals[constant] @ np.where(fixed, self._lb, 0.0)
        if (lower > upper).any() or (values < lower[constant]).any() or (values > upper[constant]).any():
            raise Unsuited
        lower[constant], upper[constant], self._norms[constant] = -np.inf, np.inf, 1.0
        normals, lower, upper = normals / self._norms[:, None], lower / self._norms, upper / self._norms

        self._equal = lower == upper
        self.subspace = Subspace(fixed, self._lb, normals[self._equal], lower[self._equal])
        self.data = DenseData(normals)
        below, above = (np.flatnonzero(np.isfinite(side) & ~self._equal) for side in (lower, upper))
        inequalities = [
            Kinks.of(below, lower[below], -np.inf, 0.0),
            Kinks.of(above, upper[above], 0.0, np.inf),
        ]
        self.kinks = Kinks.join(inequalities)

    def _gather(self, problem: Problem, free: Indices) -> tuple[Floats, Floats, Floats]:
        """The rows in force, and after them a row for each bounded variable."""
        parts = []
        for index, rows in self._rows.items():
            group = problem.rows[index]
            matrix, normals = group.matrix.take(rows), np.zeros((len(rows), len(self._lb)))
            normals[:, matrix.columns] = matrix.to_dense()
            parts.append((normals, group.lower[rows], group.upper[rows]))
        bounded = free[_in_force(self._lb[free], self._ub[free])]
        parts.append(
            (1.0 * (bounded[:, None] == np.arange(len(self._lb))), self._lb[bounded], self._ub[bounded])
        )
        normals, lower, upper = map(np.concatenate, zip(*parts, strict=True))
        return normals, lower, upper

    def write_duals(self, duals: list[Floats], slopes: Floats, gradient: Floats) -> None:
        """Fill in each group's multipliers, from the kinks' slopes and the gradient that includes them."""
        multipliers = np.zeros(len(self._norms))
        np.subtract.at(multipliers, self.kinks.row, slopes)
        multipliers[self._equal] = self.subspace.multipliers(gradient)
        multipliers /= self._norms
        for index, rows in self._rows.items():
            duals[index][rows], multipliers = multipliers[: len(rows)], multipliers[len(rows) :]


def _in_force(lower: Floats, upper: Floats) -> Indices:
    return np.flatnonzero((lower != -np.inf) | (upper != np.inf))
