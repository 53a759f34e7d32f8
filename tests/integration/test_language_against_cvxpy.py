"""Models from the literature, and random ones over all atoms, have the optima that CVXPY finds."""

import numpy as np
import pytest

import pu_models as pm
from tests.literature import MODELS
from tests.random_models import ATOMS, random_model
from tests.twins import ours, theirs


def assert_agree(declare):
    model, twin = ours(declare), theirs(declare)
    result = pm.solve(model, strict=False)
    assert (result.status, result.objective) == ("optimal", pytest.approx(twin.value, rel=1e-5, abs=1e-5))
    assert result.value(model.objective.expr) == pytest.approx(result.objective, rel=1e-6, abs=1e-6)
    return model, twin, result


@pytest.mark.parametrize("name", MODELS)
def test_a_model_from_the_literature(name):
    assert_agree(MODELS[name])


@pytest.mark.parametrize("seed", range(len(ATOMS), 2 * len(ATOMS)))
def test_a_random_model(seed):
    assert_agree(random_model(seed))


def test_the_multiplier_of_a_matrix_inequality_is_a_matrix():
    model, twin, result = assert_agree(MODELS["nearest_correlation_matrix"])
    assert result.dual(model.c0) == pytest.approx(twin.constraints[0].dual_value, abs=1e-3)
    assert np.linalg.eigvalsh(result.value(model.x0)).min() > -1e-6
