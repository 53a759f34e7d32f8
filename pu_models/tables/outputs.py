"""Checks before any work: no output may destroy an input, another output, or a file of another kind."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from . import limits
from .messages import InputError
from .reading.parquet import is_parquet
from .writing import SEPARATORS, SHEET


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
        kind = path.suffix.lower() if flag == "-o" else flag
        if kind not in _KINDS:
            raise InputError(f"-o {path} names no format. End it with .csv, .tsv, .parquet or .xlsx.")
        noun, is_such = _KINDS[kind]
        if path.exists() and path.stat().st_size and not is_such(path):
            raise InputError(
                f"{flag} {path} would replace a file that is not {noun}. Choose another name, or delete it."
            )
        taken[path] = f"the file for {flag}"


def _is_same(path: Path, other: Path) -> bool:
    return path.samefile(other) if path.exists() and other.exists() else path.resolve() == other.resolve()


def check_room(path: Path | None, rows: int) -> None:
    """Refuse a result that is too long for its format."""
    if path and path.suffix.lower() == ".xlsx" and rows > limits.SHEET_ROWS:
        raise InputError(
            f"The result has {rows:,} rows, and an xlsx sheet holds {limits.SHEET_ROWS:,}. "
            "End -o with .csv or .parquet."
        )


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1000)


def _is_page(path: Path) -> bool:
    return bool(re.match(rb"\W*<(!doctype html|html)", _head(path), re.IGNORECASE))


def _is_text(path: Path) -> bool:
    return not re.search(rb"^%PDF|[\0-\x08]", _head(path)) and not _is_page(path)


def _is_model(path: Path) -> bool:
    """By its first member, so that a model which was cut short may be saved anew."""
    return bool(re.match(rb"(?s)PK\x03\x04.{26}model\.json", _head(path)))


def _is_result_workbook(path: Path) -> bool:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            return book.sheet_names == [SHEET]
    except CalamineError:
        return False


_KINDS: dict[str, tuple[str, Callable[[Path], bool]]] = {
    "--save": ("a saved model", _is_model),
    "--report": ("a web page", _is_page),
    ".parquet": ("Parquet", is_parquet),
    ".xlsx": (f"a workbook of the one sheet {SHEET!r}", _is_result_workbook),
    **dict.fromkeys(SEPARATORS, ("a table in text", _is_text)),
}
