"""The way from NumPy's functions to those that stand in for them on expressions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...problem import ModelError

NUMPY_FUNCTIONS: dict[Any, Callable[..., Any]] = {}
"""What stands in for each function, each ufunc, and each pair of a ufunc and one of its methods."""

_REMEDY = (
    "Use the operators, methods such as .sum(), or functions such as pm.norm; for numbers, result.value(...)."
)


class NoSuchFunctionError(ModelError, TypeError):
    """NumPy raises a TypeError for what it cannot do with objects, and libraries catch that."""


def dispatch(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The call with NumPy's meaning, or a `ModelError`."""
    name = _name(function)
    if function not in NUMPY_FUNCTIONS:
        raise NoSuchFunctionError(f"{name} does not work on expressions. {_REMEDY}")
    try:
        if kwargs.pop("out", None) is not None or np.dtype(kwargs.pop("dtype", None)) not in (float, object):
            raise ValueError("an expression has no dtype, and is never written in place")
        if kwargs.get("where") is True:  # as an array's own methods pass it
            del kwargs["where"]
        return NUMPY_FUNCTIONS[function](*args, **kwargs)
    except ModelError:
        raise
    except (TypeError, ValueError, IndexError) as error:
        reason = str(error).rpartition("() ")[2]
        raise ModelError(f"{name} does not work on expressions in this way ({reason}). {_REMEDY}") from None


def _name(function: Any) -> str:
    if isinstance(function, tuple):
        return f"{_name(function[0])}.{function[1]}"
    name: str = function.__name__
    homes = {"np.": np, "np.linalg.": np.linalg}
    return (
        next((prefix for prefix, home in homes.items() if getattr(home, name, None) is function), "") + name
    )


def dispatch_ufunc(ufunc: Any, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
    """As `dispatch`, with the arguments of ``__array_ufunc__``."""
    return dispatch(ufunc if method == "__call__" else (ufunc, method), *inputs, **kwargs)


def method(function: Any) -> Callable[..., Any]:
    """A function of NumPy's as a method."""

    def call(self: Methods, *args: Any, **kwargs: Any) -> Any:
        return dispatch(function, self, *args, **kwargs)

    call.__name__, call.__doc__ = function.__name__, f"``np.{function.__name__}`` of this array."
    return call


class Methods:
    """Those that NumPy's arrays and scalars share, for ours."""

    __slots__ = ()

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return dispatch(function, *args, **kwargs)

    @property
    def T(self) -> Any:
        """The transpose."""
        return self.transpose()

    def transpose(self, *axes: Any) -> Any:
        """With the axes in another order; by default the opposite one."""
        return dispatch(np.transpose, self, *(axes if len(axes) < 2 else [axes]))

    def reshape(self, *shape: Any, **keywords: Any) -> Any:
        """The same entries in another shape."""
        return dispatch(np.reshape, self, *(shape if len(shape) < 2 else [shape]), **keywords)

    sum, mean, max, min = map(method, (np.sum, np.mean, np.max, np.min))
    var, std, cumsum, trace, dot = map(method, (np.var, np.std, np.cumsum, np.trace, np.dot))
    ravel, squeeze, swapaxes, diagonal = map(method, (np.ravel, np.squeeze, np.swapaxes, np.diagonal))
    take, repeat, clip, copy, conj = map(method, (np.take, np.repeat, np.clip, np.copy, np.conj))
    prod, round, cumprod, argmax, argmin = map(  # for their errors
        method, (np.prod, np.round, np.cumprod, np.argmax, np.argmin)
    )
    flatten, conjugate = ravel, conj
