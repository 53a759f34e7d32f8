"""The first stage of tuning: compare bases by how well the squared model ranks held-out positives.

The squared model needs one Gram matrix a fold for all penalties. It is posed as labelled against unlabelled
rows, with equal weight on both. That ranks as the true classes would, needs no prior, and is steadier than
the PU risk, which rewards a labelled row's score without limit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import pu_models as pm

from ..problem.arrays import Floats
from .basis import Basis, column_variances, heavy_tails, kernel_basis, natural_gamma, tamed
from .checks import is_auto
from .crossfit import CrossFitter, Path
from .rows import take
from .sample import Sample, share_below

FOLDS = 5
CENTERS = 200
WIDTHS = (0.5, 2.0, 8.0, 32.0)  # times the natural gamma; past the second, only while the last is the best
PENALTIES = np.geomspace(0.06, 2e-4, 5)  # times the basis's total variance
LINEAR_COLUMNS = 500  # A wider table is left to the broad bumps, whose Gram matrix is smaller.
UNEVEN_SCALES = 5  # the largest standard deviation over the lower quartile
PATIENCE = 1.2  # A candidate this many standard errors behind the best has 1/e of its vote.


@dataclass(frozen=True)
class Candidate:
    """A basis and a penalty, with each row's out-of-fold score, at variance 1, and their risk."""

    basis: Basis
    lam: float
    scores: Floats
    risk: float
    noise: float


@dataclass(frozen=True)
class Screening:
    """The best candidate of the basis with the most votes, and all candidates' scores, averaged by vote.

    With few positives many candidates are within the noise of the best, and their mean beats any one.
    """

    best: Candidate
    scores: Floats


def screen(
    fitter: CrossFitter, kernel: str, gamma: Any, n_centers: int, *, rescale: bool = True
) -> Screening:
    """Try the bases that `kernel` and `gamma` leave open; with `rescale`, on evened columns too."""
    sample, trial = fitter.sample, _Trial(fitter)
    narrow, variances = sample.X.shape[1] <= LINEAR_COLUMNS, column_variances(sample.X, sample.weights)
    uneven = rescale and _uneven(variances)
    if kernel == "linear" or (kernel == "auto" and narrow):
        # Unlike a distance, a linear score loses nothing when its columns are standardised.
        trial.add(Basis(scale=_deviations(variances) if uneven else None))
    if kernel != "linear":
        tails = heavy_tails(sample.X) if rescale and narrow else None
        if uneven or tails is not None:
            evened = _deviations(column_variances(tamed(sample.X, tails), sample.weights))
            _try_widths(
                trial, Basis(None, natural_gamma(np.sign(variances)), evened, tails), WIDTHS, n_centers
            )
        if is_auto(gamma):
            _try_widths(trial, Basis(gamma=natural_gamma(variances)), WIDTHS, n_centers)
        else:
            _try_widths(trial, Basis(gamma=float(gamma)), [1.0], n_centers)
    return trial.outcome()


def _try_widths(trial: "_Trial", shape: Basis, factors: Sequence[float], n_centers: int) -> None:
    sample = trial.fitter.sample
    # Chosen blind to the labels: a held-out positive must be no likelier a centre than a hidden one.
    centers = take(sample.X, np.arange(min(CENTERS, n_centers, len(sample.rows))))
    for tried, factor in enumerate(factors, start=1):
        basis = kernel_basis(centers, replace(shape, gamma=factor * (shape.gamma or 1.0)))
        if not trial.add(basis) and tried >= 2:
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

    def add(self, basis: Basis) -> bool:
        """Try a basis, and say whether it is the best so far."""
        sample = self.fitter.sample
        phi = basis.features(sample.X)
        lams = _penalties(basis, column_variances(phi, sample.weights))
        path = Path(basis, "squared", lams, sample.positive_weights, sample.unlabelled_weights, 0.5)
        stage = "trying a linear basis" if basis.gamma is None else f"trying gamma={basis.gamma:.3g}"
        scores, failure = self.fitter.scores(stage, path, phi, sample.folds(FOLDS))
        self.failure = self.failure or failure
        for lam, column in zip(lams, scores.T, strict=True):
            if not np.isnan(column).any():
                standard = (column - column.mean()) / (column.std() or 1.0)
                self.candidates.append(Candidate(basis, float(lam), standard, *_ranking_risk(column, sample)))
        self.candidates.sort(key=lambda candidate: candidate.risk)
        return bool(self.candidates) and self.candidates[0].basis is basis

    def outcome(self) -> Screening:
        if self.failure and not self.candidates:
            raise self.failure
        risks = np.array([each.risk for each in self.candidates])
        votes = np.exp((risks[0] - risks) / (PATIENCE * self.candidates[0].noise))
        best = max(
            self.candidates, key=lambda one: votes @ [one.basis is each.basis for each in self.candidates]
        )
        return Screening(best, np.average([each.scores for each in self.candidates], axis=0, weights=votes))


def _penalties(basis: Basis, variances: Floats) -> Floats:
    lams = PENALTIES * (variances.sum() or 1.0)
    if basis.centers is not None or not variances.any():
        return lams
    # Raw columns can differ by many powers of ten, and one counts only at a penalty below its variance.
    lowest = max(min(lams[-1], variances[variances > 0].min() / 10), lams[0] * 1e-12)
    return np.geomspace(lams[0], lowest, max(len(lams), int(np.log10(lams[0] / lowest)) + 1))


def _ranking_risk(scores: Floats, sample: Sample) -> tuple[float, float]:
    """``−mean_P log(rank)``, and its standard error.

    It is the zero-one PU risk summed over thresholds, less what all candidates share. The threshold above a
    share t of the rows has weight 1/t, so that a positive ranked last costs most.
    """
    weights = sample.weights[sample.labelled]
    losses = -np.log(share_below(scores, sample.weights)[sample.labelled])
    risk = np.average(losses, weights=weights)
    # One imagined positive of no loss keeps the error above zero.
    return float(risk), float(np.sqrt(weights @ (losses - risk) ** 2 + risk**2) / weights.sum())
