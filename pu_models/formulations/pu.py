"""Learning from positive and unlabelled rows: risks of the scores ``g = Φα + b``. See specs/pu.md."""

from __future__ import annotations

from typing import Any, NamedTuple

import pyomo.environ as pyo

from .. import losses
from ..modeling import (
    Objective,
    Vector,
    VectorConstraint,
    maximum,
    sum_loss,
    sum_squares,
    total,
    variables,
    vector,
)
from ..problem import Atom, PerRow
from ..problem.atoms.checks import composite_slope
from .arguments import (
    Scores,
    adopt,
    parameter,
    penalty_scale,
    referred,
    require_same_names,
    rows_of,
    shares,
)
from .hinge import SHIFTED_HINGE


def pu_model(
    loss: Atom,
    phi_p: Any,
    phi_u: Any,
    *,
    prior: float,
    lam: float,
    weights_p: Any = 1,
    weights_u: Any = 1,
    scale: Any = 1,
    nonnegative: bool = False,
) -> pyo.ConcreteModel:
    """The unbiased PU model of any convex loss whose composite ``ℓ(z) − ℓ(−z)`` is a line ``−κz``.

    ::

        minimise  −κπ·mean(g_P) + mean(ℓ(−g_U)) + λ/2·‖α‖²

    Parameters
    ----------
    loss : Atom
        Such as one from `pu_models.losses`. A loss with another composite is refused.
    phi_p, phi_u : matrix
        The basis values of the positive rows (n × m) and of the unlabelled rows (n′ × m).
    prior : float
        ``π``, the share of positives among the unlabelled rows.
    lam : float
        ``λ ≥ 0``. At 0 the model can be unbounded.
    weights_p, weights_u : float or vector
        The weights of the rows in the two means.
    scale : float or vector of length m
        ``s > 0``, with which the penalty is ``λ/2·‖s∘α‖²``.
    nonnegative : bool
        Count the risk as no less than the positives' part of it, ``π·mean(ℓ(g_P))``. A flexible model can
        then gain nothing by driving the estimate of the negatives' part below zero.

    Returns
    -------
    A model with variables ``alpha`` and ``b``, mutable Params ``prior`` and ``lam``, and ``scores(phi)``.
    A piecewise-linear loss adds slacks ``xi`` and a constraint ``piece_0``, ``piece_1``, … for each line.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = pm.pu_model(pm.losses.squared, [[1.0]], [[1.0], [-1.0]], prior=0.5, lam=0.5)
    >>> pm.solve(model).value(model.alpha).round(6)
    array([0.5])
    """
    kappa = composite_slope(loss)
    model, p, u = _penalty(prior, lam, scale, p=(phi_p, weights_p), u=(phi_u, weights_u))
    risk = -kappa * model.prior * total(p.g, p.shares) + _mean_loss(model, loss, -u.g, u.shares)
    model.objective.expr += _nonnegative(model, risk, loss, p) if nonnegative else risk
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
    nonnegative: bool = False,
) -> pyo.ConcreteModel:
    """``minimise −π·mean(g_P) + mean((1 + g_U)²/4) + λ/2·‖α‖²``. The arguments are those of `pu_model`.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = pm.pu_squared([[1.0]], [[1.0], [-1.0]], prior=0.5, lam=0.5)
    >>> pm.solve(model).value(model.alpha).round(6)
    array([0.5])
    """
    weights = {"weights_p": weights_p, "weights_u": weights_u, "scale": scale}
    return pu_model(losses.squared, phi_p, phi_u, prior=prior, lam=lam, nonnegative=nonnegative, **weights)


def pu_logistic(
    phi_p: Any,
    phi_u: Any,
    *,
    prior: float,
    lam: float,
    weights_p: Any = 1,
    weights_u: Any = 1,
    scale: Any = 1,
    nonnegative: bool = False,
) -> pyo.ConcreteModel:
    """``minimise −π·mean(g_P) + mean(log(1 + exp(g_U))) + λ/2·‖α‖²``. The arguments are those of `pu_model`.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = pm.pu_logistic([[1.0]], [[1.0], [-1.0]], prior=0.5, lam=0.5)
    >>> pm.solve(model).value(model.alpha).round(3)
    array([0.675])
    """
    weights = {"weights_p": weights_p, "weights_u": weights_u, "scale": scale}
    return pu_model(losses.logistic, phi_p, phi_u, prior=prior, lam=lam, nonnegative=nonnegative, **weights)


