"""Turn what users pass into nodes, matched by label and broadcast to one shape."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.indexed_component import IndexedComponent
from pyomo.core.base.indexed_component_slice import IndexedComponent_slice
from pyomo.core.expr.numvalue import NumericValue

from ..._pyomo import LazyVar, take_precedence
from ...problem import ModelError
from ...problem.inputs import as_floats, require_finite
from .graph import Array, ArrayLike, is_entry
from .labels import Labels, Owner, frame_labels, table
from .nodes import Constant, Scalars, Stored
from .shapes import common_shape, matched, moved, stretched, taken


def holds_pyomo(values: Any) -> bool:
    """Whether this is an expression, a Pyomo component with values, or a list or an array with one."""
    if isinstance(values, Array | ArrayLike | NumericValue | IndexedComponent | IndexedComponent_slice):
        return True
    if isinstance(values, list | tuple):
        return any(type(item) not in (float, int) and holds_pyomo(item) for item in values)
    holds_objects = getattr(getattr(values, "dtype", None), "kind", "") == "O"
    return holds_objects and any(isinstance(i, ArrayLike | NumericValue) for i in np.asarray(values).flat)


def expression(values: Any, name: str = "the argument", *, allow_infinite: bool = False) -> Array:
    """Anything with numbers or expressions in it, as a node. A Var that has no shape of its own is flat."""
    if isinstance(values, Array):
        return values
    if isinstance(values, ArrayLike):
        return values._expression()
    if is_entry(values) and not values.node.shape:
        return values.node  # type: ignore[no-any-return]
    if isinstance(values, NumericValue) and not values.is_indexed():
        return Scalars([values], ())
    if isinstance(values, IndexedComponent_slice):
        return _listed(list(values))
    if isinstance(values, IndexedComponent | Mapping):
        return component_array(values, None if isinstance(values, LazyVar) else 1)
    if holds_pyomo(values) or isinstance(values, Iterator | type({}.values())):
        v = _listed(list(values.to_numpy() if frame_labels(values) else values))
        return v.viewed(v.shape, frame_labels(values))
    array = as_floats(name, values)
    require_finite(name, array, allow_infinite=allow_infinite)
    numbers = Constant(array.flatten(), array.shape)
    return numbers.viewed(array.shape, labels) if (labels := frame_labels(values)) else numbers


def with_axes(values: Any, name: str = "the argument", *, allow_infinite: bool = False) -> Array:
    """As `expression`, but a component has an axis for each of its indices."""
    if isinstance(values, IndexedComponent) and not isinstance(values, ArrayLike) and values.is_indexed():
        return component_array(values, None)
    return expression(values, name, allow_infinite=allow_infinite)


def component_array(component: Any, ndim: int | None) -> Array:
    """The entries of a Var, a Param or an Expression: flat for 1, and in their own shape for None."""
    if getattr(component, "ctype", None) not in (pyo.Var, pyo.Param, pyo.Expression):
        raise ModelError(  # Iteration would give its keys.
            f"A {type(component).__name__} is not a vector. Pass a Var, or a list of variables or linear "
            "expressions, such as list(mapping.values()) or [row.body for row in constraint.values()]."
        )
    if not component.is_constructed():
        raise ModelError(
            "A component that is not on a model yet has no entries. Assign it to the model first."
        )
    take_precedence()
    if isinstance(component, LazyVar):
        v: Array = Stored(component, (component.size,))
        v = taken(v, component.shaped(np.arange(v.size))) if component.symmetric else v
        shape = (v.size,) if ndim == 1 else component.shape
        labels = tuple(Labels(range(n), Owner.VARIABLE) for n in shape)
    else:
        items, labels = table(component, ndim or component.dim() or 1)
        if not items and component.index_set().isfinite() and len(component.index_set()):
            raise ModelError(f"'{component.name}' has no entries yet. Declare it dense, or give it values.")
        shape = tuple(len(axis.keys) for axis in labels)
        if component.ctype is pyo.Param and not component.mutable:
            v = expression(items, f"'{component.name}'", allow_infinite=True)
        else:
            v = Scalars(items, shape, (component.ctype is pyo.Var and not component.is_reference()) or None)
    v = v.viewed(shape, labels).spelled("component", component)
    return v.spelled("ravel", v) if ndim == 1 and isinstance(component, LazyVar) and component.ndim > 1 else v


def _listed(items: list[Any]) -> Array:
    if all(isinstance(item, NumericValue) or np.isscalar(item) for item in items):
        scalars = [i if isinstance(i, NumericValue) else float(as_floats("an entry", i)) for i in items]
        return Scalars(scalars, (len(items),))
    rows = [expression(item, "an entry") for item in items]
    if len(shapes := list(dict.fromkeys(row.shape for row in rows))) > 1:
        raise ModelError(
            f"A list with entries of shape {' and '.join(map(str, shapes[:2]))} is not a vector or a matrix. "
            "To put vectors end to end, use pm.concatenate."
        )
    return moved(lambda *places: np.array(places), *rows).spelled("list", *rows)  # type: ignore[no-any-return]


def aligned(values: Any, v: Array, name: str, *, allow_infinite: bool = False) -> Array:
    """The other operand of ``v``, with its labelled entries in the order of the labels of ``v``."""
    other = (with_axes if v.ndim > 1 else expression)(values, name, allow_infinite=allow_infinite)
    if v.ndim == 1 and other.shape == (v.size, 1) and not holds_pyomo(values):
        if v.size > 1 and other.labels[0] is None:
            raise ModelError(
                f"{name} is a column of shape {other.shape}, beside a vector. For one entry each, pass its "
                ".ravel(). For all pairs, write the vector as v[None, :]."
            )
        other = other.viewed(v.shape, other.labels[:1])  # a table of one column
    return matched(other, zip(range(other.ndim)[::-1], v.labels[::-1], strict=False), name)


def broadcast(left: Any, right: Any, name: str, *, allow_infinite: bool = False) -> tuple[Array, Array]:
    """Two operands in one shape, matched by label. ``name`` is what errors call the right one."""
    left = expression(left)
    right = aligned(right, left, name, allow_infinite=allow_infinite)
    left = aligned(left, right, "the data")
    shape = common_shape(left, right, name)
    return stretched(left, shape), stretched(right, shape)
