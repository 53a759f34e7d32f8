"""The data of each family of formulations, and a strategy for each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from hypothesis import strategies as st

from ...problem import Floats, Indices
from ..report import show
from ..search import event
from . import arrays
from .arrays import DECADES, OCTAVES, sizes

_PRIORS = st.integers(1, 19).map(lambda k: k / 20) | st.sampled_from([0.5, 0.01, 0.99, 0.001, 0.999])


class _Data:
    """Prints every digit, so that a pasted counterexample fails again."""

    def __repr__(self) -> str:
        fields = (
            f"{name}={show(value)},".replace("\n", "\n" + " " * (len(name) + 5))
            for name, value in vars(self).items()
        )
        return "\n    ".join([f"{type(self).__name__}(", *fields]) + "\n)"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        first, *others = repr(self).splitlines()
        printer.text(first)
        for line in others:
            printer.break_()
            printer.text(line)


@dataclass(frozen=True, eq=False, repr=False)
class PUData(_Data):
    """The arguments of a PU builder: ``pm.pu_logistic(**vars(data))``."""

    phi_p: Floats
    phi_u: Floats
    prior: float
    lam: float
    weights_p: Floats
    weights_u: Floats


@dataclass(frozen=True, eq=False, repr=False)
class HingeData(_Data):
    """The arguments of the hinge and ramp builders: ``pm.weighted_hinge(**vars(data))``."""

    phi: Floats
    y: Floats
    lam: float
    weights: Floats


@dataclass(frozen=True, eq=False, repr=False)
class PSVMData(_Data):
    """A P-SVM problem. ``C`` or ``epsilon`` may be None, but not both."""

    X: Floats
    Z: Floats
    y: Floats
    C: float | None
    epsilon: float | None

    @property
    def K(self) -> Floats:
        """``K = XZ``."""
        return self.X @ self.Z


@dataclass(frozen=True, eq=False, repr=False)
class WarmStartData(_Data):
    """The arguments of the warm-start builder: ``pm.warm_start_svm(**vars(data))``."""

    X: Floats
    y: Floats
    w0: Floats
    lam: float
    loss: Literal["squared_hinge", "hinge"]
    weights: Floats
    scale: Floats
    intercept: bool


@dataclass(frozen=True, eq=False, repr=False)
class RegressionData(_Data):
    """Weighted rows ``X`` with numeric targets ``y``, and a penalty."""

    X: Floats
    y: Floats
    lam: float
    weights: Floats


@dataclass(frozen=True, eq=False, repr=False)
class MulticlassData(_Data):
    """Weighted rows ``X`` with classes ``y``, and a penalty. Each class from 0 to ``y.max()`` has a row."""

    X: Floats
    y: Indices
    lam: float
    weights: Floats


@st.composite
def pu_data(draw: st.DrawFn, *, max_rows: int = 30, max_columns: int = 8) -> PUData:
    """Positive and unlabelled rows, up to ``max_rows`` of each, with a prior from 0.001 to 0.999.

    Examples
    --------
    >>> import pu_models as pm
    >>> from hypothesis import given
    >>> @given(pu_data())
    ... def test_each_unlabelled_row_has_a_slack(data):
    ...     assert len(pm.pu_double_hinge(**vars(data)).xi) == len(data.phi_u)
    >>> test_each_unlabelled_row_has_a_slack()
    """
    n_p, n_u, columns = draw(sizes(max_rows)), draw(sizes(max_rows)), draw(sizes(max_columns))
    phi = draw(arrays.patterns(n_p + n_u, columns)) * draw(arrays.scales(columns))
    prior, lam = draw(_PRIORS), draw(st.sampled_from(DECADES))
    arrays.record_shape(phi[n_p:])
    event("prior near 0", prior <= 0.01)
    event("prior near 1", prior >= 0.99)
    return PUData(phi[:n_p], phi[n_p:], prior, lam, draw(arrays.weights(n_p)), draw(arrays.weights(n_u)))


@st.composite
def hinge_data(draw: st.DrawFn, *, max_rows: int = 30, max_columns: int = 8) -> HingeData:
    """Weighted rows with labels ±1, which may all be of one class.

    Examples
    --------
    >>> import pu_models as pm
    >>> from hypothesis import given
    >>> @given(hinge_data())
    ... def test_each_row_has_a_margin(data):
    ...     assert len(pm.weighted_hinge(**vars(data)).margin) == len(data.y)
    >>> test_each_row_has_a_margin()
    """
    rows = draw(sizes(max_rows))
    phi, y = draw(arrays.matrices(rows, draw(sizes(max_columns)))), draw(arrays.labels(rows))
    event("one class", np.ptp(y) == 0)
    return HingeData(phi, y, draw(st.sampled_from(DECADES)), draw(arrays.weights(rows)))


@st.composite
def psvm_data(draw: st.DrawFn, *, max_rows: int = 12, max_columns: int = 12) -> PSVMData:
    """``X``, ``Z`` and ``y``, with ``C``, ``epsilon`` or both at sizes where they start or cease to bind.

    Scales are powers of two. So ``K = XZ`` has no rounding, and its rank is a fact of the data.

    Examples
    --------
    >>> from hypothesis import given
    >>> @given(psvm_data())
    ... def test_each_row_has_a_target(data):
    ...     assert len(data.K) == len(data.y)
    >>> test_each_row_has_a_target()
    """
    rows, inner, columns = draw(sizes(max_rows)), draw(sizes(max_columns)), draw(sizes(max_columns))
    X, Z = draw(arrays.patterns(rows, inner)), draw(arrays.patterns(inner, columns))
    scaled = draw(st.sampled_from([X, Z]))
    scaled *= draw(arrays.scales(scaled.shape[1], OCTAVES))
    y = draw(arrays.labels(rows) | arrays.entries(rows)) * draw(arrays.scales(1, OCTAVES))
    K = X @ Z
    arrays.record_shape(K)

    largest_useful_epsilon = float(np.abs(K.T @ y).max())
    typical_alpha = float(np.linalg.norm(y) or 1) / float(np.linalg.norm(K) or 1)
    C = typical_alpha * draw(st.sampled_from([1 / 4, 1 / 16, 1, 1 / 128, 4, 128]))
    epsilon = largest_useful_epsilon * draw(st.sampled_from([1 / 4, 1 / 16, 1 / 2, 1 / 1024, 0, 1, 2]))
    return PSVMData(X, Z, y, *draw(st.sampled_from([(C, None), (None, epsilon), (C, epsilon)])))


@st.composite
def warm_start_data(draw: st.DrawFn, *, max_rows: int = 30, max_columns: int = 8) -> WarmStartData:
    """Weighted labelled rows and known weights ``w0``, for both losses, with and without ``scale`` and ``b``.

    Examples
    --------
    >>> import pu_models as pm
    >>> from hypothesis import given
    >>> @given(warm_start_data())
    ... def test_each_column_has_a_weight(data):
    ...     assert len(pm.warm_start_svm(**vars(data)).w) == len(data.w0)
    >>> test_each_column_has_a_weight()
    """
    rows = draw(hinge_data(max_rows=max_rows, max_columns=max_columns))
    columns = rows.phi.shape[1]
    w0 = draw(arrays.coefficients(rows.phi))
    if draw(st.booleans()) and abs(score := rows.phi[0] @ w0) > 0.01:
        event("point on a kink")
        w0 = w0 * rows.y[0] / score
    scale = draw(arrays.scales(columns, (1.0, 2.0, 0.5, 10.0, 0.1)))
    loss: Literal["squared_hinge", "hinge"] = "hinge" if draw(st.booleans()) else "squared_hinge"
    return WarmStartData(rows.phi, rows.y, w0, rows.lam, loss, rows.weights, scale, draw(st.booleans()))


@st.composite
def regression_data(draw: st.DrawFn, *, max_rows: int = 30, max_columns: int = 8) -> RegressionData:
    """Weighted rows with targets of any scale, which may be constant, exactly linear, or hold an outlier.

    Examples
    --------
    >>> from hypothesis import given
    >>> @given(regression_data())
    ... def test_each_row_has_a_target(data):
    ...     assert data.y.shape == (len(data.X),)
    >>> test_each_row_has_a_target()
    """
    rows = draw(sizes(max_rows))
    X = draw(arrays.matrices(rows, draw(sizes(max_columns))))
    noise = draw(arrays.entries(rows)) * draw(st.sampled_from([1.0, 0.1, 0.0]))
    y = (X @ draw(arrays.coefficients(X)) + noise) * draw(arrays.scales(1))
    if outlier := rows > 2 and draw(st.booleans()):
        y[-1] += 20 * (np.abs(y).max() or 1.0)
    event("outlier", outlier)
    event("exact fit", not (outlier or noise.any()))
    event("constant target", rows > 1 and np.ptp(y) == 0)
    return RegressionData(X, y, draw(st.sampled_from(DECADES)), draw(arrays.weights(rows)))


@st.composite
def multiclass_data(
    draw: st.DrawFn, *, max_rows: int = 30, max_columns: int = 8, max_classes: int = 5
) -> MulticlassData:
    """Weighted rows of two or more classes, numbered from 0.

    Each class has a row of positive weight, since a softmax model's intercepts have no optimum otherwise.

    Examples
    --------
    >>> from hypothesis import given
    >>> @given(multiclass_data())
    ... def test_no_class_is_empty(data):
    ...     assert np.bincount(data.y, data.weights).all()
    >>> test_no_class_is_empty()
    """
    classes = draw(st.integers(2, min(max_classes, max_rows)))
    rows = draw(sizes(max_rows, classes))
    X, weights = draw(arrays.matrices(rows, draw(sizes(max_columns)))), draw(arrays.weights(rows))
    y = np.r_[np.arange(classes), draw(arrays.picks(range(classes), rows - classes))].astype(np.intp)
    weights[:classes] += weights[:classes] == 0
    event("class of one row", np.bincount(y).min() == 1)
    return MulticlassData(X, y, draw(st.sampled_from(DECADES)), weights)
