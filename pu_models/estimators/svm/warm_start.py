"""The linear classifier that shrinks toward known weights."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np

import pu_models as pm

from ...formulations.arguments import penalty_scale
from ...problem.arrays import Floats
from ..base import OneAgainstRest, all_or_nothing, fitted_attributes
from ..basis import Basis, linear_basis
from ..checks import check_choice, check_labels, check_number, check_table, check_weights
from ..fitting import Constraints, LinearScore, Solver
from ..rows import Table, take
from ..workers import Progress
from .known_weights import KnownWeights


@dataclass(eq=False, repr=False)
class WarmStartSVC(OneAgainstRest):
    """A linear support vector classifier that shrinks toward the weights of a related task, not toward zero.

    With slacks ``eᵢ = max(0, 1 − yᵢ(w⊤xᵢ + b))`` and sample weights ``cᵢ``, the squared hinge minimises
    ``lam/2·‖scale∘(w − w0)‖² + ½·Σ cᵢeᵢ²`` and the hinge ``lam·‖scale∘(w − w0)‖² + Σ cᵢeᵢ``.

    Parameters
    ----------
    w0 : array, fitted linear model or None
        The known weights: a vector for two classes, a row a class for more. Wrap a model in
        `sklearn.frozen.FrozenEstimator`, so that `clone` leaves it fitted. None is zeros. A model also gives
        its classes, of which ``y`` may then lack some, and its intercepts, which are held as the weights are.
    lam : float
        How firmly the weights are held at `w0`.
    loss : {"squared_hinge", "hinge"}
    scale : float or array
        A positive factor for each column's penalty.
    solver, constraints, n_jobs, verbose
        As in `WeightedSVC`.

    Examples
    --------
    Rows that the known weights already separate with a margin leave them as they are.

    >>> model = WarmStartSVC(w0=[2.0, 1.0]).fit([[1, 0], [-1, 0]], [1, 0])
    >>> model.coef_.round(2)
    array([[2., 1.]])
    """

    w0: Any = None
    _: KW_ONLY
    lam: float = 1.0
    loss: str = "squared_hinge"
    scale: Any = 1.0
    solver: str = "auto"
    constraints: Constraints | None = None
    n_jobs: int | None = None
    verbose: bool | Progress = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fit to rows `X` with classes `y`. A whole `sample_weight` equals repeating the row."""
        return self._fit(X, y, {}, None, sample_weight, groups)

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, *, groups: Any = None
    ) -> Self:
        """Fit a batch, holding the weights and intercepts near the last ones, or at first near `w0`.

        The first call needs all `classes`, unless its `y` or a model in `w0` has them.
        """
        return self._fit(X, y, fitted_attributes(self), classes, sample_weight, groups)

    @all_or_nothing
    def _fit(self, X: Any, y: Any, last: dict[str, Any], classes: Any, weights: Any, groups: Any) -> Self:
        check_choice("loss", self.loss, "squared_hinge", "hinge")
        check_number("lam", self.lam, zero=True)
        self.__dict__.update(last)
        X = check_table(self, X, reset=not last)
        y = check_labels(y, X.shape[0])
        known = KnownWeights.of(last or self.w0, getattr(self, "feature_names_in_", None))
        if last:
            known.require_classes(classes)
        self.classes_, codes = known.classes_for(y, self.classes_ if last else classes)
        held = known.intercept is not None or classes is not None
        rows, weights = self._rows_in_use(X, codes, check_weights(weights, len(y)), 1 if held else 2)
        coef, intercept = known.for_classes(self.classes_, self.n_features_in_)
        if intercept is None and classes is not None and len(np.unique(codes[rows])) < len(self.classes_):
            intercept = np.zeros(len(coef))  # That of a missing class would be anything below −1.

        solver, X = self._solver(X, groups).on(rows), take(X, rows)
        basis = linear_basis(X, free_intercept=intercept is None)
        scale = penalty_scale(self.scale, ("columns in X", X.shape[1])) * basis.penalty_scale(self.lam)
        if intercept is not None and basis.shift is not None:
            intercept = intercept + coef @ basis.shift
        coef = coef if basis.units is None else coef * basis.units
        starts = {
            label: {"w0": coef[k], "b0": None if intercept is None else intercept[k]}
            for k, label in enumerate(self.classes_[-len(coef) :])
        }
        settings = {"lam": self.lam, "loss": self.loss, "weights": weights, "scale": scale}
        self._fit_classes(
            basis, codes[rows], partial(_fit_one, solver, basis, basis.features(X), settings, starts)
        )
        return self


def _fit_one(
    solver: Solver,
    basis: Basis,
    phi: Table,
    settings: dict[str, Any],
    starts: dict[Any, dict[str, Any]],
    signs: Floats,
    label: Any,
) -> LinearScore:
    model = pm.warm_start_svm(phi, signs, **settings, **starts[label])
    return solver.solve(solver.pose(model, label, basis, "w"))
