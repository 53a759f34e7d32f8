r"""
Metric learning
===============

Under which distance is each wine nearer to its own cultivar than to the
others? With a near and a far neighbour for each wine, this is a semidefinite
program:

.. math::

   \begin{aligned}
   \min_{M \succeq 0}\ & \operatorname{mean}(\max(0, 1 + d_M(\text{near})
   - d_M(\text{far}))) \\
   & + \lambda\operatorname{tr}(M)
   \end{aligned}

Here :math:`d_M(v) = v^\top M v`. The trace keeps the rank low, so that two
directions show most of the metric.
"""

import matplotlib.pyplot as plt
import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_wine
from sklearn.metrics import pairwise_distances
from sklearn.preprocessing import scale

import pu_models as pm


def metric(near, far, lam):
    m = pyo.ConcreteModel()
    m.M = pm.variables((near.shape[1], near.shape[1]), symmetric=True)
    M = pm.array(m.M)
    margins = (far * (far @ M) - near * (near @ M)).sum(axis=1)
    loss = pm.pos(1 - margins).mean()
    m.semidefinite = pm.VectorConstraint(M >> 0)
    m.objective = pm.Objective(expr=loss + lam * np.trace(M))
    return m


X, y = load_wine(return_X_y=True)
X = scale(X)
distances, same = pairwise_distances(X), y[:, None] == y
np.fill_diagonal(distances, np.inf)
near = X - X[np.where(same, distances, np.inf).argmin(axis=1)]
far = X - X[np.where(same, np.inf, distances).argmin(axis=1)]
model = metric(near, far, lam=0.2)
result = pm.solve(model)

values, vectors = np.linalg.eigh(result.value(model.M))
print(f"{result.status}: rank {np.sum(values > 1e-4)} of {len(values)}")

plt.scatter(*(X @ vectors[:, -2:] * np.sqrt(values[-2:])).T[::-1], c=y)
plt.gca().set(xlabel="first direction", ylabel="second direction")
plt.show()
