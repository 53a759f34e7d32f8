"""Row-wise work on a table that is a NumPy array, a SciPy CSR array or a row-chunked Dask array."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from ..problem import require_memory
from ..problem.arrays import Floats, Indices
from ..problem.inputs import is_dask

Table: TypeAlias = Any
Mask: TypeAlias = NDArray[np.bool_]

BLOCK_ENTRIES = 2**21  # 16 MB of float64
BLOCK_ROWS = 2_048  # So few stay in the cache, which halves the time of a Gaussian basis.


def take(X: Table, rows: Indices) -> Table:
    """Some rows, as float64. Those of a Dask array stay lazy."""
    whole = len(rows) == X.shape[0] and np.array_equal(rows, np.arange(len(rows)))
    chosen = X if whole else X[rows]
    return chosen if chosen.dtype == np.float64 else chosen.astype(np.float64)


def gather(X: Table) -> Table:
    """The table in this process's memory."""
    return X.compute() if is_dask(X) else X


def map_rows(
    function: Callable[[Table], Any],
    X: Table,
    columns: int | None,
    dtype: Any = np.float64,
    width: int = 1,
    step: int = 0,
) -> Any:
    """Apply `function` to blocks of rows, lazily on a Dask array, and stack the results.

    The function returns `columns` columns, or a vector if that is None, and needs `width` entries a row.
    That sets the rows of a block, unless `step` does.
    """
    tail = () if columns is None else (columns,)
    if is_dask(X):
        return X.map_blocks(
            # A chunk may be large.
            partial(map_rows, function, columns=columns, dtype=dtype, width=width, step=step),
            chunks=(X.chunks[0], *((size,) for size in tail)),
            drop_axis=1 if X.ndim == 2 and not tail else [],
            new_axis=1 if X.ndim == 1 and tail else None,
            meta=np.empty((0, *tail), dtype),
        )
    stored = X.nnz // max(X.shape[0], 1) if sp.issparse(X) else int(np.prod(X.shape[1:]))
    step = step or max(1, min(BLOCK_ENTRIES // max(width, stored, 1), BLOCK_ROWS))
    size = np.dtype(dtype).itemsize * X.shape[0] * (columns or 1)
    require_memory(size, f"A {X.shape[0]:,}×{columns or 1:,} table", "Pass fewer rows, or lower n_centers")
    result = np.empty((X.shape[0], *tail), dtype)
    for start in range(0, X.shape[0], step):
        result[start : start + step] = function(X[start : start + step])
    return result


def row_keys(X: Table) -> NDArray[np.uint64]:
    """A 64-bit hash of each row's values, the same whatever the row's position or storage."""
    return np.asarray(map_rows(_hash_block, X, None, np.uint64))


def _hash_block(block: Table) -> NDArray[np.uint64]:
    salts = _mix(np.arange(1, block.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    if not sp.issparse(block):
        keys: NDArray[np.uint64] = _mix(_bits(block) * salts).sum(axis=1)
        return keys
    running = np.zeros(block.nnz + 1, np.uint64)
    np.cumsum(_mix(_bits(block.data) * salts[block.indices]), out=running[1:])
    return np.asarray(np.diff(running[block.indptr]))


def _bits(values: Any) -> NDArray[np.uint64]:
    # Adding zero turns -0.0 into 0.0. Round numbers differ in their high bits only, so mix them at once.
    return _mix((np.asarray(values, dtype=np.float64) + 0.0).view(np.uint64))


def _mix(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser. It keeps zero at zero, so that a sparse row's gaps add nothing."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def distinct_rows(X: Table, rows: Indices, limit: int) -> Indices:
    """Up to `limit` distinct rows among `rows`: as good as a random choice, but the same in any row order."""
    _, first = np.unique(row_keys(take(X, rows)), return_index=True)
    return rows[first[:limit]]


def merge_repeats(X: Table, rows: Indices, weights: Floats) -> tuple[Indices, Floats]:
    """One of each set of equal rows, with the set's total weight, in an order that depends on values alone.

    Weighted and repeated rows then give the very same model. That matters with a hinge, whose optimal
    intercepts can fill an interval from which a solver may return any point.
    """
    _, first, group = np.unique(row_keys(take(X, rows)), return_index=True, return_inverse=True)
    return rows[first], np.bincount(group, weights).astype(np.float64)


def thin(rows: Indices, limit: int | None, random: np.random.Generator) -> Indices:
    """At most `limit` of the rows, drawn at random and left in their order."""
    if limit is None or len(rows) <= limit:
        return rows
    return rows[np.sort(random.choice(len(rows), limit, replace=False))]
