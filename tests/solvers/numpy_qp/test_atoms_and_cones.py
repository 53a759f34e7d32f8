"""Nested smooth atoms, cones and proximal maps on the ``numpy`` backend itself, each against CVXPY."""

import numpy as np
import pytest

import pu_models as pm
from pu_solvers.numpy_qp import NumpyBackend
from pu_solvers.numpy_qp.interior import InteriorPoint
from tests import twins
from tests.literature import MODELS
from tests.random_models import ATOMS, OF_MATRIX, random_model

WITH_OTHER_CONES = {*OF_MATRIX, "nuclear norm", "spectral norm", "3-norm"}
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(300, 8)), RNG.normal(size=300)


def agrees(declare, capsys):
    """The progress lines of a solve that needs no second try."""
    result = pm.solve(twins.ours(declare), "numpy", verbose=True)
    lines = capsys.readouterr().out
    assert result.objective == pytest.approx(twins.theirs(declare).value, rel=1e-5, abs=1e-6)
    assert "refinement" not in lines
    assert "Newton step" not in lines
    return lines


@pytest.mark.parametrize("seed", range(0, 72, 3))
def test_a_random_model_is_solved_in_one_run(seed, capsys):
    agrees(random_model(seed, tuple(name for name in ATOMS if name not in WITH_OTHER_CONES)), capsys)


@pytest.mark.parametrize(
    "name", ["graphical_lasso", "matrix_completion", "metric_learning", "e_optimal_design", "slope"]
)
def test_a_proximal_map_needs_no_graph(name, capsys):
    assert "interior" not in agrees(MODELS[name], capsys)


def chain(f):
    w, r = f.variable(8), f.variable(300)
    return f.sum(r - X @ w) + f.norm(w, 1), r[1:] >= f.logaddexp(r[:-1], X[1:] @ w), r[0] >= X[0] @ w


def two_scores_in_a_row(f):
    w, v = f.variable(8), f.variable(8)
    return [f.sum(f.softplus(f.maximum(X @ w - Y, X[::-1] @ v + Y))) + f.sum_squares(w) + f.sum_squares(v)]


def wide_cone(f):
    w = f.variable(300)
    return f.norm(w, 1), f.norm(X.T @ w - Y[:8]) <= 0.5


def long_sum(f):
    w = f.variable(8)
    return f.sum(f.softplus(X @ w + Y)), f.sum(f.exp(X[::-1] @ w - Y)) <= np.exp(-Y).sum()


def margins(f):
    plan = f.variable((50, 50))
    return -f.sum(f.entropy(plan) + f.times(X[:50] @ X[50:100].T, plan) / 4), *(
        f.sum(plan, axis=k) == 1 for k in (0, 1)
    )


@pytest.mark.parametrize("declare", [chain, two_scores_in_a_row, wide_cone, long_sum, margins])
def test_each_structure_is_reduced_to_its_border(declare, capsys, monkeypatch):
    monkeypatch.setattr(NumpyBackend, "solve", InteriorPoint.solve)
    lines = agrees(declare, capsys)
    assert "interior, reduced" in lines
    assert lines.count("interior") < 40


@pytest.mark.parametrize("start", [0.0, 1e-12, 1e6])
def test_infinite_curvature_at_a_point_does_not_hold_a_start(start):
    def declare(f):
        return [f.sum(f.abs(X @ f.variable(8) - Y * (Y > 0)) ** 1.5)]

    model = twins.ours(declare)
    for entry in model.x0.values():
        entry.set_value(start)
    assert pm.solve(model, "numpy", start="values").objective == pytest.approx(
        twins.theirs(declare).value, rel=1e-6
    )


def test_a_control_loop_follows_its_state_and_its_changed_matrix():
    def declare(f, state, gain):
        x, u = f.variable(11), f.variable(10, bounds=(-1, 1))
        return (
            f.sum_squares(x) + f.sum_squares(u),
            x[0] == f.param(state),
            x[1:] == f.param(gain) * x[:-1] + u,
        )

    model = twins.ours(lambda f: declare(f, 0.0, 1.0))
    for state, gain in [(5.0, 1.0), (-3.0, 1.0), (-3.0, 1.1), (0.2, 1.1)]:
        model.p0.set_value(state)
        model.p1.set_value(gain)
        expected = twins.theirs(lambda f, s=state, g=gain: declare(f, s, g)).value
        assert pm.solve(model, "numpy").objective == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("solver", ["numpy", "highs"])
def test_a_users_loss_may_have_infinite_curvature_where_the_solve_starts(solver):
    loss = pm.SmoothLoss(
        lambda z: abs(z) ** 1.5, lambda z: 1.5 * np.sign(z) * abs(z) ** 0.5, lambda z: 0.75 * abs(z) ** -0.5
    )

    def bridge(f, penalty):
        w = f.variable(8)
        return [f.sum_squares(X @ w - Y) + 10 * f.sum(penalty(w))]

    expected = twins.theirs(lambda f: bridge(f, lambda w: f.abs(w) ** 1.5)).value
    assert pm.solve(twins.ours(lambda f: bridge(f, loss)), solver).objective == pytest.approx(
        expected, rel=1e-6
    )