def pu_double_hinge(
    phi_p: Any,
    phi_u: Any,
    *,
    prior: float,
    lam: float,
    weights_p: Any = 1,
    weights_u: Any = 1,
    scale: Any = 1,
    nonnegative: bool = False,
) -> pyo.ConcreteModel:
    """The double hinge as a QP. The arguments are those of `pu_model`.

    ::

        minimise    −π·mean(g_P) + mean(ξ) + λ/2·‖α‖²
        subject to  ξ ≥ (1 + g_U)/2  (half),   ξ ≥ g_U  (full),   ξ ≥ 0

    Examples
    --------
    >>> import pu_models as pm
    >>> model = pm.pu_double_hinge([[1.0]], [[1.0], [-1.0]], prior=0.5, lam=1)
    >>> pm.solve(model).value(model.alpha).round(6)
    array([0.5])
    """
    model, p, u = _penalty(prior, lam, scale, p=(phi_p, weights_p), u=(phi_u, weights_u))
    model.xi = variables(len(u.g), domain=pyo.NonNegativeReals)
    xi = vector(model.xi)
    model.half = VectorConstraint(xi >= (1 + u.g) / 2)
    model.full = VectorConstraint(xi >= u.g)
    risk = -model.prior * total(p.g, p.shares) + total(xi, u.shares)
    model.objective.expr += _nonnegative(model, risk, losses.double_hinge, p) if nonnegative else risk
    return model


def pnu_model(
    loss: Atom,
    phi_p: Any,
    phi_n: Any,
    phi_u: Any,
    *,
    prior: float,
    lam: float,
    mix: float,
    weights_p: Any = 1,
    weights_n: Any = 1,
    weights_u: Any = 1,
    scale: Any = 1,
) -> pyo.ConcreteModel:
    """A mixture of the PU risk and the supervised one, for when some negatives ``phi_n`` are known too.

    ::

        minimise  (1 − η)·[π·mean(ℓ(g_P)) + (1 − π)·mean(ℓ(−g_N))]
                      + η·[−κπ·mean(g_P) + mean(ℓ(−g_U))] + λ/2·‖α‖²

    ``mix`` is ``η``, from 0 to 1, and a mutable Param. The rest is as in `pu_model`, but without slacks.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = pm.pnu_model(pm.losses.squared, [[1]], [[-1]], [[1], [-1]], prior=0.5, lam=0.5, mix=0.3)
    >>> pm.solve(model).value(model.alpha).round(6)
    array([0.5])
    """
    kappa = composite_slope(loss)
    model, p, n, u = _penalty(
        prior, lam, scale, p=(phi_p, weights_p), n=(phi_n, weights_n), u=(phi_u, weights_u)
    )
    model.mix = parameter("mix", mix)
    pi, eta = model.prior, model.mix
    supervised = pi * sum_loss(loss, p.g, p.shares) + (1 - pi) * sum_loss(loss, -n.g, n.shares)
    unbiased = -kappa * pi * total(p.g, p.shares) + sum_loss(loss, -u.g, u.shares)
    model.objective.expr += (1 - eta) * supervised + eta * unbiased
    return model


def pu_hinge(
    phi_p: Any,
    phi_u: Any,
    *,
    prior: float,
    lam: float,
    weights_p: Any = 1,
    weights_u: Any = 1,
    scale: Any = 1,
) -> pyo.ConcreteModel:
    """The biased baseline: a hinge on positives against unlabelled rows. The arguments are as in `pu_model`.

    ::

        minimise    2π·mean(ξ_P/2) + mean(ξ_U/2) + λ/2·‖α‖²
        subject to  ξ_P ≥ 1 − g_P  (margin_p),   ξ_U ≥ 1 + g_U  (margin_u),   ξ = [ξ_P, ξ_U] ≥ 0

    Examples
    --------
    >>> import pu_models as pm
    >>> model = pm.pu_hinge([[1.0]], [[1.0], [-1.0]], prior=0.5, lam=1)
    >>> pm.solve(model).value(model.alpha).round(6)
    array([0.5])
    """
    model, p, u = _penalty(prior, lam, scale, p=(phi_p, weights_p), u=(phi_u, weights_u))
    model.objective.expr += _hinge_risk(model, p, u)
    return model


