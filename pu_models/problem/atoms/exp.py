"""The exponential."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ..arrays import Floats
from .atom import Atom
from .graph import Affine, Graph


@dataclass(frozen=True)
class Exp(Atom):
    """``exp(z)``."""

    name = "exp"
    smooth = nonnegative = True
    slope_range = (0.0, np.inf)

    def value(self, z: Floats) -> Floats:
        return np.exp(z)

    derivative = curvature = value

    def conjugate(self, s: Floats) -> Floats:
        return np.asarray(scipy.special.xlogy(s, s) - s)

    def formula(self, z: Any, math: Any) -> Any:
        return math.exp(z)

    def graph(self, graph: Graph, z: Affine) -> Affine:
        t = graph.variables(len(z))
        graph.exponential(z, 1.0, t)
        return t
