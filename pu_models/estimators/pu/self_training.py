"""Self-training: the final model learns from each unlabelled row's out-of-fold probability of being positive.

The PU risk is a difference of two samples' means, which a flexible model drives below zero by fitting their
noise. With a posterior for each row the risk is a supervised one, and the hidden positives help to place the
boundary. The posteriors have errors of their own, so the plain PU risk takes over as labels become plentiful.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ...problem.arrays import Floats, Indices
from ..basis import Basis
from .basis_selection import FEW_LABELS, PENALTIES
from .crossfit import TRAINING_UNLABELLED, CrossFitter, Path
from .prior import MANY_LABELS
from .sample import Sample, Sides, as_counts
from .stacking import Blend

PLENTY = 2_000  # labelled rows, at which the pseudo-labels and the plain risk count the same
# The penalty at one row, over the basis's total variance and the smaller class's share, which a margin's loss
# scales with. The noise that it holds back shrinks with the root of the number of rows.
TYPICAL_PENALTY = 0.06
LOGISTIC_PENALTY = 0.5  # times that, since the logistic loss wants larger scores
LEAST_CHANCE = 1e-4  # A smaller one changes no fit, and adds a row to the model that is hard to certify.
NEGLIGIBLE = 1e-6  # A row is never taken to be surer than this, so that each class has weight in each fold.


@dataclass(frozen=True)
class PseudoLabels:
    """A sample, each row's chance of being positive by its scores, and the prior."""

    sample: Sample
    chances: Floats
    prior: float

    @property
    def posteriors(self) -> Floats:
        """The chances, but for the rows whose class is known."""
        sample = self.sample
        return np.where(sample.labelled, 1.0, np.where(sample.reviewed, sample.verdicts, self.chances))

    @property
    def positives(self) -> Floats:
        return self.sample.weights * np.where(self.posteriors < LEAST_CHANCE, 0, self.posteriors)

    @property
    def negatives(self) -> Floats:
        return self.sample.unlabelled_weights * np.maximum(1 - self.posteriors, NEGLIGIBLE)

    @property
    def even_prior(self) -> float:
        """The prior to train at: halfway to ½ in log-odds.

        At the true prior, a margin loss answers a rare class that overlaps the other with a constant score,
        which ranks nothing. The threshold is put right afterwards.
        """
        return float(expit(logit(self.prior) / 2))

    def size(self, plain: Sides) -> float:
        """About how many rows the problem of `sides` learns from."""
        share, everything = _pseudo_share(plain), len(plain.positive) + len(plain.unlabelled)
        return float(1 / (share / self.sample.weights.sum() + (1 - share) / everything))

    def sides(self, plain: Sides) -> Sides:
        """The problem whose risk is a weighted mean of the pseudo-labels' and the `plain` one's."""
        share, rows = _pseudo_share(plain), self.sample.rows
        supervised = Sides.of_classes(self.positives, self.negatives, self.even_prior)
        labelled = plain.positive_weights / plain.positive_weights.sum()
        unlabelled = plain.unlabelled_weights / plain.unlabelled_weights.sum()
        # Mixing labelled rows into the unlabelled raises the plain problem's prior. Nothing can lower it.
        raised = max(self.even_prior, self.prior)
        mixed = (raised - self.prior) / (1 - self.prior)
        positive = _add(
            (rows[supervised.positive], share * supervised.prior * supervised.positive_weights),
            (plain.positive, (1 - share) * raised * labelled),
        )
        mixture = _add(
            (rows[supervised.unlabelled], share * supervised.unlabelled_weights),
            (plain.positive, (1 - share) * mixed * labelled),
            (plain.unlabelled, (1 - share) * (1 - mixed) * unlabelled),
        )
        return Sides(*positive, *mixture, float(positive[1].sum()))


def graded_loss(teacher: Blend, sample: Sample) -> str:
    """A loss without kinks, on which the optimum would put many rows at one score.

    Least squares places the boundary with less noise than the logistic loss, and in one step. But far rows
    bias a linear score, which tells once labels are many, and a handful of labels leave it nearly flat.
    """
    most = np.inf if teacher.heaviest().score.gaussians else MANY_LABELS
    return "squared" if FEW_LABELS <= sample.evidence < most else "logistic"


def typical_penalty(teacher: Blend, loss: Any, pseudo: PseudoLabels) -> float:
    """The penalty at one row, for the teacher's heaviest basis. The risk is flat far around it."""
    best, sample, prior = teacher.heaviest(), pseudo.sample, pseudo.even_prior
    basis = best.basis or Basis()
    variance = basis.total_variance(basis.variances(basis.features(sample.X), sample.weights))
    # Among raw columns in many units, only those count that the teacher's penalty let through.
    typical = TYPICAL_PENALTY * min(variance, best.lam / PENALTIES[-1]) * min(prior, 1 - prior)
    return typical * (LOGISTIC_PENALTY if loss == "logistic" else 1)


def held_out_scores(
    fitter: CrossFitter, teacher: Blend, loss: Any, pseudo: PseudoLabels, penalty: float
) -> Floats:
    """Those of the self-trained model, whose teachers have not seen the held-out fold either."""
    sample, basis, order = fitter.sample, teacher.heaviest().basis or Basis(), np.argsort(teacher.held_out)
    curve = teacher.held_out[order], pseudo.chances[order]
    lessons = [replace(pseudo, chances=np.interp(scores, *curve)) for scores in teacher.by_fold.T]
    size = min(sample.weights.sum(), TRAINING_UNLABELLED + sample.positive_weights.sum())
    path = Path(basis, loss, np.array([penalty / np.sqrt(size)]), pseudo.even_prior)
    classes = [(each.positives, each.negatives) for each in lessons]
    members, failure = fitter.members("cross-validating", path, basis.features(sample.X), classes)
    if failure:
        raise failure
    return members[0].held_out


def _pseudo_share(plain: Sides) -> float:
    return float(PLENTY / (PLENTY + as_counts(plain.positive_weights).sum()))


def _add(*parts: tuple[Indices, Floats]) -> tuple[Indices, Floats]:
    """The rows of any part, in rising order, and the total weight of each."""
    rows, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
    distinct, place = np.unique(rows[weights > 0], return_inverse=True)
    return distinct, np.bincount(place, weights[weights > 0]).astype(np.float64)
