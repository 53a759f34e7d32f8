"""scikit-learn estimators for a model of your own."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted

import pu_models as pm

from ..problem.arrays import Floats
from .base import Classifier, Regressor, all_or_nothing, class_codes
from .checks import check_table, check_target, check_weights
from .rows import Table

OWN = ("build", "scores", "solver")
INTERCEPTS = {"b0", "b_0", "w0", "w_0", "beta0", "beta_0", "bias", "intercept", "offset"}
EXAMPLE = """
    def build(X, y, lam=0.1):
        m = pyo.ConcreteModel()
        m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
        w = pm.array(m.w)
        m.objective = pm.Objective(expr=((X @ w + m.b - y) ** 2).mean() + lam * pm.norm(w, 1))
        return m"""


def _arguments(function: Any, skipped: int) -> dict[str, inspect.Parameter]:
    """Those that have a name, after the first few; none if it is no function."""
    with suppress(TypeError, ValueError):
        later = list(inspect.signature(function).parameters.values())[skipped:]
        return {each.name: each for each in later if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
    return {}


def _linear(X: Table, w: Floats, b: Any = 0.0) -> Any:
    return X @ w + b


class _WeightedIfBuilt:
    """A ``fit`` that has a ``sample_weight`` only if ``build`` has: scikit-learn goes by its signature."""

    def __init__(self, fit: Callable[..., Any]) -> None:
        self.fit = fit

    def __get__(self, estimator: Any, owner: type) -> Any:
        if estimator is None or "sample_weight" in _arguments(estimator.build, 2):
            return self.fit.__get__(estimator, owner)
        return estimator._fit_unweighted


class ModelEstimator(BaseEstimator):
    """What the regressor and the classifier share. The keywords of ``build`` are their parameters."""

    build: Any
    _given: dict[str, Any]

    def __init__(
        self,
        build: Callable[..., Any],
        scores: Callable[..., Any] | None = None,
        solver: str = "auto",
        **params: Any,
    ) -> None:
        self.__dict__.update(build=build, scores=scores, solver=solver, _given=params)

    @property
    def _defaults(self) -> dict[str, Any]:
        keywords = _arguments(self.build, 2)
        return {name: each.default for name, each in keywords.items() if name not in (*OWN, "sample_weight")}

    @property
    def _keywords(self) -> dict[str, Any]:
        keywords = self._defaults | self._given
        return {name: value for name, value in keywords.items() if value is not inspect.Parameter.empty}

    def __getattr__(self, name: str) -> Any:
        if name[0] != "_" and name not in OWN and name in (keywords := self._keywords):
            return keywords[name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name[0] != "_" and name in self._given | self._defaults:
            name, value = "_given", self._given | {name: value}
        elif name == "build":  # A clone was given the old builder's defaults, which nobody chose.
            defaults = self._defaults
            self._given = {
                key: each for key, each in self._given.items() if each is not defaults.get(key, self)
            }
        super().__setattr__(name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The three of the constructor, and the keywords of ``build``."""
        return {name: getattr(self, name) for name in OWN} | self._keywords

    def set_params(self, **params: Any) -> Self:
        """Set any of those. A new ``build`` decides which keywords there are."""
        known = [*OWN, *self._defaults | self._given | _arguments(params.get("build"), 2)]
        if unknown := [name for name in params if name not in known]:
            raise pm.ModelError(f"Invalid parameter {unknown[0]!r}: build has no such keyword. Set {known}.")
        self.build = params.get("build", self.build)
        self.__dict__.update({name: params.pop(name) for name in OWN if name in params})
        self._given = self._given | params
        return self

    @_WeightedIfBuilt
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve ``build(X, y, **params)``. It gets a `sample_weight`, by default of ones, if it takes one."""
        return self._fit(X, y, sample_weight)

    def _fit_unweighted(self, X: Any, y: Any, **unknown: Any) -> Self:
        if names := [name for name, value in unknown.items() if value is not None]:
            raise pm.ModelError(
                f"fit got {names[0]}, but takes only a sample_weight, and only if build does."
            )
        return self._fit(X, y, None)

    @all_or_nothing
    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        X = self._rows(X, reset=True)
        y, keywords = self._target(y, X.shape[0]), self._keywords
        if "sample_weight" in _arguments(self.build, 2):
            keywords["sample_weight"] = check_weights(sample_weight, X.shape[0]).copy()
        try:
            inspect.signature(self.build).bind(X, y, **keywords)
        except TypeError as error:
            raise pm.ModelError(
                f"build cannot be called ({error}). It must be like this:\n{EXAMPLE}"
            ) from None
        try:
            model = self.build(X, y, **keywords)
        except ValueError as error:
            if y.ndim == 2 and hasattr(self, "classes_"):
                error.add_note("y has a column for each class. Put a model of two in OneVsRestClassifier.")
            raise
        is_model = isinstance(model, pyo.ConcreteModel)
        if not is_model or next(model.component_objects(pyo.Objective, active=True), None) is None:
            found = "a model with no objective" if is_model else f"a value of type {type(model).__name__}"
            raise pm.ModelError(f"build returned {found}. Return a model that has one, like this:\n{EXAMPLE}")
        result = pm.solve(model, self.solver)
        self.values_, self.certificate_ = result.values, result.certificate
        if (shape := self._scores(X[:2]).shape) != y[:2].shape:
            raise pm.ModelError(
                f"The scores of {len(y[:2])} rows have shape {shape}, but their y has {y[:2].shape}. Give w "
                "a column for each of y's, or pass scores= that does."
            )
        if self.scores is None:
            if "b" not in self.values_ and (names := INTERCEPTS.intersection(self.values_)):
                raise pm.ModelError(
                    f"The scores X @ w would leave out the Var {min(names)!r}. Call an intercept b, or pass "
                    "scores= to say what they are."
                )
            self._keep_weights(np.transpose(self.values_["w"]), self.values_.get("b", 0.0))
        return self

    def _rows(self, X: Any, reset: bool) -> Table:
        X = check_table(self, X, reset=reset).astype(np.float64, copy=False)
        return sp.csr_array(X) if sp.issparse(X) else X

    def _scores(self, X: Table) -> Floats:
        scores, arguments = self.scores or _linear, {}
        known = self._keywords | self.values_ if self.scores else self.values_
        for name, argument in _arguments(scores, 1).items():
            if name in known:
                arguments[name] = known[name]
            elif argument.default is argument.empty:
                raise pm.ModelError(
                    f"The scores need a Var named {name!r}, but the model has {list(self.values_)}. Pass a "
                    "function of X and of some of these, as in scores=lambda X, u: X @ u."
                )
        return np.asarray(scores(X, **arguments), dtype=np.float64)

    def _new_scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._scores(self._rows(X, reset=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class ModelRegressor(Regressor, ModelEstimator):
    """A regressor that fits by solving your own model.

    Parameters
    ----------
    build : callable
        ``build(X, y, **params)`` returns a Pyomo model. ``X`` is an array of floats or a sparse array, and
        ``y`` has a column for each target if there are several. It may also take ``sample_weight``.
    scores : callable, optional
        A NumPy function of ``X`` and of any Vars and keywords of `build`, by name: ``lambda X, u: X @ u``.
        By default ``X @ w + b``, or ``X @ w`` where there is no ``b``. A lambda cannot be pickled.
    solver : str
        The backend's name.
    **params
        The keywords of `build`. They are this estimator's parameters, so a search can set them.

    Attributes
    ----------
    values_ : dict
        The value of each Var, by its name.
    certificate_ : Certificate
    coef_, intercept_
        With the default `scores`: ``w``, transposed as in scikit-learn, and ``b``.

    Examples
    --------
    >>> def median_line(X, y):
    ...     m = pyo.ConcreteModel()
    ...     m.w = pm.variables(X.shape[1])
    ...     m.objective = pm.Objective(expr=pm.norm(X @ pm.array(m.w) - y, 1))
    ...     return m
    >>> ModelRegressor(median_line).fit([[1], [2], [3], [4]], [2, 4, 60, 8]).predict([[5]]).round(4)
    array([10.])
    """

    def _target(self, y: Any, count: int) -> Floats:
        if y is None or np.asarray(y).shape[1:] in ((), (1,)):
            y = check_target(y, count)
        check_consistent_length(y, range(count))
        return np.asarray(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"))

    def _keep_weights(self, coef: Floats, intercept: Any) -> None:
        self.coef_, self.intercept_ = coef, intercept

    def predict(self, X: Any) -> Floats:
        """The scores of these rows."""
        return self._new_scores(X)


class ModelClassifier(Classifier, ModelEstimator):
    """A classifier that fits by solving your own model, with the parameters of `ModelRegressor`.

    With two classes, ``build`` gets a ``y`` of +1 for ``classes_[1]`` and −1 for the other. With more, ``y``
    has a column of ones and zeros for each class, and so have the scores.

    Examples
    --------
    >>> def svm(X, y, lam=0.1):
    ...     m = pyo.ConcreteModel()
    ...     m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    ...     w = pm.array(m.w)
    ...     m.objective = pm.Objective(expr=pm.pos(1 - y * (X @ w + m.b)).mean() + lam * pm.sum_squares(w))
    ...     return m
    >>> ModelClassifier(svm, lam=0.01).fit([[0], [1], [4]], ["low", "low", "high"]).predict([[3]]).tolist()
    ['high']
    """

    def _target(self, y: Any, count: int) -> Floats:
        self.classes_, codes = class_codes(y, count)
        return np.asarray(2.0 * codes - 1 if len(self.classes_) == 2 else np.eye(len(self.classes_))[codes])

    def _keep_weights(self, coef: Floats, intercept: Any) -> None:
        self.coef_ = np.atleast_2d(coef)
        self.intercept_ = np.zeros(len(self.coef_)) + np.ravel(intercept)

    def decision_function(self, X: Any) -> Floats:
        """The score of ``classes_[1]`` for each row or, with more than two classes, a column for each."""
        return self._new_scores(X)
