"""Lagrangian relaxation: a row over many slacks, such as a budget, moves into the objective at a price.

The slacks are then independent again. The row's excess falls as its price rises, and a root search brackets
the price at which it vanishes. In a QP, the mixture of the bracket's two solutions that meets the row is
feasible and stationary, and its duality gap is known.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ...backend import Options, Start, Status
from ...backend.clock import Clock
from ...problem import Floats, Problem
from ..solver import Outcome
from .peeling import MOST_PEELED
from .structure import diagonals, find_beside_data

_Solve: TypeAlias = Callable[[Problem, Options], Outcome | None]

FEWEST_TIED = 2000  # with fewer, the interior-point method is as quick as a search
_MOST_RISES = 8
_MOST_SOLVES = 40


@dataclass(frozen=True, eq=False)
class _Trial:
    """The solution at one price, and by how much it exceeds the row."""

    price: float
    excess: float
    x: Floats
    y: Floats


class _Unsolved(Exception):
    """A priced problem has no optimum, or the time is up."""


def by_relaxation(problem: Problem, options: Options, solve: _Solve) -> Outcome | None:
    """Minimise a QP with slacks that some rows tie together; None unless at most one of those binds."""
    slack = find_beside_data(problem)
    if np.count_nonzero(slack) < FEWEST_TIED or set(problem.needs) - {"rows", "quadratic"}:
        return None
    tying = [
        not diagonals(group) and int(slack[group.matrix.columns].sum()) > MOST_PEELED + 10 * len(group)
        for group in problem.rows
    ]
    try:
        return _PriceSearch(problem, tying, Clock(options), solve).run() if any(tying) else None
    except _Unsolved:
        return None


class _PriceSearch:
    def __init__(self, problem: Problem, tying: list[bool], clock: Clock, solve: _Solve) -> None:
        self._without_slacks = solve
        self._problem, self._clock, self._options = problem, clock, clock.remaining()
        pairs = list(zip(problem.rows, tying, strict=True))
        self._loose = replace(problem, rows=tuple(group for group, ties in pairs if not ties))
        self._ties = replace(problem, rows=tuple(group for group, ties in pairs if ties))
        self._is_tie = np.repeat(tying, list(map(len, problem.rows)))
        start, self._iterations = self._options.start, 0
        self._start = start and Start(start.x, start.row_duals[~self._is_tie])
        # The priced row is normal⊤x ≤ limit, which is `sign` times row `place` of the problem.
        self._normal, self._limit, self._sign, self._place = np.zeros(problem.n_variables), 0.0, 0.0, 0

    def run(self) -> Outcome | None:
        free = self._solve(0.0)
        x, y, violations = free.x, free.y, self._violations(free.x)
        if violations.any():
            self._choose(int(np.abs(violations).argmax()), violations)
            x, y = self._root(replace(free, excess=float(self._normal @ x - self._limit)))
            if self._violations(x).any():
                return None
        return Outcome(Status.OPTIMAL, x, y, iterations=self._iterations)

    def _violations(self, x: Floats) -> Floats:
        """How far each tying row is above its upper side, or below its lower, relative to its terms."""
        ties = self._ties
        values = np.concatenate([group.values(x) for group in ties.rows])
        sizes = np.concatenate([group.matrix.abs_matvec(np.abs(x)) for group in ties.rows])
        beyond = (values - np.clip(values, ties.lower, ties.upper)) / np.maximum(sizes, 1e-300)
        return np.where(np.abs(beyond) <= self._options.tol / 10, 0.0, beyond)

    def _choose(self, row: int, violations: Floats) -> None:
        ties, self._sign = self._ties, float(np.sign(violations[row]))
        weights = self._sign * (np.arange(len(violations)) == row)
        for group, own in zip(ties.rows, ties.split_rows(weights), strict=True):
            self._normal += group.matrix.rmatvec(own)
        self._limit = self._sign * (ties.upper if self._sign > 0 else ties.lower)[row]
        self._place = np.flatnonzero(self._is_tie)[row]

    def _root(self, low: _Trial) -> tuple[Floats, Floats]:
        """Regula falsi, in its Illinois form."""
        low, high = self._bracket(low)
        size = abs(self._problem.objective(high.x) - self._problem.constant)
        weights, last = [1.0, 1.0], -1
        for _ in range(_MOST_SOLVES):
            drop, span = low.excess - high.excess, high.price - low.price
            share = low.excess / drop
            if share * (1 - share) * drop * span <= self._options.tol / 1000 * size:
                return low.x + share * (high.x - low.x), low.y + share * (high.y - low.y)
            above, below = weights[0] * low.excess, weights[1] * high.excess
            trial = self._solve(low.price + span * above / (above - below))
            side = int(trial.excess <= 0)
            low, high = (low, trial) if side else (trial, high)
            weights[side], weights[1 - side] = 1.0, weights[1 - side] / (2 if side == last else 1)
            last = side
        raise _Unsolved

    def _bracket(self, low: _Trial) -> tuple[_Trial, _Trial]:
        """Raise the price until the row holds, from one that changes the costs by their own size."""
        costs = np.abs(self._problem.linear + self._problem.quadratic @ low.x)
        price = float(costs[self._normal != 0].sum() or costs.sum()) / np.abs(self._normal).sum()
        for _ in range(_MOST_RISES):
            trial = self._solve(price)
            if trial.excess <= 0:
                return low, trial
            low, price = trial, 4 * price
        raise _Unsolved

    def _solve(self, price: float) -> _Trial:
        loose, limit = self._loose, self._limit
        priced = replace(
            loose, linear=loose.linear + price * self._normal, constant=loose.constant - price * limit
        )
        options = self._clock.remaining(start=self._start, verbose=False)
        answer = self._without_slacks(priced, options)
        if answer is None or answer.status != Status.OPTIMAL or answer.x is None:
            raise _Unsolved
        x, y = answer.x, np.zeros(len(self._is_tie))
        y[~self._is_tie] = answer.y
        y[self._place] -= self._sign * price
        excess = float(self._normal @ x - limit)
        self._start, self._iterations = Start(x, y[~self._is_tie]), self._iterations + answer.iterations
        self._clock.report("relaxation", self._iterations, price=price, excess=excess)
        return _Trial(price, excess, x, y)
