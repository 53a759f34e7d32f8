"""Checks before any work: no output may destroy an input, another output, or anybody's work."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from python_calamine import CalamineWorkbook

from . import limits
from .columns.cells import column
from .columns.numbers import NUMBER
from .columns.reasons import PHRASE
from .columns.style import Style
from .messages import InputError, NoRows, Notes, quoted
from .reading.opening import open_table
from .table import Request, Table
from .writing import SEPARATORS, SHEET

# For each kind of table, the columns by which it is known, and a pattern for the others that we write.
_SCORES = r"lift|probability|predicted|row"
_RESULTS = {
    "rank": ({"rank", "score"}, _SCORES),
    "predict": ({"score"}, _SCORES),
    "select": ({"feature", "weight"}, ""),
    "--review-sheet": ({"row", "chance", "verdict"}, ""),
}
# By their starts, so that a model which was cut short may be saved anew.
_STARTS = {"--save": rb"(?s)PK\x03\x04.{26}model\.json", "--report": rb"(?s).*<title>Likely positives in "}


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
        if flag not in _STARTS and path.suffix.lower() not in (*SEPARATORS, ".parquet", ".xlsx"):
            raise InputError(f"{flag} {path} names no format. End it with .csv, .tsv, .parquet or .xlsx.")
        if path.exists() and (sign := _lock_on(path)):
            raise InputError(f"{flag} {path} is open in another program ({sign}). Close it there first.")
        taken[path] = f"the file for {flag}"


def _lock_on(path: Path) -> str:
    """Excel and LibreOffice leave a file beside one that they have open, and Windows locks it."""
    for name in (f"~${path.name}", f".~lock.{path.name}#"):
        if os.path.exists(path.with_name(name)):
            return f"it has left {name}"
    try:
        path.open("rb+").close()
    except PermissionError:
        return "it is locked"
    return ""


def _is_same(path: Path, other: Path) -> bool:
    return path.samefile(other) if path.exists() and other.exists() else path.resolve() == other.resolve()


def check_room(path: Path | None, rows: int) -> None:
    """Refuse a result that is too long for its format."""
    if path and path.suffix.lower() == ".xlsx" and rows > limits.SHEET_ROWS:
        raise InputError(
            f"The result has {rows:,} rows, and an xlsx sheet holds {limits.SHEET_ROWS:,}. "
            "End -o with .csv or .parquet."
        )


def check_replaced(outputs: Mapping[str, Path | None], command: str, source: Table, overwrite: bool) -> None:
    """Refuse to replace anything but an earlier output of its kind, to which nothing was added."""
    for flag, path in outputs.items():
        if not (path and path.exists() and path.stat().st_size):
            continue
        if _is_filled_sheet(path):
            raise InputError(
                f"{flag} {path} would replace a review sheet with verdicts. Choose another name, and pass "
                "that sheet to --reviewed."
            )
        if overwrite:
            continue
        if flag in _STARTS:
            with path.open("rb") as file:
                loss = "" if re.match(_STARTS[flag], file.read(1000)) else f"is not one that {flag} wrote"
        else:
            loss = _loss(path, command if flag == "-o" else flag, source)
        if loss:
            raise InputError(
                f"{flag} {path} would replace a file that {loss}. Choose another name, or pass --overwrite."
            )


def _is_filled_sheet(path: Path) -> bool:
    with suppress(InputError):
        table = open_table(path, Request(["chance", "verdict"]), Notes())
        if table.index.matches("chance"):
            return any(cell for name in table.index.matches("verdict") for _, cell in _cells(table, name))
    return False


def _loss(path: Path, kind: str, source: Table) -> str:
    """What a table holds beyond an earlier result: anything that neither we nor the input can give again."""
    (required, optional), notes, foreign = _RESULTS[kind], Notes(), f"is not a result of {kind}"
    try:
        table = open_table(path, Request(sorted(required)), notes)
    except InputError as error:  # Only select may find nothing.
        return "" if isinstance(error, NoRows) and kind == "select" else foreign
    first, *others = table.columns
    if not required <= set(table.columns) or (
        "score" in required and not {"lift", "predicted"} & set(others)
    ):
        return foreign
    if table.form == "workbook":  # It may have comments and colours too.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            times = book.workbook_properties
            if book.sheet_names != [SHEET] or times.created != times.modified:
                return "is not as it was written"
    if notes.remarks or notes.warnings:
        return "has had rows added"
    for name in (each for each in others if each != "marked_then"):
        if optional and re.fullmatch(r"reason_\d+", name):
            is_added = any(cell and not PHRASE.search(cell) for _, cell in _cells(table, name))
        elif name in required or re.fullmatch(optional, name):
            blocks = (column(block, name) for part in table.parts for _, block in part.blocks([name]))
            is_added = any(NUMBER.read(each, Style()).unreadable.any() for each in blocks)
        elif own := source.index.matches(name) or source.index.matches(name.removesuffix(" (2)")):
            cells = {pair for pair in _cells(table, name, first) if pair[1] and table.form != "workbook"}
            cells.difference_update(_cells(source, own[0], next(iter(source.index.matches(first)), None)))
            is_added = bool(cells)
        else:
            is_added = True
        if is_added:
            return f"has something in {quoted(name)} that {kind} would not write again"
    return ""


def _cells(table: Table, name: str, id_name: str | None = None) -> Iterator[tuple[str, str]]:
    """Each row's id or number, and its cell, as they come back from a text file."""
    for part in table.parts:
        for start, block in part.blocks(list(dict.fromkeys([name, id_name or name]))):
            ids = block[id_name].to_pylist() if id_name else range(start + 1, start + len(block) + 1)
            for pair in zip(ids, block[name].to_pylist(), strict=True):
                key, cell = ("" if each is None else str(each).strip().lstrip("' ") for each in pair)
                yield key, cell
