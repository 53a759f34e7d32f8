"""The two sides of a PU problem, its Pyomo model, and the bounded sample that tuning works on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite

import pu_models as pm

from ...problem.arrays import Floats, Indices
from ..fitting import Model
from ..rows import Mask, Table, gather, row_keys, take, thin

MODELS: dict[str, Callable[..., Model]] = {
    "double_hinge": pm.pu_double_hinge,
    "squared": pm.pu_squared,
    "logistic": pm.pu_logistic,
    "hinge": pm.pu_hinge,
    "ramp": pm.pu_ramp,
}

SAMPLE_POSITIVES = 3_000
SAMPLE_UNLABELLED = 20_000
MOST_COPIES = 20  # of one record


@dataclass(frozen=True)
class Sides:
    """A PU problem: the positive and the unlabelled rows, their weights, and the prior.

    A row may be on both sides.
    """

    positive: Indices
    positive_weights: Floats
    unlabelled: Indices
    unlabelled_weights: Floats
    prior: float = 0.5

    @classmethod
    def of_classes(cls, positives: Floats, negatives: Floats, prior: float) -> "Sides":
        """The problem whose risk is the supervised one (claim PU-2), from each row's weight in each class."""
        positives = positives / positives.sum()
        mixture = prior * positives + (1 - prior) * negatives / negatives.sum()
        positive, unlabelled = np.flatnonzero(positives), np.flatnonzero(mixture)
        return cls(positive, positives[positive], unlabelled, mixture[unlabelled], prior)

    @property
    def stacked(self) -> Indices:
        return np.concatenate([self.positive, self.unlabelled])

    def model(self, phi: Table, loss: Any, lam: float, **settings: Any) -> Model:
        """The PU model on `phi`, the basis at the `stacked` rows, with further `settings` of its builder."""
        count = len(self.positive)
        settings |= {"weights_p": self.positive_weights, "weights_u": self.unlabelled_weights}
        return builder(loss)(phi[:count], phi[count:], prior=self.prior, lam=lam, **settings)


def builder(loss: Any) -> Callable[..., Model]:
    """The builder for a loss's name, or for a loss object."""
    if isinstance(loss, str):
        return MODELS[loss]
    # By its kinks, since `clone` and `load` make copies.
    hinge = loss.kinks == pm.losses.hinge.kinks and loss.value(np.ones(1)) == 0
    return pm.pu_hinge if hinge else partial(pm.pu_model, loss)


@dataclass(frozen=True)
class Sample:
    """Rows in memory, in a random order, with their positions in the whole table.

    The weights of the labelled rows add up to their effective number, and so do those of the others.
    """

    X: Table
    rows: Indices
    labelled: Mask
    weights: Floats

    @property
    def positive_weights(self) -> Floats:
        return self.weights * self.labelled

    @property
    def unlabelled_weights(self) -> Floats:
        return self.weights * ~self.labelled

    def folds(self, count: int) -> Indices:
        """Each row's fold. Every fold has rows of both kinds, so there may be fewer than `count`."""
        count = min(count, int(self.labelled.sum()), int((~self.labelled).sum()))
        place = np.where(self.labelled, np.cumsum(self.labelled), np.cumsum(~self.labelled))
        return place % count


def split_sides(labelled: Mask, weights: Floats, limit: int | None, random: np.random.Generator) -> Sides:
    """The labelled and the unlabelled rows that have weight; at most `limit` of each."""
    positive, unlabelled = (
        thin(np.flatnonzero(side & (weights > 0)), limit, random) for side in (labelled, ~labelled)
    )
    if not (len(positive) and len(unlabelled)):
        raise pm.ModelError("Only one class has rows of positive sample_weight. Give weight to both.")
    return Sides(positive, weights[positive], unlabelled, weights[unlabelled])


def draw_sample(X: Table, sides: Sides, weights: Floats, random: np.random.Generator) -> Sample:
    positive, unlabelled = sides.positive, sides.unlabelled
    if min(len(positive), len(unlabelled)) < 2:
        raise pm.ModelError(
            f"y has {len(positive)} labelled and {len(unlabelled)} unlabelled rows. Tuning cannot "
            "work with 1 sample of a kind. Pass more, or give prior, lam, kernel and gamma."
        )
    drawn = thin(positive, SAMPLE_POSITIVES, random), thin(unlabelled, SAMPLE_UNLABELLED, random)
    rows = np.sort(np.concatenate(drawn))  # Dask reads sorted rows in one pass.
    order = random.permutation(len(rows))
    table, rows = gather(take(X, rows))[order], rows[order]
    assert_all_finite(table, input_name="X")
    labelled = np.isin(rows, drawn[0])
    kept, record = np.unique(_originals(table, labelled), return_inverse=True)
    totals, labelled = np.bincount(record, weights[rows]).astype(np.float64), labelled[kept]
    for side in (labelled, ~labelled):
        totals[side] = as_counts(totals[side])
    return Sample(take(table, kept), rows[kept], labelled, totals)


def _originals(X: Table, labelled: Mask) -> Indices:
    """For each row, the first copy of the same record.

    A held-out row is recognised by its copy in another fold, so that memorising wins and the prior comes out
    near zero. But where columns take few values, equal rows are different cases, and each is evidence. That
    shows in labelled rows that equal unlabelled ones, and in values that are very common.
    """
    _, first, value, counts = np.unique(
        row_keys(X), return_index=True, return_inverse=True, return_counts=True
    )
    marked, own = np.bincount(value, labelled), np.arange(len(value))
    mixed = (marked > 0) & (marked < counts)
    originals = np.where((mixed | (counts > MOST_COPIES))[value], own, first[value])
    left = np.bincount(labelled[originals == own], minlength=2)
    return own if mixed[value[labelled]].mean() > 0.5 or left.min() < 2 else originals


def as_counts(weights: Floats) -> Floats:
    """The weights, scaled to add up to the number of equally weighted rows that would be as informative."""
    relative = weights / weights.max()
    counts: Floats = relative * relative.sum() / (relative @ relative)
    return counts


def share_below(scores: Floats, weights: Floats) -> Floats:
    """For each score, the share of the weight on lower scores, with ties counted half."""
    _, level = np.unique(scores, return_inverse=True)
    mass = np.bincount(level, weights) / weights.sum()
    shares: Floats = (np.cumsum(mass) - mass / 2)[level]
    return shares
