"""How one column becomes features. An encoder's fields are plain values, and are what is saved."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from ..messages import counted
from .cells import GAPS, Floats, Indices, Mask
from .dates import DATE, DAY, YEAR
from .notation import Notation
from .numbers import NUMBER

MOST_LEVELS = 40
_KNEE, _REACH = 3.0, 6.0  # in units of the spread
_EDGE = 0.02  # the share of dates beyond each end; at the very last date a model has too few rows to go by
_CYCLES = {"season": YEAR, "time of day": DAY}


def least_count(rows: int) -> int:
    """How often a gap must occur to be given a feature of its own."""
    return 2 if rows < 100 else 3 if rows < 5000 else 10


def _least_owners(rows: int) -> int:
    """How many rows must share a text for a model to hold it. A rarer one may name a person."""
    return 5 if rows < 200 else 10


def _owners(rows: Indices, groups: Indices | None) -> list[int]:
    """For each value, how many rows have it.

    A group may be one person, so it counts once. Where groups are few, such as sites, each counts for more:
    a value is common if two of them share it, and a tenth of all.
    """
    counts = np.bincount(rows)
    if groups is not None:
        span, least = groups.max() + 1, _least_owners(len(rows))
        worth = np.clip(10 * least / len(np.unique(groups)), 1, least / 2)
        counts = np.minimum(counts, worth * np.bincount(np.unique(rows * span + groups) // span)).astype(int)
    return list(counts.tolist())


@dataclass(frozen=True)
class Number:
    """``3·asinh(z/3)`` within ±6, for ``z = (x − center)/spread``: linear in the bulk, flat in the tails.

    A gap becomes the center. If gaps were common, one more feature marks them.
    """

    notation: ClassVar[Notation] = NUMBER
    name: str
    center: float
    spread: float  # zero for a column with one value, of which only the gaps tell anything
    marks_gaps: bool
    unit: str = field(default="", kw_only=True)  # written after each number, as in 72 kg

    @staticmethod
    def measure(values: Floats) -> tuple[float, float, bool]:
        """The median, the standard deviation of a normal law with these quartiles, and ``marks_gaps``."""
        filled = values[~np.isnan(values)]
        low, center, high = np.quantile(filled, [0.25, 0.5, 0.75])
        distances = np.abs(filled[filled != center] - center)
        # Where most values are equal the quartiles meet, and the other values set the scale.
        spread = max((high - low) / 1.349, np.median(distances)) if len(distances) else 0.0
        return float(center), float(spread), len(values) - len(filled) >= least_count(len(values))

    @classmethod
    def learn(cls, name: str, values: Floats) -> Self:
        return cls(name, *cls.measure(values))

    @property
    def features(self) -> list[str]:
        return [self.name] * (self.spread > 0) + [f"{self.name} is blank"] * self.marks_gaps

    @property
    def summary(self) -> str:
        return f"number{self.unit and ' in '}{self.unit}, scaled" if self.spread else "filled or blank"

    def is_far(self, values: Floats) -> Mask:
        """Which values lie where the feature is flat."""
        return np.asarray(
            np.abs(values - self.center) > (self.spread or np.inf) * _KNEE * np.sinh(_REACH / _KNEE)
        )

    def encode(self, values: Floats) -> list[Floats]:
        gaps = np.isnan(values)
        features = [gaps.astype(float)] * self.marks_gaps
        if self.spread:
            with np.errstate(over="ignore"):
                scaled = _KNEE * np.arcsinh((values - self.center) / self.spread / _KNEE)
            features.insert(0, np.where(gaps, 0.0, scaled.clip(-_REACH, _REACH)))
        return features


@dataclass(frozen=True)
class Flag(Number):
    """1 for yes and 0 for no, however a file spells them."""

    @property
    def summary(self) -> str:
        return "yes or no"


@dataclass(frozen=True)
class Plain(Number):
    """A column of a table that held nothing but numbers, and was fitted as it stood."""

    @property
    def features(self) -> list[str]:
        return [self.name]

    def encode(self, values: Floats) -> list[Floats]:
        return [np.where(np.isnan(values), self.center, values)]


@dataclass(frozen=True)
class Date(Number):
    """The moment as a number, and its place in those of the year, the week and the day that vary.

    The number stops at ``ends``, since the model knows nothing of what came before or comes after.
    """

    notation: ClassVar[Notation] = DATE
    cycles: list[str]
    marks_weekends: bool
    ends: list[float] = field(default_factory=lambda: [-np.inf, np.inf], kw_only=True)

    @classmethod
    def learn(cls, name: str, values: Floats) -> Self:
        filled = values[~np.isnan(values)]
        if filled.min() >= 0 and filled.max() < YEAR:  # times without a day
            return cls(name, *cls.measure(values), [], False)
        span = np.ptp(filled)
        # A cycle that the data does not go round says no more than the moment itself.
        varying = {
            "season": span > _CYCLES["season"],
            "time of day": span > DAY and np.ptp(filled % DAY) > 3600,
        }
        cycles = [cycle for cycle, varies in varying.items() if varies]
        weekends = bool(0 < _is_weekend(filled).mean() < 1)
        ends = np.quantile(filled, [_EDGE, 1 - _EDGE])
        ends = ends if ends[0] < ends[1] else np.quantile(filled, [0, 1])
        return cls(name, *cls.measure(values), cycles, weekends, ends=ends.tolist())

    @property
    def features(self) -> list[str]:
        waves = [f"{self.name}: {cycle} ({wave})" for cycle in self.cycles for wave in ("cos", "sin")]
        return super().features + waves + [f"{self.name}: weekend"] * self.marks_weekends

    @property
    def summary(self) -> str:
        if 0 <= self.center < YEAR and not self.cycles and not self.marks_weekends:
            return "time or duration, scaled"
        uses = ["recency"] * (self.spread > 0) + self.cycles + ["weekend"] * self.marks_weekends
        return "date, used for " + ", ".join(uses or ["whether it is blank"])

    def encode(self, values: Floats) -> list[Floats]:
        angles = [2 * np.pi * (values / _CYCLES[cycle] % 1) for cycle in self.cycles]
        waves = [np.nan_to_num(wave(angle)) / 2 for angle in angles for wave in (np.cos, np.sin)]
        return (
            super().encode(values.clip(self.ends[0], self.ends[1]))
            + waves
            + [_is_weekend(values)] * self.marks_weekends
        )


def _is_weekend(seconds: Floats) -> Floats:
    return np.asarray((seconds // DAY + 3) % 7 >= 5, dtype=float)  # 1 January 1970 was a Thursday


@dataclass(frozen=True)
class Category:
    """A 0/1 feature for each common value, blank among them. Rare and unseen values have none.

    Two values share one feature, on which anything else lies half way.
    """

    name: str
    levels: list[str]
    rare: int  # how many other values there were

    @classmethod
    def learn(cls, name: str, values: list[str], rows: Indices, groups: Indices | None) -> Self:
        counts = Counter(dict(zip(values, _owners(rows, groups), strict=True)))
        # NA is North America or Namibia among other such codes, or where a gap is written as a blank.
        is_code = "" in values or (
            len(counts) > 2
            and all(len(value) <= 5 for value in values)
            and any(len(value) == 2 and value.isalpha() and value not in ("na", "no") for value in values)
        )
        for word in GAPS.intersection(values) - {""}:
            if counts[word] < _least_owners(len(rows)) or (word == "na" and not is_code):
                counts[""] += counts.pop(word)
        levels = _commonest(counts, _least_owners(len(rows)))
        return cls(name, levels, len(counts) - len(levels))

    @property
    def features(self) -> list[str]:
        levels = self.levels[1:] if self._is_pair else self.levels
        return [f"{self.name} = {level}" if level else f"{self.name} is blank" for level in levels]

    @property
    def summary(self) -> str:
        rare = f", and {counted(self.rare, 'rare one')} taken together" if self.rare else ""
        return f"category, {counted(len(self.levels), 'value')}{rare}"

    @property
    def _is_pair(self) -> bool:
        return len(self.levels) == 2 and not self.rare

    def unseen(self, values: list[str]) -> Mask:
        """Which values are neither blank nor known."""
        known = GAPS.union(self.levels)
        return np.array([value not in known for value in values], dtype=bool)

    def encode(self, values: list[str], rows: Indices) -> list[Floats]:
        known = {level: place for place, level in enumerate(self.levels)}
        # "none" is blank unless it was fitted as a value.
        known = dict.fromkeys(GAPS, known.get("", -1)) | known
        places = np.array([known.get(value, -1) for value in values])[rows]
        if self._is_pair:
            return [np.where(places < 0, 0.5, places)]
        return [(places == place).astype(float) for place in range(len(self.levels))]


@dataclass(frozen=True)
class Words:
    """Free text: a 0/1 feature for each common word."""

    name: str
    words: list[str]

    @classmethod
    def learn(cls, name: str, values: list[str], rows: Indices, groups: Indices | None) -> Self:
        counts = Counter[str]()
        for value, count in zip(values, _owners(rows, groups), strict=True):
            counts.update(dict.fromkeys(_words(value), count))
        telling = {word: count for word, count in counts.items() if count <= 0.7 * len(rows)}
        return cls(name, _commonest(telling, _least_owners(len(rows))))

    @property
    def features(self) -> list[str]:
        return [f"{self.name} has {word}" for word in self.words]

    @property
    def summary(self) -> str:
        return f"free text, by {counted(len(self.words), 'common word')}"

    def unseen(self, values: list[str]) -> Mask:
        """Which texts have none of the words."""
        return np.array(
            [value not in GAPS and _words(value).isdisjoint(self.words) for value in values], dtype=bool
        )

    def encode(self, values: list[str], rows: Indices) -> list[Floats]:
        found = [_words(value) for value in values]
        return [np.array([word in words for words in found], dtype=float)[rows] for word in self.words]


def _words(text: str) -> set[str]:
    return set() if text in GAPS else set(re.findall(r"[^\W\d_]{3,}", text))


def _commonest(counts: dict[str, int], least: int) -> list[str]:
    ordered = sorted(counts, key=lambda value: (-counts[value], value))
    return sorted(value for value in ordered[:MOST_LEVELS] if counts[value] >= least)


Encoder = Number | Date | Category | Words
# The names under which encoders are saved. What one of them does with its fields must never change.
KINDS: dict[str, type[Encoder]] = {
    "number": Number,
    "flag": Flag,
    "plain": Plain,
    "date": Date,
    "category": Category,
    "words": Words,
}
