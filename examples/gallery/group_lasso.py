"""The group lasso: a measurement's mean, error and worst value are kept or dropped together."""

import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import pu_models as pm


def group_lasso(X, y, groups, lam):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    w = pm.vector(m.w)
    penalty = pm.norm(w[groups], axis=1).sum()  # groups has a row of column numbers for each group
    m.objective = pm.Objective(expr=((X @ w + m.b - y) ** 2).mean() / 2 + lam * penalty)
    return m


X, y = map(scale, load_breast_cancer(return_X_y=True))
groups = np.arange(30).reshape(3, 10).T
model = group_lasso(X, y, groups, lam=0.1)
result = pm.solve(model)
print(f"{result.status}: kept the measurements {np.flatnonzero(result.value(model.w)[groups].any(axis=1))}")
