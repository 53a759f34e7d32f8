"""On a non-convex model, a maximum or a saddle is no local optimum, and a poor start is no contradiction."""

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm


def from_zero(objective, size=2):
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(size), initialize=0)
    model.objective = pyo.Objective(expr=objective(*model.x.values()))
    return model


STATIONARY = {
    "maximum": (lambda x, y: (x**2 - 1) ** 2 + (y**2 - 1) ** 2, 0),
    "saddle": (lambda x, y: x**2 + (y**2 - 1) ** 2, 0),
    "inflection": (lambda x, y: x**3 + x**4 + y**2, -27 / 256),
}


@pytest.mark.parametrize("kind", STATIONARY)
def test_a_stationary_point_that_is_no_minimum_fails_and_is_left(kind):
    objective, least = STATIONARY[kind]
    assert not pm.certify(model := from_zero(objective)).ok
    assert pm.solve(model).objective == pytest.approx(least, abs=1e-6)


def test_a_flat_minimum_passes():
    assert pm.certify(from_zero(lambda x, y: x**4 + pyo.sin(y) ** 2)).ok


def test_a_start_from_which_no_feasible_point_is_found_is_named():
    model = from_zero(lambda x, y: x**2 + y**2)
    model.area = pyo.Constraint(expr=model.x[0] * model.x[1] >= 6)
    result = pm.solve(model, strict=False)
    assert result.status == "failed"
    assert "start" in result.message
    model.x.set_values({0: 1, 1: 1})
    assert pm.solve(model).objective == pytest.approx(12)


@pytest.mark.parametrize("kind", ["values", "result"])
def test_cccp_does_not_end_above_its_start(kind):
    phi, y = np.array([[-1.0], [-1], [-1], [1], [1], [1], [20]]), np.repeat([-1.0, 1, -1], [3, 3, 1])
    model = pm.weighted_ramp(phi, y, lam=0.01)
    cold = pm.solve(model).objective
    model.alpha[0].fix(1)
    good = pm.solve(model)
    model.alpha[0].unfix()
    assert (
        pm.solve(model, start="values" if kind == "values" else good).objective
        <= good.objective + 1e-6
        < cold
    )


SUBTRACTED = {
    "huber": (lambda x: pm.sum_squares(x) - 4 * pm.huber(x).sum(), (None, None), -4),
    "huber in a box": (lambda x: -pm.huber(x).sum(), (-1, 1), -1),
    "one-sided square": (lambda x: pm.sum_squares(x) - 3 * (pm.pos(x) ** 2).sum(), (None, 1), -4),
    "one-sided square alone": (lambda x: -(pm.pos(x) ** 2).sum(), (-1, 1), -2),
    "logsumexp": (lambda x: -pm.logsumexp(pm.concatenate([x, -x])), (-1, 1), -np.log(4 * np.cosh(1))),
}


@pytest.mark.parametrize("kind", SUBTRACTED)
def test_cccp_does_not_stop_on_a_smooth_maximum(kind):
    objective, bounds, least = SUBTRACTED[kind]
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(2), bounds=bounds, initialize=0)
    model.objective = pm.Objective(expr=objective(pm.vector(model.x)))
    assert not pm.certify(model).ok
    assert pm.solve(model, "numpy").objective == pytest.approx(least, abs=1e-5)
