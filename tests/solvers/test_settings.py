"""Each solver keeps its limits, its settings and its start, and survives odd numbers."""

import threading

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.contrib import appsi
from pyomo.contrib.solver.common.factory import SolverFactory as NewFactory

import pu_models as pm
from pu_models.backend import clock
from pu_models.modeling.compiler import compile_model
from pu_models.verification.conformance.planting import market_split, nearly_tied
from pu_solvers.highs import HighsBackend
from tests.catalogue import FORMULATIONS
from tests.solvers.test_bridges import lp, ready

OBJECTS = {
    "old, of APPSI": lambda: pyo.SolverFactory("appsi_highs"),
    "old, of the new": lambda: pyo.SolverFactory("highs"),
    "APPSI": appsi.solvers.Highs,
    "new": lambda: NewFactory("highs"),
}
SEARCHERS = ["highs", *(f"pyomo:{name}" for name in ("highs", "glpk", "cbc", "scip", "cplex", "gurobi"))]
TIED, HARD = nearly_tied(np.random.default_rng(2), 12), market_split(np.random.default_rng(0), 50)


def binary(case):
    model = pm.quadratic_program(None, case.q, A=case.A, lower=case.lower, upper=case.upper)
    for entry in model.x.values():
        entry.domain = pyo.Binary
    return model


@pytest.mark.parametrize("kind", OBJECTS)
def test_an_object_of_each_interface_gets_our_gap_or_keeps_its_own_and_is_left_as_it_was(kind):
    solver, best = OBJECTS[kind](), TIED.objective(TIED.x)
    result = pm.solve(binary(TIED), solver)
    assert (result.solver, result.objective) == ("pyomo:highs", pytest.approx(best, rel=1e-6))
    solver.config["mip_gap" if "APPSI" in kind else "rel_gap"] = 0.2
    before = solver.config.value()
    result = pm.solve(binary(TIED), solver, time_limit=60)
    assert result.status == "integer_optimal"
    assert result.objective - result.objective_bound > 1e-5 * abs(best)
    assert solver.config.value() == before


@pytest.mark.parametrize("kind", OBJECTS)
def test_an_objects_own_time_limit_holds(kind):
    solver = OBJECTS[kind]()
    solver.config.time_limit = 0.01
    assert pm.solve(binary(HARD), solver, strict=False).status == "limit"


@pytest.mark.parametrize("name", SEARCHERS)
def test_a_search_closes_the_gap_from_a_start_and_says_when_time_is_up(name):
    rough = pm.solve(model := binary(TIED), ready(name), tol=0.1)
    assert rough.objective_bound <= TIED.objective(TIED.x) <= rough.objective
    assert pm.solve(model, name, start=rough).objective == pytest.approx(TIED.objective(TIED.x), rel=1e-6)
    result = pm.solve(binary(HARD), name, time_limit=0.1, strict=False)
    assert result.status == "limit"
    assert "the time limit was reached" in result.message


@pytest.mark.parametrize("name", ["highs", "pyomo:appsi_highs"])
def test_a_search_that_is_given_the_hidden_solution_has_nothing_left_to_do(name):
    model = binary(HARD)
    for entry, value in zip(model.x.values(), HARD.x, strict=True):
        entry.value = value
    assert pm.solve(model, name, start="values", time_limit=20).status == "integer_optimal"


@pytest.mark.parametrize(
    ("name", "option"),
    [("daqp", "iter_limit"), ("qpalm", "max_iter"), ("proxqp", "max_iter"), ("ecos", "max_iters")],
)
def test_a_native_limit_is_a_limit_only_if_it_is_reached(name, option):
    model = FORMULATIONS["pu_double_hinge"]()
    assert pm.solve(model, ready(name), options={option: 2}, strict=False).status == "limit"
    impossible = pm.quadratic_program(np.eye(2), [0, 0], A=[[1, 1]], lower=3, ub=1)
    assert pm.solve(impossible, name, options={option: 500}, strict=False).status == "infeasible"


def test_scs_takes_all_cones_at_once_and_gains_from_a_start():
    model = pyo.ConcreteModel()
    model.x = pm.variables(9)
    x, target = pm.vector(model.x), np.random.default_rng(0).normal(size=9)
    square = x.reshape((3, 3))
    model.cap = pyo.Constraint(expr=pm.logsumexp(x) <= 2)
    model.cost = pm.Objective(expr=pm.norm(x, 3) + 2 * pm.norm(x - target) + pm.lambda_max(square + square.T))
    cold = pm.solve(model, ready("scs"))
    assert cold.objective == pytest.approx(pm.solve(model, "clarabel").objective, rel=2e-6)
    cold = pm.solve(model := FORMULATIONS["quadratic_program"](), "scs")
    assert pm.solve(model, "scs", start=cold).iterations < cold.iterations


def test_native_work_that_overstays_is_left_behind_and_the_solve_ends_as_a_limit(plugin, monkeypatch):
    monkeypatch.setattr(clock, "_GRACE", 0.0)
    release = threading.Event()
    name = plugin(lambda problem, options: clock.Clock(options).run(release.wait))
    try:
        assert pm.solve(lp(), name, time_limit=0.1, strict=False).status == "limit"
    finally:
        release.set()


def test_highs_may_have_another_number_of_threads_in_each_solve():
    for name in ("pyomo:highs", "pyomo:appsi_highs", "highs"):
        for threads in (2, 1):
            assert pm.solve(lp(), name, options={"threads": threads}).status == "optimal"
    assert pyo.check_optimal_termination(pyo.SolverFactory("highs").solve(lp(), options={"threads": 2}))


def test_numbers_beyond_the_limits_of_highs_do_not_crash_it():
    random = np.random.default_rng(0)
    for _ in range(60):
        A, sides = (random.normal(size=s) * np.where(random.random(s) < 0.25, 1e300, 1) for s in ((4, 4), 4))
        model = pm.quadratic_program(None, random.normal(size=4), A=A, upper=sides, lb=-np.abs(sides))
        with np.errstate(all="ignore"):
            answer = HighsBackend().solve(compile_model(model)[0], pm.Options())
        assert np.abs(A).max() < 1e15 or "larger units" in answer.message
    model = pm.quadratic_program(None, [-3, -2], A=[[1e18, 1e18], [1, 0]], upper=[4e18, 3], lb=0)
    assert pm.solve(model, "highs").objective == pytest.approx(-11)


def test_ipopt_gives_up_soon_at_the_edge_of_a_logarithms_domain():
    model = pyo.ConcreteModel()
    model.x = pm.variables(2, bounds=(-3, 3))
    x = pm.vector(model.x)
    model.row = pyo.Constraint(expr=pyo.log(1 - 2 * model.x[1]) <= 1)
    model.cost = pm.Objective(expr=pm.huber(pm.softplus(x)).sum() + x[0] - x[1])
    result = pm.solve(model, ready("ipopt"), strict=False)
    assert result.status == "inaccurate"
    assert result.iterations < 500
