"""The upper envelope of a few lines in each row. A value that all rows share stays a scalar throughout."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

Values: TypeAlias = Any  # an array with an entry for each row, or a NumPy scalar for all of them


def shared(values: Values) -> Values:
    """A scalar if all the values are equal; otherwise the values."""
    values = np.asarray(values, dtype=np.float64)
    return values.flat[0] if values.strides == (0,) or (values == values.flat[0]).all() else values


@dataclass(frozen=True, eq=False)
class Line:
    """``slope·t + offset``. The offset is ``−inf`` in rows that do not have this line."""

    slope: Values
    offset: Values

    def crossing(self, level: Values) -> Values:
        """The ``t`` at which the line has a value. It is not finite where either is absent."""
        return (level - self.offset) / self.slope


@dataclass(frozen=True, eq=False)
class Piece:
    """A line's part in the envelope: where it is ``live``, it is highest from ``t = start`` on.

    ``before`` and ``after`` are the slopes of the neighbouring pieces, and infinite where there is none.
    """

    live: Values
    start: Values
    slope: Values
    before: Values
    after: Values

    def share(self, slope: Values) -> Values:
        """This piece's weight in the mixture of two neighbours that has ``slope``."""
        rise = np.where(np.isinf(self.before), 1.0, (slope - self.before) / (self.slope - self.before))
        fall = np.where(np.isinf(self.after), 1.0, (self.after - slope) / (self.after - self.slope))
        return np.where(self.live, np.clip(np.minimum(rise, fall), 0.0, 1.0), 0.0)


def envelope(lines: Sequence[Line]) -> list[Piece]:
    """A piece for each line."""
    spans = [_span(lines, index) for index in range(len(lines))]
    live_slopes = [np.where(live, line.slope, np.nan) for line, (live, _) in zip(lines, spans, strict=True)]
    pieces = []
    for line, (live, start) in zip(lines, spans, strict=True):
        before = reduce(np.maximum, (np.where(other < line.slope, other, -np.inf) for other in live_slopes))
        after = reduce(np.minimum, (np.where(other > line.slope, other, np.inf) for other in live_slopes))
        pieces.append(Piece(live, start, line.slope, before, after))
    return pieces


def _span(lines: Sequence[Line], index: int) -> tuple[Values, Values]:
    """Whether a line is highest on some interval, and where that starts. Of equal lines the first is."""
    line = lines[index]
    live, start, end = np.isfinite(line.offset), np.array(-np.inf), np.array(np.inf)
    for place, other in enumerate(lines):
        if place != index:
            crossing = (other.offset - line.offset) / (line.slope - other.slope)
            start = np.where(other.slope < line.slope, np.maximum(start, crossing), start)
            end = np.where(other.slope > line.slope, np.minimum(end, crossing), end)
            above = other.offset >= line.offset if place < index else other.offset > line.offset
            live = live & ~((other.slope == line.slope) & above)
    return live & (start < end), start
