"""Models with data in them: wide duals, slacks in a user's own model, exact zeros, warm starts."""

import tracemalloc

import numpy as np
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog, lsq_linear, nnls
from sklearn.linear_model import Lasso

import pu_models as pm
from pu_solvers.numpy_qp import NumpyBackend
from pu_solvers.numpy_qp.active_set import projected_newton
from pu_solvers.numpy_qp.interior import InteriorPoint, driver


@pytest.fixture
def interior_only(monkeypatch):
    """Make ``numpy`` skip its fast routes, and return the systems that it then builds."""
    systems, original = [], driver._systems

    def noted(*arguments):
        for system in original(*arguments):
            systems.append(system)
            yield system

    monkeypatch.setattr(NumpyBackend, "solve", InteriorPoint.solve)
    monkeypatch.setattr(NumpyBackend, "accepts", InteriorPoint.accepts)
    monkeypatch.setattr(driver, "_systems", noted)
    return systems


def table(rows, width, seed=0):
    rng = np.random.default_rng(seed)
    K = rng.normal(size=(rows, width)) + 0.5 * rng.normal(size=(rows, 1))
    y = K[:, :5] @ rng.normal(size=5) + rng.normal(size=rows)
    return K, y, 0.1 * np.abs(K.T @ y).max()


def solve_with_peak_memory(model):
    tracemalloc.start()
    try:
        return pm.solve(model, "numpy"), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def coefficients(model, result):
    return result.value(model.alpha_plus) - result.value(model.alpha_minus)


def lasso(K, y, epsilon):
    return Lasso(epsilon / len(y), fit_intercept=False, tol=1e-13, max_iter=100_000).fit(K, y).coef_


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("shape", [(40, 1500), (200, 30), (12, 12)])
def test_selection_has_the_lassos_coefficients_and_exactly_its_zeros(shape, storage):
    K, y, epsilon = table(*shape)
    model = pm.psvm_selection_dual(storage(K), y, epsilon=epsilon)
    alpha, expected = coefficients(model, pm.solve(model, "numpy")), lasso(K, y, epsilon)
    assert alpha == pytest.approx(expected, abs=1e-7)
    assert np.array_equal(alpha == 0, expected == 0)


def test_selection_has_exact_zeros_from_the_interior_point_method_too(interior_only):
    K, y, epsilon = table(40, 1500)
    model = pm.psvm_selection_dual(K, y, epsilon=epsilon)
    assert np.array_equal(coefficients(model, pm.solve(model, "numpy")) == 0, lasso(K, y, epsilon) == 0)
    assert interior_only


@pytest.mark.parametrize("idle_row", [False, True])
def test_the_box_dual_meets_its_bounds_exactly(idle_row):
    K, y, _ = table(300, 80)
    model, expected = pm.psvm_dual(K, y, C=0.05), lsq_linear(K, y, (-0.05, 0.05), "bvls", 1e-14)
    if idle_row:
        model.idle = pyo.Constraint(expr=pm.total(pm.vector(model.alpha)) <= 100)
    alpha = pm.solve(model, "numpy").value(model.alpha)
    assert alpha == pytest.approx(expected.x, abs=1e-8)
    assert np.array_equal(np.abs(alpha) == 0.05, expected.active_mask != 0)


SIDES = {
    "none": None,
    "budget": lambda plus, minus, K: pyo.Constraint(expr=pm.total(plus + minus) <= 1),
    "dense equalities": lambda plus, minus, K: pm.VectorConstraint(K[:3] ** 2 @ (plus - minus) == 0.1),
    "a row for each feature": lambda plus, minus, K: pm.VectorConstraint(plus + minus <= 0.1),
    "tied pairs": lambda plus, minus, K: pm.VectorConstraint(plus[:20] == plus[20:40]),
    "capped scores": lambda plus, minus, K: pm.VectorConstraint(K @ (plus - minus) <= 0.5),
}


