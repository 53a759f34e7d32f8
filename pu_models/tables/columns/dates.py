"""Dates and times as people write them, as whole seconds since 1970. A convention is dmy or mdy."""

import math
import re
from collections import Counter
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..names import tidy
from . import zones
from .cells import PER_SECOND, Floats, as_mask, as_text
from .notation import Notation
from .style import Style

DAY = 86_400
SERIAL_1970 = 25_569  # 1 January 1970 as a spreadsheet counts days
YEAR = 31_556_952
_TIME = re.compile(
    r"(?:^|[t ,]+|(?<=\d{4}):)(?P<hour>[01]?\d|2[0-4]|^\d+):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,]\d+)?)? ?(?P<half>[ap]m)?"
    r" ?(?P<name>z|utc|[a-z]{1,3}t|mes?z|msk|[a-z]+/[a-z_/-]+)?"
    rf"(?: ?(?P<offset>{zones.OFFSET})(?: [a-z]+| ?[(\[].*[)\]])?)?$"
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


def parse_date(cell: str, style: Style) -> float:
    """The moment in a cell, or NaN. A time alone, which may be a duration like 36:20:00, counts from zero.

    >>> parse_date("2/1/1970 1:00 PM", Style("dmy")) / 3600, parse_date("2/1/1970", Style("mdy")) / DAY
    (37.0, 31.0)
    """
    clock, zone = _clock_and_zone(cell, style)
    return clock if math.isnan(clock) else clock + zones.seconds_behind(zone, style)


def _clock_and_zone(cell: str, style: Style) -> tuple[float, str]:
    text, order = tidy(cell).lower(), style.convention or "dmy"
    if re.fullmatch(r"[1-7]\d{4}([.,]\d+)?", text):
        return round((float(text.replace(",", ".")) - SERIAL_1970) * DAY), ""
    for pattern, spelling in _RESPELT.items():
        text = re.sub(pattern, spelling, text)
    if not (time := _TIME.search(text)):
        return _midnight(text, order, style.century), ""
    day, hour = text[: time.start()], int(time["hour"])
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"] == "pm")
    clock: float = 3600 * hour + 60 * int(time["minute"]) + int(time["second"] or 0)
    clock += _midnight(day, order, style.century) if day else 0
    zone = time["offset"] or time["name"] or ""
    return clock, zones.of_place(zone, clock) if "/" in zone else zone


@lru_cache(maxsize=100_000)
def _midnight(day: str, order: str, century: int) -> float:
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
            if "%y" in form:
                moment = moment.replace(year=century + (moment.year - century) % 100)
            return (moment - datetime(1970, 1, 1)).total_seconds()
    return math.nan


def _parse_common(text: pa.Array, style: Style) -> Floats:
    iso = pc.match_substring_regex(text, r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d)?$")
    try:
        moments = pc.if_else(iso, text, None).cast(pa.timestamp("s"))
    except pa.ArrowInvalid:  # such as 30 February; each cell is then judged alone
        return np.full(len(text), np.nan)
    return _from_stored(moments, style)


def _shapes(text: pa.Array) -> pa.Array:
    """The time of day is of no account."""
    return pc.replace_substring_regex(text, r"\d\d?:\d\d(:\d\d)?(\.\d+)?", "1:00")


def _is_stored(kind: pa.DataType) -> bool:
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def _from_stored(cells: pa.Array, style: Style) -> Floats:
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("s"), safe=False)
    seconds = cells.cast(pa.timestamp("s", cells.type.tz), safe=False).cast(pa.int64())
    zone = commonest_zone(cells)  # the stored seconds are UTC's
    shift = 60 * (zones.minutes_east(zone) or 0) + zones.seconds_behind(zone, style)
    return np.asarray(np.array(seconds.cast(pa.float64(), safe=False)) + shift)


def commonest_zone(cells: pa.Array) -> str:
    """The zone of most of those times that have one."""
    if pa.types.is_string(cells.type):
        text = as_text(cells)
        zoned = pc.match_substring_regex(
            text, r"(?i)(:\d\d|\.\d\d\.\d\d|t\d{6})[.,\d]* ?([ap]m ?)?([+-]\d|[b-oq-z]|[ap][^m])"
        )
        text = text.filter(as_mask(zoned))
        found = [_clock_and_zone(cell, Style())[1] for cell in text[:: len(text) // 500 + 1].to_pylist()]
    elif getattr(cells.type, "tz", None):
        moments = cells.drop_null()
        moments = moments[:: len(moments) // 500 + 1]
        ahead = pc.subtract(pc.local_timestamp(moments).cast(pa.int64()), moments.cast(pa.int64())).to_numpy()
        found = [zones.as_offset(each) for each in (ahead // (60 * PER_SECOND[cells.type.unit])).tolist()]
    else:
        return ""
    return next((zone for zone, _ in Counter(found).most_common() if zone), "")


def has_short_years(cells: pa.Array) -> bool:
    """Whether a column of dates has two digits for every year."""
    if not pa.types.is_string(cells.type):
        return False
    days = pc.replace_substring_regex(cells, r"(\d?\d:\d\d|\d\d\.\d\d\.\d\d\.)\S*( ?[+-]\d+)?", "")
    has = [pc.any(pc.match_substring_regex(days, each)).as_py() for each in (r"\d\W+\w+\W+\d", r"\d{4}")]
    return has[0] and not has[1]


def century_around(seconds: Floats, short_years: bool) -> int:
    """The hundred years with these moments in their middle. Short years were read as 1940 to 2039."""
    years = seconds[~np.isnan(seconds)].astype("datetime64[s]").astype("datetime64[Y]").astype(int) + 1970
    if not len(years):
        return Style.century
    first, last = np.quantile(years, [0, 1] if short_years else [0.01, 0.99])
    gaps = np.diff(years := np.unique(years))
    # Years that run on from 39 to 40 are consecutive, and the century ends where they pause.
    if short_years and last - first >= 97 and gaps.max() >= 10:
        first, last = years[gaps.argmax() + 1], years[gaps.argmax()] + 100
        if first + last >= 2 * 2040:
            first, last = first - 100, last - 100
    return int(first + last + 1) // 2 - 50


DATE = Notation(
    "date",
    ("dmy", "mdy"),
    r"(^|\s)\d\d?[-/. ]+\d\d?[-/. ]",
    _shapes,
    parse_date,
    _parse_common,
    _is_stored,
    _from_stored,
    (-970 * YEAR, 900 * YEAR),
)
