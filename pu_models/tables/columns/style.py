"""How a column is written, and what the user says of that."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

TYPES = ("number", "date", "category")


@dataclass(frozen=True)
class Style:
    """All that it takes to read a column of numbers or dates. A fitted model keeps it."""

    convention: str | None = None  # the decimal mark, or dmy or mdy; None if no cell needed one
    mixed: bool = False  # whether some cells broke the convention
    century: int = 1940  # a year of two digits lies in the hundred years that start here
    zone: str | None = ""  # whose clock the times are told by; None is UTC with zones' names passed over
    assumed_zone: str = ""  # of times that have none, or an unclear one
    fractions: bool = True  # whether a stored duration keeps the fractions of its seconds
    bounds: bool = True  # whether a cell like <4 is a number


class Origin(NamedTuple):
    """How ``read_table`` read a column that it has converted."""

    style: Style
    ambiguous: str | None  # a cell that the other convention reads differently
    is_given: bool  # whether the user named the convention
    short_years: bool


@dataclass(frozen=True)
class Clues:
    """What is known of a table's conventions before its cells are read."""

    form: str  # as in Table
    decimal: str | None = None
    date_order: str | None = None
    zone: str = ""
    types: Mapping[str, str] = field(default_factory=dict)  # by column, from --type
    kept: Collection[str] = ()  # from --keep
    origins: Mapping[str, Origin] = field(default_factory=dict)
