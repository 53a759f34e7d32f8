"""A row-chunked Dask array as data. Each product is one pass, on whichever scheduler is active."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

import dask
import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, PerRow, RowChoice, count, pick
from ..errors import BackendError, ModelError
from ..inputs import as_matrix, require_table
from ..memory import require_memory
from ..process_setting import ProcessSetting
from .blocks import Block, DataBlock
from .data import Data, DenseData, Entrywise, Ones, SparseData
from .matrix import Matrix

_FAN_IN = 16  # sums that one task adds up
# Per-row vectors travel inside the graph on purpose: scattered data would die with its worker.
_LARGE_GRAPHS = ProcessSetting(
    lambda: dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
)


class DaskData(Data):
    """A Dask array, ``.array``, whose chunks hold whole rows. They stay on the workers."""

    in_memory = False

    def __init__(self, array: Any) -> None:
        self.array = array.rechunk({1: -1})
        self.shape = (int(array.shape[0]), int(array.shape[1]))

    @classmethod
    def checked(cls, name: str, array: Any) -> DaskData:
        """The array, after one pass that looks for NaN and infinity."""
        require_table(name, array.shape)
        if array.dtype.kind not in "biuf":
            raise ModelError(f"{name} has type {array.dtype}. Pass real numbers.")
        data = cls(array)
        if not (finite := np.isfinite(data.rmatvec(1.0))).all():
            raise ModelError(
                f"Column {np.argmin(finite)} of {name} has an entry that is NaN or infinite. "
                "Replace it with a finite number."
            )
        return data

    @property
    def key(self) -> Hashable:
        return str(self.array.name)

    def matvec(self, v: Floats, entrywise: Entrywise | None = None) -> Floats:
        parts = _compute([_task(_call, "matvec", (v, entrywise))(chunk) for chunk, _ in self._chunks])
        return np.concatenate(parts) if parts else np.zeros((0, *v.shape[1:]))

    def _rmatvec(self, y: Floats, entrywise: Entrywise | None) -> Floats:
        return self._sum("rmatvec", y, entrywise)

    def _gram(self, d: PerRow) -> Floats:
        return self._sum("gram", d)

    def cross(self, other: Data, d: PerRow) -> Floats:
        if other.key == self.key or isinstance(other, Ones):
            return super().cross(other, d)
        pairs = zip(self._chunks, self.aligned(other), strict=True)
        tasks = [_task(_call, "cross", (pick(d, rows),))(chunk, twin) for (chunk, rows), twin in pairs]
        return np.asarray(_total(tasks))

    def take(self, rows: RowChoice) -> Data:
        """Some rows, brought to this process: a sample or a working set, never the whole of a large array."""
        size = count(rows, self.shape[0])
        require_memory(24.0 * size * self.shape[1], f"Fetching {size:,} rows of a {self} Dask array")
        wanted = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else np.asarray(rows)
        order = np.argsort(wanted, kind="stable")
        ascending, tasks = wanted[order], []
        for chunk, span in self._chunks:
            first, last = np.searchsorted(ascending, (span.start, span.stop))
            if last > first:
                tasks.append(_task(_take, ascending[first:last] - span.start)(chunk))
        array, first = np.empty((size, self.shape[1])), 0
        for part in _compute(tasks):
            array[order[first : first + len(part)]] = part
            first += len(part)
        return DenseData(array)

    def subset(self, rows: RowChoice) -> Data:
        return DaskData(self.array[rows])

    def to_dense(self) -> Floats:
        raise BackendError(
            f"This would have to gather a {self} Dask array on the client. Solve with solver='numpy', which "
            "works on the chunks where they are, or pass the array's compute() if it fits in memory."
        )

    to_sparse = to_dense

    @cached_property
    def _chunks(self) -> list[tuple[Any, slice]]:
        """Each chunk that has rows, as a delayed object, with its place among the rows."""
        spans = (slice(*ends) for ends in pairwise([0, *accumulate(self.array.chunks[0])]))
        chunks = zip(self.array.to_delayed()[:, 0], spans, strict=True)
        return [(chunk, span) for chunk, span in chunks if span.stop > span.start]

    def aligned(self, other: Data) -> list[Any]:
        """The rows of ``other`` that go with each chunk."""
        if not isinstance(other, DaskData):
            return [other.take(rows) for _, rows in self._chunks]
        if other.array.chunks[0] != self.array.chunks[0]:
            other = DaskData(other.array.rechunk({0: self.array.chunks[0]}))
        return [chunk for chunk, _ in other._chunks]

    def _sum(self, method: str, weights: PerRow, *others: Any) -> Floats:
        tasks = [_task(_call, method, (pick(weights, rows), *others))(chunk) for chunk, rows in self._chunks]
        return np.asarray(_total(tasks) if tasks else getattr(self.take(slice(0)), method)(weights, *others))


def sum_over_chunks(
    matrix: Matrix, part: Callable[[slice], Any], function: Callable[..., Any], arguments: tuple[Any, ...]
) -> Any:
    """The entrywise sum over the chunks of ``function(part(rows)(their matrix), *arguments)``, a tuple."""
    blocks = matrix.blocks
    remote = {
        i: b.data for i, b in enumerate(blocks) if isinstance(b, DataBlock) and isinstance(b.data, DaskData)
    }
    if any(not Matrix(matrix.shape, (b,)).in_memory for i, b in enumerate(blocks) if i not in remote):
        return function(part(slice(None))(matrix), *arguments)  # Its rows are not those of the chunks.
    leader = next(iter(remote.values()))
    twins = zip(*(leader.aligned(data) for data in remote.values()), strict=True)
    shared = dask.delayed(partial(_apply, function, arguments), traverse=False)
    tasks = []
    for (_, rows), chunks in zip(leader._chunks, twins, strict=True):
        # Ones stands in for the arrays that the worker has, so that no block refers to a whole graph.
        stand_ins = dict.fromkeys(remote, Ones(matrix.shape[0]))
        local = [block.take(rows) for block in _with_data(blocks, stand_ins)]
        tasks.append(_task(_on_chunk, part(rows), matrix.shape[1], local, list(remote))(shared, *chunks))
    return _total(tasks)


def _with_data(blocks: Sequence[Block], data: Mapping[int, Data]) -> tuple[Block, ...]:
    """The blocks, with other data in those at some places."""
    return tuple(
        replace(block, data=data[i]) if i in data and isinstance(block, DataBlock) else block
        for i, block in enumerate(blocks)
    )


def _task(function: Callable[..., Any], *constants: Any) -> Any:
    """A delayed ``function`` whose first arguments Dask neither hashes nor searches."""
    return dask.delayed(partial(function, *constants), pure=False, traverse=False)


def _total(tasks: list[Any]) -> Any:
    """The sum of arrays or of tuples, added on the workers in a fixed order, whoever finishes first."""
    while len(tasks) > _FAN_IN:
        tasks = [_task(_add)(*tasks[first : first + _FAN_IN]) for first in range(0, len(tasks), _FAN_IN)]
    return _add(*_compute(tasks))


def _compute(tasks: list[Any]) -> list[Any]:
    # Before distributed has loaded its defaults, setting and resetting one would delete them all.
    with _LARGE_GRAPHS if "distributed" in sys.modules else nullcontext():
        return list(dask.compute(*tasks, optimize_graph=False))


# The rest runs on the workers.


def _local(chunk: Any) -> Data:
    if isinstance(chunk, Data):
        return chunk
    array = as_matrix("a chunk", chunk)
    return SparseData(array) if sp.issparse(array) else DenseData(array)


def _call(method: str, arguments: tuple[Any, ...], chunk: Any, *twins: Any) -> Any:
    with np.errstate(all="ignore"):  # The pass that looks for infinities meets them here.
        return getattr(_local(chunk), method)(*map(_local, twins), *arguments)


def _take(rows: RowChoice, chunk: Any) -> Floats:
    return _local(chunk).take(rows).to_dense()


def _apply(function: Callable[..., Any], arguments: tuple[Any, ...], part: Any) -> Any:
    with np.errstate(all="ignore"):  # The caller's setting does not reach a worker; it checks the sums.
        return function(part, *arguments)


def _on_chunk(part: Any, width: int, blocks: list[Block], places: list[int], apply: Any, *chunks: Any) -> Any:
    local = dict(zip(places, map(_local, chunks), strict=True))
    return apply(part(Matrix((chunks[0].shape[0], width), _with_data(blocks, local))))


def _add(first: Any, *rest: Any) -> Any:
    return tuple(map(_add, first, *rest)) if isinstance(first, tuple) else sum(rest, first)
