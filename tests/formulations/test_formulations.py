"""Each formulation on each backend, against an optimum that our compiler had no part in."""

import tracemalloc
from functools import cache

import numpy as np
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp
from scipy.optimize import lsq_linear

import pu_models as pm
from tests.reference import SOLVERS, labelled_data, minimum, pu_data, pu_objective

approx = pytest.approx
X, Y, W = labelled_data(n=14)
N, M = X.shape
PHI_P, PHI_U = pu_data(n_u=14, m=M)
A = -0.5 * (np.arange(N) % 5 == 1)
W0, S = np.array([0.5, -1, 0]), np.array([1, 3, 0.5])
RNG = np.random.default_rng(5)
X_LOW = RNG.normal(size=(6, 2)) @ RNG.normal(size=(2, 4))  # rank 2
Z, TARGET = RNG.normal(size=(4, 8)), 2 * RNG.normal(size=6)
K = X_LOW @ Z  # wide, and rank 2
FREE, POSITIVE = (None, None), (0, None)


def with_slacks(objective, floors):
    """Minimise ``objective(alpha, b, xi)`` with ``xi`` at least 0 and each of ``floors(alpha, b)``."""
    return minimum(
        lambda x: objective(x[:M], x[M], x[M + 1 :]),
        M + 1 + N,
        rows=lambda x: np.concatenate([x[M + 1 :] - floor for floor in floors(x[:M], x[M])]),
        bounds=[FREE] * (M + 1) + [POSITIVE] * N,
    ).fun


def smooth_pu(loss):
    return minimum(lambda x: pu_objective(loss, PHI_P, PHI_U, x[:M], x[M], 0.3, 0.1), M + 1).fun


def double_hinge():
    return with_slacks(
        lambda alpha, b, xi: -0.3 * np.mean(PHI_P @ alpha + b) + xi.mean() + 0.05 * alpha @ alpha,
        lambda alpha, b: [(1 + PHI_U @ alpha + b) / 2, PHI_U @ alpha + b],
    )


def below_margin(alpha, b):
    return [1 - Y * (X @ alpha + b)]


def step(a):
    return with_slacks(
        lambda alpha, b, xi: W @ (xi / 2 - a * (1 + Y * (X @ alpha + b))) / N + 0.05 * alpha @ alpha,
        below_margin,
    )


def warm(penalty, cost):
    return with_slacks(lambda w, b, e: penalty * np.sum((S * (w - W0)) ** 2) + W @ cost(e), below_margin)


def selection(epsilon, C):
    def objective(x):
        fitted = K @ (x[:8] - x[8:])
        return fitted @ fitted / 2 - TARGET @ fitted + epsilon * x.sum()

    return minimum(objective, 16, bounds=[(0, C)] * 16).fun


def box():
    return lsq_linear(K, TARGET, (-0.02, 0.02), method="bvls", tol=1e-14).cost - TARGET @ TARGET / 2


def warm_model(loss):
    return pm.warm_start_svm(X, Y, w0=W0, lam=0.6, loss=loss, weights=W, scale=S)


