"""CSV and its relatives."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ..messages import InputError, Notes
from ..table import Request, Table
from .encoding import find_encoding
from .layout import HEAD, Row, build_table, find_header, no_header

_SEPARATORS = ",;\t|"
_MARKUP = re.compile(r'\s*(<(!doctype|html|head|meta|table|\?xml)\b|\[?\s*\{\s*")', re.IGNORECASE)
_LONGEST_CELL = 1 << 24  # characters


def read_delimited(data: bytes, name: str, request: Request, notes: Notes) -> Table:
    """The table in a text file's bytes, every cell as it was written."""
    encoding = find_encoding(data, request.encoding, name, notes)
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))

    def lines() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(data), encoding, newline="")

    if _MARKUP.match(lines().read(200)):
        raise InputError(f"{name} holds HTML, XML or JSON. Save it as CSV, Parquet or xlsx.")
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines().readline(20), re.IGNORECASE)
    candidates = []
    for separator in request.sep or (declared[1] if declared else _SEPARATORS):
        head: list[Row] = []
        # Quotes that are sound under the right separator can look broken under a wrong one.
        with suppress(InputError):
            head.extend(islice(_rows(lines(), separator, name), HEAD + (request.header_row or 0)))
        if header := find_header(head, request):
            candidates.append((header, separator))
    if not candidates:
        next(_rows(lines(), request.sep or ",", name), None)  # raises if a quote is why nothing was found
        raise no_header(name, request)
    header, separator = max(candidates, key=lambda each: (each[0].found, each[0].width, -each[0].line))
    return build_table(_rows(lines(), separator, name), header.line, name, separator, notes)


def _rows(lines: Iterator[str], separator: str, name: str) -> Iterator[Row]:
    last_line = ""

    def remembered() -> Iterator[str]:
        nonlocal last_line
        for last_line in lines:  # noqa: UP028 (the loop's variable is the point)
            yield last_line

    # A lenient reader would let one stray quote swallow the rows after it.
    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if reader.line_num > line or last_line.count('"') % 2 or len(last_line) > _LONGEST_CELL:
                raise InputError(
                    f"A quote that opens on line {line:,} of {name} is not closed where its cell ends "
                    f'({error}). Close it, and write a quote inside a cell as "".'
                ) from error
            # Text after a closing quote, as in "Big" Joe, harms no other cell.
            # Databases write such a quote as \".
            mended = re.sub(r'\\(["\\])', lambda escape: escape[1].replace('"', '""'), last_line)
            text = mended if '\\"' in last_line else last_line
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        if "".join(cells).strip(" \t\xa0\x1a\x00"):
            yield Row(line, cells)
