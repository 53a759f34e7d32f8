import pytest

import pu_models as pm
from pu_models.backend import registry
from pu_models.verification import check_backend

CRASHING = """
import os, signal
import pu_models as pm
from pu_solvers.numpy_qp import NumpyBackend

class Crashing(pm.Backend):
    def solve(self, problem, options):
        if options.start is not None:
            os.kill(os.getpid(), signal.SIGTERM)
        return NumpyBackend().solve(problem, options)
"""


@pytest.mark.parametrize("name", ["numpy", "highs", "ipopt", "lbfgs"])
def test_each_backend_of_ours_passes_the_kit(name):
    if name not in pm.available_solvers():
        pytest.skip(f"{name} is not installed")
    report = check_backend(name)
    assert report.passed, report
    assert len(report.skipped) < len(report.checks) / 2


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
    assert failure.id == "start"
    assert "crashed" in failure.message
    assert failure.input.problem().n_variables == 3
    assert (report.checks[-1].id, report.checks[-1].outcome) == ("declarations", "passed")


def test_a_plugin_that_cannot_be_imported_is_a_failure_in_the_report(plugins):
    (failure,) = check_backend("absent").failures
    assert failure.id == "load"
    assert "absent_plugin" in failure.message
