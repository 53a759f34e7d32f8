"""The convex-concave procedure, as a reduction for any model."""

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from pu_solvers.numpy_qp import NumpyBackend
from tests.reference import SOLVERS, labelled_data, minimum

approx = pytest.approx
ABSOLUTE = pm.PiecewiseLinear([-1, 1], [0, 0])


def noisy():
    X, _, w = labelled_data(n=30, m=2)
    y = np.sign(X[:, 0])
    y[np.argsort(X[:, 0])[[0, -1, -3]]] *= -1
    return X, y, w


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_ramp_descends_from_the_hinge_to_a_fixed_point(solver):
    X, y, w = noisy()
    model, hinge = pm.weighted_ramp(X, y, lam=0.01, weights=w), pm.weighted_hinge(X, y, lam=0.01, weights=w)
    result, first = pm.solve(model, solver), pm.solve(hinge, solver)

    def ramp(result, model):
        z, alpha = y * result.value(model.scores(X)), result.value(model.alpha)
        return w @ np.clip(1 - z, 0, 2) / 60 + 0.005 * alpha @ alpha

    assert result.status == "locally_optimal"
    assert (result.history[0], result.history[-1]) == approx(
        (ramp(first, hinge), ramp(result, model)), abs=1e-6
    )
    assert result.history[-1] < result.history[0] - 1e-3
    assert (np.diff(result.history) <= 1e-9).all()

    a = -0.5 * (y * result.value(model.scores(X)) <= -1)
    step = minimum(
        lambda x: w @ (x[3:] / 2 - a * (1 + y * (X @ x[:2] + x[2]))) / 30 + 0.005 * x[:2] @ x[:2],
        33,
        rows=lambda x: np.r_[x[3:], x[3:] - 1 + y * (X @ x[:2] + x[2])],
    )
    assert result.objective == approx(step.fun, abs=1e-6)


@pytest.mark.parametrize("solver", [*SOLVERS, "lbfgs"])
def test_any_subtracted_sum_gets_it_and_keeps_its_bounds(solver):
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(2), bounds=(None, 1.25))
    x = pm.vector(model.x)
    model.objective = pm.Objective(
        expr=2 * pm.sum_loss(ABSOLUTE, x) - pm.sum_squares(x - [1, -1]), sense=pyo.maximize
    )
    result = pm.solve(model, solver)
    assert result.value(x) == approx([1.25, -2], abs=1e-5)
    assert result.history == approx((4, 5.4375), abs=1e-5)


def test_an_unbounded_convex_part_is_not_an_unbounded_model():
    model = pyo.ConcreteModel()
    model.x = pyo.Var(bounds=(1, None))
    model.objective = pm.Objective(expr=-model.x - pm.sum_loss(pm.PiecewiseLinear([-2, -3], [0, 0]), model.x))
    assert pm.solve(model).value(model.x) == approx(1)


@pytest.mark.parametrize("noise", [0, 2e-7])
def test_a_margin_on_the_kink_cannot_make_it_cycle(noise, plugin):
    calls = []

    def jittery(problem, options):
        calls.append(answer := NumpyBackend().solve(problem, options))
        x = answer.x.copy()
        x[1] += 1.5 * noise * (-1) ** len(calls)
        return pm.Answer(status="optimal", x=x, row_duals=answer.row_duals)

    # The first two rows coincide and disagree, so one has the margin 1 and the other −1.
    model = pm.weighted_ramp([[1], [1], [-1]], [1, -1, -1], lam=0.01, weights=[5, 1, 5])
    result = pm.solve(model, plugin(jittery))
    assert result.value(model.scores([[1]])) == approx([1], abs=1e-6)
    assert len(calls) <= 3


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("loss", "signs"),
    [(pm.PiecewiseLinear([0, 1], [0, 0]), [[1]]), (pm.PiecewiseLinear([0, 1], [0, 0]), [[1], [-1]])],
)
def test_it_does_not_stop_on_a_kink_that_has_a_way_down(solver, loss, signs):
    model = pyo.ConcreteModel()
    model.x = pyo.Var([0])
    x = pm.vector(model.x)
    model.objective = pm.Objective(expr=pm.sum_squares(x) - pm.sum_loss(loss, pm.matmul(signs, x)))
    assert pm.solve(model, solver).objective == approx(-0.25)
