"""Huber regression: a large error counts by its size, not by its square."""

import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

import pu_models as pm


def huber_regression(X, y, delta):
    m = pyo.ConcreteModel()
    m.w, m.b, m.y = pm.variables(X.shape[1]), pyo.Var(), pm.ArrayParam(y)
    m.objective = pm.Objective(expr=pm.huber(X @ pm.vector(m.w) + m.b - m.y, delta).mean())
    return m


X, y = map(scale, load_diabetes(return_X_y=True))
model = huber_regression(X, y, delta=1)
before = pm.solve(model).value(model.w)

spoiled = y + 100 * (np.arange(len(y)) < 5)
model.y.set_value(spoiled)  # new targets, and no new model
result = pm.solve(model)
moved = np.abs(result.value(model.w) - before).max()
print(f"{result.status}: five wild targets move no weight by more than {moved:.2f}")
