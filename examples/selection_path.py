"""The P-SVM's selection path, with cross-validation, on the diabetes table. Writes selection_path.png.

As epsilon falls, columns enter one by one. Each solve starts from the last.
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
    model = pm.psvm_selection_dual(data.K, data.y, epsilon=0)
    results = pm.solve_path(model, model.epsilon, SHARES * np.abs(data.y @ data.K).max())
    return data, np.array([each.value(model.alpha_plus) - each.value(model.alpha_minus) for each in results])


table = load_diabetes()
X, y, errors = table.data, table.target, []
for train, test in KFold(5, shuffle=True, random_state=0).split(X):
    data, weights = path(X[train], y[train])
    errors.append(np.mean((weights @ data.transform(X[test]).T + data.y_mean - y[test]) ** 2, axis=1))
mean, spread = np.mean(errors, axis=0), np.std(errors, axis=0, ddof=1) / np.sqrt(len(errors))
chosen = np.argmax(mean <= (mean + spread)[mean.argmin()])  # the sparsest within a standard error of the best

_, weights = path(X, y)
selected = np.array(table.feature_names)[np.abs(weights[chosen]) > 1e-6]
print(f"At {SHARES[chosen]:.3f} of the largest epsilon: {', '.join(selected)}.")
print(f"Mean squared error {mean[chosen]:.0f}; {mean[-1]:.0f} at the path's end, {mean[0]:.0f} with none.")

figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(7, 7), layout="constrained")
top.plot(SHARES, weights, label=table.feature_names)
top.set(ylabel="weight of the standardised column", title="The P-SVM on the diabetes table")
top.legend(ncols=2)
bottom.errorbar(SHARES, mean, spread, capsize=2)
bottom.set(xscale="log", xlabel="epsilon, as a share of the largest", ylabel="held-out mean squared error")
for axes in (top, bottom):
    axes.axvline(SHARES[chosen], color="grey", linestyle=":")
figure.savefig("selection_path.png")
