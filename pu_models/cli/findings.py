"""What a fitted ranking says, in the words of the summary and the report."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pu_models.estimators.pu.prior import WIDEST_USEFUL_INTERVAL
from pu_models.estimators.pu.sample import SAMPLE_POSITIVES, SAMPLE_UNLABELLED, share_below
from pu_models.estimators.pu.score import Ranker
from pu_models.tables.columns.cells import Floats
from pu_models.tables.columns.labels import UNKNOWN, Labels

from .training import Training

_FEW_MARKS = 50
_TOP = 0.1  # of the list, for the one figure of its quality
_RANDOM_MARKS = "if the marked rows are a random selection of the positives"
BIASED = (
    "The verdicts show that the marked rows are no random selection of the positives. The count holds all "
    "the same, but the list favours rows like the marked ones."
)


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
    sheet: Path | None  # the review sheet that this run wrote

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

    @cached_property
    def _depths(self) -> Floats:
        """For each marked row, the share of the unmarked ones above it, by models that saw neither."""
        scores, marked = self.model.oof_scores_, self.training.marked
        return np.sort(1 - share_below(scores, self.training.weights * ~marked)[marked])

    def recovered(self, share: Any) -> Any:
        """The share of the marked rows that would stand within this share of the list."""
        return np.searchsorted(self._depths, share, "right") / len(self._depths)

    @property
    def count(self) -> str:
        """The hidden positives, with all that the figure rests on."""
        model, rows = self.model, "rows that are left" if self.labels.reviewed else "unmarked rows"
        if model.level_ == "marks":
            return (
                f"at most {model.n_hidden_interval_[1]:,} of the {self.listed:,} {rows}, {_RANDOM_MARKS}; "
                f"the probabilities assume {round(model.assumed_prior_ * self.listed):,}"
            )
        low, high = model.n_hidden_interval_
        ground = "from --prior" if model.level_ == "prior" else f"interval {low:,} to {high:,}"
        text = f"about {model.n_hidden_:,} ({ground}), {percent(model.n_hidden_ / self.listed)} of the "
        is_assumed = model.level_ == "review" and model.marks_are_biased_ is None
        return f"{text}{self.listed:,} {rows}" + f", {_RANDOM_MARKS}" * is_assumed

    @property
    def next_step(self) -> str:
        """How to get a count that assumes nothing."""
        if self.sheet:
            return f"put yes or no under verdict in {self.sheet}, and rank again with --reviewed {self.sheet}"
        return "rank again with --review-sheet review.xlsx, and check the rows that it draws"

    @property
    def is_vague(self) -> bool:
        """Whether nearly any count fits. The quality estimates rest on the count, and then mean nothing."""
        low, high = self.model.prior_interval_
        return bool(high - low > 0.9)

    @property
    def quality(self) -> str:
        if self.is_vague:
            return "no estimate; these columns may not set the marked rows apart at all"
        risk = self.model.cv_risk_
        rough = " (rough, from so few marks)" if self.labels.marked < _FEW_MARKS else ""
        if self.model.level_ == "marks" or np.ptp(self.model.prior_interval_) > WIDEST_USEFUL_INTERVAL:
            rough = " (only if the assumed count is right)"
        error = "under 1%" if risk < 0.01 else f"about {risk:.0%}"
        return f"AUC about {self.model.cv_auc_:.2f}, error rate {error}{rough}"

    @property
    def method(self) -> str:
        trees = self.model.kernel_ == "trees"
        count = len(self.training.rows)
        is_large = self.labels.unmarked > SAMPLE_UNLABELLED or self.labels.marked > SAMPLE_POSITIVES
        rows = (
            "a random sample of the rows"
            if is_large or self.training.weights.max() > 1
            else f"all {count:,} rows"
        )
        return f"a stack of smooth scores{' and trees' * trees}, fitted on {rows}"

    def lines(self) -> list[str]:
        labels, level, found = self.labels, self.model.level_, self.recovered(_TOP)
        rejected = labels.reviewed - labels.confirmed
        lines = {
            "Top of the list": f"its first {_TOP:.0%} would hold {found:.0%} of the marked rows, a lift of "
            f"{found / _TOP:.1f}",
            "Hidden positives": self.count if level else "marks alone cannot tell how many",
            "Review": labels.reviewed
            and f"{labels.confirmed:,} confirmed and {rejected:,} rejected, not listed",
            "Marks": self.model.marks_are_biased_ and BIASED,
            "For a count": (self.sheet or level in (None, "marks")) and self.next_step,
            "Cross-validated": level and self.quality,
            "Model": self.method,
            "Certificate": certificate_text(self.model.certificate_),
        }
        return [f"{name + ':':<18}{text}" for name, text in lines.items() if text]
