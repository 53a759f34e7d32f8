"""A Neyman-Pearson PU classifier: flag as few unlabelled rows as can be, and miss few known positives.

It needs no class prior. The hinge bounds the share of the known positives that are missed.
"""

import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import pu_models as pm


def neyman_pearson(positives, unlabelled, misses, lam):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(positives.shape[1]), pyo.Var()
    w = pm.vector(m.w)
    m.recall = pyo.Constraint(expr=pm.pos(1 - (positives @ w + m.b)).mean() <= misses)
    m.objective = pm.Objective(expr=pm.softplus(unlabelled @ w + m.b).mean() + lam / 2 * pm.sum_squares(w))
    return m


X, benign = load_breast_cancer(return_X_y=True)
X, malignant = scale(X), benign == 0
labelled = malignant & (np.random.default_rng(0).random(len(X)) < 0.4)
model = neyman_pearson(X[labelled], X[~labelled], misses=0.1, lam=0.05)
result = pm.solve(model)
flagged = X @ result.value(model.w) + result.value(model.b) > 0
found, false = flagged[malignant & ~labelled].mean(), flagged[~malignant].mean()
print(f"{result.status}: flags {found:.0%} of the hidden malignant tumours, and {false:.0%} of the benign")