def pu_ramp(
    phi_p: Any,
    phi_u: Any,
    *,
    prior: float,
    lam: float,
    weights_p: Any = 1,
    weights_u: Any = 1,
    scale: Any = 1,
) -> pyo.ConcreteModel:
    """The unbiased but non-convex baseline: `pu_hinge` with each row's loss capped at 1.

    Its objective is the ramp's PU risk, plus the penalty, plus ``π``. `solve` finds a local optimum by CCCP.

    Examples
    --------
    >>> import pu_models as pm
    >>> print(pm.solve(pm.pu_ramp([[1.0]], [[1.0], [-1.0]], prior=0.5, lam=1)).status)
    locally_optimal
    """
    model, p, u = _penalty(prior, lam, scale, p=(phi_p, weights_p), u=(phi_u, weights_u))
    excess = 2 * model.prior * sum_loss(SHIFTED_HINGE, p.g, p.shares) + sum_loss(
        SHIFTED_HINGE, -u.g, u.shares
    )
    model.objective.expr += _hinge_risk(model, p, u) - excess
    return model


class _Sample(NamedTuple):
    """The scores of one kind of rows, and the weights of their mean."""

    g: Vector
    shares: PerRow


def _penalty(prior: float, lam: float, scale: Any, **kinds: tuple[Any, Any]) -> tuple[Any, ...]:
    """The model of ``λ/2·‖s∘α‖²``, then a `_Sample` for the basis values and weights of each kind of rows."""
    phi_p = referred("phi_p", kinds["p"][0])
    s = penalty_scale(scale, ("columns in phi_p", phi_p.shape[1]))

    model = pyo.ConcreteModel()
    model.prior, model.lam = parameter("prior", prior), parameter("lam", lam)
    model.alpha, model.b = variables(phi_p.shape[1]), pyo.Var()
    alpha = vector(model.alpha)
    model.scores = Scores(alpha, model.b)
    model.objective = Objective(expr=model.lam / 2 * sum_squares(alpha, s**2))
    samples = []
    for kind, (phi, weights) in kinds.items():
        name = f"phi_{kind}"
        if kind != "p":
            require_same_names(**{"phi_p": kinds["p"][0], name: phi})
        phi = phi_p if kind == "p" else referred(name, phi, columns_of=("phi_p", phi_p))
        adopt(model, **{f"weights_{kind}": weights})
        samples.append(
            _Sample(model.scores(phi, name), shares(f"weights_{kind}", weights, rows_of(name, phi)))
        )
    return model, *samples


def _mean_loss(model: Any, loss: Atom, z: Vector, weights: PerRow) -> Any:
    """The mean of ``ℓ(z)``. The maximum of some lines is written with slacks, so that the model is a QP."""
    if loss.feature != "piecewise_loss":
        return sum_loss(loss, z, weights)
    model.xi = variables(len(z))
    xi = vector(model.xi)
    for k, (slope, offset) in enumerate(zip(loss.slopes.tolist(), loss.offsets.tolist(), strict=True)):  # type: ignore[attr-defined]
        model.add_component(f"piece_{k}", VectorConstraint(xi >= slope * z + offset))
    return total(xi, weights)


def _nonnegative(model: Any, risk: Any, loss: Atom, p: _Sample) -> Any:
    """``R⁺ + max(0, risk − R⁺)`` with ``R⁺ = π·mean(ℓ(g_P))``, in the form that shows it convex."""
    return maximum(model.prior * sum_loss(loss, p.g, p.shares), risk)


def _hinge_risk(model: Any, p: _Sample, u: _Sample) -> Any:
    """``2π·mean(H₁(g_P)) + mean(H₁(−g_U))``, by slacks."""
    model.xi = variables(len(p.g) + len(u.g), domain=pyo.NonNegativeReals)
    xi_p, xi_u = vector(model.xi)[: len(p.g)], vector(model.xi)[len(p.g) :]
    model.margin_p = VectorConstraint(xi_p >= 1 - p.g)
    model.margin_u = VectorConstraint(xi_u >= 1 + u.g)
    return model.prior * total(xi_p, p.shares) + total(xi_u, u.shares) / 2
