"""Settling the decimal mark and the order of day and month for each column of one file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from ..messages import InputError, Notes, quoted
from .cells import column
from .dates import DATE
from .notation import Notation, Survey
from .numbers import NUMBER

_MEANING = {".": "a decimal point", ",": "a decimal comma", "dmy": "the day first", "mdy": "the month first"}
_QUESTION = {
    NUMBER: "may have a decimal mark or a thousands separator. Pass --decimal . or --decimal ,",
    DATE: "may have the day or the month first. Pass --date-order dmy or --date-order mdy",
}


@dataclass(frozen=True)
class Clues:
    """What is known of a file's conventions before its cells are read."""

    form: str  # as in Table
    decimal: str | None = None
    date_order: str | None = None
    types: Mapping[str, str] = field(default_factory=dict)  # by column, from --type
    earlier: Mapping[str, str] = field(default_factory=dict)  # by column, in the file a model was fitted on


def settle(
    cells: pa.Table, columns: Sequence[str], notation: Notation, clues: Clues, notes: Notes
) -> dict[str, str | None]:
    """Each column's convention, or None if it has no cell for which that matters.

    A flag decides, then the column's own cells, then the file's other columns. An ambiguity that
    none of them settles is refused.
    """
    given = clues.decimal if notation is NUMBER else clues.date_order
    surveys = {name: notation.survey(column(cells, name)) for name in columns}
    seen = {survey.convention for survey in surveys.values()} - {None}
    if clues.form == "workbook":
        seen -= {"."}  # stored numbers are handed to us with a point, whatever the author's habit
    settled = {}
    for name, survey in surveys.items():
        settled[name] = given or survey.convention
        if settled[name] is None and survey.ambiguous:
            settled[name] = (
                next(iter(seen)) if len(seen) == 1 else _presume(name, survey, notation, clues, notes)
            )
    return settled


def _presume(name: str, survey: Survey, notation: Notation, clues: Clues, notes: Notes) -> str:
    cell = survey.ambiguous or ""
    if notation is NUMBER and clues.form == ",":
        if "," in cell:
            notes.warnings.append(
                f"In {quoted(name)}, the comma in {quoted(cell)} was read as a thousands separator. "
                "If it is a decimal comma, pass --decimal ,"
            )
        return "."
    if notation is DATE and "." in cell[:3]:
        return "dmy"  # no country that writes dates with points puts the month first
    if name in clues.earlier:
        notes.warnings.append(
            f"In {quoted(name)}, {quoted(cell)} was read with {_MEANING[clues.earlier[name]]}, as in the "
            f"table the model was fitted on. It {_QUESTION[notation]} to be sure."
        )
        return clues.earlier[name]
    raise InputError(f"In the column {quoted(name)}, {quoted(cell)} {_QUESTION[notation]} to say which.")


def remark(convention: str | None) -> str:
    """A few words on a convention for the summary; none on the decimal point, which is expected."""
    return "" if convention in (None, ".") else f", with {_MEANING[convention or '']}"
