"""The geometric mean, negated so that it is convex."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ..arrays import Floats
from ..cones.power import raised
from ..errors import ModelError
from ..roots import root
from .atom import Sublinear
from .graph import Affine, Graph

_TINY = 1e-100  # stands for 0 in a ratio


@dataclass(frozen=True, eq=False)
class NegativeGeometricMean(Sublinear):
    """``−Π zᵢ^wᵢ`` for ``z ≥ 0``. The ``weights`` are positive, and are scaled to add up to 1."""

    weights: Floats
    name = "-geo_mean"
    smooth = True
    domain = (0.0, np.inf)

    def __post_init__(self) -> None:
        if not (len(self.weights) and np.all(self.weights > 0)):
            raise ModelError("The weights of a geometric mean must be positive. Leave the other entries out.")
        object.__setattr__(self, "weights", self.weights / self.weights.sum())
        object.__setattr__(self, "width", len(self.weights))

    def value(self, z: Floats) -> Floats:
        return np.asarray(-np.exp(scipy.special.xlogy(self.weights, z).sum(axis=1)))

    def derivative(self, z: Floats) -> Floats:
        z = np.maximum(z, _TINY)
        return self.value(z)[:, None] * self.weights / z

    def curvature(self, z: Floats) -> Floats:
        return -self.derivative(z) / np.maximum(z, _TINY)

    def coupling(self, z: Floats) -> Floats:
        return np.asarray(self.derivative(z) / np.sqrt(-self.value(np.maximum(z, _TINY)))[:, None])

    def project(self, s: Floats) -> Floats:
        """Onto the slopes for which ``−s/w`` has a geometric mean of 1 or more."""

        def sizes(multiplier: Floats) -> Floats:
            return raised(-s, np.outer(multiplier, self.weights))

        most = 1 + np.abs(s).max(axis=1)
        return -sizes(
            root(lambda multiplier: -self.value(sizes(multiplier) / self.weights) - 1, 0 * most, most)
        )

    def formula(self, z: Any, math: Any) -> Any:
        return -math.prod(entry**weight for entry, weight in zip(z, self.weights.tolist(), strict=True))

    def graph(self, graph: Graph, z: Affine) -> Affine:
        """``Σ wᵢ·m·log(zᵢ/m) ≥ 0`` holds just for an ``m`` up to the mean."""
        t, logs = graph.variables(graph.groups), graph.variables(len(z))
        graph.exponential(logs, -graph.repeated(t), z)
        graph.nonnegative(graph.each(self.weights[None], logs))
        return t

    def monotonicity(self, sign: int = 0) -> int:
        return -1
