"""The sum of the largest entries, and so the maximum."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from .atom import Sublinear
from .graph import Affine, Graph


@dataclass(frozen=True)
class SumLargest(Sublinear):
    """The sum of the ``k`` largest entries. A fraction of ``k`` counts that much of the next entry."""

    k: float = 1.0

    def value(self, z: Floats) -> Floats:
        return np.asarray(z.max(axis=1) if self.k == 1 else (self.derivative(z) * z).sum(axis=1))

    def derivative(self, z: Floats) -> Floats:
        slopes = np.empty_like(z)
        shares = np.clip(self.k - np.arange(z.shape[1]), 0.0, 1.0)
        np.put_along_axis(slopes, np.argsort(-z, axis=1, kind="stable"), shares, axis=1)
        return slopes

    def project(self, s: Floats) -> Floats:
        return onto_simplex(s, self.k)

    def graph(self, graph: Graph, z: Affine) -> Affine:
        """``k·t + Σ max(z − t, 0)`` (Rockafellar and Uryasev, 2000). The maximum needs no second part."""
        t = graph.variables(graph.groups)
        if self.k == 1:
            graph.nonnegative(graph.repeated(t) - z)
            return t
        excess = graph.variables(len(z), lower=0.0)
        graph.nonnegative(excess + graph.repeated(t) - z)
        return self.k * t + graph.sums(excess)

    def monotonicity(self, sign: int = 0) -> int:
        return 1

    @property
    def name(self) -> str:
        return "max" if self.k == 1 else f"sum_largest[{self.k:g}]"


def onto_simplex(s: Floats, total: float = 1.0) -> Floats:
    """Each row's nearest point with entries in [0, 1] that add up to ``total``: ``clip(s − level, 0, 1)``."""
    inside = s.min(initial=0) >= 0 and s.max(initial=0) <= 1
    if inside and np.all(np.abs(s @ np.ones(s.shape[1]) - total) <= 1e-15 * s.shape[1]):
        return s
    bends = np.hstack([s, s - 1])  # as the level falls past these, an entry starts or stops to grow
    order = np.argsort(-bends, axis=1, kind="stable")
    bends = np.take_along_axis(bends, order, axis=1)
    growing = np.cumsum(np.where(order < s.shape[1], 1, -1), axis=1)
    sums = np.cumsum(growing[:, :-1] * -np.diff(bends, axis=1), axis=1)  # at each bend after the first
    rows, last = np.arange(len(s)), np.minimum((sums < total).sum(axis=1), sums.shape[1] - 1)
    level = bends[rows, last + 1] + (sums[rows, last] - total) / np.maximum(growing[rows, last], 1)
    return np.asarray(np.clip(s - level[:, None], 0.0, 1.0))
