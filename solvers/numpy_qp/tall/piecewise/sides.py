"""Bounds and rows on the coefficients alone: inequalities become walls, and equalities a subspace."""

from __future__ import annotations

import numpy as np

from pu_models.problem import DenseData, Floats, Indices, Problem

from .kinked import Kinks
from .slack import NotTall
from .subspace import Subspace

MOST_WALLS = 2000
"""The limit on constraints other than bounds. Each is copied, dense, into every working set."""


class Sides:
    """The constraints on the variables ``core``, from their bounds and from the row groups ``groups``."""

    def __init__(self, problem: Problem, core: Indices, groups: list[int]) -> None:
        self.groups = set(groups)
        self._lb, self._ub = problem.lb[core], problem.ub[core]
        fixed = self._lb == self._ub
        self._rows = {
            index: _in_force(problem.rows[index].lower, problem.rows[index].upper) for index in groups
        }
        if sum(map(len, self._rows.values())) > MOST_WALLS + 2 * len(core):
            raise NotTall
        normals, lower, upper = self._gather(problem, core, np.flatnonzero(~fixed))
        self._norms = np.linalg.norm(normals * ~fixed, axis=1)
        constant = self._norms == 0
        values = normals[constant] @ np.where(fixed, self._lb, 0.0)
        if (lower > upper).any() or (values < lower[constant]).any() or (values > upper[constant]).any():
            raise NotTall
        lower[constant], upper[constant], self._norms[constant] = -np.inf, np.inf, 1.0
        normals, lower, upper = normals / self._norms[:, None], lower / self._norms, upper / self._norms

        self._equal = lower == upper
        self.subspace = Subspace(fixed, self._lb, normals[self._equal], lower[self._equal])
        self.data = DenseData(normals)
        below, above = (np.flatnonzero(np.isfinite(side) & ~self._equal) for side in (lower, upper))
        walls = [Kinks.of(below, lower[below], -np.inf, 0.0), Kinks.of(above, upper[above], 0.0, np.inf)]
        self.kinks = Kinks.join(walls)

    def _gather(self, problem: Problem, core: Indices, free: Indices) -> tuple[Floats, Floats, Floats]:
        """The rows in force, and after them a row for each bounded variable."""
        parts = []
        for index, rows in self._rows.items():
            group = problem.rows[index]
            matrix, normals = group.matrix.take(rows), np.zeros((len(rows), len(core)))
            normals[:, np.searchsorted(core, matrix.columns)] = matrix.to_dense()
            parts.append((normals, group.lower[rows], group.upper[rows]))
        bounded = free[_in_force(self._lb[free], self._ub[free])]
        parts.append((1.0 * (bounded[:, None] == np.arange(len(core))), self._lb[bounded], self._ub[bounded]))
        normals, lower, upper = map(np.concatenate, zip(*parts, strict=True))
        return normals, lower, upper

    def within_bounds(self, w: Floats) -> Floats:
        """``w``, without what rounding has left outside its bounds."""
        return np.clip(w, self._lb, self._ub)

    def write_duals(self, duals: list[Floats], slopes: Floats, gradient: Floats) -> None:
        """Fill in each group's multipliers, from the walls' slopes and the gradient that includes them."""
        multipliers = np.zeros(len(self._norms))
        np.subtract.at(multipliers, self.kinks.row, slopes)
        multipliers[self._equal] = self.subspace.multipliers(gradient)
        multipliers /= self._norms
        for index, rows in self._rows.items():
            duals[index][rows], multipliers = multipliers[: len(rows)], multipliers[len(rows) :]


def _in_force(lower: Floats, upper: Floats) -> Indices:
    return np.flatnonzero((lower != -np.inf) | (upper != np.inf))
