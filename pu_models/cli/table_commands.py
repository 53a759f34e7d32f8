"""The flags of ``rank``, ``predict`` and ``select``. The work is imported only when a command runs."""

import argparse
import importlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

_FILE = "a CSV, TSV, Parquet or xlsx file (text may be gzipped), a folder of Parquet files, or - for a pipe"
_POSITIVE = "the value that marks a positive (default: 1, yes, true, x and the like)"
_SEPARATORS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "pipe": "|"}


def register(commands: Any) -> None:
    """Add the three commands to the result of ``ArgumentParser.add_subparsers``."""
    _add_rank(commands)
    _add_predict(commands)
    _add_select(commands)


def _add_rank(commands: Any) -> None:
    parser = _command(commands, "rank", "rank a table's unmarked rows by how likely each is a positive")
    parser.add_argument("file", metavar="FILE", type=Path, help=_FILE)
    parser.add_argument(
        "--label", metavar="COL", required=True, help="the column that marks the known positives"
    )
    _add_repeated(parser, "--positive", "VALUE", _POSITIVE)
    parser.add_argument(
        "--prior",
        metavar="P",
        type=_prior,
        help="the share of positives among the unmarked rows, such as 0.2; or auto, to estimate it from "
        "the marks alone, which may be far off",
    )
    parser.add_argument(
        "--review-sheet",
        metavar="SHEET",
        type=Path,
        help="write a random sample of rows to check, for a count",
    )
    parser.add_argument(
        "--review-size", metavar="N", type=_whole_number(1), default=200, help="its rows (default: 200)"
    )
    _add_repeated(
        parser,
        "--reviewed",
        "SHEET",
        "a filled sheet, a ranked list with a column verdict, or a column of FILE",
    )
    parser.add_argument(
        "--group", metavar="COL", help="rows that share it stay in one fold (default: a repeated --id)"
    )
    _add_result_choices(parser)
    parser.add_argument(
        "--seed",
        metavar="N",
        type=_whole_number(0),
        default=0,
        help="fixes the folds and samples (default: 0)",
    )
    _add_id_and_output(parser)
    parser.add_argument("--save", metavar="MODEL", type=Path, help="save the model, for predict")
    parser.add_argument("--report", metavar="HTML", type=Path, help="write a report as one web page")
    _add_scheduler(parser)
    _add_column_choices(parser)
    _add_shared(parser)


def _add_predict(commands: Any) -> None:
    parser = _command(commands, "predict", "score new rows, in their order, with a saved model")
    parser.add_argument(
        "model", metavar="MODEL", type=Path, help="a file from rank --save, or from save in Python"
    )
    parser.add_argument("file", metavar="FILE", type=Path, help=_FILE)
    _add_repeated(parser, "--accept", "COL", "score although this column has changed grossly since the fit")
    _add_result_choices(parser)
    _add_id_and_output(parser)
    _add_scheduler(parser)
    _add_shared(parser)


def _add_select(commands: Any) -> None:
    parser = _command(commands, "select", "select the columns that explain a target, by the P-SVM")
    parser.add_argument("file", metavar="FILE", type=Path, help=_FILE)
    parser.add_argument(
        "--target", metavar="COL", required=True, help="the column to explain: numbers or classes"
    )
    _add_repeated(parser, "--positive", "VALUE", _POSITIVE)
    parser.add_argument(
        "--n-features",
        metavar="K",
        type=_whole_number(1),
        help="how many to select (default: those that do better than noise)",
    )
    _add_id_and_output(parser)
    _add_column_choices(parser)
    _add_shared(parser)


def _command(commands: Any, name: str, job: str) -> argparse.ArgumentParser:
    def run(arguments: argparse.Namespace) -> int:
        importlib.import_module(f".{name}", __package__).run(arguments)
        return 0

    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=job, description=f"{job[0].upper()}{job[1:]}."
    )
    parser.set_defaults(run=run, types=[], keep=[], show=[])
    return parser


