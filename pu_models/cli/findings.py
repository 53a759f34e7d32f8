"""What a fitted ranking says, in the words of the summary and the report."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pu_models.estimators.pu.prior import WIDEST_USEFUL_INTERVAL
from pu_models.estimators.pu.sample import SAMPLE_POSITIVES, SAMPLE_UNLABELLED
from pu_models.estimators.pu.score import Ranker
from pu_models.tables.columns.labels import UNKNOWN, Labels

from .training import Training

_FEW_MARKS = 50
# A review of the part of the list in which so many marks lie gives the count to about a fifth.
_MARKS_TO_COVER = 50
_LEAST_REVIEW = 50


def percent(share: float) -> str:
    """A share with enough digits to tell a small one from nothing.

    >>> percent(0.3141), percent(0.00042)
    ('31.4%', '0.042%')
    """
    if share > 0.999:
        return "over 99.9%"
    return f"{share:.1%}" if share >= 0.01 or share == 0 else f"{100 * share:.2g}%"


def certificate_text(certificate: Any) -> str:
    """The certificate in one line."""
    return (
        f"{'passed' if certificate.ok else 'FAILED'} (primal {certificate.primal:.0e}, "
        f"dual {certificate.dual:.0e}, gap {certificate.gap:.0e})"
    )


@dataclass(frozen=True)
class Findings:
    """A fitted ``PUClassifier``, and the table that it speaks of."""

    model: Any
    training: Training
    prior_given: bool

    @cached_property
    def ranker(self) -> Ranker:
        return Ranker.of(self.model)

    @property
    def labels(self) -> Labels:
        return self.training.labels

    @property
    def listed(self) -> int:
        """How many rows are ranked."""
        return self.labels.sizes[UNKNOWN]

    @property
    def is_bound(self) -> bool:
        """Whether the count rests on the marks alone, which cannot tell a positive from its look-alike."""
        return not (self.prior_given or self.labels.reviewed)

    @property
    def hidden(self) -> int:
        return int(self.model.n_hidden_interval_[1] if self.is_bound else self.model.n_hidden_)

    @property
    def ground(self) -> str:
        """What the count rests on."""
        if self.prior_given:
            return "from --prior"
        if self.is_bound:
            return "an upper bound"
        return "interval {:,} to {:,}".format(*self.model.n_hidden_interval_)

    @property
    def assumed(self) -> int:
        """The count to which the probabilities add up."""
        return round(float(self.model.assumed_prior_) * self.labels.unmarked)

    @cached_property
    def to_review(self) -> int:
        """How many rows to review, from the top, for a real count."""
        scores, marked, weights = self.model.oof_scores_, self.training.marked, self.training.weights
        cut = np.quantile(scores[marked], 1 - min(_MARKS_TO_COVER / self.labels.marked, 0.5))
        rows = max(weights[~marked & (scores >= cut)].sum(), _LEAST_REVIEW)
        step = 10 ** int(math.log10(rows)) // 2
        return int(min(step * math.ceil(rows / step), self.listed))

    @property
    def is_vague(self) -> bool:
        """Whether nearly any count fits. The quality estimates rest on the count, and then mean nothing."""
        low, high = self.model.prior_interval_
        return bool(high - low > 0.9)

    @property
    def quality(self) -> str:
        if self.is_vague:
            return "no estimate; these columns may not set the marked rows apart at all"
        return f"AUC about {self.model.cv_auc_:.2f}, {self.error_rate}"

    @property
    def error_rate(self) -> str:
        risk = self.model.cv_risk_
        rough = " (rough, from so few marks)" if self.labels.marked < _FEW_MARKS else ""
        if np.ptp(self.model.prior_interval_) > WIDEST_USEFUL_INTERVAL:
            rough = " (only if the assumed count is right)"
        return f"error rate {'under 1%' if risk < 0.01 else f'about {risk:.0%}'}{rough}"

    @property
    def method(self) -> str:
        basis = {"linear": "a linear score", "rbf": "a Gaussian basis", "trees": "a stack with trees"}
        count = len(self.training.rows)
        is_large = self.labels.unmarked > SAMPLE_UNLABELLED or self.labels.marked > SAMPLE_POSITIVES
        rows = (
            f"all {count:,} rows"
            if self.training.weights.max() == 1
            else f"a random sample of {count:,} rows"
        )
        if self.model.kernel_ == "trees" and is_large:
            rows = "a random sample of the rows"
        return f"{basis[self.model.kernel_]}, fitted on {rows}"

    def lines(self) -> list[str]:
        return [
            *self._count_lines(),
            f"Cross-validated:  {self.quality}",
            f"Model:            {self.method}",
            f"Certificate:      {certificate_text(self.model.certificate_)}",
        ]

    def _count_lines(self) -> list[str]:
        labels, start = self.labels, "Hidden positives: "
        share = f"{percent(self.hidden / self.listed)} of the {self.listed:,}"
        if self.is_bound:
            return [
                f"{start}at most {self.hidden:,} of the {self.listed:,} unmarked rows, an upper bound; "
                f"review the first {self.to_review:,} for a real count",
                " " * len(start)
                + "Put yes or no for each in a new column, and rank again with --reviewed COL.",
                " " * len(start) + f"Until then the probabilities assume {self.assumed:,}.",
            ]
        if not labels.reviewed:
            return [f"{start}about {self.hidden:,} ({self.ground}), {share} unmarked rows"]
        return [
            f"{start}about {self.hidden:,} ({self.ground}), {share} rows that are left",
            f"Review:           {labels.confirmed:,} confirmed and {labels.rejected:,} rejected, not listed",
        ]
