r"""
PU learning without a prior
===========================

Some malignant tumours are known, and the share of the others is not. How few
rows can we flag, and still catch nine in ten of the known ones?

.. math::

   \begin{aligned}
   \min_{w, b}\ & \operatorname{mean}(\log(1 + e^{g_U}))
   + \frac{\lambda}{2}\|w\|^2 \\
   \text{s.t. } & \operatorname{mean}(\max(0, 1 - g_P)) \le 0.1
   \end{aligned}

This is a Neyman-Pearson classifier. The hinge bounds the share of the known
positives that are missed.
"""

import matplotlib.pyplot as plt
import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import pu_models as pm


def neyman_pearson(positives, unlabelled, misses, lam):
    m = pyo.ConcreteModel()
    m.w, m.b = pm.variables(positives.shape[1]), pyo.Var()
    w = pm.array(m.w)
    missed = pm.pos(1 - (positives @ w + m.b)).mean()
    flags = pm.softplus(unlabelled @ w + m.b).mean()
    m.recall = pyo.Constraint(expr=missed <= misses)
    m.objective = pm.Objective(expr=flags + lam / 2 * pm.sum_squares(w))
    return m


X, benign = load_breast_cancer(return_X_y=True)
X, malignant = scale(X), benign == 0
labelled = malignant & (np.random.default_rng(0).random(len(X)) < 0.4)
model = neyman_pearson(X[labelled], X[~labelled], misses=0.1, lam=0.05)
result = pm.solve(model)

scores = X @ result.value(model.w) + result.value(model.b)
flagged = scores > 0
kinds = {"benign": ~malignant, "hidden malignant": malignant & ~labelled}
for name, rows in kinds.items():
    print(f"{flagged[rows].mean():.0%} of the {name} tumours are flagged")
    plt.hist(scores[rows], bins=np.arange(-8, 9, 0.5), alpha=0.7, label=name)
plt.axvline(0, color="grey", linestyle=":")
plt.gca().set(xlabel="score", ylabel="unlabelled rows")
plt.legend()
plt.show()
