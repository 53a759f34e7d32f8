"""Models that are fitted fold by fold, so that each row has a score from one that did not see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import pu_models as pm

from ...backend.threads import threads_for
from ...problem.arrays import Floats
from ..basis import Basis
from ..fitting import Solver
from ..rows import Table
from ..workers import Workers
from .sample import Sample, Sides
from .score import Score

# Positives are the scarce side: further unlabelled rows cost time and hardly change a fold's model.
TRAINING_UNLABELLED = 4_000


@dataclass(frozen=True)
class Member:
    """Each row's out-of-fold score, and the mean of the folds' models.

    One that is linear in a `basis` also has its penalty, and a column of all rows' scores for each fold.
    """

    held_out: Floats
    score: Score
    basis: Basis | None = None
    lam: float = 0.0
    by_fold: Any = None


@dataclass(frozen=True)
class Path:
    """The models of one loss on one basis, for falling penalties, that weigh the positives by `prior`."""

    basis: Basis
    loss: Any
    lams: Floats
    prior: float


@dataclass(frozen=True)
class CrossFitter:
    """Fits paths to the folds of a sample, with the user's solver and constraints."""

    sample: Sample
    solver: Solver
    workers: Workers
    label: Any

    def training_weights(
        self, positives: Floats, negatives: Floats, fold: int, most: int = TRAINING_UNLABELLED
    ) -> tuple[Floats, Floats]:
        """The rows' weights in the two classes, for the model that does not see `fold`."""
        outside = self.sample.folds != fold
        plentiful = outside & ~self.sample.labelled & ~self.sample.reviewed
        # Each fold starts elsewhere among them, so that the mean of the folds' models has seen more.
        used = plentiful & ((np.cumsum(plentiful) - 1 - fold * most) % max(plentiful.sum(), 1) < most)
        factors = np.where(plentiful, used * plentiful.sum() / max(used.sum(), 1), outside)
        return positives * factors, negatives * factors

    def members(
        self, stage: str, path: Path, phi: Table, classes: Sequence[tuple[Floats, Floats]]
    ) -> tuple[list[Member], pm.NotSolvedError | None]:
        """One for each penalty at which all folds were solved, and the error of one that was not.

        `classes` has, for each fold, the rows' weights as positives and as negatives.
        """
        tasks = []
        for fold, weights in enumerate(classes):
            sides = Sides.of_classes(*self.training_weights(*weights, fold), path.prior)
            rows, first = np.unique(self.sample.rows[sides.stacked], return_index=True)
            solver = self.solver.on(rows, self.sample.X, sides.stacked[first])
            tasks.append((solver, self.label, path, sides, phi))
        with threads_for(phi.shape[1]):
            alphas, intercepts, failures = zip(*self.workers.map(stage, _solve_path, tasks), strict=True)
        members, own_fold = [], (np.arange(phi.shape[0]), self.sample.folds)
        for lam, alpha, b in zip(path.lams, np.stack(alphas, 1), np.stack(intercepts, 1), strict=True):
            if not np.isnan(b).any():
                by_fold, mean = phi @ alpha.T + b, Score.on(path.basis, alpha.mean(axis=0), b.mean())
                members.append(Member(by_fold[own_fold], mean, path.basis, float(lam), by_fold))
        return members, next(filter(None, failures), None)


def _solve_path(
    solver: Solver, label: Any, path: Path, sides: Sides, phi: Table
) -> tuple[Floats, Floats, pm.NotSolvedError | None]:
    scale = path.basis.penalty_scale(path.lams[0])
    model = sides.model(phi[sides.stacked], path.loss, path.lams[0], scale=scale)
    posed = solver.pose(model, label, path.basis)
    alpha, b = np.zeros((len(path.lams), phi.shape[1])), np.full(len(path.lams), np.nan)
    failure = None
    for step, result in enumerate(pm.solve_path(model, model.lam, path.lams, solver.name, strict=False)):
        if result.certificate.ok:
            alpha[step], b[step] = posed.read(result)[:2]
        else:
            failure = pm.NotSolvedError(result)
    return alpha, b, failure
