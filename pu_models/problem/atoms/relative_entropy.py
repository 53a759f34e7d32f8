"""The relative entropy, which is the perspective of the negated logarithm."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ..arrays import Floats, Indices
from ..roots import root
from .atom import Sublinear
from .graph import Affine, Graph

_TINY = 1e-150  # stands for 0 in a ratio


@dataclass(frozen=True)
class RelativeEntropy(Sublinear):
    """``x·log(x/y)`` of a group ``(x, y)``, for ``x, y ≥ 0``."""

    name = "rel_entr"
    smooth, width = True, 2
    domain = (0.0, np.inf)

    def value(self, z: Floats) -> Floats:
        return np.asarray(scipy.special.rel_entr(*z.T))

    def derivative(self, z: Floats) -> Floats:
        x, y = np.maximum(z, _TINY).T
        return np.column_stack([1 + np.log(x / y), -x / y])

    def curvature(self, z: Floats) -> Floats:
        return 2 * self.coupling(z) ** 2

    def coupling(self, z: Floats) -> Floats:
        z = np.maximum(z, _TINY)
        return np.asarray(np.sqrt(z[:, :1]) / z)

    def project(self, s: Floats) -> Floats:
        """Onto ``exp(a − 1) + b ≤ 0``."""
        a, b = s.T
        a = root(lambda u: u - a + np.exp(u - 1) * np.maximum(np.exp(u - 1) + b, 0.0), a - np.inf, a)
        return np.column_stack([a, np.minimum(b, -np.exp(a - 1))])

    def formula(self, z: Any, math: Any) -> Any:
        return z[0] * (math.log(z[0] + 1e-300) - math.log(z[1] + 1e-300))  # which is 0 at 0

    def graph(self, graph: Graph, z: Affine) -> Affine:
        t = graph.variables(graph.groups)
        graph.exponential(-t, z[::2], z[1::2])
        return t

    def directions(self, signs: Indices) -> Indices:
        return np.tile([0, -1], (len(signs), 1))
