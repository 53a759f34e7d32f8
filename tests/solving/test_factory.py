"""``SolverFactory("pu.…")`` has the manners of a stock solver."""

import pickle

import numpy as np
import pyomo.environ as pyo
import pytest


@pytest.mark.parametrize("load", [True, False])
def test_it_fills_what_pyomos_own_highs_does(load):
    def solved(solver, load):
        m = pyo.ConcreteModel()
        m.x, m.y, m.unused = pyo.Var(bounds=(1, 2)), pyo.Var(), pyo.Var(initialize=7)
        m.cap, m.floor = pyo.Constraint(expr=m.x + m.y <= 5), pyo.Constraint(expr=m.y >= -1)
        m.objective = pyo.Objective(expr=3 * m.x + m.y, sense=pyo.maximize)
        for name in ("dual", "rc", "slack"):
            m.add_component(name, pyo.Suffix(direction=pyo.Suffix.IMPORT))
        results = solver.solve(m, load_solutions=load)
        if not load:
            assert m.x.value is None
            m.solutions.load_from(results)
        numbers = [m.x.value, m.dual[m.cap], m.rc[m.x], len(m.slack)]
        return [*numbers, results.problem.lower_bound], (m.x.stale, m.unused.stale, results.problem.sense)

    numbers, flags = solved(pickle.loads(pickle.dumps(pyo.SolverFactory("pu.highs"))), load)
    expected = solved(pyo.SolverFactory("appsi_highs"), True)
    assert (numbers, flags) == (pytest.approx(expected[0], abs=1e-7), expected[1])


def test_a_slack_is_the_side_less_the_body():
    m = pyo.ConcreteModel()
    m.x, m.slack = pyo.Var(bounds=(1, 2)), pyo.Suffix(direction=pyo.Suffix.IMPORT)
    m.cap, m.floor = pyo.Constraint(expr=m.x <= 5), pyo.Constraint(expr=m.x >= -1)
    m.objective = pyo.Objective(expr=m.x)
    pyo.SolverFactory("pu.highs").solve(m)
    assert [m.slack[m.cap], m.slack[m.floor]] == pytest.approx([4, -2])


@pytest.mark.parametrize("sense", [pyo.minimize, pyo.maximize])
def test_a_local_optimum_bounds_the_best_value_from_one_side(sense):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(bounds=(-2, 2), initialize=1)
    m.objective = pyo.Objective(expr=int(sense) * (m.x**4 - 2 * m.x**2 + m.x / 2), sense=sense)
    problem = pyo.SolverFactory("pu.ipopt").solve(m).problem
    bounds = [problem.lower_bound, problem.upper_bound][:: int(sense)]
    assert bounds == [-int(sense) * np.inf, pytest.approx(pyo.value(m.objective))]


def test_options_survive_a_pickle():
    solver = pyo.SolverFactory("pu.ipopt")
    solver.set_options("max_iterations=3")
    assert dict(pickle.loads(pickle.dumps(solver)).options) == {"max_iterations": 3}
