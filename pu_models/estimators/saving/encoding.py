"""Values as JSON, with their arrays set apart. Decoding builds only the types that are listed here."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

import pu_models as pm

from ...tables.columns.preparation import Preparation
from ..base import Unsaved

# Each is written as the keywords of its constructor.
RECORDS: dict[str, Any] = {
    "certificate": pm.Certificate,
    "quadratic_loss": pm.QuadraticLoss,
    "piecewise_linear": pm.PiecewiseLinear,
    "unsaved": Unsaved,
}


def encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """`value` as strict JSON. Arrays are appended to `arrays`, and stand in the JSON by their number."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": [encode(list(pair), arrays) for pair in value.items()]}
    if isinstance(value, np.ndarray) or sp.issparse(value):
        return _encode_array(value, arrays)
    if isinstance(value, Preparation):
        return {"preparation": encode(value.to_plain(), arrays)}
    for tag, kind in RECORDS.items():
        if type(value) is kind:
            fields = (
                {"slopes": value.slopes, "offsets": value.offsets}
                if tag == "piecewise_linear"
                else asdict(value)
            )
            return {tag: encode_fields(fields, arrays)}
    raise TypeError(f"A value of type {type(value).__name__} cannot be saved.")


def encode_fields(fields: dict[str, Any], arrays: list[NDArray[Any]]) -> dict[str, Any]:
    return {name: encode(value, arrays) for name, value in fields.items()}


def _encode_array(array: Any, arrays: list[NDArray[Any]]) -> Any:
    if sp.issparse(array):
        matrix = array.tocsr()
        return {"csr": encode([matrix.data, matrix.indices, matrix.indptr, list(matrix.shape)], arrays)}
    if array.dtype.hasobject:
        return {"objects": encode([array.ravel().tolist(), list(array.shape)], arrays)}
    arrays.append(array)
    return {"array": len(arrays) - 1}


def decode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """The inverse of `encode`."""
    if isinstance(value, list):
        return [decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag in RECORDS:
        return RECORDS[tag](**decode_fields(content, arrays))
    builders: dict[str, Any] = {
        "array": arrays.__getitem__,
        "csr": _sparse_array,
        "dict": dict,
        "float": float,
        "objects": _object_array,
        "preparation": Preparation.from_plain,
        "tuple": tuple,
    }
    return builders[tag](decode(content, arrays))


def decode_fields(fields: dict[str, Any], arrays: list[NDArray[Any]]) -> dict[str, Any]:
    return {name: decode(value, arrays) for name, value in fields.items()}


def _sparse_array(parts: list[Any]) -> Any:
    matrix = sp.csr_array(tuple(parts[:3]), shape=tuple(parts[3]))
    matrix.check_format(full_check=True)  # SciPy's products trust the indices.
    return matrix


def _object_array(parts: list[Any]) -> NDArray[Any]:
    return np.fromiter(parts[0], dtype=object).reshape(parts[1])
