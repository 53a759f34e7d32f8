"""Make a large Var. Pyomo's general way would take longer than the solve."""

from __future__ import annotations

import operator
from itertools import islice, product
from numbers import Real
from typing import Any

import pyomo.environ as pyo
from pyomo.core.base.var import VarData
from pyomo.core.expr.numvalue import NumericValue

from ...problem import ModelError
from .collector import COLLECTOR_PAUSED


def variables(
    size: int | tuple[int, int], *, domain: Any = pyo.Reals, bounds: tuple[Any, Any] = (None, None)
) -> Any:
    """``pyo.Var(range(size), domain=domain, bounds=bounds)``, made about three times as fast.

    With a shape ``(d, k)`` it has two indices, for `matrix`, and its values come back in that shape.
    All entries share the domain and the bounds, which may be mutable Params.

    Examples
    --------
    >>> model = pyo.ConcreteModel()
    >>> model.x = variables(3, bounds=(0, 1))
    >>> len(model.x), model.x[2].bounds
    (3, (0, 1))
    """
    shape: tuple[int, ...] = size if isinstance(size, tuple) else (size,)
    if len(shape) not in (1, 2) or not all(hasattr(n, "__index__") and n >= 0 for n in shape):
        raise ModelError(f"size is {size!r}. Pass a whole number ≥ 0, or a pair of them.")
    is_pair = isinstance(bounds, tuple) and len(bounds) == 2 and all(map(_is_one_bound, bounds))
    if not is_pair or not hasattr(domain, "get_interval"):
        raise ModelError(
            "pm.variables takes one domain and one pair of bounds. For each entry's own, use "
            "pyo.Var(range(n), bounds=lambda model, i: (lower[i], upper[i]))."
        )
    shape = tuple(map(operator.index, shape))
    component = pyo.Var(*(pyo.RangeSet(0, n - 1) for n in shape), domain=domain, bounds=bounds, dense=False)
    component.construct()
    component._array_shape = shape
    if all(shape):
        indices = range(shape[0]) if len(shape) == 1 else list(product(*map(range, shape)))
        first, data, new = component[indices[0]], component._data, VarData.__new__
        owner, lb, ub, kind, stale = first._component, first._lb, first._ub, first._domain, first._stale
        with COLLECTOR_PAUSED:
            for index in islice(indices, 1, None):
                data[index] = entry = new(VarData)
                entry._component, entry._index, entry._value = owner, index, None
                entry._lb, entry._ub, entry._domain = lb, ub, kind
                entry._fixed, entry._stale = False, stale
    return component


def _is_one_bound(side: Any) -> bool:
    return side is None or isinstance(side, Real | NumericValue) or getattr(side, "ndim", None) == 0
