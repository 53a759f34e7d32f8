"""The potential support vector machine. ``X`` is L×N, ``Z`` is N×P, ``K = XZ`` and ``r = K⊤(Xw − y)``."""

from __future__ import annotations

from typing import Any

import pyomo.environ as pyo

from ..modeling import Objective, Vector, VectorConstraint, matmul, sum_squares, total, variables, vector
from ..problem import ModelError
from ..problem.inputs import as_vector, is_dask, require_finite
from .arguments import Scores, dense, parameter, referred, rows_of, table


def psvm_primal(X: Any, Z: Any, y: Any, *, C: float) -> pyo.ConcreteModel:
    """The P-SVM in ``w``, ``xi_plus`` and ``xi_minus``.

    ::

        minimise  ½‖Xw‖² + C·1⊤(ξ⁺ + ξ⁻)     lower:  r + ξ⁺ ≥ 0     upper:  r − ξ⁻ ≤ 0     ξ± ≥ 0

    Examples
    --------
    >>> import pu_models as pm
    >>> model = psvm_primal([[1], [-1]], [[1]], [1, -1], C=0.5)
    >>> pm.solve(model).value(model.w).round(6)
    array([0.5])
    """
    model, r = _primal(X, Z, y)
    _add_slacks(model, r, r, C)
    return model


def psvm_selection_primal(
    X: Any, Z: Any, y: Any, *, epsilon: float, C: float | None = None
) -> pyo.ConcreteModel:
    """The P-SVM that selects features, in ``w``. With ``C``, it gains the slacks of `psvm_primal`.

    ::

        minimise  ½‖Xw‖²     lower:  r + ε ≥ 0     upper:  r − ε ≤ 0

    Examples
    --------
    >>> import pu_models as pm
    >>> model = psvm_selection_primal([[1], [-1]], [[1]], [1, -1], epsilon=1)
    >>> pm.solve(model).value(model.w).round(6)
    array([0.5])
    """
    model, r = _primal(X, Z, y)
    model.epsilon = parameter("epsilon", epsilon)
    if C is None:
        model.lower = VectorConstraint(r + model.epsilon >= 0)
        model.upper = VectorConstraint(r - model.epsilon <= 0)
    else:
        _add_slacks(model, r + model.epsilon, r - model.epsilon, C)
    return model


def psvm_dual(K: Any, y: Any, *, C: float) -> pyo.ConcreteModel:
    """``minimise ½‖Kα‖² − y⊤Kα`` over ``−C ≤ α ≤ C``. ``K`` may be any L×P table of measurements.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = psvm_dual([[1], [-1]], [1, -1], C=0.5)
    >>> pm.solve(model).value(model.alpha).round(6)
    array([0.5])
    """
    K = referred("K", K)
    model = pyo.ConcreteModel()
    model.C = parameter("C", C)
    model.alpha = variables(K.shape[1], bounds=(-model.C, model.C))
    model.scores = Scores(vector(model.alpha))
    model.objective = Objective(expr=_dual_fit(model, K, y))
    return model


def psvm_selection_dual(K: Any, y: Any, *, epsilon: float, C: float | None = None) -> pyo.ConcreteModel:
    """The dual that selects features, in ``alpha_plus`` and ``alpha_minus``, with ``α = α⁺ − α⁻``.

    ::

        minimise  ½‖Kα‖² − y⊤Kα + ε·1⊤(α⁺ + α⁻)     0 ≤ α±, and α± ≤ C if C is given

    Examples
    --------
    >>> import pu_models as pm
    >>> model = psvm_selection_dual([[1], [-1]], [1, -1], epsilon=1)
    >>> pm.solve(model).value(model.alpha_plus).round(6)
    array([0.5])
    """
    K = referred("K", K)
    model = pyo.ConcreteModel()
    model.epsilon = parameter("epsilon", epsilon)
    if C is not None:
        model.C = parameter("C", C)
    model.alpha_plus = variables(K.shape[1], bounds=(0, model.component("C")))
    model.alpha_minus = variables(K.shape[1], bounds=(0, model.component("C")))
    plus, minus = vector(model.alpha_plus), vector(model.alpha_minus)
    model.scores = Scores(plus - minus)
    model.objective = Objective(expr=_dual_fit(model, K, y) + model.epsilon * total(plus + minus))
    return model


def _dual_fit(model: pyo.ConcreteModel, K: Any, y: Any) -> Any:
    """``½‖Kα‖² − y⊤Kα``."""
    y, fitted = as_vector("y", y, like=rows_of("K", K)), model.scores(K, "K")
    return sum_squares(fitted) / 2 - total(fitted, y)


def _primal(X: Any, Z: Any, y: Any) -> tuple[pyo.ConcreteModel, Vector]:
    """The model of ``½‖Xw‖²``, and ``r``."""
    if is_dask(X) or is_dask(Z):
        raise ModelError("The P-SVM primal forms K = X @ Z in memory. Pass X and Z as NumPy arrays.")
    X, Z = table("X", X), table("Z", Z)
    if X.shape[1] != Z.shape[0]:
        raise ModelError(
            f"Z has {Z.shape[0]} rows, but X has {X.shape[1]} columns. Make them agree: K = X @ Z."
        )
    require_finite("Z", Z)
    y = as_vector("y", y, like=rows_of("X", X))

    model = pyo.ConcreteModel()
    model.w = variables(X.shape[1])
    model.scores = Scores(vector(model.w))
    fitted = model.scores(X, "X")
    model.objective = Objective(expr=sum_squares(fitted) / 2)
    return model, matmul(dense(X @ Z).T, fitted - y, name="X @ Z")


def _add_slacks(model: pyo.ConcreteModel, lower: Vector, upper: Vector, C: float) -> None:
    model.C = parameter("C", C)
    model.xi_plus = variables(len(lower), domain=pyo.NonNegativeReals)
    model.xi_minus = variables(len(upper), domain=pyo.NonNegativeReals)
    plus, minus = vector(model.xi_plus), vector(model.xi_minus)
    model.lower = VectorConstraint(lower + plus >= 0)
    model.upper = VectorConstraint(upper - minus <= 0)
    model.objective.expr += model.C * total(plus + minus)
