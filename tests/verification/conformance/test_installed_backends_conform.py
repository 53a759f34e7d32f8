from dataclasses import replace

import pytest

import pu_models as pm
from pu_models.backend import registry
from pu_models.verification import Report, check_backend
from pu_models.verification.conformance.catalogue import ENTRIES
from pu_models.verification.conformance.running import run_check

CRASHING = """
import os, signal
import pu_models as pm
from pu_solvers.highs import HighsBackend

class Crashing(pm.Backend):
    accepts = {"rows", "integer"}

    def solve(self, problem, options):
        if len(problem.integers) == 2:
            os.kill(os.getpid(), signal.SIGTERM)
        return HighsBackend().solve(problem, options)
"""


@pytest.mark.parametrize("name", ["numpy", "highs", "clarabel", "ipopt", "lbfgs", "scs"])
def test_each_backend_of_ours_passes_the_kit(name):
    if name not in pm.available_solvers():
        pytest.skip(f"{name} is not installed")
    report = Report(name, tuple(run_check(registry.backend_class(name), entry) for entry in ENTRIES))
    assert report.passed, report
    assert len(report.skipped) < len(report.checks) / 2


@pytest.mark.parametrize("name", ["osqp", "piqp", "daqp", "pyomo:highs"])
def test_each_bridged_solver_passes_each_check_at_one_size(name):
    backend = registry._bridges()[name.split(":")[0]].load()(name)  # A plugin may have taken the name.
    if backend.unavailable():
        pytest.skip(f"{name} is not installed")
    checks = [run_check(backend, replace(entry, sizes=[min(entry.sizes[-1], 8)])) for entry in ENTRIES]
    assert Report(name, tuple(checks)).passed, Report(name, tuple(checks))
    assert sum(check.outcome == "passed" for check in checks) > 25


def test_the_lp_on_which_osqp_stalls_ends_right_or_inaccurate():
    pytest.importorskip("osqp")
    case = list(next(entry for entry in ENTRIES if entry.id == "linear").cases())[13]
    model = pm.quadratic_program(
        None, case.q, A=case.A, lower=case.lower, upper=case.upper, lb=case.lb, ub=case.ub
    )
    result = pm.solve(model, "osqp", strict=False)
    right = result.objective == pytest.approx(case.objective(case.x), rel=1e-6)
    assert result.status == "inaccurate" or (result.status == "optimal" and right)


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    metadata = tmp_path / "faulty-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        "[pu_models.solvers]\ncrashing = crashing_plugin:Crashing\nabsent = absent_plugin:Backend\n"
    )
    (tmp_path / "crashing_plugin.py").write_text(CRASHING)
    monkeypatch.syspath_prepend(tmp_path)
    registry._entry_points.cache_clear()
    yield
    registry._entry_points.cache_clear()


def test_a_plugin_that_ends_its_process_fails_that_check_and_the_others_still_run(plugins):
    report = check_backend("crashing")
    (failure,) = report.failures
    assert failure.id == "integer"
    assert "crashed" in failure.message
    assert failure.input.problem().n_variables == 3
    assert (report.checks[-1].id, report.checks[-1].outcome) == ("declarations", "passed")


def test_a_plugin_that_cannot_be_imported_is_a_failure_in_the_report(plugins):
    (failure,) = check_backend("absent").failures
    assert failure.id == "load"
    assert "absent_plugin" in failure.message
