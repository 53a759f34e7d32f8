"""Real powers, on the half-line and of the absolute value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import ModelError
from .atom import Atom
from .graph import Affine, Graph

_NEAREST = 1e-24  # the distance from 0 at which a slope or a curvature that is infinite there is read


@dataclass(frozen=True)
class Power(Atom):
    """``z^p`` for ``z ≥ 0``; or ``−z^p`` where ``0 < p < 1``, so that it is convex."""

    p: float
    smooth = True
    domain = (0.0, np.inf)

    def __post_init__(self) -> None:
        if self.p in (0, 1) or not np.isfinite(self.p):
            raise ModelError(f"The power is {self.p:g}. Pass a finite number other than 0 and 1.")
        object.__setattr__(self, "nonnegative", self._sign > 0)

    @property
    def _sign(self) -> float:
        return -1.0 if 0 < self.p < 1 else 1.0

    def value(self, z: Floats) -> Floats:
        return self._sign * z**self.p

    def derivative(self, z: Floats) -> Floats:
        return self._sign * self.p * z ** (self.p - 1)

    def curvature(self, z: Floats) -> Floats:
        return abs(self.p * (self.p - 1)) * np.where(z == 0, _NEAREST, z) ** (self.p - 2)

    def conjugate(self, s: Floats) -> Floats:
        ratio = np.maximum(self._sign * s / self.p, 0.0) + 0.0
        with np.errstate(divide="ignore"):
            return np.asarray(self._sign * (self.p - 1) * ratio ** (self.p / (self.p - 1)))

    def formula(self, z: Any, math: Any) -> Any:
        return self._sign * z**self.p

    def graph(self, graph: Graph, z: Affine) -> Affine:
        t = graph.variables(len(z))
        if self.p > 1:
            graph.power(t, 1.0, z, 1 / self.p)
            graph.nonnegative(z)
        elif self.p > 0:
            graph.power(z, 1.0, -t, self.p)
        else:
            graph.power(t, z, 1.0, 1 / (1 - self.p))
        return t

    def monotonicity(self, sign: int = 0) -> int:
        return 1 if self.p > 1 else -1

    @property
    def slope_range(self) -> tuple[float, float]:
        return -np.inf, np.inf if self.p > 1 else 0.0

    @property
    def name(self) -> str:
        return "-" * (self._sign < 0) + ("sqrt" if self.p == 0.5 else f"power[{self.p:g}]")


@dataclass(frozen=True)
class AbsolutePower(Atom):
    """``|z|^p`` for ``p > 1``."""

    p: float
    smooth = nonnegative = True
    slope_range = (-np.inf, np.inf)

    def __post_init__(self) -> None:
        if not 1 < self.p < np.inf:
            raise ModelError(f"The power of an absolute value is {self.p:g}. Pass a finite one above 1.")

    def value(self, z: Floats) -> Floats:
        return np.asarray(np.abs(z) ** self.p)

    def derivative(self, z: Floats) -> Floats:
        return np.asarray(self.p * np.sign(z) * np.abs(z) ** (self.p - 1))

    def curvature(self, z: Floats) -> Floats:
        return Power(self.p).curvature(np.abs(z))

    def conjugate(self, s: Floats) -> Floats:
        return Power(self.p).conjugate(np.abs(s))

    def formula(self, z: Any, math: Any) -> Any:
        return (abs(z) if self.p % 2 else z) ** self.p

    def graph(self, graph: Graph, z: Affine) -> Affine:
        t = graph.variables(len(z))
        graph.power(t, 1.0, z, 1 / self.p)
        return t

    def monotonicity(self, sign: int = 0) -> int:
        return sign

    @property
    def name(self) -> str:
        return f"abs_power[{self.p:g}]"
