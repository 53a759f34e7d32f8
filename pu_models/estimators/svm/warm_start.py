"""The linear classifier that shrinks toward known weights."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np

import pu_models as pm

from ...problem.arrays import Floats, Indices
from ...problem.inputs import as_floats
from ..base import LinearScore, OneAgainstRest, all_or_nothing
from ..checks import check_choice, check_number, check_weights
from ..fitting import Constraints, Model, Progress, Solver
from ..rows import take


class WarmStartSVC(OneAgainstRest):
    """A linear support vector classifier that shrinks toward the weights of a related task, not toward zero.

    With slacks ``eᵢ = max(0, 1 − yᵢ(w⊤xᵢ + b))`` and sample weights ``cᵢ``, the squared hinge minimises
    ``lam/2·‖scale∘(w − w0)‖² + ½·Σ cᵢeᵢ²`` and the hinge ``lam·‖scale∘(w − w0)‖² + Σ cᵢeᵢ``.

    Parameters
    ----------
    w0 : array, fitted linear model or None
        The known weights: a vector for two classes, a row a class for more. Wrap a model in
        `sklearn.frozen.FrozenEstimator`, so that `clone` leaves it fitted. None is zeros.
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

    def __init__(
        self,
        w0: Any = None,
        *,
        lam: float = 1.0,
        loss: str = "squared_hinge",
        scale: Any = 1.0,
        solver: str = "auto",
        constraints: Constraints | None = None,
        n_jobs: int | None = None,
        verbose: bool | Progress = False,
    ) -> None:
        self.w0 = w0
        self.lam = lam
        self.loss = loss
        self.scale = scale
        self.solver = solver
        self.constraints = constraints
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to rows `X` with classes `y`. A whole `sample_weight` equals repeating the row."""
        check_choice("loss", self.loss, "squared_hinge", "hinge")
        check_number("lam", self.lam, zero=True)
        X, codes = self._check_training_data(X, y)
        rows, weights = self._rows_in_use(X, codes, check_weights(sample_weight, len(codes)))

        scored = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        known = dict(zip(scored, self._known_weights(len(scored)), strict=True))
        settings = {"lam": self.lam, "loss": self.loss, "weights": weights, "scale": self.scale}
        X = take(X, rows)
        basis = self._solver().linear_basis(X)
        build = partial(pm.warm_start_svm, basis.features(X), **settings)
        self._fit_classes(basis, codes[rows], partial(_fit_one, self._solver(), build, known, rows))
        return self

    def _known_weights(self, count: int) -> Floats:
        shape = (count, self.n_features_in_)
        if self.w0 is None:
            return np.zeros(shape)
        if hasattr(self.w0, "axes"):  # a Series or a DataFrame
            names, own = list(self.w0.axes[-1]), list(getattr(self, "feature_names_in_", []))
            if names != own and set(names) == set(own):
                raise pm.ModelError("w0 names the columns of X in another order. Pass them in the same.")
        known = np.atleast_2d(
            self._weights_of(self.w0) if hasattr(self.w0, "fit") else as_floats("w0", self.w0)
        )
        if known.shape != shape:
            raise pm.ModelError(
                f"w0 has shape {known.shape}, but X has {shape[1]} columns and y has {len(self.classes_)} "
                f"classes. Pass weights of shape {shape}."
            )
        return known

    def _weights_of(self, source: Any) -> Floats:
        """A fitted model's weights, matched to our classes by label where it has more than two."""
        if not hasattr(source, "coef_"):
            raise pm.ModelError("w0 has no coef_. Pass a fitted linear model inside a FrozenEstimator.")
        names, own = getattr(source, "feature_names_in_", None), getattr(self, "feature_names_in_", None)
        if names is not None and own is not None and list(names) != list(own):
            raise pm.ModelError("w0 was fitted on other columns than those of X. Pass the same, in order.")
        weights = np.atleast_2d(as_floats("w0.coef_", source.coef_))
        labels = np.asarray(getattr(source, "classes_", [])).tolist()
        if len(labels) > 2 and hasattr(source, "decision_function_shape"):
            raise pm.ModelError(
                "w0 has weights for each pair of classes, as SVC does. Pass a model with weights for each "
                "class, such as LinearSVC."
            )
        if len(labels) <= 2 or len(labels) != len(weights):
            return weights
        if unknown := [label for label in self.classes_.tolist() if label not in labels]:
            raise pm.ModelError(f"w0 has no weights for the classes {unknown} of y. It knows {labels}.")
        weights = weights[[labels.index(label) for label in self.classes_.tolist()]]
        # Each of two scores runs from -1 to 1 between their classes, so their difference runs twice as far.
        return np.diff(weights, axis=0) / 2 if len(weights) == 2 else weights


def _fit_one(
    solver: Solver,
    build: Callable[..., Model],
    known: dict[Any, Floats],
    rows: Indices,
    signs: Floats,
    label: Any,
) -> LinearScore:
    model = build(signs, w0=known[label])
    solver.constrain(model, rows, label, model.scores)
    result = solver.solve(model)
    return LinearScore(result.value(model.w), result.value(model.b), result.certificate)
