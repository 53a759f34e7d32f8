"""One vector of slacks, minimised out in closed form.

For given scores ``t``, a slack ``ξ`` with the cost ``c·ξ + ½d·ξ²`` takes the value ``max(rest, lines(t))``,
where ``rest`` is its best value between its own limits. The cost above ``rest`` has a linear part, which
makes sharp kinks, and a quadratic part, which makes soft ones. A ceiling on ``ξ`` makes walls.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from pu_models.problem import Floats, spread

from .envelope import Line, Piece, Values, envelope
from .kinked import Kinks


class NotTall(Exception):
    """The problem lacks the structure that this route needs."""


class Slack:
    """``size`` slacks between ``floor`` and ``ceiling``, each above ``lines``, none of which is flat.

    ``kinks`` and the linear function ``tilt⊤t`` add up to the cost, but for a constant.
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
        self._size, self._lines, self._ceiling = size, lines, ceiling
        self._cost, self._curvature = cost, curvature
        marginal = np.where(curvature > 0, cost + curvature * self._rest, cost)
        self._price = np.where(self._rest > best, marginal, 0.0) + np.where(np.isinf(self._rest), cost, 0.0)
        self._pieces = envelope([Line(np.float64(0), self._rest), *lines])
        held = reduce(np.logical_or, (piece.live for piece in self._pieces))
        if np.any((floor > ceiling) | (self._rest == np.inf) | (~held & (cost != 0))):
            raise NotTall  # infeasible or unbounded, which is for the general method to show
        self._lowest = reduce(np.minimum, (np.where(p.live, p.slope, np.inf) for p in self._pieces))
        self.tilt = np.where(held, self._price * self._lowest, 0.0)
        self._sharp = [self._sharp_kinks(piece) for piece in self._pieces]
        self._soft = [self._one_sided(line, self._rest, 1 / (curvature * line.slope**2)) for line in lines]
        self._walls = [self._one_sided(line, ceiling, np.float64(0)) for line in lines]
        self.kinks = [*self._sharp, *self._soft, *self._walls]

    def _sharp_kinks(self, piece: Piece) -> Kinks:
        """Where a piece starts. A row's first kink carries its lowest slope, so that samples are fair."""
        first = piece.before == self._lowest
        low = np.where(first, self._price * piece.before, 0.0)
        high = low + self._price * (piece.slope - piece.before)
        present = piece.live & np.isfinite(piece.before) & (high > low)
        self.tilt = np.where(present & first, 0.0, self.tilt)
        return self._kinks(present, piece.start, low, high, np.float64(0))

    def _one_sided(self, line: Line, level: Values, softness: Values) -> Kinks:
        """Where a line rises above ``level``."""
        position = (level - line.offset) / line.slope
        low, high = np.where(line.slope > 0, 0.0, -np.inf), np.where(line.slope > 0, np.inf, 0.0)
        present = np.isfinite(position) & np.isfinite(softness)
        return self._kinks(present, position, low, high, softness, self._price * np.abs(line.slope))

    def _kinks(self, present: Values, *values: Values) -> Kinks:
        if np.all(present):
            return Kinks.of(np.arange(self._size), *values)
        rows = np.flatnonzero(present)
        return Kinks.of(rows, *(value[rows] if np.ndim(value) else value for value in values))

    def least(self, scores: Values) -> Values:
        """The best slacks for some scores, if there were no ceiling."""
        values = reduce(np.maximum, (line.slope * scores + line.offset for line in self._lines), self._rest)
        return np.where(np.isinf(values), 0.0, values)  # free of cost and of constraints

    def cost(self, slacks: Values) -> float:
        """The objective's terms in these slacks."""
        return float(spread(slacks * (self._cost + self._curvature * slacks / 2), self._size).sum())

    def restore(self, scores: Floats, slopes: Sequence[Floats]) -> tuple[Floats, list[Floats]]:
        """The slacks and each line's multipliers, from the slopes of each part of ``kinks``."""
        by_row = [self._by_row(kinks, u) for kinks, u in zip(self.kinks, slopes, strict=True)]
        sharp, soft, walls = by_row[: len(self._sharp)], *_halves(by_row[len(self._sharp) :])
        total = (self.tilt + sum(sharp)) / np.where(self._price > 0, self._price, 1.0)
        slacks, multipliers = self.least(scores), []
        for line, piece, squeezed, blocked in zip(self._lines, self._pieces[1:], soft, walls, strict=True):
            slope = np.where(line.slope == 0, 1.0, line.slope)
            multipliers.append(
                spread(self._price * piece.share(total) + (squeezed + blocked) / slope, self._size)
            )
        if np.any(self._curvature > 0):  # such a slack rises until its cost balances its multipliers
            balanced = (sum(multipliers) - self._cost) / self._curvature
            slacks = np.where(self._curvature > 0, np.maximum(slacks, balanced), slacks)
            self._require_one_soft_line(scores)
        return spread(np.minimum(slacks, self._ceiling), self._size), multipliers

    def _require_one_soft_line(self, scores: Floats) -> None:
        """Soft kinks charge for each line above ``rest``, whereas the slack pays only for the highest."""
        above = sum(line.slope * scores + line.offset > self._rest for line in self._lines)
        if np.any((above > 1) & (self._curvature > 0)):
            raise NotTall

    def _by_row(self, kinks: Kinks, slopes: Floats) -> Values:
        if len(kinks) == self._size:
            return slopes
        return np.bincount(kinks.row, slopes, self._size) if len(kinks) else 0.0


def _halves(items: list[Values]) -> tuple[list[Values], list[Values]]:
    return items[: len(items) // 2], items[len(items) // 2 :]
