"""The chance that a row is positive, as a logistic curve in the normal score of its out-of-fold rank.

If a row with normal score z is positive with chance ``c(z) = σ(slope·(z − middle))``, the prior is
``mean_U c``, and the labelled rows are drawn from the unlabelled rows' distribution with weights ``c/prior``.
That gives each curve a likelihood, without a single known negative.
"""

from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from ...problem.arrays import Floats
from .sample import Sample, share_below

SLOPES = np.geomspace(0.25, 100, 24)
STEEP = 12  # Steeper curves are all nearly the same step, and share one part of the belief.
# Below this slope, a flatter curve with a smaller prior fits the same rows: the prior cannot be told.
LEAST_TELLING_SLOPE = 1.5
LEAST_EVIDENCE = 3.0  # the log-likelihood over that of labels drawn blindly
TAIL = 0.01  # less than 2.5%, because the ranking was chosen on the same rows
VALLEY = 4  # times a valley's squared depth, so that a shallow dip counts for little
VALLEY_WIDTH = 0.15  # in standard deviations of the unlabelled rows' scores
SCORE_RANGE = 30  # standard deviations
MIDDLES = 300
BINS = 400
STRAYS = 0.005  # the share of labelled rows that may lie anywhere, so that one wrong label decides nothing


class PriorPosterior:
    """The curves that could lie behind a sample's out-of-fold scores."""

    def __init__(self, scores: Floats, sample: Sample) -> None:
        self.weights = sample.unlabelled_weights / sample.unlabelled_weights.sum()
        z = ndtri(np.clip(share_below(scores, sample.weights), 1e-6, 1 - 1e-6))
        z -= self.weights @ z
        self.z: Floats = z / max(np.sqrt(self.weights @ z**2), 0.1)
        self.unlabelled, edges = np.histogram(self.z, BINS, weights=self.weights)
        self.labelled, _ = np.histogram(self.z, edges, weights=sample.positive_weights)
        self.bins = (edges[1:] + edges[:-1]) / 2
        places, depths = _valleys(scores, sample.unlabelled_weights)
        order = np.argsort(scores)
        valleys = np.zeros(BINS)
        np.maximum.at(
            valleys, np.digitize(np.interp(places, scores[order], self.z[order]), edges[1:-1]), depths
        )
        self.valleys = maximum_filter1d(valleys, 3)  # as wide as the step between two middles

    def prior(self) -> tuple[float, float, float]:
        """The prior's posterior mean and interval, when all priors were equally likely beforehand.

        The mean trusts that the top rows, or the top cluster, are purely positive. The lower end does not.
        """
        middles, priors, fit = self._grid
        belief = _posterior_mass(priors, fit - self._reward(SLOPES[:, None], middles))
        telling = SLOPES >= LEAST_TELLING_SLOPE
        trusting = _posterior_mass(priors[telling], fit[telling])
        mean = float(np.average(priors[telling], weights=trusting))
        if fit.max() < LEAST_EVIDENCE:  # The labelled rows do not stand out, which any prior explains.
            return mean, 0.0, 1.0
        low = np.quantile(priors.ravel(), TAIL, weights=belief.ravel(), method="inverted_cdf")
        high = np.quantile(priors[telling].ravel(), 1 - TAIL, weights=trusting.ravel(), method="inverted_cdf")
        return mean, float(low), float(high)

    def support(self) -> tuple[float, float]:
        """The best curve's log-likelihood, and the belief in curves steep enough to tell the prior."""
        _, priors, fit = self._grid
        belief = _posterior_mass(priors, fit)
        return float(fit.max()), float(belief[SLOPES >= LEAST_TELLING_SLOPE].sum() / belief.sum())

    @cached_property
    def _grid(self) -> tuple[Floats, Floats, Floats]:
        middles = np.linspace(self.bins[0] - 1, self.bins[-1] + 1, MIDDLES)
        return middles, *self._fit(SLOPES[:, None], middles)

    def posteriors(self, prior: float) -> Floats:
        """Each row's chance of being positive. Over the unlabelled rows they average to `prior`."""
        middles = np.array([_middle(self.bins, self.unlabelled, slope, prior) for slope in SLOPES])
        _, fit = self._fit(SLOPES, middles)
        slope = np.exp(np.average(np.log(SLOPES), weights=np.exp(fit - fit.max())))
        return np.asarray(expit(slope * (self.z - _middle(self.z, self.weights, slope, prior))))

    def _fit(self, slopes: Floats, middles: Floats) -> tuple[Floats, Floats]:
        """Each curve's prior, and its log-likelihood with a reward for rising in a valley."""
        used = (self.labelled > 0) | (self.unlabelled > 0)
        posteriors, labelled = (
            expit(slopes[..., None] * (self.bins[used] - middles[..., None])),
            self.labelled[used],
        )
        priors = np.maximum(posteriors @ self.unlabelled[used], 1e-300)
        densities = (1 - STRAYS) * posteriors[..., labelled > 0] / priors[..., None] + STRAYS
        likelihood = np.log(densities) @ labelled[labelled > 0]
        return priors, likelihood + self._reward(slopes, middles) - np.log(np.maximum(slopes / STEEP, 1))

    def _reward(self, slopes: Floats, middles: Floats) -> Floats:
        depths = np.interp(middles, self.bins, self.valleys)
        return np.asarray(VALLEY * depths**2 * slopes / (slopes + STEEP))


def _valleys(scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """A grid of scores, and at each the log of how much denser the rows are on both sides of it.

    Ranks cannot see a gap between two clusters, which tells more about the boundary than a few labels do.
    """
    spread = np.sqrt(np.cov(scores, aweights=weights, ddof=0)) or 1.0
    steps = np.arange(-SCORE_RANGE, SCORE_RANGE, VALLEY_WIDTH / 4)
    counts, edges = np.histogram(
        (scores - np.average(scores, weights=weights)) / spread, steps, weights=weights
    )
    # About the rows within a width, and a few more, so that a hole among stray rows is no valley.
    counts = 10 * gaussian_filter1d(counts, 4) + 3
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return np.average(scores, weights=weights) + spread * (edges[1:] + edges[:-1]) / 2, np.log(peaks / counts)


def _posterior_mass(priors: Floats, fit: Floats) -> Floats:
    """Each curve's likelihood, times the range of priors that it stands for."""
    return np.asarray(np.exp(fit - fit.max()) * (np.abs(np.gradient(priors, axis=1)) + 1e-300))


def _middle(z: Floats, weights: Floats, slope: float, prior: float) -> float:
    """Where a curve must pass ½ for its mean to be `prior`."""
    offset = np.log((1 - prior) / prior) / slope
    lowest, highest = z.min() + offset - 1, z.max() + offset + 1
    return float(brentq(lambda middle: weights @ expit(slope * (z - middle)) - prior, lowest, highest))
