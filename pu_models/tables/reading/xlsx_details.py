"""What an xlsx sheet holds beside its values. The fast reader hides it, so openpyxl is asked."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import openpyxl

Formulas = dict[int, dict[int, str]]  # by line from 1, then by column from 0

_STORED_VALUE = re.compile(rb"</f><v>(?!0?</v>)")


@contextmanager
def _best_effort() -> Iterator[None]:
    """Only xlsx has details that openpyxl reads, and it warns of styles that are of no concern here."""
    with warnings.catch_warnings(), suppress(Exception):
        warnings.simplefilter("ignore")
        yield


def _cells(data: bytes, title: str, **bounds: int) -> Iterator[Any]:
    with closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True)) as book:
        sheet = book[title]
        sheet.reset_dimensions()  # many programs write a wrong one
        for row in sheet.iter_rows(**bounds):
            yield from (cell for cell in row if cell.value is not None)


def zero_padding(data: bytes, title: str, first_line: int, lines: int) -> dict[int, int]:
    """The digits of each column with a format like 00000, in which the number 42 is the id 00042."""
    padding = {}
    with _best_effort():
        for cell in _cells(data, title, min_row=first_line, max_row=first_line + lines):
            if re.fullmatch("00+", cell.number_format or ""):
                padding[cell.column - 1] = len(cell.number_format)
    return padding


def uncalculated_formulas(data: bytes, title: str) -> Formulas:
    """The formulas of a workbook that was never calculated. Libraries store nothing or 0 for them."""
    formulas: Formulas = {}
    with _best_effort():
        if _is_uncalculated(data):
            for cell in _cells(data, title):
                if cell.data_type == "f":
                    formulas.setdefault(cell.row, {})[cell.column - 1] = getattr(
                        cell.value, "text", cell.value
                    )
    return formulas


def _is_uncalculated(data: bytes) -> bool:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if b'fullCalcOnLoad="1"' not in archive.read("xl/workbook.xml"):
            return False
        sheets = (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/"))
        has_values = [bool(_STORED_VALUE.search(sheet)) for sheet in sheets if b"</f>" in sheet]
    return bool(has_values) and not any(has_values)
