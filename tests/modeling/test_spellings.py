"""A spelling that means an atom, a net sum or a difference of convex functions gives what that gives."""

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from tests.compiled import compiled

RNG = np.random.default_rng(0)
X, SOFT = RNG.normal(size=(30, 4)), RNG.uniform(-0.3, 1.3, 30)
Y, Q = np.sign(X[:, 0] + RNG.normal(size=30)), X.T @ X


def model(cost):
    m = pyo.ConcreteModel()
    m.w, m.p = pm.variables(4), pyo.Param(mutable=True, initialize=2)
    m.caps = pm.ArrayParam([0.1, np.inf, np.inf, -0.2])
    w = pm.array(m.w)
    m.objective = pm.Objective(expr=cost(w, m) + pm.sum_squares(X @ w - Y) / 4)
    m.p = 0.5
    return m


CONVEX = {
    "products": (
        lambda w, m: (w - 1) @ (w - 1) + w @ Q @ w / 2,
        lambda w, m: pm.sum_squares(w - 1) + pm.quad_form(Q / 2, w),
    ),
    "square of a norm": (lambda w, m: pm.norm(X @ w) ** 2, lambda w, m: pm.sum_squares(X @ w)),
    "softplus": (lambda w, m: np.log(1 + np.exp(X @ w)).sum(), lambda w, m: pm.softplus(X @ w).sum()),
    "logsumexp": (lambda w, m: np.log(np.exp(X @ w).mean()), lambda w, m: pm.logsumexp(X @ w) - np.log(30)),
    "quotient": (
        lambda w, m: 3 * pm.sum_squares(w[1:]) / (w[0] + 1),
        lambda w, m: 3 * pm.quad_over_lin(w[1:], w[0] + 1),
    ),
    "scalar powers": (
        lambda w, m: (w[0] + 1) ** 1.5 + 1 / (w[1] + 2),
        lambda w, m: ((w[:1] + 1) ** 1.5 + 1 / (w[1:2] + 2)).sum(),
    ),
    "norms that cancel": (lambda w, m: 3 * pm.norm(w) - pm.norm(w), lambda w, m: 2 * pm.norm(w)),
    "soft labels": (
        lambda w, m: SOFT @ pm.softplus(-X @ w) + (1 - SOFT) @ pm.softplus(X @ w),
        lambda w, m: pm.softplus(X @ w).sum() - SOFT @ (X @ w),
    ),
    "rows that cancel": (
        lambda w, m: abs(X @ w).sum() - abs(X[:9] @ w).sum(),
        lambda w, m: abs(X[9:] @ w).sum(),
    ),
    "multiples that cancel": (
        lambda w, m: pm.norm(3 * w) - pm.norm(w) + pm.norm(0.7 * (X @ w - Y), 1) - pm.norm(Y - X @ w, 1) / 2,
        lambda w, m: 2 * pm.norm(w) + 0.2 * pm.norm(X @ w - Y, 1),
    ),
    "opposites that cancel": (
        lambda w, m: (
            2 * pm.huber(X @ w - Y).sum() - pm.huber(Y - X @ w).sum() + 2 * pm.pos(w[0]) - pm.pos(-w[0])
        ),
        lambda w, m: pm.huber(X @ w - Y).sum() + pm.pos(w[0]) + w[0],
    ),
    "groups that cancel": (
        lambda w, m: 2 * pm.norm(w.reshape(2, 2), axis=1).sum() - pm.norm(w[:2]),
        lambda w, m: pm.norm(w[:2]) + 2 * pm.norm(w[2:]),
    ),
    "weights that cancel": (
        lambda w, m: 2 * pm.dotsort(w, [2, 1]) - pm.dotsort(w, [2, 1]),
        lambda w, m: pm.dotsort(w, [2, 1]),
    ),
    "a Gram matrix": (
        lambda w, m: 0.5 * w @ X.T @ X @ w + w @ X.T @ np.diag(SOFT**2) @ X @ w + w @ (X.T @ (X @ w)),
        lambda w, m: pm.sum_squares(X @ w, 1.5 + SOFT**2),
    ),
    "a squared norm over a scalar": (
        lambda w, m: pm.norm(w[1:] - 1) ** 2 / (2 * w[0]),
        lambda w, m: pm.quad_over_lin(w[1:] - 1, w[0]) / 2,
    ),
    "a column of squares over a row": (
        lambda w, m: (w[:2, None] ** 2 / (w[2:] + 1)).sum(),
        lambda w, m: pm.quad_over_lin(w[:2], w[2] + 1) + pm.quad_over_lin(w[:2], w[3] + 1),
    ),
    "a power of a Var's absolute value": (lambda w, m: abs(m.w[0]) ** 1.5, lambda w, m: abs(w[0]) ** 1.5),
    "other sums of exponentials": (
        lambda w, m: np.log(np.cumsum(np.exp(w))).sum() + np.log(np.exp(w).sum() / 4),
        lambda w, m: sum(pm.logsumexp(w[:k]) for k in (1, 2, 3, 4, 4)) - np.log(4),
    ),
    "a Param in Huber's loss": (
        lambda w, m: pm.huber(X @ w - 1, m.p).sum(),
        lambda w, m: pm.huber(X @ w - 1, 0.5).sum(),
    ),
    "a Param in a matrix": (lambda w, m: pm.norm(m.p * Q @ w - 1, 1), lambda w, m: pm.norm(Q / 2 @ w - 1, 1)),
    "no limit": (
        lambda w, m: -pm.minimum(w, m.caps).sum() - pm.minimum(w, [np.inf, 0, np.inf, np.inf]).sum(),
        lambda w, m: pm.pos(w[[0, 3, 1]] - [0.1, -0.2, 0]).sum() - 2 * w.sum(),
    ),
    "no limit on an excess": (
        lambda w, m: np.maximum(w - m.caps, 0).sum(),
        lambda w, m: pm.pos(w[[0, 3]] - [0.1, -0.2]).sum(),
    ),
}
LOCAL = {
    "ramp": (
        lambda w, m: pm.minimum(pm.pos(1 - Y * (X @ w)), 2).sum(),
        lambda w, m: (pm.pos(1 - Y * (X @ w)) - pm.pos(-1 - Y * (X @ w))).sum(),
    ),
    "capped norm": (
        lambda w, m: pm.minimum(abs(w), 0.1).sum(),
        lambda w, m: (abs(w) - pm.pos(abs(w) - 0.1)).sum(),
    ),
    "positive part of a difference": (
        lambda w, m: pm.pos(pm.norm(w - 1, 1) - pm.norm(w)),
        lambda w, m: pm.maximum(pm.norm(w - 1, 1), pm.norm(w)) - pm.norm(w),
    ),
    "double well": (lambda w, m: 9 * (w[0] ** 4 - w[0] ** 2), lambda w, m: 9 * (m.w[0] ** 4 - m.w[0] ** 2)),
}


