"""Data, and optima computed from raw arrays with SciPy alone: nothing here goes through the compiler."""

import numpy as np
import pyomo.environ as pyo
from scipy.optimize import minimize

import pu_models as pm

SOLVERS = ["numpy", "highs", "ipopt"]
PU_BUILDERS = {"squared": pm.pu_squared, "logistic": pm.pu_logistic, "double_hinge": pm.pu_double_hinge}
UNLABELLED_LOSS = {
    "squared": lambda g: (1 + g) ** 2 / 4,
    "logistic": lambda g: np.logaddexp(0, g),
    "double_hinge": lambda g: np.maximum(0, np.maximum((1 + g) / 2, g)),
}


def pu_data(n_u=30, m=4, seed=0):
    """Gaussian basis values of two overlapping classes, 40% of the unlabelled rows being positive."""
    rng = np.random.default_rng(seed)
    positives = rng.normal(size=(max(n_u // 10, 6), 3)) + 0.7
    unlabelled = rng.normal(size=(n_u, 3)) + np.where(rng.random((n_u, 1)) < 0.4, 0.7, -0.7)
    return tuple(
        np.exp(-((X[:, None] - unlabelled[:m]) ** 2).sum(axis=2) / 6) for X in (positives, unlabelled)
    )


def labelled_data(n=24, m=3, seed=0):
    """Rows, noisy labels of ±1, and weights of which the first is zero."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, m))
    return X, np.sign(X[:, 0] + 0.3 + rng.normal(size=n) / 2), np.r_[0, rng.uniform(0.5, 2, n - 1)]


def pu_objective(loss, phi_p, phi_u, alpha, b, prior, lam):
    risk = -prior * np.mean(phi_p @ alpha + b) + np.mean(UNLABELLED_LOSS[loss](phi_u @ alpha + b))
    return risk + lam / 2 * alpha @ alpha


def minimum(objective, size, *, rows=None, bounds=None):
    """The result of SLSQP on ``objective(x)`` subject to ``rows(x) >= 0``."""
    constraints = [] if rows is None else [{"type": "ineq", "fun": rows}]
    options = {"ftol": 1e-13, "maxiter": 2000}
    return minimize(
        objective,
        np.zeros(size),
        method="SLSQP",
        jac="3-point",
        bounds=bounds,
        constraints=constraints,
        options=options,
    )


def state(model):
    """All that a solve could change in a model."""
    values = {v.name: (v.value, v.fixed, v.bounds) for v in model.component_data_objects(pyo.Var)}
    parameters = {p.name: p.extract_values() for p in model.component_objects(pyo.Param)}
    return values, parameters, [component.name for component in model.component_objects()]
