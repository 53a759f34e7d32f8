r"""
Huber regression
================

How far do five wild targets move a regression? Under Huber's loss :math:`h` a
large error counts by its size, and not by its square:

.. math::

   \min_{w, b}\ \operatorname{mean}(h_\delta(Xw + b - y))

The targets are an ``ArrayParam``, so they change with no new model.
"""

import matplotlib.pyplot as plt
import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

import pu_models as pm


def huber_regression(X, y, delta):
    m = pyo.ConcreteModel()
    m.w, m.b, m.y = pm.variables(X.shape[1]), pyo.Var(), pm.ArrayParam(y)
    errors = X @ pm.array(m.w) + m.b - m.y
    m.objective = pm.Objective(expr=pm.huber(errors, delta).mean())
    return m


X, y = map(scale, load_diabetes(return_X_y=True))
model = huber_regression(X, y, delta=1)
before = pm.solve(model).value(model.w)

spoiled = y + 100 * (np.arange(len(y)) < 5)
model.y.set_value(spoiled)
result = pm.solve(model)

moves = {
    "Huber": result.value(model.w) - before,
    "least squares": np.linalg.lstsq(X, spoiled - y)[0],
}
for shift, (name, move) in zip([-0.2, 0.2], moves.items(), strict=True):
    print(f"{name}: the weights move by up to {abs(move).max():.2f}")
    plt.bar(np.arange(10) + shift, move, width=0.4, label=name)
plt.xticks(range(10), load_diabetes().feature_names)
plt.ylabel("change of the weight")
plt.legend()
plt.show()
