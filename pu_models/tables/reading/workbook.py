"""Spreadsheets: xlsx, and the older xls and OpenDocument's ods."""

import datetime
import io
from collections import defaultdict
from collections.abc import Iterator

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ..messages import InputError, Notes, counted, listed, quoted
from ..names import NameIndex
from ..table import Request, Table
from .layout import HEAD, Header, Row, build_table, find_header, no_header
from .xlsx_details import Formulas, uncalculated_formulas, zero_padding


def read_workbook(data: bytes, name: str, request: Request, notes: Notes) -> Table:
    """The table on the one sheet that has the wanted columns, every cell as text."""
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            sheet, header = _choose_sheet(book, name, request, notes)
            if len(book.sheet_names) > 1:
                notes.remarks.append(f"Read the sheet {quoted(sheet.name)}.")
            rows = _with_formulas(_rows(sheet), uncalculated_formulas(data, sheet.name), notes)
            rows = _unmerged(rows, sheet, header.line)
            rows = _padded(rows, zero_padding(data, sheet.name, header.line + 1, HEAD))
            return build_table(rows, header.line, name, "workbook", notes)
    except CalamineError as error:
        raise InputError(
            f"{name} is not a workbook that can be opened ({error}). Save it again as xlsx, with no password."
        ) from error


def _choose_sheet(
    book: CalamineWorkbook, name: str, request: Request, notes: Notes
) -> tuple[CalamineSheet, Header]:
    candidates, faults = [], []
    for title in _titles(book, name, request.sheet):
        try:
            sheet = _sheet(book, title)
            if header := find_header(_rows(sheet), request):
                candidates.append((sheet, header))
        except CalamineError as error:
            faults.append(
                f"The sheet {quoted(title)} of {name} cannot be read ({error}). Delete any stray cell far "
                "from the table, and save it again."
            )
        except InputError as error:
            faults.append(str(error))
    if faults and not any(header.found for _, header in candidates):
        raise InputError(faults[0])
    notes.warnings += faults
    if not candidates:
        raise no_header(name, request)
    sheet, header = max(candidates, key=lambda each: each[1])
    rivals = [other.name for other, its in candidates if its.found == header.found]
    if header.found and len(rivals) > 1:
        raise InputError(
            f"In {name}, the sheets {listed(map(quoted, rivals))} all have the columns asked for. "
            "Choose one with --sheet."
        )
    if not request.wanted and len(rivals) > 1:
        notes.warnings.append(
            f"Of the sheets {listed(map(quoted, rivals))}, {quoted(sheet.name)} was read. "
            "Choose one with --sheet."
        )
    return sheet, header


def _sheet(book: CalamineWorkbook, title: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(title, load_merged_cells=True)
    except MergedCellsNotSupported:  # ods
        return book.get_sheet_by_name(title, load_merged_cells=False)


def _titles(book: CalamineWorkbook, name: str, wanted: str | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    titles = [sheet.name for sheet in sheets]
    if found := NameIndex(titles).matches(wanted):
        return found
    if wanted.isdecimal() and 1 <= int(wanted) <= len(titles):
        return [titles[int(wanted) - 1]]
    raise InputError(f"{name} has no sheet {quoted(wanted)}. --sheet takes {listed(map(quoted, titles))}.")


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    if sheet.start is None:
        return
    # The library starts at the sheet's first row, but at the first column in use.
    margin = [""] * sheet.start[1]
    line = 0
    try:
        for line, values in enumerate(sheet.iter_rows(), 1):
            cells = margin + [value if type(value) is str else _as_text(value) for value in values]
            if "".join(cells).strip():
                yield Row(line, cells)
    except BaseException as error:  # A panic of the library is no Exception, and has no class to import.
        if type(error).__name__ not in ("OverflowError", "PanicException"):
            raise
        raise InputError(
            f"Row {line + 1:,} of the sheet {quoted(sheet.name)} has a number that is too large for its date "
            "or time format. Correct it, or give its column the format General."
        ) from error


def _as_text(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    # A stored 1.234 is no one's way to write 1234, and a fourth decimal says so.
    text = repr(value)
    return text + "0" if text[-4:-3] == "." and "e" not in text else text


def _with_formulas(rows: Iterator[Row], formulas: Formulas, notes: Notes) -> Iterator[Row]:
    """A formula that has no value stands as its text, where it would pass for a blank or a zero."""
    for row in rows:
        for place, text in formulas.get(row.line, {}).items():
            row.cells.extend([""] * (place + 1 - len(row.cells)))
            row.cells[place] = text
        yield row
    if formulas:
        line = min(formulas)
        notes.warnings.append(
            f"The sheet has {counted(sum(map(len, formulas.values())), 'formula')} with no saved value, "
            f"read as text; the first is {quoted(next(iter(formulas[line].values())))} in row {line:,}. "
            "To get the values, open the workbook in a spreadsheet and save it."
        )


def _unmerged(rows: Iterator[Row], sheet: CalamineSheet, header_line: int) -> Iterator[Row]:
    """A cell that is merged downwards holds for each of its rows, though only the first stores it."""
    spans = defaultdict[int, list[tuple[int, int]]](list)
    for (top, place), (bottom, _) in sheet.merged_cell_ranges or []:
        if top >= header_line:  # the ranges count from 0
            spans[top + 1].append((place, bottom + 1))
    held: dict[int, tuple[str, int]] = {}
    for row in rows:
        for place, (text, last_line) in held.items():
            if row.line <= last_line:
                row.cells[place] = text
        for place, last_line in spans.get(row.line, []):
            if place < len(row.cells):
                held[place] = row.cells[place], last_line
        yield row


def _padded(rows: Iterator[Row], padding: dict[int, int]) -> Iterator[Row]:
    for row in rows:
        for place, digits in padding.items():
            if place < len(row.cells) and row.cells[place].isdecimal():
                row.cells[place] = row.cells[place].zfill(digits)
        yield row
