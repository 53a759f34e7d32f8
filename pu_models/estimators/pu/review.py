"""What a review of some unlabelled rows tells: how many positives are hidden, and how to learn from it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import betaincinv, expit, ndtri

import pu_models as pm

from ...problem.arrays import Floats, Indices
from ..rows import Mask
from .calibration import logistic_curve
from .prior import PriorEstimate
from .sample import Sample, share_below

FIRST_BAND, GROWTH = 15, 1.3  # r is constant on bands of the list: so many rows, then each so much longer
DRAWS = 4_000
LEAST_RATE = 0.1  # A verdict counts for at most ten unreviewed rows.
# Of the chances, for the positives that resemble no mark. From 0.25, the count's median error on real tables
# falls from 16% to 14% where the obvious positives are marked, and stays at 11% where the marks are random.
EQUAL_PART = 0.6
BIASED = 2.6  # standard errors; random marks are called biased in under one review of a hundred


def draw_for_review(lifts: Floats, count: int, random: np.random.Generator) -> tuple[Indices, Floats]:
    """A systematic sample along the list, and each drawn row's chance.

    Chances that go by the root of the lift give the count of rare positives its least variance (Neyman).
    """
    roots = np.sqrt(lifts) + 1e-12
    shares = (1 - EQUAL_PART) * roots / roots.sum() + EQUAL_PART / len(lifts)
    chances = np.full(len(lifts), float(count >= len(lifts)))
    while chances.sum() < min(count, len(lifts)) - 1e-6:  # What exceeds 1 goes to the other rows.
        free = chances < 1
        chances[free] = np.minimum((count - np.sum(~free)) * shares[free] / shares[free].sum(), 1)
    order = np.lexsort((random.random(len(lifts)), lifts))
    ticks = random.random() + np.arange(min(count, len(lifts)))
    drawn = np.unique(order[np.searchsorted(np.cumsum(chances[order])[:-1], ticks)])
    return drawn, chances[drawn]


def check_review(
    reviewed: Any, chances: Any, labelled: Mask, weights: Floats
) -> tuple[Mask, tuple[Floats, Floats] | None]:
    """The marks as they were before the review, and each row's verdict and chance if any was reviewed."""
    if reviewed is None and chances is None:
        return labelled, None
    wanted = "Pass 1 for a confirmed row, 0 for a rejected one, and NaN for the others."
    verdicts = _per_row("reviewed", reviewed, len(labelled), wanted)
    if (odd := ~np.isnan(verdicts) & ~np.isin(verdicts, (0, 1))).any():
        raise pm.ModelError(f"reviewed has {verdicts[odd][0]:g} in row {odd.argmax()}. {wanted}")
    if (contradicted := labelled & (verdicts == 0)).any():
        raise pm.ModelError(
            f"Row {contradicted.argmax()} is a labelled positive in y, but rejected in reviewed. Correct one."
        )
    wanted = "Pass the chances from review_sample at their rows, and NaN at the others."
    chances = np.full(len(labelled), np.nan) if chances is None else chances
    chances = np.where(np.isnan(verdicts), np.nan, _per_row("review_chances", chances, len(labelled), wanted))
    if (odd := (chances <= 0) | (chances > 1)).any():
        raise pm.ModelError(f"review_chances has {chances[odd][0]:g} in row {odd.argmax()}. {wanted}")
    labelled = labelled & np.isnan(chances)  # A row that was drawn had no mark then.
    if (verdicts == 1).any() and labelled[verdicts == 1].all():
        raise pm.ModelError(
            "Every confirmed row is also labelled. The labels must stay as they were before the review."
        )
    verdicts[labelled | (weights == 0)] = np.nan
    return labelled, None if np.isnan(verdicts).all() else (verdicts, chances)


def _per_row(name: str, given: Any, count: int, wanted: str) -> Floats:
    entries = np.asarray(given)
    if entries.shape != (count,):
        raise pm.ModelError(f"{name} has shape {entries.shape}, but X has {count} rows. {wanted}")
    try:
        if entries.dtype.hasobject:  # pandas's NA is no number
            entries = np.where([str(each) == "<NA>" for each in entries], np.nan, entries)
        return entries.astype(float)
    except (TypeError, ValueError) as error:
        raise pm.ModelError(f"{name} does not hold numbers ({error}). {wanted}") from None


