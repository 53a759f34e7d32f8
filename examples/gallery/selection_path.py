r"""
The P-SVM's feature selection
=============================

Which of ten measurements predict the progress of diabetes? In the P-SVM's
dual, columns enter one by one as :math:`\varepsilon` falls:

.. math::

   \min_\alpha\ \frac{1}{2}\|K\alpha\|^2 - y^\top K\alpha
   + \varepsilon\|\alpha\|_1

Each solve of the path starts from the last. Cross-validation picks the
sparsest model within one standard error of the best.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import KFold

import pu_models as pm

SHARES = np.geomspace(1, 0.002, 30)  # of the epsilon that selects nothing


def path(X, y):
    """The table's normal form, and a row of weights for each epsilon."""
    data = pm.psvm_normalize(X, y)
    m = pm.psvm_selection_dual(data.K, data.y, epsilon=0)
    alpha = pm.array(m.alpha_plus) - pm.array(m.alpha_minus)
    results = pm.solve_path(m, m.epsilon, SHARES * abs(data.y @ data.K).max())
    return data, np.array([result.value(alpha) for result in results])


table = load_diabetes()
X, y, errors = table.data, table.target, []
for train, test in KFold(5, shuffle=True, random_state=0).split(X):
    data, weights = path(X[train], y[train])
    predicted = weights @ data.transform(X[test]).T + data.y_mean
    errors.append(np.mean((predicted - y[test]) ** 2, axis=1))
mean, spread = np.mean(errors, 0), np.std(errors, 0, ddof=1) / np.sqrt(5)
chosen = np.argmax(mean <= (mean + spread)[mean.argmin()])

_, weights = path(X, y)
selected = np.array(table.feature_names)[abs(weights[chosen]) > 1e-6]
print(f"Selected: {', '.join(selected)}")
print(f"Squared error {mean[chosen]:.0f}, against {mean[-1]:.0f} with all")

_, (top, bottom) = plt.subplots(2, sharex=True, height_ratios=[2, 1])
top.plot(SHARES, weights, label=table.feature_names)
top.set(ylabel="weight")
top.legend(ncols=2, fontsize="small")
bottom.errorbar(SHARES, mean, spread)
bottom.set(xscale="log", xlabel="epsilon / largest", ylabel="held-out error")
for axes in (top, bottom):
    axes.axvline(SHARES[chosen], color="grey", linestyle=":")
plt.show()
