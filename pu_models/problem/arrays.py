"""Array types, and per-row values that take no memory when all rows share one."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
PerRow: TypeAlias = float | Floats
RowChoice: TypeAlias = slice | Indices
Sparse: TypeAlias = Any  # a SciPy sparse array


def spread(values: PerRow, size: int) -> Floats:
    """One value a row, as a read-only view. A single value is repeated without being stored again."""
    array = np.asarray(values, dtype=np.float64)
    if array.shape not in ((), (size,)):
        return np.broadcast_to(array, (size,))
    # As `broadcast_to`, but faster.
    view: Floats = array.view() if array.ndim else np.ndarray((size,), np.float64, array, 0, (0,))
    view.flags.writeable = False
    return view


def compact(values: PerRow) -> PerRow:
    """Undo `spread`, so that arithmetic on a repeated value does not allocate."""
    if isinstance(values, np.ndarray) and (values.ndim == 0 or (values.size and values.strides == (0,))):
        return float(values.flat[0])
    return values


def shared(values: PerRow) -> PerRow:
    """One number if all the values are equal; otherwise the values."""
    values = compact(values)
    equal = isinstance(values, np.ndarray) and values.size and (values == values.flat[0]).all()
    return float(np.ravel(values)[0]) if equal else values


def some(values: Any) -> bool:
    """``np.any``, which on a number or a short array costs more than the arithmetic around it."""
    return bool(np.count_nonzero(values) if isinstance(values, np.ndarray) else values)


def pick(values: PerRow, rows: RowChoice) -> PerRow:
    """The values of some rows."""
    values = compact(values)
    return values[rows] if isinstance(values, np.ndarray) else values


def count(rows: RowChoice, size: int) -> int:
    """How many of ``size`` rows are chosen."""
    return len(range(size)[rows]) if isinstance(rows, slice) else len(rows)


def as_run(places: Indices) -> RowChoice:
    """Consecutive places as a slice, which indexes much faster. Others stay."""
    spanned = len(places) and places[-1] - places[0] == len(places) - 1
    consecutive = spanned and (places[1:] > places[:-1]).all()
    return slice(places[0], places[-1] + 1) if consecutive else places


def submatrix(rows: Indices, columns: Indices) -> tuple[RowChoice, ...]:
    """``np.ix_``, with slices where they serve."""
    runs = as_run(rows), as_run(columns)
    return runs if any(isinstance(run, slice) for run in runs) else np.ix_(rows, columns)


def dense_if_full(matrix: Sparse) -> Any:
    """A CSR matrix that stores every entry as a NumPy view, whose products are faster. Others stay."""
    full = matrix.nnz == matrix.shape[0] * matrix.shape[1] and matrix.has_sorted_indices
    return matrix.data.reshape(matrix.shape) if full else matrix


def concatenate(parts: list[Floats]) -> Floats:
    """``np.concatenate``, also of no parts."""
    return np.concatenate(parts) if parts else np.zeros(0)
