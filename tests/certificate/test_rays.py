"""Neither ``infeasible`` nor ``unbounded`` is claimed without a ray that our own test has passed."""

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy.optimize import linprog

import pu_models as pm
from tests.reference import SOLVERS

each_solver = pytest.mark.parametrize("solver", [*SOLVERS, "clarabel"])
EPOCH = 1.7e9


def declared(size, objective, *constraints, **keywords):
    model = pyo.ConcreteModel()
    model.x = pm.variables(size, **keywords)
    x = pm.vector(model.x)
    model.objective = pm.Objective(expr=objective(x))
    for name, constraint in zip("abc", constraints, strict=False):
        row = constraint(x)
        model.add_component(
            name, pyo.Constraint(expr=row) if hasattr(row, "args") else pm.VectorConstraint(row)
        )
    return model


@each_solver
def test_a_schedule_in_epoch_seconds_that_cannot_exist_names_its_conflict(solver):
    model = declared(4, lambda x: x[3], lambda x: pm.diff(x) >= 600, bounds=(EPOCH, EPOCH + 1790))
    result = pm.solve(model, solver, strict=False)
    assert (result.status, result.certified) == ("infeasible", True)
    assert result.conflict == pytest.approx({"a[0]": 1, "a[1]": 1, "a[2]": 1, "x[0].lb": 1, "x[3].ub": -1})
    assert all(name in result.message for name in result.conflict)


@pytest.mark.parametrize("seed", range(12))
def test_a_conflict_is_infeasible_and_nothing_in_it_can_be_left_out(seed):
    rng = np.random.default_rng(seed)
    A, lower = rng.integers(-2, 3, (30, 4)).astype(float), rng.integers(0, 3, 30) - 0.5
    conflict = pm.solve(
        pm.quadratic_program(np.eye(4), np.zeros(4), A=A, lower=lower, lb=-1, ub=1), strict=False
    ).conflict
    sides = {f"rows[{i}]": (-A[i], -lower[i]) for i in range(30)}
    sides |= {
        f"x[{j}].{end}": (sign * np.eye(4)[j], 1) for j in range(4) for end, sign in (("lb", -1), ("ub", 1))
    }

    def feasible(names):
        rows = [sides[name] for name in names] or [(np.zeros(4), 0)]
        return linprog(np.zeros(4), *map(np.array, zip(*rows, strict=True)), bounds=(None, None)).status == 0

    assert not feasible(conflict)
    assert all(feasible(conflict.keys() - {name}) for name in conflict)


@each_solver
def test_a_large_cost_hides_no_ray(solver):
    model = declared(2, lambda x: 1e9 * x[0] - 0.05 * x[1], bounds=(0, None))
    model.x[0].bounds, model.unused = (1, 2), pyo.Var(initialize=7)
    result = pm.solve(model, solver, strict=False)
    assert (result.status, result.certified, result.conflict) == ("unbounded", True, {})
    assert (*result.ray(model.x), result.ray(model.unused)) == (0, 1, 0)
    model.x[1].setub(1e9)
    assert pm.solve(model, solver).objective == pytest.approx(9.5e8)


def test_the_ray_of_a_maximised_model_raises_its_objective():
    model = declared(2, lambda x: x[0] + x[1], lambda x: x[0] - 2 * x[1] == 1)
    model.objective.sense = pyo.maximize
    assert pm.solve(model, strict=False).ray(model.x) == pytest.approx([1, 0.5])


def test_only_an_unbounded_result_has_a_ray():
    model = declared(1, pm.sum_squares)
    with pytest.raises(pm.ModelError, match="no ray"):
        pm.solve(model).ray(model.x)


@pytest.mark.parametrize("solver", ["numpy", "clarabel"])
def test_atoms_take_part_in_both_proofs(solver):
    apart = declared(3, pm.sum_squares, lambda x: pm.norm(x) <= 1, lambda x: x.sum() >= 2)
    assert pm.solve(apart, solver, strict=False).conflict == pytest.approx({"a": -1, "b": 3**-0.5}, rel=1e-5)
    steep = declared(3, lambda x: pm.norm(x) - 2 * x[0])
    ray = pm.solve(steep, solver, strict=False).ray(steep.x)
    assert np.linalg.norm(ray) < 2 * ray[0]


