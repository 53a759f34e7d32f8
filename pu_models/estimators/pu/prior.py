"""Estimating the share of positives among the unlabelled rows."""

import warnings
from dataclasses import dataclass

import numpy as np

from ...problem.arrays import Floats
from .prior_posterior import LEAST_EVIDENCE, PriorPosterior
from .sample import Sample, share_below

WINDOWS = np.geomspace(1, 0.02, 41)  # the share of the positives, from the top, that a window reaches
STANDARD_ERRORS = 2.5  # more than 1.96, because the ranking and the window are chosen on the same rows
MANY_LABELS = 200
WIDEST_USEFUL_INTERVAL = 0.3
HIDDEN_PER_MARKED, MOST_USUAL = 2, 0.4  # in the usual table a third of the positives are marked
MAJORITY_EVIDENCE = 10.0  # the log-likelihood that it takes to call most rows positive
CLEAR = 0.7  # the log-likelihood of each labelled row at which they stand out, however few they are
SURE = 0.9  # the belief that the curve levels off


class PriorWarning(UserWarning):
    """The data cannot pin the prior down."""


@dataclass(frozen=True)
class PriorEstimate:
    """The estimated share of positives among the unlabelled rows, and an approximate 95% interval."""

    value: float
    interval: tuple[float, float]


def prior_from_scores(scores: Floats, sample: Sample, posterior: PriorPosterior) -> PriorEstimate:
    """The curves' estimate from out-of-fold scores, checked by that of the windows.

    The curves use every row but assume a shape, whose error outweighs their noise once labels are many. The
    windows assume none but are noisy, so they count only then, and only as far as they clearly differ.
    """
    curved, low, high = posterior.prior()
    windowed, margin = _best_bin(scores, sample)
    gap, weight = windowed - curved, 1 / (1 + MANY_LABELS / sample.positive_weights.sum())
    floor = min(0.5 / sample.unlabelled_weights.sum(), 0.25)
    value = float(np.clip(curved + weight * gap**3 / (gap**2 + (2 * margin) ** 2), floor, 1 - floor))
    low, high = (
        min(low, value - weight * margin),
        max(high, max(value, curved + weight * gap) + weight * margin),
    )
    return PriorEstimate(value, (float(max(low, 0)), float(min(high, 1))))


def cautious_prior(posterior: PriorPosterior, estimate: PriorEstimate, marked: float) -> float:
    """The prior to act on, where there are `marked` labelled rows for each unlabelled one.

    The estimate takes the top of the ranking for purely positive. Where the ranks do not bear that out, it
    may be many times too high, and a usual rate of marking stands in for it, unless the data show more.
    """
    evidence, telling = posterior.support()
    if evidence > CLEAR * posterior.labelled.sum():
        return estimate.value
    usual = min(HIDDEN_PER_MARKED * marked, MOST_USUAL)
    if evidence < (MAJORITY_EVIDENCE if estimate.value > 0.5 else LEAST_EVIDENCE):
        return min(estimate.value, usual)
    return estimate.value if telling > SURE else min(estimate.value, max(usual, estimate.interval[0]))


def _best_bin(scores: Floats, sample: Sample) -> tuple[float, float]:
    """Best-bin estimation (Garg et al., 2021), with windows whose lower half fades out, for steadiness.

    Returns the estimate and its margin of error.
    """
    above = 1 - share_below(scores, sample.positive_weights)
    inside = np.clip(2 * (1 - above[:, None] / WINDOWS), 0, 1)  # rows × windows
    held_p, variance_p, count_p = _held(inside, sample.positive_weights)
    held_u, variance_u, count_u = _held(inside, sample.unlabelled_weights)
    held_p = np.maximum(held_p, 1e-12)
    ratios = held_u / held_p

    # The noise is that of the widest window, so that a window which is empty by luck does not look certain.
    widest = max(ratios[0], 1 / count_u)
    bound = ratios / np.sqrt(widest**2 / count_p + widest / count_u) + 1 / held_p  # in standard errors
    # The single lowest bound would favour lucky windows, so all those near it have a say.
    say = np.exp(bound.min() - bound) * held_p
    best = round(np.average(np.arange(len(WINDOWS)), weights=say))
    value = min(float(np.average(ratios, weights=say)), 1.0)
    return value, STANDARD_ERRORS * np.sqrt(variance_u[best] + value**2 * variance_p[best]) / held_p[best]


def _held(inside: Floats, weights: Floats) -> tuple[Floats, Floats, float]:
    """Each window's share of the weight, the variance of that share, and the number of rows."""
    count = float(weights.sum())
    share = weights @ inside / count
    # One imagined row that differs from the others keeps the variance above zero.
    return share, (weights @ inside**2 / count - share**2 + 1 / count) / count, count


def warn_if_loose(estimate: PriorEstimate, stacklevel: int) -> None:
    low, high = estimate.interval
    if high - low > WIDEST_USEFUL_INTERVAL:
        warnings.warn(
            f"The data cannot pin the prior down: the estimate is {estimate.value:.2f}, but anything from "
            f"{low:.2f} to {high:.2f} fits. Review some rows, label more positives, add columns that set "
            "them apart, or give the prior if you know it.",
            PriorWarning,
            stacklevel=stacklevel,
        )
