"""CSV and its relatives."""

import csv
import io
import locale
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain, islice

import chardet

from ..messages import InputError, Notes, quoted
from ..table import Request, Table
from .layout import HEAD, Row, build_table, find_header, has_same_shape, no_header
from .lines import Lines

_SEPARATORS = ",;\t| "
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS += ["cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"]
_ENCODINGS += [
    "cp932",
    "gb18030",
    "cp949",
    "big5hkscs",
    *{locale.getencoding()} & {"cp874", "cp1257", "cp1258"},
]
_FOREIGN_CELL = re.compile(rb"(?:^|[,;\t|\r])[^,;\t|\r\0\x80-\xff]*+[\0\x80-\xff][^,;\t|\r]*")
_FOREIGN_WORD = re.compile(rb"\0|[\x80-\xff]{2}|[A-Za-z][\x81-\xff]|[\x81-\xff][A-Za-z]")
_MARKUP = re.compile(r'\s*(<(!doctype|html|head|meta|table|\?xml)\b|\[?\s*\{\s*")', re.IGNORECASE)
_VISIBLE = re.compile(r"[^\s\x00\x1a]")
_LONGEST_CELL = 1 << 24  # characters


def read_delimited(data: bytes, name: str, request: Request, notes: Notes) -> Table:
    """The table in a text file's bytes, every cell as it was written."""
    # The detector knows languages, so it sees only foreign words: digits, English and £ would drown them.
    lines = (line for line in io.BytesIO(data) if not line.isascii() or 0 in line)
    foreign = [cell[0] for cell in islice(chain.from_iterable(map(_FOREIGN_CELL.finditer, lines)), 5000)]
    words = b"".join(filter(_FOREIGN_WORD.search, foreign))
    found = chardet.detect(
        words, include_encodings=_ENCODINGS, empty_input_encoding="cp1252", compat_names=False
    )
    encoding = request.encoding or found["encoding"] or "utf-8"
    try:
        with ExitStack() as stack:
            stack.callback(csv.field_size_limit, csv.field_size_limit(_LONGEST_CELL))  # It is the process's.
            table = _read_text(data, encoding, name, request, notes)
    except UnicodeError as error:
        raise InputError(
            f"{name} is not a table, or is not {encoding} text. Give a CSV, TSV, Parquet or xlsx file, or "
            "name its encoding with --encoding (such as cp1252)."
        ) from error
    if foreign and not request.encoding and not encoding.startswith("utf"):
        example = foreign[0].decode(encoding, "replace").strip(',;|" \t\r\n')
        notes.warnings.append(
            f"{name} is not UTF-8 and was read as {encoding}, which gives {quoted(example)}. "
            "If that looks wrong, pass --encoding."
        )
    return table


def _read_text(data: bytes, encoding: str, name: str, request: Request, notes: Notes) -> Table:
    def lines() -> io.TextIOWrapper:
        text = io.TextIOWrapper(io.BytesIO(data), encoding, newline="")
        if text.read(1) != "\ufeff":  # a byte-order mark
            text.seek(0)
        return text

    if _MARKUP.match(lines().read(200)):
        raise InputError(f"{name} holds HTML, XML or JSON. Save it as CSV, Parquet or xlsx.")
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines().readline(20), re.IGNORECASE)
    candidates = []
    for separator in request.sep or (declared[1] if declared else _SEPARATORS):
        head: list[Row] = []
        # Quotes that are sound under the right separator can look broken under a wrong one.
        with suppress(InputError):
            head.extend(islice(_rows(Lines(lines(), separator), name), HEAD + (request.header_row or 0)))
        if (header := find_header(head, request)) and (header.found or separator != " " or request.sep):
            candidates.append((header, separator))
    if not candidates:
        # This raises if a quote is why nothing was found.
        next(_rows(Lines(lines(), request.sep or ","), name), None)
        raise no_header(name, request)
    # Any title has spaces, so they separate cells only if nothing else finds the wanted columns.
    header, separator = max(
        candidates, key=lambda each: (each[0].found, each[1] != " ", each[0].width, -each[0].line)
    )
    body = Lines(lines(), separator)
    return build_table(_rows(body, name), header.line, name, separator, notes, body.plain_block)


def _rows(lines: Lines, name: str) -> Iterator[Row]:
    separator = lines.separator
    # A lenient reader would let one stray quote swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        line = lines.count + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if lines.count > line or lines.last.count('"') % 2 or len(lines.last) > _LONGEST_CELL:
                raise InputError(
                    f"A quote that opens on line {line:,} of {name} is not closed where its cell ends "
                    f'({error}). Close it, and write a quote inside a cell as "".'
                ) from error
            # Text after a closing quote, as in "Big" Joe, harms no other cell.
            # Databases write such a quote as \".
            mended = re.sub(r'\\(["\\])', lambda escape: escape[1].replace('"', '""'), lines.last)
            text = mended if '\\"' in lines.last else lines.last
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        if lines.count > line and _holds_rows(cells, separator):
            raise InputError(
                f"A quote on line {line:,} of {name} and one on line {lines.count:,} make one cell "
                "of the rows between them. "
                'Remove them, or put quotes round each cell and write its own quote as "".'
            )
        if any(map(_VISIBLE.search, cells)):
            yield Row(line, cells, lines.last.startswith('"'))


def _holds_rows(cells: list[str], separator: str) -> bool:
    """Whether the lines of a record would be rows of one table, had its quotes been ordinary characters."""
    whole = separator.join(
        cell if "\n" in cell or "\r" in cell else cell.replace(separator, "") for cell in cells
    )
    first, *rest = [line.split(separator) for line in whole.splitlines() if line.strip()] or [[]]
    return 2 * sum(has_same_shape(first, row) for row in rest) > len(rest)
