"""`solve`, `solve_path`, results and Pyomo's solver interface."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from pu_models.modeling.compiler import solution
from pu_solvers.numpy_qp import NumpyBackend
from tests.reference import SOLVERS, labelled_data, pu_data, state

approx = pytest.approx


@pytest.fixture
def model():
    return pm.pu_double_hinge(*pu_data(), prior=0.4, lam=0.01)


def test_a_result_outlives_later_solves_and_edits(model):
    first = pm.solve(model)
    alpha, scores = first.value(model.alpha), first.value(model.scores(np.eye(4)))
    model.lam = 10
    pm.solve(model)
    assert first.value(model.objective) == approx(first.objective)
    assert first.value(model.lam * model.alpha[0]) == 0.01 * alpha[0]
    assert scores == approx(alpha + first.value(model.b))
    assert model.alpha[0].value != approx(alpha[0])
    model_copy, first_copy = pickle.loads(pickle.dumps((model, first)))
    assert first_copy.dual(model_copy.half).tolist() == first.dual(model.half).tolist()
    with pytest.raises(pm.ModelError, match="not part of"):
        first.value(model_copy.alpha)


@pytest.mark.parametrize("solver", SOLVERS)
def test_infeasible_and_unbounded_models_are_reported_and_left_alone(solver):
    infeasible = pm.quadratic_program(np.eye(2), [0, 0], A=[[1, 1]], lower=3, ub=1)
    unbounded = [
        build([[1.0]], [[0.0], [-1.0]], prior=0.5, lam=0) for build in (pm.pu_double_hinge, pm.pu_logistic)
    ]
    for model, status in ((infeasible, "infeasible"), *((model, "unbounded") for model in unbounded)):
        before = state(model)
        with pytest.raises(
            pm.NotSolvedError, match=f"result.{'conflict' if model is infeasible else 'ray'}"
        ) as raised:
            pm.solve(model, solver)
        assert pickle.loads(pickle.dumps(raised.value)).result.status == status
        assert raised.value.result.certified
        assert state(model) == before


def test_crossed_bounds_are_named(model):
    model.alpha[2].bounds = (1, 0)
    result = pm.solve(model, strict=False)
    assert result.status == "infeasible"
    assert "alpha[2]" in result.message
    with pytest.raises(pm.ModelError, match="no values"):
        result.value(model.b)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"solver": "higs"}, pm.BackendError, "'higs'. Did you mean 'highs'"),
        (
            {"solver": "highs", "options": {"presolv": 1}},
            pm.BackendError,
            "presolv=1 .*Did you mean 'presolve'",
        ),
        ({"options": {"speed": 1}}, pm.BackendError, "'numpy' has no option 'speed'"),
        ({"solver": "lbfgs"}, pm.BackendError, "'lbfgs'.*'half'.*solver='numpy'"),
        ({"tol": 0}, pm.ModelError, "tol"),
        ({"tol": np.nan}, pm.ModelError, "tol"),
        ({"time_limit": -1}, pm.ModelError, "time_limit"),
        ({"start": "value"}, pm.ModelError, "start"),
    ],
)
def test_a_bad_argument_is_named(arguments, error, message, model):
    with pytest.raises(error, match=message):
        pm.solve(model, **arguments)


def test_a_nonlinear_model_goes_to_ipopt_and_is_only_locally_optimal():
    model = pm.quadratic_program(np.eye(2), [-3, -4])
    model.ball = pyo.Constraint(expr=pyo.exp(pm.sum_squares(model.x) - 1) <= 1)
    result = pm.solve(model)
    assert (result.solver, result.status) == ("ipopt", "locally_optimal")
    assert (*result.value(model.x), result.dual(model.ball)) == approx((0.6, 0.8, -2), abs=1e-6)
    for solver in ("numpy", "highs", "lbfgs"):
        with pytest.raises(pm.BackendError, match=r"'ball'.*solver='ipopt'"):
            pm.solve(model, solver)


@pytest.mark.parametrize("solver", [*SOLVERS, "clarabel"])
def test_a_convex_constraint_ends_optimal_on_any_backend_that_takes_rows(solver):
    model = pm.quadratic_program(np.eye(2), [-3, -4])
    model.ball = pyo.Constraint(expr=pm.sum_squares(model.x) <= 1)
    result = pm.solve(model, solver)
    assert result.status == "optimal"
    assert (*result.value(model.x), result.dual(model.ball)) == approx((0.6, 0.8, -2), abs=1e-5)


def test_the_time_limit_counts_across_outer_steps(plugin):
    limits = []

    def slow(problem, options):
        limits.append(options.time_limit)
        answer = NumpyBackend().solve(problem, pm.Options())
        time.sleep(options.time_limit + 0.01)
        return answer

    model = pm.pu_logistic(*pu_data(), prior=0.4, lam=0.01)
    assert pm.solve(model, plugin(slow), time_limit=0, strict=False).status == "limit"
    assert limits == []
    assert pm.solve(model, plugin(slow), time_limit=0.5, strict=False).status == "limit"
    assert len(limits) <= 1


def test_ctrl_c_leaves_the_model_unchanged(model, plugin, monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    before = state(model)
    with pytest.raises(KeyboardInterrupt):
        pm.solve_path(model, model.lam, [1, 2], plugin(interrupted))
    assert state(model) == before

    def half_written(*arguments, fill=solution._fill):
        monkeypatch.setattr(solution, "_fill", fill)
        fill(*arguments)
        interrupted()

    monkeypatch.setattr(solution, "_fill", half_written)
    with pytest.raises(KeyboardInterrupt):
        pm.solve(model)
    assert state(model) == before


def test_threads_solve_different_models_at_once():
    def objective(seed):
        X, y, _ = labelled_data(seed=seed)
        return pm.solve(pm.weighted_ramp(X, y, lam=0.1), SOLVERS[seed % 3]).objective

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(objective, range(12))) == approx([objective(seed) for seed in range(12)])


def test_only_verbose_prints(model, capfd):
    pm.solve(model)
    assert capfd.readouterr() == ("", "")
    pm.solve(model, verbose=True)
    assert len(capfd.readouterr().out.splitlines()) > 3


def test_a_path_equals_cold_solves_and_starts_each_from_the_last(model, plugin):
    starts = []

    def recording(problem, options):
        starts.append(options.start)
        return NumpyBackend().solve(problem, options)

    before, values = state(model), [1, 0.1, 0.001]
    path = pm.solve_path(model, model.lam, values, plugin(recording))
    assert state(model) == before
    cold = [pm.solve(pm.pu_double_hinge(*pu_data(), prior=0.4, lam=lam)).objective for lam in values]
    assert [result.objective for result in path] == approx(cold, abs=1e-7)
    assert starts[0] is None
    assert starts[2].x[:4].tolist() == path[1].value(model.alpha).tolist()
    assert starts[2].row_duals[:30].tolist() == path[1].dual(model.half).tolist()


def test_a_path_refuses_a_bad_value_before_it_solves(model, plugin):
    with pytest.raises(pm.ModelError, match="lam is -1"):
        pm.solve_path(model, "lam", [1, -1], plugin(lambda *_: pytest.fail("solved")))
    with pytest.raises(pm.ModelError, match="param"):
        pm.solve_path(model, model.b, [1])
    assert model.lam.value == 0.01


@pytest.mark.parametrize("solver", [*SOLVERS, "auto"])
@pytest.mark.parametrize("load", [True, False])
def test_the_solver_factory_gives_certified_values_and_multipliers(solver, load, model):
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    with pyo.SolverFactory(f"pu.{solver}") as proxy:
        assert proxy.available()
        results = proxy.solve(model, load_solutions=load)
    assert pyo.check_optimal_termination(results)
    if not load:
        assert model.b.value is None
        model.solutions.load_from(results)
    assert pm.certify(model).ok


def test_the_solver_factory_reports_what_was_not_solved(plugin, model):
    results = pyo.SolverFactory("pu." + plugin(lambda *_: pm.Answer(status="optimal", x=np.zeros(35)))).solve(
        model
    )
    assert not pyo.check_optimal_termination(results)
    results = pyo.SolverFactory("pu.numpy").solve(pm.quadratic_program([[0]], [1]))
    assert results.solver.termination_condition == pyo.TerminationCondition.unbounded


def test_a_path_reads_a_param_in_the_bounds_again():
    model = pm.psvm_dual([[1.0], [-1.0]], [1, -1], C=0.1)
    path = pm.solve_path(model, model.C, [0.25, 0.5, 2])
    assert [result.value(model.alpha)[0] for result in path] == approx([0.25, 0.5, 1])


def test_a_path_reads_a_param_wherever_it_enters_a_vector():
    A, target = np.array([[1.0, 2.0], [0.0, 1.0], [3.0, -1.0]]), np.array([1.0, -2.0, 0.5])
    model = pyo.ConcreteModel()
    model.t, model.x = pyo.Param(mutable=True, initialize=1), pyo.Var(range(2))
    fit = A @ pm.vector(model.x)
    model.objective = pm.Objective(
        expr=pm.sum_squares(model.t * fit - target) / 2 + pm.total(model.t * fit + model.t) + pm.total(fit)
    )
    for t, result in zip([1, 2, -3], pm.solve_path(model, model.t, [1, 2, -3]), strict=True):
        x = np.linalg.solve(t**2 * A.T @ A, A.T @ (t * target - t - 1))
        expected = np.sum((t * A @ x - target) ** 2) / 2 + (t + 1) * np.sum(A @ x) + 3 * t
        assert (result.value(model.x), result.objective) == (approx(x), approx(expected))
