"""The second-order cone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from .cone import Cone


@dataclass(frozen=True)
class SecondOrderCone(Cone):
    """``(t, z)`` with ``‖z‖ ≤ t``. It is its own dual."""

    feature = "second_order_cone"

    def project(self, v: Floats) -> Floats:
        t, z = v[:, :1], v[:, 1:]
        length = np.linalg.norm(z, axis=1, keepdims=True)
        height = np.maximum(t + length, 0.0) / 2
        return np.where(length <= t, v, np.hstack([height, height * z / np.where(length, length, 1.0)]))

    project_dual = project

    def floors(self, width: int) -> list[float]:
        return [0.0] + [-np.inf] * (width - 1)

    def formula(self, entries: Sequence[Any], math: Any) -> list[Any]:
        return [math.quicksum(z**2 for z in entries[1:]) <= entries[0] ** 2]
