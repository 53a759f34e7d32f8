import numpy as np
import pytest
from scipy.optimize import lsq_linear
from sklearn.datasets import load_diabetes
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

from pu_models.estimators import PSVMClassifier, PSVMRegressor
from tests.estimators.tasks import three_classes


def test_the_bounded_regressor_is_bounded_least_squares_on_standardised_columns():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    expected = lsq_linear(scale(X), y - y.mean(), bounds=(-10, 10), method="bvls").x
    model = PSVMRegressor(C=10, kernel="linear").fit(np.column_stack([np.full(len(X), 0.1), X]), y)
    np.testing.assert_allclose(model.coef_, np.r_[0, expected / X.std(axis=0)], atol=1e-3)
    assert model.intercept_ == pytest.approx(y.mean() - X.mean(axis=0) @ model.coef_[1:])


def test_a_precomputed_table_gives_the_kernels_model_and_need_not_be_square():
    X, y = three_classes()
    table = rbf_kernel(X, gamma=0.1)
    expected = PSVMClassifier(epsilon=1, gamma=0.1).fit(X, y).decision_function(X)
    model = PSVMClassifier(epsilon=1, kernel="precomputed")
    np.testing.assert_allclose(model.fit(table, y).decision_function(table), expected, atol=1e-3)
    assert model.fit(table[:, :7], y).score(table[:, :7], y) > 0.95
