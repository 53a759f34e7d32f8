"""Let foreign operators leave their work to our expressions, as those of NumPy, SciPy and Dask do.

``DataFrame @ v``, and arithmetic on Pyomo's arrays of expressions, convert the other operand without asking
it, and offer no hook. They are wrapped to give way to our types, and are the same on all others.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from pyomo.core.expr.ndarray import NumericNDArray


class TakesPrecedence:
    """An operand whose reflected operators come before those of arrays."""

    __pandas_priority__ = 10_000


@cache
def _wrap(owner: type, name: str, instead: Callable[..., Any]) -> None:
    method = getattr(owner, name)

    @wraps(method)
    def wrapped(self: Any, *operands: Any, **keywords: Any) -> Any:
        ours = any(isinstance(operand, TakesPrecedence) for operand in operands)
        return (instead if ours else method)(self, *operands, **keywords)

    setattr(owner, name, wrapped)


def _not_implemented(*operands: Any, **keywords: Any) -> Any:
    return NotImplemented


def _reflected_product(table: Any, v: Any) -> Any:
    return v.__rmatmul__(table)


def take_precedence() -> None:
    """Wrap the methods, once. pandas is not imported for this."""
    _wrap(NumericNDArray, "__array_ufunc__", _not_implemented)
    if (pandas := sys.modules.get("pandas")) is not None:
        _wrap(pandas.DataFrame, "dot", _reflected_product)
        _wrap(pandas.Series, "dot", _reflected_product)
