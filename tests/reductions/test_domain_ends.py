"""A smooth loss whose slope is finite at an end of its domain can have its optimum there."""

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm


def power(p):
    return pm.SmoothLoss(
        lambda z: z**p, lambda z: p * z ** (p - 1), lambda z: p * (p - 1) * z ** (p - 2), domain=(0, np.inf)
    )


@pytest.mark.parametrize("solver", ["numpy", "highs", "clarabel"])
@pytest.mark.parametrize("p", [1.5, 3])
def test_the_optimum_lies_at_the_end_of_the_domain(p, solver):
    model = pyo.ConcreteModel()
    model.x = pm.variables(2)
    x, target = (
        pm.vector(model.x),
        np.array([1 + p / 2, -2]),
    )  # The slope p·x^(p−1) + 2(x − target) is 0 at 1.
    model.objective = pm.Objective(expr=power(p)(x).sum() + pm.sum_squares(x - target))
    assert pm.solve(model, solver).value(model.x) == pytest.approx([1, 0], abs=1e-6)
