"""Time zones. A zone is an offset such as ``+05:30``, a name in small letters, or the empty text for none."""

import re
import zoneinfo
from datetime import datetime, timedelta
from functools import cache

from ..messages import InputError
from .style import Style

# Names with several meanings, such as IST, CST and AST, are left out.
_NAMES = {
    -10: "hst",
    -9: "akst",
    -8: "pst akdt",
    -7: "mst pdt",
    -6: "mdt",
    -5: "est cdt",
    -4: "edt",
    -3.5: "nst",
    -3: "adt art brt",
    -2.5: "ndt",
    0: "z utc ut gmt wet",
    1: "bst cet met mez wat west",
    2: "cest mest mesz eet cat sast",
    3: "eest eat msk trt",
    5: "pkt",
    7: "ict",
    8: "awst hkt myt pht sgt",
    9: "jst kst",
    9.5: "acst",
    10: "aest",
    10.5: "acdt",
    11: "aedt",
    12: "nzst",
    13: "nzdt",
}
_MINUTES = {name: int(60 * hours) for hours, names in _NAMES.items() for name in names.split()}
OFFSET = r"([+-])(\d\d?):?(\d\d)?"


class UnclearZone(InputError):
    """A time that cannot be told by the clock of its column."""


def minutes_east(zone: str) -> int | None:
    """The offset from UTC, if it is clear.

    >>> minutes_east("-03:30"), minutes_east("jst"), minutes_east("ist")
    (-210, 540, None)
    """
    if offset := re.fullmatch(OFFSET, zone):
        return int(f"{offset[1]}1") * (60 * int(offset[2]) + int(offset[3] or 0))
    return _MINUTES.get(zone)


def as_offset(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def of_place(place: str, clock: float) -> str:
    """The zone of a place like ``europe/berlin`` when its clocks show these seconds since 1970."""
    if place not in _places() or not abs(clock) < 5e10:
        return place
    offset = zoneinfo.ZoneInfo(_places()[place]).utcoffset(datetime(1970, 1, 1) + timedelta(seconds=clock))
    return as_offset((offset or timedelta()) // timedelta(minutes=1))


@cache
def _places() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones()}


@cache
def seconds_behind(zone: str, style: Style) -> int:
    """How far the clocks of ``zone`` are behind those that the column's times are told by."""
    if style.zone is None:
        return -60 * (minutes_east(zone) or 0) if zone.startswith(("+", "-")) else 0
    if zone == style.zone or not (zone or style.assumed_zone):
        return 0
    own, column = _resolved(zone, style.zone, style), _resolved(style.zone, zone, style)
    if own == 0 and not (style.zone or style.assumed_zone):
        return 0  # whether the column's times were local or UTC, these read the same
    if own is None or column is None:
        unclear = (zone if own is None else style.zone).upper()
        raise UnclearZone(
            f"has times in {zone.upper()}, where others or the fitted ones are in "
            f"{style.zone.upper() or 'no zone'}. Pass the offset of {unclear or 'times with no zone'} "
            "as in --zone +05:30"
        )
    return 60 * (column - own)


def _resolved(zone: str, beside: str, style: Style) -> int | None:
    if (minutes := minutes_east(zone)) is not None:
        return minutes
    if zone == "cst" and not style.assumed_zone and -480 <= (minutes_east(beside) or 0) <= -240:
        return -360  # among North America's zones it is not China's
    return minutes_east(style.assumed_zone)
