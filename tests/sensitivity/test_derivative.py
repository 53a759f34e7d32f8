"""A derivative agrees with differences of solves, or is refused where the two sides disagree."""

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from tests.literature import MODELS
from tests.random_models import ATOMS, random_model
from tests.twins import ours


def current(param):
    return np.array(param.array if param.is_indexed() else param.value, dtype=float)


def quotients(model, of, param, direction, tol, solver="auto", step=1e-3):
    """The difference quotients to the left and to the right."""
    values, found = current(param), []
    for move in (-step, 0, step):
        param.set_value((values + move * direction)[()])
        found.append(pm.solve(model, solver, tol=tol, strict=False).value(of))
    param.set_value(values[()])
    return np.diff(found, axis=0) / step


def assert_matches_differences(model, result, of, param, rng, tol=1e-9, solver="auto"):
    direction = rng.normal(size=current(param).shape)
    left, right = quotients(model, of, param, direction, tol, solver)
    size = 1e-2 + np.abs(right).max()
    try:
        table = result.derivative(of, param)
    except pm.ModelError:
        assert np.abs(right - left).max() > 1e-2 * size
        return
    assert np.shape(table) == np.shape(right) + direction.shape
    slope = np.tensordot(table, direction, direction.ndim)
    assert slope == pytest.approx((left + right) / 2, abs=1e-3 * size + np.abs(right - left).max())


@pytest.mark.parametrize("seed", range(len(ATOMS), 2 * len(ATOMS)))
def test_random_models_over_all_atoms(seed):
    model, rng = ours(random_model(seed)), np.random.default_rng(seed)
    result, params = pm.solve(model), sorted(model.component_objects(pyo.Param), key=len)
    loss = pm.sum_squares(pm.array(model.x0) - 1) + pm.array(model.x1).sum()
    assert_matches_differences(model, result, model.x0, params[0], rng)
    assert_matches_differences(model, result, loss, params[1 + seed % (len(params) - 1)], rng)


@pytest.mark.parametrize("name", MODELS)
def test_the_literature_with_a_pull_toward_a_target(name):
    model, rng = ours(MODELS[name]), np.random.default_rng(0)
    variables = list(model.component_objects(pyo.Var))
    x = pm.concatenate(
        [np.ravel(pm.array(var)) if var.is_indexed() else pm.vector([var]) for var in variables]
    )
    model.target = pm.ArrayParam(rng.normal(size=len(x)))
    model.objective.set_value(model.objective.expr + 0.05 * pm.sum_squares(x - model.target))
    # The kinks of robust PCA depend on each other, and amid their multipliers the derivative is refused.
    solver, of = "numpy" if name == "robust_pca" else "auto", rng.normal(size=len(x)) @ x
    assert_matches_differences(model, pm.solve(model, solver), of, model.target, rng, solver=solver)


def classifier(loss, n=60, slacks=False):
    rng, model = np.random.default_rng(0), pyo.ConcreteModel()
    X = rng.normal(size=(n, 8))
    X[1], y = X[0], np.sign(X[:, 0] + rng.normal(size=n))
    model.w, model.b, model.weights = pm.variables(8), pyo.Var(), pm.ArrayParam(rng.uniform(0.5, 1.5, n))
    losses = loss(1 - y * (X @ pm.array(model.w) + model.b))
    if slacks:
        model.xi = pm.variables(n, bounds=(0, None))
        model.margin, losses = pm.VectorConstraint(pm.array(model.xi) >= losses), pm.array(model.xi)
    model.objective = pm.Objective(
        expr=(model.weights * losses).sum() + 9 * pm.sum_squares(pm.array(model.w))
    )
    return model, pm.softplus(rng.normal(size=(9, 8)) @ pm.array(model.w) + model.b).mean()


@pytest.mark.parametrize("solver", ["numpy", "clarabel", "highs", "ipopt", "osqp"])
@pytest.mark.parametrize(("loss", "slacks"), [(pm.softplus, False), (pm.pos, False), (lambda z: z, True)])
def test_the_influence_of_each_row_on_any_backend(solver, loss, slacks):
    model, validation = classifier(loss, slacks=slacks)
    result = pm.solve(model, solver)
    assert_matches_differences(model, result, validation, model.weights, np.random.default_rng(1))
    assert np.abs(result.derivative(validation, model.weights)).max() > 1e-3


def small(objective, *rows, at=0.0, size=2, **keywords):
    model = pyo.ConcreteModel()
    model.x, model.t = pm.variables(size, **keywords), pyo.Param(mutable=True, initialize=at)
    model.objective = pm.Objective(expr=objective(pm.array(model.x), model.t))
    model.rows = pyo.Constraint(range(len(rows)), rule=lambda m, i: rows[i](pm.array(m.x), m.t))
    return model


