r"""
A warm-start SVM
================

How few labelled digits tell 8 from 9, if a model of other rows is at hand? The
warm-start SVM shrinks toward that model's weights, and not toward zero:

.. math::

   \min_{w, b}\ \sum_i \max(0, 1 - y_i g_i)
   + \frac{\lambda}{2}\|w - w_0\|^2

A start from the same task keeps its lead at every size. One from a related
task, 8 against 3, helps only with the smallest batches.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score

from pu_models.estimators import WarmStartSVC

SIZES = [2, 4, 8, 16, 32, 64]

X, digit = load_digits(return_X_y=True)
X, eight, early = X / 16, digit == 8, np.arange(len(X)) < len(X) // 2
new = ~early & np.isin(digit, [8, 9])
starts = {"cold": WarmStartSVC()}
for other in (9, 3):
    rows = early & np.isin(digit, [8, other])
    old = FrozenEstimator(WarmStartSVC().fit(X[rows], eight[rows]))
    starts[f"from 8 against {other}"] = WarmStartSVC(old)

draws = [
    StratifiedShuffleSplit(10, train_size=size, random_state=0)
    for size in SIZES
]
print(f"{'batch':16}", *(f"{size:6}" for size in SIZES))
for name, svm in starts.items():
    scores = [cross_val_score(svm, X[new], eight[new], cv=d) for d in draws]
    mean, spread = np.mean(scores, 1), np.std(scores, 1, ddof=1) / np.sqrt(10)
    print(f"{name:16}", *(f"{each:6.1%}" for each in mean))
    plt.errorbar(SIZES, mean, spread, marker="o", label=name)
plt.gca().set(xscale="log", xlabel="labelled rows", ylabel="accuracy")
plt.xticks(SIZES, SIZES)
plt.legend()
plt.show()
