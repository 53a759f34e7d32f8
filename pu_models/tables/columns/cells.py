"""What every kind of column needs: cells as text, gaps, and one spelling for each value."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..names import tidy

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]

_ERRORS = ["#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv", "#wert!"]
_WORDS = ["na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "(null)", "none", "nil", "missing", "(blank)"]
GAPS = frozenset(["", "-", "--", "–", "—", "?", ".", "..", "\\n", *_WORDS, *_ERRORS])
_WHOLE_NUMBER = re.compile(r"\+?(-?)0*(\d+)(?:[.,]0{1,2}|[.,]0{4,})?")
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SYNONYMS = {"true": "yes", "false": "no"}


def is_plain(kind: pa.DataType) -> bool:
    """Whether a Parquet type holds single values, not lists, records or bytes."""
    checks = (pa.types.is_string, pa.types.is_null, pa.types.is_temporal, is_numeric)
    return any(check(kind) for check in checks) and not pa.types.is_interval(kind)


def is_numeric(kind: pa.DataType) -> bool:
    """Whether a Parquet type holds numbers or booleans."""
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(check(kind) for check in checks)


def column(block: pa.Table, name: str) -> pa.Array:
    """One column in one piece."""
    return block[name].combine_chunks()


def as_text(cells: pa.Array) -> pa.Array:
    """The cells as text without outer spaces; a null becomes the empty text."""
    return pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))


def printable(cells: pa.Array) -> pa.Array:
    """The cells for a result. Python's times stop at microseconds, so finer ones go on as text."""
    return cells.cast(pa.string()) if getattr(cells.type, "unit", None) == "ns" else cells


def as_mask(flags: pa.Array) -> Mask:
    """Arrow's booleans as NumPy's."""
    return np.asarray(flags.to_numpy(zero_copy_only=False), dtype=bool)


def is_gap(text: pa.Array) -> Mask:
    """Which cells hold one of the usual spellings of a missing value."""
    return as_mask(pc.is_in(pc.ascii_lower(text), pa.array(sorted(GAPS))))


def folded(text: str) -> str:
    """One spelling for a value, whatever its letter case, spaces or padding.

    >>> folded(" North. "), folded("007.0"), folded("TRUE")
    ('north', '7', 'yes')
    """
    text = unicodedata.normalize("NFKC", tidy(text)).casefold().replace("−", "-")
    if text in GAPS:
        return text
    text = text.removesuffix(".")
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1] + whole[2]
    return _SYNONYMS.get(text, text)


def level(text: str) -> str:
    """``folded``, with the empty text for a gap. Words that may be meant, as in "cover: None", stay."""
    text = folded(text)
    return "" if text in GAPS and text not in ("none", "nil", "na") else text


def coded(cells: pa.Array, spell: Callable[[str], str] = level) -> tuple[list[str], Indices]:
    """A column's different values after ``spell``, and each row's place among them."""
    encoded = as_text(cells).dictionary_encode()
    places: dict[str, int] = {}
    merged = [places.setdefault(spell(text), len(places)) for text in encoded.dictionary.to_pylist()]
    return list(places), np.array(merged, dtype=np.int64)[encoded.indices.to_numpy()]


def evenly_spaced(kinds: Mask | Indices, most: int) -> Indices:
    """The places of at most so many rows of each kind."""
    strata = [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]
    spaced = [
        each[np.linspace(0, len(each) - 1, min(most, len(each))).round().astype(int)] for each in strata
    ]
    return np.sort(np.concatenate(spaced))
