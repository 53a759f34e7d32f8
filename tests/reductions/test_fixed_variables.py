"""Many fixed variables reach a backend as constants, and come back in the point and in the proofs."""

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from pu_solvers.numpy_qp import NumpyBackend

RNG = np.random.default_rng(0)
X, SHIFTS = RNG.normal(size=(100, 3)), RNG.normal(size=100)


def declared(objective, *constraints):
    model = pyo.ConcreteModel()
    model.w, model.shifts = pm.variables(3), pyo.Var(range(100), bounds=lambda _, i: (SHIFTS[i],) * 2)
    w, shifts = pm.vector(model.w), pm.vector(model.shifts)
    model.objective = pm.Objective(expr=objective(w, shifts))
    for place, constraint in enumerate(constraints):
        model.add_component(f"rows{place}", pm.VectorConstraint(constraint(w, shifts)))
    return model


@pytest.fixture
def sizes(monkeypatch):
    """Of the problems that the backend gets."""
    seen, solve = [], NumpyBackend.solve
    monkeypatch.setattr(
        NumpyBackend, "solve", lambda *given: seen.append(given[1].n_variables) or solve(*given)
    )
    return seen


def test_the_optimum_and_the_multipliers_are_those_of_the_constants(sizes):
    def solved(pick):
        model = declared(
            lambda w, shifts: pm.sum_squares(X @ w - pick(shifts)) + pick(shifts).sum(),
            lambda w, shifts: X @ w + pick(shifts) / 10 >= -0.3,
        )
        result = pm.solve(model, "numpy")
        return result.objective, *result.value(model.w), *result.dual(model.rows0)

    found = solved(lambda shifts: shifts)
    assert set(sizes) == {3}
    assert np.any(found[4:])
    np.testing.assert_allclose(found, solved(lambda _: SHIFTS), atol=1e-5)


def test_a_conflict_with_the_fixed_values_is_proved():
    model = declared(lambda w, _: pm.sum_squares(w), lambda w, shifts: X @ w >= shifts)
    result = pm.solve(model, "numpy", strict=False)
    assert (result.status, result.certified) == ("infeasible", True)


def test_a_ray_leaves_the_fixed_variables_still():
    model = declared(lambda w, _: -w.sum(), lambda w, shifts: abs(X) @ w >= shifts)
    result = pm.solve(model, "numpy", strict=False)
    assert (result.status, result.certified) == ("unbounded", True)
    assert result.ray(model.w).sum() > 0
    assert not result.ray(model.shifts).any()
