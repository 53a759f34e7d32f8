"""`assert_matches` passes each model of the catalogue, and fails a user's model for each kind of mistake."""

import re
from contextlib import nullcontext

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from pu_models.verification import assert_matches
from pu_models.verification.search import search
from tests.formulas import CATALOGUE

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(20, 4)), np.sign(RANDOM.normal(size=20))


@pytest.mark.parametrize("name", CATALOGUE)
def test_a_model_of_the_catalogue_matches_its_formula(name):
    data, arguments = CATALOGUE[name]
    check = search(name, "", data, lambda drawn: assert_matches(*arguments(drawn)), examples=4, shrink=False)
    assert check.outcome == "passed", check.explanation()


def classifier():
    m = pyo.ConcreteModel()
    m.w, m.b, m.xi = pyo.Var(range(4)), pyo.Var(), pyo.Var(range(20), bounds=(0, None))
    w, xi = pm.vector(m.w), pm.vector(m.xi)
    m.margin = pm.VectorConstraint(xi >= 1 - Y * (X @ w + m.b))
    m.objective = pm.Objective(expr=pm.total(xi) + pm.sum_squares(w))
    return m


def hinge(w, b):
    return np.maximum(0, 1 - Y * (X @ w + b)).sum() + w @ w


def test_the_model_stays_as_it_was():
    m = classifier()
    m.w[1].fix(0.5)
    m.b.value = 7
    assert_matches(m, hinge, [m.w, m.b])
    assert [(x.value, x.fixed) for x in (m.w[0], m.w[1], m.b)] == [(None, False), (0.5, True), (7, False)]
    assert [each.name for each in m.component_objects()] == ["w", "b", "xi", "margin", "objective"]


def test_a_failure_gives_the_point_and_both_values():
    with pytest.raises(AssertionError, match="At the solution") as raised:
        assert_matches(classifier(), lambda w, b: hinge(w, b) + 1, ["w", "b"])
    found, stated, w, b = re.search(
        r"is (\S+), .* gives (\S+)\.\s+w = (.*)\s+b = (.*)", str(raised.value)
    ).groups()
    value = hinge(eval(w, {"array": np.array}), float(b))
    assert (float(found), float(stated)) == pytest.approx((value, value + 1))


MISTAKES = {
    "a tiny penalty on b": (
        lambda m: m.objective.set_value(m.objective.expr + 1e-4 * m.b**2),
        "objective is",
    ),
    "a row left out": (lambda m: m.margin[3].deactivate(), "objective is"),
    "a bound far from the solution": (lambda m: m.w[2].setlb(-5), "outside the bounds.* pass `feasible`"),
    "a row far from the solution": (
        lambda m: m.add_component("cap", pyo.Constraint(expr=m.w[0] + m.b <= 6)),
        r"infeasible.* It breaks cap\.",
    ),
    "a cap on the slacks": (lambda m: m.xi.setub(10), "infeasible"),
    "no feasible point": (lambda m: m.xi.setub(0), "infeasible"),
    "the wrong sense": (
        lambda m: m.objective.set_value(pm.sum_squares(pm.vector(m.w)) - pm.total(pm.vector(m.xi))),
        "unbounded",
    ),
}


