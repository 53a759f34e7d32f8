"""The claims of specs/hinge-and-ramp.md."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyomo.environ as pyo
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

import pu_models as pm

from ...problem import Floats
from ..search import event
from ..strategies import HingeData, PUData, arrays, hinge_data
from . import pu
from .claim import for_all
from .compare import (
    ACCURACY,
    ROUNDING,
    assert_at_most,
    assert_equal,
    assert_slack_form,
    gradient_allowance,
    norm,
    objective_at,
)
from .pu import Point

DATA = st.shared(hinge_data(), key="hinge data")
POINT = DATA.flatmap(lambda data: arrays.points(data.phi))
SLOPES = DATA.flatmap(lambda data: arrays.picks((0.0, -0.5, -0.25, -0.01), len(data.y)))


def hinge(z: Floats, epsilon: float = 1) -> Floats:
    """``H_ε(z) = ½·max(0, ε − z)``."""
    return np.asarray(np.maximum(0, epsilon - z) / 2)


def ramp(z: Floats) -> Floats:
    """``½·max(0, min(2, 1 − z))``."""
    return np.asarray(np.clip(1 - z, 0, 2) / 2)


class Fit:
    """A point ``(α, b)`` on some data, with its margins ``z`` and the sizes of their terms."""

    def __init__(self, data: HingeData, alpha: Floats, b: float) -> None:
        self.data, self.alpha, self.b = data, alpha, b
        self.share = data.weights / len(data.y)
        self.z = data.y * (data.phi @ alpha + b)
        self.z_size = 1 + np.abs(data.phi) @ np.abs(alpha) + abs(b)
        self.penalty = float(data.lam / 2 * alpha @ alpha)
        self.size = float(1 + self.share @ self.z_size + self.penalty)

    def objective(self, losses: Floats) -> float:
        """``(1/n)·Σ wᵢ·lossᵢ + λ/2·‖α‖²``."""
        return float(self.share @ losses + self.penalty)

    def of_model(self, model: pyo.ConcreteModel) -> float:
        """The model's own objective here, with each slack on its loss."""
        return objective_at(model, alpha=self.alpha, b=self.b, xi=2 * hinge(self.z))

    def tightened(self) -> Floats:
        """The slopes ``a`` of the step that touches the ramp here."""
        return np.where(self.z <= -1, -0.5, 0.0)


def solve(model: pyo.ConcreteModel, data: HingeData, solver: str) -> tuple[pm.Result, Fit]:
    """Solve a model of this family, and record which of its slacks and bounds are active."""
    result = pm.solve(model, solver)
    fit = Fit(data, np.asarray(result.value(model.alpha)), float(result.value(model.b)))
    z = fit.z[data.weights > 0]
    event("slack active", np.any(z < 0.99))
    event("slack at its bound", np.any(z > 1.01))
    event("solution on a kink", np.any(np.abs(np.abs(z) - 1) < 1e-6))
    return result, fit


@for_all("HR-1", "the ramp is a difference of hinges, and symmetric", data=DATA, point=POINT)
def ramp_identity(solver: str, data: HingeData, point: Point) -> None:
    fit, flipped = Fit(data, *point), Fit(replace(data, y=-data.y), *point)
    event("margin below −1", np.any(fit.z < -1))
    assert_equal("H₁ − H₋₁ and the ramp", hinge(fit.z) - hinge(fit.z, -1), ramp(fit.z), ROUNDING * fit.z_size)
    value, mirrored = (each.of_model(pm.weighted_ramp(**vars(each.data))) for each in (fit, flipped))
    within = ROUNDING * fit.size
    assert_equal("the model and the ramp objective", value, fit.objective(ramp(fit.z)), within)
    assert_equal("ramp(z) + ramp(−z) and 1", value + mirrored - 2 * fit.penalty, fit.share.sum(), within)