@pytest.mark.parametrize("side", SIDES)
def test_a_wide_dual_stays_factored_and_sparse_under_side_constraints(side):
    K, y, epsilon = table(20, 3000)
    model = pm.psvm_selection_dual(K, y, epsilon=epsilon)
    if SIDES[side]:
        model.side = SIDES[side](pm.vector(model.alpha_plus), pm.vector(model.alpha_minus), K)
    result, peak = solve_with_peak_memory(model)
    assert peak < 8 * 3000**2 / 4
    assert 0 < np.count_nonzero(coefficients(model, result)) < 100


def test_a_path_takes_fewer_steps_than_cold_solves_to_the_same_answers():
    K, y, epsilon = table(40, 1500)
    values = np.geomspace(5 * epsilon, epsilon / 2, 12)
    path = pm.solve_path(pm.psvm_selection_dual(K, y, epsilon=epsilon), "epsilon", values, "numpy")
    cold = [pm.solve(pm.psvm_selection_dual(K, y, epsilon=value), "numpy") for value in values]
    assert [each.objective for each in path] == pytest.approx([each.objective for each in cold], rel=1e-9)
    assert sum(each.iterations for each in path) < 0.5 * sum(each.iterations for each in cold)


def test_the_slacks_of_a_users_own_model_are_eliminated(interior_only):
    X, y, _ = table(400, 6)
    model = pyo.ConcreteModel()
    model.w, model.over, model.under = (
        pyo.Var(range(6)),
        *(pyo.Var(range(400), bounds=(0, None)) for _ in "ab"),
    )
    over, under = pm.vector(model.over), pm.vector(model.under)
    model.fit = pm.VectorConstraint(X @ pm.vector(model.w) + over - under == y)
    model.objective = pm.Objective(expr=pm.total(over, 0.7) + pm.total(under, 0.3))
    dual = linprog(-y, A_eq=X.T, b_eq=np.zeros(6), bounds=(-0.3, 0.7))
    assert pm.solve(model, "numpy").objective == pytest.approx(-dual.fun, rel=1e-7)
    assert [len(system._border.outer) for system in interior_only] == [6]


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("shape", [(150, 10, 40), (20, 15, 400), (10, 150, 30)])
def test_the_primals_have_minus_the_optimum_of_scikit_learns_and_scipys_duals(shape, fast, request):
    if not fast:
        request.getfixturevalue("interior_only")
    X, y, _ = table(*shape[:2])
    Z = np.random.default_rng(1).normal(size=shape[1:])
    K = X @ Z
    box = lsq_linear(K, y, (-1e-3, 1e-3), "bvls", 1e-14)
    assert pm.solve(pm.psvm_primal(X, Z, y, C=1e-3), "numpy").objective == pytest.approx(y @ y / 2 - box.cost)
    epsilon = 0.2 * np.abs(K.T @ y).max()
    fitted = K @ lasso(K, y, epsilon)
    selection = pm.psvm_selection_primal(X, Z, y, epsilon=epsilon)
    assert pm.solve(selection, "numpy").objective == pytest.approx(fitted @ fitted / 2)


@pytest.mark.parametrize("seed", range(4))
def test_columns_that_all_but_vanish_do_not_spoil_the_units(seed, interior_only):
    rng = np.random.default_rng(seed)
    X, y = pm.gaussian_basis(rng.normal(size=(30, 3)), rng.normal(size=(240, 3)), 30), np.resize([1, -1], 30)
    model = pm.warm_start_svm(X, y, w0=np.zeros(240), lam=1e-4, intercept=False)
    # The dual, max 1⊤β − ½β⊤Gβ over β ≥ 0, is a non-negative least-squares problem.
    root = np.linalg.cholesky(np.outer(y, y) * (X @ X.T) / 1e-4 + np.eye(30))
    beta = nnls(root.T, np.linalg.solve(root, np.ones(30)))[0]
    assert pm.solve(model, "numpy").objective == pytest.approx(beta.sum() / 2)


