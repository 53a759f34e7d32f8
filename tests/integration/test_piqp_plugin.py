"""The example plugin, found only through the entry point of its own distribution."""

from importlib.metadata import entry_points

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from pu_models.backend.registry import backend_class
from pu_models.verification import check_backend
from tests.catalogue import FORMULATIONS

pytest.importorskip("pu_piqp", reason="pip install ./examples/pu-piqp")


def test_the_plugin_is_found_by_the_entry_point_of_its_own_distribution():
    assert entry_points(group="pu_models.solvers")["piqp"].dist.name == "pu-piqp"
    assert "piqp" in pm.available_solvers()
    assert backend_class("piqp").__module__ == "pu_piqp"  # and not the bridge of that name


def test_the_plugin_passes_the_kit_and_skips_only_what_a_qp_solver_must():
    report = check_backend("piqp")
    assert report.passed, report
    skipped = {check.id for check in report.skipped if "integer" not in check.id and "cone" not in check.id}
    assert skipped == {"smooth-loss", "piecewise-loss", "nonlinear", "iteration-limit"}


@pytest.mark.parametrize("name", FORMULATIONS)
def test_each_formulation_has_on_the_plugin_the_optimum_that_highs_finds(name):
    result = pm.solve(FORMULATIONS[name](), "piqp")
    assert (result.solver, result.certificate.ok) == ("piqp", True)
    assert result.objective == pytest.approx(pm.solve(FORMULATIONS[name](), "highs").objective, rel=1e-6)


def test_pyomo_knows_the_plugin_by_name():
    model = pm.quadratic_program(np.eye(1), [-3], ub=[2])
    pyo.SolverFactory("pu.piqp").solve(model)
    assert model.x[0].value == pytest.approx(2)
