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
_NO_VALUE = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^>]*(/>|>[^<]*</f>)(<v ?/>|<v></v>)?</c>')


@contextmanager
def _best_effort() -> Iterator[None]:
    """Only xlsx has details that openpyxl reads, and it warns of styles that are of no concern here."""
    with warnings.catch_warnings(), suppress(Exception):
        warnings.simplefilter("ignore")
        yield


def _cells(data: bytes, title: str, values: bool = False, **bounds: int) -> Iterator[Any]:
    with closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=values)) as book:
        sheet = book[title]
        sheet.reset_dimensions()  # many programs write a wrong one
        for row in sheet.iter_rows(**bounds):
            yield from (cell for cell in row if cell.value is not None or cell.data_type == "str")


def zero_padding(data: bytes, title: str, first_line: int, lines: int) -> dict[int, int]:
    """The digits of each column with a format like 00000, in which the number 42 is the id 00042."""
    padding = {}
    with _best_effort():
        for cell in _cells(data, title, min_row=first_line, max_row=first_line + lines):
            # The first section is that of positive numbers; colours, locales and spacing are no digits.
            digits = re.sub(r"\[.*?\]|_.|;.*|^#+", "", cell.number_format or "")
            if re.fullmatch("00+", digits):
                padding[cell.column - 1] = len(digits)
    return padding


def uncalculated_formulas(data: bytes, title: str) -> Formulas:
    """The formulas with no saved value. A library stores nothing for them, or 0 for every one."""
    formulas: Formulas = {}
    with _best_effort(), zipfile.ZipFile(io.BytesIO(data)) as archive:
        sheets = (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/"))
        found = [(_STORED_VALUE.search(each), _NO_VALUE.search(each)) for each in sheets if b"</f>" in each]
        stored, lacking = map(any, zip(*found, strict=True)) if found else (True, False)
        are_zeros = not stored and b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        if are_zeros or lacking:
            saved = set() if are_zeros else {cell.coordinate for cell in _cells(data, title, values=True)}
            for cell in _cells(data, title):
                if cell.data_type == "f" and cell.coordinate not in saved:
                    text = getattr(cell.value, "text", cell.value)
                    formulas.setdefault(cell.row, {})[cell.column - 1] = text
    return formulas