@pytest.mark.parametrize(("edit", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_caught(edit, message):
    edit(m := classifier())
    with pytest.raises(AssertionError, match=message):
        assert_matches(m, hinge, [m.w, m.b])


def test_a_variable_that_the_model_forgot_is_caught():
    m = classifier()
    m.c = pyo.Var()
    with pytest.raises(AssertionError, match="c = "):
        assert_matches(m, lambda w, b, c: hinge(w, b + c), [m.w, m.b, m.c])


def portfolio(budget=1.0, lowest=0.0, cap=0.6, curve=1.0):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(4), bounds=(lowest, None))
    x = pm.vector(m.x)
    m.budget, m.cap = pyo.Constraint(expr=pm.total(x) == budget), pm.VectorConstraint(x <= cap)
    m.objective = pm.Objective(expr=-curve * pm.sum_squares(x - 0.25), sense=pyo.maximize)
    return (
        m,
        lambda x: -np.sum((x - 0.25) ** 2),
        m.x,
        lambda x: np.isclose(x.sum(), 1) & (x >= 0) & (x <= 0.6),
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_set_with_an_equation_matches(seed):
    assert_matches(*portfolio(), seed=seed)


@pytest.mark.parametrize(
    "mistake",
    [{"budget": 1.01}, {"lowest": None}, {"lowest": 0.02}, {"cap": 0.65}, {"cap": 0.55}, {"curve": 2}],
    ids=str,
)
def test_a_mistake_that_leaves_the_solution_alone_is_caught_within_an_equation(mistake):
    with pytest.raises(AssertionError, match="At th"):
        assert_matches(*portfolio(**mistake))


@pytest.mark.parametrize("seed", range(3))
def test_an_equation_too_many_is_caught_from_a_vertex(seed):
    model, costs = pyo.ConcreteModel(), np.arange(1.0, 13.0)
    model.x = pm.variables(12)
    x = pm.vector(model.x)
    model.long, model.budget = pm.VectorConstraint(x >= 0), pyo.Constraint(expr=x.sum() == 1)
    model.objective = pm.Objective(expr=costs @ x)
    with pytest.raises(AssertionError, match="the model is infeasible"):
        assert_matches(model, lambda x: costs @ x, [model.x], lambda x: x >= 0, seed=seed)


def test_one_wrong_bound_among_many_is_caught():
    lower = np.r_[np.full(59, -1.0), -0.9]
    model = pm.quadratic_program(np.eye(60), np.zeros(60), lb=lower, ub=1)
    with pytest.raises(AssertionError, match="outside the bounds"):
        assert_matches(model, lambda x: x @ x / 2, "x", lambda x: np.abs(x) <= 1)


def test_infinity_rules_a_point_out_unless_it_is_an_overflow():
    def positive(x):
        return x @ x / 2 if x.min() >= 0 else np.inf

    assert_matches(pm.quadratic_program(np.eye(2), [0, 0], lb=0), positive, "x")
    with pytest.raises(AssertionError, match="the formula is not finite"):
        assert_matches(pm.quadratic_program(np.eye(2), [0, 0]), positive, "x")

    def naive(alpha, b):
        g = 100 * X @ alpha + b
        return np.mean(np.log(1 + np.exp(g))) - 0.3 * g[:5].mean() + alpha @ alpha / 2

    assert_matches(pm.pu_logistic(100 * X[:5], 100 * X, prior=0.3, lam=1), naive, ["alpha", "b"])


def test_an_unbounded_model_can_match():
    assert_matches(pm.quadratic_program(None, [1, 2]), lambda x: x @ [1, 2], "x")


def test_it_does_not_pass_when_nothing_was_compared():
    model = pm.quadratic_program(None, [1], A=[[1]], lower=2, ub=1)
    with pytest.raises(AssertionError, match=r"No point could be compared.*infeasible"):
        assert_matches(model, np.sum, "x", lambda x: False)


@pytest.mark.parametrize(
    ("formula", "variables", "message"),
    [
        (hinge, ["w", "c"], "'c', which is no Var"),
        (hinge, [classifier().w], "'w', which is no Var of this model"),
        (hinge, ["w", "w[0]"], "twice"),
        (hinge, [], "empty"),
        (lambda w, b: w, ["w", "b"], "Return one number"),
        (lambda w, b: None, ["w", "b"], "Return one number"),
        (["w", "b"], hinge, "not callable"),
    ],
)
def test_bad_arguments_are_refused(formula, variables, message):
    with pytest.raises(pm.ModelError, match=message):
        assert_matches(classifier(), formula, variables)


def test_a_matrix_variable_reaches_the_formula_in_its_shape():
    m, targets = pyo.ConcreteModel(), X[:, :2] ** 2
    m.W = pm.variables((4, 2))
    m.objective = pm.Objective(expr=((X @ pm.matrix(m.W) - targets) ** 2).sum())
    assert_matches(m, lambda W: np.sum((X @ W - targets) ** 2), m.W)


@pytest.mark.parametrize("radius", [0.19, 0.2, 0.21])
def test_a_model_with_cones_matches_only_the_right_ball(radius):
    m = pyo.ConcreteModel()
    m.w = pm.variables(4)
    m.ball = pyo.Constraint(expr=pm.norm(m.w) <= radius)
    m.objective = pm.Objective(expr=pm.norm(X @ pm.vector(m.w) - Y))
    with nullcontext() if radius == 0.2 else pytest.raises(AssertionError, match="At th"):
        assert_matches(m, lambda w: np.linalg.norm(X @ w - Y), m.w, lambda w: np.linalg.norm(w) <= 0.2)
