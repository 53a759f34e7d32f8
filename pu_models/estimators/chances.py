"""The chance that a row is positive, as a logistic curve in the normal score of its out-of-fold rank.

If a row with normal score z is positive with chance ``c(z) = σ(slope·(z − middle))``, the prior is
``mean_U c``, and the labelled rows are drawn from the unlabelled rows' distribution with weights ``c/prior``.
That gives each curve a likelihood, without a single known negative.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from ..problem.arrays import Floats
from .sample import Sample, share_below

SLOPES = np.geomspace(0.25, 100, 24)
STEEP = 12  # Steeper curves are all nearly the same step, and share one part of the belief.
# Below this slope, a flatter curve with a smaller prior fits the same rows: the prior cannot be told.
LEAST_TELLING_SLOPE = 1.5
LEAST_EVIDENCE = 3.0  # the log-likelihood over that of labels drawn blindly
TAIL = 0.01  # less than 2.5%, because the ranking was chosen on the same rows
MIDDLES = 200
BINS = 400
STRAYS = 0.005  # the share of labelled rows that may lie anywhere, so that one wrong label decides nothing


class Curves:
    """The curves that could lie behind a sample's out-of-fold scores."""

    def __init__(self, scores: Floats, sample: Sample) -> None:
        self.weights = sample.unlabelled_weights / sample.unlabelled_weights.sum()
        z = ndtri(np.clip(share_below(scores, sample.weights), 1e-6, 1 - 1e-6))
        z -= self.weights @ z
        self.z: Floats = z / max(np.sqrt(self.weights @ z**2), 0.1)
        self.unlabelled, edges = np.histogram(self.z, BINS, weights=self.weights)
        self.labelled, _ = np.histogram(self.z, edges, weights=sample.positive_weights)
        self.bins = (edges[1:] + edges[:-1]) / 2

    def prior(self) -> tuple[float, float, float]:
        """The prior's posterior mean and interval, when all priors were equally likely beforehand.

        The mean trusts that the top rows are purely positive. The interval's lower end does not.
        """
        middles = np.linspace(self.bins[0] - 1, self.bins[-1] + 1, MIDDLES)
        priors, fit = self._fit(SLOPES[:, None], middles)
        belief = _belief(priors, fit)
        telling = SLOPES >= LEAST_TELLING_SLOPE
        trusting = _belief(priors[telling], fit[telling])
        mean = float(np.average(priors[telling], weights=trusting))
        if fit.max() < LEAST_EVIDENCE:  # The labelled rows do not stand out, which any prior explains.
            return mean, 0.0, 1.0
        low = np.quantile(priors.ravel(), TAIL, weights=belief.ravel(), method="inverted_cdf")
        high = np.quantile(priors[telling].ravel(), 1 - TAIL, weights=trusting.ravel(), method="inverted_cdf")
        return mean, float(low), float(high)

    def chances(self, prior: float) -> Floats:
        """Each row's chance of being positive. Over the unlabelled rows they average to `prior`."""
        middles = np.array([_middle(self.bins, self.unlabelled, slope, prior) for slope in SLOPES])
        _, fit = self._fit(SLOPES, middles)
        slope = np.exp(np.average(np.log(SLOPES), weights=np.exp(fit - fit.max())))
        return np.asarray(expit(slope * (self.z - _middle(self.z, self.weights, slope, prior))))

    def _fit(self, slopes: Floats, middles: Floats) -> tuple[Floats, Floats]:
        """Each curve's prior and log-likelihood, less a charge for being steep."""
        chances = expit(slopes[..., None] * (self.bins - middles[..., None]))
        priors = np.maximum(chances @ self.unlabelled, 1e-300)
        likelihood = np.log((1 - STRAYS) * chances / priors[..., None] + STRAYS) @ self.labelled
        return priors, likelihood - np.log(np.maximum(slopes / STEEP, 1))


def _belief(priors: Floats, fit: Floats) -> Floats:
    """Each curve's likelihood, times the range of priors that it stands for."""
    return np.asarray(np.exp(fit - fit.max()) * (np.abs(np.gradient(priors, axis=1)) + 1e-300))


def _middle(z: Floats, weights: Floats, slope: float, prior: float) -> float:
    """Where a curve must pass ½ for its mean to be `prior`."""
    offset = np.log((1 - prior) / prior) / slope
    lowest, highest = z.min() + offset - 1, z.max() + offset + 1
    return float(brentq(lambda middle: weights @ expit(slope * (z - middle)) - prior, lowest, highest))
