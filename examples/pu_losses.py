"""Five PU losses across class priors, on handwritten digits: odd against even. Writes pu_losses.png.

All five get the same linear basis and the same penalty, and are told the true prior.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import pu_models as pm

BUILDERS = [pm.pu_squared, pm.pu_logistic, pm.pu_double_hinge, pm.pu_ramp, pm.pu_hinge]
PRIORS = [0.1, 0.3, 0.5, 0.7, 0.9]
LABELLED, UNLABELLED, LAM, REPEATS = 100, 400, 0.01, 5

X, digit = load_digits(return_X_y=True)
X, odd = X / 16, digit % 2 == 1
random = np.random.default_rng(0)
errors = np.zeros((len(BUILDERS), len(PRIORS), REPEATS))
for column, prior in enumerate(PRIORS):
    for repeat in range(REPEATS):
        hidden = round(prior * UNLABELLED)
        labelled, hidden_p, test_p = np.split(random.permutation(X[odd]), [LABELLED, LABELLED + hidden])
        hidden_n, test_n = np.split(random.permutation(X[~odd]), [UNLABELLED - hidden])
        for row, build in enumerate(BUILDERS):
            model = build(labelled, np.r_[hidden_p, hidden_n], prior=prior, lam=LAM)
            result = pm.solve(model)
            missed = np.mean(result.value(model.scores(test_p)) <= 0)
            false_alarms = np.mean(result.value(model.scores(test_n)) > 0)
            errors[row, column, repeat] = prior * missed + (1 - prior) * false_alarms

print(f"{'prior':16}", *(f"{prior:6}" for prior in PRIORS))
for build, own in zip(BUILDERS, errors, strict=True):
    print(f"{build.__name__:16}", *(f"{error:6.1%}" for error in own.mean(axis=1)))
    spread = own.std(axis=1, ddof=1) / np.sqrt(REPEATS)
    plt.errorbar(PRIORS, own.mean(axis=1), spread, marker="o", capsize=3, label=build.__name__)
plt.gca().set(xlabel="class prior", ylabel="test error, ± standard error", title="Odd against even digits")
plt.legend()
plt.savefig("pu_losses.png")
