"""The dual of the logistic PU model: the most even chances of being positive that match the positives."""

import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import pu_models as pm


def logistic_pu_dual(phi_p, phi_u, prior, lam):
    m = pyo.ConcreteModel()
    m.chance = pm.variables(len(phi_u))
    s = pm.vector(m.chance)
    mismatch = prior * phi_p.mean(axis=0) - phi_u.T @ s / len(s)  # which is lam·alpha at the optimum
    evenness = (pm.entropy(s) + pm.entropy(1 - s)).mean()
    m.share = pyo.Constraint(expr=s.mean() == prior)
    m.objective = pm.Objective(expr=evenness - pm.sum_squares(mismatch) / (2 * lam), sense=pyo.maximize)
    return m


X, benign = load_breast_cancer(return_X_y=True)
X, malignant = scale(X), benign == 0
labelled = malignant & (np.random.default_rng(0).random(len(X)) < 0.4)
data = {"phi_p": X[labelled], "phi_u": X[~labelled], "prior": malignant[~labelled].mean(), "lam": 0.2}
model = logistic_pu_dual(**data)
result = pm.solve(model)
print(
    f"{result.status}: dual {result.objective:.6f}, primal {pm.solve(pm.pu_logistic(**data)).objective:.6f}"
)
