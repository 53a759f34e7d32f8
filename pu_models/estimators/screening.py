"""The first stage of tuning: compare bases by how well the squared model ranks held-out positives.

The squared model needs one Gram matrix a fold for all penalties, and ranks alike at any prior.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

import pu_models as pm

from ..problem.arrays import Floats
from .basis import Basis, column_variances, kernel_basis, natural_gamma
from .checks import is_auto
from .crossfit import CrossFitter, Path
from .rows import take
from .sample import Sample, share_below

FOLDS = 5
CENTERS = 250
WIDTHS = (
    0.5,
    2.0,
    8.0,
    32.0,
)  # times the natural gamma; past the second, only while the last one is the best
PENALTIES = np.geomspace(0.1, 3e-4, 6)  # times the basis's total variance
LINEAR_COLUMNS = 500  # A wider table is left to the broad bumps, whose Gram matrix is smaller.
UNEVEN_SCALES = 5  # the largest standard deviation over the lower quartile
VOTERS = 5


@dataclass(frozen=True)
class Candidate:
    """A basis and a penalty, with the out-of-fold rank of each row of the sample."""

    basis: Basis
    lam: float
    ranks: Floats
    risk: float


@dataclass(frozen=True)
class Screening:
    """The best candidate, and each row's mean rank under the best few, which is steadier than under one."""

    best: Candidate
    ranks: Floats


def screen(fitter: CrossFitter, kernel: str, gamma: Any, n_centers: int) -> Screening:
    sample = fitter.sample
    variances = column_variances(sample.X, sample.weights)
    trial = _Trial(fitter)
    for scale in _scales(variances) if kernel == "auto" and is_auto(gamma) else [None]:
        if kernel == "linear" or (kernel == "auto" and len(variances) <= LINEAR_COLUMNS):
            trial.add(Basis(scale=scale))
        if kernel != "linear":
            # Chosen blind to the labels: a held-out positive must be no likelier a centre than a hidden one.
            centers = take(sample.X, np.arange(min(CENTERS, n_centers, len(sample.rows))))
            natural = natural_gamma(variances if scale is None else variances / scale**2)
            widths = [natural * factor for factor in WIDTHS] if is_auto(gamma) else [float(gamma)]
            for tried, width in enumerate(widths, start=1):
                if not trial.add(kernel_basis(centers, width, scale)) and tried >= 2:
                    break
    return trial.outcome()


def _scales(variances: Floats) -> list[Floats | None]:
    """The raw columns and, if a few of them would drown the others, the standardised ones."""
    varying = variances[variances > 0]
    if not len(varying) or varying.max() <= UNEVEN_SCALES**2 * np.quantile(varying, 0.25, method="lower"):
        return [None]
    return [np.sqrt(np.where(variances > 0, variances, 1.0)), None]


class _Trial:
    def __init__(self, fitter: CrossFitter) -> None:
        self.fitter = fitter
        self.candidates: list[Candidate] = []
        self.failure: pm.NotSolvedError | None = None

    def add(self, basis: Basis) -> bool:
        """Try a basis, and say whether it is the best so far."""
        sample = self.fitter.sample
        phi = basis.features(sample.X)
        path = Path(basis, "squared", 0.5, _penalties(basis, column_variances(phi, sample.weights)))
        stage = "trying a linear basis" if basis.gamma is None else f"trying gamma={basis.gamma:.3g}"
        scores, failure = self.fitter.scores(stage, path, phi, sample.folds(FOLDS), sample.positive_weights)
        self.failure = self.failure or failure
        for lam, column in zip(path.lams, scores.T, strict=True):
            if not np.isnan(column).any():
                ranks = share_below(column, sample.weights)
                self.candidates.append(Candidate(basis, float(lam), ranks, _ranking_risk(ranks, sample)))
        self.candidates = sorted(self.candidates, key=lambda candidate: candidate.risk)[:VOTERS]
        return bool(self.candidates) and self.candidates[0].basis is basis

    def outcome(self) -> Screening:
        if self.failure and not self.candidates:
            raise self.failure
        return Screening(self.candidates[0], np.mean([each.ranks for each in self.candidates], axis=0))


def _penalties(basis: Basis, variances: Floats) -> Floats:
    lams = PENALTIES * (variances.sum() or 1.0)
    if basis.centers is not None or not variances.any():
        return lams
    # Raw columns can differ by many powers of ten, and one counts only at a penalty below its variance.
    lowest = max(min(lams[-1], variances[variances > 0].min() / 10), lams[0] * 1e-12)
    return np.geomspace(lams[0], lowest, max(len(lams), int(np.log10(lams[0] / lowest)) + 1))


def _ranking_risk(ranks: Floats, sample: Sample) -> float:
    """``−mean_P log(rank)``: the zero-one PU risk summed over thresholds, less what all candidates share.

    The threshold above a share t of the rows has weight 1/t, so that a positive ranked last costs most.
    """
    return float(-np.average(np.log(ranks), weights=sample.positive_weights))
