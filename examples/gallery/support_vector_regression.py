r"""
Support vector regression
=========================

For how many patients can the progress of diabetes be predicted to within half
a standard deviation? Errors inside that tube are free:

.. math::

   \min_{w, b}\ C\sum_i \max(0, |x_i^\top w + b - y_i| - \varepsilon)
   + \frac{1}{2}\|w\|^2

Functions nest as they do in the formula.
"""

import matplotlib.pyplot as plt
import pyomo.environ as pyo
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

import pu_models as pm


def support_vector_regression(X, y, C, epsilon):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(X.shape[1]), pyo.Var()
    w = pm.array(m.w)
    excess = pm.pos(abs(X @ w + m.b - y) - epsilon)
    m.objective = pm.Objective(expr=C * excess.sum() + pm.sum_squares(w) / 2)
    return m


X, y = map(scale, load_diabetes(return_X_y=True))
model = support_vector_regression(X, y, C=0.1, epsilon=0.5)
result = pm.solve(model)

predicted = X @ result.value(model.w) + result.value(model.b)
inside = abs(predicted - y) < 0.5
print(f"{result.status}: {inside.mean():.0%} lie inside the tube")

for name, rows in {"inside the tube": inside, "outside": ~inside}.items():
    plt.scatter(predicted[rows], y[rows], s=12, label=name)
plt.gca().set(xlabel="predicted", ylabel="observed")
plt.legend()
plt.show()
