import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from pu_models.estimators import (
    PSVMClassifier,
    PSVMRegressor,
    PSVMSelector,
    PUClassifier,
    WarmStartSVC,
    WeightedSVC,
)
from tests.estimators.tasks import gaussians

FIXED = {"prior": 0.3, "lam": 0.01, "kernel": "rbf", "gamma": 0.3, "n_centers": 20}


def exceptions(estimator):
    if not isinstance(estimator, PUClassifier):
        return {}
    failing = {"check_classifiers_classes": "Text labels need pos_label: neither is the positive by nature."}
    if estimator.lam == "auto":
        reason = "The folds of tuning depend on the rows' order."
        failing["check_sample_weight_equivalence_on_dense_data"] = reason
        failing["check_sample_weight_equivalence_on_sparse_data"] = reason
    return failing


@pytest.mark.filterwarnings("ignore::pu_models.estimators.PriorWarning")
@pytest.mark.filterwarnings("ignore:No features were selected")  # some checks pass pure noise
@parametrize_with_checks(
    [
        PUClassifier(),
        PUClassifier(**FIXED),
        WeightedSVC(),
        PSVMClassifier(),
        PSVMRegressor(),
        PSVMSelector(),
        WarmStartSVC(),
    ],
    expected_failed_checks=exceptions,
)
def test_scikit_learns_own_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "model",
    [
        *(PUClassifier(loss, **FIXED) for loss in ("double_hinge", "squared", "logistic", "hinge", "ramp")),
        WeightedSVC("ramp", n_centers=20, class_weight="balanced"),
        WarmStartSVC(loss="hinge"),
    ],
    ids=lambda model: f"{type(model).__name__}-{model.loss}",
)
def test_whole_weights_equal_repeated_rows_in_any_order_and_storage(model):
    X, y, _ = gaussians(40, 100, shift=1)
    X[X < -1] = 0
    random = np.random.default_rng(0)
    weights = random.integers(0, 4, len(y))
    repeats = random.permutation(np.repeat(np.arange(len(y)), weights))
    weighted = clone(model).fit(X, y, sample_weight=weights).decision_function(X)
    np.testing.assert_array_equal(clone(model).fit(X[repeats], y[repeats]).decision_function(X), weighted)
    from_sparse = clone(model).fit(sp.csr_array(X), y, sample_weight=weights)
    np.testing.assert_allclose(from_sparse.decision_function(X), weighted, atol=1e-2)


def test_rows_of_weight_zero_do_not_reach_the_tuning():
    X, y, _ = gaussians()
    model = PUClassifier(kernel="linear", random_state=0)
    padded = clone(model).fit(np.vstack([X, -X]), np.r_[y, y], sample_weight=np.repeat([0.001, 0], len(y)))
    assert padded.prior_ == pytest.approx(model.fit(X, y).prior_)
    np.testing.assert_allclose(padded.coef_, model.coef_, atol=1e-3)


def test_column_names_pass_through_a_pipeline_and_are_checked():
    X, y, _ = gaussians()
    frame = pd.DataFrame({"noise": np.cos(np.arange(len(y))), "signal": X.sum(axis=1)})
    steps = StandardScaler(), PSVMSelector(n_features_to_select=1), PUClassifier(**FIXED)
    pipeline = make_pipeline(*steps).set_output(transform="pandas").fit(frame, pd.Series(y))
    assert pipeline[-1].feature_names_in_.tolist() == ["signal"]
    with pytest.raises(ValueError, match="feature names"):
        pipeline[-1].predict(frame[["noise"]])


def test_changing_the_training_table_afterwards_leaves_the_model_alone():
    X, y, _ = gaussians(20, 40)
    model, new = PSVMClassifier().fit(X, y), X.copy()
    before = model.decision_function(new)
    X[:] = 0
    np.testing.assert_array_equal(model.decision_function(new), before)


@pytest.mark.parametrize(
    "model", [PUClassifier(**FIXED), WarmStartSVC(), PSVMRegressor(n_centers=9)], ids=repr
)
def test_series_are_matched_to_the_rows_by_their_index(model):
    X, y, _ = gaussians(30, 60)
    X, y = pd.DataFrame(X, columns=list("abc")), pd.Series(y)
    expected, model = clone(model).fit(X, y), clone(model).fit(X, y=y[::-1])
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))
    assert model.score(X, y[::-1]) == expected.score(X, y)
    with pytest.raises(ValueError, match="labels repeat"):
        model.fit(X.set_axis(X.index // 2), y.set_axis(y.index // 2)[::-1])
