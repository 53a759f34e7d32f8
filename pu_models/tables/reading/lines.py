"""A text file's lines: one by one for the careful reader, or many at once for Arrow's if they are plain."""

from collections.abc import Iterator, Sequence
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ..table import block_rows
from .layout import BATCH, SUBTOTAL_WORDS

_USUAL_CELL = 8  # characters


class Lines:
    """``count`` lines have been taken, and ``last`` is the latest of those that were taken alone."""

    def __init__(self, text: TextIO, separator: str) -> None:
        self.separator, self.count, self.last = separator, 0, ""
        self._text = text

    def __iter__(self) -> Iterator[str]:
        while line := self._text.readline():
            self.count, self.last = self.count + 1, line
            yield line

    def plain_block(self, header: Sequence[str]) -> list[pa.ChunkedArray] | None:
        """The columns of the next lines, if each is a whole row of data, and a batch of such follows."""
        text, start = self._text, self._text.tell()
        block = text.read(_USUAL_CELL * len(header) * block_rows(len(header))) + text.readline()
        end, after = text.tell(), [text.readline() for _ in range(BATCH)]
        columns = self._columns(block, header) if self._are_plain([block, *after]) else None
        text.seek(end if columns else start)
        self.count += len(columns[0]) if columns else 0
        return columns

    def _are_plain(self, pieces: list[str]) -> bool:
        """Whether quotes stand only round whole cells, no cell is indented, and no row is blank or a sum."""
        texts, separator = pa.array(pieces), rf"\x{{{ord(self.separator):x}}}"
        cell = rf'("([^"\r\n]|"")*"|[^" \r\n\x{{feff}}{separator}][^"\r\n{separator}]*)?'
        rows, odd = rf"^({cell}({separator}{cell})*\r?\n)+$", rf"(?im)^[^\pL\pN]*\n|{SUBTOTAL_WORDS}"
        return (
            self.separator != " "
            and pc.all(pc.match_substring_regex(texts, rows)).as_py()
            and not pc.any(pc.match_substring_regex(texts, odd)).as_py()
        )

    def _columns(self, block: str, header: Sequence[str]) -> list[pa.ChunkedArray] | None:
        """None if a row has another length, or may repeat the header."""
        names, data = list(map(str, range(len(header)))), block.encode()
        try:
            columns: list[pa.ChunkedArray] = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
                csv.ParseOptions(delimiter=self.separator),
                csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ).columns
        except ValueError:
            return None
        name, cells = max(zip(header, columns, strict=True), key=lambda each: len(each[0]))
        return None if pc.any(pc.equal(cells, name)).as_py() else columns
