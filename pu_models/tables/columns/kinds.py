"""Deciding what a column holds, and whether it only names its rows."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..messages import quoted
from .cells import GAPS, Floats, Indices, as_mask, as_text, is_gap, is_numeric
from .dates import DATE, DAY, SERIAL_1970, YEAR, has_short_years
from .encoders import MOST_LEVELS
from .notation import Notation
from .numbers import BOUND, NUMBER

_CODE_WORDS = {"id", "uuid", "guid", "key", "code", "zip", "zipcode", "postcode", "plz", "phone", "sku"}
_COUNTER_WORDS = {"no", "nr", "num", "number", "index", "row", "unnamed", "ref", "level"}
# "order date" and "paid on" are dates; "sales to date" and "cash on hand" are not.
_DATE_NAME = re.compile(r"(?<!\bto )\b(date|datum|timestamp|dob)\b|\b(at|on|since)$")


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def notation_of(name: str, cells: pa.Array) -> Notation | None:
    """NUMBER or DATE if nearly all of the filled cells are such; None for text and codes."""
    if DATE.is_stored(cells.type):
        return DATE
    if not is_numeric(cells.type) and NUMBER.is_stored(cells.type):
        return NUMBER
    text = as_text(cells[:: len(cells) // 5000 + 1] if is_numeric(cells.type) else cells)
    filled = text.filter(~is_gap(text))
    probe = filled[:: len(filled) // 500 + 1]
    share = _share(NUMBER, probe) if len(probe) else float(is_numeric(cells.type))
    if share < 0.6:
        return DATE if _share(DATE, probe) >= 0.8 else None
    if share < 1 and _share(DATE, probe) > share:
        return DATE  # serial days among written dates
    if len(probe.unique()) <= 12 and share - _share_matching(probe, rf"(?i){BOUND}|\+$") < 0.98:
        return None  # such as 1, 2, 3, "4+"
    if _is_packed_date(name, probe):
        return DATE
    return None if _is_code(name, probe) and not _are_many_codes(filled) else NUMBER


def _share(notation: Notation, probe: pa.Array) -> float:
    """Among many values, a word such as "pending" counts once however common it is."""
    different = probe.unique()
    share = notation.share(probe)
    return max(share, notation.share(different)) if share and len(different) > 12 else share


def _share_matching(text: pa.Array, pattern: str) -> float:
    return float(as_mask(pc.match_substring_regex(text, pattern)).mean()) if len(text) else 0.0


def _is_packed_date(name: str, text: pa.Array) -> bool:
    """20240131, or a spreadsheet's count of days beside such or under a name like ``order_date``."""
    pattern = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
    if _DATE_NAME.search(" ".join(_words(name))) or _share_matching(text, f"^{pattern}$"):
        pattern += r"|[2-4]\d{4}([.,]\d+)?"
    return _share_matching(text, f"^({pattern})$") == 1


def _is_code(name: str, text: pa.Array) -> bool:
    """Whole numbers whose size means nothing: padded with zeros, or named like ``store_id``."""
    if _share_matching(text, r"^\+?\d[\d ]*(\.0)?$") < 0.98:
        return False
    return _words(name)[-1] in _CODE_WORDS or _share_matching(text, r"^0\d{3}") > 0.02


def _are_many_codes(text: pa.Array) -> bool:
    """Too many for a feature each, yet shared by rows. Their order may tell of time or place."""
    counts = np.sort(text.value_counts().field("counts").to_numpy())
    common, shared = counts[-MOST_LEVELS:].sum() / len(text), counts[counts > 2].sum() / len(text)
    return bool(common < 0.3 < shared) and not _share_matching(text, r"^[0+]| ")


def counts_rows(name: str, values: Floats, table_rows: int) -> bool:
    """Whether a column of numbers is a serial number: whole, never repeated, and dense or so named."""
    if name.startswith("__index_level_"):  # pandas stores its index so, and it starts anew in each file
        return True
    if len(values) < 10 or not np.array_equal(values, np.round(values)):  # a gap is unequal to itself
        return False
    # A whole table may hold a few rows twice; in a sample, so few repeats could be chance.
    if len(np.unique(values)) < len(values) * (0.98 if len(values) == table_rows else 1):
        return False
    in_order = bool((np.diff(values) > 0).all()) and np.ptp(values) < 10 * table_rows
    dense = np.ptp(values) < 1.2 * table_rows
    return bool(dense or in_order or _words(name)[-1] in _COUNTER_WORDS or _is_account_number(name, values))


def _is_account_number(name: str, values: Floats) -> bool:
    """Numbers of one length: too long for a measurement, or under a name like ``customerid``."""
    least, most = values.min(), values.max()
    digits = len(f"{most:.0f}")
    is_unix_time = digits in (10, 13, 16, 19) and most < 2.2 * 10 ** (digits - 1)
    is_named = (
        digits >= 5 and _words(name)[-1].endswith("id") and not _words(name)[-1].endswith(("paid", "bid"))
    )
    return bool(least >= 10 ** (digits - 1) and (is_named or (digits >= 10 and not is_unix_time)))


def cautions(name: str, cells: pa.Array, values: Floats, notation: Notation) -> list[str]:
    """Warnings for a column whose values may mean something other than they were taken for."""
    filled = values[~np.isnan(values)]
    if notation is NUMBER:
        years = 1970 + (filled - SERIAL_1970) * DAY / YEAR
        if len(years) >= 20 and 2000 <= years.min() < years.max() <= 2040:
            return [
                f"{quoted(name)} was read as numbers, but they may be a spreadsheet's serial dates. "
                f"Say which with --type {quoted(name + '=date', 200)} or {quoted(name + '=number', 200)}."
            ]
    elif (np.abs((years := 1970 + filled // YEAR) - 1995) > 40).any() and has_short_years(cells):
        return [
            f"The two-digit years in {quoted(name)} were read as {years.min():.0f} to {years.max():.0f}. "
            "If that is wrong, export them with four digits."
        ]
    return []


def seldom_repeats(values: list[str], rows: Indices) -> bool:
    """Whether most of the filled cells hold a value that at most one other cell has."""
    counts = np.bincount(rows)[[value not in GAPS for value in values]]
    return bool(len(counts) > 10 and counts[counts <= 2].sum() > 0.7 * counts.sum())


def is_prose(values: list[str]) -> bool:
    """Whether the values are sentences, not names or addresses."""
    lengths = [len(re.findall(r"[^\W\d_]{2,}", value)) for value in values[:500] if value not in GAPS]
    return bool(lengths) and sum(lengths) >= 4 * len(lengths)