@pytest.mark.parametrize("word", ["infeasible", "unbounded"])
def test_a_backends_word_and_its_false_ray_prove_nothing(word, plugin):
    model = pm.quadratic_program(np.eye(2), [1, 1], A=[[1, 1]], lower=1, ub=3)
    name = plugin(lambda *_: pm.Answer(status=word, dual_ray=[1], primal_ray=[-1, 1]))
    result = pm.solve(model, name, strict=False)
    assert (result.status, result.certified) == ("failed", False)
    assert f"takes the model for {word}" in result.message


FEASIBLE = {
    "tiny entries": (
        {"q": [0, 1], "A": [[1, 1e-10], [1e-10, 1]], "lower": [1, 0], "lb": 0, "ub": [0.5, np.inf]},
        5e9,
    ),
    "a side of 1e20": ({"q": [1, 2], "A": [[1, 1]], "lower": 1e20, "lb": 0}, 1e20),
    "the largest float": (
        {"q": [-1, -1], "A": [[1, 2], [3, 1]], "upper": [4, 6], "lb": -1.79e308, "ub": 1.79e308},
        -2.8,
    ),
    "an entry of 1e-50": (
        {"q": [-1, -1, -1], "A": [[1, 2, 1e-50], [3, 1, 1e-50]], "upper": [4, 6], "lb": 0, "ub": 5},
        -7.8,
    ),
}


@each_solver
@pytest.mark.parametrize("kind", FEASIBLE)
def test_extreme_numbers_are_not_taken_for_a_contradiction(solver, kind):
    lp, optimum = FEASIBLE[kind]
    assert pm.solve(pm.quadratic_program(None, **lp), solver).objective == pytest.approx(optimum)


def test_no_ray_starts_where_the_objective_is_infinite():
    model = declared(2, lambda x: -x[0] - pm.log(x[1]), lambda x: x[1] <= 0)
    assert not pm.solve(model, strict=False).certified


AWKWARD = {
    "the tip of a cone": ((lambda x: 10 * pm.norm(x) - x[0],), 0),
    "a weight of zero on a logarithm": (
        (lambda x: -np.array([0, 1, 1]) @ pm.log(x), lambda x: x.sum() <= 1),
        np.log(4),
    ),
    "a huge ball": ((lambda x: x[0], lambda x: pm.sum_squares(x) <= 1e12), -1e6),
    "a steep exponential": (
        (lambda x: x[0] + x[2] ** 2, lambda x: pm.exp(x[1]) <= x[0], lambda x: x[1] >= 20),
        np.exp(20),
    ),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_auto_certifies_an_awkward_optimum(kind):
    parts, optimum = AWKWARD[kind]
    assert pm.solve(declared(3, *parts)).objective == pytest.approx(optimum, rel=1e-5, abs=1e-9)


def test_a_conflict_names_only_what_the_model_declares():
    m = pyo.ConcreteModel()
    m.x = pm.variables(300, bounds=(0, 1))
    m.stock = pm.VectorConstraint(np.cumsum(pm.array(m.x))[-1:] >= 301)  # The sum gets auxiliary rows.
    m.objective = pm.Objective(expr=pm.total(m.x))
    expected = {"stock[0]": 1} | {f"x[{j}].ub": -1 for j in range(300)}
    assert pm.solve(m, strict=False).conflict == pytest.approx(expected)


@pytest.mark.parametrize(
    "row",
    [lambda w: pm.log(w).sum() >= 1, lambda w: (1 / w).sum() <= 1, lambda w: pm.log_det(np.diag(w)) >= 1],
)
def test_a_conflict_with_an_atom_that_has_no_value_at_the_origin(row):
    m = pyo.ConcreteModel()
    m.w = pm.variables(3)
    w = pm.array(m.w)
    m.much, m.little = pyo.Constraint(expr=row(w)), pyo.Constraint(expr=w.sum() <= 1)
    m.objective = pm.Objective(expr=w.sum())
    assert pm.solve(m, strict=False).conflict.keys() >= {"much", "little"}
