"""Rows that stand for all the others in a Hessian."""

import numpy as np

from pu_models.problem import Floats, Indices


def draw(weights: Floats, size: int) -> tuple[Indices, Floats]:
    """About ``size`` entries, drawn in proportion to their weights, and factors that restore the total."""
    totals = np.cumsum(weights)
    jitter = np.random.default_rng(0).random(size)  # keeps the draws out of step with any pattern in the rows
    places = np.arange(size) + jitter
    chosen, counts = np.unique(np.searchsorted(totals, places * (totals[-1] / size)), return_counts=True)
    return chosen, counts * (totals[-1] / size) / weights[chosen]
