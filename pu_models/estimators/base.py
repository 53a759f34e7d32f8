"""The base classes: a fitted score over a basis, and classification by one class against the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

import pu_models as pm

from ..problem.arrays import Floats, Indices
from .basis import Basis
from .checks import aligned, check_groups, check_labels, check_table
from .fitting import LinearScore, Solver, by_class, weakest
from .rows import Table, merge_repeats
from .workers import Workers

Fit = TypeVar("Fit", bound=Callable[..., Any])


@dataclass(frozen=True)
class Unsaved:
    """Stands, in a loaded estimator, for a parameter that was code and so is not in the file."""

    description: str


def fitted_attributes(estimator: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(estimator).items() if name.endswith("_") and name[0] != "_"}


def by_index(method: Fit) -> Fit:
    """Put the pandas arguments of a method in the order of its first, ``X``."""

    @wraps(method)
    def matched(self: Any, *arguments: Any, **keywords: Any) -> Any:
        X = keywords["X"] if "X" in keywords else next(iter(arguments), None)
        keywords = {name: aligned(X, value) for name, value in keywords.items()}
        return method(self, *(aligned(X, value) for value in arguments), **keywords)

    return cast(Fit, matched)


def all_or_nothing(fit: Fit) -> Fit:
    """Make `fit` start from nothing, go `by_index`, and put the last fit back if it fails."""

    @wraps(fit)
    def guarded(self: Any, *arguments: Any, **keywords: Any) -> Any:
        for name, value in self.get_params(deep=False).items():
            if isinstance(value, Unsaved):
                raise pm.ModelError(
                    f"{name} was {value.description}, which a saved model does not keep. "
                    f"Call set_params({name}=...) before fitting again."
                )
        before = _forget_fit(self)
        try:
            return fit(self, *arguments, **keywords)
        except BaseException:
            _forget_fit(self)
            vars(self).update(before)
            raise

    return by_index(cast(Fit, guarded))


def _forget_fit(estimator: Any) -> dict[str, Any]:
    return {name: vars(estimator).pop(name) for name in fitted_attributes(estimator)}


class Classifier(ClassifierMixin):
    @by_index
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows that are predicted right."""
        return float(super().score(X, y, sample_weight))

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the highest score."""
        scores = self.decision_function(X)
        return np.asarray(self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)])


class Regressor(RegressorMixin):
    @by_index
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the variance of `y` that the predictions explain."""
        return float(super().score(X, y, sample_weight))


class Estimator(BaseEstimator):
    """An estimator that fits through a Pyomo model."""

    # Asked for by default, so that groups meant for a splitter are no error when metadata is routed.
    __metadata_request__fit: ClassVar = {"groups": True}

    def _solver(self, X: Table, groups: Any) -> Solver:
        """The solver of a model that trains on all of `X`."""
        groups = check_groups(groups, X.shape[0])
        if self.constraints is None:
            return Solver(self.solver)
        names = tuple(getattr(self, "feature_names_in_", ()))
        return Solver(self.solver, self.constraints, names, X, groups, np.arange(X.shape[0]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags


class ScoreModel(Estimator):
    """Keeps one score, or one for each class, as plain arrays that need no Pyomo model to evaluate."""

    def _keep(self, basis: Basis, solutions: Sequence[LinearScore]) -> None:
        alpha, b = np.array([each.alpha for each in solutions]), np.array([each.b for each in solutions])
        coefficients, intercepts = map(np.ascontiguousarray, basis.unmix(alpha, b))
        self.kernel_ = basis.kernel
        self.intercept_: Any = intercepts
        self.certificate_ = weakest([each.certificate for each in solutions])
        self.multipliers_ = by_class([each.multipliers for each in solutions])
        if basis.centers is None:
            self.coef_, self.gamma_ = coefficients, None
        else:
            self.dual_coef_, self.gamma_ = coefficients, basis.gamma
            self.centers_ = basis.centers.copy()
            self.column_scale_, self.column_tails_ = basis.scale, basis.tails

    def _scores(self, X: Any) -> Table:
        """A column for each score."""
        check_is_fitted(self)
        X = check_table(self, X, reset=False, lazy=True)
        if self.kernel_ == "linear":
            return Basis().scores(X, np.atleast_2d(self.coef_), self.intercept_)
        basis = Basis(self.centers_, self.gamma_, self.column_scale_, self.column_tails_)
        return basis.scores(X, np.atleast_2d(self.dual_coef_), self.intercept_)


class OneAgainstRest(Classifier, ScoreModel):
    """A supervised classifier: one model for two classes, and one a class for more."""

    def _check_training_data(self, X: Any, y: Any) -> tuple[Table, Indices]:
        """The table and each row's position in ``classes_``."""
        X = check_table(self, X, reset=True)
        self.classes_, codes = class_codes(y, X.shape[0])
        return X, codes

    def _rows_in_use(
        self, X: Table, codes: Indices, weights: Floats, classes: int = 2
    ) -> tuple[Indices, Floats]:
        """The rows that count, and their weights. Constraints see every row; otherwise repeats are merged."""
        rows = np.flatnonzero(weights)
        present = np.unique(codes[rows])
        if len(present) < classes:
            raise pm.ModelError("Only one class has rows of positive weight. Give weight to two or more.")
        if self.constraints is not None:
            return rows, weights[rows]
        groups = [rows[codes[rows] == code] for code in present]
        merged, totals = zip(*(merge_repeats(X, group, weights[group]) for group in groups), strict=True)
        return np.concatenate(merged), np.concatenate(totals)

    def _fit_classes(
        self, basis: Basis, codes: Indices, fit_one: Callable[[Floats, Any], LinearScore]
    ) -> None:
        """Keep ``fit_one(signs, label)`` for each class that needs a score; `signs` is +1 on its rows."""
        scored = [1] if len(self.classes_) == 2 else range(len(self.classes_))
        tasks = [(np.where(codes == code, 1.0, -1.0), self.classes_[code]) for code in scored]
        self._keep(basis, Workers(self.n_jobs, self.verbose).map("fitting", fit_one, tasks))

    def decision_function(self, X: Any) -> Floats:
        """The score of ``classes_[1]`` for each row or, with more than two classes, a column for each."""
        scores: Floats = np.asarray(self._scores(X))
        return scores[:, 0] if len(self.classes_) == 2 else scores


def class_codes(y: Any, count: int) -> tuple[NDArray[Any], Indices]:
    """The classes, and each row's position among them."""
    classes, codes = np.unique(check_labels(y, count), return_inverse=True)
    if len(classes) < 2:
        raise pm.ModelError(f"y has one class, {classes.tolist()[0]!r}. Pass rows of two or more.")
    return classes, codes
