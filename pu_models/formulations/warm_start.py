"""SVMs that shrink toward known weights."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyomo.environ as pyo

from ..modeling import Objective, Vector, VectorConstraint, sum_squares, total, variables, vector
from ..problem import Floats, ModelError, PerRow
from ..problem.inputs import as_per_row, as_vector
from .arguments import Scores, costs, labels, parameter, rows_of, table


@dataclass(frozen=True, eq=False)
class WarmStartData:
    """The checked arguments, which the model keeps for `warm_start_transform`."""

    X: Any
    y: Floats
    w0: Floats
    c: PerRow
    s: PerRow
    squared: bool

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def slacks(self) -> Any:
        """A slack for each row. A squared one is never negative at the optimum, and needs no bound."""
        return variables(len(self.y), domain=pyo.Reals if self.squared else pyo.NonNegativeReals)

    def objective(self, lam: Any, shift: Vector, slacks: Vector, c: PerRow) -> Any:
        """The penalty on the weights' ``shift``, and the cost of the slacks."""
        if self.squared:
            return lam / 2 * sum_squares(shift) + sum_squares(slacks, c) / 2
        return lam * sum_squares(shift) + total(slacks, c)


def warm_start_svm(
    X: Any,
    y: Any,
    *,
    w0: Any,
    lam: float,
    loss: str = "squared_hinge",
    weights: Any = 1,
    scale: Any = 1,
    intercept: bool = True,
) -> pyo.ConcreteModel:
    """A linear SVM in ``w``, ``b`` and ``e`` whose penalty pulls ``w`` toward ``w0``.

    ::

        squared_hinge   minimise  λ/2·‖s∘(w − w₀)‖² + ½·Σ cᵢeᵢ²
        hinge           minimise  λ·‖s∘(w − w₀)‖² + Σ cᵢeᵢ        e ≥ 0
        margin:  y∘(Xw + b) ≥ 1 − e

    Parameters
    ----------
    X : matrix of shape (n, m)
    y : vector of +1 and −1
    w0 : vector of length m
    lam : float
        ``λ ≥ 0``, a mutable Param of the model.
    loss : {"squared_hinge", "hinge"}
    weights : float or vector of length n
        The costs ``c ≥ 0``.
    scale : float or vector of length m
        ``s > 0``: the larger, the closer that coefficient stays to ``w0``.
    intercept : bool
        If False, the model has no ``b``.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = warm_start_svm([[1], [-1]], [1, -1], w0=[0.75], lam=8, weights=4)
    >>> pm.solve(model).value(model.w).round(6)
    array([0.875])
    """
    data = _checked(X, y, w0, loss, weights, scale)
    model = pyo.ConcreteModel()
    model.lam = parameter("lam", lam)
    model.w = variables(len(data.w0))
    if intercept:
        model.b = pyo.Var()
    model.e = data.slacks()
    w, e = vector(model.w), vector(model.e)
    model.scores = Scores(w, model.b if intercept else 0)
    model.margin = VectorConstraint(data.y * model.scores(data.X, "X") >= 1 - e)
    model.objective = Objective(expr=data.objective(model.lam, (w - data.w0) * data.s, e, data.c))
    model._warm_start = (data, model.margin, model.objective.expr)
    return model


def _checked(X: Any, y: Any, w0: Any, loss: str, weights: Any, scale: Any) -> WarmStartData:
    if loss not in ("squared_hinge", "hinge"):
        raise ModelError(f"loss is {loss!r}. Pass 'squared_hinge' or 'hinge'.")
    X = table("X", X)
    rows, columns = rows_of("X", X), ("columns in X", X.shape[1])
    s = as_per_row("scale", scale, columns)
    if np.any(s <= 0):
        raise ModelError(f"scale has the value {np.min(s):g}. Pass a scale > 0 for every column.")
    w0 = as_vector("w0", w0, like=columns)
    return WarmStartData(X, labels(y, rows), w0, costs("weights", weights, rows), s, loss == "squared_hinge")
