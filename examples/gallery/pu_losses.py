r"""
Five PU losses
==============

Which loss tells odd digits from even ones, given 100 odd ones and 400 without
a label? The three convex PU models differ only in the loss of the unlabelled
rows:

.. math::

   \min_{\alpha, b}\ -\pi\operatorname{mean}(g_P)
   + \operatorname{mean}(\ell(-g_U)) + \frac{\lambda}{2}\|\alpha\|^2

Here :math:`g` is a linear score and :math:`\pi` the share of positives among
the unlabelled rows. The ramp and the hinge weight the two samples instead. One
penalty does not suit all five, so tune it for each before you rank them.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import pu_models as pm

BUILDERS = [
    pm.pu_squared,
    pm.pu_logistic,
    pm.pu_double_hinge,
    pm.pu_ramp,
    pm.pu_hinge,
]
PRIORS = [0.1, 0.3, 0.5, 0.7, 0.9]

X, digit = load_digits(return_X_y=True)
X, odd, rng = X / 16, digit % 2 == 1, np.random.default_rng(0)


def errors(prior):
    """The test error of each loss, on one draw of the rows."""
    k = round(400 * prior)
    known, hidden, positives = np.split(rng.permutation(X[odd]), [100, 100 + k])
    others, negatives = np.split(rng.permutation(X[~odd]), [400 - k])
    for build in BUILDERS:
        model = build(known, np.r_[hidden, others], prior=prior, lam=0.01)
        result = pm.solve(model)
        missed = np.mean(result.value(model.scores(positives)) <= 0)
        false = np.mean(result.value(model.scores(negatives)) > 0)
        yield prior * missed + (1 - prior) * false


draws = np.array([[list(errors(p)) for _ in range(5)] for p in PRIORS]).T
print(f"{'prior':16}", *(f"{prior:6}" for prior in PRIORS))
for build, own in zip(BUILDERS, draws, strict=True):
    mean, spread = own.mean(axis=0), own.std(axis=0, ddof=1) / np.sqrt(5)
    print(f"{build.__name__:16}", *(f"{error:6.1%}" for error in mean))
    plt.errorbar(PRIORS, mean, spread, marker="o", label=build.__name__)
plt.gca().set(xlabel="class prior", ylabel="test error ± standard error")
plt.legend()
plt.show()