def test_thousands_of_coefficients_reach_a_small_bound_in_few_rounds(capsys):
    K, y, epsilon = table(40, 4000)
    model = pm.psvm_selection_dual(K, y, epsilon=epsilon / 10, C=0.001)
    alpha = coefficients(model, pm.solve(model, "numpy", verbose=True))
    printed = capsys.readouterr().out
    assert np.count_nonzero(np.abs(alpha) == 0.001) > 2000
    assert "interior" not in printed
    assert printed.count("active set") < 30


def test_an_active_set_that_churns_is_soon_given_up(monkeypatch):
    """A wide Gaussian basis on a line has a numerical rank of about ten."""
    points = np.random.default_rng(0).normal(size=(300, 1))
    sizes, original = [], projected_newton.cholesky
    monkeypatch.setattr(
        projected_newton, "cholesky", lambda H, shift: sizes.append(len(H)) or original(H, shift)
    )
    model = pm.psvm_dual(pm.gaussian_basis(points, points, 0.002), np.sign(points[:, 0]), C=10)
    assert np.count_nonzero(np.abs(pm.solve(model, "numpy").value(model.alpha)) == 10) > 290
    assert sum(size**3 for size in sizes) < 100 * 300**3


def test_a_stiff_pull_toward_a_distant_point_does_not_drown_the_loss():
    """The coefficients stay at ``w0`` to ten digits, so the objective is the loss there."""
    X = np.array([[-4, 4, 1], [0, 2, -1], [1, 2, -4], [0, -1, 0], [-4, -2, 1]]) / 2000
    y, w0, weights = np.array([1, -1, 1, -1, -1]), np.array([250, 500, -1000]), np.array([1, 0.01, 0.5, 1, 0])
    model = pm.warm_start_svm(X, y, w0=w0, lam=1e7, weights=weights, intercept=False)
    errors = pm.solve(model, "numpy").value(model.e)
    assert errors[:4] == pytest.approx(np.maximum(0, 1 - y * (X @ w0))[:4], abs=1e-6)


def test_a_side_equality_borders_the_system_of_a_hundred_coefficients(interior_only):
    X, y, _ = table(600, 120)
    model = pyo.ConcreteModel()
    model.w, model.e = pm.variables(120), pm.variables(600)
    w, e = pm.vector(model.w), pm.vector(model.e)
    model.fit = pm.VectorConstraint(X @ w + e == y)
    model.balance = pyo.Constraint(expr=pm.total(w) == 0)
    model.objective = pm.Objective(expr=pm.sum_squares(e))
    free = np.linalg.lstsq(X[:, 1:] - X[:, :1], y)[0]
    assert pm.solve(model, "numpy").value(model.w) == pytest.approx([-free.sum(), *free], abs=1e-8)
    assert [len(system._border.outer) for system in interior_only] == [121]


def test_fixed_variables_and_free_rows_take_no_room_in_a_dense_system():
    size = 5000
    lower, lb, ub = np.full(size, -np.inf), np.zeros(size), np.zeros(size)
    lower[:2], ub[:3] = (1, 2), 5
    model = pm.quadratic_program(sp.eye_array(size), lb, A=sp.eye_array(size), lower=lower, lb=lb, ub=ub)
    result, peak = solve_with_peak_memory(model)
    assert result.objective == pytest.approx(2.5)
    assert peak < size**2


def test_scores_at_the_limit_of_their_digits_are_certified():
    phi_p, phi_u = np.array([[0, 0, -2e3, -2e3]]), np.array([[0, 2e3, 2e3, -2e3], [0, 0, 1e3, 1e3]])
    model = pm.pu_squared(phi_p, phi_u, prior=0.9, lam=1e-3, weights_u=[1, 0])
    expected = 0.9 * (phi_p[0] - phi_u[0]) / 1e-3  # the one unlabelled row's slope must equal the prior
    assert pm.solve(model, "numpy").value(model.alpha) == pytest.approx(expected, rel=1e-5, abs=10)
