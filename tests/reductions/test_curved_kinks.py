"""Newton steps along the kink between two smooth functions."""

import numpy as np
import pytest

import pu_models as pm


def test_steps_along_a_curved_kink_are_not_cut_short():
    rows = np.array(
        [[-46, -38, 8, 35, 24], [7, -156, -22, 30, 67], [139, 3, -60, -3, 133], [267, 20, 44, -72, 123]]
    )
    model = pm.pu_logistic(rows, rows[:1], prior=0.05, lam=0.01, nonnegative=True)
    result = pm.solve(model, "numpy")
    assert len(result.history) < 20
    assert result.objective == pytest.approx(pm.solve(model, "clarabel").objective, abs=1e-6)


@pytest.mark.parametrize("seed", [0, 3])
def test_a_kink_is_followed_where_the_losses_have_nearly_vanished(seed):
    positive, unlabelled = 1000 * np.random.default_rng(seed).normal(size=(2, 12, 7))
    model = pm.pu_logistic(positive + 500, unlabelled, prior=0.5, lam=0.01, nonnegative=True)
    result = pm.solve(model, "numpy")
    assert len(result.history) < 40
    assert 0 < result.objective < 1e-6