@dataclass(frozen=True)
class Totals:
    """The weight of each kind of row in the whole table. The unmarked include the reviewed."""

    marked: float
    unmarked: float
    marked_since: float  # with no verdict, after the random review was drawn
    confirmed: float = 0.0
    rejected: float = 0.0

    @classmethod
    def of(
        cls, labelled: Mask, weights: Floats, verdicts: Floats | None, marked_since: float = 0
    ) -> "Totals":
        kinds = [labelled, ~labelled] + ([] if verdicts is None else [verdicts == 1, verdicts == 0])
        marked, unmarked, *judged = (float(weights.sum(where=kind)) for kind in kinds)
        return cls(marked, unmarked, marked_since, *judged)

    def hidden(self, prior: float) -> int:
        """The positives that are neither marked nor confirmed."""
        return max(round(prior * self.unmarked - self.confirmed), 0)

    @property
    def left(self) -> float:
        return self.unmarked - self.confirmed - self.rejected

    def estimate(self, hidden: float, low: float, high: float) -> PriorEstimate:
        """The prior, from a count of the positives among the rows that are left."""
        low, value, high = (
            float(np.clip(self.confirmed + count, 0.5, self.unmarked - 0.5) / self.unmarked)
            for count in np.clip([min(low, hidden), hidden, max(high, hidden)], 0, self.left)
        )
        return PriorEstimate(value, (low, high))


class Survey:
    """The count from a random sample of verdicts, which assumes nothing of the marks.

    A verdict drawn with chance π stands for ``1/π − 1`` rows that are left (Horvitz and Thompson, 1952).
    A logistic curve in the out-of-fold rank is fitted with these weights and summed over those rows: the
    regression estimator (Särndal, Swensson and Wretman, 1992). A poor curve costs only precision, and a good
    one makes up for verdicts that are blank, and for rows that other rounds have taken off the list.
    """

    def __init__(self, scores: Floats, sample: Sample, totals: Totals) -> None:
        self.scores, self.sample, self.totals = scores, sample, totals
        ranks = share_below(scores, sample.unlabelled_weights).clip(1e-4, 1 - 1e-4)
        self.columns = np.column_stack([ndtri(ranks), np.ones(len(ranks))])
        self.verdicts = sample.verdicts[sample.drawn]
        weights = (sample.weights * (1 / sample.chances - 1))[sample.drawn]
        self.weights, self.ridge = weights / weights.sum(), 0.25 / len(weights)  # a slope of about ±2 at most
        targets = self.verdicts.clip(1e-3, 1 - 1e-3)  # Verdicts that all agree must leave the curve finite.
        fitted = logistic_curve(self.columns[sample.drawn], targets, self.weights, self.ridge)
        self.curve: Floats = expit(self.columns @ fitted)

    def estimate(self) -> PriorEstimate:
        """With a beta interval at the effective sample size (Korn and Graubard, 1998)."""
        sample, total = self.sample, self.totals.left
        drawn, left = sample.drawn, sample.unlabelled_weights * ~sample.reviewed
        if not left.any():
            return self.totals.estimate(0, 0, 0)
        left, spread, errors = (
            left / left.sum(),
            self.curve * (1 - self.curve),
            self.verdicts - self.curve[drawn],
        )
        share = float(np.clip(left @ self.curve + self.weights @ errors, 0, 1))

        # By the delta method: how far each verdict moves that share, through the curve.
        columns = self.columns[drawn]
        hessian = columns.T * (self.weights * spread[drawn]) @ columns + np.diag([self.ridge, 0])
        influence = self.weights * (columns @ np.linalg.solve(hessian, left * spread @ self.columns))
        # A heavy row that was negative by luck has a small error, so the curve's own variance is a floor.
        variance = max(influence**2 @ errors**2, influence**2 @ spread[drawn]) + left @ spread / total
        size = (mean := left @ self.curve) * (1 - mean) / variance
        low = betaincinv(size * share + 1e-9, size * (1 - share) + 1, 0.025)
        high = betaincinv(size * share + 1, size * (1 - share) + 1e-9, 0.975)

        # The verdicts also stand for the rows that were marked since. Each of those took a whole positive
        # away, and only its value on the curve from the sum.
        since = self.totals.marked_since
        theirs = (total + since) * self.weights @ self.curve[drawn] - total * mean
        return self.totals.estimate(*total * np.array([share, low, high]) - since + np.clip(theirs, 0, since))

    def marks_are_biased(self) -> bool:
        """Whether the confirmed rows rank lower than random marks allow: half way among the marked ones."""
        sample, marks = self.sample, self.sample.positive_weights
        weights = (sample.weights / sample.chances)[sample.drawn] * self.verdicts
        terms = weights * (0.5 - share_below(self.scores, marks)[sample.drawn])
        return bool(terms.sum() > BIASED * np.sqrt(terms @ terms + weights.sum() ** 2 / (12 * marks.sum())))