@for_all(
    "HR-2",
    "the hinge's conjugate, and the bound that it gives",
    t=st.integers(-8, 4).map(lambda eighths: eighths / 8),
    epsilon=st.sampled_from([1.0, -1.0, 0.0, 2.5]),
    reach=st.sampled_from([10.0, 1000.0]),
    data=DATA,
    point=POINT,
    a=SLOPES,
)
def conjugate(
    solver: str, t: float, epsilon: float, reach: float, data: HingeData, point: Point, a: Floats
) -> None:
    # Over |z| ≤ reach, the supremum is εt inside [−½, 0] and grows in proportion to reach outside.
    model = pyo.ConcreteModel()
    model.z = pyo.Var([0], bounds=(-reach, reach))
    loss = pm.sum_loss(pm.PiecewiseLinear([-0.5, 0], [epsilon / 2, 0]), pm.vector(model.z))
    model.objective = pm.Objective(expr=t * model.z[0] - loss, sense=pyo.maximize)
    growth = max(0, t) * (reach - epsilon) + max(0, -0.5 - t) * (reach + epsilon)
    event("t outside [−½, 0]", growth > 0)
    assert_equal(
        "sup tz − H(z)", pm.solve(model, solver).objective, epsilon * t + growth, ACCURACY * (3 + growth)
    )

    fit = Fit(data, *point)
    concave, within = -hinge(fit.z, -1), ROUNDING * fit.z_size
    assert_at_most("−H₋₁(z) and −a(1 + z)", concave, -a * (1 + fit.z), within)
    assert_equal("−H₋₁(z) and the tightened bound", concave, -fit.tightened() * (1 + fit.z), within)
    step = fit.of_model(pm.ramp_step(a=a, **vars(data)))
    assert_equal(
        "the step's objective", step, fit.objective(hinge(fit.z) - a * (1 + fit.z)), ROUNDING * fit.size
    )


@for_all("HR-3", "CCCP descends to a fixed point", data=DATA, point=POINT, a=SLOPES)
def cccp_descends(solver: str, data: HingeData, point: Point, a: Floats) -> None:
    model, anywhere = pm.weighted_ramp(**vars(data)), Fit(data, *point)
    step = anywhere.of_model(pm.ramp_step(a=a, **vars(data)))
    assert_at_most("the ramp and the step", anywhere.of_model(model), step, ROUNDING * anywhere.size)

    result, fit = solve(model, data, solver)
    history, within = np.asarray(result.history), ACCURACY * fit.size
    event("several steps", len(history) > 1)
    assert_equal("the reported and the ramp objective", result.objective, fit.objective(ramp(fit.z)), within)
    assert_equal("the last step and the result", history[-1:], [result.objective], within)
    assert_at_most("a step and the one before", history[1:], history[:-1], within + ACCURACY * history[:-1])
    beta = np.asarray(result.dual(model.margin))
    _assert_solves_step(fit, beta, _fixed_slopes(fit, beta))


def _fixed_slopes(fit: Fit, beta: Floats) -> Floats:
    """The tightened ``a``. On the kink ``z = −1`` all of ``[−½, 0]`` is tight, so take what fits best."""
    data, a = fit.data, fit.tightened()
    on_kink = (np.abs(fit.z + 1) <= ACCURACY * fit.z_size) & (fit.share > 0)
    if on_kink.any():
        a[on_kink] = 0
        signed = np.c_[data.phi, np.ones(len(a))].T * data.y
        missing = np.r_[data.lam * fit.alpha, 0] - signed @ (beta + fit.share * a)
        size = _gradient_allowance(fit, beta, np.where(on_kink, -0.5, a))
        columns = (signed * fit.share / size[:, None])[:, on_kink]
        a[on_kink] = lsq_linear(columns, missing / size, (-0.5, 0), method="bvls").x
    return a


def _gradient_allowance(fit: Fit, beta: Floats, a: Floats) -> Floats:
    """The error allowed in the Lagrangian's gradient over ``[α, b]``."""
    design = np.abs(np.c_[fit.data.phi, np.ones(len(a))])
    size = (np.abs(beta) - fit.share * a) @ design + np.r_[fit.data.lam * np.abs(fit.alpha), 0]
    return gradient_allowance(size, fit.objective(hinge(fit.z)))


def _assert_solves_step(fit: Fit, beta: Floats, a: Floats) -> None:
    """Assert that the point and ``β`` are a primal and a dual solution of the step with slopes ``a``."""
    data, limit = fit.data, fit.share / 2
    primal = fit.objective(hinge(fit.z) - a * (1 + fit.z))
    assert_at_most(
        "|β − w/4n| and w/4n", np.abs(beta - limit / 2), limit / 2, gradient_allowance(limit, primal)
    )
    net, within = beta + fit.share * a, _gradient_allowance(fit, beta, a)
    pull = (data.y * net) @ data.phi
    assert_equal("y⊤β", data.y @ net, 0, within[-1])
    assert_equal("λα and Φ⊤(y∘β)", data.lam * fit.alpha, pull, within[:-1])
    dual = (beta - fit.share * a).sum() - pull @ pull / (2 * data.lam)
    # The gap is a sum of complementarity terms and ‖λα − Φ⊤(y∘β)‖²/2λ.
    gap = ACCURACY * fit.size + norm(within[:-1]) ** 2 / (2 * data.lam)
    assert_equal("the primal and the dual objective", primal, dual, gap)


