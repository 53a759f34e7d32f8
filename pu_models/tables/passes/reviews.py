"""The review sheet on its way out, and verdicts on their way back to the table's rows."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..columns.cells import Floats, Indices, Mask, as_mask, as_text, column, is_plain, printable
from ..columns.labels import Labels, Review, read_verdicts
from ..columns.numbers import NUMBER
from ..columns.style import Style
from ..messages import InputError, Notes, counted, quoted
from ..names import beside
from ..reading.opening import open_table
from ..table import Part, Request, Table
from .sampling import fetch
from .workers import Workers

_OURS = ["row", "marked_then", "chance", "verdict"]
_COMPARED_COLUMNS = 50
_WHOLE = 0.8  # of the rows that were read have a verdict; the others were unclear


def review_sheet(
    table: Table, id_name: str | None, labels: Labels, rows: Indices, chances: Floats, workers: Workers
) -> pa.Table:
    """The rows in a random order, so that those before any stopping point are a random sample too."""
    order = np.random.default_rng(0).permutation(len(rows))
    plain = [each.name for each in table.schema if is_plain(each.type) and each.name != labels.column]
    own = list(dict.fromkeys([*filter(None, [id_name]), *plain]))
    cells = fetch(table, own, rows[order], workers)
    columns = dict(zip(beside(_OURS, own), (printable(column(cells, name)) for name in own), strict=True))
    first = list(columns)[:1] if id_name else ["row"]
    columns["row"] = rows[order] + 1
    columns["marked_then"] = [f"{sum(labels.mark_counts.values())} of {table.rows}"] * len(rows)
    columns["chance"] = [float(f"{each:.5g}") for each in chances[order]]
    return pa.table(dict.fromkeys(first) | columns | {"verdict": pa.nulls(len(rows), pa.string())})


def with_reviews(
    labels: Labels,
    table: Table,
    id_name: str | None,
    files: Sequence[Path],
    columns: Sequence[str],
    workers: Workers,
) -> Labels:
    """The labels, with the verdicts in some files and in some of the table's own columns."""
    rounds = [_from_file(path, table, id_name, labels, workers) for path in files]
    rounds += [_from_column(name, table, labels, workers) for name in columns]
    # Each sheet alone stands for all the rows that are left, so it gets a say by its size.
    sizes = np.array([np.isfinite(each.chances).sum() for each in rounds])
    shares = sizes / max(sizes.sum(), 1)
    says = np.repeat(shares, [len(each.rows) for each in rounds])
    rows, verdicts, chances = (np.concatenate([each[part] for each in rounds]) for part in range(3))
    order = np.lexsort((chances, rows))  # Of a row's repeats, one with a chance comes first.
    rows, verdicts, chances = rows[order], verdicts[order], 1 / (1 + says * (1 / chances - 1))[order]
    is_first = np.diff(rows, prepend=-1) > 0
    if (both := ~is_first & (verdicts != np.roll(verdicts, 1))).any():
        raise InputError(
            f"Data row {rows[both][0] + 1:,} of {table.name} is both confirmed and rejected. Correct one."
        )
    rows, verdicts, chances = rows[is_first], verdicts[is_first], chances[is_first]
    marked = labels.marks(column(fetch(table, [labels.column], rows, workers), labels.column))
    if (both := marked & (verdicts == 0)).any():
        raise InputError(
            f"Data row {rows[both][0] + 1:,} is marked in {quoted(labels.column)}, but rejected in "
            f"{', '.join(map(quoted, map(str, [*files, *columns])))}. Correct one, and leave unchecked rows "
            "blank."
        )
    others = shares @ np.maximum([each.others_marked - marked.sum() for each in rounds], 0)
    return replace(labels, review=Review(rows, verdicts, chances, int(marked.sum()), float(others)))


