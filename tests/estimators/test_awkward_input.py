import numpy as np
import pandas as pd
import polars as pl
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp
from sklearn import config_context
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import pu_models as pm
from pu_models.estimators import (
    PSVMClassifier,
    PSVMRegressor,
    PSVMSelector,
    PUClassifier,
    WarmStartSVC,
    WeightedSVC,
    pu_scorer,
)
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


def name(model):
    return f"{type(model).__name__}-{getattr(model, 'kernel', '')}"


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("unit", [1, 1e3, 1e9], ids=["s", "ms", "ns"])
@pytest.mark.parametrize(
    "model",
    [
        FIXED,
        PUClassifier(random_state=0),
        WeightedSVC(kernel="linear"),
        WarmStartSVC(),
        WarmStartSVC(loss="hinge"),
    ],
    ids=name,
)
def test_a_year_of_epoch_times_counts_in_any_unit(model, unit, storage):
    X, y, _ = gaussians(101, 150)
    days, times = X * [1e3, 1, 1], storage(X * [5e6 * unit, 1, 1] + [1.7e9 * unit, 0, 0])
    # In both tables the column's weight is so small that its penalty is nothing.
    expected = clone(model).fit(days, y).decision_function(days)
    assert np.corrcoef(clone(model).fit(times, y).decision_function(times), expected)[0, 1] > 0.999


def test_a_large_column_keeps_its_penalty():
    X, _, y = gaussians(0, 100, shift=1)
    expected = WeightedSVC(kernel="linear", lam=0.5).fit(X, y).decision_function(X)
    found = WeightedSVC(kernel="linear", lam=0.5e12).fit(1e6 * X, y).decision_function(1e6 * X)
    np.testing.assert_allclose(found, expected, atol=1e-2)


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "model", [clone(FIXED).set_params(kernel="rbf", gamma=0.3), WeightedSVC(), PSVMClassifier()], ids=name
)
def test_a_gaussian_basis_does_not_see_an_offset(model, storage):
    X, y, _ = gaussians(30, 50)
    far = storage(X + np.array([1.7e9, 0, 0]))
    expected = clone(model).fit(X, y).decision_function(X)
    np.testing.assert_allclose(clone(model).fit(far, y).decision_function(far), expected, atol=2e-2)


@pytest.mark.parametrize(
    "model",
    [PUClassifier(random_state=0), WeightedSVC(), WarmStartSVC(), PSVMClassifier(), PSVMRegressor()],
    ids=name,
)
def test_a_cell_that_is_stored_in_several_entries_is_their_sum(model):
    words = np.random.default_rng(0).integers(6, size=(80, 10))
    counts = sp.csr_array((np.ones(800), words.ravel(), np.arange(0, 801, 10)), (80, 6))
    summed, y = sp.csr_array(counts.toarray()), (words == 0).sum(axis=1) > 2
    method = "predict" if isinstance(model, PSVMRegressor) else "decision_function"
    found, expected = (getattr(clone(model).fit(X, y), method)(X) for X in (counts, summed))
    np.testing.assert_array_equal(found, expected)
    assert counts.nnz == 800


@pytest.mark.parametrize(
    "model",
    [
        WeightedSVC(n_centers=10**6, gamma=1.0),
        PSVMClassifier(n_centers=10**6),
        PSVMSelector(),
        PUClassifier(prior=0.3, lam=0.1, kernel="rbf", gamma=1.0, n_centers=10**6),
    ],
    ids=name,
)
def test_a_fit_that_cannot_fit_in_memory_says_so_first(model):
    X = sp.diags_array(np.arange(1.0, 500_001), format="csr")
    with pytest.raises(pm.ModelError, match=r"[15]00,000×[15]00,000.* GB of memory"):
        clone(model).fit(X, np.arange(500_000) % 2)


@pytest.fixture
def gappy():
    """Its columns are not in the order of their names, and the first speaks against the positives."""
    X, y, _ = gaussians(60, 300)
    return pd.DataFrame({"b": -X[:, 0], "a": np.r_[np.nan, X[1:, 1]]}), y


def test_a_gap_does_not_move_a_constraint_to_another_column(gappy):
    def rising(model, context):
        assert context.names == ("b", "a")
        model.rising = pyo.Constraint(expr=model.alpha[0] >= 0)

    model = PUClassifier(prior=0.4, lam=0.1, kernel="linear", constraints=rising).fit(*gappy)
    assert model.multipliers_["rising"] > 0
    assert model.coef_[0, 0] == pytest.approx(0, abs=1e-6)


def test_weights_of_prepared_features_are_no_warm_start(gappy):
    table, y = gappy
    known = FrozenEstimator(PUClassifier(prior=0.4, lam=0.1, kernel="linear").fit(table, y))
    with pytest.raises(pm.ModelError, match="not those of the columns"):
        WarmStartSVC(known).fit(table.fillna(0), y)


def test_the_scorer_takes_the_models_positive_label():
    X, y, _ = gaussians(60, 300)

    def scores(labels, **given):
        model = make_pipeline(PUClassifier(prior=0.4, lam=0.1, kernel="linear", **given))
        return cross_val_score(model, X, labels, scoring=pu_scorer(0.4), cv=2)

    np.testing.assert_allclose(scores(1 - y, pos_label=0), scores(y))
    np.testing.assert_allclose(scores(np.where(y, "buyer", "other"), pos_label="buyer"), scores(y))


def test_the_scorer_is_given_routed_weights():
    X, y, _ = gaussians(60, 300)
    weights = 1.0 + (X[:, 0] > 0)
    with config_context(enable_metadata_routing=True):
        model = PUClassifier(prior=0.4, lam=0.1, kernel="linear").set_fit_request(sample_weight=False)
        scorer, rows = pu_scorer(0.4).set_score_request(sample_weight=True), np.arange(len(y))
        routed = cross_val_score(
            model, X, y, scoring=scorer, cv=[(rows, rows)], params={"sample_weight": weights}
        )
    assert routed[0] == scorer(model.fit(X, y), X, y, sample_weight=weights) != scorer(model, X, y)


def test_text_is_named_where_only_numbers_will_do(gappy):
    table, y = gappy
    with pytest.raises(pm.ModelError, match="column 'plan' of X holds no numbers"):
        PSVMSelector().fit(table.fillna(0).assign(plan="gold"), y)
    with pytest.raises(pm.ModelError, match=r"collect\(\)"):
        PUClassifier().fit(pl.from_pandas(table).lazy(), y)
