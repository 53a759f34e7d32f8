"""Values that the world writes in two ways: 1,234.5 or 1.234,5, and 31/01/2024 or 01/31/2024."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import Floats, Mask, as_mask, as_text, is_gap, level

_DECISIVE = 20  # cells; enough to know a column's convention


class Reading(NamedTuple):
    """A column's values, with NaN for a gap, and the cells that need a word to the user."""

    values: Floats
    unreadable: Mask
    foreign: Mask  # readable only by the other convention, and read by it


class Survey(NamedTuple):
    """What a column's own cells say about its convention."""

    convention: str | None
    ambiguous: str | None  # a cell that the two conventions read differently


@dataclass(frozen=True)
class Notation:
    """A kind of value, and how to read it by either of its two conventions."""

    noun: str
    conventions: tuple[str, str]
    telling: str  # a pattern for the cells on which the conventions may differ
    parse: Callable[[str, str], float]  # one cell; NaN if it breaks the convention
    parse_common: Callable[[pa.Array, str], Floats]  # the commonest form, at speed; NaN for the rest
    from_typed: Callable[[pa.Array], Floats | None]  # a Parquet column that holds this kind already
    span: tuple[float, float]  # beyond it lie only placeholders, such as 1.8e308 or 9999-12-31

    def read(self, cells: pa.Array, convention: str) -> Reading:
        """The values of a column."""
        unreadable, foreign = np.zeros((2, len(cells)), dtype=bool)
        if (values := self.from_typed(cells)) is None:
            text = as_text(cells)
            values = self.parse_common(text, convention)
            if len(rest := np.flatnonzero(np.isnan(values))):
                values[rest], unreadable[rest], foreign[rest] = self._read_each(text.take(rest), convention)
        beyond = (values < self.span[0]) | (values > self.span[1])
        return Reading(np.where(beyond, np.nan, values), unreadable | beyond, foreign)

    def _read_each(self, text: pa.Array, convention: str) -> Reading:
        encoded = text.dictionary_encode()
        cells, rows = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        other = self.conventions[convention == self.conventions[0]]
        values = np.array([self.parse(cell, convention) for cell in cells])
        unreadable, foreign = np.zeros((2, len(cells)), dtype=bool)
        for place in np.flatnonzero(np.isnan(values)):
            values[place] = self.parse(cells[place], other)
            foreign[place] = not math.isnan(values[place])
            unreadable[place] = not foreign[place] and bool(level(cells[place]))
        return Reading(values[rows], unreadable[rows], foreign[rows])

    def share(self, cells: pa.Array) -> float:
        """The share of a few hundred of the filled cells that are values of this kind."""
        if self.from_typed(cells[:0]) is not None:
            return 1.0
        text = as_text(cells)
        filled = np.flatnonzero(~is_gap(text))
        if not len(filled):
            return 0.0
        probe = text.take(filled[:: len(filled) // 500 + 1])
        return float(np.mean(~np.isnan(self.read(probe, self.conventions[0]).values)))

    def survey(self, cells: pa.Array) -> Survey:
        """The convention of most of the cells that fit only one."""
        if not pa.types.is_string(cells.type):
            return Survey(None, None)
        text = as_text(cells)
        telling = text.filter(as_mask(pc.match_substring_regex(text, self.telling))).unique()
        votes, ambiguous = dict.fromkeys(self.conventions, 0), None
        for scalar in telling:
            cell = scalar.as_py()
            values = {each: self.parse(cell, each) for each in self.conventions}
            fitting = [each for each, value in values.items() if not math.isnan(value)]
            if len(fitting) == 1:
                votes[fitting[0]] += 1
                if votes[fitting[0]] == _DECISIVE:
                    break
            elif fitting and len(set(values.values())) == 2:
                ambiguous = ambiguous or cell
        return Survey(max(votes, key=votes.__getitem__) if any(votes.values()) else None, ambiguous)
