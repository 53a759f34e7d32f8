"""A small instance of each model in the catalogue."""

import numpy as np

import pu_models as pm

RANDOM = np.random.default_rng(0)
X, Z = RANDOM.normal(size=(30, 4)), RANDOM.normal(size=(4, 6))
Y = np.sign(X[:, 0] + RANDOM.normal(size=30))
PU = {"phi_p": X[Y > 0][:6], "phi_u": X, "prior": 0.4, "lam": 0.01}
WARM = {"X": X, "y": Y, "w0": np.ones(4), "lam": 0.5}

FORMULATIONS = {
    "pu_squared": lambda: pm.pu_squared(**PU),
    "pu_logistic": lambda: pm.pu_logistic(**PU),
    "pu_double_hinge": lambda: pm.pu_double_hinge(**PU),
    "pu_model": lambda: pm.pu_model(pm.PiecewiseLinear([-1, -0.5, 0], [0, 1, 0]), **PU),
    "weighted_hinge": lambda: pm.weighted_hinge(X, Y, lam=0.01),
    "weighted_ramp": lambda: pm.weighted_ramp(X, Y, lam=0.01),
    "ramp_step": lambda: pm.ramp_step(X, Y, -0.5 * (Y * X[:, 0] < -0.5), lam=0.01),
    "psvm_primal": lambda: pm.psvm_primal(X, Z, Y, C=0.05),
    "psvm_dual": lambda: pm.psvm_dual(X @ Z, Y, C=0.05),
    "psvm_selection_primal": lambda: pm.psvm_selection_primal(X, Z, Y, epsilon=2),
    "psvm_selection_dual": lambda: pm.psvm_selection_dual(X @ Z, Y, epsilon=2),
    "warm_start_svm": lambda: pm.warm_start_svm(**WARM),
    "warm_start_hinge": lambda: pm.warm_start_svm(**WARM, loss="hinge"),
    "warm_start_transform": lambda: pm.warm_start_transform(pm.warm_start_svm(**WARM)).model,
    "quadratic_program": lambda: pm.quadratic_program(X.T @ X, X.T @ Y, A=Z.T, upper=np.full(6, 0.1)),
}
