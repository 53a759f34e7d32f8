"""Only the certificate makes an answer optimal."""

from dataclasses import replace

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from pu_models.certificate import units
from pu_solvers.numpy_qp import NumpyBackend
from tests.reference import labelled_data, pu_data, state


def honest(problem, options):
    return NumpyBackend().solve(problem, options)


def with_answer(change):
    return lambda problem, options: replace(answer := honest(problem, options), **change(answer))


def with_problem(change):
    return lambda problem, options: honest(replace(problem, **change(problem)), options)


def only_once(solve):
    answers = [solve]
    return lambda problem, options: answers.pop()(problem, options) if answers else pm.Answer(status="failed")


SPOILED = {
    "zeros": with_answer(lambda a: {"x": 0 * a.x, "row_duals": 0 * a.row_duals}),
    "NaN point": with_answer(lambda a: {"x": np.r_[a.x[:-1], np.nan]}),
    "NaN multipliers": with_answer(lambda a: {"row_duals": np.nan * a.row_duals}),
    "huge": with_answer(lambda a: {"x": a.x + 1e200}),
    "flipped multipliers": with_answer(lambda a: {"row_duals": -a.row_duals}),
    "no multipliers": with_answer(lambda a: {"row_duals": None}),
    "slacks too high": with_answer(lambda a: {"x": a.x + 1e-4 * (np.arange(len(a.x)) > 5)}),
    "slacks too low": with_answer(lambda a: {"x": a.x - 1e-4 * (np.arange(len(a.x)) > 5)}),
    "short": with_answer(lambda a: {"x": a.x[:-1]}),
    "no point": with_answer(lambda a: {"x": None}),
    "another lam": with_problem(lambda p: {"quadratic": 1.02 * p.quadratic}),
    "another prior": with_problem(lambda p: {"linear": np.where(p.linear < 0, 1.001, 1) * p.linear}),
    "another side": with_problem(
        lambda p: {"rows": (replace(p.rows[0], lower=p.rows[0].lower + 1e-3), p.rows[1])}
    ),
}


@pytest.mark.parametrize("n_u", [30, 3000])
@pytest.mark.parametrize("large", [10**6, 0], ids=["all rows", "a sample of rows"])
@pytest.mark.parametrize("fault", SPOILED)
def test_a_spoiled_answer_is_never_optimal(fault, large, n_u, plugin, monkeypatch):
    """The backend stays spoiled in the model's own units, so that refinement cannot mend its answer."""
    monkeypatch.setattr(units, "_LARGE", large)
    model = pm.pu_double_hinge(*pu_data(n_u, m=5), prior=0.4, lam=1e-3)
    before = state(model)
    with pytest.raises(pm.NotSolvedError) as raised:
        pm.solve(model, plugin(only_once(SPOILED[fault])))
    assert raised.value.result.status in ("inaccurate", "failed")
    assert not raised.value.result.certified
    assert state(model) == before


@pytest.mark.parametrize("fault", ["slacks too high", "slacks too low", "another lam", "another side"])
def test_refinement_makes_a_backend_with_few_digits_exact(fault, plugin):
    model = pm.pu_double_hinge(*pu_data(30, m=5), prior=0.4, lam=1e-3)
    right = pm.solve(model, "highs").value(model.alpha)
    assert pm.solve(model, plugin(SPOILED[fault])).value(model.alpha) == pytest.approx(right, abs=1e-5)


def test_a_backend_without_multipliers_is_told_so(plugin):
    model = pm.pu_double_hinge(*pu_data(), prior=0.4, lam=1e-3)
    assert "no multipliers" in pm.solve(model, plugin(SPOILED["no multipliers"]), strict=False).message


@pytest.mark.parametrize("word", ["optimal", "limit", "failed"])
def test_a_right_answer_is_optimal_whatever_the_backend_says(word, plugin):
    model = pm.pu_double_hinge(*pu_data(), prior=0.4, lam=1e-3)
    assert pm.solve(model, plugin(with_answer(lambda a: {"status": word}))).status == "optimal"


@pytest.mark.parametrize(
    "build",
    [
        lambda X, y: pm.pu_logistic(X[y > 0], X, prior=0.4, lam=0.1),
        lambda X, y: pm.weighted_ramp(X, y, lam=0.1),
    ],
)
def test_a_reduction_does_not_hide_a_spoiled_backend(build, plugin):
    model = build(*labelled_data()[:2])
    assert pm.solve(model, plugin(honest)).certificate.ok
    stiffer = with_problem(lambda p: {"quadratic": 1e3 * p.quadratic})
    assert not pm.solve(model, plugin(stiffer), strict=False).certificate.ok


