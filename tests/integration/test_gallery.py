"""Each model that the gallery declares, on its real data, against an answer from another library."""

import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.optimize import least_squares, minimize
from scipy.special import expit
from sklearn.covariance import graphical_lasso
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.svm import SVC, SVR

GALLERY = Path(__file__).parents[2] / "examples" / "gallery"
approx = pytest.approx


@pytest.fixture(autouse=True)
def no_window(monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", plt.close)


def ran(name):
    """The example's names, once it has ended optimal with a model of at most 15 lines."""
    names = runpy.run_path(str(GALLERY / f"{name}.py"))
    (builder,) = (f for f in names.values() if inspect.isfunction(f) and f.__module__ == names["__name__"])
    assert len(inspect.getsourcelines(builder)[0]) <= 15
    assert names["result"].status == "optimal"
    return SimpleNamespace(**names, value=lambda name: names["result"].value(names["model"].component(name)))


def optimum(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints)).solve(cp.CLARABEL)


def test_lasso():
    e = ran("lasso")
    expected = Lasso(alpha=0.1, tol=1e-12).fit(e.X, e.y).coef_
    assert e.value("w") == approx(expected, abs=1e-5)
    assert (e.value("w") == 0).tolist() == (expected == 0).tolist()


def test_group_lasso():
    e, w, b = ran("group_lasso"), cp.Variable(30), cp.Variable()
    penalty = sum(cp.norm(w[group]) for group in e.groups)
    assert e.result.objective == approx(optimum(cp.mean((e.X @ w + b - e.y) ** 2) / 2 + 0.1 * penalty))
    assert (e.value("w") == 0).tolist() == (np.abs(w.value) < 1e-6).tolist()


def test_total_variation():
    e = ran("total_variation")
    U = cp.Variable(e.noisy.shape)
    variation = cp.sum(cp.abs(U[1:] - U[:-1])) + cp.sum(cp.abs(U[:, 1:] - U[:, :-1]))
    assert e.result.objective == approx(optimum(cp.sum_squares(U - e.noisy) / 2 + 0.1 * variation))
    assert e.value("U") == approx(U.value, abs=1e-3)


def test_softmax_regression():
    e = ran("softmax_regression")
    assert e.value("W") == approx(LogisticRegression(C=1, tol=1e-10).fit(e.X, e.y).coef_.T, abs=1e-3)


def test_support_vector_regression():
    e = ran("support_vector_regression")
    expected = SVR(kernel="linear", C=0.1, epsilon=0.5, tol=1e-8).fit(e.X, e.y).coef_[0]
    assert e.value("w") == approx(expected, abs=1e-4)


def test_huber_regression():
    e = ran("huber_regression")
    fit = least_squares(lambda v: e.X @ v[1:] + v[0] - e.spoiled, np.zeros(11), loss="huber", ftol=1e-14)
    assert e.result.objective == approx(fit.cost / len(e.y))
    assert e.value("w") == approx(fit.x[1:], abs=1e-3)


def test_neyman_pearson_pu():
    e, w, b = ran("neyman_pearson_pu"), cp.Variable(30), cp.Variable()
    recall = cp.mean(cp.pos(1 - e.X[e.labelled] @ w - b)) <= 0.1
    flags = cp.mean(cp.logistic(e.X[~e.labelled] @ w + b))
    assert e.result.objective == approx(optimum(flags + 0.025 * cp.sum_squares(w), recall), rel=1e-5)
    assert e.result.dual(e.model.recall) == approx(-recall.dual_value, rel=1e-3)
    assert e.flagged[e.labelled].mean() >= 0.9


def test_robust_svm():
    e, w, b = ran("robust_svm"), cp.Variable(30), cp.Variable()
    worst_margins = cp.multiply(e.y, e.X @ w + b) - 0.5 * cp.norm(w)
    assert e.result.objective == approx(optimum(cp.mean(cp.pos(1 - worst_margins))), rel=1e-5)


def test_cvar():
    e, w, b, level = ran("cvar"), cp.Variable(10), cp.Variable(), cp.Variable()
    errors = cp.abs(e.X @ w + b - e.y)
    tail = level + cp.mean(cp.pos(errors - level)) / 0.05 <= 1.5
    assert e.result.objective == approx(optimum(cp.mean(errors), tail))
    assert e.result.dual(e.model.tail) == approx(-tail.dual_value, rel=1e-3)
    assert tail.dual_value > 0.01


def test_logistic_pu_dual():
    e = ran("logistic_pu_dual")
    phi_p, phi_u, prior, lam = e.data.values()

    def primal(v):
        unlabelled = np.logaddexp(0, phi_u @ v[1:] + v[0]).mean()
        return unlabelled - prior * np.mean(phi_p @ v[1:] + v[0]) + lam / 2 * v[1:] @ v[1:]

    best = minimize(primal, np.zeros(31), tol=1e-8)
    assert e.result.objective == approx(best.fun, abs=1e-6)
    assert e.value("chance") == approx(expit(phi_u @ best.x[1:] + best.x[0]), abs=1e-3)


def test_derived_dual():
    e = ran("derived_dual")
    svc, expected = SVC(kernel="linear", C=0.1, tol=1e-9).fit(e.X, e.y), np.zeros(len(e.y))
    expected[svc.support_] = np.abs(svc.dual_coef_[0])
    assert e.answer.value(e.dual.margin) == approx(expected, abs=1e-4)


def test_influence():
    e = ran("influence")

    def loss(change):
        fit = LogisticRegression(C=0.1, tol=1e-12, solver="newton-cholesky")
        fit.fit(e.X[:400], e.labels, sample_weight=1 + change * e.wrong)
        return np.logaddexp(0, -e.y[400:] * fit.decision_function(e.X[400:])).mean()

    assert e.influence[e.wrong].sum() == approx((loss(1e-3) - loss(-1e-3)) / 2e-3, rel=1e-3)


def test_metric_learning():
    e, M = ran("metric_learning"), cp.Variable((13, 13), PSD=True)
    margins = cp.sum(cp.multiply(e.far, e.far @ M) - cp.multiply(e.near, e.near @ M), axis=1)
    assert e.result.objective == approx(optimum(cp.mean(cp.pos(1 - margins)) + 0.2 * cp.trace(M)), rel=1e-5)


def test_graphical_lasso():
    e = ran("graphical_lasso")
    assert e.value("Theta") == approx(graphical_lasso(e.S, 0.3, tol=1e-8, enet_tol=1e-10)[1], abs=1e-3)
