"""Numbers that are all written with one unit, as in ``72 kg`` or ``36 months``."""

import re
from collections import Counter
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from .cells import as_text, column, is_gap
from .numbers import NUMBER

_QUANTITY = re.compile(r"[-+−]?\d[\d.,'’\s]*?\s*(?P<unit>[^\d\s.,'’:+\-−/][^\d\s]{0,11})")


def unit_of(cells: pa.Array) -> str:
    """The unit that nearly all the filled cells end in, or the empty text."""
    if not pa.types.is_string(cells.type):
        return ""
    text = as_text(cells)
    filled = text.filter(~is_gap(text))
    probe = filled[:: len(filled) // 500 + 1].unique()
    units = Counter(match["unit"] for cell in probe.to_pylist() if (match := _QUANTITY.fullmatch(cell)))
    # A few values, like 1st and 2nd, do as well as categories. Currencies and % are part of a number.
    if units.total() < 10 or NUMBER.share(probe) > 0.1:
        return ""
    unit = units.most_common(1)[0][0]
    # Beside 1.5k, a bare 900 is not in thousands.
    if pc.any(pc.match_substring_regex(filled, r"^[\d.,]*[1-9][\d.,]*$")).as_py():
        return ""
    return unit if NUMBER.share(without_unit(probe, unit)) >= 0.9 else ""


def without_unit(cells: pa.Array, unit: str) -> pa.Array:
    """The cells less this unit, singular or plural. Any other unit stays, so its cell is not a number."""
    if not unit or not pa.types.is_string(cells.type):
        return cells
    # Only a word has a plural: ms is not m.
    word = re.fullmatch(r"([a-z]{3,}?)s?", unit, re.IGNORECASE)
    spelling = f"(?i:{word[1]}s?)" if word else re.escape(unit)
    return pc.replace_substring_regex(as_text(cells), rf"(\d)[\s\pZ]*{spelling}$", r"\1")


def without_units(sample: pa.Table, units: Mapping[str, str]) -> pa.Table:
    """A table in which each named column has lost its unit."""
    for name, unit in units.items():
        if unit:
            place = sample.schema.get_field_index(name)
            sample = sample.set_column(place, name, without_unit(column(sample, name), unit))
    return sample
