"""The PU classifier's final model: its rows, its basis, its solve and its threshold."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

import pu_models as pm

from ...problem.arrays import Indices
from ...problem.inputs import is_dask
from ..basis import Basis, linear_basis
from ..checks import is_auto
from ..fitting import LinearScore, Posed, Solver
from ..rows import Table, distinct_rows, gather, merge_repeats, take
from ..workers import Workers
from .calibration import even_odds
from .centers import ROWS, private_basis
from .sample import Sides
from .score import Score
from .stacking import standardised
from .tuning import Recipe, Tuned

CENTER_CANDIDATES = 100_000  # of each kind, in a Dask array
HELD_ROWS = 2_000
HOLD = 1e3  # the weight of the distance to the wanted scores, beside a risk of order 1
PERSISTED_BYTES = 2**30  # A larger Dask basis is computed anew at each pass, and so never fills the memory.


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
        """The stack, or else one model on its heaviest basis. Zero is put where the odds are even."""
        stack, sample, sides = tuned.stack, tuned.sample, self.sides
        if self.recipe.stacks:
            threshold = even_odds(stack.held_out, tuned.posteriors, sample.unlabelled_weights)
            phi = None if self.solver.constraints is None else standardised(stack.members, sample.X)
            solution = self._lowered(stack.posed, stack.solution, threshold, phi)
            return Fit(replace(stack, solution=solution).score, stack.lam, solution)

        shape, lam = stack.heaviest(sample.evidence)
        classes = (sides.positive, sides.positive_weights), (sides.unlabelled, sides.unlabelled_weights)
        if sample.reviewed.any():  # The PU risk has no place for a verdict.
            classes = (sample.rows, sample.positives), (sample.rows, sample.negatives)
        if self.recipe.lam is not None:
            shape, lam = linear_basis(sample.X) if shape.gamma is None else shape, self.recipe.lam
            if not sample.reviewed.any():
                return self.plain(shape, tuned.prior)
        basis = _basis(self.X, sides, shape, self.recipe.n_centers, self.groups)
        even = Sides.of_classes(*(np.bincount(*each, self.X.shape[0]).astype(float) for each in classes))
        (posed, solution), phi = self._solve(even, basis, lam), basis.features(sample.X)
        threshold = even_odds(phi @ solution.alpha + solution.b, tuned.posteriors, sample.unlabelled_weights)
        solution = self._lowered(posed, solution, threshold, phi)
        return Fit(Score.on(basis, solution.alpha, solution.b), lam, solution)

    def plain(self, shape: Basis, prior: float) -> Fit:
        """Minimise the PU risk of the rows as they are labelled."""
        sides, lam = replace(self.sides, prior=prior), self.recipe.lam or 0.0
        if self.solver.constraints is None and not is_dask(self.X):
            positive = merge_repeats(self.X, sides.positive, sides.positive_weights)
            sides = Sides(
                *positive, *merge_repeats(self.X, sides.unlabelled, sides.unlabelled_weights), prior
            )
        basis = _basis(self.X, sides, shape, self.recipe.n_centers, self.groups)
        _, solution = self._solve(sides, basis, lam)
        return Fit(Score.on(basis, solution.alpha, solution.b), lam, solution)

    def _solve(self, sides: Sides, basis: Basis, lam: float) -> tuple[Posed, LinearScore]:
        self.workers.report("fitting", 0, 1)
        risk = {"nonnegative": True} if self.recipe.nonnegative else {}
        loss = "logistic" if is_auto(self.recipe.loss) else self.recipe.loss
        model = sides.model(
            _features(self.X, sides, basis), loss, lam, scale=basis.penalty_scale(lam), **risk
        )
        solver = self.solver if self.solver.constraints is None else self.solver.on(np.unique(sides.stacked))
        posed = solver.pose(model, self.label, basis)
        solution = solver.solve(posed)
        self.workers.report("fitting", 1, 1)
        return posed, solution

    def _lowered(self, posed: Posed, solution: LinearScore, threshold: float, phi: Table) -> LinearScore:
        """With zero moved to `threshold`, as far as the constraints allow at the rows `phi`."""
        if self.solver.constraints is None:
            return solution._replace(b=solution.b - threshold)
        phi = phi[:HELD_ROWS]
        wanted = phi @ solution.alpha + solution.b - threshold
        posed.model.objective.expr += pm.sum_squares(posed.scores(phi) - wanted, HOLD / len(wanted))
        # Only the earlier multipliers are prices in risk.
        return self.solver.solve(posed)._replace(multipliers=solution.multipliers)


def _basis(X: Table, sides: Sides, shape: Basis, n_centers: int, groups: Indices | None) -> Basis:
    """A basis of the same `shape`, of whose centres up to a third are made of labelled positives.

    Rare positives would otherwise have few centres near them. No two rows of a group are used.
    """
    if shape.gamma is None:
        return shape
    most = ROWS * n_centers
    positive, unlabelled = (
        distinct_rows(X, rows[:: len(rows) // CENTER_CANDIDATES + 1] if is_dask(X) else rows, most)
        for rows in (_one_a_group(side, groups) for side in (sides.positive, sides.unlabelled))
    )
    positive = positive[: max(most // 3, most - len(unlabelled))]
    rows = _one_a_group(np.concatenate([positive, unlabelled[: most - len(positive)]]), groups)
    ascending, place = np.unique(rows, return_inverse=True)  # Dask reads sorted rows in one pass.
    table = gather(take(X, ascending))[place]
    return private_basis(
        take(table, np.sort(distinct_rows(table, np.arange(len(rows)), most))), shape, n_centers
    )


def _one_a_group(rows: Indices, groups: Indices | None) -> Indices:
    return rows if groups is None else rows[np.sort(np.unique(groups[rows], return_index=True)[1])]


def _features(X: Table, sides: Sides, basis: Basis) -> Table:
    """The basis at the stacked rows. That of a Dask array is a Dask array."""
    if not is_dask(X):
        rows, place = np.unique(sides.stacked, return_inverse=True)
        if len(rows) > 0.75 * len(place):  # Few rows are on both sides: spare the second copy.
            return basis.features(take(X, sides.stacked))
        return basis.features(take(X, rows))[place]
    phi = basis.features(np.concatenate([take(X, sides.positive), take(X, sides.unlabelled)]))
    return phi.persist() if phi.nbytes <= PERSISTED_BYTES else phi
