"""Other people's solvers, through qpsolvers and through Pyomo."""

import subprocess
import sys
from functools import cache

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from pu_models.backend import registry
from pu_models.cli.main import main
from tests.catalogue import FORMULATIONS, X, Y

QPSOLVERS = ["osqp", "piqp", "daqp"]


@pytest.fixture(autouse=True)
def without_the_example_plugin(monkeypatch):
    monkeypatch.delitem(registry._entry_points(), "piqp", raising=False)


def ready(name):
    if reason := registry.why_unavailable(name):
        pytest.skip(reason)
    return name


@cache
def optimum(formulation):
    return pm.solve(FORMULATIONS[formulation](), "numpy").objective


def qp():
    return pm.quadratic_program(np.eye(2), [0, 0], A=[[1, 1]], lower=2, ub=[0.5, None])


def lp():
    return pm.quadratic_program(None, [-3, -2], A=[[1, 1], [1, 0]], upper=[4, 3], lb=[0, 0])


@pytest.mark.parametrize("formulation", [name for name in FORMULATIONS if name != "weighted_ramp"])
@pytest.mark.parametrize("name", ["clarabel", "scs", *QPSOLVERS, "pyomo:highs"])
def test_each_convex_formulation_is_certified_in_silence(name, formulation, capfd):
    result = pm.solve(FORMULATIONS[formulation](), ready(name))
    assert (result.solver, result.status) == (name, "optimal")
    assert result.objective == pytest.approx(optimum(formulation), rel=2e-6)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "name", [f"pyomo:{name}" for name in ("highs", "appsi_highs", "glpk", "cbc", "gurobi", "scip_direct")]
)
def test_an_lp_has_its_multipliers_and_integers_their_bound(name):
    result = pm.solve(model := lp(), ready(name), time_limit=60)
    assert result.dual(model.rows) == pytest.approx([-2, -1])
    model.x[0].domain, model.x[0].ub = pyo.Integers, 2.5
    result = pm.solve(model, name)
    assert (result.status, result.objective) == ("integer_optimal", pytest.approx(-10))
    assert result.objective_bound == pytest.approx(-10)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("highs", {"ipm_optimality_tolerance": 1e-9}, {"ipm_optimality_tolerance": -1}),
        ("clarabel", {"max_iter": 50}, {"direct_solve_method": "magic"}),
        ("ipopt", {"mu_init": 0.01}, {"mu_init": "small"}),
        ("osqp", {"alpha": 1.5}, {"alpha": 7}),
        ("piqp", {"tau": 0.9}, {"tau": "large"}),
        ("scs", {"alpha": 1.2}, {"alpha": 7}),
        ("daqp", {"dual_tol": 1e-10}, {"dual_tol": "small"}),
        ("pyomo:highs", {"presolve": "off"}, {"presolve": "perhaps"}),
        ("pyomo:glpk", {"tmlim": 10}, {"tmlim": "long"}),
        ("pyomo:cbc", {"maxIterations": 100}, {"maxIterations": "many"}),
        ("pyomo:gurobi", {"Method": 1}, {"Method": "best"}),
    ],
)
def test_native_options_pass_and_a_rejected_one_is_named(name, good, bad):
    for options in (bad, {"no_such_thing": 1}):
        with pytest.raises(pm.BackendError, match=f"'{name}' rejects the option {next(iter(options))}="):
            pm.solve(model := lp(), ready(name), options=good | options)
        assert model.x[0].value is None
    assert pm.solve(model, name, options=good).objective == pytest.approx(-11)


@pytest.mark.parametrize(
    ("name", "option"),
    [("highs", "ipm_iteration_limit"), ("clarabel", "max_iter"), ("osqp", "max_iter"), ("scs", "max_iters")],
)
def test_a_native_limit_reaches_the_solver(name, option):
    result = pm.solve(FORMULATIONS["pu_double_hinge"](), ready(name), options={option: 1}, strict=False)
    assert (result.status, result.iterations) == ("limit", 1)


