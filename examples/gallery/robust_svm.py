"""A robust SVM: each row keeps its margin wherever it lies in a ball around its measurement."""

import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import pu_models as pm


def robust_svm(X, y, radius):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    m.xi = pm.variables(len(y), domain=pyo.NonNegativeReals)
    w, xi = pm.vector(m.w), pm.vector(m.xi)
    m.margin = pm.VectorConstraint(y * (X @ w + m.b) - radius * pm.norm(w) >= 1 - xi)
    m.objective = pm.Objective(expr=xi.mean())
    return m


X, benign = load_breast_cancer(return_X_y=True)
X, y = scale(X), 1 - 2 * benign
model = robust_svm(X, y, radius=0.5)
result = pm.solve(model)
scores = X @ result.value(model.w) + result.value(model.b)
print(f"{result.status}: accuracy {np.mean(np.sign(scores) == y):.1%}")
