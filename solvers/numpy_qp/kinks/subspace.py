"""The points that respect the fixed variables and the equalities."""

from __future__ import annotations

import numpy as np

from pu_models.problem import Floats, Mask

from ..dense import Solve, cholesky, cholesky_from_root


class Subspace:
    """``w[fixed] = values[fixed]`` and ``normals·w = sides``. The normals may be dependent."""

    def __init__(self, fixed: Mask, values: Floats, normals: Floats, sides: Floats) -> None:
        self._fixed, self._values, self._normals, self._sides = fixed, values, normals, sides
        self._free = np.flatnonzero(~fixed)
        self._inverse = np.zeros((len(fixed), len(sides)))
        self._basis: Floats | None = None  # of the directions that are left, over the free variables
        if len(sides) and len(self._free):
            left, singular, right = np.linalg.svd(normals[:, self._free])
            rank = np.count_nonzero(singular > 1e-12 * singular[0])
            self._inverse[self._free] = (right[:rank].T / singular[:rank]) @ left[:, :rank].T
            self._basis = right[rank:].T

    def nearest(self, w: Floats) -> Floats:
        """The projection of ``w``."""
        w = np.where(self._fixed, self._values, w)
        return w + self._inverse @ (self._sides - self._normals @ w)

    def violation(self, w: Floats) -> float:
        """The largest relative error of an equality."""
        sizes = np.abs(self._normals) @ (np.abs(w) + 1e-2)
        errors = np.abs(self._normals @ w - self._sides) / np.where(sizes > 0, sizes, 1.0)
        return float(errors.max(initial=0.0))

    @property
    def is_empty(self) -> bool:
        """Whether the equalities seem to contradict each other."""
        return self.violation(self.nearest(np.zeros(len(self._fixed)))) > 1e-9

    def multipliers(self, gradient: Floats) -> Floats:
        """The equalities' multipliers that best balance a gradient."""
        return gradient @ self._inverse

    def unbalanced(self, gradient: Floats) -> Floats:
        """What is left of a gradient once the equalities and fixed variables have taken their share."""
        return np.where(self._fixed, 0.0, gradient - self.multipliers(gradient) @ self._normals)

    def solver(self, hessian: Floats) -> Solve:
        """The map from ``g`` to the direction in the subspace that minimises ``½d⊤·hessian·d − g⊤d``."""
        free, basis = self._free, self._basis
        if basis is None and len(free) == len(hessian):
            return cholesky(hessian)
        hessian = hessian[np.ix_(free, free)]
        return self._within(cholesky(hessian if basis is None else basis.T @ hessian @ basis))

    def root_solver(self, root: Floats) -> Solve:
        """The `solver` of ``root⊤·root``: slower, and accurate for columns that are nearly dependent."""
        root = root[:, self._free]
        return self._within(cholesky_from_root(root if self._basis is None else root @ self._basis))

    def _within(self, solve: Solve) -> Solve:
        free, basis = self._free, self._basis

        def solve_within(gradient: Floats) -> Floats:
            direction = np.zeros(len(gradient))
            direction[free] = (
                solve(gradient[free]) if basis is None else basis @ solve(gradient[free] @ basis)
            )
            return direction

        return solve_within
