"""The geometry of the report's two charts; the template draws them as SVG."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pu_models.tables.columns.cells import Floats

from .measures import Gains

WIDTH, HEIGHT = 440, 220  # of the plotting area, in SVG units


@dataclass(frozen=True)
class Axis:
    """Maps values from ``low`` to ``high`` onto places from ``first`` to ``last``."""

    low: float
    high: float
    first: float
    last: float
    form: str

    def place(self, values: ArrayLike) -> Floats:
        return np.asarray(
            np.interp(np.asarray(values), [self.low, self.high], [self.first, self.last])
        ).round(1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The places and labels of a few round values."""
        rough = (self.high - self.low) / 7
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        values = step * np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(float(self.place(value)), format(value, self.form).replace("-", "−")) for value in values]


class Chart(NamedTuple):
    """Two axes, and by name the points of each line."""

    x: Axis
    y: Axis
    lines: dict[str, str]


def _points(x: Axis, y: Axis, across: ArrayLike, up: ArrayLike) -> str:
    return " ".join(f"{left:g},{top:g}" for left, top in zip(x.place(across), y.place(up), strict=True))


def distributions(marked: Floats, unmarked: Floats) -> Chart:
    """Histograms of the two kinds' scores, each as shares of its own rows; the outer bins hold the tails."""
    ends = [np.quantile(scores, [0.005, 0.995]) for scores in (marked, unmarked)]
    low, high = min(np.min(ends), -0.1), max(np.max(ends), 0.1)
    step = (high - low) / np.clip(2 * math.sqrt(len(marked)), 12, 40)
    edges = step * np.arange(math.floor(low / step), math.ceil(high / step) + 1)  # zero is one of them
    shares = {
        name: np.histogram(scores.clip(low, high), edges)[0] / len(scores)
        for name, scores in (("unmarked", unmarked), ("marked", marked))
    }
    x = Axis(edges[0], edges[-1], 0, WIDTH, ".3g")
    y = Axis(0, 1.1 * max(each.max() for each in shares.values()), HEIGHT, 0, ".0%")
    steps = {name: _points(x, y, edges.repeat(2), np.pad(each.repeat(2), 1)) for name, each in shares.items()}
    return Chart(x, y, steps)


def finds(gains: Gains, form: str) -> Chart:
    """Expected finds against rows reviewed, in ranked and in random order, while much is left to find."""
    total, expected = int(gains.reviewed[-1]), float(gains.found[-1])
    reach = min(total, max(2 * gains.rows_for(0.9), 10))
    reviewed = np.append(gains.reviewed[gains.reviewed < reach], reach)
    x, y = Axis(0, reach, 0, WIDTH, ",.10g"), Axis(0, max(1.08 * expected, 1), HEIGHT, 0, form)
    ranked = _points(x, y, reviewed, np.interp(reviewed, gains.reviewed, gains.found))
    return Chart(x, y, {"ranked": ranked, "random": _points(x, y, [0, reach], [0, expected * reach / total])})
