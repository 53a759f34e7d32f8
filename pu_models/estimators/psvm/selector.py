"""Feature selection by the P-SVM's selection dual."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

import pu_models as pm

from ...problem.arrays import Floats
from ...problem.inputs import as_vector
from ..base import Estimator, all_or_nothing
from ..basis import Basis
from ..checks import check_choice, check_count, check_number, check_table, check_target
from ..fitting import Constraints, LinearScore, Solver, by_class, weakest
from ..rows import Mask, take
from ..workers import Progress, Workers
from .dual import Columns

LEAST_EPSILON = 0.1  # by default, times the value that selects nothing, as is the next
DESCENT = 0.6 ** np.arange(1, 19)  # down to 1e-4
BISECTIONS = 12
NEGLIGIBLE = 1e-6  # times the target's standard deviation: interior-point backends return no exact zeros
MOST_CLASSES = 10
SHUFFLES = 100
SILENCE = 0.9  # the share of tables of pure noise from which the default selects nothing
RESCALINGS = 10


@dataclass(frozen=True)
class _Point:
    """The solution at one ``epsilon``, with a row of `weights` for each target."""

    epsilon: float
    weights: Floats
    scores: list[LinearScore]

    @property
    def support(self) -> Mask:
        return np.asarray(self.weights.any(axis=0))


class _Path:
    """A model for each target, solved again from its last answer as ``epsilon`` moves."""

    def __init__(self, columns: Columns, solver: Solver, targets: Floats, labels: list[Any], C: float | None):
        self.columns, self.solver, self.targets = columns, solver, targets
        self.top = max(map(columns.largest_epsilon, targets))
        self.models = [
            columns.dual(solver, y, label, C, self.top) for y, label in zip(targets, labels, strict=True)
        ]
        self.results: list[Any] = [None] * len(targets)

    def at(self, epsilon: float) -> _Point:
        for index, (model, _, _) in enumerate(self.models):
            model.epsilon.set_value(epsilon)
            self.results[index] = pm.solve(model, self.solver.name, start=self.results[index])
        scores = [posed.read(result) for posed, result in zip(self.models, self.results, strict=True)]
        weights = np.array(list(map(self.columns.weights, scores)))
        weights[np.abs(weights) <= NEGLIGIBLE * self.targets.std(axis=1, keepdims=True)] = 0.0
        return _Point(float(epsilon), weights, scores)

    def above_noise(self) -> _Point:
        """The point at which noise as large as its residuals would seldom give any column a weight.

        The noise is the shuffled target (Sabourin, Valdar and Nobel, 2015), scaled down to the residuals
        until they settle (Sun and Zhang, 2012).
        """
        K, centred = self.columns.K, self.targets - self.targets.mean(axis=1, keepdims=True)
        random, batch = np.random.default_rng(0), max(10 // len(centred), 1)
        pulls = [
            np.abs(random.permuted(np.tile(centred, (batch, 1)), axis=1) @ K).reshape(batch, -1).max(axis=1)
            for _ in range(SHUFFLES // batch)
        ]
        noise = np.quantile(pulls, SILENCE)
        point = self.at(max(noise, LEAST_EPSILON * self.top))
        for _ in range(RESCALINGS):
            left = (centred - point.weights @ K.T).std(axis=1).max() / centred.std(axis=1).max()
            if (epsilon := max(left * noise, LEAST_EPSILON * self.top)) > 0.97 * point.epsilon:
                break
            point = self.at(epsilon)
        return point

    def first_with(self, count: int, workers: Workers) -> _Point:
        """A point with `count` columns; failing that the nearest with more, or else the end of the path."""
        too_large = self.top
        for epsilon in self.top * DESCENT:
            point = self.at(epsilon)
            workers.report("selecting", min(int(point.support.sum()), count), count)
            if point.support.sum() >= count:
                break
            too_large = epsilon
        for _ in range(BISECTIONS):
            if point.support.sum() <= count:
                break
            middle = self.at(np.sqrt(too_large * point.epsilon))
            if middle.support.sum() >= count:
                point = middle
            else:
                too_large = middle.epsilon
        return point

    def strongest(self, point: _Point, count: int) -> Mask:
        """The `count` columns of largest weight; among those of none, the nearest to gaining some."""
        residuals = self.targets - point.weights @ self.columns.K.T
        pull = np.abs(residuals @ self.columns.K).max(axis=0)
        order = np.lexsort((-pull, -np.abs(point.weights).max(axis=0)))
        return np.isin(np.arange(len(order)), order[:count])


@dataclass(eq=False, repr=False, kw_only=True)
class PSVMSelector(SelectorMixin, Estimator):
    """Selects the columns to which the potential support vector machine gives weight.

    With ``K`` the standardised columns and ``y`` centred, it minimises ``½‖Kα‖² − y⊤Kα + epsilon·‖α‖₁``.
    Classes become labels ±1, one against the rest, and a column is selected if any class needs it.

    Parameters
    ----------
    epsilon : float, optional
        The larger it is, the fewer columns remain.
    n_features_to_select : int, optional
        How many columns to select; ``epsilon`` is then found along its path. With neither parameter,
        ``epsilon`` is so large that columns of pure noise seldom get any weight.
    C : float, optional
        Bounds each weight, which spreads it over columns that are alike.
    target : {"auto", "classes", "numbers"}
        How to read ``y``. "auto" takes text, booleans and up to ten repeated whole numbers as classes.
    solver, constraints, verbose
        As in `WeightedSVC`.

    Attributes
    ----------
    epsilon_ : float
    weights_, coef_ : ndarray
        The weights of the standardised and of the raw columns; with more than two classes, a row for each.
    intercept_ : float or ndarray
    certificate_ : Certificate

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 100))
    >>> PSVMSelector(n_features_to_select=2).fit(X, X[:, 3] - X[:, 70]).get_support(indices=True).tolist()
    [3, 70]
    """

    epsilon: float | None = None
    n_features_to_select: int | None = None
    C: float | None = None
    target: str = "auto"
    solver: str = "auto"
    constraints: Constraints | None = None
    verbose: bool | Progress = False

    @all_or_nothing
    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Select columns of `X` that predict `y`."""
        X = check_table(self, X, reset=True, ensure_min_samples=2)
        y = check_target(y, X.shape[0])
        self._check_parameters()
        targets, labels = self._targets(y)
        columns = Columns.of(take(X, np.arange(len(y))), Basis())
        path, count = (
            _Path(columns, self._solver(X, groups), targets, labels, self.C),
            self.n_features_to_select,
        )
        if count is None:
            point = path.above_noise() if self.epsilon is None else path.at(self.epsilon)
            self.support_ = point.support
        else:
            point = path.first_with(count, Workers(verbose=self.verbose))
            self.support_ = path.strongest(point, count)
            if point.support.sum() < count:
                warnings.warn(
                    f"Only {point.support.sum()} columns gain weight, not n_features_to_select={count}. "
                    "The others selected are those nearest to gaining some.",
                    stacklevel=3,
                )
        self._keep(point, columns, targets)
        return self

    def _check_parameters(self) -> None:
        check_number("epsilon", self.epsilon, None, zero=True)
        check_count("n_features_to_select", self.n_features_to_select, None)
        check_number("C", self.C, None)
        check_choice("target", self.target, "auto", "classes", "numbers")
        if self.epsilon is not None and self.n_features_to_select is not None:
            raise pm.ModelError("Both epsilon and n_features_to_select are given. Pass one of them.")
        if (self.n_features_to_select or 0) > self.n_features_in_:
            raise pm.ModelError(
                f"n_features_to_select={self.n_features_to_select}, but X has {self.n_features_in_} "
                "feature(s). Ask for fewer."
            )

    def _targets(self, y: NDArray[Any]) -> tuple[Floats, list[Any]]:
        """A row for each model to fit, and its class."""
        values = np.unique(y)
        if len(values) < 2:
            raise pm.ModelError("y has one value, which no column can explain. Pass a target that varies.")
        if self.target == "numbers" or (self.target == "auto" and not _are_classes(values, len(y))):
            return as_vector("y", y)[None], [None]
        labels = values[1:] if len(values) == 2 else values
        return np.where(y == labels[:, None], 1.0, -1.0), labels.tolist()

    def _keep(self, point: _Point, columns: Columns, targets: Floats) -> None:
        rows = 0 if len(targets) == 1 else slice(None)
        coefficients = point.weights * columns.factor
        self.weights_, self.coef_ = point.weights[rows], coefficients[rows]
        self.intercept_ = (targets.mean(axis=1) - coefficients @ columns.mean)[rows]
        self.epsilon_, self.certificate_ = point.epsilon, weakest([each.certificate for each in point.scores])
        self.multipliers_ = by_class([each.multipliers for each in point.scores])

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _are_classes(values: NDArray[Any], rows: int) -> bool:
    if isinstance(values[0], str | bytes | bool | np.bool_):
        return True
    return len(values) <= min(MOST_CLASSES, rows // 2) and not np.any(as_vector("y", values) % 1)
