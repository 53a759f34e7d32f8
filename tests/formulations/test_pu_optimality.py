"""The PU models on every backend, checked against the optimality conditions of the raw arrays."""

import numpy as np
import pyomo.environ as pyo
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import pu_models as pm
from tests.reference import PU_BUILDERS, SOLVERS, pu_data, pu_objective

problems = st.tuples(
    st.builds(pu_data, n_u=st.integers(5, 40), m=st.integers(1, 5), seed=st.integers(0, 10**6)),
    st.floats(0.05, 0.95),
    st.floats(-4, 1).map(lambda exponent: 10**exponent),
)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("loss", PU_BUILDERS)
@given(problem=problems)
@settings(max_examples=15)
def test_kkt_conditions_hold(loss, solver, problem):
    (phi_p, phi_u), prior, lam = problem
    model = PU_BUILDERS[loss](phi_p, phi_u, prior=prior, lam=lam)
    result = pm.solve(model, solver)
    alpha, b, n = result.value(model.alpha), result.value(model.b), len(phi_u)
    g = phi_u @ alpha + b
    if loss == "double_hinge":
        xi, half, full = result.value(model.xi), result.dual(model.half), result.dual(model.full)
        slacks, multipliers = np.r_[xi, xi - (1 + g) / 2, xi - g], np.r_[1 / n - half - full, half, full]
        assert min(slacks.min(), multipliers.min()) >= -1e-7
        assert abs(slacks @ multipliers) <= 1e-6
        slope = n * (half / 2 + full)
    else:
        slope = (1 + g) / 2 if loss == "squared" else expit(g)
    np.testing.assert_allclose(lam * alpha + slope @ phi_u / n, prior * phi_p.mean(axis=0), rtol=0, atol=1e-6)
    assert slope.mean() == pytest.approx(prior, abs=1e-6)
    assert result.objective == pytest.approx(pu_objective(loss, phi_p, phi_u, alpha, b, prior, lam), abs=1e-6)


def added_variable(model, k, size):
    block = pyo.Block(concrete=True)
    model.add_component(f"block_{len(list(model.component_objects()))}", block)
    block.t = pyo.Var(bounds=(0, None))
    block.above = pm.VectorConstraint(pm.vector(model.alpha) <= block.t)
    model.objective.expr += size * block.t * model.objective.sense


def added_row(model, k, size):
    name = f"row_{len(list(model.component_objects()))}"
    model.add_component(name, pyo.Constraint(expr=sum(model.alpha.values()) + model.b <= size - 0.5))


def row_off(model, k, size):
    if hasattr(model, "half"):
        model.half[k % len(model.half)].deactivate()


def flipped(model, k, size):
    model.objective.expr, model.objective.sense = -model.objective.expr, -model.objective.sense


EDITS = [
    added_variable,
    added_row,
    row_off,
    flipped,
    lambda model, k, size: model.alpha[k % len(model.alpha)].fix(size / 10, skip_validation=True),
    lambda model, k, size: model.alpha[k % len(model.alpha)].setub(size),
    lambda model, k, size: model.lam.set_value(size),
    lambda model, k, size: model.prior.set_value(size),
]


@pytest.mark.parametrize("loss", PU_BUILDERS)
@given(
    problem=problems,
    edits=st.lists(
        st.tuples(st.sampled_from(EDITS), st.integers(0, 99), st.floats(0.05, 0.95)), min_size=1, max_size=4
    ),
)
@settings(max_examples=12)
def test_backends_agree_before_and_after_edits(loss, problem, edits):
    (phi_p, phi_u), prior, lam = problem
    model = PU_BUILDERS[loss](phi_p, phi_u, prior=prior, lam=lam)
    for edit, k, size in [(lambda *_: None, 0, 0), *edits]:
        edit(model, k, size)
        objectives = [pm.solve(model, solver).objective for solver in SOLVERS]
        assert objectives == pytest.approx([pyo.value(model.objective)] * len(SOLVERS), rel=1e-6, abs=1e-6)