PAIR = np.array([1.0, -1.0])
WITHOUT = {
    "a bound that is just met": lambda: small(lambda x, t: pm.sum_squares(x - t * PAIR), bounds=(0, None)),
    "the edge of a kink": lambda: small(lambda x, t: pm.sum_squares(x - 1) + t * pm.norm(x, 1), at=2.0),
    "the edge of a group": lambda: small(lambda x, t: pm.sum_squares(x - [3, 4]) + t * pm.norm(x), at=10.0),
    "a ball that is just met": lambda: small(
        lambda x, t: pm.sum_squares(x - [3, 4]), lambda x, t: pm.norm(x) <= t, at=5.0
    ),
    "a tie between vertices": lambda: small(
        lambda x, t: x[0] + t * x[1], lambda x, t: x.sum() == 1, at=1.0, bounds=(0, None)
    ),
    "two sides that cross": lambda: small(
        lambda x, t: pm.sum_squares(x - 5), lambda x, t: x[0] <= 1, lambda x, t: x[0] <= t, at=1.0
    ),
    "a kink in the Param itself": lambda: small(lambda x, t: pm.sum_squares(x - abs(t - 1)), at=1.0),
    "a minimum without curvature": lambda: small(lambda x, t: (x**4 - t * x).sum()),
    "the end of Huber's parabola": lambda: small(
        lambda x, t: pm.huber(x).sum() + pm.sum_squares(x - t) / 2, at=2.0
    ),
}


@pytest.mark.parametrize("solver", ["numpy", "clarabel"])
@pytest.mark.parametrize("kind", WITHOUT)
def test_where_the_two_sides_differ_it_is_refused(kind, solver):
    model = WITHOUT[kind]()
    before, result = model.t.value, pm.solve(model, solver)
    for of in (model.x, np.array([1.0, 2.0]) @ pm.array(model.x)):
        with pytest.raises(pm.ModelError, match="no derivative in 't'"):
            result.derivative(of, model.t)
    assert model.t.value == before


@pytest.mark.parametrize("solver", ["numpy", "clarabel", "highs"])
def test_a_degeneracy_that_does_not_matter_is_no_obstacle(solver):
    twice = small(
        lambda x, t: pm.sum_squares(x - 5), lambda x, t: x.sum() <= t, lambda x, t: 2 * x.sum() <= 2 * t
    )
    assert pm.solve(twice, solver).derivative(twice.x, twice.t) == pytest.approx([0.5, 0.5])
    flat = small(lambda x, t: (x.sum() - t) ** 2)
    result = pm.solve(flat, solver)
    assert result.derivative(pm.array(flat.x).sum(), flat.t) == pytest.approx(1)
    with pytest.raises(pm.ModelError, match="not unique"):
        result.derivative(flat.x, flat.t)


def test_a_param_in_an_atom_a_bound_the_expression_and_a_maximised_model():
    model = small(lambda x, t: pm.huber(x - 9, t).sum() + pm.sum_squares(x) / 2, at=2.0)
    assert pm.solve(model).derivative(model.t * pm.array(model.x), model.t) == pytest.approx([4, 4])
    model = small(lambda x, t: pm.sum_squares(x - 1) + t * pm.norm(x, 1))
    assert pm.solve(model).derivative(model.x, model.t) == pytest.approx([-0.5, -0.5])
    model = small(lambda x, t: -pm.sum_squares(x - 9), at=2.0)
    model.objective.sense = pyo.maximize
    model.x[0].setub(3 * model.t)
    assert pm.solve(model).derivative(model.x, model.t) == pytest.approx([3, 0])
    assert pm.solve(model).derivative(model.objective.expr, model.t) == pytest.approx(18)


@pytest.mark.parametrize(
    ("target", "at", "slope"),
    [
        (lambda t: 1 + t, 1e-12, 1),
        (lambda t: 1e9 + t, 1e-3, 1),
        (lambda t: pyo.tanh(1e6 * t), 0, 1e6),
        (lambda t: pyo.exp(3 * (t - 2020)), 2020, 3),
        (lambda t: pyo.sin((t - 1.7e9) / 3600 + 1), 1.7e9, np.cos(1) / 3600),
    ],
)
def test_the_size_of_a_param_need_not_be_its_scale(target, at, slope):
    model = small(lambda x, t: pm.sum_squares(x - target(t)), at=at, size=300)
    result = pm.solve(model)
    assert result.derivative(model.x, model.t) == pytest.approx(np.full(300, slope), rel=1e-5)
    assert result.derivative(model.x[0] + 1e10, model.t) == pytest.approx(slope, rel=1e-5)
    assert repr(model.t.value) == repr(at)


def test_a_solution_at_the_origin_moves_with_its_constraint():
    model = small(lambda x, t: pm.sum_squares(x - 5), lambda x, t: x.sum() <= t)
    assert pm.solve(model).derivative(model.x[0], model.t) == pytest.approx(0.5)


def test_a_local_optimum_of_a_general_model():
    model = small(lambda x, t: x.sum(), lambda x, t: x[0] * x[1] >= t, at=4.0, bounds=(0.1, None))
    assert pm.solve(model).derivative(model.x, model.t) == pytest.approx([0.25, 0.25], rel=1e-5)


def test_each_result_of_a_path_has_its_own_and_an_edit_is_noticed():
    model = small(lambda x, t: pm.sum_squares(x - 4) + t * pm.sum_squares(x), at=7.0)
    results = pm.solve_path(model, model.t, [1, 3])
    assert [each.derivative(model.x[0], model.t) for each in results] == pytest.approx([-1, -0.25])
    assert model.t.value == 7
    model.x[0].setub(0)
    with pytest.raises(pm.ModelError, match="edited"):
        results[0].derivative(model.x, model.t)
    with pytest.raises(pm.ModelError, match="mutable Param"):
        results[0].derivative(model.x, model.x)
