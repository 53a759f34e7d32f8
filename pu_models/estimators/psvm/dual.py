"""The P-SVM's dual on a normalised table, as its estimators and its selector pose it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyomo.environ as pyo

import pu_models as pm

from ...problem.arrays import Floats
from ..base import LinearScore
from ..basis import Basis, column_variances
from ..fitting import Model, Solver
from ..rows import Table, dense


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
        raw = dense(basis.features(X))
        variances, mean = column_variances(raw), raw.mean(axis=0)
        factor = 1 / np.sqrt(np.where(variances > 0, variances, np.inf))
        return cls(basis, (raw - mean) * factor, mean, factor)

    def transform(self, X: Table) -> Floats:
        return (dense(self.basis.features(X)) - self.mean) * self.factor

    def largest_epsilon(self, y: Floats) -> float:
        """``‖K⊤y‖∞``, from which on nothing is selected (claim PS-6); 1 if nothing ever is."""
        return float(np.abs(self.K.T @ (y - y.mean())).max()) or 1.0

    def dual(self, solver: Solver, y: Floats, label: Any, C: float | None, epsilon: float | None) -> Model:
        """The dual for the centred `y`, with the user's constraints."""
        if C is not None and not epsilon:
            model = pm.psvm_dual(self.K, y - y.mean(), C=C)
        else:
            model = pm.psvm_selection_dual(self.K, y - y.mean(), epsilon=epsilon or 0.0, C=C)
        if solver.constraints is not None and self.basis.centers is None:
            self._add_raw_weights(model)
        solver.constrain(
            model, np.arange(len(y)), label, lambda X: model.scores(self.transform(X)) + y.mean()
        )
        return model

    def _add_raw_weights(self, model: Model) -> None:
        """Make ``model.alpha`` the weights of the raw columns, as it is in every other linear estimator."""
        if hasattr(model, "alpha_plus"):
            weights = pm.vector(model.alpha_plus) - pm.vector(model.alpha_minus)
        else:
            standardised = model.alpha
            model.del_component(standardised)
            model.alpha_standardised = standardised
            weights = pm.vector(standardised)
        model.alpha = pyo.Var(range(len(self.factor)))
        # In standardised units, so that the rows' scale does not depend on the columns'.
        deviations = 1 / np.where(self.factor > 0, self.factor, 1.0)
        model.raw_weights = pm.VectorConstraint(
            deviations * pm.vector(model.alpha) == (self.factor > 0) * weights
        )

    def alpha(self, model: Model, result: pm.Result) -> Floats:
        """The solved weights of the normalised columns."""
        if hasattr(model, "alpha_plus"):
            alpha = result.value(model.alpha_plus) - result.value(model.alpha_minus)
        else:
            alpha = result.value(getattr(model, "alpha_standardised", model.alpha))
        return np.where(self.factor > 0, alpha, 0.0)

    def solution(self, alpha: Floats, y: Floats, certificate: pm.Certificate) -> LinearScore:
        """The same score on the columns as they were."""
        raw = alpha * self.factor
        return LinearScore(raw, float(y.mean() - raw @ self.mean), certificate)