def test_a_solver_object_runs_with_its_own_options_and_keeps_them():
    solver = pyo.SolverFactory("highs", options={"ipm_iteration_limit": 1})
    assert pm.solve(FORMULATIONS["pu_double_hinge"](), solver, strict=False).status == "limit"
    result = pm.solve(qp(), solver, options={"ipm_iteration_limit": 99}, time_limit=60)
    assert (result.solver, result.objective) == ("pyomo:highs", pytest.approx(1.25))
    assert dict(solver.options.items()) == {"ipm_iteration_limit": 1}


class Borrowed:
    """A Pyomo solver that is one of ours underneath, and may keep its multipliers to itself."""

    name = "borrowed"

    def __init__(self, backend, multipliers=True):
        self.inner, self.multipliers, self.options = pyo.SolverFactory(f"pu.{backend}"), multipliers, {}

    def available(self, exception_flag):
        return True

    def solve(self, model, **keywords):
        if not self.multipliers:
            model.dual.direction = pyo.Suffix.EXPORT
        return self.inner.solve(model, tol=1e-8, **keywords)


@pytest.mark.parametrize("formulation", ["quadratic_program", "pu_double_hinge", "pu_model"])
def test_the_multipliers_that_a_pyomo_solver_leaves_out_are_found(formulation):
    result = pm.solve(FORMULATIONS[formulation](), Borrowed("highs", multipliers=False))
    assert result.objective == pytest.approx(optimum(formulation), rel=2e-6)


@pytest.mark.parametrize("multipliers", [True, False])
@pytest.mark.parametrize("kind", ["norm", "exponential", "nonlinear"])
def test_cones_and_nonlinear_rows_reach_a_pyomo_solver(kind, multipliers):
    model = pm.quadratic_program(X.T @ X, X.T @ Y)
    x, model.p = pm.vector(model.x), pyo.Param(mutable=True, initialize=0.1)
    rows = {"norm": pm.norm(x) <= 0.1, "exponential": pm.exp(-x).sum() <= 3.9}
    model.cap = pyo.Constraint(expr=rows.get(kind, pyo.exp(pm.sum_squares(x)) <= 1 + model.p))
    result = pm.solve(model.clone(), ready("ipopt") if kind == "nonlinear" else "clarabel")
    ready("ipopt")
    assert pm.solve(model, Borrowed("ipopt", multipliers)).objective == pytest.approx(
        result.objective, rel=1e-5
    )


def test_a_missing_solver_or_licence_is_one_clear_error(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "osqp", None)
    unknown = pyo.SolverFactory("no_such_thing")
    caplog.clear()  # of Pyomo's own warning
    absent, unlicensed = Borrowed("highs"), Borrowed("highs")
    absent.available = lambda exception_flag: False
    unlicensed.solve = lambda *_, **__: (_ for _ in ()).throw(OSError("Model too large for this license"))
    for solver, message in [
        ("osqp", "pip install .*osqp"),
        ("pyomo:no_such_thing", "Pyomo has no solver 'no_such_thing'"),
        (absent, "no program, or no licence"),
        (unknown, "no program, or no licence"),
        (unlicensed, "has no licence.*too large"),
        (3, "There is no solver 3"),
    ]:
        with pytest.raises(pm.BackendError, match=message):
            pm.solve(model := qp(), solver)
        assert model.x[0].value is None
    assert not caplog.records


def test_a_registration_wins_over_a_bridge(plugin):
    plugin(lambda problem, options: pm.Answer(status="failed", message="mine"), "osqp")
    assert "mine" in pm.solve(qp(), "osqp", strict=False).message


def test_listing_and_choosing_import_no_solver():
    code = """
import sys, pu_models as pm
from pu_models.cli.main import main
main(["solvers"]), pm.available_solvers(), pm.solve(pm.quadratic_program([[1]], [1]))
print({"qpsolvers", "osqp", "scs", "piqp", "daqp", "clarabel", "highspy", "gurobipy"} & set(sys.modules))
"""
    listing = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert listing.endswith("set()\n")
    assert "\npyomo:highs " in listing


def test_each_name_of_qpsolvers_is_known_and_listed(capsys):
    from pu_solvers.qpsolvers import SOLVERS

    assert set(SOLVERS) == set(registry._bridges()) - {"pyomo"}
    assert set(pytest.importorskip("qpsolvers").available_solvers) <= set(pm.available_solvers())
    main(["solvers"])
    listing = capsys.readouterr().out
    assert all(name in listing for name in SOLVERS)
