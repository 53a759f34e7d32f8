import warnings

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC
from threadpoolctl import threadpool_info, threadpool_limits

import pu_models as pm
from pu_models.estimators import PriorWarning, PUClassifier
from pu_models.estimators.pu import sample
from tests.estimators.tasks import gaussians, ring

LOSSES = ["double_hinge", "squared", "logistic", "hinge", "ramp"]
FIXED = {"prior": 0.3, "lam": 0.01, "kernel": "linear"}


@pytest.fixture(scope="module")
def default_fit():
    X, y, truth = gaussians(200, 1000, shift=1.5)
    return PUClassifier(random_state=0).fit(X, y), X, y, truth


def test_the_default_fit_finds_the_prior_and_comes_near_the_best_possible_error(default_fit):
    model, *_ = default_fit
    X, _, truth = gaussians(0, 5000, shift=1.5, seed=1)
    assert model.prior_interval_[0] < 0.3 < model.prior_interval_[1]
    assert model.prior_ == pytest.approx(0.3, abs=0.05)
    assert np.mean(model.predict(X) != truth) < 0.06 + 0.02  # 0.06 is the Bayes error
    assert model.certificate_.ok


def test_probabilities_average_to_the_prior_and_match_observed_shares(default_fit):
    model, X, y, _ = default_fit
    assert model.predict_proba(X[y == 0])[:, 1].mean() == pytest.approx(model.prior_, abs=1e-6)
    X, _, truth = gaussians(0, 20_000, shift=1.5, seed=1)
    probability = model.predict_proba(X)[:, 1]
    for low, high in [(0, 0.1), (0.1, 0.5), (0.5, 0.9), (0.9, 1)]:
        inside = (probability >= low) & (probability <= high)
        assert probability[inside].mean() == pytest.approx(truth[inside].mean(), abs=0.15)


def test_the_cross_validated_figures_estimate_the_hidden_truth(default_fit):
    model, *_ = default_fit
    X, _, truth = gaussians(0, 5000, shift=1.5, seed=1)
    assert model.cv_auc_ == pytest.approx(roc_auc_score(truth, model.decision_function(X)), abs=0.04)
    assert model.cv_risk_ == pytest.approx(np.mean(model.predict(X) != truth), abs=0.04)


def test_rare_positives_that_overlap_the_rest_are_ranked_well_and_seldom_called():
    X, y, _ = gaussians(80, 3000, prior=0.02, shift=0.8)
    model = PUClassifier(prior=0.02, random_state=0).fit(X, y)
    X, _, truth = gaussians(0, 20_000, prior=0.02, shift=0.8, seed=1)
    assert roc_auc_score(truth, model.decision_function(X)) > 0.871 - 0.03  # the best possible is Φ(1.6/√2)
    assert np.mean(model.predict(X) != truth) < 0.025


def test_separate_classes_are_split_in_the_gap_and_with_confidence():
    X, y, truth = gaussians(50, 500, shift=5)
    model = PUClassifier(random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), truth)
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.03


def test_heavy_tails_do_not_hide_a_curved_boundary():
    X, y, truth = ring()
    X = np.sinh(2 * X) * [1e4, 1]
    X[:3] *= 1e4
    model = PUClassifier(random_state=0).fit(X, y)
    assert np.mean(model.predict(X) != truth) < 0.05
    np.testing.assert_allclose(model.decision_function(sp.csr_array(X)), model.decision_function(X))


def test_rows_beyond_the_tuning_sample_count_as_labels_grow_plentiful(monkeypatch):
    monkeypatch.setattr(sample, "SAMPLE_POSITIVES", 10)
    monkeypatch.setattr(sample, "SAMPLE_UNLABELLED", 100)
    X, y, _ = gaussians(10_000, 5000, shift=1, columns=10)
    model = PUClassifier(prior=0.3, kernel="linear", random_state=0).fit(X, y)
    assert model.coef_.sum() / np.linalg.norm(model.coef_) / np.sqrt(10) > 0.98  # the cosine to the truth


def test_a_seed_repeats_the_fit_whatever_the_number_of_jobs(default_fit):
    model, X, y, _ = default_fit
    with joblib.parallel_config(backend="threading"):
        again = PUClassifier(random_state=0, n_jobs=2).fit(X, y)
    np.testing.assert_array_equal(again.decision_function(X), model.decision_function(X))


