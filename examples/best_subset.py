"""Integers: the best hinge classifier that uses exactly k of the features."""

import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_wine

import pu_models as pm

wine, k, largest = load_wine(), 2, 5.0
X, y = (wine.data - wine.data.mean(axis=0)) / wine.data.std(axis=0), np.where(wine.target == 1, 1, -1)

model = pyo.ConcreteModel()
model.w, model.b = pm.variables(X.shape[1]), pyo.Var()
model.used = pyo.Var(range(X.shape[1]), domain=pyo.Binary)
w, used = pm.vector(model.w), pm.vector(model.used)
model.only_if_used = pm.VectorConstraint(abs(w) <= largest * used)
model.exactly_k = pyo.Constraint(expr=used.sum() == k)
model.objective = pm.Objective(expr=pm.pos(1 - y * (X @ w + model.b)).mean())

result = pm.solve(model)
chosen = [wine.feature_names[j] for j in np.flatnonzero(result.value(model.used))]
print(f"{result.status} on {result.solver}: loss {result.objective:.4f}, bound {result.objective_bound:.4f}")
print(f"{' and '.join(chosen)} classify {np.mean(y * result.value(X @ w + model.b) > 0):.1%} of the wines")
assert len(chosen) == np.count_nonzero(result.value(model.w)) == k
