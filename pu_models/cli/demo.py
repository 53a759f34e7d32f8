"""``pu-models demo``: every formulation on real data, side by side on several backends."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import formulations as models
from ..backend.registry import plugins, why_unavailable
from ..problem import Floats
from ..solving import Result, compare, solve
from ..solving.text import format_table

_LAM = 1e-2
_KEPT_LABELS = 40

_LEGEND = f"""
Data from scikit-learn. pu_*: breast cancer, with all labels hidden but those of {_KEPT_LABELS}
malignant tumours; accuracy is on the hidden labels. Other classifiers: the same table, trained
on every second row and tested on the rest; hinge and ramp have every seventh label flipped, and
warm_start_svm has 20 rows and a rough w0. psvm_*: diabetes, split likewise. No feasible point is
below the bound, which is proved by duality; the ramp is not convex, and has none. The gap is relative
to the objective. A backend has no row for a model that it cannot take."""


@dataclass(frozen=True)
class _Case:
    """A model, with the rows that it has not seen the targets of."""

    name: str
    model: Any
    rows: Floats
    quality: Callable[[Floats], str]


def register(commands: Any) -> None:
    """Add the command to the parser."""
    summary = "solve every formulation on real data with several backends"
    parser = commands.add_parser("demo", help=summary, description=summary.capitalize() + ".")
    parser.add_argument(
        "--solvers", nargs="+", metavar="NAME", help="default: the built-in backends and installed plugins"
    )
    parser.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    solvers = arguments.solvers or [name for name in plugins() if why_unavailable(name) is None]
    rows, certified = [], True
    compare(models.quadratic_program([[1]], [1]), solvers)  # so that no row's time includes loading a library
    cases = [*_pu_cases(), *_classifier_cases(), *_psvm_cases()]
    for case in tqdm(cases, "Solving", leave=False, disable=None):
        for result in compare(case.model, solvers, time_limit=60).values():
            rows.append(_row(case, result))
            certified &= result.certificate.ok
    header = ("model", "solver", "status", "objective", "bound", "gap", "time", "quality")
    print(format_table(header, rows, right=("objective", "bound", "gap", "time")), _LEGEND, sep="\n")
    return 0 if certified else 1


def _row(case: _Case, result: Result) -> tuple[str, ...]:
    quality = case.quality(result.value(case.model.scores(case.rows))) if result.certificate.ok else ""
    bound = f"{result.objective_bound:.8f}" if np.isfinite(result.objective_bound) else ""
    gap, time = f"{result.certificate.gap:.0e}", f"{1000 * result.seconds:.0f} ms"
    return case.name, result.solver, result.status, f"{result.objective:.8f}", bound, gap, time, quality


def _accuracy(labels: Floats) -> Callable[[Floats], str]:
    return lambda scores: f"accuracy {np.mean((scores > 0) == (labels > 0)):.1%}"


def _breast_cancer() -> tuple[Floats, Floats]:
    """The standardised table, and +1 for each malignant tumour."""
    from sklearn.datasets import load_breast_cancer

    X, benign = load_breast_cancer(return_X_y=True)
    return (X - X.mean(axis=0)) / X.std(axis=0), 1.0 - 2 * benign


def _pu_cases() -> Iterator[_Case]:
    X, y = _breast_cancer()
    rng = np.random.default_rng(0)
    hidden = np.ones(len(y), dtype=bool)
    hidden[rng.choice(np.flatnonzero(y > 0), _KEPT_LABELS, replace=False)] = False
    phi = models.gaussian_basis(X, X[rng.choice(len(X), 50, replace=False)], gamma=1 / X.shape[1])
    for builder in (models.pu_squared, models.pu_logistic, models.pu_double_hinge):
        model = builder(phi[~hidden], phi[hidden], prior=float(np.mean(y[hidden] > 0)), lam=_LAM)
        yield _Case(builder.__name__, model, phi[hidden], _accuracy(y[hidden]))


def _classifier_cases() -> Iterator[_Case]:
    X, y = _breast_cancer()
    phi, labels, test = X[::2], y[::2], (X[1::2], _accuracy(y[1::2]))
    noisy = np.where(np.arange(len(labels)) % 7, labels, -labels)
    hinge = models.weighted_hinge(phi, noisy, lam=_LAM)
    yield _Case("weighted_hinge", hinge, *test)
    margins = noisy * solve(hinge).value(hinge.scores(phi))
    yield _Case("ramp_step", models.ramp_step(phi, noisy, np.where(margins <= -1, -0.5, 0), lam=_LAM), *test)
    yield _Case("weighted_ramp", models.weighted_ramp(phi, noisy, lam=_LAM), *test)
    w0, few = labels @ phi / len(labels) / 2, slice(0, 280, 14)
    for loss in ("squared_hinge", "hinge"):
        model = models.warm_start_svm(phi[few], labels[few], w0=w0, lam=10, loss=loss)
        yield _Case(f"warm_start_svm {loss}", model, *test)


def _psvm_cases() -> Iterator[_Case]:
    from sklearn.datasets import load_diabetes

    table, target = load_diabetes(return_X_y=True)
    target = target / target.std()
    data, unseen = models.psvm_normalize(table[::2], target[::2]), target[1::2]
    K, y, Z = data.K, data.y, np.eye(data.K.shape[1])
    epsilon = 0.1 * float(np.abs(y @ K).max())
    test = (
        data.transform(table[1::2]),
        lambda s: f"R2 {1 - np.mean((s + data.y_mean - unseen) ** 2) / unseen.var():.3f}",
    )
    yield _Case("psvm_primal", models.psvm_primal(K, Z, y, C=0.2), *test)
    yield _Case("psvm_dual", models.psvm_dual(K, y, C=0.2), *test)
    yield _Case("psvm_selection_primal", models.psvm_selection_primal(K, Z, y, epsilon=epsilon), *test)
    yield _Case("psvm_selection_dual", models.psvm_selection_dual(K, y, epsilon=epsilon), *test)
