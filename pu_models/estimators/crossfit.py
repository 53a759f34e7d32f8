"""Out-of-fold scores along a path of penalties."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import pu_models as pm

from ..problem.arrays import Floats, Indices
from .basis import Basis
from .fitting import Solver, Workers
from .rows import Table
from .sample import Sample, Sides

# Positives are the scarce side: further unlabelled rows cost time and hardly change a fold's model.
TRAINING_UNLABELLED = 2_000


@dataclass(frozen=True)
class Path:
    """The models of one loss and prior on one basis, for falling penalties."""

    basis: Basis
    loss: Any
    prior: float
    lams: Floats


@dataclass(frozen=True)
class CrossFitter:
    """Fits paths to folds of a sample, with the user's solver and constraints."""

    sample: Sample
    solver: Solver
    workers: Workers
    label: Any

    def training_sides(self, folds: Indices, fold: int, positive_weights: Floats) -> Sides:
        """The rows outside a fold. Those that are labelled are always there, whatever else is positive."""
        outside, labelled = folds != fold, self.sample.labelled
        unlabelled = np.flatnonzero(outside & ~labelled)[:TRAINING_UNLABELLED]
        used = np.concatenate([np.flatnonzero(outside & labelled), unlabelled])
        positive = used[positive_weights[used] > 0]
        return Sides(positive, positive_weights[positive], unlabelled, self.sample.weights[unlabelled])

    def scores(
        self, stage: str, path: Path, phi: Table, folds: Indices, positive_weights: Floats
    ) -> tuple[Floats, pm.NotSolvedError | None]:
        """A column of scores for each penalty, NaN where a model was not solved, and one such error."""
        tasks = []
        for fold in range(folds.max() + 1):
            sides = self.training_sides(folds, fold, positive_weights)
            rows = np.unique(self.sample.rows[sides.stacked])
            tasks.append((self.solver, self.label, rows, path, sides, phi, np.flatnonzero(folds == fold)))
        scores, failure = np.empty((len(folds), len(path.lams))), None
        for fold, (held_out, error) in enumerate(self.workers.map(stage, _fold_scores, tasks)):
            scores[folds == fold] = held_out
            failure = failure or error
        return scores, failure


def _fold_scores(
    solver: Solver, label: Any, rows: Indices, path: Path, sides: Sides, phi: Table, held_out: Indices
) -> tuple[Floats, pm.NotSolvedError | None]:
    model = sides.model(phi[sides.stacked], path.loss, path.prior, path.lams[0])
    solver.constrain(model, rows, label, lambda X: model.scores(path.basis.features(X)))
    alpha, b = np.zeros((phi.shape[1], len(path.lams))), np.full(len(path.lams), np.nan)
    failure = None
    for step, result in enumerate(pm.solve_path(model, model.lam, path.lams, solver.name, strict=False)):
        if result.status in ("optimal", "locally_optimal"):
            alpha[:, step], b[step] = result.value(model.alpha), result.value(model.b)
        else:
            failure = pm.NotSolvedError(result)
    return phi[held_out] @ alpha + b, failure
