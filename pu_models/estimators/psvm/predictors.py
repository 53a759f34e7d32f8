"""The potential support vector machine, as a classifier and as a regressor."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import validate_data

from ...problem.arrays import Floats
from ...problem.inputs import as_vector
from ..base import OneAgainstRest, Regressor, ScoreModel, all_or_nothing
from ..basis import Basis, column_variances, natural_gamma
from ..checks import TABLE, check_choice, check_count, check_number, is_auto, without_repeated_entries
from ..fitting import Constraints, LinearScore, Solver
from ..rows import Table, distinct_rows, take
from ..workers import Progress, Workers
from .dual import Columns

DEFAULT_EPSILON = 0.02  # times the value that selects nothing


@dataclass(eq=False, repr=False, kw_only=True)
class PotentialSVM(ScoreModel):
    """The parameters and the table that the classifier and the regressor share."""

    C: float | None = None
    epsilon: float | None = None
    kernel: str = "rbf"
    gamma: float | str = "auto"
    n_centers: int = 2000
    solver: str = "auto"
    constraints: Constraints | None = None
    n_jobs: int | None = None
    verbose: bool | Progress = False

    def _columns(self, X: Table) -> Columns:
        check_number("C", self.C, None)
        check_number("epsilon", self.epsilon, None, zero=True)
        check_choice("kernel", self.kernel, "rbf", "linear", "precomputed")
        check_number("gamma", self.gamma, "auto")
        check_count("n_centers", self.n_centers)
        rows = np.arange(X.shape[0])
        X = take(X, rows)
        if self.kernel != "rbf":
            return Columns.of(X, Basis())
        gamma = natural_gamma(column_variances(X)) if is_auto(self.gamma) else float(self.gamma)
        centers = X if len(rows) <= self.n_centers else take(X, distinct_rows(X, rows, self.n_centers))
        return Columns.of(X, Basis(centers, gamma))


class PSVMClassifier(OneAgainstRest, PotentialSVM):
    """The potential support vector machine on labels ±1, one class against the rest.

    With ``K`` the kernel's table, each column at mean 0 and variance 1, and ``y`` centred, it minimises
    ``½‖Kα‖² − y⊤Kα + epsilon·‖α‖₁`` over ``|α| ≤ C``. ``K`` need not be square, symmetric or definite.

    Parameters
    ----------
    C : float, optional
        Bounds each column's weight.
    epsilon : float, optional
        Drops the columns that explain little. With neither parameter, it is 2% of the value that drops all.
    kernel : {"rbf", "linear", "precomputed"}
        With the last two ``K`` is ``X`` itself: the raw columns, or any table of similarities.
    gamma : float or "auto"
        The kernel is ``exp(−gamma·‖x − c‖²)``. "auto" is 1 over the sum of the columns' variances.
    n_centers : int
        The most training rows that give ``K`` a column.
    solver, constraints, n_jobs, verbose
        As in `WeightedSVC`.

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [4.0], [5.0]], ["low", "low", "high", "high"]
    >>> PSVMClassifier(C=1.0).fit(X, y).predict([[0.5], [4.5]]).tolist()
    ['low', 'high']
    """

    @all_or_nothing
    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Fit to rows `X` with classes `y`."""
        X, codes = self._check_training_data(X, y)
        columns = self._columns(X)
        self._fit_classes(
            columns.basis, codes, partial(_fit_one, self._solver(X, groups), columns, self.C, self.epsilon)
        )
        return self


class PSVMRegressor(Regressor, PotentialSVM):
    """The potential support vector machine on a numeric target.

    It minimises ``½‖Kα‖² − y⊤Kα + epsilon·‖α‖₁`` over ``|α| ≤ C``, with the parameters of `PSVMClassifier`.

    Examples
    --------
    >>> model = PSVMRegressor(C=100.0, kernel="linear").fit([[0], [1], [2]], [1, 3, 5])
    >>> model.coef_.round(2), round(model.intercept_, 2)
    (array([2.]), 1.0)
    """

    @all_or_nothing
    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Fit to rows `X` with numbers `y`."""
        X, y = validate_data(self, X, y, y_numeric=True, **TABLE)
        X = without_repeated_entries(X)
        columns = self._columns(X)
        task = (self._solver(X, groups), columns, self.C, self.epsilon, as_vector("y", y), None)
        self._keep(columns.basis, Workers(self.n_jobs, self.verbose).map("fitting", _fit_one, [task]))
        name = "coef_" if self.kernel_ == "linear" else "dual_coef_"
        setattr(self, name, getattr(self, name)[0])
        self.intercept_ = float(self.intercept_[0])
        return self

    def predict(self, X: Any) -> Floats:
        """The predicted number for each row."""
        return np.asarray(self._scores(X))[:, 0]


def _fit_one(
    solver: Solver, columns: Columns, C: float | None, epsilon: float | None, y: Floats, label: Any
) -> LinearScore:
    if C is None and epsilon is None:
        epsilon = DEFAULT_EPSILON * columns.largest_epsilon(y)
    return columns.denormalised(solver.solve(columns.dual(solver, y, label, C, epsilon)), y)
