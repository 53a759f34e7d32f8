"""The roots of many rising functions of one variable at once."""

from collections.abc import Callable

import numpy as np

from .arrays import Floats, PerRow

_MAGNITUDE = np.int64(2**63 - 1)


def root(rising: Callable[[Floats], Floats], low: PerRow, high: PerRow) -> Floats:
    """For each entry, the first float above ``low`` at which ``rising`` is ≥ 0, or else ``high``.

    The bisection halves the count of floats between the ends, so 64 steps settle an interval of any length.
    """
    below, above = (_in_order(np.array(end, np.float64).view(np.int64)) for end in (low, high))
    with np.errstate(all="ignore"):
        for _ in range(64):
            middle = (below >> 1) + (above >> 1) + (below & above & 1)
            negative = rising(_in_order(middle).view(np.float64)) < 0
            below, above = np.where(negative, middle, below), np.where(negative, above, middle)
    return _in_order(above).view(np.float64)


def _in_order(bits: np.ndarray) -> np.ndarray:
    """The bits of floats as integers in the same order, and back."""
    return np.asarray(bits ^ ((bits >> 63) & _MAGNITUDE))