class Bands:
    """The count from verdicts on any rows that were chosen without foreseeing them, if the marks are random.

    Positives are marked at a rate c, so in any part of the list, hidden ones are to marked ones as
    ``k = (1 − c)/c``. If a share ``r(s)`` of the unmarked rows with the out-of-fold score s was reviewed,
    then, with sums over the marked rows, ``k = confirmed / Σ r(s)`` and ``hidden = k·Σ (1 − r(s))``.
    """

    def __init__(self, scores: Floats, sample: Sample, totals: Totals) -> None:
        self.sample, self.totals = sample, totals
        unmarked = np.sort(-scores[~sample.labelled])
        ends = np.cumsum(FIRST_BAND * GROWTH ** np.arange(60)).astype(int)
        ends = np.unique(unmarked[ends[ends < len(unmarked) - FIRST_BAND]])
        self.bands = np.searchsorted(ends[ends < unmarked[-1]], -scores)
        weights = sample.unlabelled_weights
        self.shares = np.bincount(self.bands, weights * sample.reviewed) / np.bincount(self.bands, weights)

    def estimate(self) -> PriorEstimate:
        """The prior and its interval. The draws are of the marks in each band, of k, and of the rows left."""
        sample, totals, random = self.sample, self.totals, np.random.default_rng(0)
        marks = np.bincount(self.bands, sample.positive_weights)
        # Half a mark more where the review was densest keeps k finite.
        marks = marks + 0.5 * (self.shares == self.shares.max()) / np.sum(self.shares == self.shares.max())
        # Where a group's rows go together, so do their verdicts.
        owners = max(len(np.unique(sample.groups[sample.verdicts == 1])), 1)
        each = totals.confirmed / owners or 1.0

        def hidden(confirmed: Any, marks: Floats) -> Any:
            return confirmed * (marks @ (1 - self.shares)) / (marks @ self.shares)

        found = each * random.gamma(totals.confirmed / each + 0.5, size=DRAWS)
        expected = hidden(found, random.gamma(marks, size=(DRAWS, len(marks))) + 1e-300)
        draws = each * random.poisson(np.minimum(expected, 2 * totals.left) / each)
        return totals.estimate(
            hidden(totals.confirmed + each / 2, marks), *np.quantile(draws, [0.025, 0.975])
        )

    def informed(self, prior: float) -> Sample:
        """The sample, with weights under which models still learn the chance of a mark, but with less noise.

        A positive in the reviewed part, marked or confirmed, has the chance c. It counts ``1/c`` times, as
        does a rejected row, since a verdict tells that much more than a mark's absence.
        """
        sample, totals = self.sample, self.totals
        rate = max(totals.marked / (totals.marked + prior * totals.unmarked), LEAST_RATE)
        marked, unmarked = (
            weights * total / weights.sum()
            for weights, total in (
                (sample.positive_weights, totals.marked),
                (sample.unlabelled_weights, totals.unmarked),
            )
        )
        confirmed = unmarked * (sample.verdicts == 1)
        negatives = np.where(sample.verdicts == 0, unmarked / rate, unmarked - confirmed)
        negatives += (confirmed + marked * self.shares[self.bands]) * (1 - rate) / rate
        return replace(sample, positives=marked + confirmed, negatives=negatives)
