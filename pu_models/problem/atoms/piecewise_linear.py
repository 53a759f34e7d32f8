"""The maximum of some lines."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Indices
from ..inputs import as_vector
from .atom import Atom, Kink
from .graph import Affine, Graph


class PiecewiseLinear(Atom):
    """The maximum of some lines: ``ℓ(z) = maxₖ (slopes[k]·z + offsets[k])``.

    Examples
    --------
    >>> absolute = PiecewiseLinear(slopes=[-1, 1], offsets=[0, 0])
    >>> absolute.value(np.array([-2.0, 3.0]))
    array([2., 3.])
    """

    def __init__(self, slopes: ArrayLike, offsets: ArrayLike) -> None:
        self.slopes = as_vector("slopes", slopes)
        self.offsets = as_vector("offsets", offsets, like=("slopes", len(self.slopes)))
        self._lines, self._kinks = self._upper_envelope()
        low, high = self.slope_range
        self.nonnegative = bool(low <= 0 <= high and self.conjugate(np.zeros(1))[0] <= 0)

    def value(self, z: Floats) -> Floats:
        """``ℓ(z)``."""
        value: Floats = self.slopes[0] * np.asarray(z) + self.offsets[0]
        for slope, offset in zip(self.slopes[1:], self.offsets[1:], strict=True):
            value = np.maximum(value, slope * np.asarray(z) + offset)
        return value

    def derivative(self, z: Floats) -> Floats:
        """The slope at ``z``; on a kink, the slope to its left."""
        return self.slopes[self._lines][np.searchsorted(self._kinks, z)]

    def conjugate(self, s: Floats) -> Floats:
        """Minus the offset of the highest line of each slope that stays below the loss."""
        return -np.interp(s, self.slopes[self._lines], self.offsets[self._lines])

    def graph(self, graph: Graph, z: Affine) -> Affine:
        """``t ≥ sₖz + cₖ`` for each line of the envelope. A flat line is a bound on ``t``."""
        lines = [(float(self.slopes[line]), float(self.offsets[line])) for line in self._lines]
        t = graph.variables(len(z), lower=dict(lines).get(0.0, -np.inf))
        for slope, offset in lines:
            if slope:
                graph.nonnegative(t - slope * z - offset)
        return t

    @property
    def slope_range(self) -> tuple[float, float]:
        return float(self.slopes.min()), float(self.slopes.max())

    @property
    def kinks(self) -> list[Kink]:
        """The first kink carries the lowest slope, and each later one its own rise."""
        slopes = self.slopes[self._lines]
        carried = np.append(0.0, slopes[1:-1])
        limits = zip(self._kinks, slopes[:-1] - carried, slopes[1:] - carried, strict=True)
        return [Kink(position, low, high, 0.0) for position, low, high in limits]

    @property
    def polynomial(self) -> tuple[float, float, float] | None:
        line = self._lines[0]
        return None if len(self._kinks) else (0.0, float(self.slopes[line]), float(self.offsets[line]))

    @property
    def feature(self) -> str:
        return "piecewise_loss"

    def envelope(self) -> tuple[Indices, Floats]:
        """The lines that are highest somewhere, by rising slope, and the kinks between them."""
        return self._lines, self._kinks

    def _upper_envelope(self) -> tuple[Indices, Floats]:
        lines: list[int] = []
        kinks: list[float] = []
        for line in np.lexsort((-self.offsets, self.slopes)):
            if lines and self.slopes[line] == self.slopes[lines[-1]]:
                continue
            while kinks and self._crossing(lines[-1], line) <= kinks[-1]:
                del lines[-1], kinks[-1]
            if lines:
                kinks.append(self._crossing(lines[-1], line))
            lines.append(line)
        return np.array(lines, dtype=np.intp), np.array(kinks)

    def _crossing(self, left: int, right: int) -> float:
        return float((self.offsets[left] - self.offsets[right]) / (self.slopes[right] - self.slopes[left]))

    def __repr__(self) -> str:
        return f"PiecewiseLinear(slopes={self.slopes.tolist()}, offsets={self.offsets.tolist()})"
