"""Columns that give the label away."""

import numpy as np

from ..messages import quoted
from .cells import Floats, Mask
from .preparation import Preparation

_STRAYS = 0.001  # the share of unmarked rows that may look marked all the same


def leak_warnings(preparation: Preparation, features: Floats, marked: Mask) -> list[str]:
    """A warning for each column in which most marked rows have values that unmarked rows lack.

    Hidden positives resemble the marked ones, so no honest column can do that unless there are hardly any.
    """
    warnings = []
    for name, span in preparation.spans.items():
        known, others = features[marked, span], features[~marked, span]
        low, high = np.quantile(others, [_STRAYS, 1 - _STRAYS], axis=0, method="nearest")
        apart = ((known < low) | (known > high)).any(axis=1)
        strays = ((others < low) | (others > high)).any(axis=1).sum()
        if apart.mean() >= 0.6 and strays <= 0.05 * apart.sum() and len(others) >= 20:
            warnings.append(
                f"{quoted(name)} gives the label away: {apart.mean():.0%} of the marked rows have values "
                "there that hardly any unmarked row has. If it is filled in once a row is marked, it hides "
                f"the positives that you are looking for; leave it out with --drop {quoted(name, 200)}."
            )
    return warnings
