r"""
The logistic PU model's dual
============================

What does the logistic PU model believe of each unlabelled tumour? Its dual
asks for the most even chances :math:`s` of being positive whose weighted mean
row is near that of the known positives:

.. math::

   \begin{aligned}
   \max_s\ & \operatorname{mean}(H(s)) - \frac{1}{2\lambda}
   \|\pi\operatorname{mean}(\Phi_P) - \Phi_U^\top s/n\|^2 \\
   \text{s.t. } & \operatorname{mean}(s) = \pi
   \end{aligned}

:math:`H` is the entropy of a coin. The optimal value equals that of
``pu_logistic``.
"""

import matplotlib.pyplot as plt
import numpy as np
import pyomo.environ as pyo
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import pu_models as pm


def logistic_pu_dual(phi_p, phi_u, prior, lam):
    m = pyo.ConcreteModel()
    m.chance = pm.variables(len(phi_u))
    s = pm.array(m.chance)
    mismatch = prior * phi_p.mean(axis=0) - phi_u.T @ s / len(s)
    evenness = (pm.entropy(s) + pm.entropy(1 - s)).mean()
    gain = evenness - pm.sum_squares(mismatch) / (2 * lam)
    m.share = pyo.Constraint(expr=s.mean() == prior)
    m.objective = pm.Objective(expr=gain, sense=pyo.maximize)
    return m


X, benign = load_breast_cancer(return_X_y=True)
X, malignant = scale(X), benign == 0
labelled = malignant & (np.random.default_rng(0).random(len(X)) < 0.4)
hidden = malignant[~labelled]
data = {"phi_p": X[labelled], "phi_u": X[~labelled]}
data |= {"prior": hidden.mean(), "lam": 0.2}
model = logistic_pu_dual(**data)
result = pm.solve(model)
primal = pm.solve(pm.pu_logistic(**data))
print(f"Dual {result.objective:.5f}, primal {primal.objective:.5f}")

chance = result.value(model.chance)
plt.hist([chance[~hidden], chance[hidden]], 20, label=["benign", "malignant"])
plt.gca().set(xlabel="chance of being malignant", ylabel="unlabelled rows")
plt.legend()
plt.show()
