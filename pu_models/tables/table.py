"""A table as a list of parts, each of which can be read alone, here or on a cluster's worker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import pyarrow as pa

from .messages import InputError, listed, quoted
from .names import NameIndex


def block_rows(columns: int) -> int:
    """How many rows to handle at a time: about a million cells."""
    return min(max(1_000_000 // max(columns, 1), 500), 100_000)


class Part(Protocol):
    """Consecutive rows of a table."""

    @property
    def start(self) -> int:
        """How many of the table's rows come before this part."""

    @property
    def rows(self) -> int:
        """How many rows it has."""

    def blocks(self, columns: Sequence[str]) -> Iterator[tuple[int, pa.Table]]:
        """These columns, a block at a time, each with the number of rows before it."""


@dataclass(frozen=True)
class MemoryPart:
    """Rows that have been read already."""

    start: int
    cells: pa.Table

    @property
    def rows(self) -> int:
        return len(self.cells)

    def blocks(self, columns: Sequence[str]) -> Iterator[tuple[int, pa.Table]]:
        yield self.start, self.cells.select(columns)


@dataclass(frozen=True)
class Request:
    """How to read a file: the user's flags, and the columns by which to know the header."""

    wanted: Sequence[str] = ()
    sep: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None


@dataclass(frozen=True)
class Table:
    """An opened table."""

    name: str
    schema: pa.Schema
    parts: Sequence[Part]
    form: str  # the separator of a text file, "workbook" or "parquet"
    repeated: frozenset[str] = frozenset()  # names that the header has more than once
    hint: str = ""  # flags to try when a column is not found

    @cached_property
    def columns(self) -> list[str]:
        return list(self.schema.names)

    @cached_property
    def index(self) -> NameIndex:
        return NameIndex(self.columns)

    @cached_property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)

    def find(self, wanted: str, purpose: str) -> str:
        """The one column called ``wanted``; ``purpose`` says who asks, as in ``--label``."""
        found = self.index.matches(wanted)
        if not found:
            advice = f"{self.index.advice(wanted)} {self.hint}".strip()
            raise InputError(f"{self.name} has no column {quoted(wanted)} for {purpose}. {advice}")
        if len(found) > 1:
            raise InputError(
                f"In {self.name}, {quoted(wanted)} for {purpose} could be any of "
                f"{listed(map(quoted, found))}. Spell it exactly as the header does."
            )
        return found[0]

    def find_single(self, wanted: str, purpose: str) -> str:
        """Like ``find``, for a column whose name must not stand twice in the header."""
        name = self.find(wanted, purpose)
        if name in self.repeated:
            raise InputError(
                f"{self.name} has more than one column {quoted(name)} for {purpose}. Rename all but one."
            )
        return name
