"""The NumPy functions that work on expressions, with NumPy's meaning. Any other raises."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...problem import ModelError
from . import functions
from .array import ArrayLike
from .conversion import expression
from .vector import NUMPY_FUNCTIONS, Vector, matmul, released


def _operator(name: str, reflected: str) -> Callable[[Any, Any], Any]:
    def call(left: Any, right: Any) -> Any:
        if isinstance(left, ArrayLike):
            return getattr(Vector(expression(left)), name)(right)
        return getattr(Vector(expression(right)), reflected)(left)

    return call


def _method(name: str, v: Any, *args: Any, **kwargs: Any) -> Any:
    return getattr(Vector(expression(v)), name)(*args, **kwargs)


def _moved(move: Any, v: Any, *args: Any, **kwargs: Any) -> Any:
    return released(expression(v).rearranged(lambda places: move(places, *args, **kwargs)))


def _joined(join: Any, arrays: Any, *args: Any, **kwargs: Any) -> Any:
    return functions.joined(lambda places: join(places, *args, **kwargs), arrays)


def _dot(left: Any, right: Any) -> Any:
    scalar = any(len(side.shape if hasattr(side, "shape") else np.shape(side)) == 0 for side in (left, right))
    return np.multiply(left, right) if scalar else matmul(left, right)


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, ArrayLike):
        raise ModelError("An expression cannot be an exponent. Write a ** v as pm.exp(np.log(a) * v).")
    return base**exponent


def _norm(x: Any, ord: Any = None, axis: int | None = None) -> Any:
    return functions.norm(x, None if ord == "fro" else ord, axis)


_OPERATORS = {np.add: "add", np.subtract: "sub", np.multiply: "mul", np.divide: "truediv"}
_COMPARISONS = {np.less_equal: ("le", "ge"), np.greater_equal: ("ge", "le"), np.equal: ("eq", "eq")}
_METHODS = {np.sum: "sum", np.mean: "mean", np.max: "max", np.amax: "max", np.min: "min", np.amin: "min"}
_MOVES = (
    np.flip,
    np.roll,
    np.transpose,
    np.reshape,
    np.ravel,
    np.squeeze,
    np.expand_dims,
    np.tile,
    np.repeat,
)
_SELECTIONS = (np.take, np.delete, np.diagonal, np.broadcast_to)
_JOINS = (np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack)

NUMPY_FUNCTIONS.update(
    {ufunc: _operator(f"__{name}__", f"__r{name}__") for ufunc, name in _OPERATORS.items()}
    | {ufunc: _operator(f"__{a}__", f"__{b}__") for ufunc, (a, b) in _COMPARISONS.items()}
    | dict.fromkeys((np.less, np.greater, np.not_equal), _operator("__lt__", "__lt__"))
    | {function: partial(_method, name) for function, name in _METHODS.items()}
    | {move: partial(_moved, move) for move in (*_MOVES, *_SELECTIONS)}
    | {join: partial(_joined, join) for join in _JOINS}
    | {
        np.negative: operator.neg,
        np.positive: operator.pos,
        np.absolute: abs,
        np.fabs: abs,
        np.square: lambda v: v**2,
        np.power: _power,
        np.exp: functions.exp,
        np.log: functions.log,
        np.maximum: functions.maximum,
        np.minimum: functions.minimum,
        np.matmul: matmul,
        np.dot: _dot,
        np.diff: functions.diff,
        np.linalg.norm: _norm,
        np.shape: lambda v: v.shape,
        np.ndim: lambda v: v.ndim,
        np.size: lambda v: v.size,
    }
)
