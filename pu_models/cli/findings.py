"""What a fitted ranking says, in the words of the summary and the report."""

from dataclasses import dataclass
from typing import Any

from pu_models.estimators.pu.ranker import Ranker
from pu_models.tables.columns.labels import Labels

_FEW_MARKS = 50
_ERRS_HIGH = "It errs high if some negatives look just like the marked rows."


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
    labels: Labels
    prior_given: bool
    fitted_rows: int

    @property
    def ranker(self) -> Ranker:
        return Ranker.of(self.model)

    @property
    def hidden(self) -> int:
        return round(float(self.model.prior_) * self.labels.unmarked)

    @property
    def interval(self) -> str:
        if self.prior_given:
            return "from --prior"
        low, high = (round(share * self.labels.unmarked) for share in self.model.prior_interval_)
        return f"interval {low:,} to {high:,}{', so no more than a guess' if self.is_vague else ''}"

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
        return f"error rate {'under 1%' if risk < 0.01 else f'about {risk:.0%}'}{rough}"

    @property
    def method(self) -> str:
        basis = "a linear score" if self.model.kernel_ == "linear" else "a Gaussian basis"
        sampled = self.fitted_rows < self.labels.marked + self.labels.unmarked
        rows = (
            f"a random sample of {self.fitted_rows:,} rows" if sampled else f"all {self.fitted_rows:,} rows"
        )
        return f"{str(self.model.loss).replace('_', ' ')} on {basis}, fitted on {rows}"

    def lines(self) -> list[str]:
        model = self.model
        return [
            f"Hidden positives: about {self.hidden:,} ({self.interval}), "
            f"{percent(model.prior_)} of the {self.labels.unmarked:,} unmarked rows",
            *([] if self.prior_given else [f"                  {_ERRS_HIGH}"]),
            f"Cross-validated:  {self.quality}",
            f"Model:            {self.method}",
            f"Certificate:      {certificate_text(model.certificate_)}",
        ]
