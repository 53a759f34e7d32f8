"""The lasso: least squares with a penalty that sets most weights to exactly zero."""

import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

import pu_models as pm


def lasso(X, y, lam):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    m.lam = pyo.Param(mutable=True, initialize=lam)
    w = pm.vector(m.w)
    m.objective = pm.Objective(expr=((X @ w + m.b - y) ** 2).mean() / 2 + m.lam * pm.norm(w, 1))
    return m


X, y = map(scale, load_diabetes(return_X_y=True))
model = lasso(X, y, lam=0.1)
result = pm.solve(model)
print(
    f"{result.status}: the columns {np.flatnonzero(result.value(model.w))} predict the progress of diabetes"
)