def test_residuals_match_their_formulas():
    model = pm.quadratic_program([[2]], [-2], A=[[4]], upper=2, constant=5)
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    model.x[0].value, model.dual[model.rows[0]] = 0.75, -0.1
    found = pm.certify(model)  # The row misses by 1, and every unit is 1.
    assert (found.ok, found.primal, found.worst) == (False, pytest.approx(1), "rows[0]")
    model.x[0].value, model.dual[model.rows[0]] = 0.25, -0.25
    found = pm.certify(model)  # The row's gap is 0.25·1, and z = −1.5 + 1 is worth z²/4. The size is 0.4375.
    assert (found.primal, found.dual, found.gap) == pytest.approx(np.array([0, 1, 5]) / 16 / 0.4375)


def test_a_large_constant_does_not_hide_a_gap():
    model = pm.quadratic_program([[0]], [1], lb=0, ub=1, constant=1e9)
    model.x[0].value = 0.5
    assert pm.certify(model).gap == pytest.approx(1)


@pytest.mark.parametrize("huge", [1e8, 1e12, 1e17])
def test_multipliers_that_cancel_hide_nothing(huge):
    model = pm.quadratic_program(np.eye(2), [0, 0], A=[[1, 1], [1, 1]], lower=2, upper=2)
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    model.x.set_values({0: 1.01, 1: 0.99})
    model.dual.update({model.rows[0]: 1 + huge, model.rows[1]: -huge})
    assert not pm.certify(model).ok


def least_deviations():
    X, _, _ = labelled_data(n=40)
    model = pyo.ConcreteModel()
    model.w = pyo.Var(range(2), bounds=(-0.01, None))
    model.objective = pm.Objective(
        expr=pm.sum_loss(
            pm.PiecewiseLinear([-1, 1], [0, 0]), X[:, :2] @ pm.vector(model.w) - X[:, 2] - X[:, 0] + X[:, 1]
        )
    )
    return model


def test_certify_recovers_the_multipliers_at_kinks():
    model = least_deviations()
    pm.solve(model)
    assert model.w[1].value == pytest.approx(-0.01)
    assert pm.certify(model).ok
    model.w[0].value += 1e-3
    assert not pm.certify(model).ok


def test_a_backend_may_take_piecewise_terms_itself(plugin):
    model = least_deviations()
    best = pm.solve(model).value(model.w)
    for x, status in ((best, "optimal"), (best + 0.01, "inaccurate")):
        name = plugin(
            lambda problem, options, x=x: pm.Answer(status="optimal", x=x), accepts={"piecewise_loss"}
        )
        assert pm.solve(model, name, strict=False).status == status


def test_certify_says_what_is_missing():
    model = pm.pu_double_hinge(*pu_data(), prior=0.4, lam=1e-3)
    with pytest.raises(pm.ModelError, match=r"alpha\[0\].*no value"):
        pm.certify(model)
    pm.solve(model)
    with pytest.warns(UserWarning, match="'dual' suffix"):
        assert not pm.certify(model).ok


def test_a_square_about_a_far_point_keeps_its_digits():
    model = pyo.ConcreteModel()
    model.w = pyo.Var(range(3))
    far, w = np.array([1234.567, -987.654, 321.1]), pm.vector(model.w)
    model.objective = pm.Objective(expr=pm.sum_squares(1e3 * (w - far)) + 0.123456789)
    assert pm.solve(model).objective == pytest.approx(0.123456789, abs=1e-9)
    model.w[0] = far[0] + 2e-6
    assert (pm.certify(model).ok, pm.certify(model).gap) == (False, pytest.approx(4e-6, rel=1e-3))


def test_a_point_far_along_a_valley_is_not_excused_by_its_own_rounding():
    """The valley's floor rises by 1e-16·t², which is 1 at the point, and no slope there shows it."""
    model = pm.quadratic_program([[1, -1], [-1, 1 + 2**-52]], [0, 0], constant=1)
    model.x[0].value = model.x[1].value = 2.0**27
    assert not pm.certify(model).ok
    model.x[0].value = model.x[1].value = 0
    assert pm.certify(model).ok