def _from_column(name: str, table: Table, labels: Labels, workers: Workers) -> Review:
    """A marked row that it confirms may have been marked first, and stays so."""
    found = workers.map("Reading verdicts", partial(_verdicts_in, name, labels), table.parts)
    rows, verdicts, marked = np.concatenate([block for blocks in found for block in blocks], axis=1)
    is_news = marked * verdicts == 0
    if verdicts.any() and not verdicts[is_news].any():
        raise InputError(
            f"Every row that {quoted(name)} confirms is also marked in {quoted(labels.column)}. The count "
            "needs the marks as they were before the review, or a --review-sheet."
        )
    if not len(rows):
        raise InputError(
            f"No unmarked row has a verdict in {quoted(name)}. Enter some, or leave out --reviewed."
        )
    return Review(rows[is_news].astype(np.int64), verdicts[is_news], np.full(is_news.sum(), np.nan))


def _verdicts_in(name: str, labels: Labels, part: Part) -> list[Floats]:
    found = []
    for start, block in part.blocks([labels.column, name]):
        verdicts = read_verdicts(column(block, name), quoted(name))
        every = [start + np.arange(len(block)), verdicts, labels.marks(column(block, labels.column))]
        found.append(np.array(every)[:, ~np.isnan(verdicts)])
    return found


def _from_file(path: Path, table: Table, id_name: str | None, labels: Labels, workers: Workers) -> Review:
    sheet = open_table(path, Request(["verdict"]), Notes())
    cells = pa.concat_tables(block for part in sheet.parts for _, block in part.blocks(sheet.columns))
    verdicts = read_verdicts(column(cells, sheet.find_single("verdict", "--reviewed")), str(path))
    if np.isnan(verdicts).all():
        raise InputError(f"{path} has no verdict. Enter yes or no for the checked rows, and save it.")
    given = np.flatnonzero(~np.isnan(verdicts))
    cells, verdicts = cells.take(given), verdicts[given]
    chances, ranks = _numbers(sheet, cells, "chance"), _numbers(sheet, cells, "rank")
    # The column may be the table's own, shown in a ranked list.
    if (
        sheet.index.matches("score")
        and table.index.matches("chance")
        and not sheet.index.matches("chance (2)")
    ):
        chances[:] = np.nan
    elif sheet.index.matches("chance") and (odd := ~((chances > 0) & (chances <= 1))).any():
        raise InputError(
            f"In {path}, the row {quoted(as_text(cells.column(0))[int(odd.argmax())].as_py())} has no "
            "chance between 0 and 1. Leave that column as it was written, and put further rows in a file "
            "of their own."
        )
    # A verdict stands for 1/chance rows, so a whole sheet stands for all. A list is read from its top.
    if np.isnan(chances).all():
        is_whole = len(given) >= _WHOLE * np.where(ranks > 0, ranks, given + 1).max()
    else:
        is_whole = np.sum(1 / chances) >= _WHOLE * (labels.unmarked - len(given))
    if verdicts.all() and not is_whole:
        raise InputError(
            f"{path} confirms {counted(len(given), 'row')} and rejects none, so nearly every row would count "
            "as positive. Put no for the rows that were checked and are not, and keep them in the file."
        )
    rows = _places(sheet, cells, table, id_name, workers)
    if (lost := rows < 0).any():
        first = quoted(as_text(cells.column(0))[int(lost.argmax())].as_py())
        text = f"For {counted(int(lost.sum()), 'verdict')} in {path}, such as {first}, no one row of "
        text += f"{table.name} fits."
        # Rows that left the table because of their verdicts would take those out of the count.
        excess = abs(np.sum(verdicts[lost] - verdicts.mean()))
        if lost.mean() > 0.2 or excess > 0.5 + 2.5 * verdicts.std() * np.sqrt(lost.sum()):
            raise InputError(
                f"{text} Give a table that still has the checked rows, and a column of unique ids to --id."
            )
        workers.notes.warnings.append(f"{text} They were left out.")
    # Marks that have come with new rows were never hidden from the sheet.
    then = re.findall(r"\d+", " ".join(str(cells[name][0]) for name in sheet.index.matches("marked_then")))
    since = labels.marked - int(then[0]) - max(table.rows - int(then[1]), 0) if len(then) == 2 else 0
    return Review(rows[~lost], verdicts[~lost], chances[~lost], others_marked=since)


