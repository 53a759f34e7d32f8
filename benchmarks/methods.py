"""Each method against the plain alternative, on the task that it exists for.

python -m benchmarks.methods [PLOT.png]
"""

import sys
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from benchmarks.harness import table
from benchmarks.quality_data import islp_table
from pu_models.estimators import PSVMSelector, PUClassifier, WarmStartSVC, WeightedSVC

SEEDS = range(10)


@dataclass(frozen=True)
class Comparison:
    """Mean test errors in %, for each method at each setting."""

    title: str
    setting: str
    values: list[float]
    errors: dict[str, list[float]]


def compare(title, setting, values, names, trial, repeats=SEEDS) -> Comparison:
    means = 100 * np.mean([[trial(value, repeat) for value in values] for repeat in repeats], axis=0)
    return Comparison(title, setting, values, dict(zip(names, means.T.tolist(), strict=True)))


def error(model, X, y) -> float:
    return float(np.mean(model.predict(X) != y))


def growing_prior() -> Comparison:
    """Unit Gaussians in the plane, 2.4 apart; 500 labelled, 5,000 unlabelled and 10,000 test rows."""

    def trial(prior, seed):
        random = np.random.default_rng(seed)
        truth = np.r_[np.ones(500, bool), random.random(15_000) < prior]
        X = random.normal(size=(len(truth), 2)) + np.where(truth, 1.2, -1.2)[:, None] / np.sqrt(2)
        y = np.arange(5500) < 500
        models = [
            PUClassifier(loss, prior=prior, lam=1e-3, kernel="linear") for loss in ("double_hinge", "hinge")
        ]
        return [error(model.fit(X[:5500], y), X[5500:], truth[5500:]) for model in models]

    priors = [0.1, 0.3, 0.5, 0.7, 0.9]
    return compare("PU losses on two Gaussians", "prior", priors, ["double hinge", "hinge"], trial)


def flipped_labels() -> Comparison:
    """Breast cancer, split 70/30; 15% of the training labels are flipped, anywhere or in one class."""
    X, y = load_breast_cancer(return_X_y=True)

    def trial(lam, seed):
        X_train, X_test, y_train, y_test = train_test_split(scale(X), y, test_size=0.3, random_state=seed)
        rows, errors = np.arange(len(y_train)), []
        for pool in (rows, rows[y_train == 1]):
            flipped = np.isin(rows, np.random.default_rng(seed).permutation(pool)[: round(0.15 * len(rows))])
            models = [WeightedSVC(loss, kernel="linear", lam=lam) for loss in ("ramp", "hinge")]
            errors += [error(model.fit(X_train, y_train ^ flipped), X_test, y_test) for model in models]
        return errors

    names = ["ramp", "hinge", "ramp, one-sided flips", "hinge, one-sided flips"]
    return compare(
        "15% flipped labels on breast cancer", "lam", [0.001, 0.003, 0.01, 0.03, 0.1], names, trial
    )


def gene_selection() -> Comparison:
    """Khan's 83 tumours of four kinds and 2,308 genes; selection inside each of 2×5 folds."""
    X = np.vstack([islp_table(f"Khan_x{part}") for part in ("train", "test")])
    y = np.vstack([islp_table(f"Khan_y{part}") for part in ("train", "test")]).ravel()
    splits = list(RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0).split(X, y))

    def trial(count, split):
        train, test = split
        selectors = [PSVMSelector(n_features_to_select=count), SelectKBest(k=count)]
        models = [make_pipeline(each, StandardScaler(), LogisticRegression()) for each in selectors]
        return [error(model.fit(X[train], y[train]), X[test], y[test]) for model in models]

    return compare("Gene selection on Khan", "genes", [4, 8, 16, 32], ["P-SVM", "F-test"], trial, splits)


def shifted_task() -> Comparison:
    """Even against odd digits, learnt on half of the images; the other half is shifted by half a pixel."""
    X, digits = load_digits(return_X_y=True)
    X, y = X / 16, digits % 2

    def trial(count, seed):
        X_old, X_new, y_old, y_new = train_test_split(X, y, test_size=0.5, random_state=seed)
        X_new = (X_new + np.roll(X_new.reshape(-1, 8, 8), 1, axis=2).reshape(-1, 64)) / 2
        X_few, X_test, y_few, y_test = train_test_split(
            X_new, y_new, train_size=count, stratify=y_new, random_state=seed
        )
        old = WarmStartSVC(lam=10).fit(X_old, y_old)
        new = [WarmStartSVC(FrozenEstimator(old), lam=10).fit(X_few, y_few), WarmStartSVC().fit(X_few, y_few)]
        return [error(model, X_test, y_test) for model in (*new, old)]

    names = ["warm start", "from zero", "old model"]
    return compare("Shifted digits", "new rows", [10, 20, 50, 100], names, trial)


def errors_table(comparison: Comparison) -> str:
    rows = [[name, *(f"{each:.1f}" for each in errors)] for name, errors in comparison.errors.items()]
    return table([comparison.setting, *(f"{value:g}" for value in comparison.values)], rows)


def plot(comparisons: list[Comparison], path: str) -> None:
    figure = Figure(figsize=(9, 6), layout="constrained")
    for axes, comparison in zip(figure.subplots(2, 2).flat, comparisons, strict=True):
        for (name, errors), style in zip(comparison.errors.items(), ["o-", "s--", "^-", "v--"], strict=False):
            axes.plot([f"{value:g}" for value in comparison.values], errors, style, label=name)
        axes.set(title=comparison.title, xlabel=comparison.setting, ylabel="test error, %")
        axes.set(ylim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main(arguments: list[str]) -> None:
    comparisons = []
    for experiment in (growing_prior, flipped_labels, gene_selection, shifted_task):
        comparisons.append(experiment())
        print(f"{comparisons[-1].title}\n\n{errors_table(comparisons[-1])}\n", flush=True)
    if arguments:
        plot(comparisons, arguments[0])


if __name__ == "__main__":
    main(sys.argv[1:])
