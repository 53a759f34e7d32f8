"""Models that are fitted fold by fold, so that each row has a score from one that did not see it."""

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
    """Each row's out-of-fold score, and the mean of the folds' models. Trees have no basis or penalty."""

    held_out: Floats
    score: Score
    basis: Basis | None = None
    lam: float = 0.0


@dataclass(frozen=True)
class CrossFitter:
    """Fits models to the folds of a sample, with the user's solver and constraints."""

    sample: Sample
    solver: Solver
    workers: Workers
    label: Any

    def training_weights(self, fold: int, most: int = TRAINING_UNLABELLED) -> tuple[Floats, Floats]:
        """The rows' weights in the two classes, for the model that does not see `fold`."""
        sample = self.sample
        outside = sample.folds != fold
        plentiful = outside & ~sample.labelled & ~sample.reviewed
        # Each fold starts elsewhere among them, so that the mean of the folds' models has seen more.
        used = plentiful & ((np.cumsum(plentiful) - 1 - fold * most) % max(plentiful.sum(), 1) < most)
        factors = np.where(plentiful, used * plentiful.sum() / max(used.sum(), 1), outside)
        return sample.positives * factors, sample.negatives * factors

    def solver_on(self, sides: Sides) -> Solver:
        """The solver of a model that trains on these rows of the sample."""
        rows, first = np.unique(self.sample.rows[sides.stacked], return_index=True)
        return self.solver.on(rows, self.sample.X, sides.stacked[first])

    def members(self, stage: str, basis: Basis, penalties: Floats) -> list[Member]:
        """The squared model at each of the `penalties`, in units of the basis's total variance."""
        sample, phi = self.sample, basis.features(self.sample.X)
        lams = penalties * basis.total_variance(phi, sample.weights)
        folds = [Sides.of_classes(*self.training_weights(fold)) for fold in range(sample.folds.max() + 1)]
        tasks = [(self.solver_on(sides), self.label, basis, lams, sides, phi) for sides in folds]
        with threads_for(phi.shape[1]):
            alphas, intercepts = zip(*self.workers.map(stage, _solve_path, tasks), strict=True)
        own_fold = np.arange(phi.shape[0]), sample.folds
        return [
            Member((phi @ alpha.T + b)[own_fold], Score.on(basis, alpha.mean(0), b.mean()), basis, float(lam))
            for lam, alpha, b in zip(lams, np.stack(alphas, 1), np.stack(intercepts, 1), strict=True)
        ]


def _solve_path(
    solver: Solver, label: Any, basis: Basis, lams: Floats, sides: Sides, phi: Table
) -> tuple[Floats, Floats]:
    model = sides.model(phi[sides.stacked], "squared", lams[0], scale=basis.penalty_scale(lams[0]))
    posed = solver.pose(model, label, basis)
    solved = list(map(posed.read, pm.solve_path(model, model.lam, lams, solver.name)))
    return np.array([each.alpha for each in solved]), np.array([each.b for each in solved])
