r"""
A derived dual
==============

Which tumours hold up a support vector machine? ``pm.dualize`` derives the dual
from the model as it is written, and its variables answer that:

.. math::

   \begin{aligned}
   \min_{w, b, \xi \ge 0}\ & C\sum_i \xi_i + \frac{1}{2}\|w\|^2 \\
   \text{s.t. } & y_i(x_i^\top w + b) + \xi_i \ge 1
   \end{aligned}

The dual is another Pyomo model, with a variable named after each constraint.
``pm.describe`` prints it, also as LaTeX.
"""

import matplotlib.pyplot as plt
import pyomo.environ as pyo
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import pu_models as pm


def svm(X, y, C):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    m.xi = pm.variables(len(y), bounds=(0, None))
    w, xi = pm.array(m.w), pm.array(m.xi)
    m.margin = pm.VectorConstraint(y * (X @ w + m.b) + xi >= 1)
    m.objective = pm.Objective(expr=C * xi.sum() + pm.sum_squares(w) / 2)
    return m


X, benign = load_breast_cancer(return_X_y=True)
X, y = scale(X), 1 - 2 * benign
model = svm(X, y, C=0.1)
dual = pm.dualize(model)
print(pm.describe(dual, names={"X": X, "y": y}))

result, answer = pm.solve(model), pm.solve(dual)
print(f"Primal {result.objective:.5f}, dual {answer.objective:.5f}")

margins = y * (X @ result.value(model.w) + result.value(model.b))
plt.scatter(margins, answer.value(dual.margin), s=12)
plt.gca().set(xlabel="a row's margin", ylabel="its dual variable", xlim=(-2, 4))
plt.show()
