"""The logarithm of the determinant, negated so that it is convex."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats
from ..cones.power import raised
from .atom import Atom
from .graph import Affine, Graph
from .log import NegativeLog
from .spectral import Spectral, diagonal

_ROUNDING = 1e-12  # of the largest eigenvalue: by how much the least may be negative in a direction


class NegativeLogDet(Spectral):
    """``−log det Z`` for a positive definite ``Z``. Its Hessian maps ``V`` to ``Z⁻¹VZ⁻¹``."""

    name = "-log_det"
    inner, symmetric = NegativeLog(), True

    def curvature(self, z: Floats) -> Floats:
        inverse = self.derivative(z)[:, :: self.shape[0] + 1]
        return (inverse[:, :, None] * inverse[:, None]).reshape(z.shape)

    def hessian_product(self, z: Floats, v: Floats) -> Floats:
        inverse = self.matrices(self.derivative(z))
        return (inverse @ self.matrices(v) @ inverse).reshape(v.shape)

    def conjugate(self, s: Floats) -> Floats:
        return self.value(-s) - self.shape[0]

    def inner_proximal(self, s: Floats, step: Floats) -> tuple[Floats, Floats, None]:
        sizes = raised(-s, step)
        return -sizes, sizes**2 / (sizes**2 + step), None

    def graph(self, graph: Graph, z: Affine) -> Affine:
        """``det Z ≥ Π Lᵢᵢ`` where ``[[Z, L], [L⊤, diag(L)]] ⪰ 0`` for a triangular ``L``."""
        n = self.shape[0]
        triangle = sp.eye_array(n * n, format="csc")[:, np.flatnonzero(np.tri(n))]
        factor = graph.each(triangle, graph.variables(graph.groups * triangle.shape[1]))
        pivots = graph.each(diagonal(n), factor)
        graph.semidefinite(z, factor, graph.each(diagonal(n).T, pivots))
        return graph.sums(NegativeLog().graph(graph, pivots))

    def into_domain(self, z: Floats) -> Floats:
        return self.lifted(lambda values: np.abs(values) + 1 / 4, z)

    @property
    def horizon(self) -> Atom:
        return _Semidefinite(self.shape)


class _Semidefinite(Spectral):
    """0 on the positive semidefinite matrices, and infinite elsewhere."""

    name = "semidefinite"
    inner, symmetric = NegativeLog(), True  # which has the same slopes

    def value(self, z: Floats) -> Floats:
        values = self.spectrum(z)
        return np.where(values[:, 0] >= -_ROUNDING * values[:, -1], 0.0, np.inf)

    def derivative(self, z: Floats) -> Floats:
        return np.zeros_like(z)

    def graph(self, graph: Graph, z: Affine) -> Affine:
        graph.semidefinite(z)
        return graph.variables(graph.groups, lower=0.0)
