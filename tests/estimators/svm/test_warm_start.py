import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import pu_models as pm
from pu_models.estimators import WarmStartSVC, load, save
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
    for rows in (slice(None), pair, y == "a"):
        assert model.fit(X[rows], y[rows]).classes_.tolist() == ["a", "b", "c"]
        np.testing.assert_allclose(model.decision_function(X), old.decision_function(X), atol=1e-3)


@pytest.mark.parametrize(
    "w0", [[1.0, 2.0], np.ones(3), LogisticRegression(), np.full((3, 3), np.nan)], ids=str
)
def test_unusable_known_weights_are_refused_by_name(w0):
    with pytest.raises(ValueError, match="w0"):
        WarmStartSVC(w0).fit(*three_classes())


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge"])
def test_from_a_model_it_is_the_formulation_with_b0(loss):
    X, _, y = gaussians(0, 60, shift=1)
    old = LogisticRegression().fit(X + 1, y)
    model = pm.warm_start_svm(X, 2.0 * y - 1, w0=old.coef_[0], b0=old.intercept_[0], lam=3, loss=loss)
    result, new = pm.solve(model), WarmStartSVC(FrozenEstimator(old), lam=3, loss=loss).fit(X, y)
    np.testing.assert_allclose(
        [*new.coef_[0], *new.intercept_], [*result.value(model.w), result.value(model.b)], atol=1e-3
    )


def test_a_model_of_two_classes_serves_for_two_others_but_no_class_is_invented():
    X, _, y = gaussians(0, 60)
    model = WarmStartSVC(FrozenEstimator(WarmStartSVC().fit(X, np.where(y, 10, 2))), lam=1e6)
    assert model.fit(X, np.where(y, "yes", "no")).score(X, np.where(y, "yes", "no")) > 0.95
    for labels in (np.where(y, "10", "2"), np.full(60, 7), np.arange(60) % 3):
        with pytest.raises(pm.ModelError, match=r"no weights for the classes .* knows \[2, 10\]"):
            model.fit(X, labels)


def test_each_batch_starts_from_the_last():
    X, y = three_classes()
    model, expected = WarmStartSVC(lam=5), WarmStartSVC(lam=5).fit(X[:30], y[:30])
    np.testing.assert_array_equal(model.partial_fit(X[:30], y[:30], list("abc")).coef_, expected.coef_)
    for rows in (slice(30, 32), slice(32, 33), slice(33, 60)):
        expected = WarmStartSVC(FrozenEstimator(expected), lam=5).fit(X[rows], y[rows])
        model.partial_fit(X[rows], y[rows])
        np.testing.assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-9)
    assert model.w0 is None
    np.testing.assert_array_equal(model.fit(X, y).coef_, WarmStartSVC(lam=5).fit(X, y).coef_)


def test_classes_may_arrive_one_batch_at_a_time():
    X, y = three_classes()
    model = WarmStartSVC()
    for label in "abc" * 2:
        model.partial_fit(X[y == label], y[y == label], classes=["c", "a", "b"])
    assert model.score(*three_classes(seed=1)) > 0.95


def test_a_bad_batch_leaves_the_model_as_it_was():
    X, y = three_classes()
    frame = pd.DataFrame(X, columns=list("uvw"))
    model = WarmStartSVC().partial_fit(frame, y)
    before = model.decision_function(frame)
    for batch, cause in [
        ((frame, np.where(y == "a", "z", y)), r"classes \['z'\]"),
        ((frame, y, ["a", "b"]), "earlier batches"),
        ((frame[list("wvu")], y), "feature names"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(*batch)
        np.testing.assert_array_equal(model.decision_function(frame), before)
    with pytest.raises(pm.ModelError, match="one class"):
        WarmStartSVC().partial_fit(X[:1], y[:1])


def test_a_saved_warm_start_keeps_the_classes_and_intercepts_of_its_model(tmp_path):
    X, y = three_classes()
    batch = X[y != "b"], y[y != "b"]
    model = WarmStartSVC(FrozenEstimator(LogisticRegression().fit(X, y))).fit(*batch)
    save(model, tmp_path / "model")
    np.testing.assert_array_equal(clone(load(tmp_path / "model")).fit(*batch).intercept_, model.intercept_)
