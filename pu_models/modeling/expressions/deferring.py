"""Let foreign operators leave their work to our expressions, as those of NumPy, SciPy and Dask do.

``DataFrame @ v``, and arithmetic on Pyomo's arrays of expressions, convert the other operand without asking
it, and offer no hook. They are wrapped to return NotImplemented on our types, and are the same on all others.
"""

from __future__ import annotations

import sys
from functools import cache, wraps
from typing import Any

from pyomo.core.expr.ndarray import NumericNDArray


class TakesPrecedence:
    """An operand whose reflected operators come before those of arrays."""

    __pandas_priority__ = 10_000


@cache
def _defer(owner: type, name: str) -> None:
    method = getattr(owner, name)

    @wraps(method)
    def deferring(self: Any, *operands: Any, **keywords: Any) -> Any:
        ours = any(isinstance(operand, TakesPrecedence) for operand in operands)
        return NotImplemented if ours else method(self, *operands, **keywords)

    setattr(owner, name, deferring)


def take_precedence() -> None:
    """Wrap the operators, once. pandas is not imported for this."""
    _defer(NumericNDArray, "__array_ufunc__")
    if (pandas := sys.modules.get("pandas")) is not None:
        _defer(pandas.DataFrame, "__matmul__")
        _defer(pandas.Series, "__matmul__")