def _numbers(sheet: Table, cells: pa.Table, name: str) -> Floats:
    found = sheet.index.matches(name)
    return NUMBER.read(column(cells, found[0]), Style()).values if found else np.full(len(cells), np.nan)


def _places(sheet: Table, cells: pa.Table, table: Table, id_name: str | None, workers: Workers) -> Indices:
    """Each verdict's row, or −1: by its id or, where that repeats or has been spoilt, by its number."""
    rows, first = np.full(len(cells), -1), sheet.columns[0]
    own = sheet.index.matches(id_name or first) or [first]
    theirs = [id_name] if id_name else table.index.matches(first)
    if theirs and own != ["row"]:
        ids = as_text(column(cells, own[0]))
        candidates = defaultdict[str, list[tuple[int, str]]](list)
        for found in workers.map("Finding ids", partial(_ids_in, theirs[0], _loose(ids)), table.parts):
            for loose, row, text in found:
                candidates[loose].append((row, text))
        for place, (loose, given) in enumerate(zip(_loose(ids).to_pylist(), ids.to_pylist(), strict=True)):
            fitting = [each for each in candidates[loose] if each[1] == given] or candidates[loose]
            rows[place] = fitting[0][0] if len(fitting) == 1 else -1
    numbers = _numbers(sheet, cells, "row") - 1
    if (rows < 0).any() and (
        (numbers >= 0) & (numbers < table.rows) & ((rows < 0) | (rows == numbers))
    ).all():
        if _is_unmoved(
            cells.drop_columns(own[:1] if theirs else []), table, numbers.astype(np.int64), workers
        ):
            return numbers.astype(np.int64)
    return rows


def _loose(cells: pa.Array) -> pa.Array:
    """What is left of an id that a spreadsheet took for a number, or that got an apostrophe from us."""
    return pc.replace_substring_regex(pc.utf8_lower(as_text(cells)), r"^['+\s]*0*(.+?)([.,]0+)?$", r"\1")


def _ids_in(name: str, wanted: pa.Array, part: Part) -> list[tuple[str, int, str]]:
    found: list[tuple[str, int, str]] = []
    for start, block in part.blocks([name]):
        ids = as_text(column(block, name))
        places = np.flatnonzero(as_mask(pc.is_in(loose := _loose(ids), wanted)))
        found += zip(
            loose.take(places).to_pylist(), start + places, ids.take(places).to_pylist(), strict=True
        )
    return found


def _is_unmoved(cells: pa.Table, table: Table, rows: Indices, workers: Workers) -> bool:
    """Whether those rows still hold the sheet's cells, in half of the columns that tell rows apart."""
    shared = [each.name for each in table.schema if is_plain(each.type) and each.name in cells.column_names]
    shared = [name for name in shared if name not in _OURS][:_COMPARED_COLUMNS]
    if not shared:  # A ranked list has nothing to tell by.
        return True
    now, others, telling = fetch(table, shared, rows, workers), np.roll(np.arange(len(rows)), 1), []
    for then, cell in ((column(cells, name), column(now, name)) for name in shared):
        if (by_chance := np.mean(_differ(cell, cell.take(others)))) > 0.2:
            telling.append(np.mean(_differ(then, cell)) <= by_chance / 20)
    return 2 * sum(telling) >= len(telling)


def _differ(cells: pa.Array, others: pa.Array) -> Mask:
    """A spreadsheet may have rounded a number."""
    one, other = [NUMBER.read(as_text(each), Style()).values for each in (cells, others)]
    return np.asarray(
        as_mask(pc.not_equal(_loose(cells), _loose(others))) & ~np.isclose(one, other, rtol=1e-5)
    )
