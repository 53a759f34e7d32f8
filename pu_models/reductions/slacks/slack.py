"""One vector of slacks, minimised out in closed form.

For given scores ``t``, a slack ``ξ`` with the cost ``c·ξ + ½d·ξ²`` takes the value ``max(rest, lines(t))``,
where ``rest`` is its best value between its own limits. The cost above ``rest`` has a linear part, which
makes sharp kinks, and a quadratic part, which makes soft ones. A ceiling on ``ξ`` limits the scores.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations

import numpy as np

from ...problem import Floats, PiecewiseQuadratic, spread
from ...problem.atoms.atom import Kink
from .envelope import Line, Piece, Values, envelope, shared


class NoSlacks(Exception):
    """The problem has no slacks that can be minimised out."""


class Slack:
    """``size`` slacks between ``floor`` and ``ceiling``, each above ``lines``, none of which is flat.

    ``constant``, ``tilt⊤t`` and the ``kinks`` add up to the cost, for scores within each of the ``ranges``.
    """

    def __init__(
        self,
        size: int,
        lines: Sequence[Line],
        cost: Values,
        curvature: Values,
        floor: Values,
        ceiling: Values,
    ) -> None:
        best = np.where(curvature > 0, -cost / curvature, np.where(cost < 0, np.inf, -np.inf))
        self._rest = np.minimum(np.maximum(best, floor), ceiling)
        self._size, self._lines, self._ceiling, self._curvature = size, lines, ceiling, curvature
        marginal = np.where(curvature > 0, cost + curvature * self._rest, cost)
        self._price = np.where(self._rest > best, marginal, 0.0) + np.where(np.isinf(self._rest), cost, 0.0)
        self._pieces = envelope([Line(np.float64(0), self._rest), *lines])
        held = reduce(np.logical_or, (piece.live for piece in self._pieces))
        if np.any((floor > ceiling) | (self._rest == np.inf) | (~held & (cost != 0))):
            raise NoSlacks  # infeasible or unbounded, which is for the search for a ray to show
        if any(np.any((curvature > 0) & self._overlap(*pair)) for pair in combinations(lines, 2)):
            raise NoSlacks  # Soft kinks would charge for both lines, where the slack pays for the higher.
        self._lowest = reduce(np.minimum, (np.where(p.live, p.slope, np.inf) for p in self._pieces))
        self.tilt = np.where(held, self._price * self._lowest, 0.0)
        kinks = [*map(self._sharp_kink, self._pieces), *map(self._soft_kink, lines)]
        self.kinks = _packed([kink for kink in kinks if np.any(kink.high > kink.low)])
        self._capped = [line for line in lines if np.isfinite(line.crossing(ceiling)).any()]
        self.ranges = [_below(line, ceiling) for line in self._capped]

        least = self._least(0.0)
        costs = least * (cost + curvature * least / 2)
        for kink in self.kinks:
            costs = costs - PiecewiseQuadratic(*kink[1:]).value(-np.asarray(kink.position))
        self.constant = float(spread(costs, size).sum())

    def _overlap(self, first: Line, second: Line) -> Values:
        """Where both lines rise above ``rest`` for the same scores."""
        ends = first.crossing(self._rest), second.crossing(self._rest)
        apart = (first.slope * second.slope < 0) & (first.slope * (ends[0] - ends[1]) >= 0)
        return np.isfinite(ends[0] + ends[1]) & ~apart

    def _sharp_kink(self, piece: Piece) -> Kink:
        """Where a piece starts. A row's first kink carries its lowest slope, so that samples are fair."""
        first = piece.before == self._lowest
        low = np.where(first, self._price * piece.before, 0.0)
        high = low + self._price * (piece.slope - piece.before)
        present = piece.live & np.isfinite(piece.before) & (high > low)
        self.tilt = shared(np.where(present & first, 0.0, self.tilt))
        return _where(present, Kink(piece.start, low, high, 0.0))

    def _soft_kink(self, line: Line) -> Kink:
        position, softness = line.crossing(self._rest), 1 / (self._curvature * line.slope**2)
        low, high = np.where(line.slope > 0, 0.0, -np.inf), np.where(line.slope > 0, np.inf, 0.0)
        return _where(np.isfinite(position) & np.isfinite(softness), Kink(position, low, high, softness))

    def _least(self, scores: Values) -> Values:
        """The best slacks for some scores, if there were no ceiling."""
        values = reduce(np.maximum, (line.slope * scores + line.offset for line in self._lines), self._rest)
        return np.where(np.isinf(values), 0.0, values)  # free of cost and of constraints

    def restore(
        self, scores: Floats, slopes: Iterator[Floats], duals: Iterator[Floats]
    ) -> tuple[Floats, list[Floats]]:
        """The slacks and each line's multipliers. It takes its own kinks' slopes and its ranges' duals."""
        total = sum((next(slopes) for _ in self.kinks), self.tilt)
        squeezed: list[Values] = [0.0] * len(self._lines)
        if np.any(self._curvature > 0):  # The slack's value fixes this part; sharp kinks take the rest.
            heights = (line.slope * scores + line.offset - self._rest for line in self._lines)
            squeezed = [
                np.where(self._curvature * height > 0, self._curvature * height, 0.0) for height in heights
            ]
            total = total - sum(line.slope * own for line, own in zip(self._lines, squeezed, strict=True))
        total, multipliers = total / np.where(self._price > 0, self._price, 1.0), []
        for line, piece, own in zip(self._lines, self._pieces[1:], squeezed, strict=True):
            blocked = (
                -next(duals) / np.where(line.slope == 0, 1.0, line.slope) if line in self._capped else 0.0
            )
            multipliers.append(spread(self._price * piece.share(total) + own + blocked, self._size))
        return spread(np.minimum(self._least(scores), self._ceiling), self._size), multipliers


def _where(present: Values, kink: Kink) -> Kink:
    """In the other rows, a kink whose only slope is zero."""
    return Kink(*(shared(np.where(present, values, 0.0)) for values in kink))


def _packed(kinks: list[Kink]) -> list[Kink]:
    """Neighbours that share no row become one, as those of a hinge's two classes do."""
    packed = kinks[:1]
    for kink in kinks[1:]:
        if np.any((kink.high > kink.low) & (packed[-1].high > packed[-1].low)):
            packed.append(kink)
        else:
            packed[-1] = Kink(*map(shared, map(np.add, packed[-1], kink)))
    return packed


def _below(line: Line, level: Values) -> tuple[Values, Values]:
    """The range of the scores in which a line stays below a level."""
    end = line.crossing(level)
    lower, upper = (np.isfinite(end) & side for side in (line.slope < 0, line.slope > 0))
    return np.where(lower, end, -np.inf), np.where(upper, end, np.inf)
