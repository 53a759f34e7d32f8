import numpy as np
import pyomo.environ as pyo
import pytest
from sklearn.base import clone

import pu_models as pm
from pu_models.estimators import (
    PSVMClassifier,
    PSVMRegressor,
    PSVMSelector,
    PUClassifier,
    WarmStartSVC,
    WeightedSVC,
)
from tests.estimators.tasks import gaussians, three_classes

pytestmark = pytest.mark.filterwarnings("ignore::pu_models.estimators.PriorWarning")

FIXED = {"prior": 0.3, "lam": 0.01, "kernel": "linear"}
EVERY_KIND = [
    PUClassifier(n_centers=20, random_state=0),
    PUClassifier("ramp", **FIXED),
    WeightedSVC(n_centers=20),
    WarmStartSVC(),
    PSVMClassifier(n_centers=20),
    PSVMRegressor(C=1.0, kernel="linear"),
    PSVMSelector(n_features_to_select=2),
]


def scores_of(model, X):
    if isinstance(model, PSVMSelector):
        return X @ model.coef_ + model.intercept_
    return model.predict(X) if isinstance(model, PSVMRegressor) else model.decision_function(X)


@pytest.mark.parametrize("model", EVERY_KIND, ids=lambda model: type(model).__name__)
def test_a_bound_on_the_scores_of_raw_rows_holds_in_the_fitted_model(model):
    X, y, _ = gaussians(60, 120)
    X += 5
    probe = X[y == 1].mean(axis=0, keepdims=True)
    bound = scores_of(clone(model).fit(X, y), probe)[0] - 0.3

    def cap(model, context):
        model.cap = pm.VectorConstraint(context.scores(probe) <= bound)

    assert scores_of(clone(model).set_params(constraints=cap).fit(X, y), probe)[0] <= bound + 1e-5


@pytest.mark.parametrize("model", EVERY_KIND, ids=lambda model: type(model).__name__)
def test_the_solver_is_chosen_by_name(model):
    with pytest.raises(pm.BackendError, match="nonesuch"):
        clone(model).set_params(solver="nonesuch").fit(*gaussians(20, 40)[:2])


@pytest.mark.parametrize("solver", ["highs", "ipopt"])
def test_other_backends_give_the_same_classifier(solver):
    if solver not in pm.available_solvers():
        pytest.skip(f"{solver} is not installed")
    X, y, _ = gaussians(40, 100)
    expected = PUClassifier(**FIXED, solver="numpy").fit(X, y).coef_
    np.testing.assert_allclose(PUClassifier(**FIXED, solver=solver).fit(X, y).coef_, expected, atol=1e-2)


def test_tuning_is_constrained_too_and_every_fold_trains_on_positives():
    X, y, _ = gaussians(3, 100)
    seen = []

    def no_first_column(model, context):
        seen.append(context.rows)
        model.alpha[0].fix(0)

    model = PUClassifier(kernel="linear", constraints=no_first_column, random_state=0).fit(X, y)
    assert model.coef_[0, 0] == 0
    assert [y[rows].sum() for rows in seen] == [2] * 6 + [3]
    np.testing.assert_array_equal(seen[-1], np.arange(103))


def test_a_constraint_that_does_not_bind_leaves_the_tuned_model_as_it_is():
    X, y, _ = gaussians(prior=0.1, shift=1.5)
    model = PUClassifier(kernel="linear", random_state=0)
    slack = clone(model).set_params(constraints=lambda model, _: model.b.setub(100)).fit(X, y)
    np.testing.assert_allclose(slack.decision_function(X), model.fit(X, y).decision_function(X), atol=1e-2)


def test_a_constraint_on_the_intercept_outlasts_the_placing_of_the_threshold():
    X, y, _ = gaussians(prior=0.1, shift=1.5)
    model = PUClassifier(kernel="linear", constraints=lambda model, _: model.b.fix(0.25), random_state=0)
    assert model.fit(X, y).intercept_.tolist() == [0.25]


def test_the_final_model_has_at_most_max_samples_rows_of_each_kind():
    X, y, _ = gaussians()
    seen = []
    PUClassifier(**FIXED, max_samples=150, constraints=lambda _, context: seen.append(context.rows)).fit(X, y)
    assert np.bincount(y[seen[0]]).tolist() == [150, 100]


def test_the_context_names_the_class_and_the_rows_with_weight():
    X, y = three_classes()
    seen = {}
    model = WeightedSVC(constraints=lambda _, context: seen.update({context.label: context.rows.tolist()}))
    model.fit(X, y, sample_weight=np.arange(60) >= 10)
    assert seen == {label: list(range(10, 60)) for label in "abc"}


def test_constraints_that_nothing_meets_are_reported_from_tuning():
    def impossible(model, context):
        model.low, model.high = pyo.Constraint(expr=model.b <= 0), pyo.Constraint(expr=model.b >= 1)

    with pytest.raises(pm.NotSolvedError, match="infeasible"):
        PUClassifier(kernel="linear", constraints=impossible).fit(*gaussians(5, 20)[:2])


@pytest.mark.parametrize(
    "model",
    [
        PUClassifier(kernel="linear", random_state=0),
        WeightedSVC(kernel="linear"),
        PSVMClassifier(kernel="linear"),
        PSVMRegressor(C=1.0, kernel="precomputed"),
        PSVMSelector(n_features_to_select=3),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_models_alpha_weighs_the_raw_columns(model):
    X, y, _ = gaussians(60, 120)
    X = np.column_stack([X * [1, 10, 0.1] + 5, np.ones(len(X))])

    def cap(model, context):
        model.alpha[1].fix(-0.02)
        model.alpha[2].setub(0.01)

    coefficients = clone(model).set_params(constraints=cap).fit(X, y).coef_.ravel()
    np.testing.assert_allclose(coefficients[1:], [-0.02, 0.01, 0], atol=1e-5)


@pytest.mark.parametrize("model", [PSVMSelector(n_features_to_select=5), PSVMSelector(C=0.1)], ids=repr)
def test_an_idle_constraint_selects_the_same_columns(model):
    X = np.random.default_rng(0).normal(size=(40, 200)) * np.geomspace(1e-3, 1e3, 200)
    y = X[:, :200:40] @ (1 / X[:, :200:40].std(axis=0))
    idle = clone(model).set_params(constraints=lambda *_: None)
    np.testing.assert_array_equal(idle.fit(X, y).get_support(), clone(model).fit(X, y).get_support())


@pytest.mark.parametrize(
    "returns",
    [
        lambda model, _: model.b <= 0,
        lambda model, _: [pyo.Constraint(expr=model.b <= 0)],
        lambda _, context: context.scores(np.eye(3)) <= 0,
        lambda _, context: pm.VectorConstraint(context.scores(np.eye(3)) <= 0),
    ],
)
def test_a_constraint_that_is_returned_and_not_added_is_not_ignored(returns):
    with pytest.raises(pm.ModelError, match="not in the model"):
        WeightedSVC(constraints=returns).fit(*three_classes())
