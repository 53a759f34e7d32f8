"""The default PUClassifier, with no prior given, beside pulearn on real tables with hidden labels.

python -m benchmarks.quality [protocol] [development] [held-out]
"""

import sys
import warnings

import numpy as np
from pulearn import BaggingPuClassifier, ElkanotoPuClassifier
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from benchmarks.quality_data import DEVELOPMENT, HELD_OUT, PROTOCOL, Task, hide_labels, labelled_table
from pu_models.estimators import PriorWarning, PUClassifier

GROUPS = {"protocol": PROTOCOL, "development": DEVELOPMENT, "held-out": HELD_OUT}
SEEDS = range(5)
HEADER = """\
| table | prior | ours | bagged SVC | Elkan-Noto | prior's error | interval holds it | warned |
|---|---|---|---|---|---|---|---|"""


def judge(task: Task, predicted: np.ndarray, scores: np.ndarray) -> list[float]:
    return [100 * np.mean((predicted == 1) != task.y_test), roc_auc_score(task.y_test, scores)]


def bagged_svc(task: Task, seed: int) -> list[float]:
    model = BaggingPuClassifier(SVC(), n_estimators=15, max_samples=int(task.y.sum()), random_state=seed)
    model.set_params(oob_score=False).fit(task.X, task.y)
    # The mean margin ranks better than the share of votes that predict_proba gives.
    return judge(task, model.predict(task.X_test), model.decision_function(task.X_test))


def elkan_noto(task: Task, seed: int) -> list[float]:
    model = ElkanotoPuClassifier(
        SVC(probability=True, random_state=seed), hold_out_ratio=0.2, random_state=seed
    )
    model.fit(task.X, task.y)
    return judge(task, model.predict(task.X_test), model.predict_proba(task.X_test)[:, 1])


def run(task: Task, seed: int) -> list[float]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = PUClassifier(random_state=seed).fit(task.X, task.y)
        peers = bagged_svc(task, seed) + elkan_noto(task, seed)
    low, high = model.prior_interval_
    warned = any(issubclass(each.category, PriorWarning) for each in caught)
    ours = judge(task, model.predict(task.X_test), model.decision_function(task.X_test))
    return [task.prior, *ours, *peers, abs(model.prior_ - task.prior), low <= task.prior <= high, warned]


def line(name: str, runs: list[list[float]]) -> str:
    prior, *figures, prior_error, held, warned = np.mean(runs, axis=0)
    pairs = [f"{error:.1f}, {auc:.3f}" for error, auc in np.reshape(figures, (3, 2))]
    counts = [f"{round(share * len(runs))}/{len(runs)}" for share in (held, warned)]
    return "| " + " | ".join([name, f"{prior:.2f}", *pairs, f"{prior_error:.3f}", *counts]) + " |"


def main(groups: list[str]) -> None:
    print(HEADER)
    for group in groups or GROUPS:
        everything = []
        for name in GROUPS[group]:
            runs = [run(hide_labels(*labelled_table(name), seed), seed) for seed in SEEDS]
            everything += runs
            print(line(name, runs), flush=True)
        print(line(f"**{group}, mean**", everything), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
