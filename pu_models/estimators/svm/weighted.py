"""The weighted hinge and ramp classifier."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np

import pu_models as pm

from ...problem.arrays import Floats, Indices
from ..base import OneAgainstRest, all_or_nothing
from ..basis import Basis, column_variances, kernel_basis, linear_basis, natural_gamma
from ..checks import check_choice, check_count, check_number, check_weights, is_auto
from ..fitting import Constraints, LinearScore, Solver
from ..rows import Table, distinct_rows, take
from ..workers import Progress

WEIGHTED_MODELS = {"hinge": pm.weighted_hinge, "ramp": pm.weighted_ramp}


@dataclass(eq=False, repr=False)
class WeightedSVC(OneAgainstRest):
    """A support vector classifier with a weight for each row, and the hinge or the ramp loss.

    It minimises ``Σ wᵢ·ℓ(yᵢ·g(xᵢ)) / Σ sample_weight + lam/2·‖α‖²``, where ``wᵢ`` is the row's weight times
    its class's. The hinge is ``½·max(0, 1 − z)``. The ramp caps it at 1, so that wrong labels cost little.

    Parameters
    ----------
    loss : {"hinge", "ramp"}
    lam : float or "auto"
        The penalty. "auto" is ``1/(2·Σ sample_weight)``, which is ``C=1`` in `sklearn.svm.SVC`.
    kernel : {"rbf", "linear"}
    gamma : float or "auto"
        The kernel is ``exp(−gamma·‖x − c‖²)``. "auto" is 1 over the sum of the columns' variances.
    n_centers : int
        The most training rows that serve as the kernel's centres.
    class_weight : dict, "balanced" or None
    solver : str
        The backend's name.
    constraints : callable, optional
        ``constraints(model, context)`` edits each Pyomo model before it is solved.
    n_jobs : int, optional
        How many classes joblib fits at once.
    verbose : bool or callable
        Print progress, or call ``verbose(stage, done, total)``.

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [4.0], [5.0]], ["low", "low", "high", "high"]
    >>> WeightedSVC(kernel="linear").fit(X, y).predict([[0.5], [4.5]]).tolist()
    ['low', 'high']
    """

    loss: str = "hinge"
    _: KW_ONLY
    lam: float | str = "auto"
    kernel: str = "rbf"
    gamma: float | str = "auto"
    n_centers: int = 500
    class_weight: dict[Any, float] | str | None = None
    solver: str = "auto"
    constraints: Constraints | None = None
    n_jobs: int | None = None
    verbose: bool | Progress = False

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Fit to rows `X` with classes `y`. A whole `sample_weight` equals repeating the row."""
        check_choice("loss", self.loss, *WEIGHTED_MODELS)
        check_choice("kernel", self.kernel, "rbf", "linear")
        check_number("lam", self.lam, "auto", zero=True)
        check_number("gamma", self.gamma, "auto")
        check_count("n_centers", self.n_centers)
        X, codes = self._check_training_data(X, y)
        rows, weights = self._rows_in_use(X, codes, check_weights(sample_weight, len(codes)))
        solver = self._solver(X, groups).on(rows)
        X, codes = take(X, rows), codes[rows]

        self.lam_ = float(0.5 / weights.sum() if is_auto(self.lam) else self.lam)
        basis = self._basis(X, weights)
        costs = weights / weights.mean() * self._class_weights(codes, weights)[codes]
        fit_one = partial(_fit_one, solver, self.loss, self.lam_, basis, basis.features(X), costs)
        self._fit_classes(basis, codes, fit_one)
        return self

    def _basis(self, X: Table, weights: Floats) -> Basis:
        if self.kernel == "linear":
            return linear_basis(X)
        gamma = natural_gamma(column_variances(X, weights)) if is_auto(self.gamma) else float(self.gamma)
        return kernel_basis(
            take(X, distinct_rows(X, np.arange(X.shape[0]), self.n_centers)), Basis(gamma=gamma)
        )

    def _class_weights(self, codes: Indices, weights: Floats) -> Floats:
        if isinstance(self.class_weight, str):
            check_choice("class_weight", self.class_weight, "balanced")
            totals = np.bincount(codes, weights, len(self.classes_))
            balanced: Floats = totals[totals > 0].mean() / np.where(totals > 0, totals, np.inf)
            return balanced
        labels, named = self.classes_.tolist(), {} if self.class_weight is None else self.class_weight
        if not isinstance(named, Mapping):
            raise pm.ModelError(f"class_weight is {named!r}. Pass a dict, 'balanced' or None.")
        # A fold may lack a class, so a key that names none is a mistake only if some class has no key.
        if (unknown := [key for key in named if key not in labels]) and not set(labels) <= set(named):
            raise pm.ModelError(f"class_weight names {unknown}, but y has {labels}. Use those as its keys.")
        for weight in named.values():
            check_number("class_weight", weight, zero=True)
        given = np.array([named.get(label, 1.0) for label in labels], dtype=np.float64)
        if not given[codes].any():
            raise pm.ModelError("class_weight is zero for every class. Give weight to two or more.")
        return given


def _fit_one(
    solver: Solver, loss: str, lam: float, basis: Basis, phi: Table, costs: Floats, signs: Floats, label: Any
) -> LinearScore:
    model = WEIGHTED_MODELS[loss](phi, signs, lam=lam, weights=costs, scale=basis.penalty_scale(lam))
    return solver.solve(solver.pose(model, label, basis))
