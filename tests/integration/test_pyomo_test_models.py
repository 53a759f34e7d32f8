"""The models by which Pyomo tests its own solver interfaces end on ``pu.auto`` as Pyomo expects."""

from unittest import TestCase

import pyomo.environ as pyo
import pytest
from pyomo.solvers.tests.models.base import all_models

import pu_models as pm

MODELS = [name for name in all_models() if name.startswith(("LP_", "QP_", "MILP_")) and "kernel" not in name]


@pytest.mark.parametrize("name", MODELS)
def test_the_model_ends_as_pyomo_expects(name):
    case = all_models(name)()
    case.generate_model([] if name.startswith("MILP") else ["dual", "rc", "slack"])
    case.warmstart_model()
    twin = all_models(name)()
    twin.generate_model()
    results = pyo.SolverFactory("pu.auto").solve(case.model, load_solutions=False)
    case.post_solve_test_validation(TestCase(), results)
    assert len(results.solution) == (not case.solve_should_fail)
    if not case.solve_should_fail:
        case.model.solutions.load_from(results)
        if name == "LP_compiled":  # Pyomo's interface to HiGHS cannot read a matrix constraint.
            twin = pm.reformulate(twin.model)
        pyo.SolverFactory("highs").solve(twin.model)
        ours, stock = (
            next(m.component_data_objects(pyo.Objective, active=True)) for m in (case.model, twin.model)
        )
        assert pyo.value(ours) == pytest.approx(pyo.value(stock), abs=1e-5)
