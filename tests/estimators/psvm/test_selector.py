import numpy as np
import pytest
from sklearn.linear_model import Lasso
from sklearn.preprocessing import scale

from pu_models.estimators import PSVMSelector
from tests.estimators.tasks import three_classes


@pytest.fixture
def planted():
    random = np.random.default_rng(0)
    X = random.normal(size=(50, 120)) * random.uniform(0.1, 10, 120)
    return X, scale(X)[:, [5, 17, 90]] @ [3, -2, 2] + random.normal(0, 0.3, 50)


@pytest.mark.parametrize("solver", ["numpy", "highs"])
def test_the_selector_is_the_lasso_on_standardised_columns(planted, solver):
    X, y = planted
    lasso = Lasso(alpha=5 / 50, tol=1e-12).fit(scale(X), y)
    selector = PSVMSelector(epsilon=5, solver=solver).fit(X, y)
    np.testing.assert_array_equal(selector.get_support(), lasso.coef_ != 0)
    np.testing.assert_allclose(X @ selector.coef_ + selector.intercept_, lasso.predict(scale(X)), atol=1e-3)


@pytest.mark.parametrize("count", [3, 4, 20])
def test_the_path_stops_where_the_lasso_has_the_number_asked_for(planted, count):
    X, y = planted
    selector = PSVMSelector(n_features_to_select=count).fit(X, y)
    lasso = Lasso(alpha=selector.epsilon_ / 50, tol=1e-12, max_iter=100_000).fit(scale(X), y)
    assert selector.transform(X).shape == (50, count)
    assert {5, 17, 90} <= set(selector.get_support(indices=True))
    np.testing.assert_array_equal(selector.get_support(), lasso.coef_ != 0)


def test_each_class_gets_its_columns_whatever_its_number():
    X, y = three_classes()
    X = np.column_stack([np.random.default_rng(1).normal(size=(60, 20)), X])
    for labels in (y, np.searchsorted(["a", "b", "c"], y) * 7):
        selector = PSVMSelector(n_features_to_select=3).fit(X, labels)
        assert selector.get_support(indices=True).tolist() == [20, 21, 22]


def test_asking_for_more_columns_than_can_gain_weight_is_said(planted):
    X, y = planted
    with pytest.warns(UserWarning, match="columns gain weight"):
        assert PSVMSelector(n_features_to_select=15).fit(X[:8], y[:8]).get_support().sum() == 15


@pytest.mark.parametrize("target", ["numbers", "rare class", "three classes"])
def test_pure_noise_gives_next_to_nothing(target):
    counts = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        X = np.c_[random.normal(size=(200, 20)), random.random((200, 20)) < 0.03]
        y = {"numbers": random.normal(size=200), "rare class": np.arange(200) < 12}.get(
            target, np.arange(200) % 3
        )
        counts.append(PSVMSelector().fit(X, y).support_.sum())
    assert sum(counts) <= 4


def test_the_default_finds_the_planted_columns_and_few_others(planted):
    chosen = set(PSVMSelector().fit(*planted).get_support(indices=True))
    assert {5, 17, 90} <= chosen
    assert len(chosen) <= 4
