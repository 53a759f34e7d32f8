"""The claims of specs/pu.md, but for the rate, which is an experiment."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st
from scipy.special import expit

import pu_models as pm

from ...problem import Floats
from ..search import event
from ..strategies import PUData, arrays, pu_data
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
    radius,
)
from .pu_reference import LOSSES, Risk, Solution, loss_value

Point = tuple[Floats, float]

DATA = st.shared(pu_data(), key="PU data")
POINT = DATA.flatmap(lambda data: arrays.points(data.phi_u))
LOSS = st.sampled_from(LOSSES)


@st.composite
def _lines(draw: st.DrawFn) -> list[tuple[int, int]]:
    """The (slope, offset) pairs of a piecewise-linear loss. Mirroring them makes the composite linear."""
    lines = draw(st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=1, max_size=3))
    if draw(st.booleans()):
        kappa = draw(st.integers(1, 3))
        lines += [(-kappa - slope, offset) for slope, offset in lines]
    return lines


@for_all("PU-1", "a convex composite is linear; the hinge's is not", z=st.floats(-1e3, 1e3), lines=_lines())
def composite_is_linear(solver: str, z: float, lines: list[tuple[int, int]]) -> None:
    both = np.array([z, -z])
    for name in LOSSES:
        values = getattr(pm.losses, name).value(both)
        within = ROUNDING * (1 + values.sum())
        assert_equal(f"the {name} loss", values, loss_value(name, both), within)
        assert_equal(f"the {name} composite and −z", values[0] - values[1], -z, within)
    if _first_term(pm.losses.hinge) is not None:
        raise AssertionError("pu_model accepted the hinge, whose composite is not linear")

    slopes, offsets = np.array(lines, dtype=float).T
    grid = np.arange(-840, 841) / 60  # reaches well past the kinks, which lie in [−6, 6]
    values = np.max(np.outer(grid, slopes) + offsets, axis=1)
    composite = values - values[::-1]
    bends = np.diff(composite, 2)
    convex, linear = bends.min() > -1e-9, np.abs(bends).max() < 1e-9
    event("linear composite" if linear else "bent composite")
    if convex != linear:
        raise AssertionError("the composite is convex but not linear")
    kappa = -composite[-1] / grid[-1]
    first_term = _first_term(pm.PiecewiseLinear(slopes, offsets))
    if (first_term is not None) != (linear and kappa > 1e-9):
        raise AssertionError(f"pu_model {'refused' if first_term is None else 'accepted'} this loss")
    if first_term is not None:
        assert_equal("the first term and −κπ·mean(g_P)", first_term, -kappa / 4, ROUNDING)


def _first_term(loss: pm.PiecewiseLinear) -> float | None:
    """The term of the positives at ``g = 1`` and ``π = ¼``, or None if `pu_model` refuses the loss."""
    try:
        model = pm.pu_model(loss, [[1.0]], [[1.0]], prior=0.25, lam=0)
    except pm.ModelError:
        return None
    return objective_at(model, alpha=1, b=0, xi=0)


@for_all("PU-2", "J less the penalty is an unbiased risk estimate", data=DATA, loss=LOSS, point=POINT)
def objective_is_the_risk(solver: str, data: PUData, loss: str, point: Point) -> None:
    alpha, b = point
    penalty = data.lam / 2 * alpha @ alpha
    g_p, g_u = data.phi_p @ alpha + b, data.phi_u @ alpha + b
    as_positive, as_negative = loss_value(loss, g_p), loss_value(loss, -g_p)

    risk = Risk(loss, data)
    estimate = data.prior * risk.share_p @ (as_positive - as_negative) + risk.share_u @ loss_value(loss, -g_u)
    within = ROUNDING * (risk.size(alpha, b) + risk.share_p @ (as_positive + as_negative))
    assert_equal(
        "J − penalty and the estimate", risk.of_model(risk.build(), *point) - penalty, estimate, within
    )

    mixed = risk.with_hidden_positives()
    supervised = mixed.share_u @ loss_value(loss, np.r_[g_p, -g_u])
    found = mixed.of_model(mixed.build(), *point) - penalty
    assert_equal("J − penalty and the supervised risk", found, supervised, ROUNDING * mixed.size(*point))


@for_all("PU-3", "the logistic model's gradient", data=DATA, point=POINT, direction=POINT)
def logistic_gradient(solver: str, data: PUData, point: Point, direction: Point) -> None:
    risk, (alpha, b) = Risk("logistic", data), point
    model = risk.build()
    shared_q = risk.share_u * expit(data.phi_u @ alpha + b)
    by_alpha, by_b = data.lam * alpha - risk.pull(shared_q), shared_q.sum() - data.prior
    start = risk.of_model(model, alpha, b)
    for length in (1e-4, -1e-4):
        step, b_step = length * direction[0], length * direction[1]
        rise = risk.of_model(model, alpha + step, b + b_step) - start - data.lam / 2 * step @ step
        # Taylor's remainder, from a curvature of at most ¼.
        remainder = risk.share_u @ (data.phi_u @ step + b_step) ** 2 / 8
        within = remainder + ROUNDING * (risk.size(alpha, b) + risk.size(step, b_step))
        assert_equal("J's change and the gradient's", rise, by_alpha @ step + by_b * b_step, within)
    _assert_stationary(risk, risk.solve(solver))


@for_all("PU-4", "the squared model solves its normal equations", data=DATA)
def normal_equations(solver: str, data: PUData) -> None:
    risk = Risk("squared", data)
    solution = risk.solve(solver)
    design = np.c_[data.phi_u, np.ones(len(data.phi_u))]
    matrix = design.T * risk.share_u @ design / 2 + np.diag(np.r_[np.full(len(solution.alpha), data.lam), 0])
    exact = np.linalg.solve(matrix, data.prior * np.r_[risk.mean_p, 1] - risk.share_u @ design / 2)
    # J is quadratic, so this is J's excess over its minimum.
    error = np.r_[solution.alpha, solution.b] - exact
    assert_at_most(
        "the squared distance from their solution", error @ matrix @ error / 2, 0, solution.allowance
    )
    _assert_stationary(risk, solution)


@for_all("PU-5", "strong duality, and α(q) is the primal solution", data=DATA, loss=LOSS)
def strong_duality(solver: str, data: PUData, loss: str) -> None:
    risk = Risk(loss, data)
    solution = risk.solve(solver)
    shared_q = risk.dual_point(solution)
    if loss != "squared":
        within = gradient_allowance(risk.share_u, solution.objective)
        assert_at_most(
            "|q − ½| and ½, by shares", np.abs(shared_q - risk.share_u / 2), risk.share_u / 2, within
        )
    pull_error = _assert_stationary(risk, solution)
    # J − dual is a sum of complementarity terms and ‖λα − λα(q)‖²/2λ.
    gap = solution.allowance + norm(pull_error) ** 2 / (2 * data.lam)
    assert_equal("min J and the dual objective", solution.objective, risk.dual(shared_q), gap)
    constant = risk.dual(data.prior * risk.share_u)
    assert_at_most("the dual objective at q = π and min J", constant, solution.objective, solution.allowance)


def _assert_stationary(risk: Risk, solution: Solution) -> Floats:
    """Assert ``mean(q) = π`` and ``α = α(q)``. Return the error allowed in each ``λαⱼ``."""
    data, shared_q = risk.data, risk.dual_point(solution)
    q_size = np.abs(shared_q)
    if risk.loss == "squared":  # q is itself a sum, whose terms may cancel
        q_size = risk.share_u * (1 + np.abs(data.phi_u) @ np.abs(solution.alpha) + abs(solution.b)) / 2
    b_size = data.prior + q_size.sum()
    assert_equal("mean(q) and π", shared_q.sum(), data.prior, gradient_allowance(b_size, solution.objective))
    within = gradient_allowance(
        risk.pull_size(q_size) + data.lam * np.abs(solution.alpha), solution.objective
    )
    assert_equal("λα and λα(q)", data.lam * solution.alpha, risk.pull(shared_q), within)
    return within


@for_all("PU-6", "J grows at least quadratically from its minimum", data=DATA, loss=LOSS, step=POINT)
def quadratic_growth(solver: str, data: PUData, loss: str, step: Point) -> None:
    risk = Risk(loss, data)
    best = risk.solve(solver)
    for alpha, b in [(best.alpha + step[0], best.b + step[1]), (best.alpha - step[0], best.b), step]:
        growth = least_growth(best, alpha, data.lam)
        event("growth beyond the allowance", growth > 10 * best.allowance)
        found = risk.of_model(best.model, alpha, b)
        within = best.allowance + ROUNDING * risk.size(alpha, b)
        assert_at_most("J* + λ/2·‖α − α*‖² and J", best.objective + growth, found, within)


def least_growth(best: Solution, alpha: Floats, lam: float) -> float:
    """``λ/2·‖α − α*‖²`` for the nearest ``α*`` that the inexact solution leaves possible."""
    return lam / 2 * max(0, norm(alpha - best.alpha) - radius(best.allowance, lam)) ** 2


@st.composite
def _perturbed(draw: st.DrawFn) -> PUData:
    data, amount = draw(DATA), draw(st.sampled_from([0.5, 0.05]))
    phi_p = data.phi_p * (1 + amount * draw(arrays.entries(*data.phi_p.shape)))
    phi_u = data.phi_u * (1 + amount * draw(arrays.entries(*data.phi_u.shape)))
    return replace(data, phi_p=phi_p, phi_u=phi_u)


@for_all(
    "PU-7",
    "a change in the data moves α by at most ω/λ",
    data=DATA,
    changed=_perturbed(),
    loss=LOSS,
    b=st.sampled_from([0.0, 1.0, -1.0, 0.3]),
)
def stability(solver: str, data: PUData, changed: PUData, loss: str, b: float) -> None:
    risk, other = Risk(loss, data), Risk(loss, changed)
    first, second = risk.solve(solver, b), other.solve(solver, b)
    # Any Lipschitz constant of J̃ − J has ω‖α − α̃‖ ≥ this change, so λ‖α − α̃‖² ≤ change is the sharpest form.
    change = other(first.alpha, b) - risk(first.alpha, b) - other(second.alpha, b) + risk(second.alpha, b)
    moved = least_growth(first, second.alpha, data.lam) + least_growth(second, first.alpha, data.lam)
    event("α moved", moved > 0)
    assert_at_most("λ‖α − α̃‖² and the change in J̃ − J", moved, change, first.allowance + second.allowance)

    if loss == "squared":
        alpha, share = first.alpha, risk.share_u
        u1 = changed.phi_u.T * share @ changed.phi_u - data.phi_u.T * share @ data.phi_u
        u2, u3 = share @ (changed.phi_u - data.phi_u), other.mean_p - risk.mean_p
        expected = alpha @ u1 @ alpha / 4 + u2 @ alpha / 2 - data.prior * u3 @ alpha
        found = other.of_model(second.model, alpha, 0) - risk.of_model(first.model, alpha, 0)
        gram_size = share @ ((np.abs(data.phi_u) + np.abs(changed.phi_u)) @ np.abs(alpha)) ** 2
        size = gram_size + risk.size(alpha, 0) + other.size(alpha, 0)
        assert_equal("J̃ − J and its expansion", found, expected, ROUNDING * size)


@for_all("PU-9", "the double hinge's standard form", data=DATA)
def double_hinge_standard_form(solver: str, data: PUData) -> None:
    risk = Risk("double_hinge", data)
    rows, columns = data.phi_u.shape
    design, identity = np.c_[data.phi_u, np.ones(rows)], np.eye(rows)
    form = pm.standard_form(risk.build())
    assert_slack_form(
        form,
        data.lam,
        f=np.r_[-data.prior * risk.mean_p, -data.prior, risk.share_u],
        f_size=np.r_[risk.mean_p_size, 1, risk.share_u],
        L=np.block([[design / 2, -identity], [design, -identity]]),
        k=np.repeat([-0.5, 0], rows),
        columns=columns,
    )
    assert_equal("the constant", form.constant, 0, ROUNDING)


@for_all("PU-10", "the non-negative risk is max(R⁺, R_PU), and convex", data=DATA, loss=LOSS, point=POINT)
def non_negative_risk(solver: str, data: PUData, loss: str, point: Point) -> None:
    risk = Risk(loss, data)

    def parts(alpha: Floats, b: float) -> tuple[float, float, float]:
        """The penalty, ``R⁺``, and the estimate of the negatives' risk."""
        g_p, g_u = data.phi_p @ alpha + b, data.phi_u @ alpha + b
        right, wrong = (data.prior * risk.share_p @ loss_value(loss, z) for z in (g_p, -g_p))
        return data.lam / 2 * norm(alpha) ** 2, right, risk.share_u @ loss_value(loss, -g_u) - wrong

    def objective(alpha: Floats, b: float) -> float:
        penalty, positives, negatives = parts(alpha, b)
        return penalty + positives + max(0, negatives)

    penalty, positives, _ = parts(*point)
    size = risk.size(*point) + positives
    larger = max(penalty + positives, risk(*point))
    assert_equal("the clipped form and the maximum", objective(*point), larger, ROUNDING * size)

    model = getattr(pm, f"pu_{loss}")(**vars(data), nonnegative=True)
    result, plain = pm.solve(model, solver), risk.solve(solver)
    if result.status != "optimal":
        raise AssertionError(f"the model ended {result.status}")
    best = np.asarray(result.value(model.alpha)), float(result.value(model.b))
    allowance = ACCURACY * (risk.size(*best) + parts(*best)[1])
    assert_equal("the reported objective and the true one", result.objective, objective(*best), allowance)
    assert_at_most("0 and the optimum", 0, result.objective, allowance)
    for other in (point, (plain.alpha, plain.b)):
        assert_at_most(
            "the optimum and another point's value", result.objective, objective(*other), allowance
        )
    if (negatives := parts(plain.alpha, plain.b)[2]) >= 0:
        within = allowance + plain.allowance
        assert_equal("the optimum and the plain model's", result.objective, plain.objective, within)
    event("the clip acts" if negatives < 0 else "the plain optimum stands")


