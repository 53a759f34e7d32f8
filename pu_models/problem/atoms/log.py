"""The logarithm, negated so that it is convex."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from .atom import Atom
from .graph import Affine, Graph


@dataclass(frozen=True)
class NegativeLog(Atom):
    """``−log(z)`` for ``z > 0``."""

    name = "-log"
    smooth = True
    domain = (0.0, np.inf)
    slope_range = (-np.inf, 0.0)

    def value(self, z: Floats) -> Floats:
        return -np.log(z)

    def derivative(self, z: Floats) -> Floats:
        return -1 / z

    def curvature(self, z: Floats) -> Floats:
        return 1 / z**2

    def conjugate(self, s: Floats) -> Floats:
        return -1 - np.log(-s)

    def formula(self, z: Any, math: Any) -> Any:
        return -math.log(z)

    def graph(self, graph: Graph, z: Affine) -> Affine:
        t = graph.variables(len(z))
        graph.exponential(-t, 1.0, z)
        return t
