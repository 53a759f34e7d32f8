"""What a norm or an absolute value sets to zero is exactly zero, on any backend."""

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from tests.reference import SOLVERS

TARGET = np.array([3.0, 0.2, -0.4, 0.1, -2.0, 0.3])


def nearest(penalty, solver):
    model = pyo.ConcreteModel()
    model.x = pm.variables((3, 2))
    x = pm.vector(model.x)
    model.objective = pm.Objective(expr=pm.sum_squares(x - TARGET) / 2 + penalty(x, pm.matrix(model.x)))
    return pm.solve(model, solver).value(x)


@pytest.mark.parametrize("solver", [*SOLVERS, "clarabel"])
def test_entries_and_differences(solver):
    assert (nearest(lambda x, _: pm.norm(x, 1) / 2, solver) == 0).tolist() == (np.abs(TARGET) < 0.5).tolist()
    assert (np.diff(nearest(lambda x, _: abs(pm.diff(x)).sum() / 2, solver)) == 0).tolist() == [0, 0, 1, 0, 0]


@pytest.mark.parametrize("solver", ["auto", "numpy", "clarabel"])
def test_groups(solver):
    assert (nearest(lambda _, rows: pm.norm(rows, axis=1).sum(), solver) == 0).tolist() == [0, 0, 1, 1, 0, 0]


def test_a_small_entry_that_the_optimum_needs_stays():
    assert nearest(lambda x, _: (0.1 - 8e-6) * pm.norm(x, 1), "clarabel")[3] == pytest.approx(8e-6, rel=0.2)
