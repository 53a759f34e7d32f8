"""A piecewise linear-quadratic function in dual form (Rockafellar and Wets, 1998, example 11.18)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, PerRow, RowChoice, pick
from .atom import Atom, Kink
from .graph import Affine, Graph


@dataclass(frozen=True, eq=False)
class PiecewiseQuadratic(Atom):
    """``f(z) = max {s·z − ½·softness·s² : low ≤ s ≤ high}``: a parabola between two lines.

    The absolute value is ``(−1, 1, 0)``, Huber's loss ``(−δ, δ, 1)`` and the squared hinge ``(0, ∞, ½)``.
    Each parameter may differ from row to row. An infinite limit needs a softness above zero.

    Examples
    --------
    >>> PiecewiseQuadratic(-1, 1, 1).value(np.array([0.5, 3.0]))
    array([0.125, 2.5  ])
    """

    low: PerRow
    high: PerRow
    softness: PerRow = 0.0
    label: str = "piecewise_quadratic"

    def __post_init__(self) -> None:
        object.__setattr__(self, "nonnegative", bool(np.all(self.low <= 0) and np.all(self.high >= 0)))

    def value(self, z: Floats) -> Floats:
        s = self.derivative(z)
        return s * z - self.conjugate(s)

    def derivative(self, z: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self.project(np.where(z == 0, 0.0, np.divide(z, self.softness)))

    def curvature(self, z: Floats) -> Floats:
        s = self.derivative(z)
        curved = (self.low < s) & (s < self.high) & (self.softness > 0)
        return np.divide(1.0, self.softness, out=np.zeros_like(s), where=curved)

    def conjugate(self, s: Floats) -> Floats:
        return self.softness * s**2 / 2

    def graph(self, graph: Graph, z: Affine) -> Affine:
        """``z = softness·s + above − below``, at the cost ``½·softness·s² + high·above − low·below``."""
        size = len(z)
        if not np.any(self.softness):
            sloped = [slope for slope in (self.low, self.high) if np.any(slope)]
            t = graph.variables(size, lower=-np.inf if len(sloped) == 2 else 0.0)
            for slope in sloped:
                graph.nonnegative(t - slope * z)
            return t
        s = graph.variables(size)
        cost, rest = graph.sum_squares(np.sqrt(self.softness / 2) * s), z - self.softness * s
        for sign, limit in ((1.0, self.high), (-1.0, self.low)):
            finite = np.isfinite(limit)
            if np.any(finite):
                beyond = graph.variables(size, 0.0, np.where(finite, np.inf, 0.0))
                cost, rest = cost + sign * np.where(finite, limit, 0.0) * beyond, rest - sign * beyond
        graph.zero(rest)
        return cost

    @property
    def slope_range(self) -> tuple[PerRow, PerRow]:
        return self.low, self.high

    @property
    def kinks(self) -> list[Kink]:
        return [Kink(0.0, self.low, self.high, self.softness)]

    @property
    def feature(self) -> str:
        return "piecewise_quadratic"

    @property
    def name(self) -> str:
        return self.label

    def take(self, rows: RowChoice) -> PiecewiseQuadratic:
        if not any(map(np.ndim, (self.low, self.high, self.softness))):
            return self
        low, high, softness = (pick(values, rows) for values in (self.low, self.high, self.softness))
        return PiecewiseQuadratic(low, high, softness, self.label)
