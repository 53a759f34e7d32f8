"""Weighted hinge and ramp classifiers. ``z = y∘(Φα + b)`` are the margins, ``H_ε(z) = ½·max(0, ε − z)``."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyomo.environ as pyo

from ..modeling import Objective, Vector, VectorConstraint, sum_loss, sum_squares, total, variables, vector
from ..problem import ModelError, PerRow, PiecewiseLinear
from ..problem.inputs import as_per_row
from .arguments import Scores, adopt, costs, labels, parameter, penalty_scale, referred, rows_of

SHIFTED_HINGE = PiecewiseLinear(slopes=[0, -1 / 2], offsets=[0, -1 / 2])  # H₋₁


def weighted_hinge(phi: Any, y: Any, *, lam: float, weights: Any = 1, scale: Any = 1) -> pyo.ConcreteModel:
    """The weighted hinge classifier, as a QP in ``alpha``, ``b`` and ``xi``.

    ::

        minimise  (1/2n)·w⊤ξ + λ/2·‖α‖²     margin:  ξ ≥ 1 − y∘(Φα + b)     ξ ≥ 0

    Parameters
    ----------
    phi : matrix of shape (n, m)
    y : vector of +1 and −1
    lam : float
        ``λ ≥ 0``, a mutable Param of the model.
    weights : float or vector
        ``w ≥ 0``.
    scale : float or vector of length m
        ``s > 0``, with which the penalty is ``λ/2·‖s∘α‖²``.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = weighted_hinge([[1.0], [-1.0]], [1, -1], lam=1)
    >>> pm.solve(model).value(model.alpha).round(6)
    array([0.5])
    """
    return _hinge(phi, y, lam, weights, scale)[0]


def weighted_ramp(phi: Any, y: Any, *, lam: float, weights: Any = 1, scale: Any = 1) -> pyo.ConcreteModel:
    """``minimise (1/n)·Σ wᵢ[H₁(zᵢ) − H₋₁(zᵢ)] + λ/2·‖α‖²``. The arguments are those of `weighted_hinge`.

    No row costs more than its weight. The model is not convex: `solve` finds a local optimum by CCCP.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = weighted_ramp([[1.0], [2.0], [-1.0], [-2.0], [-3.0]], [1, 1, -1, -1, 1], lam=0.01)
    >>> print(pm.solve(model).status)
    locally_optimal
    """
    model, z, w = _hinge(phi, y, lam, weights, scale)
    model.objective.expr -= sum_loss(SHIFTED_HINGE, z, w / len(z))
    return model


def ramp_step(phi: Any, y: Any, a: Any, *, lam: float, weights: Any = 1, scale: Any = 1) -> pyo.ConcreteModel:
    """One CCCP step of the ramp: ``minimise (1/n)·Σ wᵢ[H₁(zᵢ) − aᵢ(1 + zᵢ)] + λ/2·‖α‖²``.

    ``a`` holds the slopes of ``H₋₁``, each in ``[−½, 0]``. The rest is as in `weighted_hinge`.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = ramp_step([[1.0], [-1.0]], [1, -1], [0, 0], lam=1)
    >>> pm.solve(model).value(model.alpha).round(6)
    array([0.5])
    """
    model, z, w = _hinge(phi, y, lam, weights, scale)
    a = as_per_row("a", a, ("rows in phi", len(z)))
    if np.any((a < -1 / 2) | (a > 0)):
        raise ModelError(
            "a has a value outside [−0.5, 0]. Pass −0.5 where the margin is ≤ −1, and 0 elsewhere."
        )
    model.objective.expr -= total(1 + z, w * a / len(z))
    return model


def _hinge(
    phi: Any, y: Any, lam: float, weights: Any, scale: Any
) -> tuple[pyo.ConcreteModel, Vector, PerRow]:
    """The hinge model, with its margins and its weights."""
    phi = referred("phi", phi)
    y, w = labels(y, rows_of("phi", phi)), costs("weights", weights, rows_of("phi", phi))
    n, m = phi.shape
    s = penalty_scale(scale, ("columns in phi", m))

    model = pyo.ConcreteModel()
    model.lam = parameter("lam", lam)
    adopt(model, weights=w)
    model.alpha, model.b, model.xi = variables(m), pyo.Var(), variables(n, domain=pyo.NonNegativeReals)
    alpha, xi = vector(model.alpha), vector(model.xi)
    model.scores = Scores(alpha, model.b)
    z = y * model.scores(phi)
    model.margin = VectorConstraint(xi >= 1 - z)
    model.objective = Objective(expr=total(xi, w / (2 * n)) + model.lam / 2 * sum_squares(alpha, s**2))
    return model, z, w
