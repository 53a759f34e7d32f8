"""The estimators, with the names of the release's docs."""

import json
import warnings

import numpy as np
import pyomo.environ as pyo
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pu_models as pm
from pu_models import estimators as est


def positive_and_unlabelled(X, truth, known):
    model = est.PUClassifier(n_centers=30, max_samples=None, random_state=0, n_jobs=1).fit(X, known)
    low, high = model.prior_interval_
    assert low <= model.prior_ <= high
    assert abs(model.prior_ - truth[~known].mean()) < 0.1
    assert (model.predict(X) == truth).mean() > 0.9
    assert np.array_equal(model.predict_proba(X)[:, 1] > 0.5, model.decision_function(X) > 0)
    assert (model.certificate_.ok, model.cv_auc_ > 0.9, model.cv_risk_ < 0.2, model.lam_ > 0) == (True,) * 4
    assert (model.gamma_ is None) == (model.kernel_ == "linear")

    estimate = est.estimate_prior(X, known, random_state=0)
    assert estimate.interval[0] <= estimate.value <= estimate.interval[1]
    plain = make_pipeline(StandardScaler(), est.PUClassifier(prior=estimate.value, kernel="linear"))
    grid = {"puclassifier__lam": [0.1, 1], "puclassifier__loss": ["squared", "hinge"]}
    assert (
        GridSearchCV(plain, grid, scoring=est.pu_scorer(estimate.value), cv=2).fit(X, known).best_score_
        > -0.2
    )


def constrained(X, known):
    group, weights = X[:, 1] > np.median(X[:, 1]), np.arange(len(X)) % 3

    def similar_scores(model, context):
        assert (context.label, list(context.rows)) == (True, list(np.flatnonzero(weights)))
        gap = pm.total(context.scores(X), group / group.sum() - ~group / (~group).sum())
        model.fair = pyo.Constraint(expr=(-0.1, gap, 0.1))
        model.alpha[2].fix(0)

    fair = est.PUClassifier(prior=0.25, lam=0.01, kernel="linear", constraints=similar_scores)
    scores = fair.fit(X, known, weights).decision_function(X)
    assert abs(scores[group].mean() - scores[~group].mean()) <= 0.1 + 1e-5
    assert np.allclose(scores, X[:, :2] @ fair.coef_[0, :2] + fair.intercept_[0])


def supervised(X, y):
    old = est.WarmStartSVC().fit(X[:200], y[:200])
    for model in (
        est.WeightedSVC("ramp", kernel="linear", class_weight="balanced", solver="numpy"),
        est.PSVMClassifier(C=1.0, epsilon=0.1, n_centers=20),
        est.WarmStartSVC(FrozenEstimator(old), lam=10, loss="hinge", scale=2.0),
        est.WarmStartSVC(w0=old.coef_[0]),
    ):
        assert model.fit(X[200:], y[200:]).score(X, y) > 0.9
    assert est.PSVMRegressor(C=10.0, kernel="precomputed").fit(X, X[:, 0]).score(X, X[:, 0]) > 0.999
    selector = est.PSVMSelector(n_features_to_select=1, target="numbers").fit(X, X[:, 1])
    assert selector.get_support(indices=True).tolist() == np.flatnonzero(selector.weights_).tolist() == [1]
    assert selector.epsilon_ > 0


def saving(X, y):
    model = est.WeightedSVC(n_centers=10).fit(X, y)
    est.save(model, "model.pum", keep_rows=True)  # the upgrade step of 0.3.0
    assert np.array_equal(est.load("model.pum").decision_function(X), model.decision_function(X))
    with np.load("model.pum") as archive:
        fitted = json.loads(archive["model.json"])["fitted"]
        centers, weights, intercept = (
            archive[f"arrays/{fitted[name]['array']}"] for name in ("centers_", "dual_coef_", "intercept_")
        )
    basis = np.exp(-fitted["gamma_"] * ((centers - X[0]) ** 2).sum(axis=1))
    assert np.allclose(weights @ basis + intercept, model.decision_function(X[:1]))


if __name__ == "__main__":
    warnings.simplefilter("ignore", est.PriorWarning)
    rng = np.random.default_rng(0)
    positive = rng.random(400) < 0.4
    table, marked = rng.normal(size=(400, 3)) + 2.5 * positive[:, None], positive & (rng.random(400) < 0.5)
    positive_and_unlabelled(table, positive, marked)
    constrained(table, marked)
    supervised(table, positive)
    saving(table, positive)