def test_small_folds_use_one_blas_thread_and_a_failure_gives_the_others_back():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    def fail(model, context):
        raise LookupError(threads())

    with threadpool_limits(2, user_api="blas"):
        before = threads()
        with pytest.raises(LookupError) as caught:
            PUClassifier(constraints=fail).fit(*gaussians()[:2])
        assert 1 in caught.value.args[0]
        assert threads() == before


@pytest.mark.parametrize("positives", [100, 200])
@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_tunes_itself(loss, positives):
    X, y, truth = gaussians(positives)
    model = PUClassifier(loss, kernel="linear", random_state=0).fit(X, y)
    assert np.mean(model.predict(X) != truth) < 0.06


def test_a_curved_boundary_gets_the_gaussian_basis():
    X, y, truth = ring()
    model = PUClassifier("squared", n_centers=50, random_state=0).fit(X, y)
    assert model.kernel_ == "rbf"
    assert not hasattr(model, "coef_")
    assert np.mean(model.predict(X) != truth) < 0.05


@pytest.mark.parametrize(("task", "kernel"), [(ring, "auto"), (gaussians, "auto"), (gaussians, "linear")])
def test_a_noise_column_in_large_units_does_not_drown_the_others(task, kernel):
    X, y, truth = task()
    X = np.column_stack([X, np.random.default_rng(1).normal(5e4, 1e3, len(X))])
    assert np.mean(PUClassifier(kernel=kernel, random_state=0).fit(X, y).predict(X) != truth) < 0.07


def test_the_squared_loss_solves_its_normal_equations():
    X, y, _ = gaussians()
    P, U = (np.column_stack([X[y == label], np.ones((y == label).sum())]) for label in (1, 0))
    hessian = U.T @ U / (2 * len(U)) + np.diag([0.01, 0.01, 0.01, 0])
    expected = np.linalg.solve(hessian, 0.3 * P.mean(axis=0) - U.mean(axis=0) / 2)
    model = PUClassifier("squared", **FIXED).fit(X, y)
    np.testing.assert_allclose(np.r_[model.coef_[0], model.intercept_], expected, atol=1e-5)


def test_the_hinge_is_an_svm_with_costs_twice_the_prior_and_one():
    X, y, _ = gaussians(shift=1)
    costs = np.where(y == 1, 2 * 0.3 / 100, 1 / 500)
    expected = SVC(kernel="linear", C=1 / (2 * 0.01), tol=1e-8).fit(X, y, sample_weight=costs)
    np.testing.assert_allclose(PUClassifier("hinge", **FIXED).fit(X, y).coef_, expected.coef_, atol=2e-3)


def test_a_loss_object_gives_the_model_of_its_name():
    X, y, _ = gaussians()
    own = PUClassifier(pm.PiecewiseLinear([-1, -0.5, 0], [0, 0.5, 0]), **FIXED).fit(X, y)
    np.testing.assert_allclose(own.coef_, PUClassifier(**FIXED).fit(X, y).coef_, atol=1e-3)


@pytest.mark.parametrize("loss", ["double_hinge", "ramp"])
@pytest.mark.parametrize("seed", range(3))
def test_three_positives_are_enough_and_the_loose_prior_is_said(loss, seed):
    X, y, truth = gaussians(3, 150, shift=3, seed=seed)
    with pytest.warns(PriorWarning, match="cannot pin the prior down") as caught:
        model = PUClassifier(loss, random_state=seed).fit(X, y)
    assert caught[0].filename == __file__
    assert roc_auc_score(truth, model.decision_function(X)) > 0.9


@pytest.mark.parametrize(
    ("labels", "pos_label"),
    [((0, 1), None), ((-1, 1), None), ((False, True), None), ((1, 0), 0), (("no", "buyer"), "buyer")],
)
def test_scores_and_probabilities_follow_the_classes(labels, pos_label):
    X, y, truth = gaussians()
    model = PUClassifier(pos_label=pos_label, **FIXED).fit(X, np.array(labels)[y])
    predicted, probability = model.predict(X), model.predict_proba(X)
    assert np.mean((predicted == labels[1]) == truth) > 0.95
    np.testing.assert_array_equal(predicted == model.classes_[1], model.decision_function(X) > 0)
    np.testing.assert_array_equal(predicted == model.classes_[1], probability[:, 1] > 0.5)
    np.testing.assert_allclose(X @ model.coef_[0] + model.intercept_, model.decision_function(X))
    assert probability[y == 0, model.classes_.tolist().index(labels[1])].mean() == pytest.approx(0.3)


