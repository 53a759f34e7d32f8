"""A Var that keeps its values and bounds in arrays, and makes Pyomo's object for an entry on demand."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from itertools import combinations_with_replacement
from math import isqrt, prod
from typing import Any

import numpy as np
import pyomo.environ as pyo

from ..._pyomo import LazyVar, load_values, made
from ...problem import Floats, Indices, Mask, ModelError, spread
from ...problem.inputs import with_missing
from ..expressions.conversion import expression
from ..expressions.evaluation import Evaluator, current
from ..expressions.expansion import entry
from ..expressions.functions import array
from ..expressions.graph import Array, Shape
from ..expressions.nodes import Constant
from ..expressions.shapes import stretched, taken

_OF_AN_ENTRY = dict.fromkeys(("lb", "ub", "lower", "upper", "bounds"), ".setlb() and .setub(), or bounds=")
_OF_AN_ENTRY |= {"value": ".set_values(), or initialize=", "fixed": ".fix() or .unfix()"}


class ArrayVar(LazyVar):
    """What `variables` gives. A symmetric matrix keeps the entries on and above its diagonal, row by row.

    Each of ``shared_bounds`` is None, a number, an expression of Params, or a node with a bound for each.
    """

    def __init__(self, shape: Shape, domain: Any, bounds: Any, initialize: Any, symmetric: bool) -> None:
        self.shape, self.ndim, self.symmetric = shape, len(shape), symmetric
        size = shape[0] * (shape[0] + 1) // 2 if symmetric else prod(shape)
        axes = (pyo.RangeSet(0, n - 1) for n in shape)
        sets = [pyo.Set(initialize=list(self.indices()), dimen=2)] if symmetric else axes
        super().__init__(*sets, size=size, domain=domain)
        self.shared_bounds = self._bound("lower", bounds[0], -np.inf), self._bound("upper", bounds[1], np.inf)
        start = np.nan if initialize is None else Evaluator()(self._for_each("initialize", initialize))
        self._values = spread(start, size)
        self.mark_fresh()

    def __rshift__(self, other: Any) -> Any:
        return array(self) >> other

    def __lshift__(self, other: Any) -> Any:
        return array(self) << other

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _OF_AN_ENTRY:  # Pyomo would keep it as a plain attribute, which says nothing.
            raise ModelError(
                f"Only an entry of '{self.name}' has .{name}. For all, use {_OF_AN_ENTRY[name]}."
            )
        super().__setattr__(name, value)

    def _bound(self, name: str, bound: Any, missing: float) -> Any:
        if bound is None or (type(bound) in (int, float) and bound == bound):
            return bound
        each = self._for_each(f"The {name} bound", with_missing(bound, missing))
        return bound if hasattr(bound, "is_expression_type") and not bound.is_indexed() else each

    def _for_each(self, name: str, values: Any) -> Array:
        """Numbers or Params, broadcast to one for each variable."""
        v = expression(values, name, allow_infinite=True)
        pairs = zip(v.shape[::-1], self.shape[::-1], strict=False)
        fits = v.ndim <= self.ndim and all(n in (1, own) for n, own in pairs)
        if not (v.constant and fits):
            raise ModelError(
                f"{name} has variables, or the shape {v.shape}. Pass numbers or Params that broadcast "
                f"to {self.shape}."
            )
        v = stretched(v, self.shape)
        if not self.symmetric:
            return v
        if isinstance(v, Constant) and not np.array_equal(numbers := Evaluator().array(v), numbers.T):
            raise ModelError(f"{name} of a symmetric matrix is not symmetric. Make it so.")
        return taken(v, np.ravel_multi_index(np.triu_indices(self.shape[0]), self.shape))

    def indices(self) -> Iterable[Any]:
        if self.symmetric:
            return combinations_with_replacement(range(self.shape[0]), 2)
        return range(*self.shape) if self.ndim == 1 else np.ndindex(self.shape)

    def own_index(self, index: Any) -> Any:
        pair = self.symmetric and type(index) is tuple and all(hasattr(each, "__index__") for each in index)
        return index[::-1] if pair and index[0] > index[-1] else index

    def position(self, index: Any) -> int:
        """The place of an entry among the variables."""
        if self.ndim == 1:
            return int(index)
        position = 0
        for each, length in zip(index, self.shape, strict=True):
            position = position * length + int(each)
        return position - int(index[0] * (index[0] + 1) // 2) * self.symmetric

    def made_positions(self) -> Indices:
        """The places of the entries that have objects."""
        return np.fromiter(map(self.position, made(self)), np.intp, len(made(self)))

    def at(self, position: int) -> Any:
        """The entry at a place among the variables."""
        return self.entry(self.index_at(position))

    def index_at(self, position: int) -> Any:
        """The index of that entry."""
        if self.symmetric:  # Counted from the end, the rows have one entry, two entries, and so on.
            row = self.shape[0] - 1 - (isqrt(8 * (self.size - 1 - position) + 1) - 1) // 2
            position += row * (row + 1) // 2
        return position if self.ndim == 1 else tuple(map(int, np.unravel_index(position, self.shape)))

    def shaped(self, values: Any) -> Any:
        """A value for each variable, in the declared shape."""
        if not self.symmetric:
            return values.reshape(self.shape)
        full, (rows, columns) = np.empty(self.shape, values.dtype), np.triu_indices(self.shape[0])
        full[rows, columns] = full[columns, rows] = values
        return full

    def initial(self, index: Any) -> tuple[float | None, Any, Any]:
        value = float(self._values[position := self.position(index)])
        lower, upper = (entry(b, position) if isinstance(b, Array) else b for b in self.shared_bounds)
        return None if value != value else value, lower, upper

    @property
    def array(self) -> Floats:
        """The value of each variable, or NaN."""
        if not made(self):
            return self._values
        values = self._values.copy()
        values[self.made_positions()] = [*map(current, made(self).values())]
        return values

    def load(self, chosen: Mask, values: Floats) -> None:
        """Set some variables as a solver does."""
        self._values = new = self._values.copy()
        new[chosen] = values
        self.mark_fresh()
        places = {place: each for index, each in made(self).items() if chosen[place := self.position(index)]}
        load_values(places.values(), new[list(places)].tolist())


def variables(
    size: int | tuple[int, ...],
    *,
    domain: Any = pyo.Reals,
    bounds: tuple[Any, Any] = (None, None),
    initialize: Any = None,
    symmetric: bool = False,
) -> Any:
    """An array of variables: a Pyomo Var with an index for each axis, which takes no memory for an entry.

    Parameters
    ----------
    size : int or tuple of int
        The shape, in which its values come back.
    domain : Pyomo set
        That of all entries, such as ``pyo.NonNegativeReals`` or ``pyo.Binary``.
    bounds : (lower, upper)
        Each is None, or numbers or mutable Params that broadcast to the shape.
    initialize : number or array, optional
        The values that it starts with.
    symmetric : bool
        Whether it is a square matrix in which ``[i, j]`` and ``[j, i]`` are one variable.

    Examples
    --------
    >>> model = pyo.ConcreteModel()
    >>> model.x = variables(3, bounds=(0, [1, 2, 3]))
    >>> len(model.x), model.x[2].bounds
    (3, (0, 3.0))
    """
    shape = tuple(size) if isinstance(size, tuple | list) else (size,)
    if not shape or not all(hasattr(n, "__index__") and np.ndim(n) == 0 and n >= 0 for n in shape):
        raise ModelError(f"size is {size!r}. Pass a whole number ≥ 0, or a tuple of them.")
    if symmetric and shape != (shape[0],) * 2:
        raise ModelError(f"A symmetric matrix cannot have the shape {shape}. Pass (n, n).")
    if not (isinstance(bounds, tuple | list) and len(bounds) == 2 and hasattr(domain, "get_interval")):
        raise ModelError(
            "pm.variables takes one domain and one pair of bounds, each of which may be an array. For a "
            "rule, use pyo.Var(range(n), bounds=rule)."
        )
    return ArrayVar(tuple(map(operator.index, shape)), domain, bounds, initialize, bool(symmetric))


def shaped(variable: Any, values: Floats) -> Any:
    """Values for the entries of any Var, as users get them: a float, or an array in its declared shape."""
    if isinstance(variable, ArrayVar):
        return variable.shaped(values)
    return values if variable.is_indexed() else float(values[0])
