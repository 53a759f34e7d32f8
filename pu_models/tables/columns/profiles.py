"""What a column was like when it was fitted, and whether new cells differ grossly from that.

There is one test: do more cells lie far outside what the fit saw than chance allows? Each symptom may be
three times as common as it was, by its odds. Beyond the fitted sizes that share thins out as a Pareto tail
of index 1, which is heavier than real ones, so that a few cells suffice if they lie very far. The constants
are our own: they let seasons and segments pass.
"""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import bdtrc

from .cells import GAPS, Floats, Mask, coded
from .encoders import Category, Date, Encoder, Number, Words

CHANGES = {
    "blank": "are blank or unreadable",
    "unseen": "have values that the model has not seen",
    "small": "are far smaller than the fitted ones, as if in another unit",
    "large": "are far larger than the fitted ones, as if in another unit",
    "zero": "are zero",
    "negative": "are negative",
    "positive": "are positive",
}
_SIGNS, _USUAL_SIGN = ("zero", "negative", "positive"), 0.05  # A segment may well have one such sign.
_TAIL = 0.01  # the share of the fitted sizes that lies beyond each end
_MARGIN = 1.25  # beyond those ends: wide enough for growth, narrow enough for pounds and kilograms
_DRIFT = 3.0  # times the fitted odds
_STRAYS = 0.02  # Any table has so many odd cells, or one among others.
_CHANCE = 1e-4


@dataclass(frozen=True)
class Profile:
    """The usual sizes of a column's numbers, and the share of its cells that showed each change anyway."""

    smallest: float
    largest: float
    shares: dict[str, float | None]  # None if not known

    @classmethod
    def learn(cls, encoder: Encoder, cells: Floats | pa.Array, marked: Mask) -> "Profile":
        """Wide enough for either kind of row, since a sample has them in other proportions than its table."""
        kinds, bounds = (marked, ~marked), [0.0, math.inf]
        if isinstance(cells, np.ndarray):
            sizes = [np.abs(cells[kind & (np.abs(cells) > 0)]) for kind in kinds]
            ends = np.array(
                [np.quantile(each, [_TAIL, 1 - _TAIL]) for each in sizes if len(each)] or [np.array(bounds)]
            )
            bounds = [float(ends.min() / _MARGIN), float(ends.max() * _MARGIN)]
        shares: dict[str, float | None] = {
            # With one cell more, for what so few rows did not happen to show.
            change: max(float((shown & kind).sum() / max((among & kind).sum(), 1)) for kind in kinds)
            + 1 / len(marked)
            for change, (shown, among) in cls(bounds[0], bounds[1], {})._symptoms(encoder, cells).items()
        }
        return cls(bounds[0], bounds[1], shares)

    @classmethod
    def implied(cls, encoder: Encoder) -> "Profile":
        """The little that an encoder tells of its column: half of the values were near its center."""
        if isinstance(encoder, Number):
            size, blank = abs(encoder.center), None if encoder.marks_gaps else 0.0
            return cls(
                size / 5, _MARGIN * size + 3 * encoder.spread, {"blank": blank, "small": 0.5, "large": 0.5}
            )
        return cls(0, math.inf, {"blank": None, "unseen": None})

    def gross_change(self, encoder: Encoder, cells: Floats | pa.Array) -> tuple[str, Mask] | None:
        """A change that neither drift nor chance explains, and the cells that show it."""
        for change, (shown, among) in self._symptoms(encoder, cells).items():
            count, total, before = int(shown.sum()), int(among.sum()), self.shares.get(change, 1.0)
            if before is None:
                if count == total >= 20:
                    return change, shown
            elif count and before < (_USUAL_SIGN if change in _SIGNS else 1):
                odds, nearness = _DRIFT * max(before, 1e-3) / (1 - before), np.ones(count)
                if change in ("small", "large"):
                    sizes = np.abs(cells[shown])
                    nearness = np.sort(sizes / self.smallest if change == "small" else self.largest / sizes)
                # For each k, the chance that k cells lie as far out as the k-th farthest.
                chances = bdtrc(np.arange(count), total, nearness * odds / (1 + odds))
                if (chances[min(math.ceil(_STRAYS * total), total - 1) :] < _CHANCE).any():
                    return change, shown
        return None

    def _symptoms(self, encoder: Encoder, cells: Floats | pa.Array) -> dict[str, tuple[Mask, Mask]]:
        """For each change, the cells that show it and those that could."""
        everywhere = np.ones(len(cells), dtype=bool)
        if isinstance(encoder, Category | Words):
            values, places = coded(cells)
            own = encoder.levels if isinstance(encoder, Category) else []
            blank = np.array([not value or (value in GAPS and value not in own) for value in values])[places]
            return {"blank": (blank, everywhere), "unseen": (encoder.unseen(values)[places], ~blank)}
        filled, sizes = ~np.isnan(cells), np.abs(cells)
        if isinstance(encoder, Date):  # time moves on
            return {"blank": (~filled, everywhere)}
        return {
            "blank": (~filled, everywhere),
            "small": ((sizes > 0) & (sizes < self.smallest), sizes > 0),
            "large": (sizes > self.largest, sizes > 0),
            "zero": (sizes == 0, filled),
            "negative": (cells < 0, sizes > 0),
            "positive": (cells > 0, sizes > 0),
        }