def _add_repeated(parser: argparse.ArgumentParser, flag: str, value: str, job: str, **more: Any) -> None:
    parser.add_argument(
        flag, metavar=value, action="append", default=[], help=f"{job}; may be repeated", **more
    )


def _add_id_and_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--id",
        metavar="COL",
        help="the column that names the rows; it is not learnt from (default: number the rows from 1)",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        type=lambda text: None if text == "-" else Path(text),
        help="a .csv, .tsv, .parquet or .xlsx file for the result (default: CSV on standard output)",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a file that is more than an earlier result"
    )


def _add_result_choices(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--reasons",
        metavar="N",
        type=_whole_number(0, 100),
        default=0,
        help="add the N columns that raise each row's score most, as reason_1 and so on",
    )
    parser.add_argument(
        "--show",
        metavar="COL",
        action="extend",
        nargs="+",
        default=[],
        help="copy these columns to the result",
    )
    parser.add_argument("--top", metavar="N", type=_whole_number(1), help="write only the best N, best first")


def _add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="read and score Parquet on this Dask cluster")


def _add_column_choices(parser: argparse.ArgumentParser) -> None:
    job = "take a column as a number, date or category, whatever it looks like"
    _add_repeated(parser, "--type", "COL=TYPE", job, dest="types", type=_typed_column)
    _add_repeated(parser, "--keep", "COL", "use a column although it gives the label away")


def _add_shared(parser: argparse.ArgumentParser) -> None:
    _add_repeated(parser, "--drop", "COL", "leave a column out")
    parser.add_argument(
        "--solver", metavar="NAME", default="auto", help="the backend for fitting (default: auto)"
    )
    parser.add_argument(
        "--verbatim", action="store_true", help="in CSV, put no apostrophe before text like =A1"
    )
    form = parser.add_argument_group("the file's form", "Each is found from the file unless given.")
    form.add_argument("--sep", metavar="CHAR", type=_separator, help="the separator, such as ';' or tab")
    form.add_argument("--decimal", metavar="MARK", choices=[".", ","], help="the decimal mark: . or ,")
    form.add_argument(
        "--date-order", choices=["dmy", "mdy"], help="whether 01/02/2024 has the day or the month first"
    )
    form.add_argument(
        "--zone",
        metavar="OFFSET",
        type=_offset,
        default="",
        help="that of times whose zone is missing or unclear, as in --zone +05:30 or --zone=-04:00",
    )
    form.add_argument("--encoding", metavar="NAME", type=_encoding, help="such as utf-8, cp1252 or utf-16")
    form.add_argument("--sheet", metavar="NAME", help="a workbook's sheet, by name or by number from 1")
    form.add_argument(
        "--header-row", metavar="N", type=_whole_number(1), help="the row of column names, from 1"
    )


def _prior(text: str) -> float | str:
    if text.lower() == "auto":
        return "auto"
    try:
        prior = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        prior = 0
    if not 0 < prior < 1:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a share between 0 and 1, such as 0.2 or 20%, nor auto"
        )
    return prior


def _typed_column(text: str) -> tuple[str, str]:
    name, _, kind = text.rpartition("=")
    if not name or kind.strip().lower() not in ("number", "date", "category"):
        raise argparse.ArgumentTypeError(f"{text!r} is not COL=number, COL=date or COL=category")
    return name, kind.strip().lower()


def _whole_number(least: int, most: int = 2**32 - 1) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return whole_number


def _offset(text: str) -> str:
    if text and not re.fullmatch(r"[+-](0?\d|1[0-4])(:?[0-5]\d)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not an offset from UTC, such as +05:30")
    return text


def _separator(text: str) -> str:
    separator = _SEPARATORS.get(text.lower(), text)
    if len(separator) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} cannot separate cells; give one character, or tab")
    return separator


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except (LookupError, UnicodeError):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not an encoding; try utf-8, cp1252 or utf-16"
        ) from None
    return text
