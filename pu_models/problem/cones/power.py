"""The power cone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from ..roots import root
from .cone import Cone


@dataclass(frozen=True)
class PowerCone(Cone):
    """``(a, b, c)`` with ``|c| ≤ a^α·b^(1−α)`` and ``a, b ≥ 0``, for an ``exponent`` α in (0, 1)."""

    exponent: float
    feature = "power_cone"

    def project(self, v: Floats) -> Floats:
        """Given by how much ``|c|`` falls, ``a`` and ``b`` each solve a quadratic equation (Hien, 2015)."""
        shares, size = np.array([self.exponent, 1 - self.exponent]), np.abs(v[:, 2])

        def sides(fall: Floats) -> Floats:
            return raised(v[:, :2], np.outer(fall * (size - fall), shares))

        def room(fall: Floats) -> Floats:
            return np.asarray((sides(fall) ** shares).prod(axis=1) - (size - fall))

        found = sides(root(room, 0 * size, size))
        return np.column_stack([found, np.sign(v[:, 2]) * np.minimum(size, (found**shares).prod(axis=1))])

    def floors(self, width: int) -> list[float]:
        return [0.0, 0.0, -np.inf]

    def formula(self, entries: Sequence[Any], math: Any) -> list[Any]:
        a, b, c = entries
        return [sign * c - a**self.exponent * b ** (1 - self.exponent) <= 0 for sign in (1, -1)]


def raised(v: Floats, product: Floats) -> Floats:
    """The ``x ≥ 0`` with ``x·(x − v) = product``, without cancellation."""
    larger = (np.abs(v) + np.sqrt(v**2 + 4 * product)) / 2
    return np.where(v >= 0, larger, product / np.where(larger, larger, 1.0))
