"""The Euclidean norm."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from .atom import AbsoluteNorm
from .graph import Affine, Graph


@dataclass(frozen=True)
class Norm(AbsoluteNorm):
    """``‖z‖₂``."""

    name = "norm"

    def value(self, z: Floats) -> Floats:
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", z, z)))

    def derivative(self, z: Floats) -> Floats:
        return z * self.curvature(z)

    def curvature(self, z: Floats) -> Floats:
        lengths = self.value(z)[:, None]
        return np.divide(1.0, lengths, out=np.zeros_like(z), where=lengths > 0)

    def coupling(self, z: Floats) -> Floats:
        return z * self.curvature(z) ** 1.5

    def project(self, s: Floats) -> Floats:
        return s / np.maximum(self.value(s), 1.0)[:, None]

    def project_derivative(self, s: Floats) -> tuple[Floats, Floats]:
        outside = self.value(s)[:, None] > 1
        return np.where(outside, self.curvature(s), 1.0), outside * self.coupling(s)

    def formula(self, z: Any, math: Any) -> Any:
        return math.sqrt(sum(entry**2 for entry in z))

    def graph(self, graph: Graph, z: Affine) -> Affine:
        t = graph.variables(graph.groups)
        graph.second_order(t, z)
        return t
