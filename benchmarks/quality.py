"""The default PUClassifier, with no prior given, beside pulearn on real tables with hidden labels.

python -m benchmarks.quality [protocol] [development] [held-out] [raw]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from pulearn import BaggingPuClassifier
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.svm import SVC

from benchmarks.harness import hardware, table, table_row, verdict
from benchmarks.quality_data import DEVELOPMENT, HELD_OUT, PROTOCOL, Task, hide_labels, labelled_table
from pu_models.estimators import PriorWarning, PUClassifier

GROUPS = {"protocol": PROTOCOL, "development": DEVELOPMENT, "held-out": HELD_OUT, "raw": HELD_OUT}
SEEDS = range(5)
METHODS = ["ours", "bagged SVC"]
HEADER = ["table", "prior", *METHODS, "prior's error", "interval holds", "warned", "Brier"]


def judge(method: str, task: Task, predicted: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    return {
        f"{method} error": 100 * np.mean((predicted == 1) != task.y_test),
        f"{method} AUC": roc_auc_score(task.y_test, scores),
    }


def ours(task: Task, seed: int) -> dict[str, float]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = PUClassifier(random_state=seed).fit(task.X, task.y)
    low, high = model.prior_interval_
    return judge("ours", task, model.predict(task.X_test), model.decision_function(task.X_test)) | {
        "prior": task.prior,
        "prior's error": abs(model.prior_ - task.prior),
        "held": low <= task.prior <= high,
        "warned": any(issubclass(each.category, PriorWarning) for each in caught),
        "Brier": brier_score_loss(task.y_test, model.predict_proba(task.X_test)[:, 1]),
    }


def peer(task: Task, seed: int) -> dict[str, float]:
    model = BaggingPuClassifier(SVC(), 15, max_samples=int(task.y.sum()), oob_score=False, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        model.fit(task.X, task.y)
    # The mean margin ranks better than the share of votes that predict_proba gives.
    return judge("bagged SVC", task, model.predict(task.X_test), model.decision_function(task.X_test))


def runs_on(name: str, raw: bool) -> pd.DataFrame:
    """A row for each seed. The peer always gets standardised columns."""
    own, theirs = labelled_table(name, raw), labelled_table(name)
    return pd.DataFrame(
        ours(hide_labels(*own, seed), seed) | peer(hide_labels(*theirs, seed), seed) for seed in SEEDS
    )


def line(name: str, runs: pd.DataFrame) -> str:
    mean = runs.mean()
    pairs = [f"{mean[f'{method} error']:.1f}, {mean[f'{method} AUC']:.3f}" for method in METHODS]
    counts = [f"{runs[column].sum()}/{len(runs)}" for column in ("held", "warned")]
    prior_error, brier = (f"{mean[column]:.3f}" for column in ("prior's error", "Brier"))
    return table_row([name, f"{mean['prior']:.2f}", *pairs, prior_error, *counts, brier])


def targets(mean: pd.Series) -> str:
    met = {
        "error no higher than the bagged SVC's": mean["ours error"] <= mean["bagged SVC error"],
        "AUC at most 0.005 below it": mean["ours AUC"] >= mean["bagged SVC AUC"] - 0.005,
        "prior within 0.04": mean["prior's error"] <= 0.04,
    }
    return "Targets: " + "; ".join(f"{target}, {verdict(each)}" for target, each in met.items()) + "."


def main(groups: list[str]) -> None:
    if unknown := set(groups) - set(GROUPS):
        raise SystemExit(f"Unknown group {', '.join(unknown)}. Choose among {', '.join(GROUPS)}.")
    for group in groups or GROUPS:
        print(f"{group}\n\n{table(HEADER)}")
        tables = []
        for name in GROUPS[group]:
            tables.append(runs_on(name, raw=group == "raw"))
            print(line(name, tables[-1]), flush=True)
        everything = pd.concat(tables)
        print(f"{line('**mean**', everything)}\n\n{targets(everything.mean())}\n", flush=True)
    print(hardware("scikit-learn", "pulearn"))


if __name__ == "__main__":
    main(sys.argv[1:])
