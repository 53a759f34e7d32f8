"""Checks on the builders' arguments, and the components that all builders declare alike."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp

from ..modeling import ArrayParam, Vector, matmul
from ..problem import Floats, ModelError, PerRow, require_memory
from ..problem.inputs import as_matrix, as_number, as_per_row, as_vector, is_dask, require_table


def table(name: str, values: Any, *, columns_of: tuple[str, Any] | None = None) -> Any:
    """A matrix of floats, or a Dask array. ``columns_of`` is as in `referred`."""
    return referred(name, values if is_dask(values) else as_matrix(name, values), columns_of=columns_of)


def referred(name: str, values: Any, *, columns_of: tuple[str, Any] | None = None) -> Any:
    """The user's own matrix, so that the model sees an edit of it.

    ``columns_of`` is the name and value of one that it must be as wide as.
    """
    if isinstance(values, np.ndarray) or sp.issparse(values) or is_dask(values) or hasattr(values, "iloc"):
        require_table(name, values.shape)
    else:
        values = as_matrix(name, values)
    if columns_of is not None and values.shape[1] != columns_of[1].shape[1]:
        raise ModelError(
            f"{name} has {values.shape[1]} columns, but {columns_of[0]} has {columns_of[1].shape[1]}. "
            "Pass the same columns in both."
        )
    return values


def require_same_names(**frames: Any) -> None:
    """Raise if two DataFrames have the same columns in another order. Columns are matched by place."""
    (left, first), (right, second) = ((name, list(getattr(f, "columns", ()))) for name, f in frames.items())
    if first != second and set(first) == set(second):
        raise ModelError(f"{right} has the columns of {left} in another order. Pass {right}[{left}.columns].")


def dense(matrix: Any) -> Floats:
    """A float64 NumPy array, from a dense or sparse one."""
    if sp.issparse(matrix):
        require_memory(8.0 * math.prod(matrix.shape), f"A dense table of shape {matrix.shape}")
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix, dtype=np.float64)


def rows_of(name: str, matrix: Any) -> tuple[str, int]:
    """What a vector with an entry for each row of the matrix must match."""
    return f"rows in {name}", matrix.shape[0]


def labels(y: Any, like: tuple[str, int]) -> Floats:
    """Labels that are all +1 or −1."""
    values = as_vector("y", y, like=like)
    if (other := np.abs(values) != 1).any():
        first = np.argmax(other)
        raise ModelError(
            f"y[{first}] is {values[first]:g}. Labels must be +1 or −1; for 0 and 1, pass 2*y - 1."
        )
    return values


def mutable(param: ArrayParam, check: Callable[..., Any], name: str, like: tuple[str, int]) -> ArrayParam:
    """An argument that is an `ArrayParam`, which from now on refuses what the builder would."""
    if param.ndim != 1:
        raise ModelError(f"{name} has shape {param.shape}. Pass a one-dimensional array.")
    param._require(partial(check, name, like=like))
    return param


def adopt(model: Any, **arguments: Any) -> None:
    """Make each `ArrayParam` that is on no model yet a component, under the name of its argument."""
    for name, value in arguments.items():
        if isinstance(value, ArrayParam) and value.parent_block() is None:
            model.add_component(name, value)


def costs(name: str, weights: Any, like: tuple[str, int]) -> Any:
    """Weights that are not negative."""
    if isinstance(weights, ArrayParam):
        return mutable(weights, costs, name, like)
    values = as_per_row(name, weights, like)
    if np.any(values < 0):
        raise ModelError(f"{name} has the negative value {np.min(values):g}. Pass weights ≥ 0.")
    return values


def penalty_scale(scale: Any, like: tuple[str, int]) -> PerRow:
    """A positive factor for each coefficient in the penalty."""
    values = as_per_row("scale", scale, like)
    if np.any(values <= 0):
        raise ModelError(f"scale has the value {np.min(values):g}. Pass a scale > 0 for every column.")
    return values


def shares(name: str, weights: Any, like: tuple[str, int]) -> Any:
    """Weights scaled to sum to 1."""
    if isinstance(weights, ArrayParam):
        return mutable(weights, shares, name, like) / weights.sum()
    values = costs(name, weights, like)
    if not np.any(values):
        raise ModelError(
            f"{name} is zero in every row, so there is no mean. Give some row a positive weight."
        )
    if not isinstance(values, np.ndarray):
        return 1 / like[1]
    scaled: Floats = values / values.max()  # so that the sum cannot overflow
    return scaled / float(scaled.sum())


_RANGES: dict[str, tuple[Callable[[float], bool], str]] = {
    "prior": (lambda value: 0 < value < 1, "strictly between 0 and 1"),
    "mix": (lambda value: 0 <= value <= 1, "from 0 to 1"),
    "lam": (lambda value: value >= 0, "≥ 0"),
    "C": (lambda value: value > 0, "> 0"),
    "epsilon": (lambda value: value >= 0, "≥ 0"),
}


@dataclass(frozen=True)
class _InRange:
    name: str

    def __call__(self, model: Any, value: Any, *index: Any) -> bool:
        holds, wanted = _RANGES[self.name]
        if not holds(as_number(self.name, value)):
            raise ModelError(f"{self.name} is {value}. It must be {wanted}.")
        return True


def parameter(name: str, value: Any) -> Any:
    """A mutable Param that refuses a value outside the range of that name, now and later."""
    _InRange(name)(None, value)
    return pyo.Param(initialize=float(value), mutable=True, domain=pyo.Any, validate=_InRange(name))


@dataclass(frozen=True, eq=False)
class Scores:
    """``model.scores(phi)``: the vector ``phi @ coefficients + intercept``, for any rows."""

    coefficients: Vector
    intercept: Any = 0

    def __call__(self, phi: Any, name: str = "phi") -> Vector:
        scores: Vector = matmul(phi, self.coefficients, name=name) + self.intercept
        return scores
