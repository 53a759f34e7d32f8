"""The example plugin, found only through the entry point of its own distribution."""

from importlib.metadata import entry_points

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from pu_models.verification import check_backend

pytest.importorskip("pu_piqp", reason="pip install ./examples/pu-piqp")

RANDOM = np.random.default_rng(0)
X, Z = RANDOM.normal(size=(30, 4)), RANDOM.normal(size=(4, 6))
Y = np.sign(X[:, 0] + RANDOM.normal(size=30))
PU = {"phi_p": X[Y > 0][:6], "phi_u": X, "prior": 0.4, "lam": 0.01}
WARM = {"X": X, "y": Y, "w0": np.ones(4), "lam": 0.5}

FORMULATIONS = {
    "pu_squared": lambda: pm.pu_squared(**PU),
    "pu_logistic": lambda: pm.pu_logistic(**PU),
    "pu_double_hinge": lambda: pm.pu_double_hinge(**PU),
    "pu_model": lambda: pm.pu_model(pm.PiecewiseLinear([-1, -0.5, 0], [0, 1, 0]), **PU),
    "weighted_hinge": lambda: pm.weighted_hinge(X, Y, lam=0.01),
    "weighted_ramp": lambda: pm.weighted_ramp(X, Y, lam=0.01),
    "ramp_step": lambda: pm.ramp_step(X, Y, -0.5 * (Y * X[:, 0] < -0.5), lam=0.01),
    "psvm_primal": lambda: pm.psvm_primal(X, Z, Y, C=0.05),
    "psvm_dual": lambda: pm.psvm_dual(X @ Z, Y, C=0.05),
    "psvm_selection_primal": lambda: pm.psvm_selection_primal(X, Z, Y, epsilon=2),
    "psvm_selection_dual": lambda: pm.psvm_selection_dual(X @ Z, Y, epsilon=2),
    "warm_start_svm": lambda: pm.warm_start_svm(**WARM),
    "warm_start_hinge": lambda: pm.warm_start_svm(**WARM, loss="hinge"),
    "warm_start_transform": lambda: pm.warm_start_transform(pm.warm_start_svm(**WARM)).model,
    "quadratic_program": lambda: pm.quadratic_program(X.T @ X, X.T @ Y, A=Z.T, upper=np.full(6, 0.1)),
}


def test_the_plugin_is_found_by_the_entry_point_of_its_own_distribution():
    assert entry_points(group="pu_models.solvers")["piqp"].dist.name == "pu-piqp"
    assert "piqp" in pm.available_solvers()


def test_the_plugin_passes_the_kit_and_skips_only_what_a_qp_solver_must():
    report = check_backend("piqp")
    assert report.passed, report
    skipped = [check.id for check in report.skipped]
    assert skipped == ["smooth-loss", "piecewise-loss", "nonlinear", "iteration-limit"]


@pytest.mark.parametrize("name", FORMULATIONS)
def test_each_formulation_has_on_the_plugin_the_optimum_that_highs_finds(name):
    result = pm.solve(FORMULATIONS[name](), "piqp")
    assert (result.solver, result.certificate.ok) == ("piqp", True)
    assert result.objective == pytest.approx(pm.solve(FORMULATIONS[name](), "highs").objective, rel=1e-6)


def test_pyomo_knows_the_plugin_by_name():
    model = pm.quadratic_program(np.eye(1), [-3], ub=[2])
    pyo.SolverFactory("pu.piqp").solve(model)
    assert model.x[0].value == pytest.approx(2)
