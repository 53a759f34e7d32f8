"""The P-SVM's dual on a normalised table, as its estimators and its selector pose it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyomo.environ as pyo

import pu_models as pm

from ...formulations.arguments import dense
from ...problem import require_memory
from ...problem.arrays import Floats
from ..basis import Basis, column_variances
from ..fitting import LinearScore, Model, Posed, Solver
from ..rows import Table

COPIES = 3  # of the dense table, while it is normalised


@dataclass(frozen=True)
class Columns:
    """A basis at the training rows, with each column at mean 0 and variance 1.

    A constant column stays, as zeros, so that a constraint on variable j is always about column j.
    """

    basis: Basis
    K: Floats
    mean: Floats
    factor: Floats

    @classmethod
    def of(cls, X: Table, basis: Basis) -> "Columns":
        rows, width = X.shape[0], X.shape[1] if basis.centers is None else basis.centers.shape[0]
        remedy = (
            "Pass fewer rows or columns" if basis.centers is None else "Pass fewer rows, or lower n_centers"
        )
        require_memory(COPIES * 8.0 * rows * width, f"The P-SVM on a {rows:,}×{width:,} table", remedy)
        raw = dense(basis.features(X))
        variances, mean = column_variances(raw), raw.mean(axis=0)
        factor = 1 / np.sqrt(np.where(variances > 0, variances, np.inf))
        return cls(basis, (raw - mean) * factor, mean, factor)

    def transform(self, X: Table) -> Floats:
        return (dense(self.basis.features(X)) - self.mean) * self.factor

    def largest_epsilon(self, y: Floats) -> float:
        """``‖K⊤y‖∞``, from which on nothing is selected (claim PS-6); 1 if nothing ever is."""
        return float(np.abs(self.K.T @ (y - y.mean())).max()) or 1.0

    def dual(self, solver: Solver, y: Floats, label: Any, C: float | None, epsilon: float | None) -> Posed:
        """The dual for the centred `y`, with the user's constraints."""
        if C is not None and not epsilon:
            model = pm.psvm_dual(self.K, y - y.mean(), C=C)
        else:
            model = pm.psvm_selection_dual(self.K, y - y.mean(), epsilon=epsilon or 0.0, C=C)
        scores, weights = model.scores, None
        if solver.constraints is not None and self.basis.centers is None:
            self._add_raw_weights(model)
            weights = model.alpha
        added = solver.constrain(model, label, lambda X: scores(self.transform(X)) + y.mean(), weights)
        return Posed(model, scores, added)

    def _add_raw_weights(self, model: Model) -> None:
        """Make ``model.alpha`` the weights of the raw columns, as it is in every other linear estimator."""
        if hasattr(model, "alpha"):
            standardised = model.alpha
            model.del_component(standardised)
            model.alpha_standardised = standardised
        model.alpha = pyo.Var(range(len(self.factor)))
        # In standardised units, so that the rows' scale does not depend on the columns'.
        deviations = 1 / np.where(self.factor > 0, self.factor, 1.0)
        model.raw_weights = pm.VectorConstraint(
            deviations * pm.vector(model.alpha) == (self.factor > 0) * model.scores.coefficients
        )

    def weights(self, score: LinearScore) -> Floats:
        """The solved weights of the normalised columns."""
        return np.where(self.factor > 0, score.alpha, 0.0)

    def denormalised(self, score: LinearScore, y: Floats) -> LinearScore:
        """The same score on the columns as they were."""
        raw = self.weights(score) * self.factor
        return score._replace(alpha=raw, b=float(y.mean() - raw @ self.mean))
