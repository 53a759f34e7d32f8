import numpy as np
import pytest
from scipy.optimize import lsq_linear
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.svm import SVC, LinearSVC

from pu_models.estimators import PSVMClassifier, PSVMRegressor, PSVMSelector, WarmStartSVC, WeightedSVC
from tests.estimators.tasks import gaussians, three_classes

CLASSIFIERS = [
    WeightedSVC(),
    WeightedSVC("ramp"),
    PSVMClassifier(),
    WarmStartSVC(),
    WarmStartSVC(loss="hinge"),
]


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
def test_classifiers_take_three_classes_and_refuse_one(model):
    X, y = three_classes()
    model = clone(model).fit(X, y)
    assert model.score(*three_classes(seed=1)) > 0.95
    assert model.decision_function(X).shape == (60, 3)
    assert model.certificate_.ok
    with pytest.raises(ValueError, match="one class"):
        model.fit(X, ["a"] * 60)


@pytest.mark.parametrize("class_weight", [None, "balanced", {False: 1, True: 4}])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_weighted_hinge_is_libsvms_classifier(kernel, class_weight):
    X, _, y = gaussians(0, 120, shift=1)
    settings = {"kernel": kernel, "gamma": 0.5, "class_weight": class_weight}
    expected = SVC(tol=1e-8, **settings).fit(X, y).decision_function(X)
    np.testing.assert_allclose(WeightedSVC(**settings).fit(X, y).decision_function(X), expected, atol=1e-2)


def test_the_ramp_ignores_far_rows_with_wrong_labels():
    X, _, y = gaussians(0, 200, prior=0.5)
    noisy = np.vstack([X, np.tile([8.0, -2, -2], (12, 1)) + X[:12] / 4]), np.r_[y, [False] * 12]
    ramp, hinge = (WeightedSVC(loss, kernel="linear").fit(*noisy).score(X, y) for loss in ("ramp", "hinge"))
    assert ramp >= hinge
    assert ramp > 0.96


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


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (PSVMSelector(epsilon=1, n_features_to_select=2), "epsilon and n_features_to_select"),
        (PSVMSelector(n_features_to_select=4), "n_features_to_select"),
        (PSVMClassifier(C=0), "C=0"),
        (PSVMClassifier(epsilon=-1), "epsilon"),
        (WeightedSVC(class_weight="even"), "class_weight"),
        (WeightedSVC(class_weight={"a": -1}), "class_weight"),
        (WarmStartSVC(scale=0), "scale"),
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(model, name):
    with pytest.raises(ValueError, match=name):
        model.fit(*three_classes())
