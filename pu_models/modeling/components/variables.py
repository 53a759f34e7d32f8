"""Make and list the entries of a large Var. Pyomo's general ways would take longer than the solve."""

from __future__ import annotations

import operator
from typing import Any

import pyomo.environ as pyo
from pyomo.common.gc_manager import PauseGC
from pyomo.core.base.set import FiniteScalarRangeSet
from pyomo.core.base.var import VarData

from ...problem import ModelError


def variables(size: int, *, domain: Any = pyo.Reals, bounds: tuple[Any, Any] = (None, None)) -> Any:
    """``pyo.Var(range(size), domain=domain, bounds=bounds)``, made about three times as fast.

    All entries share the domain and the bounds, which may be mutable Params.

    Examples
    --------
    >>> model = pyo.ConcreteModel()
    >>> model.x = variables(3, bounds=(0, 1))
    >>> len(model.x), model.x[2].bounds
    (3, (0, 1))
    """
    if not hasattr(size, "__index__") or size < 0:
        raise ModelError(f"size is {size!r}. Pass a whole number ≥ 0.")
    if not isinstance(bounds, tuple) or not hasattr(domain, "get_interval"):
        raise ModelError("pm.variables takes one domain and one pair of bounds. For a rule, use pyo.Var.")
    component = pyo.Var(pyo.RangeSet(0, operator.index(size) - 1), domain=domain, bounds=bounds, dense=False)
    component.construct()
    if size:
        first, data, new = component[0], component._data, VarData.__new__
        owner, lb, ub, kind, stale = first._component, first._lb, first._ub, first._domain, first._stale
        with PauseGC():  # Left on, the garbage collector would double the time.
            for index in range(1, size):
                data[index] = entry = new(VarData)
                entry._component, entry._index, entry._value = owner, index, None
                entry._lb, entry._ub, entry._domain = lb, ub, kind
                entry._fixed, entry._stale = False, stale
    return component


def entries(component: Any) -> list[Any]:
    """``list(component.values())``, many times faster when the entries are stored in that order."""
    if component.is_indexed() and len(component) > 64 and component.index_set().isfinite():
        keys, index = list(component._data), component.index_set()
        if isinstance(index, FiniteScalarRangeSet) and index.get_interval() == (0, len(keys) - 1, 1):
            index = range(len(keys))
        if keys == list(index):
            return list(component._data.values())
    return list(component.values())
