"""Values that the world writes in two ways: 1,234.5 or 1.234,5, and 31/01/2024 or 01/31/2024."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import GAPS, Floats, Mask, as_mask, as_text, folded, is_gap
from .style import Style

_ANY_ZONE = Style(zone=None)


class Reading(NamedTuple):
    """A column's values, with NaN for a gap, and the cells that need a word to the user."""

    values: Floats
    unreadable: Mask
    foreign: Mask  # readable only by the other convention, and read by it


class Survey(NamedTuple):
    """What a column's own cells say about its convention."""

    convention: str | None
    ambiguous: str | None  # a cell that the two conventions read differently
    witnesses: dict[str, str]  # for each convention, a cell that no other reads

    def against(self, convention: str | None) -> str | None:
        """A cell that breaks this convention."""
        return next((cell for each, cell in self.witnesses.items() if each != convention), None)


@dataclass(frozen=True)
class Notation:
    """A kind of value, and how to read it by either of its two conventions."""

    noun: str
    conventions: tuple[str, str]
    telling: str  # a pattern for the cells on which the conventions may differ
    shapes: Callable[[pa.Array], pa.Array]  # equal for cells that fit the same conventions
    parse: Callable[[str, Style], float]  # one cell; NaN if it breaks the convention
    parse_common: Callable[[pa.Array, Style], Floats]  # the commonest form, at speed; NaN for the rest
    is_stored: Callable[[pa.DataType], bool]  # whether an Arrow type holds this kind already
    from_stored: Callable[[pa.Array, Style], Floats]
    span: tuple[float, float]  # beyond it lie only placeholders, such as 1.8e308 or 9999-12-31

    def read(self, cells: pa.Array, style: Style) -> Reading:
        """The values of a column."""
        unreadable, foreign = np.zeros((2, len(cells)), dtype=bool)
        style = replace(style, convention=style.convention or self.conventions[0])
        if self.is_stored(cells.type):
            values = self.from_stored(cells, style)
        else:
            text = as_text(cells)
            values = self.parse_common(text, style)
            if len(rest := np.flatnonzero(np.isnan(values))):
                values[rest], unreadable[rest], foreign[rest] = self._read_each(text.take(rest), style)
        beyond = (values < self.span[0]) | (values > self.span[1])
        return Reading(np.where(beyond, np.nan, values), unreadable | beyond, foreign)

    def _read_each(self, text: pa.Array, style: Style) -> Reading:
        encoded = text.dictionary_encode()
        cells, rows = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        other = replace(style, convention=self.conventions[style.convention == self.conventions[0]])
        values = np.array([self.parse(cell, style) for cell in cells])
        unreadable, foreign = np.zeros((2, len(cells)), dtype=bool)
        for place in np.flatnonzero(np.isnan(values)):
            values[place] = self.parse(cells[place], other)
            foreign[place] = not math.isnan(values[place])
            unreadable[place] = not foreign[place] and folded(cells[place]) not in GAPS
        return Reading(values[rows], unreadable[rows], foreign[rows])

    def share(self, cells: pa.Array) -> float:
        """The share of a few hundred of the filled cells that are values of this kind."""
        if self.is_stored(cells.type):
            return 1.0
        text = as_text(cells)
        filled = np.flatnonzero(~is_gap(text))
        if not len(filled):
            return 0.0
        probe = text.take(filled[:: len(filled) // 500 + 1])
        return float(np.mean(~np.isnan(self.read(probe, _ANY_ZONE).values)))

    def survey(self, cells: pa.Array) -> Survey:
        """The convention of most of the cells that fit only one."""
        if not pa.types.is_string(cells.type):
            return Survey(None, None, {})
        text = as_text(cells)
        telling = text.filter(as_mask(pc.match_substring_regex(text, self.telling))).unique()
        shapes = self.shapes(telling).dictionary_encode().indices.to_numpy()
        _, firsts, counts = np.unique(shapes, return_index=True, return_counts=True)
        styles = {each: replace(_ANY_ZONE, convention=each) for each in self.conventions}
        votes, witnesses, ambiguous = dict.fromkeys(self.conventions, 0), dict[str, str](), None
        for cell, count in zip(telling.take(firsts).to_pylist(), counts.tolist(), strict=True):
            values = {each: self.parse(cell, style) for each, style in styles.items()}
            fitting = [each for each, value in values.items() if not math.isnan(value)]
            if len(fitting) == 1:
                votes[fitting[0]] += count
                witnesses.setdefault(fitting[0], cell)
            elif fitting and len(set(values.values())) == 2:
                ambiguous = ambiguous or cell
        return Survey(max(votes, key=votes.__getitem__) if witnesses else None, ambiguous, witnesses)
