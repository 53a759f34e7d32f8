"""A mutable Param that keeps a vector or a matrix as an array."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.param import IndexedParam, ParamData

from ...problem import Floats, ModelError
from ...problem.inputs import as_floats, require_finite
from ..expressions.array import Array
from ..expressions.deferring import take_precedence
from ..expressions.indexed import frame_labels, order_of
from ..expressions.parts import Flat, Parameters
from ..expressions.vector import Operators


class ArrayParam(Operators, IndexedParam):
    """A mutable Param with the values of a vector or a matrix, which are read again at each solve.

    It may be an offset, a side, a factor or weights, but not the matrix of a product. ``set_value(array)``
    replaces it, and ``param[i]`` is an ordinary entry.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = pyo.ConcreteModel()
    >>> model.x, model.target = pm.variables(2), ArrayParam([1, 2])
    >>> model.objective = pm.Objective(expr=pm.sum_squares(pm.vector(model.x) - model.target))
    >>> model.target.set_value([3, 4])
    >>> pm.solve(model).value(model.x).round(6)
    array([3., 4.])
    """

    def __init__(self, values: Any, *, name: str | None = None, doc: str | None = None) -> None:
        array = _checked(name or "ArrayParam", values)
        if array.ndim not in (1, 2):
            raise ModelError(
                f"ArrayParam got the shape {array.shape}. Pass a vector or a matrix, or use pyo.Param."
            )
        self._array, self._labels = array, frame_labels(values)
        self._checks: list[Callable[[Floats], Any]] = []
        axes = (pyo.RangeSet(0, length - 1) for length in array.shape)
        # The default makes Pyomo count every index as present. No entry is ever given it.
        IndexedParam.__init__(self, *axes, mutable=True, default=0.0, domain=pyo.Reals, name=name, doc=doc)
        self.construct()
        take_precedence()

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape, which never changes."""
        return self._array.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._array.ndim

    @property
    def array(self) -> Floats:
        """The values, read-only."""
        if not self._data:
            return self._array
        array = self._array.copy()
        for index, entry in self._data.items():  # Those that someone has asked for hold their own values.
            array[index] = pyo.value(entry)
        array.flags.writeable = False
        for check in self._checks:
            check(array)
        return array

    def _require(self, check: Callable[[Floats], Any]) -> None:
        """Let ``check`` raise on these values, and on all later ones."""
        check(self.array)
        self._checks.append(check)

    def set_value(self, values: Any) -> None:
        """Replace the values by those of an array of the same shape."""
        array = _checked(f"'{self.name}'", values)
        if array.shape != self.shape:
            raise ModelError(
                f"'{self.name}' has the shape {self.shape}, and got {array.shape}. For another shape, build "
                "the model again."
            )
        for axis, (theirs, ours) in enumerate(zip(frame_labels(values), self._labels, strict=True)):
            # Names must line up again. Row numbers go by position, as they do beside a Var over range(n).
            named = ours is not None and not all(isinstance(key, Integral) for key in ours.keys)
            if theirs and ours and named and (order := order_of(f"'{self.name}'", theirs, ours)) is not None:
                array = _checked(self.name, array.take(order, axis))
        for check in self._checks:
            check(array)
        self._array = array
        for index, entry in self._data.items():
            entry._value = float(array[index])

    value = property(array.fget, set_value, doc="The values. Assigning to it calls `set_value`.")  # type: ignore[attr-defined]

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        if len(parts) == self.ndim and all(
            isinstance(part, int | np.integer) and part >= 0 for part in parts
        ):
            return IndexedParam.__getitem__(self, index)
        return (+self)[index]

    def _getitem_when_not_present(self, index: Any) -> ParamData:
        entry = self._data[index] = ParamData(self)
        entry._index, entry._value = index, float(self._array[index])
        return entry

    def _pprint(self) -> Any:
        headers, _, columns, row = super()._pprint()
        return [pair for pair in headers if pair[0] != "Default"], self.items(), columns, row

    def _expression(self) -> Array:
        return Array(Flat.of(Parameters(self)), self.shape, self._labels)


def _checked(name: str, values: Any) -> Floats:
    array = np.array(as_floats(name, values), order="C")
    require_finite(name, array, allow_infinite=True)
    array.flags.writeable = False
    return array
