r"""
A robust SVM
============

Each tumour's true values lie somewhere in a ball of radius :math:`r` around
its measurement. Which classifier keeps its margin wherever they lie?

.. math::

   \begin{aligned}
   \min_{w, b, \xi \ge 0}\ & \operatorname{mean}(\xi) \\
   \text{s.t. } & y_i(x_i^\top w + b) - r\|w\| \ge 1 - \xi_i
   \end{aligned}

The picture moves every row the worst way, by a growing distance.
"""

import matplotlib.pyplot as plt
import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import pu_models as pm


def robust_svm(X, y, radius):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    m.xi = pm.variables(len(y), bounds=(0, None))
    w, xi = pm.array(m.w), pm.array(m.xi)
    worst = y * (X @ w + m.b) - radius * pm.norm(w)
    m.margin = pm.VectorConstraint(worst >= 1 - xi)
    m.objective = pm.Objective(expr=xi.mean())
    return m


X, benign = load_breast_cancer(return_X_y=True)
X, y, moves = scale(X), 1 - 2 * benign, np.linspace(0, 1.5, 60)
for radius in (0.01, 0.1, 0.5):
    model = robust_svm(X, y, radius)
    result = pm.solve(model)
    w = result.value(model.w)
    room = y * (X @ w + result.value(model.b)) / np.linalg.norm(w)
    print(f"Radius {radius}: {np.mean(room > 0.5):.0%} withstand a move of 0.5")
    plt.plot(moves, (room > moves[:, None]).mean(1), label=f"radius {radius}")
plt.gca().set(xlabel="length of the move", ylabel="accuracy")
plt.legend()
plt.show()
