"""Mehrotra's predictor-corrector method (1992) on the kinks. An iteration costs one weighted Gram matrix.

Each finite limit on a slope ``u`` has its ``slack`` (``u − low``, or ``high − u``) and its ``excess`` (how
far ``r`` lies below the kink, or above it). The method drives their products to zero.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pu_models.backend.clock import Clock
from pu_models.problem import Floats

from ..dense import Solve
from .kinked import Kinked

_MOST_ITERATIONS = 100


@dataclass(frozen=True, eq=False)
class Iterate:
    """Coefficients, the kinks' slopes, the gradient with those slopes, and their `Kinked.error`."""

    w: Floats
    u: Floats
    gradient: Floats
    error: float
    iterations: int = 0


def solve_exactly(problem: Kinked, w: Floats, goal: float, clock: Clock) -> Iterate:
    """The best iterate from ``w`` on, once its error is below ``goal`` or has stopped falling."""
    kinks = problem.kinks
    order = np.argsort(np.isinf(kinks.low).astype(np.int8) - np.isinf(kinks.high), kind="stable")
    method = _Barrier(replace(problem, kinks=kinks.take(order)), w)
    best, stalls, count, refinements = Iterate(w, method.u, method.gradient, np.inf), 0, 0, 0
    for count in range(_MOST_ITERATIONS):
        error, gap = method.measure()
        clock.report("barrier", count, kinks=len(kinks), error=error)
        stalls = stalls + 1 if error > 0.9 * best.error and gap < goal else 0
        method.careful |= refinements > 0 and error > 0.2 * best.error and gap < error / 100
        if error < best.error:
            best = Iterate(method.w, method.u, method.gradient, error)
        if error <= goal or stalls >= 3 or error == np.inf or clock.expired:
            break
        method.step(refinements := 2 if gap < min(error / 10, 1e-4) else 0)
    u = np.empty(len(kinks))
    w, u[order] = method.balanced(best) if best.w is method.w and count else (best.w, best.u)
    u = np.clip(u, kinks.low, kinks.high)
    if len(kinks.soft) == len(kinks) and not clock.expired:
        exact = _on_its_piece(problem, w)
        slopes = kinks.slopes(r := problem.residuals(exact))
        if problem.error(exact, r, slopes, problem.pull(slopes)) <= max(best.error, goal):
            w, u = exact, slopes
    pull = problem.pull(u)
    error = problem.error(w, problem.residuals(w), u, pull)  # The method's own ``r`` may have drifted.
    return Iterate(w, u, problem.linear + problem.quadratic @ w + pull, error, count)


def _on_its_piece(problem: Kinked, w: Floats) -> Floats:
    """Without sharp kinks the objective is quadratic near ``w``, and a Newton step is exact."""
    for _ in range(3):
        u = problem.kinks.slopes(problem.residuals(w))
        hessian = problem.quadratic + problem.stack.gram(problem.by_row((u != 0) / problem.kinks.softness))
        w = w - problem.subspace.solver(hessian)(problem.linear + problem.quadratic @ w + problem.pull(u))
        if np.array_equal(problem.kinks.slopes(problem.residuals(w)) != 0, u != 0):
            break
    return w


