"""The norms between the 1-norm and the maximum norm."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import ModelError
from ..roots import root
from .atom import AbsoluteNorm
from .graph import Affine, Graph


@dataclass(frozen=True)
class PNorm(AbsoluteNorm):
    """``‖z‖ₚ`` for ``1 < p < ∞``. Its slopes fill the unit ball of ``‖·‖_q``, with ``1/p + 1/q = 1``."""

    p: float

    def __post_init__(self) -> None:
        if not 1 < self.p < np.inf:
            raise ModelError(f"The norm has p = {self.p:g}. Pass a finite p above 1.")

    def value(self, z: Floats) -> Floats:
        largest = np.abs(z).max(axis=1, keepdims=True)  # so that no power overflows
        return np.asarray(largest[:, 0] * np.linalg.norm(z / np.where(largest, largest, 1.0), self.p, axis=1))

    def derivative(self, z: Floats) -> Floats:
        return np.asarray(np.sign(z) * np.abs(z / self._lengths(z)) ** (self.p - 1))

    def curvature(self, z: Floats) -> Floats:
        lengths = self._lengths(z)
        return (self.p - 1) * np.maximum(np.abs(z / lengths), 1e-24) ** (self.p - 2) / lengths

    def coupling(self, z: Floats) -> Floats:
        return np.asarray(self.derivative(z) * np.sqrt((self.p - 1) / self._lengths(z)))

    def _lengths(self, z: Floats) -> Floats:
        lengths = self.value(z)[:, None]
        return np.where(lengths > 0, lengths, np.inf)

    def project(self, s: Floats) -> Floats:
        """Each entry solves ``x + λ·x^(q−1) = |s|``, by Newton's method on its logarithm."""
        dual = PNorm(self.p / (self.p - 1))
        lengths = dual.value(s)
        nearest, outside = s / np.maximum(lengths, 1.0)[:, None], lengths > 1 + 1e-12
        logs, power = np.log(np.maximum(np.abs(s[outside]), 1e-300)), dual.p - 1

        def entries(multiplier: Floats) -> Floats:
            shift = np.log(multiplier)[:, None]
            u = np.minimum(logs, (logs - shift) / power)
            for _ in range(50):
                total = np.logaddexp(u, shift + power * u)
                u -= (step := (total - logs) / (power + (1 - power) * np.exp(u - total)))
                if not (step > 1e-9).any():
                    break
            return np.asarray(np.exp(u))

        if outside.any():
            most = self.value(s[outside])
            found = root(lambda multiplier: 1 - dual.value(entries(multiplier)), 1e-30 * most, most)
            nearest[outside] = np.sign(s[outside]) * entries(found)
        return nearest

    def formula(self, z: Any, math: Any) -> Any:
        return sum(abs(entry) ** self.p for entry in z) ** (1 / self.p)

    def graph(self, graph: Graph, z: Affine) -> Affine:
        """``|z|^p / t^(p−1)`` adds up to ``t``."""
        t, shares = graph.variables(graph.groups), graph.variables(len(z))
        graph.power(shares, graph.repeated(t), z, 1 / self.p)
        graph.zero(t - graph.sums(shares))
        return t

    @property
    def name(self) -> str:
        return f"norm[{self.p:g}]"
