r"""
The lasso
=========

Which few measurements predict the progress of diabetes? The penalty sets most
weights to exactly zero:

.. math::

   \min_{w, b}\ \frac{1}{2n}\|Xw + b - y\|^2 + \lambda\|w\|_1

With :math:`\lambda` as a mutable Param, one model serves the whole path.
"""

import matplotlib.pyplot as plt
import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

import pu_models as pm


def lasso(X, y, lam):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    m.lam = pyo.Param(mutable=True, initialize=lam)
    w = pm.array(m.w)
    loss = ((X @ w + m.b - y) ** 2).mean() / 2
    m.objective = pm.Objective(expr=loss + m.lam * pm.norm(w, 1))
    return m


X, y = map(scale, load_diabetes(return_X_y=True))
names = np.array(load_diabetes().feature_names)
model = lasso(X, y, lam=0.1)
result = pm.solve(model)
print(f"{result.status}:", *names[result.value(model.w) != 0])

lams = np.geomspace(0.6, 0.001, 40)
path = pm.solve_path(model, model.lam, lams)
plt.semilogx(lams, [step.value(model.w) for step in path], label=names)
plt.gca().set(xlabel="lam", ylabel="weight")
plt.legend(ncols=2)
plt.show()
