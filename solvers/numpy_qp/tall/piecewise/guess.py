"""A close guess at the solution: narrow the rounded band step by step, first on a sample of the rows.

Nothing here has to be exact, since the working set's answer is checked on every row.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pu_models.problem import Floats

from ...progress import Progress
from .kinked import Kinked
from .rounding import Rounded, distance_of, draw

_MOST_STEPS = 30
_SAMPLE = 20  # rows for each coefficient
_NARROWING = 3.5  # the least factor from one band to the next
_SETTLED = 0.4  # a band has done its work once a step moves the scores by less than this part of it


@dataclass(frozen=True, eq=False)
class Guess:
    """Coefficients with their residuals, and a slope for each kink.

    Repeated rows, or a solution with no coefficients, put more rows on a kink than a working set can hold.
    Those within ``crowd`` of it then share the slopes that rounding gave them.
    """

    w: Floats
    r: Floats
    slopes: Floats
    crowd: float
    steps: int


def guess(problem: Kinked, w: Floats, warm: bool, doubtful: int, progress: Progress) -> Guess:
    """Move from ``w`` until only about ``doubtful`` kinks may still change side."""
    size, width, steps = max(_SAMPLE * len(w), 2000), 0.0, 0
    if not warm and problem.stack.height >= 2 * size:
        rough = _Descent(_sample(problem, size), w, progress)
        widest = rough.width
        rough.narrow(2 * doubtful, patience=_MOST_STEPS)
        if rough.move < 10 * rough.width < 1e9 * widest:  # a sample can be unbounded where the whole is not
            w, width, steps = rough.point.w, rough.width, rough.steps
    descent = _Descent(problem, w, progress)
    descent.width = (distance_of(descent.point.r, 2 * doubtful) if warm else width) or descent.width
    point, crowded = descent.point, descent.narrow(doubtful, patience=2)
    if crowded:
        descent.settle(doubtful)
    slopes = point.slopes(point.r) if crowded else problem.kinks.slopes(point.r)
    return Guess(point.w, point.r, slopes, descent.width if crowded else 0.0, steps + descent.steps)


def _sample(problem: Kinked, size: int) -> Kinked:
    """About ``size`` rows, weighted to stand for them all; and every wall."""
    kinks = problem.kinks
    weights = kinks.high - kinks.low
    weights[kinks.soft], weights[kinks.walls] = 1 / kinks.softness[kinks.soft], 0.0
    rows, row_factors = draw(problem.by_row(weights), size)
    factors = np.zeros(problem.stack.height)
    factors[rows] = row_factors
    factors = factors.take(kinks.row)
    factors[kinks.walls] = 1.0
    chosen = np.flatnonzero(factors > 0)
    sample, factors = problem.only(chosen), factors[chosen]
    kinks = sample.kinks
    heavier = replace(
        kinks, low=factors * kinks.low, high=factors * kinks.high, softness=kinks.softness / factors
    )
    return replace(sample, kinks=heavier)


class _Descent:
    def __init__(self, problem: Kinked, w: Floats, progress: Progress) -> None:
        self.point, self._progress = Rounded(problem, w), progress
        self._sharp = len(problem.kinks.soft) + len(problem.kinks.walls) < len(problem.kinks)
        self.width = 1.5 * distance_of(self.point.r, len(problem.kinks) // 2) or 1.0
        self._narrowest = 1e-7 * self.width
        self.steps, self.move, self._band = 0, np.inf, 0

    def narrow(self, doubtful: int, patience: int) -> bool:
        """Narrow the band until few kinks are in doubt. True if ``patience`` bands in a row got no emptier."""
        last_band, stuck = np.inf, 0
        while self._step():
            width, r = self.width, self.point.r
            if self.move < _SETTLED * width or not self._sharp:
                if np.count_nonzero(np.abs(r) < 3 * self.move + 0.3 * width * self._sharp) <= doubtful:
                    break
                last_band, stuck = self._band, stuck + 1 if self._band > 0.8 * last_band else 0
                if self._sharp and (stuck >= patience or width <= self._narrowest):
                    return True
                narrower = min(width / _NARROWING, distance_of(r, int(self._band / _NARROWING)))
                self.width = max(narrower, width / 100) if self._sharp else width
            elif self._band < len(self.point.w):  # the scores have outgrown the band
                self.width = max(width, min(self.move, distance_of(r, doubtful)))
        return False

    def settle(self, doubtful: int) -> None:
        """Step on, until ``doubtful`` kinks of the band can take up what is left of the gradient."""
        while self.move * self._band > 0.1 * self.width * doubtful and self._step():
            pass

    def _step(self) -> bool:
        if self.steps and (self.steps >= _MOST_STEPS or self._progress.expired):
            return False
        self.steps += 1
        self.move = self.point.step(self.width)
        self._band = int(np.count_nonzero(np.abs(self.point.r) < self.width))
        self._progress.report("rounded", self.steps, width=self.width, band=self._band, move=self.move)
        return bool(np.isfinite(self.move))
