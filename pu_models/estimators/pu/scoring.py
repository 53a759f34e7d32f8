"""Judging predictions without negatives."""

from typing import Any

import numpy as np
from sklearn.metrics import make_scorer

import pu_models as pm

from ...problem.arrays import Floats
from ..checks import aligned, check_number, check_weights, pu_labels


def zero_one_risk(called: Any, positive_weights: Floats, unlabelled_weights: Floats, prior: float) -> Any:
    """``2π·mean_P[not called] + mean_U[called] − π``, for each column of a mask of positive calls."""
    found = positive_weights @ called / positive_weights.sum()
    return 2 * prior * (1 - found) + unlabelled_weights @ called / unlabelled_weights.sum() - prior


def pu_risk(
    y: Any, predicted: Any, *, prior: float, pos_label: Any = None, sample_weight: Any = None
) -> float:
    """The zero-one PU risk of predicted labels: an unbiased estimate of the error rate on unlabelled rows."""
    predicted = np.asarray(predicted)
    classes, which, positive = pu_labels(y, len(predicted), pos_label)
    called = predicted == classes[which]
    if not called.any() and (predicted != predicted[0]).any():
        raise pm.ModelError(
            f"The model predicts {np.unique(predicted)[:10].tolist()}, but y has {classes.tolist()}. "
            "Pass labels like those that the model was fitted on."
        )
    weights = check_weights(sample_weight, len(predicted))
    if not (weights[positive].any() and weights[~positive].any()):
        raise pm.ModelError("sample_weight is zero for a whole class. The PU risk needs rows of both.")
    return float(zero_one_risk(called, weights * positive, weights * ~positive, prior))


def pu_scorer(prior: float, *, pos_label: Any = None) -> Any:
    """A scikit-learn scorer for PU labels: minus the zero-one PU risk, from ``predict`` alone.

    The risk ``2π·mean_P[called negative] + mean_U[called positive] − π`` estimates the error rate against the
    true labels. Calling everything positive scores ``−(1 − π)``, and finding nothing scores ``−π``.

    Parameters
    ----------
    prior : float
        The share π of positives among the unlabelled rows.
    pos_label : optional
        The value of ``y`` that marks a labelled positive. By default it is the model's ``pos_label_``,
        or else the greater of two numbers or booleans.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0]] * 4, [1, 0, 0, 0]
    >>> pu_scorer(0.25)(DummyClassifier(strategy="constant", constant=1).fit(X, y), X, y)
    -0.75
    """
    check_number("prior", prior, below=1)
    return _Scorer(prior, pos_label)


class _Scorer:
    """Unlike one from ``make_scorer``, it sees the model, and so which label that takes for positive."""

    def __init__(self, prior: float, pos_label: Any) -> None:
        self.prior, self.pos_label = prior, pos_label
        self._routed = make_scorer(pu_risk)

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        label = _positive_of(estimator, y_true) if self.pos_label is None else self.pos_label
        predicted, y_true, sample_weight = estimator.predict(X), aligned(X, y_true), aligned(X, sample_weight)
        return -pu_risk(y_true, predicted, prior=self.prior, pos_label=label, sample_weight=sample_weight)

    def set_score_request(self, **requests: Any) -> "_Scorer":
        self._routed.set_score_request(**requests)
        return self

    def get_metadata_routing(self) -> Any:
        return self._routed.get_metadata_routing()


def _positive_of(model: Any, y: Any) -> Any:
    """Also at the end of a pipeline, or inside a search. None if it was fitted on other labels than `y`."""
    inner = model.steps[-1][1] if hasattr(model, "steps") else getattr(model, "best_estimator_", None)
    if inner is not None:
        return _positive_of(inner, y)
    return model.pos_label_ if hasattr(model, "pos_label_") and np.isin(y, model.classes_).all() else None
