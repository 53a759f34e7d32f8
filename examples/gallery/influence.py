r"""
Finding wrong labels by a derivative
====================================

Twenty training labels are wrong. Which ones? Give each row a weight
:math:`c_i`, and ask how the loss :math:`L` on checked rows changes with it:

.. math::

   \frac{\partial L(w^*)}{\partial c_i}, \quad
   w^* = \arg\min_w \sum_i c_i \log(1 + e^{-y_i g_i})
   + \frac{\lambda}{2}\|w\|^2

One call gives all 400 derivatives, with no further fit.
"""

import matplotlib.pyplot as plt
import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import pu_models as pm


def logistic(X, y, lam):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    m.weights = pm.ArrayParam(np.ones(len(y)))
    w = pm.array(m.w)
    loss = (m.weights * pm.softplus(-y * (X @ w + m.b))).sum()
    m.objective = pm.Objective(expr=loss + lam / 2 * pm.sum_squares(w))
    return m


X, benign = load_breast_cancer(return_X_y=True)
order = np.random.default_rng(0).permutation(len(X))
X, y = scale(X)[order], 1 - 2 * benign[order]
wrong = np.arange(400) % 20 == 0
labels = np.where(wrong, -y[:400], y[:400])
model = logistic(X[:400], labels, lam=10)
result = pm.solve(model)

scores = X[400:] @ pm.array(model.w) + model.b
loss = pm.softplus(-y[400:] * scores).mean()
influence = result.derivative(loss, model.weights)
found = wrong[np.argsort(-influence)[:20]].sum()
print(f"{found} of the 20 most harmful rows have a wrong label")

for name, rows in {"right label": ~wrong, "wrong label": wrong}.items():
    plt.scatter(np.flatnonzero(rows), influence[rows], s=14, label=name)
plt.gca().set(xlabel="training row", ylabel="derivative of the checked loss")
plt.legend()
plt.show()
