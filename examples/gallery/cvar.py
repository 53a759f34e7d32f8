r"""
A cap on the worst errors
=========================

What does it cost in mean error to keep the worst 5% of the errors small? Their
mean is the conditional value at risk:

.. math::

   \begin{aligned}
   \min_{w, b}\ & \operatorname{mean}|Xw + b - y| \\
   \text{s.t. } & \operatorname{CVaR}_{0.05}|Xw + b - y| \le c
   \end{aligned}

The constraint's multiplier is the slope of the curve.
"""

import matplotlib.pyplot as plt
import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

import pu_models as pm


def cvar_regression(X, y, share, cap):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    m.cap = pyo.Param(mutable=True, initialize=cap)
    errors, k = abs(X @ pm.array(m.w) + m.b - y), share * len(y)
    m.tail = pyo.Constraint(expr=pm.sum_largest(errors, k) / k <= m.cap)
    m.objective = pm.Objective(expr=errors.mean())
    return m


X, y = map(scale, load_diabetes(return_X_y=True))
model = cvar_regression(X, y, share=0.05, cap=1.5)
result = pm.solve(model)
slope = result.dual(model.tail)
print(f"{result.status}: mean error {result.objective:.3f}, slope {slope:.3f}")

caps = np.linspace(1.495, 1.6, 15)
path = pm.solve_path(model, model.cap, caps)
plt.plot(caps, [step.objective for step in path], marker="o")
plt.axline((1.5, result.objective), slope=slope, color="grey", linestyle=":")
plt.gca().set(xlabel="cap on the worst errors", ylabel="mean error")
plt.show()
