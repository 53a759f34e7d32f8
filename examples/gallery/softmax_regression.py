r"""
Softmax regression
==================

Which properties mark each of three cultivars of wine? The weights are a
matrix, with a column for each class:

.. math::

   \min_{W, b}\ \sum_i \left(\log\sum_k e^{S_{ik}} - S_{iy_i}\right)
   + \frac{\lambda}{2}\|W\|^2

The scores are :math:`S = XW + b`. A shift of all intercepts would change
nothing, so their sum is held at zero.
"""

import matplotlib.pyplot as plt
import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

import pu_models as pm


def softmax_regression(X, one_hot, lam):
    m = pyo.ConcreteModel()
    m.W = pm.variables((X.shape[1], one_hot.shape[1]))
    m.b = pm.variables(one_hot.shape[1])
    W, b = pm.array(m.W), pm.array(m.b)
    S = X @ W + b
    loss = pm.logsumexp(S, axis=1).sum() - (one_hot * S).sum()
    m.centred = pyo.Constraint(expr=b.sum() == 0)
    m.objective = pm.Objective(expr=loss + lam / 2 * pm.sum_squares(W))
    return m


wine = load_wine()
X, y = scale(wine.data), wine.target
model = softmax_regression(X, np.eye(3)[y], lam=1)
result = pm.solve(model)

W = result.value(model.W)
right = (X @ W + result.value(model.b)).argmax(axis=1) == y
print(f"{result.status}: {right.mean():.0%} of these wines get their cultivar")

plt.colorbar(plt.imshow(W, cmap="RdBu_r", vmin=-1.2, vmax=1.2, aspect="auto"))
plt.xticks(range(3), wine.target_names)
plt.yticks(range(13), [name[:20] for name in wine.feature_names])
plt.show()
