"""A user's own model as an estimator, against scikit-learn's estimators of the same problems."""

import pickle

import joblib
import numpy as np
import pyomo.environ as pyo
import pytest
import sklearn
from sklearn.base import clone
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import pu_models as pm
from pu_models.estimators import ModelClassifier, ModelRegressor
from tests.estimators.tasks import three_classes

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 5))
Y = X @ [2, 0, -1, 0, 0] + 3 + RANDOM.normal(size=60)
WEIGHTS = RANDOM.uniform(0.1, 3, 60)


def lasso(X, y, lam=0.1):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    w = pm.array(m.w)
    m.objective = pm.Objective(expr=((X @ w + m.b - y) ** 2).mean() / 2 + lam * pm.norm(w, 1))
    return m


def ridge(X, y, sample_weight, alpha=1.0):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    w = pm.array(m.w)
    m.objective = pm.Objective(
        expr=pm.sum_squares(X @ w + m.b - y, sample_weight) + alpha * pm.sum_squares(w)
    )
    return m


def logistic(X, y, C=1.0):
    m = pyo.ConcreteModel()
    if y.ndim == 1:
        m.w = pm.variables(X.shape[1])
        w = pm.array(m.w)
        loss = pm.softplus(-y * (X @ w)).sum()
    else:
        m.w = pm.variables((X.shape[1], y.shape[1]))
        w = pm.array(m.w)
        loss = pm.logsumexp(X @ w, axis=1).sum() - (y * (X @ w)).sum()
    m.objective = pm.Objective(expr=C * loss + pm.sum_squares(w) / 2)
    return m


@pytest.mark.parametrize(
    "estimator", [ModelRegressor(lasso, lam=0.01), ModelRegressor(ridge), ModelClassifier(logistic)]
)
def test_scikit_learns_own_checks_pass(estimator):
    checks = [each["check_name"] for each in check_estimator(estimator, on_skip=None)]
    assert ("check_sample_weights_shape" in checks) == (estimator.build is ridge)


def test_a_search_through_a_pipeline_scores_as_it_does_with_scikit_learns_lasso():
    def search(model, name):
        grid = {f"{type(model).__name__.lower()}__{name}": [0.01, 0.3, 2]}
        return GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=3, n_jobs=2).fit(X, Y)

    with joblib.parallel_config(backend="threading"):
        ours, theirs = search(ModelRegressor(lasso), "lam"), search(Lasso(tol=1e-10), "alpha")
    np.testing.assert_allclose(*(each.cv_results_["mean_test_score"] for each in (ours, theirs)), atol=1e-4)
    best = pickle.loads(pickle.dumps(ours)).best_estimator_[-1]
    np.testing.assert_allclose(best.coef_, theirs.best_estimator_[-1].coef_, atol=1e-4)
    assert best.intercept_ == best.values_["b"] == pytest.approx(Y.mean(), abs=1e-4)
    assert (best.lam, best.certificate_.ok) == (theirs.best_estimator_[-1].alpha, True)


def test_weights_are_routed_to_a_builder_that_takes_them_and_refused_by_another():
    with sklearn.config_context(enable_metadata_routing=True):
        models = [
            each.set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
            for each in (ModelRegressor(ridge, alpha=5), Ridge(alpha=5))
        ]
        scores = [cross_validate(each, X, Y, params={"sample_weight": WEIGHTS}) for each in models]
    np.testing.assert_allclose(scores[0]["test_score"], scores[1]["test_score"], atol=1e-5)
    with pytest.raises(pm.ModelError, match="only if build does"):
        ModelRegressor(lasso).fit(X, Y, sample_weight=WEIGHTS)


@pytest.mark.parametrize("classes", ["ab", "abc"])
def test_a_classifier_passes_signs_or_a_column_for_each_class(classes):
    X, y = three_classes()
    X, y = X[np.isin(y, list(classes))], y[np.isin(y, list(classes))]
    ours = ModelClassifier(logistic, C=0.2).fit(X, y)
    theirs = LogisticRegression(C=0.2, fit_intercept=False, tol=1e-10).fit(X, y)
    for name in ("coef_", "intercept_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3, strict=True)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_scores_name_their_vars_and_there_may_be_several_targets():
    def fitted_lines(X, y):
        m = pyo.ConcreteModel()
        m.u = pm.variables((y.shape[1], X.shape[1]))
        m.objective = pm.Objective(expr=pm.sum_squares(X @ pm.array(m.u).T - y))
        return m

    y = np.c_[Y, WEIGHTS]
    model = ModelRegressor(fitted_lines, lambda X, u: X @ u.T).fit(X, y)
    np.testing.assert_allclose(model.predict(X), X @ np.linalg.lstsq(X, y)[0], atol=1e-5)
    assert not hasattr(model, "coef_")
    for scores, message in [
        (None, r"Var named 'w', but the model has \['u'\]"),
        (lambda X, u: X @ u[0], "shape"),
    ]:
        with pytest.raises(pm.ModelError, match=message):
            model.set_params(scores=scores).fit(X, y)


def test_the_scores_get_the_builders_keywords_and_leave_out_no_intercept():
    def scaled(X, y, factor=1.0):
        m = pyo.ConcreteModel()
        m.w, m.bias = pm.variables(X.shape[1]), pyo.Var()
        m.objective = pm.Objective(expr=pm.sum_squares(factor * X @ pm.array(m.w) + m.bias - y))
        return m

    model = ModelRegressor(scaled, lambda X, w, bias, factor=1.0: factor * X @ w + bias, factor=5)
    np.testing.assert_allclose(model.fit(X, Y).predict(X), Ridge(0).fit(X, Y).predict(X), atol=1e-5)
    with pytest.raises(pm.ModelError, match="leave out the Var 'bias'"):
        ModelRegressor(scaled).fit(X, Y)
    with pytest.raises(pm.ModelError, match="OneVsRestClassifier"):
        ModelClassifier(lasso).fit(*three_classes())


def test_the_parameters_are_the_keywords_of_the_present_builder():
    model = clone(ModelRegressor(lasso))
    assert model.get_params() == {"build": lasso, "scores": None, "solver": "auto", "lam": 0.1}
    model.set_params(alpha=2, build=ridge).alpha += 1
    assert model.get_params() == {"build": ridge, "scores": None, "solver": "auto", "alpha": 3}
    with pytest.raises(ValueError, match=r"'lam'.*'alpha'"):
        model.set_params(lam=1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ModelRegressor(lambda X, y: None), "NoneType"),
        (ModelRegressor(lambda X, y: pm.solve(lasso(X, y))), "Result"),
        (ModelRegressor(lambda X, y: pyo.ConcreteModel()), "no objective"),
        (ModelRegressor(lambda X: None), "too many"),
        (ModelRegressor(lasso, lamda=1), "lamda"),
        (ModelRegressor(pyo.ConcreteModel()), "cannot be called"),
    ],
    ids=["nothing", "a result", "no objective", "no y", "misspelt", "a model"],
)
def test_a_wrong_builder_is_shown_a_right_one(model, message):
    with pytest.raises(pm.ModelError, match=message) as caught:
        model.fit(X, Y)
    exec(str(caught.value).split("\n\n")[1].strip(), names := {"pm": pm, "pyo": pyo})
    assert ModelRegressor(names["build"]).fit(X, Y).score(X, Y) > 0.7