@pytest.mark.parametrize("name", [*CONVEX, *LOCAL])
def test_two_spellings_have_one_optimum(name):
    first, second = (pm.solve(model(cost)) for cost in (CONVEX | LOCAL)[name])
    assert first.status == ("optimal" if name in CONVEX else "locally_optimal")
    assert first.objective == pytest.approx(second.objective, rel=1e-5)


@pytest.mark.parametrize("name", ["soft labels", *(name for name in CONVEX if "cancel" in name)])
def test_terms_cancel_in_a_constraint_too(name):
    m = model(lambda w, m: 0)
    m.t = pyo.Var()
    m.objective.expr += m.t
    m.cost = pyo.Constraint(expr=CONVEX[name][0](pm.array(m.w), m) <= m.t)
    result = pm.solve(m)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(pm.solve(model(CONVEX[name][1])).objective, rel=1e-5)


@pytest.mark.parametrize(
    "cost",
    [
        lambda w, m: 2 * pm.norm(w) - pm.norm(w + 1e-9),
        lambda w, m: pm.norm(w) - pm.norm(1.5 * w),
        lambda w, m: 2 * w.max() - (-w).max(),
        lambda w, m: pm.huber(3 * w).sum() - pm.huber(w).sum(),
    ],
)
def test_terms_that_only_resemble_each_other_do_not_cancel(cost):
    assert not compiled(model(cost)).convex


@pytest.mark.parametrize("name", ["products", "square of a norm", "softplus", "logsumexp", "quotient"])
def test_a_recognised_spelling_nests_no_atom(name):
    assert compiled(model(CONVEX[name][0])).nodes == ()


@pytest.mark.parametrize("share", [0.5, 3.0])
def test_a_positive_part_may_subtract_squares(share):
    def cost(w, m=None):
        return np.maximum(((X @ w + 1) ** 2).mean() - share * ((X[:9] @ w - 1) ** 2).mean(), 0)

    def total(w):
        return cost(w) + np.sum((X @ w - Y) ** 2) / 4

    result = pm.solve(m := model(cost))
    best = result.value(m.w)
    assert (result.status, result.objective) == ("locally_optimal", pytest.approx(total(best)))
    assert result.objective <= min(total(best + step) for step in RNG.normal(0, 1e-2, (200, 4))) + 1e-6


def test_an_odd_power_is_convex_only_where_its_sign_is_known():
    m = model(lambda w, m: (w**3).sum() / 100)
    assert pm.solve(m).status == "locally_optimal"
    m.w.setlb(0)
    assert pm.solve(m).status == "optimal"


def test_plain_squares_stay_factored_and_hide_no_concave_one():
    m, times = pyo.ConcreteModel(), 1.7e9 + np.arange(4.0)
    m.a, m.b = pyo.Var(), pyo.Var()
    m.objective = pyo.Objective(
        expr=sum((t * m.a + m.b - y) ** 2 for t, y in zip(times, [0, 2, 1, 4], strict=True))
    )
    (term,) = compiled(m).terms
    assert term.matrix.to_dense().tolist() == [[t, 1] for t in times]
    m.objective.expr = 1e14 * (m.a - m.b) ** 2 - 0.1 * (m.a + m.b) ** 2
    with pytest.raises(pm.ModelError, match="non-convex"):
        pm.solve(m)


def test_a_path_of_matrices():
    m = pyo.ConcreteModel()
    m.w, m.M = pm.variables(4), pm.ArrayParam(X)
    m.objective = pm.Objective(expr=pm.sum_squares(m.M @ pm.array(m.w) - Y))
    tables = [X + 1, X**2]
    for table, result in zip(tables, pm.solve_path(m, m.M, tables), strict=True):
        assert result.value(m.w) == pytest.approx(np.linalg.lstsq(table, Y)[0], abs=1e-6)
    assert (m.M.value == X).all()


def test_a_param_that_is_zero_at_first_hides_no_square():
    m = pyo.ConcreteModel()
    m.w, m.lam = pm.variables(4), pyo.Param(mutable=True, initialize=0)
    w = pm.array(m.w)
    m.objective = pm.Objective(expr=m.lam * w @ w - 2 * w.sum())
    m.lam = 4
    assert pm.solve(m).value(m.w) == pytest.approx([0.25] * 4)


def test_a_running_sum_of_exponentials_can_be_reformulated():
    m = model(CONVEX["other sums of exponentials"][0])
    assert pm.solve(pm.reformulate(m).model).objective == pytest.approx(pm.solve(m).objective, rel=1e-5)
