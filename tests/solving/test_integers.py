"""Models with integer variables."""

import pickle
from itertools import combinations

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from tests.catalogue import X, Y


def knapsack(cost=1.0, constant=0.0):
    m = pyo.ConcreteModel()
    m.take, m.filler = pyo.Var(range(4), domain=pyo.Binary), pyo.Var(bounds=(0, 5))
    m.room = pyo.Constraint(expr=np.array([5, 7, 4, 3]) @ pm.vector(m.take) + m.filler <= 14.5)
    gain = np.array([8, 11, 6, 4]) @ pm.vector(m.take) + 0.2 * m.filler
    m.gain = pyo.Objective(expr=cost * gain + constant, sense=pyo.maximize)
    return m


@pytest.mark.parametrize(("cost", "constant"), [(1, 0), (1e-12, 0), (1e9, 0), (1, 1e9)])
def test_the_optimum_has_a_bound_and_multipliers_but_is_not_called_certified(cost, constant):
    result = pm.solve(m := knapsack(cost, constant))
    assert (result.status, result.solver) == ("integer_optimal", "highs")
    assert (result.certified, result.certificate.ok) == (False, True)
    assert [entry.value for entry in m.take.values()] == [0, 1, 1, 1]
    assert (result.objective - constant) / cost == pytest.approx(21.1)
    assert result.objective <= result.objective_bound <= constant + cost * 21.1001
    assert result.dual(m.room) / cost == pytest.approx(0.2)


def test_certify_needs_whole_values_and_the_best_rest():
    pm.solve(m := knapsack())
    assert pm.certify(m).ok
    m.filler.value = 0.2
    assert not pm.certify(m).ok
    m.filler.value = 0.5
    m.take[3].set_value(0.999, skip_validation=True)
    m.filler.value = 0.503
    assert pm.certify(m).primal > 1e-4


def test_the_best_k_features_are_those_of_trying_all():
    m = pyo.ConcreteModel()
    m.w, m.used = pm.variables(4), pyo.Var(range(4), domain=pyo.Binary)
    m.link = pm.VectorConstraint(abs(pm.vector(m.w)) <= 10 * pm.vector(m.used))
    m.k = pyo.Constraint(expr=pm.total(m.used) == 2)
    m.objective = pm.Objective(expr=pm.sum_loss(pm.losses.hinge, Y * (X @ pm.vector(m.w))))
    result, losses = pm.solve(m), []
    for pair in combinations(range(4), 2):
        for j in range(4):
            m.used[j].fix(int(j in pair))
        losses.append(pm.solve(m).objective)
    assert result.objective == pytest.approx(min(losses))
    assert np.count_nonzero(result.value(m.w)) == 2


@pytest.mark.parametrize(
    ("row", "status", "certified"),
    [
        (lambda m: m.n + m.x <= -1, "infeasible", True),
        (lambda m: 2 * m.n == 1, "infeasible", False),  # although the relaxation is unbounded
        (lambda m: 2 * m.n == m.x + 1, "unbounded", True),
    ],
)
def test_only_a_ray_certifies_that_there_is_no_optimum(row, status, certified):
    m = pyo.ConcreteModel()
    m.n, m.x = pyo.Var(domain=pyo.NonNegativeIntegers), pyo.Var(bounds=(0, None))
    m.row, m.objective = pyo.Constraint(expr=row(m)), pyo.Objective(expr=-m.x)
    result = pm.solve(m, strict=False)
    assert (result.status, result.certified, m.n.value) == (status, certified, None)


def test_bounds_without_a_whole_number_are_named():
    m = knapsack()
    m.take[2].bounds = 0.2, 0.8
    with pytest.raises(pm.NotSolvedError, match=r"'infeasible'.*take\[2\]"):
        pm.solve(m)


def test_a_plugin_needs_no_multipliers_and_a_limit_is_no_optimum(plugin):
    def answering(status, bound=-22):
        def solve(problem, options):
            whole = problem.conic().integer.tolist()
            assert whole in ([True] * 4 + [False], [False] * 5)
            return pm.Answer(status=status, x=[0, 1, 1, 1 - 1e-9, 0.5], objective_bound=bound)

        return plugin(solve, accepts={"rows", "integer"})

    result = pm.solve(m := knapsack(), answering("optimal", -21.10001))
    assert (result.status, result.objective_bound, m.take[3].value) == ("integer_optimal", 21.10001, 1)
    assert pm.solve(knapsack(), answering("optimal"), strict=False).status == "inaccurate"
    with pytest.raises(pm.NotSolvedError) as raised:
        pm.solve(m := knapsack(), answering("limit"))
    result = raised.value.result
    assert (result.status, result.objective_bound, result.value(m.filler)) == ("limit", 22, 0.5)
    assert m.filler.value is None


def test_a_choice_that_rests_on_a_nearly_whole_value_is_not_optimal():
    m = pyo.ConcreteModel()
    m.open, m.flow = pyo.Var(domain=pyo.Binary), pyo.Var(bounds=(0, 1))
    m.link, m.objective = pyo.Constraint(expr=m.flow <= 1e7 * m.open), pyo.Objective(expr=m.open - 5 * m.flow)
    assert pm.solve(m).objective == pytest.approx(-4)

    class Sloppy(pm.Backend):
        accepts = frozenset({"rows", "integer"})

        def solve(self, problem, options):
            return pm.Answer(status="optimal", x=[1e-7, 1])

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(pm.backend.registry._registered, "sloppy", Sloppy)
        with pytest.raises(pm.NotSolvedError, match=r"'inaccurate'.*'open'.*big-M"):
            pm.solve(m, "sloppy")


@pytest.mark.parametrize("solver", ["auto", "highs", "numpy", "clarabel", "pyomo:highs"])
@pytest.mark.parametrize("term", [lambda x: x**2, pm.softplus])
def test_a_model_that_is_not_linear_is_refused_with_a_solver_that_takes_it(solver, term):
    m = knapsack()
    m.gain.set_value(m.gain.expr - term(m.filler))
    with pytest.raises(pm.BackendError, match=r"integer.*pyomo:gurobi"):
        pm.solve(m, solver)


def test_pyomo_is_told_optimal_with_both_bounds():
    results = pyo.SolverFactory("pu.auto").solve(m := knapsack(), load_solutions=False)
    m.solutions.load_from(pickle.loads(pickle.dumps(results)))
    assert m.filler.value == pytest.approx(0.5)
    assert pyo.check_optimal_termination(results)
    assert (results.problem.lower_bound, results.problem.upper_bound) == pytest.approx((21.1, 21.1), rel=1e-5)


def test_a_warm_start_with_whole_weights_is_not_centred():
    model = pm.warm_start_svm(X, Y, w0=np.ones(4) / 2, lam=1)
    model.w[0].domain = pyo.Integers
    with pytest.raises(pm.ModelError, match="integer"):
        pm.warm_start_transform(model)
