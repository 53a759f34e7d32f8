r"""
The graphical lasso
===================

Which properties of a wine depend on each other directly? Those with an entry
other than zero in the inverse of their covariance :math:`S`:

.. math::

   \min_\Theta\ \operatorname{tr}(S\Theta) - \log\det\Theta
   + \lambda\sum_{i \ne j}|\Theta_{ij}|

The picture shows the partial correlations that are left.
"""

import matplotlib.pyplot as plt
import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_wine

import pu_models as pm


def graphical_lasso(S, lam):
    m = pyo.ConcreteModel()
    m.Theta = pm.variables(S.shape, symmetric=True)
    Theta, links = pm.array(m.Theta), ~np.eye(len(S), dtype=bool)
    fit = np.trace(S @ Theta) - pm.log_det(Theta)
    m.objective = pm.Objective(expr=fit + lam * abs(Theta[links]).sum())
    return m


wine = load_wine()
S = np.corrcoef(wine.data.T)
model = graphical_lasso(S, lam=0.3)
result = pm.solve(model)

Theta = result.value(model.Theta)
partial = np.eye(13) - Theta / np.sqrt(np.outer(*[np.diag(Theta)] * 2))
print(f"{result.status}: {np.sum(abs(partial) > 1e-4) // 2} of 78 pairs")

plt.colorbar(plt.imshow(partial, cmap="RdBu_r", vmin=-0.5, vmax=0.5))
plt.yticks(range(13), [name[:20] for name in wine.feature_names])
plt.xticks([])
plt.show()
