"""A derived dual has the primal's optimum and multipliers, and is the textbook's where there is one."""

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from pu_models.backend.registry import backend_class
from pu_models.reductions.epigraph import Lifting
from pu_models.verification import assert_strong_duality
from tests.compiled import compiled
from tests.literature import MODELS
from tests.random_models import ATOMS, random_model
from tests.twins import ours

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(30, 4)), np.sign(RNG.normal(size=30))


@pytest.mark.parametrize("name", MODELS)
def test_the_dual_of_a_model_from_the_literature(name):
    assert_strong_duality(ours(MODELS[name]))


def least_by_clarabel(model):
    """The backend's own optimum. A dual with many cones has free variables that are slow to certify."""
    problem = compiled(model)
    conic = Lifting(problem, [term for term in problem.atoms if term.feature != "quadratic"]).problem
    return conic.objective(backend_class("clarabel")().solve(conic, pm.Options(tol=1e-8)).x)


@pytest.mark.parametrize("seed", range(len(ATOMS)))
def test_the_dual_of_a_random_model(seed):
    primal = ours(random_model(seed))
    assert -least_by_clarabel(pm.dualize(primal)) == pytest.approx(
        least_by_clarabel(primal), rel=1e-5, abs=1e-5
    )


@pytest.mark.parametrize("sense", [pyo.minimize, pyo.maximize])
def test_each_constraint_has_a_var_with_its_multipliers(sense):
    m = pyo.ConcreteModel()
    m.x, m.M = pm.variables((2, 2), bounds=(None, [3, 0.5])), pm.variables((2, 2), symmetric=True)
    x, M, m.inner = pm.array(m.x), pm.array(m.M), pyo.Block()
    m.band, m.cone = pm.VectorConstraint((-1, x + M, 1)), pm.VectorConstraint(M >> np.eye(2) / 4)
    m.inner.ball = pyo.Constraint(expr=pm.norm(x) <= 1.5)
    m.named = pyo.Constraint(
        ["a", "b"], rule=lambda m, key: m.x[0, 0] == m.x[1, 0] if key == "a" else m.x[0, 1] >= 0.2
    )
    m.band[0, 0].deactivate()
    m.band[1, 1].set_value(m.M[1, 1] >= 2)
    cost = (
        pm.sum_squares(x - 3 * X[:2, :2])
        + pm.sum_squares(M + X[2:4, :2])
        + (m.x[0, 0] + m.M[0, 1]) * m.x[0, 0]
    )
    m.objective = pm.Objective(expr=int(sense) * cost, sense=sense)
    dual = pm.dualize(m)
    first, second = assert_strong_duality(m, dual)
    assert dual.objective.sense != sense
    for constraint in m.component_objects(pyo.Constraint):
        found = second.value(dual.component(constraint.name))
        assert found == pytest.approx(first.dual(constraint), abs=2e-3), constraint.name


def classifier(loss, weights=1):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(4), pyo.Var()
    w = pm.array(m.w)
    m.objective = pm.Objective(expr=pm.total(loss(1 - Y * (X @ w + m.b)), weights) + w @ w / 2)
    return m


def test_the_dual_of_an_svm_is_the_textbooks_on_the_same_array():
    dual = pm.dualize(classifier(pm.pos, 3))
    assert pm.describe(dual, names={"X": X, "y": Y}).splitlines()[:3] == [
        "maximise    sum(u) - sum(0.5*(X.T @ (y*u))**2)",
        "subject to  b[1]:  sum(y*u) == 0",
        "variables   0 <= u[30] <= 3",
    ]
    assert np.shares_memory(compiled(dual).terms[0].matrix.blocks[0].data.array, X)


def test_costs_are_the_sides_of_the_dual_whose_multipliers_are_the_variables():
    m = pyo.ConcreteModel()
    m.w, m.b, m.xi = pm.variables(4), pyo.Var(), pm.variables(30, bounds=(0, None))
    w, xi = pm.array(m.w), pm.array(m.xi)
    m.margin = pm.VectorConstraint(Y * (X @ w + m.b) >= 1 - xi)
    m.objective = pm.Objective(expr=w @ w / 2 + 0.1 * xi.sum())
    dual = pm.dualize(m)
    assert pm.describe(dual, names={"X": X, "y": Y}).splitlines()[1:3] == [
        "subject to  b[1]:  sum(y*margin) == 0",
        "            xi[30]:  margin <= 0.1",
    ]
    assert pm.solve(dual).dual(dual.xi) == pytest.approx(pm.solve(m).value(m.xi), abs=1e-5)


@pytest.mark.parametrize(
    "loss",
    [
        pm.softplus,
        pm.huber,
        pm.losses.double_hinge,
        pm.losses.squared,
        pm.SmoothLoss(np.cosh, np.sinh, np.cosh),
    ],
)
def test_a_loss_with_some_weights_of_zero(loss):
    assert_strong_duality(classifier(loss, np.arange(30) % 3))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: setattr(m.b, "domain", pyo.Integers), "'b' is an integer"),
        (
            lambda m: m.add_component("c", pyo.Constraint(expr=m.b * m.w[0] <= 1)),
            "'c' is not known to be convex",
        ),
        (lambda m: m.objective.set_value(m.objective.expr - abs(m.b)), "abs in 'objective' is subtracted"),
    ],
)
def test_a_model_that_is_not_convex_is_refused_by_name(edit, message):
    edit(m := classifier(pm.softplus))
    with pytest.raises(pm.ModelError, match=message):
        pm.dualize(m)
