"""SVMs that shrink toward known weights."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import pyomo.environ as pyo

from ..modeling import ArrayParam, Objective, Vector, VectorConstraint, sum_squares, total, variables, vector
from ..problem import Floats, ModelError, PerRow
from ..problem.inputs import as_number, as_vector
from .arguments import (
    Scores,
    adopt,
    costs,
    labels,
    mutable,
    parameter,
    penalty_scale,
    referred,
    rows_of,
)


@dataclass(frozen=True, eq=False)
class WarmStartData:
    """The checked arguments, which the model keeps for `warm_start_transform`."""

    X: Any
    y: Floats
    w0: Any  # an array or an ArrayParam, as is c
    b0: float | None
    c: Any
    s: PerRow
    squared: bool

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return replace(self, **{name: deepcopy(param, memo) for name, param in self._params().items()})

    def frozen(self) -> Self:
        """With the present values in place of each `ArrayParam`."""
        return replace(self, **{name: param.array for name, param in self._params().items()})

    def _params(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, ArrayParam)}

    def slacks(self) -> Any:
        """A slack for each row. A squared one is never negative at the optimum, and needs no bound."""
        return variables(len(self.y), domain=pyo.Reals if self.squared else pyo.NonNegativeReals)

    def objective(self, lam: Any, shift: Vector, b: Any, slacks: Vector, c: PerRow) -> Any:
        """The penalty on the weights' ``shift`` and on that of ``b``, and the cost of the slacks."""
        distance = sum_squares(shift) if self.b0 is None else sum_squares(shift) + (b - self.b0) ** 2
        if self.squared:
            return lam / 2 * distance + sum_squares(slacks, c) / 2
        return lam * distance + total(slacks, c)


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
    b0: float | None = None,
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
        It may be an `ArrayParam`, as may ``weights``.
    lam : float
        ``λ ≥ 0``, a mutable Param of the model.
    loss : {"squared_hinge", "hinge"}
    weights : float or vector of length n
        The costs ``c ≥ 0``.
    scale : float or vector of length m
        ``s > 0``: the larger, the closer that coefficient stays to ``w0``.
    intercept : bool
        If False, the model has no ``b``.
    b0 : float, optional
        Holds ``b`` near it, by adding ``(b − b₀)²`` to the squared norm. Without it, ``b`` is free.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = warm_start_svm([[1], [-1]], [1, -1], w0=[0.75], lam=8, weights=4)
    >>> pm.solve(model).value(model.w).round(6)
    array([0.875])
    """
    if b0 is not None and not intercept:
        raise ModelError("b0 is given, but intercept is False. Leave out one of them.")
    data = _checked(X, y, w0, b0, loss, weights, scale)
    model = pyo.ConcreteModel()
    model.lam = parameter("lam", lam)
    adopt(model, w0=w0, weights=weights)
    model.w = variables(len(data.w0))
    if intercept:
        model.b = pyo.Var()
    model.e = data.slacks()
    w, e = vector(model.w), vector(model.e)
    b = model.b if intercept else 0
    model.scores = Scores(w, b)
    model.margin = VectorConstraint(data.y * model.scores(data.X, "X") >= 1 - e)
    model.objective = Objective(expr=data.objective(model.lam, (w - data.w0) * data.s, b, e, data.c))
    model._warm_start = (data, model.margin, model.objective.expr)
    return model


def _checked(X: Any, y: Any, w0: Any, b0: Any, loss: str, weights: Any, scale: Any) -> WarmStartData:
    if loss not in ("squared_hinge", "hinge"):
        raise ModelError(f"loss is {loss!r}. Pass 'squared_hinge' or 'hinge'.")
    X = referred("X", X)
    rows, columns = rows_of("X", X), ("columns in X", X.shape[1])
    w0 = (
        mutable(w0, as_vector, "w0", columns)
        if isinstance(w0, ArrayParam)
        else as_vector("w0", w0, like=columns)
    )
    s = penalty_scale(scale, columns)
    b0 = None if b0 is None else as_number("b0", b0)
    return WarmStartData(
        X, labels(y, rows), w0, b0, costs("weights", weights, rows), s, loss == "squared_hinge"
    )
