import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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
    assert [y[rows].sum() for rows in seen] == [2] * 3 + [3]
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


def bounded_gap(bound):
    def constrain(model, context):
        member = context.groups == "f"
        gap = pm.total(context.scores(context.X), member / member.sum() - ~member / (~member).sum())
        model.fair = pyo.Constraint(expr=(-bound, gap, bound))

    return constrain


@pytest.mark.parametrize("model", EVERY_KIND, ids=lambda model: type(model).__name__)
def test_the_context_has_the_rows_that_each_model_trains_on_and_their_groups(model):
    X, y, _ = gaussians(30, 60)
    seen = []
    model = clone(model).set_params(constraints=lambda _, context: seen.append(context))
    assert model.fit(X, y, groups=np.arange(90) + 100).multipliers_ == {}
    assert seen
    for context in seen:
        np.testing.assert_array_equal(context.X, X[context.rows])
        np.testing.assert_array_equal(context.groups, context.rows + 100)
    with pytest.raises(pm.ModelError, match=r"groups has shape \(89,\)"):
        model.fit(X, y, groups=np.arange(89))


@pytest.mark.parametrize("model", [PUClassifier(**FIXED), WeightedSVC(n_centers=20)], ids=["pu", "svc"])
def test_a_bound_between_groups_holds_behind_a_scaler_in_every_fold(model):
    X, y, _ = gaussians(60, 120)
    X, sex = 50 * X + 300, np.where(X[:, 0] > 0, "f", "m")
    pipeline = make_pipeline(StandardScaler(), clone(model).set_params(constraints=bounded_gap(0.1)))
    with sklearn.config_context(enable_metadata_routing=True):
        folds = cross_validate(
            pipeline,
            X,
            y,
            cv=3,
            scoring="roc_auc",
            params={"groups": sex},
            return_estimator=True,
            return_indices=True,
        )
    for fitted, rows in zip(folds["estimator"], folds["indices"]["train"], strict=True):
        scores, member = fitted.decision_function(X[rows]), sex[rows] == "f"
        assert scores[member].mean() - scores[~member].mean() == pytest.approx(0.1, abs=1e-4)
        assert fitted[-1].multipliers_["fair"] < 0


def test_groups_that_are_routed_to_a_splitter_need_no_request():
    X, y = three_classes()
    with sklearn.config_context(enable_metadata_routing=True):
        folds = cross_validate(WarmStartSVC(), X, y, cv=GroupKFold(2), params={"groups": np.arange(60) // 6})
    assert folds["test_score"].min() > 0.9


def test_a_multiplier_is_the_price_of_its_bound():
    X, _, y = gaussians(0, 100, shift=1)
    sex = np.where(X[:, 0] > 0, "f", "m")

    def fit(bound):
        model = WarmStartSVC(constraints=bounded_gap(bound)).fit(X, y, groups=sex)
        errors = np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))
        return (errors @ errors + (model.coef_**2).sum()) / 2, model.multipliers_["fair"]

    assert fit(0.2)[1] == pytest.approx((fit(0.21)[0] - fit(0.19)[0]) / 0.02, rel=1e-2)


def test_multipliers_have_a_row_for_each_class():
    def cap(model, context):
        model.unused = pyo.ConstraintList()
        if context.label != "b":
            model.cap = pm.VectorConstraint(pm.vector(model.w) <= 0.1)

    multipliers = WarmStartSVC(constraints=cap).fit(*three_classes()).multipliers_
    assert multipliers["unused"].shape == (3, 0)
    np.testing.assert_array_equal(multipliers["cap"] < -1e-3, np.diag([True, False, True]))


@pytest.mark.parametrize("unit", [1, 1e3, 1e9])
@pytest.mark.parametrize(
    "model",
    [PUClassifier(**FIXED), PUClassifier(kernel="linear", random_state=0), WeightedSVC(kernel="linear")],
    ids=["fixed", "tuned", "weighted"],
)
def test_constraints_speak_of_raw_columns_beside_epoch_times(model, unit):
    X, y, truth = gaussians(60, 120)
    X[:, 0] = unit * (1.7e9 + 3e6 * X[:, 0])

    def fit(constraints):
        return clone(model).set_params(constraints=constraints).fit(X, y if "prior" in vars(model) else truth)

    capped = fit(lambda model, _: model.alpha[1].setub(-0.1))
    assert capped.coef_[0, 1] == pytest.approx(-0.1, abs=1e-4)
    assert capped.coef_[0, 0] * unit * 3e6 > 0.1
    assert fit(lambda model, _: model.alpha[0].setub(0)).coef_[0, 0] * unit * 3e6 < 1e-4

    def falling(model, _):
        model.falling = pm.VectorConstraint(pm.vector(model.alpha)[:2] <= 0)
        model.objective.expr += 1e6 * model.alpha[2] ** 2

    np.testing.assert_allclose(fit(falling).coef_[0] * [unit * 3e6, 1, 1], 0, atol=1e-3)
    assert fit(lambda model, _: model.b.fix(0.25)).intercept_[0] == pytest.approx(0.25, abs=1e-4)


@pytest.mark.parametrize("banned", ["region", "age", "same"])
def test_a_ban_falls_on_all_the_weights_of_the_named_column_and_on_no_other(banned):
    X, y, _ = gaussians(60, 200)
    table = pd.DataFrame({"region": np.array(["n", "e", "s"])[np.digitize(X[:, 0], [0, 1])], "age": X[:, 1]})

    def ban(model, context):
        model.ban = pm.VectorConstraint(context.weights(banned) == 0)

    table["same"] = 1
    sizes = PUClassifier("logistic", **FIXED, constraints=ban).fit(table, y).explain(table).abs().max()
    assert set(sizes.index[sizes < 1e-6]) == {banned, "same"}


@pytest.mark.parametrize("model", [WarmStartSVC(), PSVMRegressor(C=1.0, kernel="linear")], ids=repr)
def test_the_weights_of_a_column_go_by_name_or_position_in_every_linear_model(model):
    X, y, _ = gaussians(30, 60)

    def fit(column, table, model=model):
        def fix(model, context):
            model.fixed = pm.VectorConstraint(context.weights(column) == -0.25)

        return clone(model).set_params(constraints=fix).fit(table, y).coef_.ravel()[1]

    frame = pd.DataFrame(X, columns=list("abc"))
    assert [fit(1, X), fit("b", frame)] == pytest.approx([-0.25] * 2, abs=1e-5)
    with pytest.raises(pm.ModelError, match=r"no column.*\['a', 'b', 'c'\]"):
        fit("d", frame)
    with pytest.raises(pm.ModelError, match="kernel='linear'"):
        fit(1, X, WeightedSVC(n_centers=5))
