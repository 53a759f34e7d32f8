"""Huber smoothing: Newton steps on the problem in which each sharp kink is a parabola within a band.

Only the kinks within the smoothed band have curvature, and the Hessian comes from a sample of those.
"""

from __future__ import annotations

import numpy as np

from pu_models.backend.line_search import exact_length
from pu_models.problem import Floats, Indices

from ..dense import Solve
from ..sampling import draw
from .kinked import Kinked

_HESSIAN_SAMPLE = 8  # rows for each coefficient
_MISSED = 2.0  # a sample has missed rows that matter, if a step meets this many times its curvature


class Smoothed:
    """A point ``w`` with its residuals ``r``. The slopes are ``clip(middle + stiffness∘r, low, high)``.

    ``freedom`` is about the number of directions in which the kinks, and not the quadratic, hold the point.
    ``noise`` is the relative error that sampling the Hessian has put into the last step.
    """

    def __init__(self, problem: Kinked, w: Floats) -> None:
        kinks = problem.kinks
        self.problem, self.w, self.r = problem, w, problem.residuals(w)
        self._middle = (kinks.low + kinks.high) / 2
        self._middle[kinks.soft], self._middle[kinks.inequalities] = 0.0, 0.0
        self._width, self._stiffness = np.nan, np.zeros(0)
        self.freedom, self.noise, self._moves = float(len(w)), 1.0, np.zeros(len(kinks))
        self._leverage, self._rows = np.ones(len(kinks)), max(_HESSIAN_SAMPLE * len(w), 500)
        self._sides = np.where(kinks.high[kinks.inequalities] > 0, 1.0, -1.0)
        inequalities = problem.only(kinks.inequalities)
        self._normals = inequalities.stack.to_dense()[inequalities.kinks.row] * self._sides[:, None]

    def slopes(self, r: Floats) -> Floats:
        """The slopes at the width of the last step; zero for an inequality."""
        slopes = self._stiffness * r
        slopes += self._middle
        np.maximum(slopes, self.problem.kinks.low, out=slopes)
        return np.minimum(slopes, self.problem.kinks.high, out=slopes)

    def step(self, width: float, effort: int = 1) -> float:
        """Step with a band of half-width ``width``, and return how far the scores near the kinks were off.

        ``effort`` multiplies the number of rows that the Hessian is taken from.
        """
        problem = self.problem
        self._set_width(width)
        slopes = self.slopes(self.r)
        smooth, pull = problem.linear + problem.quadratic @ self.w, problem.pull(slopes)
        band, stiffness = self._band(slopes)
        curved, weights = self._sample(band, stiffness, effort)
        few = problem.only(curved)
        solve = self._solver(few.stack.gram(few.by_row(weights)))
        direction = _within_inequalities(solve, smooth + pull, self._normals, self._slack())
        probe = few.pull(np.sqrt(weights) * np.random.default_rng(0).choice((-1, 1), len(weights)))
        self.freedom = min(float(len(self.w)), abs(float(probe @ solve(probe))))  # Hutchinson's estimate
        self.noise = np.sqrt(self.freedom * (1 / len(curved) - 1 / len(band)))
        moves = problem.moves(direction)
        start, bend = float(smooth @ direction), float(direction @ problem.quadratic @ direction)
        if stiffness @ moves[band] ** 2 > _MISSED * (weights @ moves[curved] ** 2 + bend):
            self._leverage += moves**2 / np.mean(moves[band] ** 2)  # outliers and rare columns move the most
            self._rows += self._rows // 2
        length, slack = 1.0, self._slack()  # from outside, only the whole step is sure to end within them
        if slack.min(initial=0.0) >= -1e-6 * (1 + np.abs(self.w).max()):
            length = exact_length(
                lambda t: start + t * bend + float(self.slopes(self.r + t * moves) @ moves),
                first=start + float(pull @ direction),
                longest=1.0 if len(slack) else 1e6,
            )
        move = max(length, 0.5) * float(np.linalg.norm(moves[curved]) / np.sqrt(len(curved)))
        if np.isfinite(move):
            self.w, self.r, self._moves = self.w + length * direction, self.r + length * moves, moves
        return move

    def margins(self) -> Floats:
        """The distance to each kink, counted as less for rows that the last step moved unusually far."""
        sizes = np.abs(self._moves)
        return np.abs(self.r) / np.maximum(sizes / (2 * distance_of(sizes, len(sizes) // 2) or np.inf), 1.0)

    def contract(self, narrowest: float) -> float:
        """Take the band's kinks along into a far narrower band, if they can all come, and return its width.

        Where many rows lie on a kink at the solution, their residuals shrink in proportion to the
        width. A sample of them is enough to show the direction.
        """
        problem, width = self.problem, self._width
        curved, weights = self._sample(*self._band(self.slopes(self.r)), effort=1)
        few, r, sharp = problem.only(curved), self.r[curved], problem.kinks.softness[curved] == 0
        gram = few.stack.gram(few.by_row(weights))
        for factor in (f for f in (1000, 100, 10) if f * narrowest <= 10 * width):
            gradient = few.pull((factor - 1) * sharp * weights * r)
            direction = _within_inequalities(
                self._solver(factor * gram), gradient, self._normals, self._slack()
            )
            if np.mean(np.abs(r + few.moves(direction)) * factor < width) > 0.8:
                self.w, self.r = self.w + direction, self.r + problem.moves(direction)
                return width / factor
        return width

    def _solver(self, gram: Floats) -> Solve:
        """A variable that only inequalities hold, such as ``t`` in ``|w| ≤ t``, gets a little curvature."""
        hessian = self.problem.quadratic + gram
        flat = np.flatnonzero(hessian.diagonal() == 0)
        hessian[flat, flat] = 1e-5 * self.problem.quadratic.diagonal().max() + 1e-6 * gram.diagonal().max()
        return self.problem.subspace.solver(hessian)

    def _slack(self) -> Floats:
        return -self._sides * self.r[self.problem.kinks.inequalities]

    def _set_width(self, width: float) -> None:
        kinks = self.problem.kinks
        if width != self._width:
            self._width, self._stiffness = width, (kinks.high - kinks.low) / (2 * width)
            self._stiffness[kinks.soft] = 1 / kinks.softness[kinks.soft]
            self._stiffness[kinks.inequalities] = 0.0

    def _band(self, slopes: Floats) -> tuple[Indices, Floats]:
        """The kinks that have curvature, and how much."""
        kinks, size = self.problem.kinks, len(self.w)
        curved = np.flatnonzero((slopes > kinks.low) & (slopes < kinks.high))
        weights = self._stiffness[curved]
        if len(curved) < 2 * size:  # too few to span the space: borrow the nearest others, at less weight
            near = np.abs(self.r) <= distance_of(self.r, 2 * size + len(kinks.inequalities))
            near[curved], near[kinks.inequalities] = False, False
            others = np.flatnonzero(near)
            fade = 0.1 * np.minimum(self._width / np.abs(self.r[others]), 1.0)
            curved, weights = np.append(curved, others), np.append(weights, fade * self._stiffness[others])
        return curved, weights

    def _sample(self, band: Indices, weights: Floats, effort: int) -> tuple[Indices, Floats]:
        """Some kinks of the band, and the curvature that each stands for."""
        if len(band) <= effort * self._rows:
            return band, weights
        chosen, factors = draw(weights * self._leverage[band], effort * self._rows)
        return band[chosen], factors * weights[chosen]


def distance_of(r: Floats, count: int) -> float:
    """The distance within which about ``count`` kinks lie."""
    stride = count // 200 | 1
    distances = np.abs(r[::stride])
    rank = min(count // stride, len(distances) - 1)
    return float(np.partition(distances, rank)[rank])


def _within_inequalities(solve: Solve, gradient: Floats, normals: Floats, slack: Floats) -> Floats:
    """The Newton direction subject to ``normals·d ≤ slack``, from its dual over the rows that it meets."""
    free = direction = -solve(gradient)
    met, responses = np.zeros(0, dtype=np.intp), np.zeros((0, len(free)))
    while len(met) < 4 * len(free):
        crossed = normals @ direction > slack
        crossed[met] = False
        if not len(new := np.flatnonzero(crossed)):
            break
        from scipy.optimize import nnls  # slow to import, and only inequalities need it

        new = new[np.argsort(slack[new] - normals[new] @ direction)[: len(free)]]
        met, responses = np.append(met, new), np.vstack([responses, *map(solve, normals[new])])
        coupling = normals[met] @ responses.T
        coupling.flat[:: len(met) + 1] += 1e-9 * coupling.diagonal() + 1e-14 * coupling.max()
        factor = np.linalg.cholesky(coupling)
        overshoot = np.linalg.solve(factor, normals[met] @ free - slack[met])
        try:
            direction = free - nnls(factor.T, overshoot, maxiter=30 * len(met))[0] @ responses
        except (RuntimeError, ValueError) as error:  # its iteration limit, or an overflow
            raise np.linalg.LinAlgError from error
    return direction