@pytest.mark.parametrize("lam", [0.01, 1e3])
@pytest.mark.parametrize("prior", [0.02, 0.5, 0.95])
def test_probabilities_average_to_a_given_prior_even_if_it_is_wrong(prior, lam):
    X, y, _ = gaussians()
    probability = PUClassifier(prior=prior, lam=lam, kernel="linear").fit(X, y).predict_proba(X[y == 0])
    assert probability.min() >= 0
    assert probability[:, 1].mean() == pytest.approx(prior, abs=0.02)


def test_sparse_and_float32_tables_tune_like_the_dense_one():
    X, y, _ = ring(60, 200)
    X = X.astype(np.float32)
    with warnings.catch_warnings(action="ignore", category=PriorWarning):
        fits = [
            PUClassifier(random_state=0).fit(table, y) for table in (X.astype(float), X, sp.csr_matrix(X))
        ]
    for model in fits[1:]:
        np.testing.assert_allclose(model.decision_function(X), fits[0].decision_function(X), atol=1e-2)


def test_progress_names_each_stage_and_counts_to_its_total(capsys):
    X, y, _ = gaussians()
    calls = []
    model = PUClassifier(kernel="linear", verbose=lambda *call: calls.append(call), random_state=0).fit(X, y)
    finished = [stage for stage, done, total in calls if done == total]
    assert finished == ["fitting linear scores", "fitting"]
    model.set_params(verbose=True).fit(X, y)
    assert "fitting linear scores: 5/5" in capsys.readouterr().err


@pytest.mark.parametrize(
    "bad",
    [
        {"prior": 0},
        {"prior": 1.0},
        {"prior": "guess"},
        {"lam": -1},
        {"lam": np.nan},
        {"gamma": 0},
        {"kernel": "poly"},
        {"loss": "huber"},
        {"n_centers": 0},
        {"max_samples": 0.5},
        {"pos_label": 2},
        {"constraints": "fair"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named_and_the_last_fit_survives(bad):
    X, y, _ = gaussians()
    model = PUClassifier(**FIXED).fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(ValueError, match=next(iter(bad))):
        model.set_params(**bad).fit(X[:, :2], y)
    np.testing.assert_array_equal(model.decision_function(X), before)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0] * 6, "one class"),
        ([0, 1, 2] * 2, "3 classes"),
        (["a", "b"] * 3, "pos_label"),
        ([1, 0, 0, 0, 0, 0], "1 labelled"),
        ([0, 1], "2 entries"),
        ([1, 1, 1, np.nan, np.nan, np.nan], "NaN"),
    ],
)
def test_unusable_labels_are_refused_with_the_cause(y, message):
    with pytest.raises(ValueError, match=message):
        PUClassifier().fit(np.arange(6.0)[:, None], y)


def test_the_non_negative_risk_is_minimised_where_the_plain_one_falls_below_zero():
    X, y, _ = gaussians(30, 150, shift=1.5, columns=40)
    models = [pm.pu_double_hinge(X[y == 1], X[y == 0], prior=0.3, lam=1e-3, nonnegative=on) for on in (0, 1)]
    plain, held = map(pm.solve, models)
    assert plain.objective < -1
    assert held.objective > 0
    fitted = PUClassifier(nonnegative=True, **FIXED | {"lam": 1e-3}).fit(X, y)
    np.testing.assert_allclose(fitted.coef_[0], held.value(models[1].alpha), atol=1e-3)


@pytest.mark.parametrize("loss", ["hinge", "ramp", pm.losses.hinge])
def test_the_baselines_refuse_the_non_negative_risk(loss):
    with pytest.raises(pm.ModelError, match="no non-negative risk"):
        PUClassifier(loss, nonnegative=True, **FIXED).fit(*gaussians()[:2])
