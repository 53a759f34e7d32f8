"""The PU model whose basis functions are other models' out-of-fold scores (stacking: Breiman, 1996).

With each member's score at mean 0 and variance 1, it is `pu_logistic` with ``alpha > 0``. Labelled and
unlabelled rows get equal weight: that ranks as the true classes would, and needs no prior.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...backend.threads import threads_for
from ...problem.arrays import Floats
from ..basis import Basis
from ..fitting import LinearScore, Posed
from ..rows import Table, map_rows
from .crossfit import CrossFitter, Member
from .sample import Sides
from .score import TREE_ROWS, Score

PENALTY = 1.0  # over the number of labelled rows; it averages the members that so few cannot tell apart
UNLABELLED = 10_000  # rows; more would hardly move so few weights
LINEAR_START = 10  # With so many labels a linear basis counts twice: a few lie close together by mere chance.
LEAST_WEIGHT = 1e-3  # so that rows are graded even where nothing predicts


@dataclass(frozen=True)
class Stack:
    """Members, and the solved model that weighs them."""

    members: Sequence[Member]
    lam: float
    posed: Posed
    solution: LinearScore

    @classmethod
    def fit(
        cls, fitter: CrossFitter, members: Sequence[Member], loss: Any = "logistic", lam: float | None = None
    ) -> "Stack":
        """The user's constraints reach it only if its members are trees; other members have met them."""
        lam = PENALTY / fitter.sample.evidence if lam is None else lam
        sides = Sides.of_classes(*fitter.training_weights(-1, UNLABELLED))
        model = sides.model(standardised(members)[sides.stacked], loss, lam)
        model.alpha.setlb(LEAST_WEIGHT)
        scores, added = model.scores, []
        if not any(each.basis for each in members):
            solver = fitter.solver_on(sides)
            added = solver.constrain(model, fitter.label, lambda X: scores(standardised(members, X)))
        posed = Posed(model, scores, added)
        with threads_for(len(members)):
            return cls(members, lam, posed, fitter.solver.solve(posed))

    @property
    def held_out(self) -> Floats:
        return np.asarray(standardised(self.members) @ self.solution.alpha + self.solution.b)

    @property
    def score(self) -> Score:
        means, deviations = _moments(self.members)
        factors = self.solution.alpha / deviations
        scores = [each.score for each in self.members]
        return Score.weighted(factors.tolist(), scores, float(self.solution.b - factors @ means))

    def heaviest(self, evidence: float) -> tuple[Basis, float]:
        """The basis whose members weigh most, and the geometric mean of their penalties by weight."""
        members = self.members
        weights = np.array([[one.basis is each.basis for each in members] for one in members])
        weights = weights * self.solution.alpha
        is_linear = np.array([each.score.gaussians is None for each in members])
        best = int(np.argmax(weights.sum(axis=1) * (1 + is_linear * LINEAR_START / evidence)))
        log_lam = np.average(np.log([each.lam for each in members]), weights=weights[best])
        return members[best].basis or Basis(), float(np.exp(log_lam))


def standardised(members: Sequence[Member], X: Table = None) -> Floats:
    """The members' scores of rows `X` or, without any, those out of fold."""
    means, deviations = _moments(members)
    if X is None:
        scores = np.column_stack([each.held_out for each in members])
    else:
        scores = map_rows(partial(_scores, members), X, len(members), step=TREE_ROWS)
    return np.asarray((scores - means) / deviations)


def _scores(members: Sequence[Member], rows: Table) -> Floats:
    return np.column_stack([each.score(rows) for each in members])


def _moments(members: Sequence[Member]) -> tuple[Floats, Floats]:
    scores = np.array([each.held_out for each in members])
    deviations = scores.std(axis=1)
    return scores.mean(axis=1), np.where(deviations > 1e-12 * np.abs(scores).max(axis=1), deviations, 1.0)
