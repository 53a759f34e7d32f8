"""A model in stock components."""

import highspy
import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from tests.catalogue import FORMULATIONS, X, Y


def piecewise():
    m = pyo.ConcreteModel()
    m.W, m.part, m.lam = pm.variables((4, 2)), pyo.Block(["a"]), pyo.Param(mutable=True, initialize=0.1)
    m.part["a"].b, m.n, m.held = pyo.Var(bounds=(-1, 1)), pyo.Var(domain=pyo.Integers), pyo.Var()
    m.held.fix(0.25)
    W = pm.matrix(m.W)
    errors = abs(X @ W + m.part["a"].b - np.c_[Y, X[:, 1] ** 2]).sum(axis=1)
    m.caps = pm.VectorConstraint(W.max(axis=1) <= m.held)
    m.caps[1].deactivate()
    m.ball = pyo.Constraint(expr=pm.norm(W[:, 0], np.inf) <= m.n / 7)
    m.gain = pm.Objective(expr=3 - pm.sum_largest(errors, 5) - m.lam * m.n, sense=pyo.maximize)
    return m


@pytest.mark.parametrize("suffix", ["lp", "mps"])
def test_a_file_holds_the_same_problem(suffix, tmp_path):
    path = str(tmp_path / f"model.{suffix}")
    pm.reformulate(piecewise()).model.write(path, io_options={"symbolic_solver_labels": True})
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(path)
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(pm.solve(piecewise()).objective, rel=1e-4)


def test_components_are_stock_and_keep_their_names_and_only_restore_touches_the_original():
    stock = pm.reformulate(m := piecewise())
    assert all(type(each).__module__.startswith("pyomo.") for each in stock.model.component_objects())
    assert (list(stock.model.caps), list(stock.model.W)) == ([0, 2, 3], list(m.W))
    pyo.SolverFactory("highs").solve(stock.model)
    assert m.n.value is None
    stock.restore()
    assert pyo.value(m.gain) == pytest.approx(pyo.value(stock.model.gain))
    assert pm.certify(m).ok


def test_multipliers_are_restored_and_an_unsolved_model_is_named():
    model = pm.quadratic_program(None, [-3, -2], A=[[1, 1], [1, 0]], upper=[4, 3], lb=[0, 0])
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    stock = pm.reformulate(model)
    with pytest.raises(pm.ModelError, match="no solution yet"):
        stock.restore()
    pyo.SolverFactory("highs").solve(stock.model)
    stock.restore()
    assert [model.dual[row] for row in model.rows.values()] == pytest.approx([-2, -1])


@pytest.mark.parametrize("name", ["pu_logistic", "pu_model", "weighted_ramp", "psvm_dual", "warm_start_svm"])
def test_the_objective_is_the_same_at_the_solution_and_an_nl_file_holds_it(name, tmp_path):
    result = pm.solve(model := FORMULATIONS[name]())
    stock = pm.reformulate(model).model
    stock.write(str(tmp_path / "model.nl"))
    for variable in stock.component_objects(pyo.Var):
        if variable is not stock.slack_variables:
            variable.fix()
    least = pm.solve(stock).objective if len(stock.slack_variables) else pyo.value(stock.objective)
    assert least == pytest.approx(result.objective, rel=1e-5)


def test_a_norm_becomes_a_quadratic_constraint_of_an_lp_file(tmp_path):
    model = pm.quadratic_program(None, [3, 4])
    model.ball = pyo.Constraint(expr=pm.norm(pm.vector(model.x)) <= 1)
    pm.reformulate(model).model.write(str(path := tmp_path / "model.lp"))
    assert path.read_text().count("^ 2") == 3


def test_a_loss_without_a_formula_is_named():
    model = pm.quadratic_program([[1]], [1])
    model.objective.set_value(pm.sum_loss(pm.SmoothLoss(np.exp, np.exp, np.exp), model.x))
    with pytest.raises(pm.ModelError, match=r"'objective'.*expression="):
        pm.reformulate(model)


def test_pyomo_knows_the_transformation():
    transformation, best = pyo.TransformationFactory("pu.reformulate"), pm.solve(piecewise()).objective
    pyo.SolverFactory("highs").solve(stock := transformation.create_using(m := piecewise()))
    stock.restore()
    assert pyo.value(m.gain) == pytest.approx(best, rel=1e-4)
    transformation.apply_to(m := piecewise())
    pyo.SolverFactory("highs").solve(m)
    assert pyo.value(m.gain.expr) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize(
    "cost",
    [
        lambda z: pm.softplus(z).sum(),
        lambda z: (abs(z) ** 1.5).sum() + pm.norm(z),
        lambda z: pm.maximum(pm.softplus(z), pm.exp(-z)).sum(),
        lambda z: 2 * pm.pos(z).sum() - pm.huber(z, 0.5).sum() / 8,
        lambda z: -pm.pos(abs(z) - 1).sum() / 8,
    ],
)
def test_our_own_solve_takes_the_reformulated_model(cost):
    m = pyo.ConcreteModel()
    m.x = pm.variables(2)
    x = pm.vector(m.x)
    m.objective = pm.Objective(
        expr=cost(np.array([[1.0, 2], [3, -1], [0, 1]]) @ x - 1) + 4 * pm.sum_squares(x - 1)
    )
    stock = pm.reformulate(m).model.clone()
    assert pm.solve(stock).objective == pytest.approx(pm.solve(m).objective, rel=1e-5)
