"""Accuracy against batch size for a warm and a cold start, on handwritten digits. Writes warm_and_cold.png.

An old model learns from the first half of the table, and a small batch of the second half is labelled.
The new task is either the same one, or only a related one.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score

from pu_models.estimators import WarmStartSVC

SIZES, REPEATS = [2, 4, 8, 16, 32, 64], 10

X, digit = load_digits(return_X_y=True)
X, eight, early = X / 16, digit == 8, np.arange(len(X)) < len(X) // 2
new = ~early & np.isin(digit, [8, 9])
starts = {"cold": WarmStartSVC()}
for other in (9, 3):
    rows = early & np.isin(digit, [8, other])
    old = WarmStartSVC().fit(X[rows], eight[rows])
    print(f"The model of 8 against {other}, with no batch: {old.score(X[new], eight[new]):.1%}")
    starts[f"warm, from 8 against {other}"] = WarmStartSVC(FrozenEstimator(old))

print(f"{'batch':22}", *(f"{size:6}" for size in SIZES))
for name, model in starts.items():
    batches = (StratifiedShuffleSplit(REPEATS, train_size=size, random_state=0) for size in SIZES)
    accuracy = np.array(
        [cross_val_score(model, X[new], eight[new], cv=b, error_score="raise") for b in batches]
    )
    print(f"{name:22}", *(f"{each:6.1%}" for each in accuracy.mean(axis=1)))
    spread = accuracy.std(axis=1, ddof=1) / np.sqrt(REPEATS)
    plt.errorbar(SIZES, accuracy.mean(axis=1), spread, marker="o", capsize=3, label=name)
plt.gca().set(xscale="log", xlabel="rows in the batch", ylabel="accuracy on the other rows, ± standard error")
plt.xticks(SIZES, SIZES)
plt.title("Telling 8 from 9")
plt.legend()
plt.savefig("warm_and_cold.png")
