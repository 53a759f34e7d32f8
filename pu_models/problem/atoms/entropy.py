"""The entropy, negated so that it is convex."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ..arrays import Floats
from .atom import Atom
from .graph import Affine, Graph


@dataclass(frozen=True)
class NegativeEntropy(Atom):
    """``z·log(z)`` for ``z ≥ 0``, which is 0 at 0."""

    name = "-entropy"
    smooth = True
    domain = (0.0, np.inf)
    slope_range = (-np.inf, np.inf)

    def value(self, z: Floats) -> Floats:
        return np.asarray(scipy.special.xlogy(z, z))

    def derivative(self, z: Floats) -> Floats:
        return 1 + np.log(np.maximum(z, np.finfo(np.float64).tiny))

    def curvature(self, z: Floats) -> Floats:
        return 1 / z

    def conjugate(self, s: Floats) -> Floats:
        return np.exp(s - 1)

    def formula(self, z: Any, math: Any) -> Any:
        return z * math.log(z + 1e-300)  # which is 0 at 0

    def graph(self, graph: Graph, z: Affine) -> Affine:
        t = graph.variables(len(z))
        graph.exponential(-t, z, 1.0)
        return t
