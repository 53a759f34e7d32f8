"""The first stage of tuning: compare bases by how well the squared model ranks held-out positives.

The squared model needs one Gram matrix a fold for all penalties. It is posed as labelled against unlabelled
rows, with equal weight on both. That ranks as the true classes would, needs no prior, and is steadier than
the PU risk, which rewards a labelled row's score without limit.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

import pu_models as pm

from ...problem.arrays import Floats
from ..basis import (
    Basis,
    column_variances,
    compress_tails,
    heavy_tails,
    kernel_basis,
    linear_basis,
    natural_gamma,
)
from ..checks import is_auto
from ..rows import take
from .crossfit import CrossFitter, Path
from .prior_posterior import PriorPosterior
from .sample import share_below

FOLDS = 5
CENTERS = 200
# Times the natural gamma, and each one's handicap. Past the second, only while the last is the best.
WIDTHS = {0.5: 0.0, 2.0: 0.5, 8.0: 2.0, 32.0: 3.0}
PENALTIES = np.geomspace(0.06, 2e-4, 5)  # times the basis's total variance
LINEAR_COLUMNS = 500  # A wider table is left to the broad Gaussians, whose Gram matrix is smaller.
UNEVEN_SCALES = 5  # the largest standard deviation over the lower quartile
LARGE_VARIANCE = 1e6  # Columns in larger units than this slow a linear model's solver down.
SURE_SHARE = 0.8  # of the prior: the top share of the rows, within which the order does not matter
PATIENCE = 1.2  # A candidate this many standard errors behind the best has 1/e of its vote.


@dataclass(frozen=True)
class Candidate:
    """A basis and a penalty, with each row's out-of-fold score, at variance 1, and the labelled rows' ranks.

    The `handicap` is minus the log of its vote before any data. It makes smooth scores win among few labels.
    """

    basis: Basis
    lam: float
    handicap: float
    scores: Floats
    ranks: Floats


@dataclass(frozen=True)
class BasisSelection:
    """The best candidate of the basis with the most votes, and all candidates' scores, averaged by vote.

    With few positives many candidates are within the noise of the best, and their mean beats any one.
    """

    best: Candidate
    scores: Floats


def select_basis(
    fitter: CrossFitter, kernel: str, gamma: Any, n_centers: int, *, rescale: bool = True
) -> BasisSelection:
    """Try the bases that `kernel` and `gamma` leave open; with `rescale`, on evened columns too."""
    sample, trial = fitter.sample, _Trial(fitter)
    narrow, variances = sample.X.shape[1] <= LINEAR_COLUMNS, column_variances(sample.X, sample.weights)
    uneven = rescale and _uneven(variances)
    if kernel == "linear" or (kernel == "auto" and narrow):
        # Unlike a distance, a linear score loses nothing when its columns are standardised.
        standardise = uneven or (rescale and variances.max() > LARGE_VARIANCE)
        basis = linear_basis(sample.X)
        trial.add(Basis(shift=basis.shift, scale=_deviations(variances)) if standardise else basis)
    if kernel != "linear":
        tails = heavy_tails(sample.X) if rescale and narrow else None
        if uneven or tails is not None:
            evened = _deviations(column_variances(compress_tails(sample.X, tails), sample.weights))
            _try_widths(
                trial, Basis(None, natural_gamma(np.sign(variances)), evened, tails), WIDTHS, n_centers
            )
        if is_auto(gamma):
            _try_widths(trial, Basis(gamma=natural_gamma(variances)), WIDTHS, n_centers)
        else:
            _try_widths(trial, Basis(gamma=float(gamma)), {1.0: 0.0}, n_centers)
    return trial.outcome()


def _try_widths(trial: "_Trial", shape: Basis, widths: dict[float, float], n_centers: int) -> None:
    sample = trial.fitter.sample
    # Chosen blind to the labels: a held-out positive must be no likelier a centre than a hidden one.
    centers = take(sample.X, np.arange(min(CENTERS, n_centers, len(sample.rows))))
    for tried, (factor, handicap) in enumerate(widths.items(), start=1):
        basis = kernel_basis(centers, replace(shape, gamma=factor * (shape.gamma or 1.0)))
        if not trial.add(basis, handicap) and tried >= 2:
            break


def _uneven(variances: Floats) -> bool:
    """Whether a few columns would drown the others."""
    varying = variances[variances > 0]
    return bool(
        len(varying) and varying.max() > UNEVEN_SCALES**2 * np.quantile(varying, 0.25, method="lower")
    )


def _deviations(variances: Floats) -> Floats:
    return np.sqrt(np.where(variances > 0, variances, 1.0))


class _Trial:
    def __init__(self, fitter: CrossFitter) -> None:
        self.fitter = fitter
        self.candidates: list[Candidate] = []
        self.failure: pm.NotSolvedError | None = None

    def add(self, basis: Basis, handicap: float = 0.0) -> bool:
        """Try a basis, and say whether it is the best so far."""
        sample = self.fitter.sample
        phi = basis.features(sample.X)
        lams = _penalties(basis, basis.variances(phi, sample.weights))
        path = Path(basis, "squared", lams, sample.positive_weights, sample.unlabelled_weights, 0.5)
        stage = "trying a linear basis" if basis.gamma is None else f"trying gamma={basis.gamma:.3g}"
        scores, failure = self.fitter.scores(stage, path, phi, sample.folds(FOLDS))
        self.failure = self.failure or failure
        handicaps = handicap + np.linspace(-0.5, 1.5, len(lams)).clip(0)
        for lam, extra, column in zip(lams, handicaps, scores.T, strict=True):
            if not np.isnan(column).any():
                standard = (column - column.mean()) / (column.std() or 1.0)
                ranks = share_below(column, sample.weights)[sample.labelled]
                self.candidates.append(Candidate(basis, float(lam), extra, standard, ranks))
        return bool(self.candidates) and self.candidates[self._votes(1).argmax()].basis is basis

    def outcome(self) -> BasisSelection:
        if self.failure and not self.candidates:
            raise self.failure
        candidates = self.candidates
        scores = np.array([each.scores for each in candidates])
        # Vote twice: once a rough prior is known, the order among the surest positives is known to be luck.
        prior, _, _ = PriorPosterior(self._votes(1) @ scores, self.fitter.sample).prior()
        votes = self._votes(1 - SURE_SHARE * prior)
        by_basis = np.array([[one.basis is each.basis for each in candidates] for one in candidates]) @ votes
        return BasisSelection(candidates[np.lexsort((votes, by_basis))[-1]], votes @ scores)

    def _votes(self, highest: float) -> Floats:
        """Shares that fall with the risk ``−mean_P log(rank)``, in which no rank counts above `highest`.

        That is the zero-one PU risk summed over thresholds, less what all candidates share. The threshold
        above a share t of the rows has weight 1/t, so that a positive ranked last costs most.
        """
        weights = self.fitter.sample.weights[self.fitter.sample.labelled]
        losses = -np.log(np.minimum([each.ranks for each in self.candidates], highest))
        risks = losses @ weights / weights.sum()
        best = risks.argmin()
        # One imagined positive of no loss keeps the standard error above zero.
        noise = np.sqrt(weights @ (losses[best] - risks[best]) ** 2 + risks[best] ** 2) / weights.sum()
        return np.asarray(softmax(-risks / (PATIENCE * noise) - [each.handicap for each in self.candidates]))


def _penalties(basis: Basis, variances: Floats) -> Floats:
    lams = PENALTIES * basis.total_variance(variances)
    if basis.centers is not None or not variances.any():
        return lams
    # Raw columns can differ by many powers of ten, and one counts only at a penalty below its variance.
    lowest = max(min(lams[-1], variances[variances > 0].min() / 10), lams[0] * 1e-12)
    return np.geomspace(lams[0], lowest, max(len(lams), int(np.log10(lams[0] / lowest)) + 1))
