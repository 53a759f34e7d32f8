"""Out-of-fold scores along a path of penalties."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import pu_models as pm

from ...backend.threads import threads_for
from ...problem.arrays import Floats, Indices
from ..basis import Basis
from ..fitting import Solver
from ..rows import Mask, Table
from ..workers import Workers
from .sample import Sample, Sides

# Positives are the scarce side: further unlabelled rows cost time and hardly change a fold's model.
UNLABELLED_PER_LABELLED = 5
TRAINING_UNLABELLED = (1_000, 4_000)  # the least and the most


@dataclass(frozen=True)
class Path:
    """The models of one loss on one basis, for falling penalties, with each row's weight in each class."""

    basis: Basis
    loss: Any
    lams: Floats
    positives: Floats
    negatives: Floats
    prior: float


@dataclass(frozen=True)
class CrossFitter:
    """Fits paths to folds of a sample, with the user's solver and constraints."""

    sample: Sample
    solver: Solver
    workers: Workers
    label: Any

    @property
    def most_unlabelled(self) -> int:
        """How many unlabelled rows a fold trains on, if it has so many."""
        return int(np.clip(UNLABELLED_PER_LABELLED * self.sample.labelled.sum(), *TRAINING_UNLABELLED))

    def scores(
        self, stage: str, path: Path, phi: Table, folds: Indices
    ) -> tuple[Floats, pm.NotSolvedError | None]:
        """A column of scores for each penalty, NaN where a model was not solved, and one such error."""
        tasks = []
        for fold in range(folds.max() + 1):
            sides = self._training_sides(path, folds != fold)
            rows, first = np.unique(self.sample.rows[sides.stacked], return_index=True)
            solver = self.solver.on(rows, self.sample.X, sides.stacked[first])
            tasks.append((solver, self.label, path, sides, phi, np.flatnonzero(folds == fold)))
        scores, failure = np.empty((len(folds), len(path.lams))), None
        with threads_for(phi.shape[1]):
            outcomes = self.workers.map(stage, _fold_scores, tasks)
        for fold, (held_out, error) in enumerate(outcomes):
            scores[folds == fold] = held_out
            failure = failure or error
        return scores, failure

    def _training_sides(self, path: Path, outside: Mask) -> Sides:
        labelled = self.sample.labelled
        used = outside & (labelled | (np.cumsum(outside & ~labelled) <= self.most_unlabelled))
        return Sides.of_classes(path.positives * used, path.negatives * used, path.prior)


def _fold_scores(
    solver: Solver, label: Any, path: Path, sides: Sides, phi: Table, held_out: Indices
) -> tuple[Floats, pm.NotSolvedError | None]:
    scale = path.basis.penalty_scale(path.lams[0])
    model = sides.model(phi[sides.stacked], path.loss, path.lams[0], scale=scale)
    posed = solver.pose(model, label, path.basis)
    alpha, b = np.zeros((phi.shape[1], len(path.lams))), np.full(len(path.lams), np.nan)
    failure = None
    for step, result in enumerate(pm.solve_path(model, model.lam, path.lams, solver.name, strict=False)):
        if result.certificate.ok:
            alpha[:, step], b[step] = posed.read(result)[:2]
        else:
            failure = pm.NotSolvedError(result)
    return phi[held_out] @ alpha + b, failure
