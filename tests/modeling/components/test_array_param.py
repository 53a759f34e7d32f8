"""New data without a new model."""

import io
import pickle

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from tests.reference import labelled_data, pu_data

X, Y, _ = labelled_data(n=30)
PHI_P, PHI_U = pu_data(n_u=30, m=3)
WEIGHTS = np.linspace(0.1, 3, 30)
BUILDERS = {
    "weights": lambda w: pm.weighted_ramp(X, Y, lam=0.1, weights=w),
    "weights_u": lambda w: pm.pu_logistic(PHI_P, PHI_U, prior=0.4, lam=0.1, weights_u=w),
    "w0": lambda w: pm.warm_start_svm(np.eye(30), Y, w0=w, lam=1, weights=w),
}


@pytest.mark.parametrize("name", BUILDERS)
def test_a_builder_follows_its_array_param_and_a_copy_has_its_own(name):
    build = BUILDERS[name]
    model = build(pm.ArrayParam(np.ones(30)))
    twin = pickle.loads(pickle.dumps(model.clone()))
    twin.component(name).set_value(WEIGHTS)
    assert pm.solve(twin).objective == pytest.approx(pm.solve(build(WEIGHTS)).objective)
    assert pm.solve(model).objective == pytest.approx(pm.solve(build(np.ones(30))).objective)
    with pytest.raises(pm.ModelError, match="negative"):
        twin.component(name).set_value(-WEIGHTS)
    twin.component(name)[3] = -1
    with pytest.raises(pm.ModelError, match="negative"):
        pm.solve(twin)


def test_the_warm_start_transform_takes_the_present_values():
    model = BUILDERS["w0"](pm.ArrayParam(np.ones(30)))
    model.w0 = WEIGHTS
    transform, expected = pm.warm_start_transform(model), pm.solve(model).value(model.w)
    model.w0 = 2 * WEIGHTS
    pm.solve(transform.model)
    transform.restore()
    assert [entry.value for entry in model.w.values()] == pytest.approx(expected, abs=1e-6)


def test_it_is_a_param_to_pyomo_and_its_stock_solvers():
    m = pyo.ConcreteModel()
    m.x, m.cap, m.price = pm.variables(2), pm.ArrayParam([1, 2]), pm.ArrayParam([1, 1])
    m.rows = pm.VectorConstraint(pm.vector(m.x) <= 2 * m.cap)
    m.objective = pm.Objective(expr=m.price @ pm.vector(m.x), sense=pyo.maximize)
    m.pprint(text := io.StringIO())
    assert "cap : Size=2" in text.getvalue()
    solver = pyo.SolverFactory("highs")
    for cap in ([1, 2], [5, 7]):
        m.cap.set_value(cap)
        m.price[1] = 10
        solver.solve(m)
        assert [pyo.value(m.objective), pm.solve(m).objective] == pytest.approx(
            [2 * cap[0] + 20 * cap[1]] * 2
        )
    assert m.cap.extract_values() == {0: 5, 1: 7}


def test_a_side_may_be_infinite_and_the_callers_array_is_not_referred_to():
    values, m = np.array([1, np.inf]), pyo.ConcreteModel()
    m.x, m.cap = pm.variables(2), pm.ArrayParam(values)
    m.rows = pm.VectorConstraint(m.cap >= pm.vector(m.x))
    m.objective = pm.Objective(expr=pm.sum_squares(pm.vector(m.x) - 3))
    values[0] = 0
    result = pm.solve(m)
    assert (result.value(m.x), result.dual(m.rows)) == (
        pytest.approx([1, 3]),
        pytest.approx([-4, 0], abs=1e-6),
    )
