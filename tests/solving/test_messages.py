"""A message names the real cause."""

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm


def test_a_loss_with_a_wrong_curvature_is_named():
    model = pyo.ConcreteModel()
    model.x = pm.variables(2)
    loss = pm.SmoothLoss(np.cosh, np.sinh, lambda z: 1e6 * np.cosh(z))
    model.fit = pm.Objective(
        expr=pm.sum_loss(loss, np.array([[1, 2], [3, 4.0]]) @ pm.vector(model.x) - [1, 2])
    )
    with pytest.raises(pm.NotSolvedError, match="curvature of the loss in 'fit'"):
        pm.solve(model, time_limit=0.5)


def test_a_path_that_fails_names_the_value_and_keeps_the_earlier_results():
    model = pm.pu_double_hinge([[1.0]], [[0.0], [-1.0]], prior=0.5, lam=1)
    with pytest.raises(pm.NotSolvedError, match="At lam = 0: ") as raised:
        pm.solve_path(model, model.lam, [2, 1, 0, 3])
    assert raised.value.result.status == "unbounded"
    assert [result.status for result in raised.value.results] == ["optimal"] * 2
    assert model.lam.value == 1


@pytest.mark.parametrize("solver", ["auto", "numpy"])
def test_an_atom_that_no_solver_can_take_is_told_what_it_lacks(solver):
    class Quartic(pm.Atom):
        def value(self, z):
            return z**4

        def derivative(self, z):
            return 4 * z**3

        def curvature(self, z):
            return 12 * z**2

    model = pyo.ConcreteModel()
    model.x = pm.variables(2, bounds=(1, 2))
    model.objective = pm.Objective(expr=Quartic()(pm.vector(model.x)).sum())
    with pytest.raises(pm.BackendError, match=r"Give 'Quartic' a graph\(\).*smooth = True"):
        pm.solve(model, solver)
    Quartic.smooth = True
    assert pm.solve(model, solver).objective == pytest.approx(2)
