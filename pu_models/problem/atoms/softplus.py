"""The softplus, which is the logistic loss of a negated margin."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ..arrays import Floats
from .atom import Atom
from .graph import Affine, Graph


@dataclass(frozen=True)
class Softplus(Atom):
    """``log(1 + exp(z))``."""

    name = "softplus"
    smooth = nonnegative = True
    slope_range = (0.0, 1.0)

    def value(self, z: Floats) -> Floats:
        return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))

    def derivative(self, z: Floats) -> Floats:
        return np.asarray(scipy.special.expit(z))

    def curvature(self, z: Floats) -> Floats:
        small = np.exp(-np.abs(z))
        return np.asarray(small / (1 + small) ** 2)

    def conjugate(self, s: Floats) -> Floats:
        return np.asarray(scipy.special.xlogy(s, s) + scipy.special.xlogy(1 - s, 1 - s))

    def formula(self, z: Any, math: Any) -> Any:
        return (abs(z) + z) / 2 + math.log(1 + math.exp(-abs(z)))  # does not overflow

    def graph(self, graph: Graph, z: Affine) -> Affine:
        """``exp(−t) + exp(z − t) ≤ 1``."""
        t, share = graph.variables(len(z)), graph.variables(len(z))
        graph.exponential(-t, 1.0, share)
        graph.exponential(z - t, 1.0, 1 - share)
        return t
