"""The assertions for users' own models pass on right models, and name what is wrong in others."""

import re

import numpy as np
import pyomo.environ as pyo
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pu_models as pm
from pu_models.verification import assert_backends_agree, assert_kkt, assert_strong_duality, strategies
from pu_models.verification.kkt import residuals


def nearest(target=2.0, cap=1.0, sense=pyo.minimize):
    """The point under a cap that is nearest to a target. The optimum is ``±(target − cap)²``."""
    model = pyo.ConcreteModel()
    model.x = pyo.Var()
    model.cap = pyo.Constraint(expr=model.x <= cap)
    model.objective = pyo.Objective(expr=int(sense) * (model.x - target) ** 2, sense=sense)
    return model


def worst(model, result):
    return max(residuals(model, result), key=lambda residual: residual.relative)


@given(strategies.pu_data(), st.sampled_from([pm.pu_squared, pm.pu_logistic, pm.pu_double_hinge]))
def test_kkt_holds_on_an_edited_pu_model(data, builder):
    model = builder(**vars(data))
    model.budget = pyo.Constraint(expr=sum(model.alpha.values()) <= 0.5)
    assert assert_kkt(model).status == "optimal"


@given(strategies.hinge_data())
def test_kkt_holds_on_a_model_with_kinks(data):
    assert assert_kkt(pm.weighted_ramp(**vars(data))).status == "locally_optimal"


def test_kkt_holds_on_a_maximised_model():
    assert assert_kkt(nearest(sense=pyo.maximize)).objective == pytest.approx(-1, abs=1e-6)


def test_kkt_takes_a_loss_that_has_no_pyomo_expression():
    model = nearest()
    model.objective.expr += pm.sum_loss(pm.SmoothLoss(np.exp, np.exp, np.exp), pm.vector([model.x]))
    x = assert_kkt(model).value(model.x)
    assert 2 * (x - 2) + np.exp(x) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("sense", [pyo.minimize, pyo.maximize])
@pytest.mark.parametrize(
    ("spoil", "sentence"),
    [
        (lambda model: model.cap.set_value(model.x <= -9), "cap is 1.*outside"),
        (lambda model: model.cap.set_value(model.x <= 9), "cap is 1.*towards 9"),
        (lambda model: model.x.setlb(3), "x is 1.*outside"),
        (lambda model: model.cap.deactivate(), "x is 1.*towards inf"),
    ],
)
def test_each_broken_condition_is_named(spoil, sentence, sense):
    model = nearest(sense=sense)
    result = pm.solve(model)
    model.x.value = 1.0
    assert worst(model, result).relative < 1e-5
    spoil(model)
    assert worst(model, result).relative > 0.1
    assert re.search(sentence, worst(model, result).sentence)


def test_kkt_catches_an_answer_that_the_certificate_let_through(monkeypatch):
    solve = pm.solve

    def solve_without_the_cap(model, *arguments, **keywords):
        model.cap.set_value(model.x <= 5)
        result = solve(model, *arguments, **keywords)
        model.cap.set_value(model.x <= 1)
        return result

    monkeypatch.setattr(pm, "solve", solve_without_the_cap)
    with pytest.raises(AssertionError, match=r"cap is .*outside \[-inf, 1\]"):
        assert_kkt(nearest())


def test_a_failure_shows_the_shrunk_data_and_the_offending_row():
    @given(strategies.hinge_data())
    def every_sample_is_separable(data):
        model = pm.weighted_hinge(**vars(data))
        model.xi.setub(0)
        assert_kkt(model)

    with pytest.raises(AssertionError, match=r"infeasible.*No point meets 'margin\[[01]\]") as failure:
        every_sample_is_separable()
    notes = "\n".join(failure.value.__notes__)
    assert "HingeData(" in notes
    assert "weights=array([1., 1.])" in notes


def test_an_unbounded_model_fails():
    with pytest.raises(AssertionError, match="unbounded"):
        assert_kkt(pm.quadratic_program([[0]], [1]))


def test_backends_agree_and_those_that_cannot_take_the_model_are_left_out():
    results = assert_backends_agree(nearest())
    assert {"numpy", "highs", "ipopt"} <= set(results)
    assert "lbfgs" not in results


def test_a_disagreement_names_both_backends_and_a_variable(monkeypatch):
    solve = pm.solve

    def solve_another_model_on_highs(model, solver, **keywords):
        model.cap.set_value(model.x <= (0.999 if solver == "highs" else 1))
        return solve(model, solver, **keywords)

    monkeypatch.setattr(pm, "solve", solve_another_model_on_highs)
    with pytest.raises(AssertionError, match=r"on numpy, but 1.002.* on highs.*most in x"):
        assert_backends_agree(nearest(), ["numpy", "highs"])


@pytest.mark.parametrize(("solvers", "cause"), [("numpy", "two backends"), (["numpy", "lbfgs"], "cap")])
def test_agreement_is_never_asserted_of_one_backend(solvers, cause):
    with pytest.raises(pm.BackendError, match=cause):
        assert_backends_agree(nearest(), solvers)


@given(strategies.psvm_data().filter(lambda data: data.epsilon is None))
def test_a_negated_dual_is_recognised(data):
    primal = pm.psvm_primal(data.X, data.Z, data.y, C=data.C)
    results = assert_strong_duality(primal, pm.psvm_dual(data.K, data.y, C=data.C))
    assert results[0].objective >= -1e-6


def dual_of_nearest(curvature):
    model = pyo.ConcreteModel()
    model.price = pyo.Var(domain=pyo.NonNegativeReals)
    model.objective = pyo.Objective(expr=model.price - curvature * model.price**2, sense=pyo.maximize)
    return model


def test_a_maximised_dual_must_equal_the_primal():
    assert assert_strong_duality(nearest(), dual_of_nearest(1 / 4))[1].objective == pytest.approx(1, abs=1e-6)
    with pytest.raises(AssertionError, match=r"the dual's is 0\.[45].*on cap"):
        assert_strong_duality(nearest(), dual_of_nearest(1 / 2))


def test_variables_that_take_no_part_are_not_held_to_their_bounds():
    model = pm.quadratic_program([[2]], [-2])
    model.spare = pyo.Var(initialize=-3)
    model.spare.setlb(0)
    model.off = pyo.Block()
    model.off.z = pyo.Var(initialize=-5)
    model.off.z.setlb(0)
    model.off.deactivate()
    assert assert_kkt(model).objective == pytest.approx(-1)
