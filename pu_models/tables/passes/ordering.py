"""Putting scored rows in order when they need not fit in memory."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..columns.cells import Floats, Indices
from ..messages import InputError

BUCKET_ROWS = 2_000_000
_MOST_BUCKETS = 200  # each is an open file, and macOS allows 256


def _keys(scores: Floats, rows: Indices) -> np.ndarray:
    # NumPy orders complex numbers by their real part first: the best score, then the earliest row.
    return np.asarray(-scores + 1j * rows)


class Ranking:
    """Scored rows, best first.

    A sample's scores cut the range into buckets of about equal size. Each row goes to its bucket's
    file, and one bucket at a time is sorted in memory.
    """

    def __init__(self, folder: Path, total: int, sample_scores: Floats, sample_rows: Indices) -> None:
        buckets = min(-(-total // BUCKET_ROWS), _MOST_BUCKETS)
        keys = np.sort(_keys(sample_scores, sample_rows))
        self._edges = keys[np.arange(1, buckets) * len(keys) // buckets]
        self._files = [folder / f"{bucket}.arrow" for bucket in range(buckets)]

    def fill(self, blocks: Iterable[pa.Table]) -> None:
        """Take in all the scored rows."""
        try:
            self._spread(blocks)
        except OSError as error:
            raise InputError(
                f"The scores cannot be sorted in {self._files[0].parent} ({error}). Make room there, "
                "or set TMPDIR to another folder."
            ) from error

    def _spread(self, blocks: Iterable[pa.Table]) -> None:
        with ExitStack() as stack:
            writers: list[pa.RecordBatchStreamWriter] = []
            for block in blocks:
                if not writers:
                    sinks = [stack.enter_context(file.open("wb")) for file in self._files]
                    writers = [stack.enter_context(pa.ipc.new_stream(sink, block.schema)) for sink in sinks]
                buckets = np.searchsorted(
                    self._edges, _keys(block["score"].to_numpy(), block["row"].to_numpy())
                )
                for bucket in np.unique(buckets):
                    writers[bucket].write_table(block.filter(buckets == bucket))

    def __iter__(self) -> Iterator[pa.Table]:
        """Blocks in order, with the column ``rank``."""
        first = 1
        for file in self._files:
            with pa.OSFile(str(file)) as stream:
                block = pa.ipc.open_stream(stream).read_all()
            if len(block):
                block = block.sort_by([("score", "descending"), ("row", "ascending")])
                yield block.append_column("rank", pa.array(np.arange(first, first + len(block))))
                first += len(block)
