"""Finding the table among a file's rows: its header, and what above and below it is not data."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import limits
from ..messages import InputError, NoRows, Notes, counted, quoted
from ..names import distinct, key, tidy
from ..table import MemoryPart, Request, Table, block_rows

HEAD = 60  # the header is sought among this many rows
# Rows that are held as Python's objects at a time. So few stay in the cache, and wake no garbage collector.
BATCH = 250
_NUMBER = re.compile(r"\W*\d[\d\s.,'’]*(e[+-]?\d+)?\W*", re.IGNORECASE)
_NO_VALUE = re.compile(r"\W*(na|n/a|nan|null|none|nil|missing|[#=].*)?\W*", re.IGNORECASE)
_TOTAL = re.compile(r"((grand |sub)?totals?|totale|totaal|sum|summe|gesamt\w*|合计|合計|итого)\W*")
SUBTOTAL_WORDS = "total|summe|ergebnis"
_SUBTOTAL = re.compile(rf"(.* )?(sub-?|zwischen|teil)?({SUBTOTAL_WORDS})\W*|(sub-?)?total .*")

# Given the header's cells, the columns of a block of further rows, or None if they need a closer look.
Shortcut = Callable[[Sequence[str]], list[pa.ChunkedArray] | None]


class Row(NamedTuple):
    """The cells of a row that is not blank, and its line in the file, counted from 1."""

    line: int
    cells: list[str]
    opens_with_quote: bool = False


class Header(NamedTuple):
    """A candidate for the header; of two, the greater is the likelier."""

    found: int  # how many of the wanted columns it has
    width: int
    line: int


def find_header(rows: Iterable[Row], request: Request) -> Header | None:
    """The row that has the wanted names or, failing that, the first that is no title."""
    wanted = {key(name) for name in request.wanted}
    if request.header_row:
        row = next((row for row in rows if row.line >= request.header_row), None)
        return _as_header(row, wanted) if row and row.line == request.header_row else None
    head = {tuple(row.cells): row for row in reversed(list(islice(rows, HEAD)))}  # a header may be repeated
    candidates = [(_as_header(row, wanted), row) for row in sorted(head.values())]
    rivals = Counter(candidate.found for candidate, _ in candidates)
    best, widest, longest = None, 0, 0
    for candidate, row in candidates:
        length = max((place for place, cell in enumerate(row.cells, 1) if cell.strip()), default=0)
        if best is None:
            best = candidate if candidate.width else None
        elif candidate[:2] > best[:2]:
            # No one sign will do. A row of data is wider than a header with a blank name, a header may
            # have years for names, and a column "fraud" may have the value "fraud".
            has_more = candidate.found > best.found
            signs = [
                candidate.width > widest,
                candidate.width > 2 * best.width,
                not any(map(_NUMBER.fullmatch, row.cells)),
                has_more and rivals[candidate.found] == 1,
            ]
            if sum(signs) >= 2 or (has_more and length > longest):
                best = candidate
        widest, longest = max(widest, candidate.width), max(longest, length)
    return best


def _as_header(row: Row, wanted: set[str]) -> Header:
    names = {key(cell) for cell in row.cells} - {""}
    return Header(len(wanted & names), len(names), row.line)


def no_header(name: str, request: Request) -> InputError:
    """The refusal for a file in which ``find_header`` found nothing."""
    if request.header_row:
        return InputError(
            f"Row {request.header_row} of {name} is blank. Check --header-row; it counts from 1."
        )
    return InputError(f"{name} is empty. Export it again.")


def build_table(
    rows: Iterator[Row], line: int, name: str, form: str, notes: Notes, shortcut: Shortcut | None = None
) -> Table:
    """The table whose header is on ``line``."""
    above = 0
    while (header := next(rows)).line < line:
        above += 1
    if above:
        notes.remarks.append(f"The header is row {line}; skipped {counted(above, 'row')} above it.")
    limits.check_columns(len(header.cells), limits.COLUMNS, name)
    first_rows = list(islice(rows, HEAD))
    rows = chain(first_rows, rows)
    if _has_row_names(header, first_rows, form):
        notes.warnings.append(
            "The header is one cell short, so each row's first cell was taken for its name, 'column 1'."
        )
        header = Row(line, ["", *header.cells])
    written = [tidy(cell) for cell in header.cells]
    names = distinct([cell or f"column {place}" for place, cell in enumerate(written, 1)])
    blocks = list(_Body(header, names, name, notes).blocks(rows, shortcut))
    if not blocks:
        raise NoRows(f"{name} has a header (row {line}) but no rows of data below it. Export it again.")
    kept = [each for each, cell in zip(names, written, strict=True) if cell or _has_text(blocks, each)]
    starts = np.cumsum([0, *map(len, blocks)])[:-1].tolist()
    parts = [MemoryPart(start, block.select(kept)) for start, block in zip(starts, blocks, strict=True)]
    repeated = frozenset(cell for cell, count in Counter(written).items() if cell and count > 1)
    flags = "--header-row or --sheet" if form == "workbook" else "--header-row, --sep or --encoding"
    return Table(name, parts[0].cells.schema, parts, form, repeated, f"If they look wrong, pass {flags}.")


def has_same_shape(row: Sequence[str], other: Sequence[str]) -> bool:
    """Whether two lines are as alike as rows of one table, which lines of prose or of an address are not."""
    if len(row) != len(other) or len(row) < 2:
        return False
    below_numbers = [cell for above, cell in zip(row, other, strict=True) if _NUMBER.fullmatch(above)]
    return 2 * sum(map(_is_word, below_numbers)) < len(below_numbers) or len(row) > 4


def _has_row_names(header: Row, rows: Sequence[Row], form: str) -> bool:
    """R's write.table begins each row with its name, and has no cell for that in the header."""
    return (
        all(len(row.cells) == len(header.cells) + 1 for row in rows)
        # Between commas, an extra cell may as well come of an unquoted comma, unless text is quoted.
        and (form != "," or all(row.opens_with_quote for row in rows))
        and any(row.cells[-1].strip() for row in rows)
        and len({row.cells[0] for row in rows}) == len(rows) > 2
    )


