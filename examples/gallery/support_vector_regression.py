"""Support vector regression: errors within a tube are free."""

import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

import pu_models as pm


def support_vector_regression(X, y, C, epsilon):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    w = pm.vector(m.w)
    excess = pm.pos(abs(X @ w + m.b - y) - epsilon)
    m.objective = pm.Objective(expr=C * excess.sum() + pm.sum_squares(w) / 2)
    return m


X, y = map(scale, load_diabetes(return_X_y=True))
model = support_vector_regression(X, y, C=0.1, epsilon=0.5)
result = pm.solve(model)
errors = X @ result.value(model.w) + result.value(model.b) - y
print(f"{result.status}: {np.mean(np.abs(errors) < 0.5):.0%} of the patients lie inside the tube")
