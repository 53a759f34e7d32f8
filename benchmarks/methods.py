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
    """Ten-dimensional unit Gaussians at ±1.2/√10; 200 labelled and 2,000 unlabelled rows."""

    def trial(prior, seed):
        random = np.random.default_rng(seed)
        truth = np.r_[np.ones(200, bool), random.random(12_000) < prior]
        X = random.normal(size=(len(truth), 10)) + np.where(truth, 1.2, -1.2)[:, None] / np.sqrt(10)
        y = np.arange(2200) < 200
        models = [
            PUClassifier(loss, prior=prior, lam=1e-2, kernel="linear") for loss in ("double_hinge", "hinge")
        ]
        return [error(model.fit(X[:2200], y), X[2200:], truth[2200:]) for model in models]

    return compare(
        "PU losses on two Gaussians", "prior", [0.1, 0.3, 0.5, 0.7, 0.9], ["double hinge", "hinge"], trial
    )


def flipped_labels() -> Comparison:
    """Breast cancer, split 70/30; a share of the training labels is flipped at random."""
    X, y = load_breast_cancer(return_X_y=True)

    def trial(percent, seed):
        X_train, X_test, y_train, y_test = train_test_split(scale(X), y, test_size=0.3, random_state=seed)
        flipped = np.random.default_rng(seed).permutation(len(y_train)) < percent / 100 * len(y_train)
        models = [WeightedSVC(loss, kernel="linear") for loss in ("ramp", "hinge")]
        return [error(model.fit(X_train, y_train ^ flipped), X_test, y_test) for model in models]

    return compare("Flipped labels on breast cancer", "% flipped", [0, 5, 15, 25], ["ramp", "hinge"], trial)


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


def table(comparison: Comparison) -> str:
    rows = [[comparison.setting, *(f"{value:g}" for value in comparison.values)]]
    rows.append(["---"] * len(rows[0]))
    rows += [[name, *(f"{each:.1f}" for each in errors)] for name, errors in comparison.errors.items()]
    return "\n".join("| " + " | ".join(row) + " |" for row in rows)


def plot(comparisons: list[Comparison], path: str) -> None:
    figure = Figure(figsize=(9, 6), layout="constrained")
    for axes, comparison in zip(figure.subplots(2, 2).flat, comparisons, strict=True):
        for (name, errors), style in zip(comparison.errors.items(), ["o-", "s--", "^:"], strict=False):
            axes.plot(comparison.values, errors, style, label=name)
        axes.set(title=comparison.title, xlabel=comparison.setting, ylabel="test error, %")
        axes.set(xticks=comparison.values, ylim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main(arguments: list[str]) -> None:
    comparisons = []
    for experiment in (growing_prior, flipped_labels, gene_selection, shifted_task):
        comparisons.append(experiment())
        print(f"{comparisons[-1].title}\n\n{table(comparisons[-1])}\n", flush=True)
    if arguments:
        plot(comparisons, arguments[0])


if __name__ == "__main__":
    main(sys.argv[1:])