def _has_text(blocks: Sequence[pa.Table], column: str) -> bool:
    return any(pc.any(pc.match_substring_regex(block[column], r"\S")).as_py() for block in blocks)


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row.cells if cell.strip()]


def _is_word(cell: str) -> bool:
    return not (_NUMBER.fullmatch(cell) or _NO_VALUE.fullmatch(cell))


class _Body:
    """Turns the rows below a header into blocks of columns."""

    def __init__(self, header: Row, names: list[str], file: str, notes: Notes) -> None:
        self.header, self.names, self.file, self.notes = header, names, file, notes
        self.numeric: list[int] = []  # the places of the columns whose first rows hold numbers
        self.worded: list[int] = []  # and of those whose first rows nearly all hold text
        self.usual_length = len(names)
        self.subtotals: list[int] = []  # lines
        self.uneven: list[int] = []  # lines
        self.repeats = 0

    def blocks(self, rows: Iterator[Row], shortcut: Shortcut | None) -> Iterator[pa.Table]:
        pending = list(islice(rows, HEAD))
        if not pending:
            return
        self._study(pending[1:21])
        if self._is_units(pending[0]):
            self.notes.warnings.append(f"Skipped line {pending.pop(0).line}, which holds units, not data.")
        size, batches = block_rows(len(self.names)), []
        while more := list(islice(rows, BATCH)):
            pending += more
            batches.append(self._cells(pending[:-BATCH]))
            del pending[:-BATCH]
            if len(batches) * BATCH < size:
                continue
            line, plain = more[-1].line, shortcut and shortcut(self.header.cells)
            if plain:  # More rows follow, so the pending ones are no notes.
                batches.append(self._cells(pending))
                pending = []
            yield self._block(batches)
            batches = []
            self.notes.progress("Reading lines", line, 0)
            while shortcut and plain:
                yield self._table(plain)
                self.notes.progress("Reading lines", line := line + len(plain[0]), 0)
                plain = shortcut(self.header.cells)
        self._drop_notes(pending)
        self._drop_totals(pending)
        if len(last := self._block([*batches, self._cells(pending)])):
            yield last
        self._own_up()

    def _study(self, rows: list[Row]) -> None:
        if not rows:
            return
        self.usual_length = max(len(self.names), Counter(len(row.cells) for row in rows).most_common(1)[0][0])
        for place in range(min(len(self.names), 200)):
            cells = [row.cells[place] for row in rows if place < len(row.cells)]
            numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
            if numbers > 4 * sum(map(_is_word, cells)):
                self.numeric.append(place)
            elif sum(map(_is_word, cells)) >= 0.8 * len(rows):
                self.worded.append(place)

    def _over_numbers(self, row: Row) -> list[str]:
        return [row.cells[place].strip() for place in self.numeric if place < len(row.cells)]

    def _is_units(self, row: Row) -> bool:
        cells = self._over_numbers(row)
        if len(cells) < 2 or any(_NUMBER.fullmatch(cell) for cell in cells):
            return False
        only_signs = all(re.fullmatch(r"[-–%$€£()\[\]]+", cell) for cell in _filled(row))
        return only_signs or sum(map(_is_word, cells)) >= max(2, len(cells) / 3)

    def _drop_notes(self, rows: list[Row]) -> None:
        """Lone cells at the end, set off by a blank row or written without separators."""
        first = len(rows)
        while len(self.names) > 2 and first > 1 and len(_filled(rows[first - 1])) == 1:
            first -= 1
        for place in range(first, len(rows)):
            row = rows[place]
            set_off = row.line > rows[place - 1].line + 1 and _is_word(_filled(row)[0])
            if set_off or len(row.cells) == 1:
                self.notes.warnings.append(
                    f"Skipped {counted(len(rows) - place, 'line')} of notes below the table, from line "
                    f"{row.line:,}: {quoted(_filled(row)[0])}."
                )
                del rows[place:]
                return

    def _drop_totals(self, rows: list[Row]) -> None:
        first, *rest = _filled(rows[-1])
        is_category = any(first in row.cells for row in rows[:-1])
        if _TOTAL.fullmatch(first.casefold()) and not is_category and not any(map(_is_word, rest)):
            self.notes.warnings.append(
                f"Skipped line {rows.pop().line:,}, a row of totals ({quoted(first)})."
            )

    def _is_subtotal(self, row: Row) -> bool:
        """A name like "North Total" beside numbers alone, where rows of data have more text."""
        if not _SUBTOTAL.fullmatch(next(filter(None, map(str.strip, row.cells))).casefold()):
            return False
        _, *rest = _filled(row)
        lacks_text = not all(row.cells[place] for place in self.worded if place < len(row.cells))
        return bool(rest and lacks_text and not any(map(_is_word, rest)))

    def _cells(self, rows: list[Row]) -> pa.Array:
        """Those of the rows that hold data, one row after another."""
        width = len(self.names)
        data = [row for row in rows if row.cells != self.header.cells]
        self.repeats += len(rows) - len(data)
        if subtotals := {row.line for row in data if self._is_subtotal(row)}:
            self.subtotals += sorted(subtotals)
            data = [row for row in data if row.line not in subtotals]
        even = (row.cells if len(row.cells) == width else self._evened(row) for row in data)
        return pa.array(list(chain.from_iterable(even)), pa.string())

    def _block(self, batches: list[pa.Array]) -> pa.Table:
        cells, width = pa.concat_arrays(batches), len(self.names)
        firsts = np.arange(0, len(cells), width)
        return self._table([cells.take(firsts + place) for place in range(width)])

    def _table(self, columns: list[pa.Array]) -> pa.Table:
        for place, name in enumerate(self.header.cells):
            if name.endswith(" "):  # the column is padded, and the spaces are no part of an id
                columns[place] = pc.utf8_rtrim(columns[place], " ")
        return pa.table(columns, names=self.names)

    def _evened(self, row: Row) -> list[str]:
        """A row of the wrong length, if only blank cells at its end are missing or extra."""
        width, unusual = len(self.names), len(row.cells) != self.usual_length
        if "".join(row.cells[width:]).strip() or (unusual and any(map(_is_word, self._over_numbers(row)))):
            raise InputError(
                f"Line {row.line:,} of {self.file} has {counted(len(row.cells), 'cell')}, but the header "
                f"(row {self.header.line}) has {width}. Put quotes round any text or number that holds the "
                "separator, or pass --sep or --header-row."
            )
        if unusual:
            self.uneven.append(row.line)
        return row.cells[:width] + [""] * (width - len(row.cells))

    def _own_up(self) -> None:
        if self.repeats:
            self.notes.remarks.append(f"Skipped {counted(self.repeats, 'repeat')} of the header.")
        if self.subtotals:
            self.notes.warnings.append(
                f"Skipped {counted(len(self.subtotals), 'subtotal')}, first line {self.subtotals[0]:,}."
            )
        if self.uneven:
            self.notes.warnings.append(
                f"{counted(len(self.uneven), 'row')} had more or fewer cells than the header, first line "
                f"{self.uneven[0]:,}. The cells were matched from the left, and the rest count as blank."
            )
