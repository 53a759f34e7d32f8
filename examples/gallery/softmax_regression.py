"""Softmax regression: a matrix of weights, with a column for each class."""

import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

import pu_models as pm


def softmax_regression(X, one_hot, lam):
    m = pyo.ConcreteModel()
    m.W, m.b = pm.variables((X.shape[1], one_hot.shape[1])), pm.variables(one_hot.shape[1])
    W, b = pm.matrix(m.W), pm.vector(m.b)
    S = X @ W + b
    loss = pm.logsumexp(S, axis=1).sum() - (one_hot * S).sum()
    m.centred = pyo.Constraint(expr=b.sum() == 0)  # A shift of all intercepts would change nothing.
    m.objective = pm.Objective(expr=loss + lam / 2 * pm.sum_squares(W))
    return m


X, y = load_wine(return_X_y=True)
X = scale(X)
model = softmax_regression(X, np.eye(3)[y], lam=1)
result = pm.solve(model)
scores = X @ result.value(model.W) + result.value(model.b)
print(f"{result.status}: {np.mean(scores.argmax(axis=1) == y):.1%} of the wines get their cultivar")
