"""``read_table``: a whole file in memory, read as the commands read it."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyarrow as pa

from .columns import zones
from .columns.cells import column
from .columns.dates import DATE, YEAR, has_short_years
from .columns.doubts import Doubts
from .columns.kinds import cautions
from .columns.labels import Labels, count_values
from .columns.learning import Quantity, quantities
from .columns.preparation import note_doubts, read_column
from .columns.style import TYPES, Clues
from .frames import ORIGIN, TYPE
from .messages import InputError, Notes, python_notes
from .reading.opening import open_table
from .table import Request


def read_table(
    path: str | os.PathLike[str],
    *,
    label: str | None = None,
    positive: str | Sequence[str] = (),
    types: Mapping[str, str] | None = None,
    convert: bool = True,
    sep: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    zone: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header_row: int | None = None,
) -> pa.Table:
    """Read a CSV, TSV, xlsx or Parquet file, or a folder of Parquet files, as ``pu-models rank`` does.

    Parameters
    ----------
    label : str, optional
        The column of marks, which becomes booleans. It also tells the header and the sheet from others.
    positive : str or list of str
        The values of `label` that mark a row, if they are not the usual ones.
    types : dict, optional
        "number", "date" or "category" for each column that is not what it looks like.
    convert : bool
        Whether text that spells numbers or dates becomes such. Codes like ``007`` always stay text.
    sep, decimal, date_order, zone, encoding, sheet, header_row : optional
        As the flags of those names. Each is found from the file unless given.

    Returns
    -------
    pyarrow.Table
        `PUClassifier` takes it as it is, and so does ``polars.from_arrow``; ``.to_pandas()`` converts it.

    Warns
    -----
    TableWarning
        For each warning that ``rank`` would print about the file.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "t.csv").write_text("id;paid;won\\n0007;1.234,50;x\\n0008;n/a;\\n0009;2,00;\\n")
    ...     read_table(Path(folder, "t.csv"), label="won").to_pydict()
    {'id': ['0007', '0008', '0009'], 'paid': [1234.5, None, 2.0], 'won': [True, False, False]}
    """
    _check_options(types or {}, sep, decimal, date_order, zone, encoding, header_row)
    request = Request(
        [label] if label else [], sep, encoding, None if sheet is None else str(sheet), header_row
    )
    with python_notes(stacklevel=2) as notes:
        table = open_table(Path(path), request, notes)
        cells = pa.concat_tables(block for part in table.parts for _, block in part.blocks(table.columns))
        declared = {table.find_single(name, "types"): kind for name, kind in (types or {}).items()}
        marks = table.find_single(label, "label") if label else None
        others = cells.drop_columns([marks] if marks else [])
        clues = Clues(table.form, decimal, date_order, zone or "", declared)
        found = quantities(others, clues, notes) if convert else {}

        fields, columns = [], []
        for name in table.columns:
            values, metadata = cells[name], {TYPE: declared.get(name, "")}
            if name == marks:
                given = [positive] if np.isscalar(positive) else positive
                labels = Labels.choose(name, count_values(column(cells, name)), list(map(str, given)))
                values = pa.array(labels.marks(column(cells, name)))
            elif name in found and pa.types.is_string(values.type) and _has_a_type(found[name]):
                metadata[ORIGIN] = _origin(column(cells, name), found[name], clues)
                values = _converted(name, column(cells, name), found[name], name in declared, notes)
            fields.append(pa.field(name, values.type, metadata=metadata))
            columns.append(values)
        return pa.table(columns, schema=pa.schema(fields))


def _check_options(
    types: Mapping[str, str],
    sep: str | None,
    decimal: str | None,
    date_order: str | None,
    zone: str | None,
    encoding: str | None,
    header_row: int | None,
) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, UnicodeError):
        raise InputError(f"encoding={encoding!r} is unknown. Pass one like 'utf-8' or 'cp1252'.") from None
    for name, value, is_allowed, wanted in (
        ("types", types, set(types.values()) <= set(TYPES), f"one of {TYPES} for each column"),
        ("sep", sep, re.fullmatch(r'[^"\r\n]', str(sep)), "one character"),
        ("decimal", decimal, decimal in (".", ","), "'.' or ','"),
        ("date_order", date_order, date_order in DATE.conventions, "'dmy' or 'mdy'"),
        ("zone", zone, re.fullmatch(zones.OFFSET, str(zone)), "an offset such as '+05:30'"),
        ("header_row", header_row, isinstance(header_row, int) and header_row > 0, "a row's number, from 1"),
    ):
        if value is not None and not is_allowed:
            raise InputError(f"{name}={value!r} is not allowed. Pass {wanted}.")


def _has_a_type(quantity: Quantity) -> bool:
    """Not so a number that would lose its unit or its last digits, nor a time without a day."""
    filled = quantity.values[~np.isnan(quantity.values)]
    if quantity.notation is DATE:
        return bool(((filled < 0) | (filled >= YEAR)).any())
    return not quantity.unit and not (len(filled) and np.median(np.abs(filled)) >= 2**53)


def _origin(cells: pa.Array, quantity: Quantity, clues: Clues) -> str:
    is_date, ambiguous = quantity.notation is DATE, quantity.notation.survey(cells).ambiguous
    is_given = bool(clues.date_order if is_date else clues.decimal)
    return json.dumps([asdict(quantity.style), ambiguous, is_given, is_date and has_short_years(cells)])


def _converted(name: str, cells: pa.Array, quantity: Quantity, declared: bool, notes: Notes) -> pa.Array:
    notation, style, _, values = quantity
    doubts = Doubts()
    note_doubts(
        name, cells, read_column(name, cells, notation, style), notation, np.arange(len(cells)), doubts
    )
    notes.warnings += doubts.warnings(len(cells))
    if notation is DATE or not declared:
        notes.warnings += cautions(name, cells, values, notation)
    numbers = pa.array(values, from_pandas=True)
    if notation is DATE:
        east = zones.minutes_east(style.zone or "")
        seconds = pa.array(values - 60 * (east or 0), from_pandas=True).cast(pa.int64(), safe=False)
        return seconds.cast(pa.timestamp("s", None if east is None else zones.as_offset(east)))
    is_whole = not np.nansum(values % 1) and not (np.abs(values) >= 2**53).any()
    return numbers.cast(pa.int64()) if is_whole else numbers
