"""Settling the decimal mark and the order of day and month for each column of one file."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa

from ..messages import InputError, Notes, quoted
from .cells import column
from .dates import DATE
from .notation import Notation, Survey
from .numbers import NUMBER
from .style import Clues, Style

MEANING = {".": "a decimal point", ",": "a decimal comma", "dmy": "the day first", "mdy": "the month first"}
_DOUBT = {NUMBER: "a decimal mark or a thousands separator", DATE: "the day or the month first"}
_REMEDY = {
    NUMBER: "Pass --decimal . or --decimal , to say which.",
    DATE: "Pass --date-order dmy or --date-order mdy to say which.",
}


def settle(
    cells: pa.Table, styles: Mapping[str, Style], notation: Notation, clues: Clues, notes: Notes
) -> dict[str, Style]:
    """The columns' styles, each with the convention of this file.

    A flag decides, then the style that was fitted, then the column's own cells, then the file's other
    columns. An ambiguity is refused if none of them settles it, or if the file contradicts the fit.
    """
    given = clues.decimal if notation is NUMBER else clues.date_order
    surveys = {name: notation.survey(column(cells, name)) for name in styles}
    seen = {survey.convention for survey in surveys.values()} - {None}
    if clues.form == "workbook":
        seen -= {"."}  # stored numbers are handed to us with a point, whatever the author's habit
    settled = {}
    for name, survey in surveys.items():
        fitted = styles[name].convention
        if fitted and survey.ambiguous and not given:
            _check_agrees(name, surveys, styles, notation)
        convention = given or (fitted if fitted and survey.ambiguous else survey.convention or fitted)
        if convention is None and survey.ambiguous:
            convention = (
                next(iter(seen)) if len(seen) == 1 else _presume(name, survey, notation, clues, notes)
            )
        settled[name] = replace(styles[name], convention=convention, mixed=bool(survey.against(convention)))
    return settled


def _check_agrees(
    name: str, surveys: Mapping[str, Survey], styles: Mapping[str, Style], notation: Notation
) -> None:
    """The column's own cells bear witness or, if none of them can, those of the columns fitted like it."""
    fitted = styles[name].convention or ""
    alike = [other for other, style in styles.items() if style.convention == fitted]
    for witness in [name] if surveys[name].convention else alike:
        survey = surveys[witness]
        # Strays are no news in a column that had some when it was fitted.
        if (cell := survey.against(fitted)) and not (styles[witness].mixed and survey.convention == fitted):
            raise InputError(
                f"The model was fitted with {MEANING[fitted]}, which {quoted(cell)} in {quoted(witness)} "
                f"does not have. So {quoted(surveys[name].ambiguous or '')} in {quoted(name)} may have "
                f"{_DOUBT[notation]}. {_REMEDY[notation]}"
            )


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
    raise InputError(
        f"In the column {quoted(name)}, {quoted(cell)} may have {_DOUBT[notation]}. {_REMEDY[notation]}"
    )


def remark(convention: str | None) -> str:
    """A few words on a convention for the summary; none on the decimal point, which is expected."""
    return "" if convention in (None, ".") else f", with {MEANING[convention or '']}"
