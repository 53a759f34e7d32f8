"""Numbers as people write them. A convention is the decimal mark."""

import math
import re
import unicodedata
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..names import tidy
from .cells import PER_SECOND, Floats, is_numeric
from .notation import Notation
from .style import Style

_TRUTHS = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
_CURRENCY = re.compile(r"(?:us|[acr])?\$|[€£¥₹₩₽₺]|\b(?:eur|usd|gbp|chf|jpy|cad|aud|kr|zł)\b")
_DURATION = re.compile(r"(-?\d+) days?,? \+?(\d\d?):(\d\d):(\d\d(?:\.\d+)?)")  # as Python and pandas write it
_SIGNED = re.compile(r"\((?P<bracketed>.+)\)|-(?P<leading>.+)|(?P<trailing>.+)-")
BOUND = r"^(<=|>=|[<>≤≥]|(less than|below|under|more than|above|over) ) ?"
_SIDES = {"<": -1, "less than": -1, "below": -1, "under": -1, ">": 1, "more than": 1, "above": 1, "over": 1}


def _unsigned(decimal: str, thousands: str) -> re.Pattern[str]:
    # Groups of two are India's: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{thousands} '’]\d{{3}})+|(?:,\d\d)+,\d{{3}})"
    return re.compile(
        rf"(?P<whole>{grouped}|\d*)(?:[{decimal}](?P<part>\d*))?(?P<power>e[+-]?\d+)?", re.ASCII
    )


_UNSIGNED = {".": _unsigned(".", ","), ",": _unsigned(",", ".")}


def parse_number(cell: str, style: Style) -> float:
    """The number in a cell, or NaN. A bound such as ``<4`` or ``>0.2`` lies half a last digit beyond it.

    >>> parse_number("(1.234,50 €)", Style(",")), parse_number("12.5%", Style()), parse_number("1,5", Style())
    (-1234.5, 0.125, nan)
    >>> parse_number("<4", Style()), parse_number("> 0.2", Style()), parse_number("65+", Style())
    (3.5, 0.25, 65.0)
    """
    text = unicodedata.normalize("NFKC", tidy(cell)).lower().replace("−", "-").replace("–", "-")
    if text in _TRUTHS:
        return _TRUTHS[text]
    if span := _DURATION.fullmatch(text):
        return float(np.dot([float(each) for each in span.groups()], [86_400, 3600, 60, 1]))
    decimal, side = style.convention or ".", 0
    if style.bounds and (bound := re.match(BOUND, text := re.sub(r"(?<=\d) ?\+$", "", text))):
        text, side = text[bound.end() :], _SIDES.get(bound[0].strip(), 0)
    text, is_money = _CURRENCY.subn("", text.removeprefix("'"), count=1)  # a spreadsheet's "keep as text"
    text = text.strip()
    if is_money and text == "-":  # zero, in the accounting format
        return 0.0
    signed = _SIGNED.fullmatch(text)
    text = signed[signed.lastgroup or 0] if signed else text.removeprefix("+")
    number = _UNSIGNED[decimal].fullmatch(text.removesuffix("%").strip())
    if not number or not (number["whole"] or number["part"]) or decimal in number["whole"]:
        return math.nan
    digits = re.sub(r"\D", "", number["whole"])
    value = float(f"{'-' if signed else ''}{digits}.{number['part'] or 0}{number['power'] or ''}")
    if side:
        value += side * float(f"0.{'0' * len(number['part'] or '')}5{number['power'] or ''}")
    return value / 100 if text.endswith("%") else value


def _parse_common(text: pa.Array, style: Style) -> Floats:
    decimal = style.convention
    if decimal == ".":
        # A clean column is spared the pattern, which costs more than the cast.
        with suppress(pa.ArrowInvalid):
            return np.array(pc.if_else(pc.equal(text, ""), "nan", text).cast(pa.float64()))
    plain = pc.match_substring_regex(text, rf"^-?[0-9]+([{decimal}][0-9]+)?([eE][+-]?[0-9]{{1,2}})?$")
    text = pc.if_else(plain, text, "nan")
    return np.array((text if decimal == "." else pc.replace_substring(text, ",", ".")).cast(pa.float64()))


def _shapes(text: pa.Array) -> pa.Array:
    """Which digits a number has is of no account, but for a first 0: 0.123 has no thousands."""
    for digit in "23456789":
        text = pc.replace_substring(text, digit, "1")
    rough = text.dictionary_encode()  # The slow pattern then meets few cells.
    marked = pc.replace_substring_regex(rough.dictionary, r"^(\D*)0", r"\1o")
    return pc.replace_substring(marked, "0", "1").take(rough.indices)


def _is_stored(kind: pa.DataType) -> bool:
    return is_numeric(kind) or bool(pa.types.is_duration(kind))


def _from_stored(cells: pa.Array, style: Style) -> Floats:
    if not pa.types.is_duration(cells.type):
        return np.array(cells.cast(pa.float64(), safe=False))
    seconds = _from_stored(cells.cast(pa.int64()), style) / PER_SECOND[cells.type.unit]
    return seconds if style.fractions else np.trunc(seconds)


NUMBER = Notation(
    "number",
    (".", ","),
    "[.,]",
    _shapes,
    parse_number,
    _parse_common,
    _is_stored,
    _from_stored,
    (-1e100, 1e100),
)
