"""The passes that come before learning: counting the labels, and drawing a bounded sample."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..columns.cells import Floats, Indices, Mask, column, evenly_spaced
from ..columns.labels import Labels, count_values
from ..messages import InputError, quoted
from ..table import Part, Table
from .workers import Workers

MOST_ROWS = 100_000  # of each kind, marked and unmarked
_MOST_CELLS = 10_000_000
_MOST_FEATURE_CELLS = 60_000_000  # 480 MB
_LEAST_ROWS = 2_000
_MOST_LABELS = 10_000


class Sample(NamedTuple):
    """Some rows of a table, in its order."""

    cells: pa.Table
    rows: Indices  # their places in the table, from 0


def rows_that_fit(features: int, kinds: Mask | Indices) -> Indices:
    """Rows of each kind, few enough for their features to be held at once."""
    return evenly_spaced(kinds, max(_MOST_FEATURE_CELLS // (2 * features), _LEAST_ROWS))


def most_rows(columns: int) -> int:
    """How many rows of each kind a preparation is learnt from."""
    return min(MOST_ROWS, max(_MOST_CELLS // max(columns, 1), _LEAST_ROWS))


def count_labels(table: Table, name: str, positive: Sequence[str], workers: Workers) -> Labels:
    """The marks in the column ``name``."""
    counts = Counter[str]()
    for more in workers.map("Counting labels", partial(_count_part, name), table.parts):
        counts += more
        if len(counts) > _MOST_LABELS:
            raise InputError(
                f"{quoted(name)} has over {_MOST_LABELS:,} different values. --label takes the column that "
                "marks the known positives."
            )
    return Labels.choose(name, counts, positive)


def _count_part(name: str, part: Part) -> Counter[str]:
    return sum((count_values(column(block, name)) for _, block in part.blocks([name])), Counter[str]())


def draw(
    table: Table, columns: Sequence[str], workers: Workers, labels: Labels | None = None, seed: int = 0
) -> Sample:
    """All the rows or, of a long table, a random sample; with ``labels``, one of each kind."""
    most = most_rows(len(columns))
    rates = most / np.maximum(labels.sizes if labels else [table.rows], 1)
    drawn = workers.map("Sampling", partial(_draw_part, columns, labels, rates, seed), table.parts)
    pieces = [piece for pieces in drawn for piece in pieces]
    cells = pa.concat_tables(piece.cells for piece in pieces).combine_chunks()
    return Sample(cells, np.concatenate([piece.rows for piece in pieces]))


def _draw_part(
    columns: Sequence[str], labels: Labels | None, rates: Floats, seed: int, part: Part
) -> list[Sample]:
    pieces = []
    for start, block in part.blocks(columns):
        # Row i gets the stream's i-th number, so the sample does not depend on how the table is split.
        lots = np.random.Generator(np.random.PCG64(seed).advance(start)).random(len(block))
        kept = np.flatnonzero(
            lots < rates[labels.kinds(block, start + np.arange(len(block))) if labels else 0]
        )
        pieces.append(Sample(block if len(kept) == len(block) else block.take(kept), start + kept))
    return pieces


def fetch(table: Table, columns: Sequence[str], rows: Indices, workers: Workers) -> pa.Table:
    """The cells of a few rows, in the order given."""
    parts = [part for part in table.parts if ((part.start <= rows) & (rows < part.start + part.rows)).any()]
    pieces = workers.map("Fetching rows", partial(_fetch_part, columns, np.sort(rows)), parts)
    return pa.concat_tables(pieces).take(np.argsort(np.argsort(rows)))


def _fetch_part(columns: Sequence[str], rows: Indices, part: Part) -> pa.Table:
    return pa.concat_tables(
        block.take(rows[(start <= rows) & (rows < start + len(block))] - start)
        for start, block in part.blocks(columns)
    )
