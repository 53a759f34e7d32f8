"""A close guess at the solution: round each sharp kink into a parabola, take Newton steps, narrow the parabolas.

Only kinks within the rounded band have curvature, and the Hessian comes from a sample of those. Nothing here
has to be exact, since `working_set` checks every row.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pu_models.problem import Floats

from ...dense import Solve
from ...progress import Progress
from .kinked import Kinked

_MOST_STEPS = 40
_FIRST_SAMPLE, _HESSIAN_SAMPLE = 25, 10  # rows for each coefficient
SETTLED = 0.4
SHRINK = 3.5
BIAS = 0.3
REACH = 3


@dataclass(frozen=True, eq=False)
class Guess:
    """Coefficients, with their residuals and the half-width of the last band."""

    w: Floats
    r: Floats
    width: float
    steps: int


def guess(problem: Kinked, w: Floats, warm: bool, doubtful: int, progress: Progress) -> Guess:
    """Move from ``w`` until about ``doubtful`` kinks may still change side."""
    stride = problem.stack.height // max(_FIRST_SAMPLE * len(w), 2000)
    if warm or stride < 2:
        r = problem.residuals(w)
        width = _distance_of(r, 2 * doubtful) if warm else 0.0
        return _descend(problem, Guess(w, r, width or _widest(r), 0), doubtful, progress)
    sample = _sample(problem, stride)
    r = sample.residuals(w)
    rough = _descend(sample, Guess(w, r, _widest(r), 0), 2 * doubtful, progress)
    return _descend(problem, replace(rough, r=problem.residuals(rough.w)), doubtful, progress)


def _widest(r: Floats) -> float:
    return 1.5 * float(np.abs(r).mean()) or 1.0


def _distance_of(r: Floats, count: int) -> float:
    """The distance within which about ``count`` kinks lie."""
    stride = max(count // 200, 1)
    distances = np.abs(r[::stride])
    rank = min(count // stride, len(distances) - 1)
    return float(np.partition(distances, rank)[rank])


def _sample(problem: Kinked, stride: int) -> Kinked:
    """One row from each run of ``stride``, weighted to stand for the run; and every wall."""
    starts = np.arange(0, problem.stack.height - stride + 1, stride)
    rows = np.zeros(problem.stack.height, dtype=bool)
    rows[starts + np.random.default_rng(0).integers(stride, size=len(starts))] = True
    chosen = rows[problem.kinks.row]
    chosen[problem.kinks.walls] = True
    sample = problem.only(np.flatnonzero(chosen))
    kinks, weight = sample.kinks, problem.stack.height / len(starts)
    heavier = replace(
        kinks, low=weight * kinks.low, high=weight * kinks.high, softness=kinks.softness / weight
    )
    return replace(sample, kinks=heavier)


def _descend(problem: Kinked, start: Guess, doubtful: int, progress: Progress) -> Guess:
    newton, width, steps, crowded = _Newton(problem, start.w, start.r), start.width, start.steps, 0
    while steps < start.steps + _MOST_STEPS and not progress.expired:
        steps += 1
        move = newton.step(width)
        if not np.isfinite(move):
            break
        distances = np.abs(newton.r)
        band = int(np.count_nonzero(distances < width)) if newton.rounded else 0
        unsure = int(np.count_nonzero(distances < REACH * move + BIAS * width * newton.rounded))
        progress.report("rounded", steps, width=width, move=move, band=band, unsure=unsure)
        if move < SETTLED * width or not newton.rounded:
            if unsure <= doubtful:
                break
            width = min(width / SHRINK, _distance_of(newton.r, int(band / SHRINK)) or np.inf)
    return Guess(newton.w, newton.r, width, steps)


class _Newton:
    """The rounded problem has the slopes ``clip(middle + stiffness∘r, low, high)``."""

    def __init__(self, problem: Kinked, w: Floats, r: Floats) -> None:
        kinks = problem.kinks
        self.problem, self.w, self.r = problem, w, r
        self.middle = np.nan_to_num((kinks.low + kinks.high) / 2, posinf=0.0, neginf=0.0)
        self.rounded = len(kinks.soft) + len(kinks.walls) < len(kinks)
        self.slopes, self.pull = np.zeros(len(r)), np.zeros(len(w))
        self.width, self.stiffness = np.nan, np.zeros(0)
        self.sides = np.where(kinks.high[kinks.walls] > 0, 1.0, -1.0)
        walls = problem.only(kinks.walls)
        self.normals = walls.stack.to_dense()[walls.kinks.row] * self.sides[:, None]

    def step(self, width: float) -> float:
        """Take one step, and return how far it moved the scores near the kinks."""
        problem = self.problem
        self._set_width(width)
        slopes = self._slopes(self.r)
        self.pull += problem.pull(slopes - self.slopes)  # few slopes change once the band is narrow
        self.slopes = slopes
        smooth = problem.linear + problem.quadratic @ self.w
        curved, hessian = self._hessian()
        room = -self.sides * self.r[problem.kinks.walls]
        direction = _within_walls(problem.subspace.solver(hessian), smooth + self.pull, self.normals, room)
        moves = problem.moves(direction)
        start, bend = smooth @ direction, direction @ problem.quadratic @ direction
        length = 1.0
        if room.min(initial=0.0) >= -1e-6 * (1 + np.abs(self.w).max()):
            length = _root(
                lambda t: start + t * bend + self._slopes(self.r + t * moves) @ moves,
                start + self.pull @ direction,
                longest=1.0 if len(room) else 1e6,
            )
        move = max(length, 0.5) * float(np.sqrt(np.mean(moves[curved] ** 2)))
        if np.isfinite(move):
            self.w, self.r = self.w + length * direction, self.r + length * moves
        return move

    def _set_width(self, width: float) -> None:
        kinks = self.problem.kinks
        if width != self.width:
            self.width, self.stiffness = width, (kinks.high - kinks.low) / (2 * width)
            self.stiffness[kinks.soft], self.stiffness[kinks.walls] = 1 / kinks.softness[kinks.soft], 0.0

    def _slopes(self, r: Floats) -> Floats:
        slopes = self.stiffness * r
        slopes += self.middle
        np.maximum(slopes, self.problem.kinks.low, out=slopes)
        return np.minimum(slopes, self.problem.kinks.high, out=slopes)

    def _hessian(self) -> tuple[Floats, Floats]:
        """A sample of the kinks that have curvature, drawn in proportion to it, and the Hessian from them."""
        problem, kinks, width = self.problem, self.problem.kinks, len(self.w)
        curved = np.flatnonzero((self.slopes > kinks.low) & (self.slopes < kinks.high))
        weights = self.stiffness[curved]
        if len(curved) < 2 * width:  # too few to span the space: borrow the nearest others, at less weight
            reach = _distance_of(self.r, 2 * width)
            near = np.abs(self.r) <= reach
            near[curved], near[kinks.walls] = False, False
            others = np.flatnonzero(near)
            fade = 0.1 * np.minimum(self.width / np.abs(self.r[others]), 1.0)
            curved, weights = np.append(curved, others), np.append(weights, fade * self.stiffness[others])
        size = max(_HESSIAN_SAMPLE * width, 500)
        if len(curved) > size:
            totals = np.cumsum(weights)
            curved = curved[np.searchsorted(totals, (np.arange(size) + 0.5) * totals[-1] / size)]
            weights = np.full(size, totals[-1] / size)
        rows, local = np.unique(kinks.row[curved], return_inverse=True)
        return curved, problem.quadratic + problem.stack.take(rows).gram(np.bincount(local, weights))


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
