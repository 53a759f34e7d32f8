"""The maximum norm."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from .atom import AbsoluteNorm
from .graph import Affine, Graph
from .sum_largest import SumLargest, onto_simplex


@dataclass(frozen=True)
class MaxNorm(AbsoluteNorm):
    """``‖z‖∞``, whose slopes fill the unit ball of the 1-norm."""

    name = "norm_inf"

    def value(self, z: Floats) -> Floats:
        return np.asarray(np.abs(z).max(axis=1))

    def derivative(self, z: Floats) -> Floats:
        return np.sign(z) * SumLargest().derivative(np.abs(z))

    def project(self, s: Floats) -> Floats:
        return np.where(np.abs(s).sum(axis=1, keepdims=True) > 1, np.sign(s) * onto_simplex(np.abs(s)), s)

    def graph(self, graph: Graph, z: Affine) -> Affine:
        t = graph.variables(graph.groups)
        graph.nonnegative(graph.repeated(t) - z)
        graph.nonnegative(graph.repeated(t) + z)
        return t
