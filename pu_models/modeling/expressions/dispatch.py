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
    name = f"{function[0].__name__}.{function[1]}" if isinstance(function, tuple) else function.__name__
    if function not in NUMPY_FUNCTIONS:
        raise NoSuchFunctionError(f"np.{name} does not work on expressions. {_REMEDY}")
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
        raise ModelError(
            f"np.{name} does not work on expressions in this way ({reason}). {_REMEDY}"
        ) from None


def dispatch_ufunc(ufunc: Any, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
    """As `dispatch`, with the arguments of ``__array_ufunc__``."""
    return dispatch(ufunc if method == "__call__" else (ufunc, method), *inputs, **kwargs)
