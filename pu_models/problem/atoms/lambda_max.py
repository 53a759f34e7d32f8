"""The largest eigenvalue."""

from __future__ import annotations

from .graph import Affine, Graph
from .spectral import Spectral, identity
from .sum_largest import SumLargest


class LambdaMax(Spectral):
    """The largest eigenvalue of a symmetric matrix."""

    name = "lambda_max"
    inner, symmetric = SumLargest(), True

    @property
    def order(self) -> int:
        return self.shape[0]

    def graph(self, graph: Graph, z: Affine) -> Affine:
        t = graph.variables(graph.groups)
        graph.semidefinite(identity(graph, t, self.shape[0]) - z)
        return t
