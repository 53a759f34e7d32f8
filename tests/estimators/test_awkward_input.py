import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

import pu_models as pm
from pu_models.estimators import PSVMSelector, PUClassifier, WarmStartSVC, WeightedSVC, pu_scorer
from tests.estimators.tasks import gaussians, three_classes

pytestmark = pytest.mark.filterwarnings("ignore::pu_models.estimators.PriorWarning")

FIXED = PUClassifier(prior=0.3, lam=0.01, kernel="linear")


@pytest.mark.parametrize("values", [[0.25, 0.5], np.array([0, 1], object), np.array([False, True], object)])
def test_of_any_two_numbers_or_booleans_the_greater_is_positive(values):
    X, y, _ = gaussians()
    labels, expected = np.asarray(values)[y], clone(FIXED).fit(X, y)
    model = clone(FIXED).fit(X, labels)
    np.testing.assert_array_equal(model.predict(X) == values[1], expected.predict(X))
    assert pu_scorer(0.3)(model, X, labels) == expected.score(X, y)


@pytest.mark.parametrize(
    "model", [FIXED, WeightedSVC(), PSVMSelector()], ids=lambda each: type(each).__name__
)
@pytest.mark.parametrize(
    ("values", "cause"),
    [(["a", None], "NoneType"), (["a", pd.NA], "NAType"), (["a", 1], "int and str"), ([1, np.nan], "row 1")],
)
def test_missing_and_mixed_labels_are_refused_with_the_cause(model, values, cause):
    with pytest.raises(pm.ModelError, match=cause):
        clone(model).fit(np.eye(4), np.array(values * 2, object))


def test_a_score_against_other_labels_than_the_models_is_refused():
    X, y, _ = gaussians()
    with pytest.raises(pm.ModelError, match=r"predicts \[0, 1\], but y has \[1, 2\]"):
        pu_scorer(0.3)(clone(FIXED).fit(X, y), X, y + 1)
    with pytest.raises(pm.ModelError, match=r"y has \[1, 2\], but fit got \[0, 1\]"):
        clone(FIXED).fit(X, y).score(X, y + 1)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "model",
    [FIXED, PUClassifier(kernel="linear", random_state=0), WeightedSVC(kernel="linear"), WarmStartSVC()],
    ids=["fixed", "tuned", "weighted", "warm"],
)
def test_columns_far_from_zero_move_only_the_intercept(model, storage):
    X, y, _ = gaussians(101, 150)
    far = storage(X + np.array([1.7e9, -1e6, 0]))
    near, moved = clone(model).fit(X, y), clone(model).fit(far, y)
    np.testing.assert_allclose(moved.coef_, near.coef_, atol=1e-2)
    np.testing.assert_allclose(moved.decision_function(far), near.decision_function(X), atol=5e-2)


def test_a_kernel_too_wide_to_tell_rows_apart_still_tunes():
    X, y, _ = gaussians(60, 240)
    model = PUClassifier(prior=0.3, kernel="rbf", gamma=1e-12, random_state=0).fit(X, y)
    assert model.predict_proba(X[y == 0])[:, 1].mean() == pytest.approx(0.3, abs=0.01)


def test_the_hinge_as_an_object_is_the_hinge_by_name():
    X, y, truth = gaussians()
    named, given = (
        clone(clone(FIXED).set_params(loss=each)).fit(X, y) for each in ("hinge", pm.losses.hinge)
    )
    np.testing.assert_array_equal(given.coef_, named.coef_)
    assert roc_auc_score(truth, given.decision_function(X)) > 0.95


def test_weights_for_pairs_of_three_classes_do_not_pass_for_weights_of_classes():
    X, y = three_classes()
    with pytest.raises(pm.ModelError, match="pair of classes"):
        WarmStartSVC(FrozenEstimator(SVC(kernel="linear").fit(X, y))).fit(X, y)


def test_class_weights_that_are_all_zero_are_refused():
    with pytest.raises(pm.ModelError, match="class_weight"):
        WeightedSVC(class_weight=dict.fromkeys("abc", 0)).fit(*three_classes())


@pytest.mark.parametrize(("labelled", "unlabelled"), [(3, 3), (5, 1), (1, 4)])
def test_copies_of_records_neither_shrink_the_prior_nor_narrow_its_interval(labelled, unlabelled):
    X, y, truth = gaussians(60, 400, shift=1.5, columns=10)
    rows = np.repeat(np.arange(len(y)), np.where(y, labelled, unlabelled))
    model = PUClassifier(random_state=0).fit(X[rows], y[rows])
    assert model.prior_ == pytest.approx(0.3, abs=0.06)
    assert np.diff(model.prior_interval_) > 0.1
    assert np.mean(model.predict(X) == truth) > 0.9


def test_equal_rows_of_a_category_each_count():
    random = np.random.default_rng(0)
    level = np.r_[random.integers(0, 30, 300), np.arange(1000) % 100]  # The first 30 levels are positive.
    model = PUClassifier(random_state=0).fit(np.eye(100)[level], np.arange(1300) < 300)
    assert model.prior_ == pytest.approx(0.3, abs=0.05)
    assert np.mean(model.predict(np.eye(100)) == (np.arange(100) < 30)) > 0.97


def test_three_equal_positives_are_enough():
    X, y, truth = gaussians(3, 100)
    X[y == 1] = X[y == 1].mean(axis=0)
    assert roc_auc_score(truth, PUClassifier(random_state=0).fit(X, y).decision_function(X)) > 0.8


def test_named_columns_in_another_order_are_refused():
    X, y, _ = gaussians(20, 40)
    frame = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(pm.ModelError, match="another order"):
        WarmStartSVC(pd.Series({"c": 1.0, "b": 2.0, "a": 3.0})).fit(frame, y)
    with pytest.raises(pm.ModelError, match="in order"):
        WarmStartSVC(constraints=lambda _, context: context.scores(frame[list("cba")])).fit(frame, y)
