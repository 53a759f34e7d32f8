"""A mutable Param that keeps a vector or a matrix as an array."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
import pyomo.environ as pyo

from ..._pyomo import LazyParam, made, take_precedence
from ...problem import Floats, ModelError
from ...problem.inputs import as_floats, require_finite
from ..expressions.graph import Array
from ..expressions.labels import frame_labels, order_of
from ..expressions.nodes import Stored
from ..expressions.vector import Operators


class ArrayParam(Operators, LazyParam):
    """A mutable Param with the values of an array, which are read again at each solve.

    It may be an offset, a side, a bound, a factor, weights, or the matrix of a product. ``set_value(array)``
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
        if not array.ndim:
            raise ModelError(
                f"ArrayParam got the shape {array.shape}. Pass a vector or a matrix, or use pyo.Param."
            )
        self._array, self._labels = array, frame_labels(values)
        self._checks: list[Callable[[Floats], Any]] = []
        axes = (pyo.RangeSet(0, length - 1) for length in array.shape)
        LazyParam.__init__(self, *axes, domain=pyo.Reals, name=name, doc=doc)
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
    def size(self) -> int:
        """The number of entries."""
        return self._array.size

    @property
    def array(self) -> Floats:
        """The values, read-only."""
        if not made(self):
            return self._array
        array = self._array.copy()
        for index, entry in made(self).items():  # Those that someone has asked for hold their own values.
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
        for axis, (theirs, ours) in enumerate(zip(frame_labels(values), self._labels, strict=False)):
            # Names must line up again. Row numbers go by position, as they do beside a Var over range(n).
            named = not all(isinstance(key, Integral) for key in ours.keys)
            if named and (order := order_of(f"'{self.name}'", theirs, ours)) is not None:
                array = _checked(self.name, array.take(order, axis))
        for check in self._checks:
            check(array)
        self._array = array
        self.reset()

    value = property(array.fget, set_value, doc="The values. Assigning to it calls `set_value`.")  # type: ignore[attr-defined]

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        if len(parts) == self.ndim and all(isinstance(k, int | np.integer) and k >= 0 for k in parts):
            return LazyParam.__getitem__(self, index)
        return (+self)[index]

    def initial(self, index: Any) -> float:
        return float(self._array[index])

    def at(self, position: int) -> Any:
        """The entry at a place of the flat array."""
        return self[position if self.ndim == 1 else tuple(map(int, np.unravel_index(position, self.shape)))]

    def _expression(self) -> Array:
        return Stored(self, self.shape).viewed(self.shape, self._labels)


def _checked(name: str, values: Any) -> Floats:
    array = np.array(as_floats(name, values), order="C")
    require_finite(name, array, allow_infinite=True)
    array.flags.writeable = False
    return array
