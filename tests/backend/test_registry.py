"""Finding backends, and surviving broken ones."""

import subprocess
import sys
from importlib.metadata import EntryPoint

import pytest

import pu_models as pm
from pu_models.backend import registry
from pu_models.cli.main import main


def fail(*arguments):
    raise ZeroDivisionError("a plugin's bug")


@pytest.fixture
def model():
    return pm.quadratic_program([[1]], [-1])


def test_importing_loads_no_heavy_library():
    heavy = "sklearn", "hypothesis", "highspy", "casadi", "dask", "pu_solvers", "pandas", "scipy.stats"
    code = f"import sys, pu_models; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_a_plugin_that_fails_to_import_takes_no_other_down(model, monkeypatch, capsys):
    broken = EntryPoint("broken", "no_such_module:Backend", "pu_models.solvers")
    monkeypatch.setitem(registry._entry_points(), "broken", broken)
    assert "broken" not in pm.available_solvers()
    assert pm.solve(model).solver == "numpy"
    with pytest.raises(pm.BackendError, match=r"'broken'.*no_such_module"):
        pm.solve(model, "broken")
    assert main(["solvers"]) == 0
    listing = capsys.readouterr().out
    assert "No module named 'no_such_module'" in listing
    assert "rows, quadratic, smooth_loss, nonlinear" in listing


@pytest.mark.parametrize("member", ["unavailable", "priority", "version", "__init__"])
def test_a_plugin_that_raises_takes_no_other_down(member, model, plugin):
    name = plugin(fail, **{member: classmethod(fail)})
    assert {"numpy", "highs"} <= set(pm.available_solvers())
    assert pm.solve(model).solver == "numpy"
    assert main(["solvers"]) == 0
    with pytest.raises((pm.BackendError, pm.NotSolvedError), match="a plugin's bug"):
        pm.solve(model, name)


def test_auto_takes_the_highest_priority_that_can_run(model, plugin):
    def solve(problem, options):
        return pm.Answer(status="optimal", x=[1])

    plugin(solve, "shy")
    plugin(
        solve,
        "absent",
        priority=classmethod(lambda *_: 1e4),
        unavailable=classmethod(lambda _: "Install it."),
    )
    plugin(solve, "linear", priority=classmethod(lambda *_: 1e4), accepts={"rows"})
    plugin(solve, "keen", priority=classmethod(lambda *_: 1e3))
    assert pm.solve(model).solver == "keen"


def test_without_the_extra_ipopt_says_how_to_install_it():
    code = """
import sys
sys.modules["casadi"] = None
import pyomo.environ as pyo, pu_models as pm
model = pm.quadratic_program([[1]], [-1])
model.c = pyo.Constraint(expr=pyo.exp(model.x[0]) <= 2)
for solver in ("ipopt", "auto"):
    try:
        pm.solve(model, solver)
    except pm.BackendError as error:
        print("[ipopt]" in str(error), "ipopt" in pm.available_solvers())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True False\n" * 2


def test_only_a_backend_class_can_be_registered():
    with pytest.raises(pm.BackendError, match="subclass"):
        pm.register_solver("mine", object())


def test_auto_goes_on_to_the_next_backend_after_a_crash(model, plugin):
    plugin(fail, "eager", priority=classmethod(lambda cls, problem: 1e9))
    plugin(fail, "undecided", priority=classmethod(lambda cls, problem: float("nan")))
    result = pm.solve(model)
    assert (result.solver, result.status) == ("numpy", "optimal")
    assert "'eager' had raised ZeroDivisionError" in result.message
    assert "undecided" not in result.message


def test_a_malformed_declaration_is_named(plugin):
    with pytest.raises(pm.BackendError, match=r"Mock\.accepts"):
        plugin(fail, accepts="rows")


def test_a_rust_panic_is_a_failed_solve(model, plugin):
    def panic(problem, options):
        raise type("PanicException", (BaseException,), {})("index out of bounds")

    result = pm.solve(model, plugin(panic), strict=False)
    assert result.status == "failed"
    assert "index out of bounds" in result.message
