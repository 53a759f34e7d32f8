"""Continuation: narrow the band of Huber smoothing step by step, first on a sample of the rows.

The scheme is that of Madsen and Nielsen (1993). Its rules for narrowing and stopping are our own, tuned on
the double hinge with Gaussian bases. Nothing here has to be exact, since the working set's answer is checked
on every row.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pu_models.backend.clock import Clock
from pu_models.problem import Floats

from ..sampling import draw
from .kinked import Kinked
from .smoothing import Smoothed, distance_of

_MOST_STEPS = 50
_SAMPLE = 20  # rows for each coefficient
_THIN = 80  # kinks for each degree of freedom, below which a sample errs by more than its band is wide
_NARROWING = 3.5  # the least factor from one band to the next
_SETTLED = 0.4  # a band has done its work once a step moves the scores by less than this part of it


@dataclass(frozen=True, eq=False)
class Estimate:
    """Coefficients with a margin and a slope for each kink, and about how many slopes may be wrong.

    Repeated rows, or a solution with no coefficients, put more rows on a kink than a working set can hold.
    Those within ``degenerate`` of it then share the slopes that smoothing gave them.
    """

    w: Floats
    margins: Floats
    slopes: Floats
    doubtful: int
    degenerate: float
    steps: int


def estimate(problem: Kinked, w: Floats, warm: bool, doubtful: int, clock: Clock) -> Estimate:
    """Move from ``w`` until at most about ``doubtful`` kinks may still change side."""
    size, width, steps = max(_SAMPLE * len(w), 2000), 0.0, 0
    if not warm and problem.stack.height >= 2 * size:
        rough = _Descent(_sample(problem, size), w, clock, sampled=True)
        widest = rough.width
        rough.narrow(2 * doubtful, 1e-3 * widest)
        steps = rough.steps
        if rough.move < 10 * rough.width < 1e9 * widest:  # a sample can be unbounded where the whole is not
            w, width = rough.point.w, rough.width
    descent = _Descent(problem, w, clock, sampled=False)
    point, narrowest = descent.point, _negligible(descent.point, clock.remaining().tol)
    descent.width = max(distance_of(point.r, 2 * doubtful), narrowest) if warm else width or descent.width
    if descent.narrow(doubtful, narrowest):
        descent.settle(doubtful)
        margins, slopes, degenerate = np.abs(point.r), point.slopes(point.r), descent.width
    else:
        margins, slopes, degenerate = point.margins(), problem.kinks.slopes(point.r), 0.0
    return Estimate(
        point.w, margins, slopes, min(descent.doubtful, doubtful), degenerate, steps + descent.steps
    )


def _negligible(point: Smoothed, tol: float) -> float:
    """A distance from a kink within which the duality gap cannot tell one slope from another."""
    problem, ranges = point.problem, point.problem.kinks.high - point.problem.kinks.low
    size = problem.size(point.w, point.r, problem.kinks.slopes(point.r))
    return tol / 100 * size / (float(ranges[np.isfinite(ranges)].sum()) or size)


def _sample(problem: Kinked, size: int) -> Kinked:
    """About ``size`` rows, weighted to stand for them all; and every inequality."""
    kinks = problem.kinks
    weights = kinks.high - kinks.low
    weights[kinks.soft], weights[kinks.inequalities] = 1 / kinks.softness[kinks.soft], 0.0
    rows, row_factors = draw(problem.by_row(weights), size)
    factors = np.zeros(problem.stack.height)
    factors[rows] = row_factors
    factors = factors.take(kinks.row)
    factors[kinks.inequalities] = 1.0
    chosen = np.flatnonzero(factors > 0)
    sample, factors = problem.only(chosen), factors[chosen]
    kinks = sample.kinks
    heavier = replace(
        kinks, low=factors * kinks.low, high=factors * kinks.high, softness=kinks.softness / factors
    )
    return replace(sample, kinks=heavier)


class _Descent:
    def __init__(self, problem: Kinked, w: Floats, clock: Clock, sampled: bool) -> None:
        self.point, self._clock, self._sampled = Smoothed(problem, w), clock, sampled
        self._sharp = len(problem.kinks.soft) + len(problem.kinks.inequalities) < len(problem.kinks)
        self.width = 1.5 * distance_of(self.point.r, len(problem.kinks) // 2) or 1.0
        self.steps, self.move, self._band, self.doubtful = 0, np.inf, 0, len(problem.kinks)

    def narrow(self, doubtful: int, narrowest: float) -> bool:
        """Narrow the band until few kinks are in doubt. True if even the narrowest band is crowded."""
        last_band = len(self.point.r)
        while self._step():
            width, band, r = self.width, self._band, self.point.r
            if not self._sharp:
                self.doubtful = int(np.count_nonzero(np.abs(r) < 3 * self.move))
                if self.doubtful <= doubtful:
                    break
            elif self.move < _SETTLED * width:
                stuck, last_band = band > 0.7 * last_band, band
                self.doubtful = band if stuck else self._doubt()
                enough = (
                    (band <= _THIN * self.point.freedom) if self._sampled else (self.doubtful <= doubtful)
                )
                if enough:
                    break
                if width <= narrowest:
                    return True
                self.width = self._narrower(stuck, narrowest)
            elif band < len(self.point.w):  # the scores have outgrown the band
                self.width = max(width, min(self.move, distance_of(r, doubtful)))
        return False

    def _doubt(self) -> int:
        """How many of the nearest kinks may be on the wrong side."""
        band, freedom, moved = self._band, self.point.freedom, self.move / self.width
        scatter = 1.5 * np.sqrt(freedom * band)  # each slope in the band is off by a random amount
        unfinished = moved * (moved + 3 * self.point.noise)  # the share that one more step would cross
        return int(scatter + band * (0.05 + unfinished))

    def _narrower(self, stuck: bool, narrowest: float) -> float:
        if stuck and (width := self.point.contract(narrowest)) < self.width:
            return width
        thinned = distance_of(self.point.r, int(self._band / _NARROWING))
        return max(min(self.width / _NARROWING, thinned), self.width / 100)

    def settle(self, doubtful: int) -> None:
        """Step on, until ``doubtful`` kinks of the band can take up what is left of the gradient."""
        while self.move * self._band > 0.02 * self.width * doubtful and self._step(effort=4):
            pass

    def _step(self, effort: int = 1) -> bool:
        if self.steps and (self.steps >= _MOST_STEPS or self._clock.expired):
            return False
        self.steps += 1
        self.move = self.point.step(self.width, effort)
        self._band = int(np.count_nonzero(np.abs(self.point.r) < self.width))
        self._clock.report("smoothing", self.steps, width=self.width, band=self._band, move=self.move)
        return bool(np.isfinite(self.move))