@for_all(
    "PU-11",
    "the PNU model runs from the supervised one to the PU one",
    data=DATA,
    loss=LOSS,
    point=POINT,
    mix=st.sampled_from([0.5, 0.1, 0.9]),
)
def known_negatives(solver: str, data: PUData, loss: str, point: Point, mix: float) -> None:
    negatives: dict[str, Any] = {"phi_n": data.phi_u, "weights_n": data.weights_u}
    risk, (alpha, b) = Risk(loss, data), point
    as_positive = loss_value(loss, data.phi_p @ alpha + b)
    as_negative = loss_value(loss, -data.phi_u @ alpha - b)
    supervised = data.prior * risk.share_p @ as_positive + (1 - data.prior) * risk.share_u @ as_negative
    model = pm.pnu_model(getattr(pm.losses, loss), **vars(data), **negatives, mix=mix)
    for end, name, expected in [
        (1, "PU", risk(*point)),
        (0, "supervised", supervised + data.lam / 2 * alpha @ alpha),
    ]:
        model.mix = end
        within = ROUNDING * (risk.size(*point) + supervised)
        assert_equal(
            f"J at η = {end} and the {name} one", objective_at(model, alpha=alpha, b=b), expected, within
        )

    mixed = risk.with_hidden_positives()
    model = pm.pnu_model(getattr(pm.losses, loss), **vars(mixed.data), **negatives, mix=mix)
    result, plain = pm.solve(model, solver), mixed.solve(solver)
    within = plain.allowance + ACCURACY * mixed.size(result.value(model.alpha), result.value(model.b))
    assert_equal(f"the optima at η = {mix} and at 1", result.objective, plain.objective, within)
