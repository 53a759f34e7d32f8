"""A parabola, or a line."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..errors import ModelError
from ..inputs import as_number
from .atom import Atom
from .graph import Affine, Graph


@dataclass(frozen=True)
class QuadraticLoss(Atom):
    """``ℓ(z) = a·z² + b·z + c`` with ``a ≥ 0``. A model with this loss stays a QP.

    Examples
    --------
    >>> QuadraticLoss(1, -2, 1).value(np.array([1.0, 3.0]))
    array([0., 4.])
    """

    a: float
    b: float
    c: float
    smooth = True

    def __post_init__(self) -> None:
        for name in "abc":
            object.__setattr__(self, name, as_number(name, getattr(self, name)))
        if self.a < 0:
            raise ModelError(f"QuadraticLoss is not convex with a = {self.a:g}. Pass a ≥ 0.")
        object.__setattr__(self, "nonnegative", self.c >= 0 and self.b**2 <= 4 * self.a * self.c)

    def value(self, z: Floats) -> Floats:
        """``ℓ(z)``."""
        return (self.a * z + self.b) * z + self.c

    def derivative(self, z: Floats) -> Floats:
        """``ℓ′(z)``."""
        return 2 * self.a * z + self.b

    def curvature(self, z: Floats) -> Floats:
        """``ℓ″(z)``."""
        return np.full(np.shape(z), 2 * self.a)

    def conjugate(self, s: Floats) -> Floats:
        return ((s - self.b) ** 2 / (4 * self.a) if self.a else 0 * s) - self.c

    def graph(self, graph: Graph, z: Affine) -> Affine:
        return graph.sum_squares(self.a**0.5 * z) + self.b * z + self.c

    @property
    def slope_range(self) -> tuple[float, float]:
        return (-np.inf, np.inf) if self.a else (self.b, self.b)

    @property
    def polynomial(self) -> tuple[float, float, float]:
        return self.a, self.b, self.c

    @property
    def feature(self) -> str:
        return "quadratic"
