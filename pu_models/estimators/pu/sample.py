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

FOLDS = 5
SAMPLE_POSITIVES = 5_000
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
    def of_classes(cls, positives: Floats, negatives: Floats) -> "Sides":
        """The problem whose risk is the supervised one (claim PU-2), with equal weight on the two classes."""
        positives = positives / positives.sum()
        mixture = (positives + negatives / negatives.sum()) / 2
        positive, unlabelled = np.flatnonzero(positives), np.flatnonzero(mixture)
        return cls(positive, positives[positive], unlabelled, mixture[unlabelled])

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

    The `weights` of the labelled rows add up to their effective number, and so do those of the others.
    `positives` and `negatives` are the weights with which models learn a row as the one or the other.
    """

    X: Table
    rows: Indices
    labelled: Mask
    weights: Floats
    positives: Floats
    negatives: Floats
    verdicts: Floats  # 1 if confirmed, 0 if rejected, NaN if not reviewed
    chances: Floats  # of a row that was drawn for review at random, else NaN
    groups: Indices
    folds: Indices
    # The table's rows that were drawn, and the place here of each one's record.
    copies: tuple[Indices, Indices]

    @property
    def positive_weights(self) -> Floats:
        return self.weights * self.labelled

    @property
    def unlabelled_weights(self) -> Floats:
        return self.weights * ~self.labelled

    @property
    def reviewed(self) -> Mask:
        return ~np.isnan(self.verdicts)

    @property
    def drawn(self) -> Mask:
        """The reviewed rows that stand for others too."""
        return self.reviewed & (self.chances < 1)

    @property
    def evidence(self) -> float:
        """The effective number of known positives."""
        return float(self.positive_weights.sum() + np.nansum(self.verdicts))


def split_sides(labelled: Mask, weights: Floats, limit: int | None, random: np.random.Generator) -> Sides:
    """The labelled and the unlabelled rows that have weight; at most `limit` of each."""
    positive, unlabelled = (
        thin(np.flatnonzero(side & (weights > 0)), limit, random) for side in (labelled, ~labelled)
    )
    if not (len(positive) and len(unlabelled)):
        raise pm.ModelError("Only one class has rows of positive sample_weight. Give weight to both.")
    return Sides(positive, weights[positive], unlabelled, weights[unlabelled])


def draw_sample(
    X: Table,
    sides: Sides,
    weights: Floats,
    random: np.random.Generator,
    groups: Indices | None = None,
    review: tuple[Floats, Floats] | None = None,
) -> Sample:
    """Some rows of each side, and all that were reviewed. `review` has the verdicts and their chances."""
    positive, unlabelled = sides.positive, sides.unlabelled
    if min(len(positive), len(unlabelled)) < 2:
        raise pm.ModelError(
            f"y has {len(positive)} labelled and {len(unlabelled)} unlabelled rows. Tuning cannot "
            "work with 1 sample of a kind. Pass more, or give prior, lam, kernel and gamma."
        )
    verdicts, chances = review or np.broadcast_to(np.nan, (2, len(weights)))
    reviewed = np.flatnonzero(~np.isnan(verdicts) & (weights > 0))
    drawn = thin(positive, SAMPLE_POSITIVES, random), thin(unlabelled, SAMPLE_UNLABELLED, random)
    rows = np.union1d(np.concatenate(drawn), reviewed)  # Dask reads sorted rows in one pass.
    order = random.permutation(len(rows))
    table, rows = gather(take(X, rows))[order], rows[order]
    assert_all_finite(table, input_name="X")
    labelled, checked, shares = np.isin(rows, drawn[0]), np.isin(rows, reviewed), weights[rows]
    if checked.any():  # They keep their share of the side, though all were drawn.
        thinning = len(drawn[1]) / (np.count_nonzero(weights) - len(positive))
        shares = np.where(checked, thinning * shares, shares)

    originals = _originals(table, labelled)
    kept, record = np.unique(
        np.where(checked | checked[originals], np.arange(len(rows)), originals), return_inverse=True
    )
    totals, labelled = np.bincount(record, shares).astype(np.float64), labelled[kept]
    group = _renumbered((originals if groups is None else groups[rows])[kept])
    for side in (labelled, ~labelled):
        totals[side] = _as_counts(totals[side]) / _design_effect(labelled, group)
    classes, folds = (totals * labelled, totals * ~labelled), _folds(labelled, group)
    return Sample(
        take(table, kept),
        rows[kept],
        labelled,
        totals,
        *classes,
        verdicts[rows[kept]],
        chances[rows[kept]],
        group,
        folds,
        (rows, record),
    )


def group_numbers(groups: Any) -> Indices:
    """A number for each row's group. A row whose group is missing is one of its own."""
    keys = map(tuple, groups.tolist()) if groups.ndim > 1 else groups.tolist()
    numbers: dict[Any, int] = {}
    # NaN and NaT differ from themselves, and pandas's NA is not even unequal.
    keys = (key if key is not None and str(key == key) == "True" and key != "" else object() for key in keys)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _renumbered(groups: Indices) -> Indices:
    """Counted from 0, in the order of their first rows."""
    _, first, place = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[place]


def _folds(labelled: Mask, groups: Indices) -> Indices:
    """Each row's fold. Every model must train on rows of both kinds, so there may be fewer than `FOLDS`."""
    marked, unmarked = (np.bincount(groups, side) > 0 for side in (labelled, ~labelled))
    count = min(FOLDS, marked.sum(), unmarked.sum())
    if count < 2:
        raise pm.ModelError(
            f"All {'labelled' if marked.sum() < 2 else 'unlabelled'} rows are in one group, so none can be "
            "held out. Pass finer groups, or none."
        )
    # Dealt in turn: first the groups with both kinds, and from there on those of each kind alone.
    both = marked & unmarked
    alone = np.where(marked, np.cumsum(marked & ~both), np.cumsum(unmarked & ~both))
    return np.asarray(np.where(both, np.cumsum(both), both.sum() + alone)[groups] % count)


def _design_effect(labelled: Mask, groups: Indices) -> float:
    """How many rows are worth one, where a group's rows are labelled together (Kish, 1965)."""
    residuals = labelled - labelled.mean()
    effect = np.sum(np.bincount(groups, residuals) ** 2) / np.sum(residuals**2)
    return float(np.clip(effect, 1, labelled.sum() / len(np.unique(groups[labelled]))))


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


def _as_counts(weights: Floats) -> Floats:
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


def true_auc(scores: Floats, positives: Floats, unlabelled: Floats, prior: float) -> float:
    """The AUC against the true classes. A positive outranks a hidden one half of the time."""
    rank = np.average(share_below(scores, unlabelled), weights=positives)
    return float(np.clip((rank - prior / 2) / max(1 - prior, 1e-12), 0, 1))