class _Barrier:
    """The kinks come in this order: only a low limit, both limits, only a high limit."""

    def __init__(self, problem: Kinked, w: Floats) -> None:
        kinks = problem.kinks
        self.problem, self.w, self.r = problem, w, problem.residuals(w)
        self.lows, self.first_high = int(np.isfinite(kinks.low).sum()), int(np.isinf(kinks.high).sum())
        margin = float(np.abs(self.r).mean()) or 1.0
        self.u = self._first_slopes(margin)
        self.slack = self._to_limits(self.u) - np.concatenate(
            [kinks.low[: self.lows], -kinks.high[self.first_high :]]
        )
        self.excess = np.maximum(self._to_limits(kinks.softness * self.u - self.r), 0.0) + margin
        self.gradient = np.zeros(len(w))
        self.careful = False  # set once refinement fails to make up for the digits that a Gram matrix loses

    def _first_slopes(self, margin: float) -> Floats:
        problem, kinks = self.problem, self.problem.kinks
        u, side = (kinks.low + kinks.high) / 2, np.where(kinks.high > 0, 1.0, -1.0)
        soft, inequalities = kinks.soft, kinks.inequalities
        u[soft] = side[soft] * (np.maximum(side[soft] * self.r[soft], 0.0) + margin) / kinks.softness[soft]
        if len(inequalities):
            u[inequalities] = 0.0
            force = np.abs(problem.linear + problem.quadratic @ self.w + problem.pull(u)).max()
            u[inequalities] = side[inequalities] * (max(force, np.abs(u).max()) or 1.0)
        return u

    def measure(self) -> tuple[float, float]:
        """The error, and the part of it that a further step is sure to reduce."""
        problem, pull = self.problem, self.problem.pull(self.u)
        self.gradient = problem.linear + problem.quadratic @ self.w + pull
        gap = float(self.slack @ self.excess) / problem.size(self.w, self.r, self.u)
        return problem.error(self.w, self.r, self.u, pull), gap

    def step(self, refinements: int) -> None:
        """One iteration from the point last measured. Refinement makes up for an ill-conditioned solve."""
        problem, slack, excess = self.problem, self.slack, self.excess
        stiffness = 1 / (problem.kinks.softness + self._to_kinks(excess / slack, sign=1))
        solve = self._solver(problem.by_row(stiffness))
        self._last = solve, stiffness

        *_, slack_move, excess_move = self._direction(solve, stiffness, -excess, 0)
        length = min(self._longest(slack_move, excess_move), 1.0)
        gap = slack @ excess
        centring = ((slack + length * slack_move) @ (excess + length * excess_move) / gap) ** 3
        target = (centring * gap / len(slack) - length * slack_move * excess_move) / slack - excess

        w_move, r_move, u_move, slack_move, excess_move = self._direction(
            solve, stiffness, target, refinements
        )
        length = min(0.995 * self._longest(slack_move, excess_move), 1.0)
        self.w, self.r, self.u = self.w + length * w_move, self.r + length * r_move, self.u + length * u_move
        self.slack, self.excess = slack + length * slack_move, excess + length * excess_move

    def balanced(self, point: Iterate) -> tuple[Floats, Floats]:
        """The point and slopes without what the last step left of the gradient, which a bound would price."""
        solve, stiffness = self._last
        move = -solve(point.gradient)
        return point.w + move, point.u + stiffness * self.problem.moves(move)

    def _solver(self, weights: Floats) -> Solve:
        problem = self.problem
        if self.careful and problem.stack.is_dense_copy:
            rows = problem.stack.to_dense() * np.sqrt(weights)[:, None]
            return problem.subspace.root_solver(np.vstack([rows, self._quadratic_root]))
        return problem.subspace.solver(problem.quadratic + problem.stack.gram(weights))

    @cached_property
    def _quadratic_root(self) -> Floats:
        """From the eigenvalues after scaling to a unit diagonal, so that small penalties are not lost."""
        roots = np.sqrt(np.abs(self.problem.quadratic.diagonal()))
        units = np.where(roots > 0, roots, 1.0)
        values, vectors = np.linalg.eigh(self.problem.quadratic / np.outer(units, units))
        root: Floats = np.sqrt(np.maximum(values, 0.0))[:, None] * vectors.T * roots
        return root

    def _direction(
        self, solve: Solve, stiffness: Floats, target: Floats, refinements: int
    ) -> tuple[Floats, ...]:
        """The Newton direction that changes ``slack∘excess`` by ``slack∘target``."""
        problem = self.problem
        mismatch = self.r - problem.kinks.softness * self.u + self._to_kinks(self.excess + target)
        w_move = -solve(self.gradient + problem.pull(stiffness * mismatch))
        r_move = problem.moves(w_move)
        u_move = stiffness * (r_move + mismatch)
        for _ in range(refinements):
            correction = -solve(self.gradient + problem.quadratic @ w_move + problem.pull(u_move))
            shift = problem.moves(correction)
            w_move, r_move, u_move = w_move + correction, r_move + shift, u_move + stiffness * shift
        slack_move = self._to_limits(u_move)
        return w_move, r_move, u_move, slack_move, target - self.excess / self.slack * slack_move

    def _longest(self, slack_move: Floats, excess_move: Floats) -> float:
        return 1 / float(max(-(slack_move / self.slack).min(), -(excess_move / self.excess).min(), 1e-9))

    def _to_limits(self, values: Floats) -> Floats:
        return np.concatenate([values[: self.lows], -values[self.first_high :]])

    def _to_kinks(self, values: Floats, sign: int = -1) -> Floats:
        total = np.zeros(len(self.r))
        total[: self.lows] = values[: self.lows]
        total[self.first_high :] += sign * values[self.lows :]
        return total
