"""The PU classifier's last solve, on all its rows, and the calibration of its scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...problem.arrays import Floats, Indices
from ...problem.inputs import is_dask
from ..basis import Basis
from ..fitting import LinearScore, Posed, Solver
from ..rows import Table, take
from ..workers import Workers
from .calibration import even_odds, fit_slopes
from .final import final_basis, final_features, nearest_allowed, without_repeats
from .sample import Sides
from .score import Score
from .self_training import PseudoLabels
from .stacking import Stack
from .tuning import Recipe, Tuned

MEAN_ROWS = 20_000


class Fit(NamedTuple):
    score: Score
    lam: float
    solution: LinearScore


@dataclass(frozen=True)
class FinalFit:
    X: Table
    sides: Sides
    groups: Indices | None
    solver: Solver
    workers: Workers
    label: Any
    recipe: Recipe

    def after(self, tuned: Tuned) -> Fit:
        blend, pseudo = tuned.blend, tuned.pseudo
        if isinstance(blend, Stack):
            return Fit(blend.score, blend.lam, blend.solution)
        shape = blend.heaviest().basis or Basis()
        if tuned.penalty is not None:
            lam = float(tuned.penalty / np.sqrt(pseudo.size(self.sides)))
            return self.self_trained(shape, pseudo, tuned.loss, lam)
        if pseudo.sample.reviewed.any():  # The PU risk has no place for a verdict.
            return self.self_trained(shape, pseudo, tuned.loss, self.recipe.lam or 0.0)
        return self.plain(shape, pseudo.prior)

    def plain(self, shape: Basis, prior: float) -> Fit:
        """Minimise the PU risk of the rows as they are labelled."""
        sides, lam = replace(self.sides, prior=prior), self.recipe.lam or 0.0
        if self.solver.constraints is None and not is_dask(self.X):
            sides = without_repeats(self.X, sides)
        basis = final_basis(self.X, sides, shape, self.recipe.n_centers, self.groups)
        _, solution = self._solve(sides, basis, self.recipe.loss, lam)
        return Fit(Score.on(basis, solution.alpha, solution.b), lam, solution)

    def self_trained(self, shape: Basis, pseudo: PseudoLabels, loss: Any, lam: float) -> Fit:
        """Minimise the risk of the rows under their pseudo-labels, then put zero where the odds are even."""
        basis = final_basis(self.X, self.sides, shape, self.recipe.n_centers, self.groups)
        (posed, solution), sample = self._solve(pseudo.sides(self.sides), basis, loss, lam), pseudo.sample
        scores = Score.on(basis, solution.alpha, solution.b)(sample.X)
        threshold = even_odds(scores, pseudo.posteriors, sample.unlabelled_weights)
        if self.solver.constraints is None:
            solution = solution._replace(b=solution.b - threshold)
        else:
            moved = nearest_allowed(self.solver, posed, basis.features(sample.X), scores - threshold)
            solution = moved._replace(multipliers=solution.multipliers)  # Only these are prices in risk.
        return Fit(Score.on(basis, solution.alpha, solution.b), lam, solution)

    def _solve(self, sides: Sides, basis: Basis, loss: Any, lam: float) -> tuple[Posed, LinearScore]:
        self.workers.report("fitting", 0, 1)
        risk = {"nonnegative": True} if self.recipe.nonnegative else {}
        phi, scale = final_features(self.X, sides, basis), basis.penalty_scale(lam)
        model = sides.model(phi, loss, lam, scale=scale, **risk)
        solver = self.solver if self.solver.constraints is None else self.solver.on(np.unique(sides.stacked))
        posed = solver.pose(model, self.label, basis)
        solution = solver.solve(posed)
        self.workers.report("fitting", 1, 1)
        return posed, solution

    def slopes(
        self, scores: Callable[[Indices], Floats], prior: float, pseudo: PseudoLabels | None
    ) -> Floats:
        """Those at which the unlabelled rows' probabilities average to `prior`."""
        sides = self.sides
        if pseudo is None:
            rows, weights = sides.positive, sides.positive_weights
        else:  # Training flatters the labelled rows, so count the misses among the likely hidden positives.
            rows = pseudo.sample.rows
            weights = np.maximum(pseudo.posteriors, 1e-12) * pseudo.sample.unlabelled_weights
        missed = float(np.average(scores(rows) <= 0, weights=weights))
        return fit_slopes(scores(sides.unlabelled), sides.unlabelled_weights, prior, missed)

    def means(self) -> Floats:
        """The unlabelled rows' mean, from which a linear score's contributions are measured."""
        rows = self.sides.unlabelled
        return np.asarray(take(self.X, rows[:: len(rows) // MEAN_ROWS + 1]).mean(axis=0)).ravel()
