r"""
The ramp and wrong labels
=========================

A tumour is given the wrong diagnosis. The hinge lets it pull on the classifier
without limit, and the ramp does not. How much does that help when the clearest
cases are the wrong ones?

.. math::

   \min_{\alpha, b}\ \frac{1}{2n}\sum_i \min(2, \max(0, 1 - y_i g_i))
   + \frac{\lambda}{2}\|\alpha\|^2

The ramp is a hinge minus a hinge, so it is not convex, and its status is
``locally_optimal``.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import pu_models as pm

X, benign = load_breast_cancer(return_X_y=True)
X, y = scale(X), 1 - 2 * benign
(train, test), (labels, truth) = (X[::2], X[1::2]), (y[::2], y[1::2])
clearest = np.argsort(-train.sum(axis=1))  # the largest tumours first
COUNTS = [0, 5, 10, 15, 20, 25]

for build in (pm.weighted_hinge, pm.weighted_ramp):
    errors = []
    for count in COUNTS:
        spoiled = labels.copy()
        spoiled[clearest[:count]] *= -1
        model = build(train, spoiled, lam=0.01)
        result = pm.solve(model)
        errors.append(np.mean(truth * result.value(model.scores(test)) <= 0))
    print(f"{build.__name__}: {result.status},", *(f"{e:.1%}" for e in errors))
    plt.plot(COUNTS, errors, marker="o", label=build.__name__)
plt.gca().set(xlabel="wrong labels among 285", ylabel="test error")
plt.legend()
plt.show()
