"""The three kinds of convex loss ``ℓ(z)``. Each evaluates on arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats, Indices
from .errors import ModelError
from .inputs import as_number, as_vector


class PiecewiseLinear:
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

    def value(self, z: Floats) -> Floats:
        """``ℓ(z)``."""
        value: Floats = self.slopes[0] * np.asarray(z) + self.offsets[0]
        for slope, offset in zip(self.slopes[1:], self.offsets[1:], strict=True):
            value = np.maximum(value, slope * np.asarray(z) + offset)
        return value

    def derivative(self, z: Floats) -> Floats:
        """The slope at ``z``; on a kink, the slope to its left."""
        lines, kinks = self.envelope()
        return self.slopes[lines][np.searchsorted(kinks, z)]

    def curvature(self, z: Floats) -> Floats:
        """Zero, as it is between the kinks."""
        return np.zeros_like(z)

    def tangent_offsets(self, slopes: Floats) -> Floats:
        """The offset of the highest line of each slope that stays below the loss: ``−ℓ*(slope)``."""
        lines = self.envelope()[0]
        return np.interp(slopes, self.slopes[lines], self.offsets[lines])

    def envelope(self) -> tuple[Indices, Floats]:
        """The lines that are highest somewhere, by rising slope, and the kinks between them."""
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


@dataclass(frozen=True)
class QuadraticLoss:
    """``ℓ(z) = a·z² + b·z + c`` with ``a ≥ 0``. A model with this loss stays a QP.

    Examples
    --------
    >>> QuadraticLoss(1, -2, 1).value(np.array([1.0, 3.0]))
    array([0., 4.])
    """

    a: float
    b: float
    c: float

    def __post_init__(self) -> None:
        for name in "abc":
            object.__setattr__(self, name, as_number(name, getattr(self, name)))
        if self.a < 0:
            raise ModelError(f"QuadraticLoss is not convex with a = {self.a:g}. Pass a ≥ 0.")

    def value(self, z: Floats) -> Floats:
        """``ℓ(z)``."""
        return (self.a * z + self.b) * z + self.c

    def derivative(self, z: Floats) -> Floats:
        """``ℓ′(z)``."""
        return 2 * self.a * z + self.b

    def curvature(self, z: Floats) -> Floats:
        """``ℓ″(z)``."""
        return np.full(np.shape(z), 2 * self.a)


@dataclass(frozen=True)
class SmoothLoss:
    """A convex, twice differentiable loss, given by three vectorised functions.

    Parameters
    ----------
    value, derivative, curvature : callable
        ``ℓ(z)``, ``ℓ′(z)`` and ``ℓ″(z)`` for an array ``z``.
    expression : callable, optional
        ``ℓ(z)`` for a Pyomo expression ``z``. Only Pyomo's own solvers and file writers need it.

    Examples
    --------
    >>> exponential = SmoothLoss(np.exp, np.exp, np.exp)
    >>> exponential.value(np.zeros(2))
    array([1., 1.])
    """

    value: Callable[[Floats], Floats]
    derivative: Callable[[Floats], Floats]
    curvature: Callable[[Floats], Floats]
    _: KW_ONLY
    expression: Callable[[Any], Any] | None = None

    def __post_init__(self) -> None:
        for name in ("value", "derivative", "curvature"):
            if not callable(getattr(self, name)):
                raise ModelError(f"SmoothLoss: {name} is not callable. Pass a function of an array.")


Loss: TypeAlias = PiecewiseLinear | QuadraticLoss | SmoothLoss
