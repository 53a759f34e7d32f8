"""The perspective of a sum of squares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, Indices
from ..roots import root
from ..spectra import Linearised
from .atom import Sublinear
from .graph import Affine, Graph


@dataclass(frozen=True)
class QuadOverLin(Sublinear):
    """``‖v‖²/s`` of a group ``(v, s)``, for ``s > 0``. It is 0 at 0."""

    name = "quad_over_lin"
    nonnegative = True

    def value(self, z: Floats) -> Floats:
        squares, s = (z[:, :-1] ** 2).sum(axis=1), z[:, -1]
        return np.asarray(np.divide(squares, s, out=np.where(z.any(axis=1), np.inf, 0.0), where=s > 0))

    def derivative(self, z: Floats) -> Floats:
        ratios = z[:, :-1] * _inverse(z)
        return np.column_stack([2 * ratios, -(ratios**2).sum(axis=1)])

    def curvature(self, z: Floats) -> Floats:
        diagonal = np.column_stack([np.ones_like(z[:, :-1]), -self.derivative(z)[:, -1]])
        return 2 * _inverse(z) * diagonal

    def hessian_product(self, z: Floats, v: Floats) -> Floats:
        ratios = z[:, :-1] * _inverse(z)
        change = 2 * _inverse(z) * (v[..., :-1] - ratios * v[..., -1:])
        return np.concatenate([change, -(ratios * change).sum(axis=-1, keepdims=True)], axis=-1)

    def project(self, s: Floats) -> Floats:
        return self.proximal(s, np.ones(len(s))).image

    def proximal(self, s: Floats, step: Floats) -> Linearised:
        """The projection onto the paraboloid ``‖a‖²/4 + b ≤ 0``. Its derivative is 0 along the normal."""
        squares, b = (s[:, :-1] ** 2).sum(axis=1), s[:, -1]
        fall = root(
            lambda fall: fall - b - squares / (2 + fall) ** 2, 0 * b, np.maximum(squares / 4 + b, 0.0)
        )
        a = s[:, :-1] / (1 + fall[:, None] / 2)
        diagonal = np.column_stack([np.ones_like(a) / (1 + fall[:, None] / 2), np.ones_like(b)])
        normal = np.column_stack([a / 2, np.ones_like(b)])
        length = np.sqrt((diagonal * normal**2).sum(axis=1, keepdims=True))
        across = (fall > 0)[:, None] * diagonal * normal / length
        return Linearised(
            np.column_stack([a, np.minimum(b, -(a**2).sum(axis=1) / 4)]),
            diagonal - across**2,
            lambda v: diagonal * v - across * (across * v).sum(axis=-1, keepdims=True),
        )

    def formula(self, z: Any, math: Any) -> Any:
        return sum(entry**2 for entry in z[:-1]) / z[-1]

    def graph(self, graph: Graph, z: Affine) -> Affine:
        t, s = graph.variables(graph.groups), z[graph.width - 1 :: graph.width]
        graph.second_order(t + s, t - s, 2 * graph.each(sp.eye_array(graph.width - 1, graph.width), z))
        return t

    def directions(self, signs: Indices) -> Indices:
        return np.column_stack([signs[:, :-1], np.full(len(signs), -1)])

    def into_domain(self, z: Floats) -> Floats:
        return np.column_stack([z[:, :-1], np.abs(z[:, -1]) + 1 / 4])


def _inverse(z: Floats) -> Floats:
    return 1 / np.where(z[:, -1:] > 0, z[:, -1:], np.inf)
