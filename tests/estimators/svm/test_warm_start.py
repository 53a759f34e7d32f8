import numpy as np
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from pu_models.estimators import WarmStartSVC
from tests.estimators.tasks import gaussians, three_classes


def test_a_warm_start_from_zero_is_liblinears_classifier():
    X, _, y = gaussians(0, 120, shift=1)
    expected = LinearSVC(C=0.5, intercept_scaling=1e3, tol=1e-12).fit(X, y)
    np.testing.assert_allclose(WarmStartSVC().fit(X, y).coef_, expected.coef_, atol=2e-3)


def test_a_firm_warm_start_keeps_a_frozen_models_weights_through_clone():
    X, y = three_classes()
    old = LogisticRegression().fit(X, y)
    model = clone(WarmStartSVC(FrozenEstimator(old), lam=1e6))
    np.testing.assert_allclose(model.fit(X, y).coef_, old.coef_, atol=1e-3)
    pair = y != "b"
    np.testing.assert_allclose(
        model.fit(X[pair], y[pair]).coef_[0], (old.coef_[2] - old.coef_[0]) / 2, atol=1e-3
    )


@pytest.mark.parametrize(
    "w0", [[1.0, 2.0], np.ones(3), LogisticRegression(), np.full((3, 3), np.nan)], ids=str
)
def test_unusable_known_weights_are_refused_by_name(w0):
    with pytest.raises(ValueError, match="w0"):
        WarmStartSVC(w0).fit(*three_classes())