PU = {"phi_p": PHI_P, "phi_u": PHI_U, "prior": 0.3, "lam": 0.1}
CASES = {
    "pu_squared": (lambda: pm.pu_squared(**PU), lambda: smooth_pu("squared")),
    "pu_logistic": (lambda: pm.pu_logistic(**PU), lambda: smooth_pu("logistic")),
    "pu_double_hinge": (lambda: pm.pu_double_hinge(**PU), double_hinge),
    "pu_model": (lambda: pm.pu_model(pm.losses.double_hinge, **PU), double_hinge),
    "weighted_hinge": (lambda: pm.weighted_hinge(X, Y, lam=0.1, weights=W), lambda: step(0)),
    "ramp_step": (lambda: pm.ramp_step(X, Y, A, lam=0.1, weights=W), lambda: step(A)),
    "psvm_dual": (lambda: pm.psvm_dual(K, TARGET, C=0.02), box),
    "psvm_primal": (lambda: pm.psvm_primal(X_LOW, Z, TARGET, C=0.02), lambda: -box()),
    "selection_dual": (lambda: pm.psvm_selection_dual(K, TARGET, epsilon=1), lambda: selection(1, None)),
    "selection_primal": (
        lambda: pm.psvm_selection_primal(X_LOW, Z, TARGET, epsilon=1),
        lambda: -selection(1, None),
    ),
    "selection_dual with C": (
        lambda: pm.psvm_selection_dual(K, TARGET, epsilon=1, C=0.02),
        lambda: selection(1, 0.02),
    ),
    "selection_primal with C": (
        lambda: pm.psvm_selection_primal(X_LOW, Z, TARGET, epsilon=1, C=0.02),
        lambda: -selection(1, 0.02),
    ),
    "warm squared hinge": (lambda: warm_model("squared_hinge"), lambda: warm(0.3, lambda e: e**2 / 2)),
    "warm hinge": (lambda: warm_model("hinge"), lambda: warm(0.6, lambda e: e)),
    "centred squared hinge": (
        lambda: pm.warm_start_transform(warm_model("squared_hinge")).model,
        lambda: warm(0.3, lambda e: e**2 / 2),
    ),
    "centred hinge": (
        lambda: pm.warm_start_transform(warm_model("hinge")).model,
        lambda: warm(0.6, lambda e: e),
    ),
}


@cache
def expected(name):
    return CASES[name][1]()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", CASES)
def test_the_optimum_equals_an_independent_one(name, solver):
    result = pm.solve(CASES[name][0](), solver)
    assert (result.status, result.objective) == ("optimal", approx(expected(name), abs=1e-6))


