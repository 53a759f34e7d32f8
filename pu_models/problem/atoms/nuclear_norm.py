"""The nuclear norm."""

from __future__ import annotations

from .graph import Affine, Graph
from .piecewise_quadratic import PiecewiseQuadratic
from .spectral import Spectral, diagonal


class NuclearNorm(Spectral):
    """The sum of a matrix's singular values."""

    name = "norm_nuc"
    inner, symmetric, nonnegative = PiecewiseQuadratic(-1.0, 1.0), False, True

    def graph(self, graph: Graph, z: Affine) -> Affine:
        """Half the least trace of ``[[A, Z], [Z⊤, B]] ⪰ 0`` (Fazel, 2002)."""
        m, n = self.shape
        a, b = graph.symmetric(m), graph.symmetric(n)
        graph.semidefinite(a, z, b)
        return (graph.sums(graph.each(diagonal(m), a)) + graph.sums(graph.each(diagonal(n), b))) / 2
