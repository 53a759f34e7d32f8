"""Convex models for learning from positive and unlabelled data."""

from __future__ import annotations

from typing import Any

import pyomo.environ as pyo

from .. import losses
from ..modeling import Objective, Vector, VectorConstraint, sum_loss, sum_squares, total, variables, vector
from ..problem import Loss, PiecewiseLinear
from ..problem.atoms.checks import composite_slope
from .arguments import Scores, parameter, penalty_scale, require_same_names, rows_of, shares, table


def pu_model(
    loss: Loss,
    phi_p: Any,
    phi_u: Any,
    *,
    prior: float,
    lam: float,
    weights_p: Any = 1,
    weights_u: Any = 1,
    scale: Any = 1,
) -> pyo.ConcreteModel:
    """The unbiased PU model of any convex loss whose composite ``ℓ(z) − ℓ(−z)`` is a line ``−κz``.

    With the score ``g = Φα + b``::

        minimise  −κπ·mean(g_P) + mean(ℓ(−g_U)) + λ/2·‖α‖²

    Parameters
    ----------
    loss : PiecewiseLinear, QuadraticLoss or SmoothLoss
        A piecewise-linear loss gets the slacks ``xi`` and a constraint ``piece_k`` for each line.
    phi_p, phi_u : matrices of shape (n, m) and (n′, m)
        The basis functions of the labelled positives and of the unlabelled rows.
    prior : float
        ``π``, the share of positives among the unlabelled rows.
    lam : float
        ``λ ≥ 0``. At 0 the model can be unbounded.
    weights_p, weights_u : float or vector
        The weights of the rows in the two means.
    scale : float or vector of length m
        ``s > 0``, with which the penalty is ``λ/2·‖s∘α‖²``.

    Returns
    -------
    pyo.ConcreteModel
        With the variables ``alpha`` and ``b``, the mutable Params ``prior`` and ``lam``, and ``scores``.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = pu_model(pm.QuadraticLoss(1, -2, 1), [[1.0]], [[1.0], [-1.0]], prior=0.5, lam=2)
    >>> pm.solve(model).value(model.alpha).round(6)
    array([0.5])
    """
    model, g_u, mean_u = _without_unlabelled_loss(loss, phi_p, phi_u, prior, lam, weights_p, weights_u, scale)
    if isinstance(loss, PiecewiseLinear):
        model.xi = variables(len(g_u))
        xi = vector(model.xi)
        for k, (slope, offset) in enumerate(zip(loss.slopes, loss.offsets, strict=True)):
            model.add_component(f"piece_{k}", VectorConstraint(xi >= offset - slope * g_u))
        model.objective.expr += total(xi, mean_u)
    else:
        model.objective.expr += sum_loss(loss, -g_u, mean_u)
    return model


def pu_squared(
    phi_p: Any,
    phi_u: Any,
    *,
    prior: float,
    lam: float,
    weights_p: Any = 1,
    weights_u: Any = 1,
    scale: Any = 1,
) -> pyo.ConcreteModel:
    """``minimise −π·mean(g_P) + mean((1 + g_U)²/4) + λ/2·‖α‖²``. The arguments are those of `pu_model`.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = pu_squared([[1.0]], [[1.0], [-1.0]], prior=0.5, lam=0.5)
    >>> pm.solve(model).value(model.alpha).round(6)
    array([0.5])
    """
    return pu_model(
        losses.squared,
        phi_p,
        phi_u,
        prior=prior,
        lam=lam,
        weights_p=weights_p,
        weights_u=weights_u,
        scale=scale,
    )


def pu_logistic(
    phi_p: Any,
    phi_u: Any,
    *,
    prior: float,
    lam: float,
    weights_p: Any = 1,
    weights_u: Any = 1,
    scale: Any = 1,
) -> pyo.ConcreteModel:
    """``minimise −π·mean(g_P) + mean(log(1 + exp(g_U))) + λ/2·‖α‖²``. The arguments are those of `pu_model`.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = pu_logistic([[1.0]], [[1.0], [-1.0]], prior=0.5, lam=0.5)
    >>> pm.solve(model).value(model.alpha).round(3)
    array([0.675])
    """
    return pu_model(
        losses.logistic,
        phi_p,
        phi_u,
        prior=prior,
        lam=lam,
        weights_p=weights_p,
        weights_u=weights_u,
        scale=scale,
    )


def pu_double_hinge(
    phi_p: Any,
    phi_u: Any,
    *,
    prior: float,
    lam: float,
    weights_p: Any = 1,
    weights_u: Any = 1,
    scale: Any = 1,
) -> pyo.ConcreteModel:
    """The double hinge as a QP. The arguments are those of `pu_model`.

    ::

        minimise  −π·mean(g_P) + mean(ξ) + λ/2·‖α‖²
        half:  ξ ≥ (1 + g_U)/2     full:  ξ ≥ g_U     ξ ≥ 0

    Examples
    --------
    >>> import pu_models as pm
    >>> model = pu_double_hinge([[1.0]], [[1.0], [-1.0]], prior=0.5, lam=1)
    >>> pm.solve(model).value(model.alpha).round(6)
    array([0.5])
    """
    loss = losses.double_hinge
    model, g_u, mean_u = _without_unlabelled_loss(loss, phi_p, phi_u, prior, lam, weights_p, weights_u, scale)
    model.xi = variables(len(g_u), domain=pyo.NonNegativeReals)
    xi = vector(model.xi)
    model.half = VectorConstraint(xi >= (1 + g_u) / 2)
    model.full = VectorConstraint(xi >= g_u)
    model.objective.expr += total(xi, mean_u)
    return model


def _without_unlabelled_loss(
    loss: Loss, phi_p: Any, phi_u: Any, prior: float, lam: float, weights_p: Any, weights_u: Any, scale: Any
) -> tuple[pyo.ConcreteModel, Vector, Any]:
    """The model of ``−κπ·mean(g_P) + λ/2·‖α‖²``, with ``g_U`` and the weights of its mean."""
    kappa = composite_slope(loss)
    require_same_names(phi_p=phi_p, phi_u=phi_u)
    phi_p = table("phi_p", phi_p)
    phi_u = table("phi_u", phi_u, columns_of=("phi_p", phi_p))
    mean_p = shares("weights_p", weights_p, rows_of("phi_p", phi_p))
    mean_u = shares("weights_u", weights_u, rows_of("phi_u", phi_u))
    s = penalty_scale(scale, ("columns in phi_u", phi_u.shape[1]))

    model = pyo.ConcreteModel()
    model.prior, model.lam = parameter("prior", prior), parameter("lam", lam)
    model.alpha, model.b = variables(phi_u.shape[1]), pyo.Var()
    alpha = vector(model.alpha)
    model.scores = Scores(alpha, model.b)
    g_p, g_u = model.scores(phi_p, "phi_p"), model.scores(phi_u, "phi_u")
    model.objective = Objective(
        expr=-kappa * model.prior * total(g_p, mean_p) + model.lam / 2 * sum_squares(alpha, s**2)
    )
    return model, g_u, mean_u