@for_all("HR-4", "the hinge's dual", data=DATA)
def hinge_dual(solver: str, data: HingeData) -> None:
    model = pm.weighted_hinge(**vars(data))
    result, fit = solve(model, data, solver)
    expected = fit.objective(hinge(fit.z))
    assert_equal("the reported and the hinge objective", result.objective, expected, ACCURACY * fit.size)
    _assert_solves_step(fit, np.asarray(result.dual(model.margin)), np.zeros(len(data.y)))


@for_all("HR-7", "the derived dual is the textbook's", data=DATA, slopes=SLOPES)
def derived_dual(solver: str, data: HingeData, slopes: Floats) -> None:
    model = pm.weighted_hinge(**vars(data))
    dual, fit = pm.dualize(model), solve(model, data, solver)[1]
    beta = -slopes * fit.share
    pull = (data.y * beta) @ data.phi
    linear, square = beta.sum(), pull @ pull / (2 * data.lam)
    within = ROUNDING * (1 + linear + norm(beta @ np.abs(data.phi)) ** 2 / data.lam)
    assert_equal(
        "the derived and the textbook's objective", objective_at(dual, margin=beta), linear - square, within
    )
    result, optimum = pm.solve(dual, solver), fit.objective(hinge(fit.z))
    beta, limit = np.asarray(result.value(dual.margin)), fit.share / 2
    assert_equal("the derived and the primal optimum", result.objective, optimum, 2 * ACCURACY * fit.size)
    assert_at_most("|β − w/4n| and w/4n", np.abs(beta - limit / 2), limit / 2, ACCURACY * (1 + limit))
    assert_equal("y⊤β", data.y @ beta, 0, ACCURACY * (1 + beta.sum()))


@for_all("HR-5", "the standard forms of the hinge and of a step", data=DATA, a=SLOPES)
def hinge_standard_form(solver: str, data: HingeData, a: Floats) -> None:
    rows, columns = data.phi.shape
    share, signed = data.weights / rows, data.y[:, None] * np.c_[data.phi, np.ones(rows)]
    for model, slopes in [(pm.weighted_hinge(**vars(data)), 0 * a), (pm.ramp_step(a=a, **vars(data)), a)]:
        form = pm.standard_form(model)
        assert_slack_form(
            form,
            data.lam,
            f=np.r_[-(share * slopes) @ signed, share / 2],
            f_size=np.r_[share @ np.abs(signed), share],
            L=np.c_[-signed, -np.eye(rows)],
            k=-np.ones(rows),
            columns=columns,
        )
        assert_equal("the constant", form.constant, -share @ slopes, ROUNDING * share.sum())


@for_all("HR-6", "on PU data the ramp is unbiased and the hinge is not", data=pu.DATA, point=pu.POINT)
def pu_as_weighted(solver: str, data: PUData, point: Point) -> None:
    share_p, share_u = data.weights_p / data.weights_p.sum(), data.weights_u / data.weights_u.sum()
    y = np.r_[np.ones(len(share_p)), -np.ones(len(share_u))]
    weights = len(y) * np.r_[2 * data.prior * share_p, share_u]
    fit = Fit(HingeData(np.r_[data.phi_p, data.phi_u], y, data.lam, weights), *point)
    g_p, g_u = fit.z[y > 0], -fit.z[y < 0]
    bias = data.prior / 2 * share_p @ np.maximum(0, np.abs(g_p) - 1)
    event("hinge biased", bias > 1e-3)
    for loss, extra in [(ramp, 0), (hinge, bias)]:
        estimate = data.prior * share_p @ (loss(g_p) - loss(-g_p)) + share_u @ loss(-g_u)
        for name, given in [(f"weighted_{loss.__name__}", fit.data), (f"pu_{loss.__name__}", data)]:
            found = fit.of_model(getattr(pm, name)(**vars(given))) - data.prior
            assert_equal(f"J − π of {name}", found, estimate + fit.penalty + extra, ROUNDING * fit.size)
