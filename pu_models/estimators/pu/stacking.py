"""The PU model whose basis functions are other models' out-of-fold scores (stacking: Breiman, 1996).

With each member's score at mean 0 and variance 1, it is `pu_logistic` with ``alpha ≥ 0``. Labelled and
unlabelled rows get equal weight: that ranks as the true classes would, and needs no prior.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...backend.threads import threads_for
from ...problem.arrays import Floats
from ..fitting import LinearScore, Posed, Solver
from ..rows import Table, map_rows
from .crossfit import CrossFitter, Member
from .final import nearest_allowed
from .sample import Sides
from .score import TREE_ROWS, Score

PENALTY = 2.0  # over the number of labelled rows; it averages the members that so few cannot tell apart
UNLABELLED = 10_000  # rows; more would hardly move so few weights
LEAST_FIRST = 1e-3  # the first member's weight, so that rows are graded even where nothing predicts
NEGLIGIBLE = 1e-6  # of the largest weight: interior-point backends return no exact zeros


@dataclass(frozen=True)
class Blend:
    """A weighted sum of members, each at mean 0 and variance 1."""

    members: Sequence[Member]
    weights: Floats
    intercept: float = field(default=0.0, kw_only=True)

    @property
    def held_out(self) -> Floats:
        return np.asarray(_standardised(self.members) @ self.weights + self.intercept)

    @property
    def by_fold(self) -> Floats:
        """All rows' scores from the members that did not see a fold, in that fold's column."""
        factors, intercept = self._raw
        return np.asarray(np.tensordot(factors, [each.by_fold for each in self.members], 1) + intercept)

    @property
    def _raw(self) -> tuple[Floats, float]:
        means, deviations = _moments(self.members)
        return self.weights / deviations, float(self.intercept - self.weights / deviations @ means)

    def heaviest(self, gaussian: bool = False) -> Member:
        """The heaviest member of the heaviest basis; with `gaussian`, of a Gaussian one if there is any."""
        members = self.members
        by_basis = np.array([[one.basis is each.basis for each in members] for one in members]) @ self.weights
        wanted = [gaussian and each.score.gaussians is not None for each in members]
        return members[int(np.lexsort((self.weights, by_basis, np.array(wanted)))[-1])]


@dataclass(frozen=True)
class Stack(Blend):
    """A blend whose weights are the solution of a model."""

    lam: float
    posed: Posed
    solution: LinearScore

    @classmethod
    def _of(cls, members: Sequence[Member], lam: float, posed: Posed, solution: LinearScore) -> "Stack":
        weights = np.where(solution.alpha > NEGLIGIBLE * solution.alpha.max(), solution.alpha, 0.0)
        return cls(members, weights, lam, posed, solution, intercept=solution.b)

    @classmethod
    def fit(
        cls, fitter: CrossFitter, members: Sequence[Member], loss: Any = "logistic", lam: float | None = None
    ) -> "Stack":
        """The user's constraints reach it only if all members are trees; other members have met them."""
        sample, solver = fitter.sample, fitter.solver
        lam = PENALTY / sample.evidence if lam is None else lam
        sides = Sides.of_classes(
            *fitter.training_weights(sample.positives, sample.negatives, -1, UNLABELLED), 0.5
        )
        model = sides.model(_standardised(members)[sides.stacked], loss, lam)
        model.alpha.setlb(0)
        model.alpha[0].setlb(LEAST_FIRST)
        scores, added = model.scores, []
        if not any(each.basis for each in members):
            rows, first = np.unique(sample.rows[sides.stacked], return_index=True)
            solver = solver.on(rows, sample.X, sides.stacked[first])
            added = solver.constrain(model, fitter.label, lambda X: scores(_standardised(members, X)))
        posed = Posed(model, scores, added)
        with threads_for(len(members)):
            return cls._of(members, lam, posed, solver.solve(posed))

    @property
    def score(self) -> Score:
        factors, intercept = self._raw
        return Score.weighted(factors.tolist(), [each.score for each in self.members], intercept)

    def lowered(self, threshold: float, solver: Solver, X: Table) -> "Stack":
        """With zero moved to `threshold`, as far as the constraints allow at the rows `X`."""
        solution = self.solution._replace(b=self.solution.b - threshold)
        if solver.constraints is not None:
            moved = nearest_allowed(
                solver, self.posed, _standardised(self.members, X), self.score(X) - threshold
            )
            solution = moved._replace(multipliers=solution.multipliers)
        return self._of(self.members, self.lam, self.posed, solution)


def _moments(members: Sequence[Member]) -> tuple[Floats, Floats]:
    scores = np.array([each.held_out for each in members])
    deviations = scores.std(axis=1)
    return scores.mean(axis=1), np.where(deviations > 1e-12 * np.abs(scores).max(axis=1), deviations, 1.0)


def _standardised(members: Sequence[Member], X: Table = None) -> Floats:
    """The members' scores of rows `X` or, without any, those out of fold."""
    means, deviations = _moments(members)
    if X is None:
        scores = np.column_stack([each.held_out for each in members])
    else:
        scores = map_rows(
            lambda rows: np.column_stack([each.score(rows) for each in members]),
            X,
            len(members),
            step=TREE_ROWS,
        )
    standardised: Floats = (scores - means) / deviations
    return standardised
