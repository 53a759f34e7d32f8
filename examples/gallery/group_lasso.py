r"""
The group lasso
===============

Each of ten measurements of a tumour comes as a mean, an error and a worst
value. Which measurements can be left out altogether?

.. math::

   \min_{w, b}\ \frac{1}{2n}\|Xw + b - y\|^2 + \lambda\sum_g\|w_g\|

``groups`` has a row of column numbers for each group.
"""

import matplotlib.pyplot as plt
import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import pu_models as pm


def group_lasso(X, y, groups, lam):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    w = pm.array(m.w)
    loss = ((X @ w + m.b - y) ** 2).mean() / 2
    penalty = pm.norm(w[groups], axis=1).sum()
    m.objective = pm.Objective(expr=loss + lam * penalty)
    return m


X, y = map(scale, load_breast_cancer(return_X_y=True))
names = np.char.replace(load_breast_cancer().feature_names[:10], "mean ", "")
groups = np.arange(30).reshape(3, 10).T
model = group_lasso(X, y, groups, lam=0.1)
result = pm.solve(model)

weights = result.value(model.w)[groups]
print(f"{result.status}: kept {', '.join(names[weights.any(axis=1)])}")

plt.colorbar(plt.imshow(abs(weights), cmap="Blues", aspect="auto"))
plt.xticks(range(3), ["mean", "error", "worst"])
plt.yticks(range(10), names)
plt.show()
