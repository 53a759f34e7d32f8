import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV

from pu_models.estimators import PriorWarning, PUClassifier, estimate_prior, pu_scorer
from tests.estimators.tasks import gaussians, ring


@pytest.mark.parametrize("prior", [0.05, 0.4, 0.8])
def test_the_prior_of_separate_classes_is_found_without_a_warning(prior):
    X, y, _ = gaussians(400, 1500, prior)
    estimate = estimate_prior(X, y, random_state=0)
    assert estimate.value == pytest.approx(prior, abs=0.04)
    assert estimate.interval[0] <= prior <= estimate.interval[1]


def test_the_prior_is_found_behind_a_curved_boundary_and_with_text_labels():
    X, y, _ = ring(200, 500)
    estimate = estimate_prior(X, np.array(["unknown", "fault"])[y], pos_label="fault", random_state=0)
    assert estimate.value == pytest.approx(0.4, abs=0.06)


@pytest.mark.parametrize("shift", [0.0, 0.25, 0.5])
def test_classes_that_hardly_differ_draw_a_warning(shift):
    X, y, _ = gaussians(300, 1000, shift=shift)
    with pytest.warns(PriorWarning):
        estimate = estimate_prior(X, y, random_state=0)
    assert estimate.interval[0] < 0.3 < estimate.value < 1


def test_constant_columns_leave_the_prior_wholly_open():
    with pytest.warns(PriorWarning):
        assert estimate_prior(np.ones((60, 2)), np.arange(60) < 20).interval == (0, 1)


def test_no_hidden_positives_give_a_small_prior_above_zero():
    X, y, _ = gaussians(prior=0, shift=5)
    assert 0 < estimate_prior(X, y, random_state=0).value < 0.01


@pytest.mark.parametrize(("constant", "expected"), [(1, -0.7), (0, -0.3)])
def test_a_constant_answer_scores_minus_its_true_error_rate(constant, expected):
    X, y, _ = gaussians()
    model = DummyClassifier(strategy="constant", constant=constant).fit(X, y)
    assert pu_scorer(0.3)(model, X, y) == pytest.approx(expected)


def test_the_score_is_minus_the_error_rate_when_the_labelled_rows_are_the_hidden_positives():
    U, _, truth = gaussians(0, 500, shift=1)
    X, y = np.vstack([U[truth], U]), np.repeat(["known", "other"], [150, 500])
    model = PUClassifier(prior=0.3, lam=0.01, kernel="linear", pos_label="known").fit(X, y)
    error = np.mean((model.predict(U) == "known") != truth)
    assert model.score(X, y) == pytest.approx(-error)
    assert pu_scorer(0.3, pos_label="known")(model, X, y) == pytest.approx(-error)


def test_a_grid_search_rejects_the_penalty_that_finds_nothing():
    X, y, _ = gaussians()
    model = PUClassifier(prior=0.3, kernel="linear")
    search = GridSearchCV(model, {"lam": [1e3, 1e-2]}, scoring=pu_scorer(0.3), cv=3).fit(X, y)
    assert search.best_params_ == {"lam": 1e-2}


@pytest.mark.parametrize("prior", [0, 1, np.nan, "auto"])
def test_the_scorer_refuses_a_prior_outside_the_unit_interval(prior):
    with pytest.raises(ValueError, match="prior"):
        pu_scorer(prior)
