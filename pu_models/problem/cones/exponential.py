"""The exponential cone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from ..roots import root
from .cone import Cone

_STEEPEST = 1e100  # a ratio a/b whose square does not overflow


@dataclass(frozen=True)
class ExponentialCone(Cone):
    """The closure of ``(a, b, c)`` with ``b·exp(a/b) ≤ c`` and ``b > 0``."""

    feature = "exponential_cone"

    def project(self, v: Floats) -> Floats:
        """A point outside lands on the face ``b = 0``, or on a ray ``(ρ, 1, exp ρ)`` (Friberg, 2023)."""
        a, b, c = v.T

        def excess(ratio: Floats) -> Floats:
            small = np.exp(-np.abs(ratio))  # Each term is multiplied by it, so that none overflows.
            up, down = np.where(ratio > 0, 1.0, small**2), np.where(ratio > 0, small**2, 1.0)
            across = (ratio * (ratio - 1) + 1) * c * small
            return np.asarray(((ratio - 1) * a + b) * up - (a - ratio * b) * down - across)

        with np.errstate(all="ignore"):
            low = np.maximum(np.where(a > 0, 1 - b / a, -np.inf), np.where(b < 0, a / b, -np.inf))
            high = np.minimum(np.where(a < 0, 1 - b / a, np.inf), np.where(b > 0, a / b, np.inf))
            inside = (b > 0) & (b * np.exp(a / b) <= c)
        ratio = root(excess, *np.clip([low, high], -_STEEPEST, _STEEPEST))
        shrink = np.exp(-np.maximum(ratio, 0.0))
        ray = np.column_stack([ratio * shrink, shrink, np.exp(np.minimum(ratio, 0.0))])
        ray *= (np.maximum((ray * v).sum(axis=1), 0.0) / (ray**2).sum(axis=1))[:, None]
        face = np.column_stack([a, 0 * b, np.maximum(c, 0.0)])
        return np.where(inside[:, None], v, np.where(((a <= 0) & (b <= 0))[:, None], face, ray))

    def floors(self, width: int) -> list[float]:
        return [-np.inf, 0.0, 0.0]

    def formula(self, entries: Sequence[Any], math: Any) -> list[Any]:
        a, b, c = entries
        return [b * math.exp(a / b) - c <= 0]
