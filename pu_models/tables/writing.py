"""Writing results: whole or not at all, never over an input, and with text that stays text."""

import codecs
import csv
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from . import limits
from .atomic import atomic_write
from .messages import InputError, Notes, counted, quoted

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")
_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t"}


def check_outputs(outputs: Mapping[str, Path | None], inputs: Sequence[Path]) -> None:
    """Refuse, before any work, the outputs (by flag) that cannot or must not be written."""
    taken = {Path("/dev/stdin") if str(path) == "-" else path: "an input" for path in inputs}
    for flag, path in outputs.items():
        if path is None:
            continue
        if str(path) == "-":
            raise InputError(f"{flag} cannot write to standard output. Name a file.")
        for other, role in taken.items():
            if _is_same(path, other):
                raise InputError(f"{flag} {path} would overwrite {role}. Choose another name.")
            if other.is_dir() and path.resolve().is_relative_to(other.resolve()):
                raise InputError(f"{flag} {path} lies inside the input folder. Choose a place outside it.")
        folder = path.resolve().parent
        if path.exists() and not path.is_file():
            raise InputError(f"{flag} {path} is a folder or a device. Name a file.")
        if not folder.is_dir():
            raise InputError(f"The folder for {flag} {path} does not exist. Create it, or choose another.")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise InputError(f"{flag} {path} is not writable. Choose another place.")
        taken[path] = f"the file for {flag}"
    if (path := outputs.get("-o")) and path.suffix.lower() not in {*_SEPARATORS, ".parquet", ".xlsx"}:
        raise InputError(f"-o {path} names no format. End it with .csv, .tsv, .parquet or .xlsx.")


def _is_same(path: Path, other: Path) -> bool:
    return path.samefile(other) if path.exists() and other.exists() else path.resolve() == other.resolve()


def check_room(path: Path | None, rows: int) -> None:
    """Refuse a result that is too long for its format."""
    if path and path.suffix.lower() == ".xlsx" and rows > limits.SHEET_ROWS:
        raise InputError(
            f"The result has {rows:,} rows, and an xlsx sheet holds {limits.SHEET_ROWS:,}. "
            "End -o with .csv or .parquet."
        )


def write_result(blocks: Iterable[pa.Table], path: Path | None, verbatim: bool, notes: Notes) -> None:
    """Write one or more blocks to ``path``, in the format of its suffix, or as CSV to standard output."""
    if path is None:
        sys.stdout.flush()
        # UTF-8 whatever the locale, so that ids come back as they were written.
        stream = getattr(sys.stdout, "buffer", None)
        _write_text(blocks, codecs.getwriter("utf-8")(stream) if stream else sys.stdout, ",", verbatim, notes)
        sys.stdout.flush()
        return
    with atomic_write(path) as temporary:
        suffix = path.suffix.lower()
        if suffix == ".parquet":
            _write_parquet(blocks, temporary)
        elif suffix == ".xlsx":
            _write_workbook(blocks, temporary)
        else:
            with temporary.open("w", encoding="utf-8", newline="") as file:
                _write_text(blocks, file, _SEPARATORS[suffix], verbatim, notes)


def _write_text(blocks: Iterable[pa.Table], file: Any, separator: str, verbatim: bool, notes: Notes) -> None:
    count, first = 0, ""

    def guarded(text: str | None) -> str | None:
        nonlocal count, first
        if verbatim or not text or not _FORMULA.match(text) or _SIGNED_NUMBER.fullmatch(text):
            return text
        count, first = count + 1, first or text
        return "'" + text

    writer = csv.writer(_UnixLines(file), delimiter=separator)
    for place, block in enumerate(blocks):
        if place == 0:
            writer.writerow(map(guarded, block.column_names))
        for batch in block.to_batches(50_000):
            columns = [
                map(guarded, cells.to_pylist()) if pa.types.is_string(cells.type) else cells.to_pylist()
                for cells in batch.columns
            ]
            writer.writerows(zip(*columns, strict=True))
    if count:
        notes.warnings.append(
            f"Put an apostrophe before {counted(count, 'cell')} that a spreadsheet would run as a formula, "
            f"such as {quoted(first)}. --verbatim writes them as they are."
        )


class _UnixLines:
    """Ends each row with a line feed. Asked for that itself, csv would leave a lone CR unquoted."""

    def __init__(self, file: Any) -> None:
        self._write = file.write

    def write(self, row: str) -> None:
        self._write(row[:-2] + "\n")


def _write_parquet(blocks: Iterable[pa.Table], path: Path) -> None:
    blocks = iter(blocks)
    first = next(blocks)
    with pq.ParquetWriter(path, first.schema) as writer:
        for block in chain([first], blocks):
            writer.write_table(block)


def _write_workbook(blocks: Iterable[pa.Table], path: Path) -> None:
    import xlsxwriter  # slow to import, and seldom needed

    with path.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        sheet, bold, line = book.add_worksheet("pu-models"), book.add_format({"bold": True}), 0
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, 4, 16)
        for block in blocks:
            for place, name in enumerate(block.column_names if line == 0 else []):
                sheet.write_string(0, place, name, bold)
            for row in zip(*(cells.to_pylist() for cells in block.columns), strict=True):
                line += 1
                for place, value in enumerate(row):
                    # A spreadsheet keeps 15 digits, so a longer id must be text.
                    if type(value) in (int, float) and abs(value) < 1e15:
                        sheet.write_number(line, place, value)
                    elif value is not None:
                        sheet.write_string(line, place, str(value))
