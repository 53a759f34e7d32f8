"""From scores to lifts, which the marks fix, and to probabilities, which need the prior too.

A probability is a logistic curve through ½ at zero, with a slope for each side.
Calibrated probabilities add up, over the unlabelled rows on either side of zero, to the hidden positives on
that side. The prior and the share of positives that score below zero give both sums, and so both slopes.
"""

import numpy as np
from scipy.optimize import brentq, isotonic_regression, minimize
from scipy.special import expit

from ...problem.arrays import Floats
from .sample import Sample, share_below

LOG_SLOPES = (-12.0, 12.0)  # for scores whose mean size is 1
RIDGE = 1e-3  # times the classes' variance; it keeps the slope finite, and even odds well inside a gap
CERTAINTY = 0.998  # Neither side is taken to be purer than this.
MARKS_A_BAND, MOST_BANDS = 12, 40  # More marks make a band's lift steadier, and the curve coarser.


def logistic_curve(columns: Floats, targets: Floats, weights: Floats, ridge: float) -> Floats:
    """The slope and the intercept that fit `targets` between 0 and 1, on `columns` of a score and of ones."""
    weights = weights / weights.sum()

    def cross_entropy(curve: Floats) -> tuple[float, Floats]:
        logits = columns @ curve
        value = weights @ (np.logaddexp(0, logits) - targets * logits) + ridge * curve[0] ** 2 / 2
        return value, (weights * (expit(logits) - targets)) @ columns + [ridge * curve[0], 0]

    return np.asarray(minimize(cross_entropy, np.zeros(2), jac=True, tol=1e-9).x)


def even_odds(scores: Floats, posteriors: Floats, weights: Floats) -> float:
    """The score at which a logistic curve through the rows' `posteriors` passes ½."""
    middle, spread = scores.mean(), scores.std()
    if spread <= 1e-9 * abs(middle):
        return float(middle - (np.average(posteriors, weights=weights) - 0.5))
    columns = np.column_stack([(scores - middle) / spread, np.ones(len(scores))])
    prior = float(np.average(posteriors, weights=weights))
    slope, intercept = logistic_curve(columns, posteriors, weights, RIDGE * prior * (1 - prior))
    return float(middle - spread * intercept / max(slope, 0.01))


def lifts_along(held_out: Floats, sample: Sample) -> tuple[Floats, Floats]:
    """Places along the list, as shares of the unlabelled rows below them, and the lift at each.

    Hidden positives lie along the list as the marked ones do. So a band's lift is its share of the marked
    rows over its share of the others, whatever the prior. Isotonic regression makes the lifts rise.
    """
    count = sample.positive_weights.sum()
    marked, others = sample.positive_weights / count, sample.unlabelled_weights
    both = marked + others / others.sum()
    places = share_below(held_out, both) * int(np.clip(count / MARKS_A_BAND, 3, MOST_BANDS))
    band = np.unique(places.astype(int), return_inverse=True)[1]
    sizes, half = np.bincount(band, both), 0.5 / count  # Half a row of each kind keeps a lift finite.
    shares = isotonic_regression((np.bincount(band, marked) + half) / (sizes + 2 * half), weights=sizes).x
    return np.bincount(band, both * share_below(held_out, others)) / sizes, shares / (1 - shares)


def fit_slopes(scores: Floats, weights: Floats, prior: float, missed: float) -> Floats:
    """The slopes below and above zero, from unlabelled rows' scores and the share of positives `missed`."""
    weights = weights / weights.sum()
    above = scores > 0
    share = weights[above].sum()
    # A side's mean probability is on its own side of ½. The lower limit comes last, as it keeps the total.
    most = min(CERTAINTY * share, CERTAINTY * prior)
    least = max(0.55 * share, prior - 0.45 * (1 - share))
    mass_above = min(max(min(prior * (1 - missed), most), min(least, most)), share)
    slope_above = _slope(scores[above], weights[above], mass_above)
    mass_below = prior - weights[above] @ expit(slope_above * scores[above])
    return np.array(
        [_slope(scores[~above], weights[~above], max(mass_below, (1 - CERTAINTY) * prior)), slope_above]
    )


def _slope(scores: Floats, weights: Floats, mass: float) -> float:
    """The slope at which the probabilities of scores of one sign add up to `mass`, or come nearest."""
    if not scores.any():
        return 1.0
    unit = scores / np.abs(scores).mean()

    def excess(log_slope: float) -> float:
        return float(weights @ expit(np.exp(log_slope) * unit) - mass)

    if excess(LOG_SLOPES[0]) * excess(LOG_SLOPES[1]) < 0:
        log_slope = brentq(excess, *LOG_SLOPES)
    else:
        log_slope = min(LOG_SLOPES, key=lambda end: abs(excess(end)))
    return float(np.exp(log_slope) / np.abs(scores).mean())


def probabilities(slopes: Floats, scores: Floats) -> Floats:
    """Two columns that add up to 1. The second is above ½ exactly where the score is above 0."""
    second = expit(np.where(scores > 0, slopes[1], slopes[0]) * scores)
    second = np.where(scores > 0, np.maximum(second, np.nextafter(0.5, 1)), second)
    return np.column_stack([1 - second, second])