@pytest.mark.parametrize("name", ["pu_squared", "pu_logistic", "psvm_dual", "selection_dual with C"])
def test_lbfgs_solves_the_models_without_rows(name):
    assert pm.solve(CASES[name][0](), "lbfgs").objective == approx(expected(name), abs=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_users_own_smooth_loss(solver):
    loss = pm.SmoothLoss(
        lambda z: np.hypot(1, z) - z, lambda z: z / np.hypot(1, z) - 1, lambda z: np.hypot(1, z) ** -3
    )

    def objective(x):  # κ = 2
        g_p, g_u = PHI_P @ x[:M] + x[M], PHI_U @ x[:M] + x[M]
        return -0.6 * g_p.mean() + np.mean(np.hypot(1, g_u) + g_u) + 0.05 * x[:M] @ x[:M]

    assert pm.solve(pm.pu_model(loss, **PU), solver).objective == approx(
        minimum(objective, M + 1).fun, abs=1e-6
    )


@pytest.mark.parametrize("build", [pm.pu_squared, pm.pu_logistic, pm.pu_double_hinge])
def test_integer_weights_equal_repeated_rows(build):
    times_p, times_u = np.arange(6) % 3, np.arange(N) % 4
    repeated = build(PHI_P.repeat(times_p, axis=0), PHI_U.repeat(times_u, axis=0), prior=0.3, lam=0.1)
    weighted = build(**PU, weights_p=times_p, weights_u=times_u)
    assert pm.solve(weighted).objective == approx(pm.solve(repeated).objective, abs=1e-7)


def test_the_standard_form_of_the_double_hinge():
    form, eye, one = pm.standard_form(pm.pu_double_hinge(**PU)), np.eye(N), np.ones((N, 1))
    np.testing.assert_array_equal(form.H.toarray(), np.diag([0.1] * M + [0] * (N + 1)))
    np.testing.assert_allclose(form.f, np.r_[-0.3 * PHI_P.mean(axis=0), -0.3, [1 / N] * N], rtol=1e-15)
    np.testing.assert_array_equal(
        form.L.toarray(), np.block([[PHI_U / 2, one / 2, -eye], [PHI_U, one, -eye]])
    )
    assert (form.k.tolist(), form.l.tolist()) == ([-0.5] * N + [0] * N, [-np.inf] * (M + 1) + [0] * N)
    assert form.constant == 0


@pytest.mark.parametrize("a", [0 * A, A])
def test_the_standard_form_of_the_hinge_and_its_step(a):
    model = (
        pm.ramp_step(X, Y, a, lam=0.1, weights=W) if a.any() else pm.weighted_hinge(X, Y, lam=0.1, weights=W)
    )
    form = pm.standard_form(model)
    np.testing.assert_array_equal(form.L.toarray(), np.c_[-Y[:, None] * X, -Y, -np.eye(N)])
    np.testing.assert_allclose(form.f, np.r_[-(W * a * Y) @ X / N, -W @ (a * Y) / N, W / (2 * N)], rtol=1e-14)
    assert (form.k.tolist(), form.constant) == ([-1] * N, approx(-W @ a / N))


def test_the_standard_form_keeps_equalities_ranges_bounds_and_fixed_variables():
    model = pm.quadratic_program(
        np.eye(3), [1, -9, 0], A=[[1, 0, 1], [0, 1, 1]], lower=[1, -1], upper=[1, 7], ub=[5, 4, 5]
    )
    model.x[2].fix(2)
    form = pm.standard_form(model)
    again = pm.quadratic_program(form.H, form.f, A=form.L, upper=form.k, lb=form.l, constant=form.constant)
    assert pm.solve(again).value(again.x) == approx([-1, 4, 2])
    with pytest.raises(pm.ModelError, match="not a convex QP"):
        pm.standard_form(pm.pu_logistic(**PU))


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
def test_the_transform_carries_a_users_edits_and_restores_the_solution(loss):
    model = warm_model(loss)
    model.lam, model.room = 0.2, pyo.Var(bounds=(0, 0.1))
    model.budget = pyo.Constraint(expr=pm.total(model.w) + model.room == 0.3)
    model.block = pyo.Block()
    model.block.capped = pm.VectorConstraint(model.scores(X[:4]) <= 0.4)
    model.w[1].setlb(-0.2)
    model.w[2].fix(0.1)
    model.margin[3].deactivate()
    direct = model.clone()
    expected = pm.solve(direct)

    transform = pm.warm_start_transform(model)
    assert [v.name for v in transform.model.component_objects(pyo.Var)] == ["room", "v", "b", "o"]
    assert pm.solve(transform.model).objective == approx(expected.objective, abs=1e-7)
    assert model.w[0].value is None
    transform.restore()
    assert [w.value for w in model.w.values()] == approx(expected.value(direct.w), abs=1e-5)
    assert (pyo.value(model.objective), pyo.value(model.budget.body)) == approx(
        (expected.objective, 0.3), abs=1e-6
    )


def test_the_transform_is_a_pyomo_transformation():
    model, transformation = (
        pm.warm_start_svm([[1]], [1], w0=[0], lam=1, loss="hinge", weights=4, intercept=False),
        pyo.TransformationFactory("pu.warm_start"),
    )
    centred = transformation.create_using(model)
    with pytest.raises(pm.ModelError, match="no solution yet"):
        centred.restore()
    pm.solve(centred)
    centred.restore()
    assert model.w[0].value == approx(1)
    transformation.apply_to(model)
    assert pm.solve(model).value(model.w) == approx([1])


@pytest.mark.parametrize(
    "edit",
    [
        lambda m: m.add_component("c", pyo.Constraint(expr=m.e[0] <= 1)),
        lambda m: m.e[0].fix(0),
        lambda m: m.objective.set_value(m.objective.expr + m.b**2),
        lambda m: m.margin[0].set_value(m.b >= 0),
    ],
)
def test_the_transform_refuses_an_edit_that_it_would_lose(edit):
    model = warm_model("hinge")
    edit(model)
    with pytest.raises(pm.ModelError, match="transform it first"):
        pyo.TransformationFactory("pu.warm_start").apply_to(model)
    assert not hasattr(model, "v")


def test_normalising_drops_constant_columns_and_carries_to_new_rows():
    table = np.c_[X + 1e9, np.full(N, 0.1)]
    data = pm.psvm_normalize(table, Y)
    np.testing.assert_allclose(data.K, (X - X.mean(axis=0)) / X.std(axis=0), atol=1e-6)
    np.testing.assert_allclose([data.K.mean(axis=0), data.K.var(axis=0)], [[0] * M, [1] * M], atol=1e-14)
    np.testing.assert_allclose(data.transform(table[:2]), data.K[:2], atol=1e-6)
    np.testing.assert_allclose(data.y, Y - Y.mean())


def test_the_gaussian_basis_is_accurate_far_from_the_origin():
    far = X + 1e6
    np.testing.assert_allclose(
        pm.gaussian_basis(far, far[:2], 0.5), np.exp(-((far[:, None] - far[:2]) ** 2).sum(2) / 2)
    )


def test_the_transform_restores_a_block_of_a_larger_model(caplog):
    X, y, _ = labelled_data()
    outer = pyo.ConcreteModel()
    outer.svm = pm.warm_start_svm(X, y, w0=np.ones(3), lam=1)
    expected = pm.solve(outer.clone()).objective
    transform = pm.warm_start_transform(outer.svm)
    pm.solve(transform.model)
    transform.restore()
    assert pyo.value(outer.svm.objective) == pytest.approx(expected)
    assert pm.solve(transform.model.clone()).objective == pytest.approx(expected)
    assert not caplog.records


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("spread", [1, 1e7])
def test_the_gaussian_basis_is_exact_on_epoch_times(storage, spread):
    random = np.random.default_rng(0)
    centers = np.c_[1.7e9 + spread * random.normal(size=5), random.normal(size=5)]
    X = np.repeat(centers, 3, axis=0) + random.normal(size=(15, 2))
    expected = np.exp(-0.5 * ((X[:, None] - centers) ** 2).sum(axis=2))
    np.testing.assert_allclose(pm.gaussian_basis(storage(X), storage(centers), 0.5), expected, atol=1e-8)


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
def test_b0_holds_the_intercept_as_the_weight_of_a_column_of_ones_would_be(loss):
    X, y = np.random.default_rng(0).normal(size=(20, 2)), np.resize([1, 1, -1], 20)
    held = pm.warm_start_svm(X, y, w0=[1, -1], b0=-2, lam=3, loss=loss)
    ones = pm.warm_start_svm(np.c_[X, np.ones(20)], y, w0=[1, -1, -2], lam=3, loss=loss, intercept=False)
    expected = pm.solve(ones).objective
    assert pm.solve(pm.warm_start_transform(held).model).objective == pytest.approx(expected, rel=1e-5)
    assert pm.solve(held).objective == pytest.approx(expected, rel=1e-5)
    with pytest.raises(pm.ModelError, match="intercept is False"):
        pm.warm_start_svm(X, y, w0=[1, -1], b0=0, lam=3, intercept=False)


@pytest.mark.parametrize("centers", [[0, 1], [2]], ids=["some columns", "all zero"])
def test_the_gaussian_basis_of_a_wide_sparse_table_stays_small(centers):
    narrow = np.array([[1.0, 0, 0], [0, 2, 0], [0, 0, 0], [1, 1, 3]])
    wide = sp.hstack([sp.csr_array(narrow), sp.csr_array((4, 10**6))], format="csr")
    tracemalloc.start()
    basis = pm.gaussian_basis(wide, wide[centers * 50], 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(
        basis, np.exp(-((narrow[:, None] - narrow[centers * 50]) ** 2).sum(axis=2) / 2)
    )
    assert peak < 8 * 10**6 * 10  # Dense centres would take 50 or 100 such rows.
