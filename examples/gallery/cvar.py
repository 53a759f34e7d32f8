"""Conditional value at risk: fit well on average, and cap the mean of the worst errors."""

import pyomo.environ as pyo
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

import pu_models as pm


def cvar_regression(X, y, share, cap):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    errors, worst = abs(X @ pm.vector(m.w) + m.b - y), share * len(y)
    m.tail = pyo.Constraint(expr=pm.sum_largest(errors, worst) / worst <= cap)
    m.objective = pm.Objective(expr=errors.mean())
    return m


X, y = map(scale, load_diabetes(return_X_y=True))
model = cvar_regression(X, y, share=0.05, cap=1.5)
result = pm.solve(model)
price = -result.dual(model.tail)
print(f"{result.status}: mean error {result.objective:.3f}, which falls by {price:.2f} for each unit of cap")
