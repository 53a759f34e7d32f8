"""Newton steps on the problem in which each sharp kink is rounded into a parabola.

Only the kinks within the rounded band have curvature, and the Hessian comes from a sample of those.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pu_models.problem import Floats, Indices

from ...dense import Solve
from .kinked import Kinked

_HESSIAN_SAMPLE = 8  # rows for each coefficient


class Rounded:
    """A point ``w`` with its residuals ``r``. The slopes are ``clip(middle + stiffness∘r, low, high)``."""

    def __init__(self, problem: Kinked, w: Floats) -> None:
        kinks = problem.kinks
        self.problem, self.w, self.r = problem, w, problem.residuals(w)
        self._middle = (kinks.low + kinks.high) / 2
        self._middle[kinks.soft], self._middle[kinks.walls] = 0.0, 0.0
        self._last_slopes, self._pull = np.zeros(len(kinks)), np.zeros(len(w))
        self._width, self._stiffness = np.nan, np.zeros(0)
        self._sides = np.where(kinks.high[kinks.walls] > 0, 1.0, -1.0)
        walls = problem.only(kinks.walls)
        self._normals = walls.stack.to_dense()[walls.kinks.row] * self._sides[:, None]

    def slopes(self, r: Floats) -> Floats:
        """The slopes at the width of the last step; zero for a wall."""
        slopes = self._stiffness * r
        slopes += self._middle
        np.maximum(slopes, self.problem.kinks.low, out=slopes)
        return np.minimum(slopes, self.problem.kinks.high, out=slopes)

    def step(self, width: float) -> float:
        """Step with a band of half-width ``width``, and return how far the scores near the kinks were off."""
        problem = self.problem
        self._set_width(width)
        slopes = self.slopes(self.r)
        self._pull += problem.pull(slopes - self._last_slopes)  # few slopes change once the band is narrow
        self._last_slopes = slopes
        smooth = problem.linear + problem.quadratic @ self.w
        curved, hessian = self._hessian()
        room = -self._sides * self.r[problem.kinks.walls]
        direction = _within_walls(problem.subspace.solver(hessian), smooth + self._pull, self._normals, room)
        moves = problem.moves(direction)
        start, bend = smooth @ direction, direction @ problem.quadratic @ direction
        length = 1.0  # from outside the walls, only the whole step is sure to end within them
        if room.min(initial=0.0) >= -1e-6 * (1 + np.abs(self.w).max()):
            length = _root(
                lambda t: start + t * bend + self.slopes(self.r + t * moves) @ moves,
                first=start + self._pull @ direction,
                longest=1.0 if len(room) else 1e6,
            )
        move = max(length, 0.5) * float(np.linalg.norm(moves[curved]) / np.sqrt(len(curved)))
        if np.isfinite(move):
            self.w, self.r = self.w + length * direction, self.r + length * moves
        return move

    def _set_width(self, width: float) -> None:
        kinks = self.problem.kinks
        if width != self._width:
            self._width, self._stiffness = width, (kinks.high - kinks.low) / (2 * width)
            self._stiffness[kinks.soft], self._stiffness[kinks.walls] = 1 / kinks.softness[kinks.soft], 0.0

    def _hessian(self) -> tuple[Indices, Floats]:
        """A sample of the kinks that have curvature, and the Hessian from them."""
        problem, kinks, size = self.problem, self.problem.kinks, len(self.w)
        curved = np.flatnonzero((self._last_slopes > kinks.low) & (self._last_slopes < kinks.high))
        weights = self._stiffness[curved]
        if len(curved) < 2 * size:  # too few to span the space: borrow the nearest others, at less weight
            near = np.abs(self.r) <= distance_of(self.r, 2 * size + len(kinks.walls))
            near[curved], near[kinks.walls] = False, False
            others = np.flatnonzero(near)
            fade = 0.1 * np.minimum(self._width / np.abs(self.r[others]), 1.0)
            curved, weights = np.append(curved, others), np.append(weights, fade * self._stiffness[others])
        if len(curved) > max(_HESSIAN_SAMPLE * size, 500):
            chosen, factors = draw(weights, max(_HESSIAN_SAMPLE * size, 500))
            curved, weights = curved[chosen], factors * weights[chosen]
        rows, local = np.unique(kinks.row[curved], return_inverse=True)
        return curved, problem.quadratic + problem.stack.take(rows).gram(np.bincount(local, weights))


def draw(weights: Floats, size: int) -> tuple[Indices, Floats]:
    """About ``size`` entries, drawn in proportion to their weights, and factors that restore the total weight."""
    totals = np.cumsum(weights)
    places = np.arange(size) + np.random.default_rng(0).random(
        size
    )  # evenly spread, but in step with no pattern
    chosen, counts = np.unique(np.searchsorted(totals, places * (totals[-1] / size)), return_counts=True)
    return chosen, counts * (totals[-1] / size) / weights[chosen]


def distance_of(r: Floats, count: int) -> float:
    """The distance within which about ``count`` kinks lie."""
    stride = count // 200 | 1
    distances = np.abs(r[::stride])
    rank = min(count // stride, len(distances) - 1)
    return float(np.partition(distances, rank)[rank])


def _root(slope: Callable[[float], float], first: float, longest: float) -> float:
    """A length at which a rising ``slope``, which is ``first`` at 0, is nearly zero."""
    short, below, long, above, length = 0.0, first, np.inf, np.inf, 1.0
    for attempt in range(60 if first < 0 else 0):
        value = slope(length)
        if abs(value) <= -0.2 * first or (value < 0 and length >= longest):
            return length
        if value < 0:
            short, below = length, value
        else:
            long, above = length, value
        if long == np.inf:
            length = min(longest, 2 * length)
        elif attempt % 2 == 0 and np.isfinite(above):
            length = short + (long - short) * below / (below - above)
        else:  # interpolation alone creeps along a flat stretch
            length = (short + long) / 2
    return short


def _within_walls(solve: Solve, gradient: Floats, normals: Floats, room: Floats) -> Floats:
    """The Newton direction subject to ``normals·d ≤ room``, from its dual over the walls that it meets."""
    free = direction = -solve(gradient)
    met, responses = np.zeros(0, dtype=np.intp), np.zeros((0, len(free)))
    while len(new := np.setdiff1d(np.flatnonzero(normals @ direction > room), met)) and len(met) < 4 * len(
        free
    ):
        from scipy.optimize import nnls

        new = new[np.argsort(room[new] - normals[new] @ direction)[: len(free)]]
        met, responses = np.append(met, new), np.vstack([responses, *map(solve, normals[new])])
        coupling = normals[met] @ responses.T
        coupling.flat[:: len(met) + 1] += 1e-9 * coupling.diagonal() + 1e-14 * coupling.max()
        factor = np.linalg.cholesky(coupling)
        overshoot = np.linalg.solve(factor, normals[met] @ free - room[met])
        direction = free - nnls(factor.T, overshoot, maxiter=30 * len(met))[0] @ responses
    return direction
