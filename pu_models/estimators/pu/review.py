"""What a review of some unlabelled rows tells: how many positives are hidden, and how to learn from it.

Marks are a random sample of the positives, at a rate c. So in any part of the list, hidden positives are
to marked ones as ``k = (1 − c)/c``. If a share ``r(s)`` of the unmarked rows with the out-of-fold score s was
reviewed, the review covered the part in which ``Σ r(s)`` marks lie, summed over the marked rows. Then

    k = confirmed / Σ r(s),    hidden = k·Σ (1 − r(s)).

This needs no region of pure positives, and allows any choice of rows that does not foresee the verdict.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import pu_models as pm

from ...problem.arrays import Floats
from ..rows import Mask
from .prior import PriorEstimate
from .sample import Sample

FIRST_BAND, GROWTH = 15, 1.3  # r is constant on bands of the list: so many rows, then each so much longer
DRAWS = 4_000
LEAST_RATE = 0.1  # A verdict counts for at most ten unreviewed rows.


def check_reviewed(reviewed: Any, labelled: Mask, weights: Floats) -> Floats | None:
    """1, 0 or NaN for each unlabelled row, or None if no row was reviewed."""
    if reviewed is None:
        return None
    wanted = "Pass 1 for a confirmed row, 0 for a rejected one, and NaN for the others."
    try:
        entries = np.asarray(reviewed)
        if entries.dtype.hasobject:  # pandas's NA is no number
            entries = np.where([str(each) == "<NA>" for each in entries], np.nan, entries)
        verdicts = entries.astype(float)
    except (TypeError, ValueError) as error:
        raise pm.ModelError(f"reviewed does not hold numbers ({error}). {wanted}") from None
    if verdicts.shape != labelled.shape:
        raise pm.ModelError(f"reviewed has shape {verdicts.shape}, but X has {len(labelled)} rows. {wanted}")
    if (odd := ~np.isnan(verdicts) & ~np.isin(verdicts, (0, 1))).any():
        raise pm.ModelError(f"reviewed has {verdicts[odd][0]:g} in row {odd.argmax()}. {wanted}")
    if (contradicted := labelled & (verdicts == 0)).any():
        raise pm.ModelError(
            f"Row {contradicted.argmax()} is a labelled positive in y, but rejected in reviewed. Correct one."
        )
    if (verdicts == 1).any() and labelled[verdicts == 1].all():
        raise pm.ModelError(
            "Every confirmed row is also labelled. The labels must stay as they were before the review."
        )
    verdicts[labelled | (weights == 0)] = np.nan
    return None if np.isnan(verdicts).all() else verdicts


@dataclass(frozen=True)
class Totals:
    """The weight of each kind of row in the whole table. The unmarked include the reviewed."""

    marked: float
    unmarked: float
    confirmed: float = 0.0
    rejected: float = 0.0

    @classmethod
    def of(cls, labelled: Mask, weights: Floats, verdicts: Floats | None) -> "Totals":
        kinds = [labelled, ~labelled] + ([] if verdicts is None else [verdicts == 1, verdicts == 0])
        return cls(*(float(weights.sum(where=kind)) for kind in kinds))

    def hidden(self, prior: float) -> int:
        """The positives that are neither marked nor confirmed."""
        return max(round(prior * self.unmarked - self.confirmed), 0)


class Review:
    """A sample's verdicts, beside out-of-fold scores from models that knew none of them."""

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
        left = totals.unmarked - totals.confirmed - totals.rejected

        def hidden(confirmed: Any, marks: Floats) -> Any:
            return confirmed * (marks @ (1 - self.shares)) / (marks @ self.shares)

        found = each * random.gamma(totals.confirmed / each + 0.5, size=DRAWS)
        expected = np.minimum(hidden(found, random.gamma(marks, size=(DRAWS, len(marks))) + 1e-300), 2 * left)
        low, high = np.quantile(each * random.poisson(expected / each), [0.025, 0.975])
        value = hidden(totals.confirmed + each / 2, marks)
        low, value, high = (
            float(np.clip(totals.confirmed + min(count, left), 0.5, totals.unmarked - 0.5) / totals.unmarked)
            for count in (min(low, value), value, max(high, value))
        )
        return PriorEstimate(value, (low, high))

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
