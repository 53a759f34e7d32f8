"""A line search on a convex function's slope, which stays accurate where its values drown in rounding."""

from collections.abc import Callable

import numpy as np


def exact_length(slope: Callable[[float], float], first: float, longest: float, left: float = 0.2) -> float:
    """A length at which a rising ``slope`` has at most the share ``left`` of its value ``first`` at 0.

    The root is bracketed from the length 1 on. A slope that has overflowed counts as positive.
    """
    short, below, long, above, length = 0.0, first, np.inf, np.inf, 1.0
    for attempt in range(60 if first < 0 else 0):
        value = slope(length)
        if abs(value) <= -left * first or (value < 0 and length >= longest):
            return length
        if value < 0:
            short, below = length, value
        else:
            long, above = length, value
        if long == np.inf:
            length = min(longest, 2 * length)
        elif attempt % 2 == 0 and np.isfinite(above):
            length = short + (long - short) * below / (below - above)
        else:  # interpolation alone creeps along a flat stretch
            length = (short + long) / 2
    return short
