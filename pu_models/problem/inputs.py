"""Turn what users pass into finite float64 values, or say what is wrong with it."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import scipy.sparse as sp

from .arrays import Floats, PerRow, Sparse
from .errors import ModelError


def is_dask(values: Any) -> bool:
    """Whether this is a Dask array, found out without importing Dask."""
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(values, module.Array)


def as_floats(name: str, values: Any) -> Floats:
    """A float64 array of any shape. It shares memory with ``values`` where it can."""
    if values is None or isinstance(values, str):
        raise ModelError(f"{name} is {values!r}. Pass a number, or an array of numbers.")
    if np.ma.is_masked(values):
        raise ModelError(f"{name} has masked entries. Fill them, or drop their rows.")
    try:
        array = values.toarray() if sp.issparse(values) else np.asarray(values)
        if array.dtype.kind not in "biufO" or (array.dtype.kind == "O" and _holds_text(array)):
            raise TypeError(f"its type is {array.dtype}")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ModelError(
            f"{name} is not an array of real numbers ({error}). Pass numbers only, in rows of equal length."
        ) from None


def _holds_text(array: Any) -> bool:
    return any(isinstance(entry, str | bytes) for entry in array.flat)


def require_finite(name: str, array: Floats | Sparse, *, allow_infinite: bool = False) -> None:
    """Raise, naming the first entry that is NaN or infinite."""
    entries = sp.coo_array(array) if sp.issparse(array) else None
    values = array if entries is None else entries.data
    bad = np.isnan(values) if allow_infinite else ~np.isfinite(values)
    if bad.any():
        first = np.unravel_index(np.argmax(bad), bad.shape)
        place = first if entries is None else [axis[first] for axis in entries.coords]
        where = f"{name}[{', '.join(str(index) for index in place)}]" if len(place) else name
        found = "NaN" if np.isnan(values[first]) else "infinite"
        raise ModelError(f"{where} is {found}. Replace it with a finite number.")


def as_number(name: str, value: Any) -> float:
    """One finite number."""
    array = as_floats(name, value)
    if array.ndim:
        raise ModelError(f"{name} has shape {array.shape}. Pass a single number.")
    require_finite(name, array)
    return float(array)


def as_vector(
    name: str, values: Any, *, like: tuple[str, int] | None = None, allow_infinite: bool = False
) -> Floats:
    """A read-only copy of a vector. ``like`` is what it must match: a description and a length."""
    array = as_floats(name, values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ModelError(f"{name} has shape {array.shape}. Pass a one-dimensional array.")
    if like is not None and len(array) != like[1]:
        raise ModelError(
            f"{name} has {len(array)} entries, but there are {like[1]} {like[0]}. Make the lengths agree."
        )
    if like is None and not len(array):
        raise ModelError(f"{name} is empty. Pass at least one entry.")
    require_finite(name, array, allow_infinite=allow_infinite)
    array = array.copy()
    array.flags.writeable = False
    return array


def as_per_row(name: str, values: Any, like: tuple[str, int], *, allow_infinite: bool = False) -> PerRow:
    """A number for all rows, or a vector with one for each."""
    array = as_floats(name, values)
    if array.ndim:
        return as_vector(name, array, like=like, allow_infinite=allow_infinite)
    require_finite(name, array, allow_infinite=allow_infinite)
    return float(array)


def with_missing(side: Any, missing: float) -> Any:
    """A side or bound, with ``missing`` in place of None, also inside a list."""
    if isinstance(side, list | tuple):
        return [missing if entry is None else entry for entry in side]
    return missing if side is None else side


def as_matrix(name: str, values: Any, *, allow_empty: bool = False) -> Floats | Sparse:
    """A float64 NumPy or CSR array, shared with ``values`` where it can be. Its entries are not read."""
    array = values if sp.issparse(values) else as_floats(name, values)
    require_table(name, array.shape, allow_empty=allow_empty)
    if not sp.issparse(array):
        readable_by_blas = 8 in array.strides and min(array.strides) > 0 and array.flags.aligned
        return array if readable_by_blas else np.array(array, order="C")
    if array.dtype.kind not in "biuf":
        raise ModelError(f"{name} has type {array.dtype}. Pass real numbers.")
    matrix = sp.csr_array(array, dtype=np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def require_table(name: str, shape: tuple[int, ...], *, allow_empty: bool = False) -> None:
    """Raise unless ``shape`` is that of a matrix with entries."""
    if len(shape) != 2:
        state = "is empty" if 0 in shape else f"has shape {shape}"
        raise ModelError(f"{name} {state}. Pass a two-dimensional array, with a row for each sample.")
    if np.isnan(shape).any():
        raise ModelError(f"The chunk sizes of {name} are unknown. Call its compute_chunk_sizes() first.")
    if 0 in shape and not allow_empty:
        raise ModelError(f"{name} is empty: its shape is {shape}. Pass at least one row and one column.")
