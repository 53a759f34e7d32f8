"""Write a saved model of each kind, with its predictions: ``python write_models.py FOLDER``.

Run it once for each new version of the format, with the release that introduces that version. The files stand
for users' files, so a folder that exists is never written again.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.frozen import FrozenEstimator

import pu_models as pm
from pu_models import estimators as est

METHODS = ["decision_function", "predict_proba", "predict", "transform"]
random = np.random.default_rng(0)


def write_estimators(folder):
    truth = random.random(240) < 0.4
    X = random.normal(size=(240, 3)) + 2 * truth[:, None]
    marked, classes = truth & (random.random(240) < 0.5), np.array(["a", "b", "c"])[X.argmax(axis=1)]
    uneven = np.c_[np.exp(2 * X[:, 0]), 1e3 * X[:, 1], X[:, 2]]
    frame, sparse = pd.DataFrame(X, columns=["a", "b", "ç"]), sp.csr_array(X * (X > 0.5))
    fixed, earlier = {"prior": 0.25, "lam": 0.1, "kernel": "linear"}, est.WarmStartSVC().fit(X, classes)
    cases = {
        "PUClassifier-tuned": (est.PUClassifier(kernel="rbf", n_centers=12, random_state=0), uneven, marked),
        "PUClassifier-smooth": (est.PUClassifier(n_centers=12, random_state=0), X[:70], marked[:70]),
        "PUClassifier-trees": (est.PUClassifier(kernel="trees", random_state=0), X[:60], marked[:60]),
        "PUClassifier-piecewise": (est.PUClassifier(pm.losses.double_hinge, **fixed), frame, marked),
        "PUClassifier-quadratic": (
            est.PUClassifier(pm.losses.squared, pos_label="known", **fixed),
            X,
            pd.Series(np.where(marked, "known", "other"), dtype=object),
        ),
        "WeightedSVC-sparse": (est.WeightedSVC(n_centers=12, class_weight={"a": 2.5}), sparse, classes),
        "WeightedSVC-constrained": (
            est.WeightedSVC(kernel="linear", constraints=lambda model, _: model.alpha[0].fix(0)),
            X,
            truth,
        ),
        "PSVMClassifier-rbf": (est.PSVMClassifier(n_centers=12), X, truth),
        "PSVMRegressor-linear": (est.PSVMRegressor(C=1.0, kernel="linear"), X, X @ [1, -2, 0.5]),
        "PSVMSelector-count": (est.PSVMSelector(n_features_to_select=2), X, X @ [1, 0, -2]),
        "WarmStartSVC-warm": (est.WarmStartSVC(FrozenEstimator(earlier), lam=5), X[:30], classes[:30]),
    }
    expected = {}
    for name, (model, table, y) in cases.items():
        est.save(model.fit(table, y), folder / f"{name}.pum", keep_rows=True)
        rows, saved = table[:6], est.load(folder / f"{name}.pum")
        expected[name] = {
            "rows": np.asarray(rows.toarray() if sp.issparse(rows) else rows).tolist(),
            "parameters": sorted(model.get_params(deep=False)),
            "attributes": sorted(key for key in vars(saved) if key.endswith("_") and key[0] != "_"),
            "outputs": {
                each: getattr(model, each)(rows).tolist() for each in METHODS if hasattr(model, each)
            },
        }
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(case)}" for name, case in expected.items())
    (folder / "expected.json").write_text(f"{{\n{lines}\n}}\n")


def customers(count):
    """An export with a column of each kind, and gaps."""
    yield ["id", "age", "income", "region", "member", "joined", "weight", "note", "bought"]
    for number in range(count):
        buyer = random.random() < 0.4
        yield [
            f"{number:04d}",
            "" if random.random() < 0.1 else round(random.normal(40 + 12 * buyer, 7)),
            f"{random.lognormal(10 + buyer, 0.6):,.2f}",
            random.choice(["North", "South", "Öst"], p=[0.6, 0.2, 0.2] if buyer else None),
            "yes" if random.random() < 0.3 + 0.4 * buyer else "no",
            np.datetime64("2021-01-01") + int(random.integers(400) + 200 * buyer),
            f"{random.normal(75, 9):.1f} kg",
            f"Call {number}: asked about the {random.choice(['upgrade', 'price'] if buyer else ['refund'])}",
            "yes" if buyer and random.random() < 0.5 else "",
        ]


def write_rank(folder):
    training = folder / "training.csv"
    for path, count in ((training, 300), (folder / "rank_rows.csv", 10)):
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(customers(count))
    for command in (
        "rank training.csv --label bought --id id --prior 0.25 --save rank.pum",
        "predict rank.pum rank_rows.csv --id id -o rank_scores.csv",
    ):
        arguments = [sys.executable, "-m", "pu_models", *command.split()]
        subprocess.run(arguments, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    training.unlink()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    write_estimators(Path(sys.argv[1]))
    write_rank(Path(sys.argv[1]))
