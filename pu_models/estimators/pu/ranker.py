"""A fitted PU model as plain arrays: from features to scores, turned so that the positives are high."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...problem.arrays import Floats
from ..basis import Basis
from ..rows import Table
from .calibration import probabilities


@dataclass(frozen=True)
class Ranker:
    basis: Basis
    coefficients: Floats
    intercept: Floats
    slopes: Floats

    @classmethod
    def of(cls, model: Any) -> "Ranker":
        """That of a fitted ``PUClassifier``."""
        sign = 1 if model.classes_[1] == model.pos_label_ else -1
        if model.kernel_ == "linear":
            basis, coefficients = Basis(), model.coef_
        else:
            basis = Basis(model.centers_, model.gamma_, model.column_scale_, model.column_tails_)
            coefficients = model.dual_coef_
        return cls(basis, sign * coefficients, sign * model.intercept_, model.probability_slopes_[::sign])

    def scores(self, features: Table) -> Floats:
        scores: Floats = self.basis.scores(features, self.coefficients, self.intercept)[:, 0]
        return scores

    def calibrated(self, scores: Floats) -> Floats:
        """The probabilities of rows with these scores."""
        return probabilities(self.slopes, scores)[:, 1]

    def probabilities(self, features: Table) -> Floats:
        return self.calibrated(np.asarray(self.scores(features)))
