"""Dates and times as people write them, as whole seconds since 1970. A convention is dmy or mdy."""

import math
import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..names import tidy
from .cells import Floats
from .notation import Notation

DAY = 86_400
SERIAL_1970 = 25_569  # 1 January 1970 as a spreadsheet counts days
YEAR = 31_556_952
FIRST_SHORT_YEAR = 1940  # a year of two digits lies in the century that starts here
# A zone's name is passed over, since several mean more than one zone; an offset is applied.
_TIME = re.compile(
    r"(?:^|[t ,]+|(?<=\d{4}):)(?P<hour>[01]?\d|2[0-4]|^\d+):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,]\d+)?)? ?(?P<half>[ap]m)? ?(?:z|utc|[a-z]{1,3}t)?"
    r" ?(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?$"
)
_RESPELT = {
    r"^(\d{8})t(\d\d)(\d\d)(\d\d)": r"\1 \2:\3:\4",  # ISO 8601's basic form
    r"(?<=\d) (\d\d)\.(\d\d)\.(\d\d)(\.\d+)?( [ap]m)?$": r" \1:\2:\3\5",  # Oracle
    r" (\d\d:\d\d:\d\d(?: [a-z]{3,4})?) (\d{4})$": r" \2 \1",  # C's ctime
}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
# English first; then German, French, Spanish, Italian, Portuguese and Dutch. Three letters are enough.
_MONTH_NAMES = [
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
]
_MONTHS = {
    name[:length]: names[:3]
    for names in _MONTH_NAMES
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"  # juin or juillet
}
_NAMED = ["%d %b %Y", "%b %d %Y", "%d %b %y", "%b %Y", "%Y %b %d"]
_ORDERED = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"]}


def parse_date(cell: str, order: str) -> float:
    """The moment in a cell, or NaN. A time alone, which may be a duration like 36:20:00, counts from zero.

    >>> parse_date("2/1/1970 1:00 PM", "dmy") / 3600, parse_date("2/1/1970", "mdy") / DAY
    (37.0, 31.0)
    """
    text = tidy(cell).lower()
    if re.fullmatch(r"[1-7]\d{4}([.,]\d+)?", text):
        return round((float(text.replace(",", ".")) - SERIAL_1970) * DAY)
    for pattern, spelling in _RESPELT.items():
        text = re.sub(pattern, spelling, text)
    if not (time := _TIME.search(text)):
        return _midnight(text, order)
    day = text[: time.start()]
    return (_midnight(day, order) if day else 0) + _seconds(time)


def _seconds(time: re.Match[str]) -> float:
    hour = int(time["hour"])
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"] == "pm")
    zone = 60 * int(time["zone_hour"] or 0) + int(time["zone_minute"] or 0)
    minutes = 60 * hour + int(time["minute"]) + (zone if time["sign"] == "-" else -zone)
    return 60 * minutes + int(time["second"] or 0)


@lru_cache(maxsize=100_000)
def _midnight(day: str, order: str) -> float:
    day = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", _WEEKDAY.sub("", day))
    words = re.findall(r"\d+|[^\d\-/., 年月日]+", day.replace(" de ", " "))
    fields = " ".join(_MONTHS.get(word, word) for word in words)
    if re.fullmatch(r"\d{8}", day):
        forms = ["%Y%m%d"]
    elif re.fullmatch(r"\d{4} \d\d? \d\d?", fields) or re.fullmatch(r"(19|20)\d\d[-/]\d\d", day):
        forms = ["%Y %m %d", "%Y %m"]
    elif re.fullmatch(r"\d\d? \d\d? (\d\d){1,2}", fields):
        forms = _ORDERED[order]
    elif re.fullmatch(r"\d\d?/(19|20)\d\d", day):
        forms = ["%m %Y"]
    else:
        forms = _NAMED if sum(word in _MONTHS for word in words) == 1 else []
    for form in forms:
        with suppress(ValueError):
            moment = datetime.strptime(fields, form)
            if "%y" in form and moment.year >= FIRST_SHORT_YEAR + 100:
                moment = moment.replace(year=moment.year - 100)
            return (moment - datetime(1970, 1, 1)).total_seconds()
    return math.nan


def _parse_common(text: pa.Array, order: str) -> Floats:
    iso = pc.match_substring_regex(text, r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d)?$")
    try:
        return _whole_seconds(pc.if_else(iso, text, None).cast(pa.timestamp("s")))
    except pa.ArrowInvalid:  # such as 30 February; each cell is then judged alone
        return np.full(len(text), np.nan)


def _whole_seconds(moments: pa.Array) -> Floats:
    seconds = moments.cast(pa.timestamp("s", moments.type.tz), safe=False).cast(pa.int64())
    return np.array(seconds.cast(pa.float64(), safe=False))


def _from_typed(cells: pa.Array) -> Floats | None:
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("s"), safe=False)
    return _whole_seconds(cells) if pa.types.is_timestamp(cells.type) else None


DATE = Notation(
    "date",
    ("dmy", "mdy"),
    r"(^|\s)\d\d?[-/. ]+\d\d?[-/. ]",
    parse_date,
    _parse_common,
    _from_typed,
    (-970 * YEAR, 900 * YEAR),
)
