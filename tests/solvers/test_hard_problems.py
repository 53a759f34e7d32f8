"""Each adapter on small problems of the kinds that break solvers."""

import numpy as np
import pyomo.environ as pyo
import pytest
from hypothesis import given, settings

import pu_models as pm
from pu_models.verification.strategies import hinge_data, psvm_data, pu_data, warm_start_data

WITH_ROWS = ["highs", "ipopt"]
ALL = [*WITH_ROWS, "lbfgs"]
MODELS = {
    "pu_squared": (pu_data().map(lambda d: pm.pu_squared(**vars(d))), ALL),
    "pu_logistic": (pu_data().map(lambda d: pm.pu_logistic(**vars(d))), ALL),
    "pu_double_hinge": (pu_data().map(lambda d: pm.pu_double_hinge(**vars(d))), WITH_ROWS),
    "weighted_hinge": (hinge_data().map(lambda d: pm.weighted_hinge(**vars(d))), WITH_ROWS),
    "warm_start_svm": (warm_start_data().map(lambda d: pm.warm_start_svm(**vars(d))), WITH_ROWS),
    "psvm_primal": (psvm_data().map(lambda d: pm.psvm_primal(d.X, d.Z, d.y, C=d.C or 1)), WITH_ROWS),
    "psvm_selection_dual": (
        psvm_data().map(lambda d: pm.psvm_selection_dual(d.K, d.y, epsilon=d.epsilon or 0, C=d.C)),
        ALL,
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_adapters_are_certified_and_agree_on_hard_data(name):
    models, solvers = MODELS[name]

    @settings(max_examples=20)
    @given(models)
    def agree(model):
        first, *others = (pm.solve(model, solver).objective for solver in solvers)
        assert others == pytest.approx([first] * len(others), rel=1e-6, abs=1e-6)

    agree()


@pytest.mark.parametrize("solver", ALL)
def test_one_variable_in_a_narrow_box_ends_on_its_bound(solver):
    """HiPO's normal equations crash the process on this."""
    model = pm.quadratic_program([[0.82]], [0.016], lb=[-0.01], ub=[0.01])
    assert pm.solve(model, solver).value(model.x).tolist() == [-0.01]


@pytest.mark.parametrize("solver", WITH_ROWS)
@pytest.mark.parametrize("copies", [2, 5])
def test_as_many_equations_as_variables_or_more_leave_the_objective_its_say(solver, copies):
    ones = np.ones(copies)
    model = pm.quadratic_program(
        np.diag([1, 3]), [0, 0], A=np.ones((copies, 2)), lower=4 * ones, upper=4 * ones
    )
    assert pm.solve(model, solver).value(model.x) == pytest.approx([3, 1])


@pytest.mark.parametrize("solver", WITH_ROWS)
def test_a_problem_with_a_ray_of_descent_but_no_feasible_point_is_infeasible(solver):
    rows = {"A": [[0, 1], [0, 1]], "lower": [1, -np.inf], "upper": [np.inf, 0]}
    model = pm.quadratic_program(np.diag([0, 1]), [-1, 0], **rows)
    assert pm.solve(model, solver, strict=False).status == "infeasible"


@pytest.mark.parametrize("solver", ALL)
def test_a_tiny_curvature_is_not_taken_for_a_ray(solver):
    model = pm.quadratic_program(np.diag([1e-10, 1]), [-1, 1])
    assert pm.solve(model, solver).objective == pytest.approx(-1e10 / 2 - 1 / 2)


@pytest.mark.parametrize("solver", ALL)
@pytest.mark.parametrize("build", [pm.pu_squared, pm.pu_logistic])
def test_a_pu_model_without_penalty_is_unbounded_if_only_positives_have_a_feature(solver, build):
    model = build([[1, 1], [1, 2]], [[0, 1], [0, -1], [0, 3]], prior=0.4, lam=0)
    assert pm.solve(model, solver, strict=False).status == "unbounded"


@pytest.mark.parametrize("solver", WITH_ROWS)
def test_a_stiff_pull_to_large_weights_does_not_drown_the_losses(solver):
    """Expanded, the penalty has a constant of 1e13. It holds w at w0, which leaves a median for b."""
    X, y = np.random.default_rng(0).normal(size=(21, 3)) / 1000, np.resize([1, -1], 21)
    w0 = np.array([-200.0, -1500.0, 400.0])
    model = pm.warm_start_svm(X, y, w0=w0, lam=1e6, loss="hinge", scale=2)
    least = min(np.maximum(0, 1 - y * (X @ w0 + b)).sum() for b in y - X @ w0)
    assert pm.solve(model, solver).value(model.e).sum() == pytest.approx(least)


@pytest.mark.parametrize("solver", ALL)
def test_a_tolerance_of_1e_9_is_reached(solver):
    phi = np.random.default_rng(0).random((200, 10))
    assert (
        pm.solve(pm.pu_logistic(phi[:30] ** 0.8, phi, prior=0.3, lam=1e-3), solver, tol=1e-9).certificate.gap
        < 1e-9
    )


@pytest.mark.parametrize("method", ["simplex", "hipo", "ipx"])
def test_each_lp_method_of_highs_finds_the_vertex_and_its_prices(method):
    model = pm.quadratic_program(np.zeros((2, 2)), [-3, -2], A=[[1, 1], [1, 0]], upper=[4, 3], lb=[0, 0])
    result = pm.solve(model, "highs", options={"lp_method": method, "presolve": "off", "threads": 2})
    assert [*result.value(model.x), *result.dual(model.rows)] == pytest.approx([3, 1, -2, -1])


def nonlinear_model(size):
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(size))
    return model


@pytest.mark.parametrize("solver", ["auto", "ipopt"])
def test_a_norm_bound_over_thousands_of_variables_gives_the_projection(solver):
    model, target = nonlinear_model(3000), np.random.default_rng(0).normal(size=3000)
    model.objective = pm.Objective(expr=pm.sum_squares(pm.vector(model.x) - target))
    model.ball = pyo.Constraint(expr=sum(x**2 for x in model.x.values()) <= 4)
    result = pm.solve(model, solver)
    assert result.status == "optimal"
    assert result.value(model.x) == pytest.approx(2 * target / np.linalg.norm(target), abs=1e-7)
    assert result.dual(model.ball) == pytest.approx(1 - np.linalg.norm(target) / 2)


def test_a_root_of_a_term_is_solved_although_it_has_no_gradient_at_zero():
    model = nonlinear_model(2)
    model.x.set_values({0: 0, 1: 0})
    model.objective = pm.Objective(expr=3 * model.x[0] + 4 * model.x[1])
    model.ball = pyo.Constraint(expr=pyo.sqrt(pm.sum_squares(pm.vector(model.x))) <= 1)
    assert pm.solve(model, "ipopt", options={"max_iterations": 100}).objective == pytest.approx(-5)


def test_problem_71_of_hock_and_schittkowski_has_its_published_optimum():
    model = nonlinear_model(4)
    x = model.x
    x.setlb(1), x.setub(5), x.set_values(dict(enumerate([1, 5, 5, 1])))
    model.objective = pyo.Objective(expr=x[0] * x[3] * (x[0] + x[1] + x[2]) + x[2])
    model.product = pyo.Constraint(expr=pyo.prod(x.values()) >= 25)
    model.sphere = pyo.Constraint(expr=sum(v**2 for v in x.values()) == 40)
    assert pm.solve(model, "ipopt").objective == pytest.approx(17.0140173)


def test_a_nonlinear_model_without_values_does_not_stop_on_the_maximum_at_zero():
    model = nonlinear_model(1)
    model.objective = pyo.Objective(expr=(model.x[0] ** 2 - 1) ** 2)
    assert pm.solve(model, "ipopt").objective == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (lambda x: pyo.exp(x[0]) + x[1] ** 2 <= -1, "found no feasible point"),
        (lambda x: pyo.exp(x[0]) + x[1] ** 2 <= 2, "takes the model for unbounded"),
        (lambda x: pyo.log(-1 - x[0] ** 2) <= x[1], "undefined at each starting point"),
    ],
)
def test_a_nonlinear_model_without_an_optimum_says_why_and_claims_nothing(row, cause):
    model = nonlinear_model(2)
    model.objective = pyo.Objective(expr=model.x[0] + model.x[1])
    model.row = pyo.Constraint(expr=row(model.x))
    result = pm.solve(model, "ipopt", strict=False)
    assert (result.status, result.certified) == ("failed", False)
    assert cause in result.message


def test_ipopt_gives_up_a_run_whose_line_searches_stall():
    model = nonlinear_model(2)
    model.objective = pyo.Objective(expr=-model.x[0])
    model.row = pyo.Constraint(expr=pyo.exp(model.x[1]) <= model.x[0])
    result = pm.solve(model, "ipopt", strict=False, options={"max_iterations": 1000})
    assert not result.certified
    assert result.iterations < 1000


@pytest.mark.parametrize("solver", WITH_ROWS)
def test_rows_that_pinch_the_feasible_set_flat_get_finite_multipliers(solver):
    X, Z = np.zeros((6, 5)), np.zeros((5, 3))
    X[2, 2], X[5, 2:], Z[2, 1], Z[4, 2] = -1, 1, 1, 1
    model = pm.psvm_selection_primal(X, Z, np.ones(6), epsilon=0)
    assert pm.solve(model, solver).objective == pytest.approx(1)  # ½‖y‖² over the two rows that X reaches
