"""Plain Pyomo models, and the edits that a compiler could miss. Each optimum is worked out by hand."""

import numpy as np
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp

import pu_models as pm
from tests.reference import SOLVERS, state

approx = pytest.approx


@pytest.fixture
def model():
    """The point nearest (1, 2, 3) with each coordinate at most 0."""
    model = pyo.ConcreteModel()
    model.x, model.cap = pyo.Var(range(3)), pyo.Param(mutable=True, initialize=0)
    model.rows = pm.VectorConstraint(pm.vector(model.x) <= model.cap)
    model.objective = pm.Objective(expr=pm.sum_squares(pm.vector(model.x) - [1, 2, 3]))
    return model


def nested(m):
    m.outer = pyo.Block([0, 1])
    m.outer[1].inner = inner = pyo.Block()
    inner.s = pyo.Var(bounds=(1, None))
    inner.link = pm.VectorConstraint(pm.vector(m.x)[:1] + inner.s == 0)
    m.outer[0].off = pyo.Constraint(expr=m.x[1] <= -9)
    m.outer[0].deactivate()


def maximised(m):
    m.objective.deactivate()
    m.other = pyo.Objective(expr=-m.objective.expr - 4 * m.x[0], sense=pyo.maximize)


def deleted_row(m):
    del m.rows[0]


def fixed_integer(m):
    m.n = pyo.Var(domain=pyo.Integers)
    m.n.fix(2)
    m.product = pyo.Constraint(expr=m.n * m.x[0] <= -2)


EDITS = {
    "none": (lambda m: None, [0, 0, 0]),
    "Param": (lambda m: m.cap.set_value(1.5), [1, 1.5, 1.5]),
    "row off": (lambda m: m.rows[1].deactivate(), [0, 2, 0]),
    "row deleted": (deleted_row, [1, 0, 0]),
    "row replaced": (lambda m: m.rows[2].set_value(m.x[2] >= 5), [0, 0, 5]),
    "all rows off": (lambda m: m.rows.deactivate(), [1, 2, 3]),
    "one row on again": (lambda m: (m.rows.deactivate(), m.rows[0].activate()), [0, 2, 3]),
    "fixed": (lambda m: m.x[1].fix(-4), [0, -4, 0]),
    "all fixed": (lambda m: m.x.fix(-1), [-1, -1, -1]),
    "bound": (lambda m: m.x[0].setub(m.cap - 2), [-2, 0, 0]),
    "total": (lambda m: m.add_component("c", pyo.Constraint(expr=pm.total(m.x) + 9 <= 0)), [-4, -3, -2]),
    "squared total": (
        lambda m: m.objective.set_value(m.objective.expr + (pm.total(m.x) + 14) ** 2),
        [-4, -3, -2],
    ),
    "piecewise": (
        lambda m: m.objective.set_value(
            m.objective.expr + 7 * pm.sum_loss(pm.PiecewiseLinear([1, -1], [1, -1]), m.x)
        ),
        [-1, -1, -0.5],
    ),
    "nested blocks": (nested, [-1, 0, 0]),
    "maximised": (maximised, [-1, 0, 0]),
    "fixed integer": (fixed_integer, [-1, 0, 0]),
}


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("edit", EDITS)
def test_every_backend_honours_an_edit_after_a_first_solve(edit, solver, model):
    first = pm.solve(model, solver)
    EDITS[edit][0](model)
    result = pm.solve(model, solver, start=first)
    assert result.value(model.x) == approx(EDITS[edit][1], abs=1e-5)
    assert [entry.value for entry in model.x.values()] == result.value(model.x).tolist()
    assert result.objective == approx(
        pyo.value(next(model.component_data_objects(pyo.Objective, active=True)))
    )


def test_multipliers_follow_rows_that_were_edited(model):
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    pm.solve(model)
    model.rows[0].deactivate()
    model.rows[2].set_value(model.x[2] >= 5)
    result = pm.solve(model)
    assert result.dual(model.rows) == approx([0, -4, 4], abs=1e-6)
    assert result.dual(model.rows[2]) == approx(4)
    assert {row.name: value for row, value in model.dual.items()} == approx({"rows[1]": -4, "rows[2]": 4})


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_plain_lp_has_pyomos_multipliers(solver):
    m = pyo.ConcreteModel()
    m.x, m.y, m.unused = (
        pyo.Var(bounds=(0, 3)),
        pyo.Var(domain=pyo.NonNegativeReals),
        pyo.Var(domain=pyo.Binary),
    )
    m.limits = pyo.ConstraintList()
    m.limits.add(m.x + m.y <= 4)
    m.limits.add(pyo.inequality(-5, m.x - m.y, 5))
    m.profit = pyo.Objective(expr=3 * m.x + 2 * m.y + 1, sense=pyo.maximize)
    result = pm.solve(m, solver)
    assert (result.objective, result.reduced_cost(m.x)) == approx((12, 1), abs=1e-6)
    assert result.dual(m.limits) == approx([2, 0], abs=1e-6)
    assert m.unused.value is None


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_plain_qp_with_a_cross_term_and_named_expressions(solver):
    m = pyo.ConcreteModel()
    m.x, m.y = pyo.Var(), pyo.Var()
    m.cost = pyo.Expression(expr=m.x**2 + m.x * m.y + m.y**2)
    m.line = pyo.Constraint(expr=m.x + m.y == 2)
    m.objective = pyo.Objective(expr=m.cost)
    result = pm.solve(m, solver)
    assert (result.value(m.cost), result.dual(m.line)) == approx((3, 3), abs=1e-6)


