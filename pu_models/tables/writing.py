"""Writing results: whole or not at all, and with text that stays text."""

import codecs
import csv
import io
import re
import sys
import traceback
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from . import limits
from .atomic import atomic_write
from .messages import Notes, counted, quoted

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")
SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t"}
SHEET = "pu-models"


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
            _write_workbook(blocks, temporary, notes)
        else:
            with temporary.open("w", encoding="utf-8", newline="") as file:
                _write_text(blocks, file, SEPARATORS[suffix], verbatim, notes)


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


def _write_workbook(blocks: Iterable[pa.Table], path: Path, notes: Notes) -> None:
    import xlsxwriter  # slow to import, and seldom needed

    # On a failure the library leaves its scratch files behind, and its zip open.
    try:
        with (
            TemporaryDirectory(prefix="pu-models-") as scratch,
            xlsxwriter.Workbook(packed := io.BytesIO(), {"constant_memory": True, "tmpdir": scratch}) as book,
        ):
            # Any later saving, however soon, then shows as another time of modification.
            book.set_properties({"created": datetime.now(UTC) - timedelta(seconds=2)})
            _fill_sheet(book.add_worksheet(SHEET), book.add_format({"bold": True}), blocks, notes)
    except xlsxwriter.exceptions.FileCreateError as error:
        traceback.clear_frames(error.args[0].__traceback__)  # closes its zip while `packed` is still open
        raise error.args[0] from None
    path.write_bytes(packed.getvalue())


def _fill_sheet(sheet: Any, bold: Any, blocks: Iterable[pa.Table], notes: Notes) -> None:
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, 4, 16)
    line, cut = 0, []
    for block in blocks:
        for place, name in enumerate(block.column_names if line == 0 else []):
            sheet.write_string(0, place, name, bold)
        for row in zip(*(cells.to_pylist() for cells in block.columns), strict=True):
            line += 1
            for place, value in enumerate(row):
                # A spreadsheet keeps 15 digits, so a longer id must be text.
                if type(value) in (int, float) and abs(value) < 1e15:
                    sheet.write_number(line, place, value)
                elif value not in (None, "") and sheet.write_string(line, place, str(value)):
                    cut.append(line + 1)
    if cut:
        notes.warnings.append(
            f"Cut {counted(len(cut), 'cell')} short, first in row {cut[0]:,}: an xlsx cell holds "
            f"{limits.CELL_CHARACTERS:,} characters. Write .csv or .parquet to keep them whole."
        )
