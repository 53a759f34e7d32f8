"""The spectral norm."""

from __future__ import annotations

from .graph import Affine, Graph
from .max_norm import MaxNorm
from .spectral import Spectral, identity


class SpectralNorm(Spectral):
    """A matrix's largest singular value."""

    name = "norm_spectral"
    inner, symmetric, nonnegative = MaxNorm(), False, True

    def graph(self, graph: Graph, z: Affine) -> Affine:
        t = graph.variables(graph.groups)
        graph.semidefinite(identity(graph, t, self.shape[0]), z, identity(graph, t, self.shape[1]))
        return t
