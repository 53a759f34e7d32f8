"""Other solvers, from the same arrays. Each returns the model's objective at the point that it found."""

import warnings

import numpy as np
from scipy.optimize import lsq_linear, minimize
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from .data import LAM, PRIOR


def gram_product(phi):
    """Not a solver, but the least that a second-order method must do."""
    np.matmul(phi.T, phi)


def _double_hinge(phi_p, phi_u, alpha, b):
    scores = phi_u @ alpha + b
    loss = np.maximum(0, np.maximum((1 + scores) / 2, scores)).mean()
    return loss - PRIOR * (phi_p.mean(axis=0) @ alpha + b) + LAM / 2 * alpha @ alpha


def cvxpy_double_hinge(phi_p, phi_u, solver, score_variables=False):
    """With a variable for each score, ``Φ_U`` enters the solver's matrix once and not twice."""
    import cvxpy as cp

    alpha, b, xi = cp.Variable(phi_u.shape[1]), cp.Variable(), cp.Variable(len(phi_u), nonneg=True)
    scores, rows = phi_u @ alpha + b, []
    if score_variables:
        variables = cp.Variable(len(phi_u))
        scores, rows = variables, [variables == scores]
    risk = cp.mean(xi) - PRIOR * (phi_p.mean(axis=0) @ alpha + b)
    rows += [xi >= (1 + scores) / 2, xi >= scores]
    cp.Problem(cp.Minimize(risk + LAM / 2 * cp.sum_squares(alpha)), rows).solve(solver=solver)
    return _double_hinge(phi_p, phi_u, alpha.value, b.value)


def rehline_double_hinge(phi_p, phi_u):
    """Two ReLUs for each unlabelled row. The linear term is one more row, whose ReLU never reaches zero."""
    from rehline import ReHLine

    size = len(phi_u)
    rows = np.ones((size + 1, phi_u.shape[1] + 1))
    rows[:size, :-1], rows[size, :-1] = phi_u, phi_p.mean(axis=0)
    slopes = np.full((2, size + 1), 0.5 / size)
    offsets = slopes * [[1], [-1]]
    slopes[:, size], offsets[:, size] = (-PRIOR, 0), (100 * PRIOR, 0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        point = ReHLine(U=slopes / LAM, V=offsets / LAM).fit(rows).coef_
    return _double_hinge(phi_p, phi_u, point[:-1], point[-1])


def lbfgs_logistic(phi_p, phi_u):
    mean_p = phi_p.mean(axis=0)

    def value_and_gradient(point):
        alpha, b = point[:-1], point[-1]
        scores = phi_u @ alpha + b
        slopes = expit(scores) / len(scores)
        value = np.logaddexp(0, scores).mean() - PRIOR * (mean_p @ alpha + b) + LAM / 2 * alpha @ alpha
        return value, np.append(slopes @ phi_u - PRIOR * mean_p + LAM * alpha, slopes.sum() - PRIOR)

    start, options = np.zeros(phi_u.shape[1] + 1), {"gtol": 1e-8, "ftol": 0}
    return minimize(value_and_gradient, start, jac=True, method="L-BFGS-B", options=options).fun


def _psvm_dual(table, y, alpha, epsilon=0.0):
    fit = table @ alpha
    return fit @ (fit / 2 - y) + epsilon * np.abs(alpha).sum()


def bounded_least_squares(table, y, bound, method):
    return _psvm_dual(table, y, lsq_linear(table, y, (-bound, bound), method=method).x)


def lasso(estimator, table, y, epsilon):
    fitted = estimator(alpha=epsilon / len(y), fit_intercept=False, tol=1e-8, max_iter=100_000).fit(table, y)
    return _psvm_dual(table, y, fitted.coef_, epsilon)


def linear_svc(features, y, loss):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted = LinearSVC(C=0.5, loss=loss, tol=1e-6, max_iter=3000, random_state=0).fit(features, y)
    w, errors = fitted.coef_[0], np.maximum(0, 1 - y * fitted.decision_function(features))
    return w @ w + errors.sum() if loss == "hinge" else (w @ w + errors @ errors) / 2
