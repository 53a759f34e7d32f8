"""A sum of squares inside another expression, which needs one cone and not one for each square."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from .atom import Atom
from .graph import Affine, Graph


@dataclass(frozen=True)
class SumSquares(Atom):
    """``Σ z²``."""

    name = "sum_squares"
    entrywise, smooth, nonnegative = False, True, True

    def value(self, z: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", z, z))

    def derivative(self, z: Floats) -> Floats:
        return 2 * z

    def curvature(self, z: Floats) -> Floats:
        return np.full_like(z, 2.0)

    def conjugate(self, s: Floats) -> Floats:
        return self.value(s) / 4

    def project(self, s: Floats) -> Floats:
        return s

    def formula(self, z: Any, math: Any) -> Any:
        return sum(entry**2 for entry in z)

    def graph(self, graph: Graph, z: Affine) -> Affine:
        return graph.sum_squares(z)

    def monotonicity(self, sign: int = 0) -> int:
        return sign
