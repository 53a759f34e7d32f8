"""Spreadsheets: xlsx, and the older xls and OpenDocument's ods."""

import datetime
import io
import re
import warnings
from collections.abc import Iterator

import openpyxl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from .layout import HEAD, Header, Row, build_table, find_header, no_header
from .messages import InputError, Notes, listed, quoted
from .names import NameIndex
from .table import Request, Table


def read_workbook(data: bytes, name: str, request: Request, notes: Notes) -> Table:
    """The table on the one sheet that has the wanted columns, every cell as text."""
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            sheet, header = _choose_sheet(book, name, request)
            if len(book.sheet_names) > 1:
                notes.remarks.append(f"Read the sheet {quoted(sheet.name)}.")
            rows = _rows(sheet, _zero_padding(data, sheet.name, header.line))
            return build_table(rows, header.line, name, "workbook", notes)
    except CalamineError as error:
        raise InputError(
            f"{name} is not a workbook that can be opened ({error}). Save it again as xlsx, with no password."
        ) from error


def _choose_sheet(book: CalamineWorkbook, name: str, request: Request) -> tuple[CalamineSheet, Header]:
    candidates = []
    for title in _titles(book, name, request.sheet):
        sheet = book.get_sheet_by_name(title)
        if header := find_header(_rows(sheet, {}), request):
            candidates.append((sheet, header))
    if not candidates:
        raise no_header(name, request)
    sheet, header = max(candidates, key=lambda each: each[1])
    rivals = [other.name for other, its in candidates if its.found == header.found]
    if header.found and len(rivals) > 1:
        raise InputError(
            f"In {name}, the sheets {listed(map(quoted, rivals))} all have the columns asked for. "
            "Choose one with --sheet."
        )
    return sheet, header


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


def _rows(sheet: CalamineSheet, padding: dict[int, int]) -> Iterator[Row]:
    if sheet.start is None:
        return
    # The library starts at the sheet's first row, but at the first column in use.
    margin = [""] * sheet.start[1]
    for line, values in enumerate(sheet.iter_rows(), 1):
        cells = margin + [value if type(value) is str else _as_text(value) for value in values]
        for place, digits in padding.items():
            if place < len(cells) and cells[place].isdecimal():
                cells[place] = cells[place].zfill(digits)
        if "".join(cells).strip():
            yield Row(line, cells)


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


def _zero_padding(data: bytes, title: str, header_line: int) -> dict[int, int]:
    """The digits of each column with a format like 00000, in which the number 42 is the id 00042."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are of no concern here
        try:
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
            rows = list(book[title].iter_rows(min_row=header_line + 1, max_row=header_line + HEAD))
            formats = [(place, cell.number_format) for row in rows for place, cell in enumerate(row)]
        except Exception:  # only xlsx has formats that openpyxl reads; the values are at hand without them
            return {}
    return {place: len(form) for place, form in formats if re.fullmatch("00+", form or "")}