def test_a_fixed_variable_has_a_reduced_cost(model):
    model.rows.deactivate()
    model.x[0].fix(0)
    model.sum = pyo.Constraint(expr=2 * (model.x[0] + model.x[1]) <= 0)
    assert pm.solve(model).reduced_cost(model.x) == approx([2, 0, 0], abs=1e-6)


def test_a_block_is_solved_over_its_parents_variables(model):
    model.part = pyo.Block()
    model.part.objective = pyo.Objective(expr=(model.x[1] - 7) ** 2)
    assert pm.solve(model.part).value(model.x[1]) == approx(7)
    assert model.x[0].value is None


def test_a_sum_that_is_convex_may_have_a_subtracted_square(model):
    model.rows.deactivate()
    x = pm.vector(model.x)
    model.objective.expr = pm.sum_squares(2 * np.eye(3) @ x - 3) - pm.sum_squares(x)
    assert pm.solve(model).value(x) == approx([2, 2, 2])


def test_a_fixed_variable_may_have_negative_curvature():
    model = pm.quadratic_program([[-2, 1], [1, 2]], [0, 0])
    model.x[0].fix(4)
    result = pm.solve(model)
    assert (result.value(model.x[1]), result.objective) == approx((-2, -20))


@pytest.mark.parametrize(("shift", "convex"), [(0, True), (-1e-4, False)])
def test_convexity_of_a_large_sparse_singular_quadratic(shift, convex):
    second = sp.diags_array([1.0, -2, 1], offsets=[0, 1, 2], shape=(998, 1000))
    model = pm.quadratic_program(second.T @ second + shift * sp.eye_array(1000), np.zeros(1000), lb=1, ub=2)
    if convex:
        assert pm.solve(model).objective == approx(0, abs=1e-6)
    else:
        with pytest.raises(pm.ModelError, match="non-convex"):
            pm.solve(model)


def foreign(m):
    m.other = [pyo.ConcreteModel()]
    m.other[0].stranger = pyo.Var()
    m.c = pyo.Constraint(expr=m.other[0].stranger >= m.x[0])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: setattr(m.x[1], "domain", pyo.RangeSet(0, 6, 2)), r"x\[1\].*binary variables"),
        (lambda m: m.objective.set_value(m.objective.expr + 3 * m.x[0] * m.x[1]), "'objective'.*non-convex"),
        (lambda m: m.objective.set_sense(pyo.maximize), "'objective'.*non-convex"),
        (lambda m: m.objective.deactivate(), "no active objective"),
        (lambda m: m.add_component("second", pyo.Objective(expr=m.x[0])), "'objective', 'second'"),
        (lambda m: m.cap.set_value(np.nan), "'rows'.*NaN"),
        (lambda m: m.add_component("c", pyo.Constraint(expr=np.inf * m.x[0] + m.x[1] <= 1)), "'c'.*infinite"),
        (lambda m: m.x[2].fix(), r"x\[2\].*fixed at None"),
        (lambda m: m.add_component("sos", pyo.SOSConstraint(var=m.x, sos=1)), "'sos'"),
        (
            lambda m: m.add_component("c", pyo.Constraint(expr=pm.sum_loss(pm.losses.hinge, m.x) >= 1)),
            "'c' is not a convex constraint",
        ),
        (
            lambda m: m.add_component("c", pm.VectorConstraint(pm.vector(m.x) <= abs(m.x[0]))),
            r"'c\[0\]' is not a convex constraint.*abs\(x\[0\]\), which is concave",
        ),
        (foreign, "stranger.*not part of the model"),
    ],
)
def test_a_model_that_no_backend_could_take_is_named_and_left_alone(mistake, message, model):
    mistake(model)
    before = repr(state(model))
    with pytest.raises(pm.ModelError, match=message):
        pm.solve(model)
    assert repr(state(model)) == before
