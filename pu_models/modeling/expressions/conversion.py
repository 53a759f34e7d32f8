"""Turn what users pass into arrays of expressions, matched by label and broadcast to one shape."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.indexed_component import IndexedComponent
from pyomo.core.base.indexed_component_slice import IndexedComponent_slice
from pyomo.core.expr.numvalue import NumericValue

from ...problem import ModelError, Ones
from ...problem.inputs import as_floats, require_finite
from ...problem.operators.kronecker import kronecker
from .array import Array, ArrayLike
from .deferring import take_precedence
from .indexed import declared_shape, entries, flat_labels, frame_labels, matching, table
from .parts import Flat, Scalars
from .sources import Joined


def holds_pyomo(values: Any) -> bool:
    """Whether this is an expression, a Pyomo component with values, or a list or an array with one."""
    if isinstance(values, Array | ArrayLike | NumericValue | IndexedComponent | IndexedComponent_slice):
        return True
    if isinstance(values, list | tuple):
        return any(type(item) not in (float, int) and holds_pyomo(item) for item in values)
    holds_objects = getattr(getattr(values, "dtype", None), "kind", "") == "O"
    return holds_objects and any(isinstance(item, ArrayLike | NumericValue) for item in np.ravel(values))


def expression(values: Any, name: str = "the argument", *, allow_infinite: bool = False) -> Array:
    """Anything with numbers or expressions in it as a `Array`, which may have no axes."""
    if isinstance(values, Array):
        return values
    if isinstance(values, ArrayLike):
        return values._expression()
    if isinstance(values, NumericValue) and not values.is_indexed():
        return Array(Flat.of(Scalars([values])), ())
    if isinstance(values, IndexedComponent_slice):
        return _listed(list(values))
    if isinstance(values, IndexedComponent | Mapping):
        return component_array(values, len(declared_shape(values) or "1"))
    if holds_pyomo(values) or isinstance(values, Iterator | type({}.values())):
        return replace(
            _listed(list(values.to_numpy() if any(frame_labels(values)) else values)),
            labels=frame_labels(values),
        )
    array = as_floats(name, values)
    if array.ndim > 2:
        raise ModelError(f"{name} has shape {array.shape}. Pass a number, a vector or a matrix.")
    require_finite(name, array, allow_infinite=allow_infinite)
    return Array(
        Flat(array.size, (), array.flatten() if array.ndim else float(array)),
        array.shape,
        frame_labels(values),
    )


def with_axes(values: Any, name: str = "the argument", *, allow_infinite: bool = False) -> Array:
    """As `expression`, but any component with two indices is a matrix."""
    plain = isinstance(values, IndexedComponent) and not isinstance(values, ArrayLike)
    if plain and values.dim() == 2:
        return component_array(values, 2)
    return expression(values, name, allow_infinite=allow_infinite)


def component_array(component: Any, ndim: int) -> Array:
    """The entries of a Var, a Param or an Expression, as a vector or as a matrix."""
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
    items, labels = table(component) if ndim == 2 else (entries(component), (flat_labels(component), None))
    if not items and component.index_set().isfinite() and len(component.index_set()):
        raise ModelError(f"'{component.name}' has no entries yet. Declare it dense, or give it values.")
    shape = tuple(len(axis.keys) for axis in labels if axis is not None)
    if component.ctype is pyo.Param and not component.mutable:
        return Array(expression(items, f"'{component.name}'", allow_infinite=True).flat, shape, labels)
    variables = (component.ctype is pyo.Var and not component.is_reference()) or None
    return Array(Flat.of(Scalars(items, variables)), shape, labels)


def _listed(items: list[Any]) -> Array:
    if all(isinstance(item, NumericValue) or np.isscalar(item) for item in items):
        scalars = [i if isinstance(i, NumericValue) else float(as_floats("an entry", i)) for i in items]
        return Array(Flat.of(Scalars(scalars)), (len(items),))
    rows = [expression(item, "an entry") for item in items]
    if len(shapes := list(dict.fromkeys(row.shape for row in rows))) > 1 or rows[0].ndim != 1:
        raise ModelError(
            f"A list with entries of shape {' and '.join(map(str, shapes[:2]))} is not a vector or a matrix. "
            "To put vectors end to end, use pm.concatenate."
        )
    return Array(Flat.of(Joined(*(row.flat for row in rows))), (len(rows), rows[0].size))


def aligned(values: Any, v: Array, name: str, *, allow_infinite: bool = False) -> Array:
    """The other operand of ``v``, with its labelled data in the order of the labels of ``v``."""
    other = (with_axes if v.ndim == 2 else expression)(values, name, allow_infinite=allow_infinite)
    if v.ndim == 1 and other.shape == (v.size, 1) and not holds_pyomo(values):
        if v.size > 1 and other.labels[0] is None:
            raise ModelError(
                f"{name} is a column of shape {other.shape}, beside a vector. For one entry each, pass its "
                ".ravel(). For all pairs, write the vector as v[None, :]."
            )
        other = Array(other.flat, v.shape, (other.labels[0], None))  # a table of one column
    for axis, ours in zip(range(other.ndim)[::-1], v.labels[: v.ndim][::-1], strict=False):
        if (order := matching(name, other.labels[axis], ours)) is not None:
            labels = tuple(ours if each == axis else other.labels[each] for each in range(2))
            other = replace(other.rearranged(partial(np.take, indices=order, axis=axis)), labels=labels)
    return other


def broadcast(left: Any, right: Any, name: str, *, allow_infinite: bool = False) -> tuple[Array, Array]:
    """Two operands in one shape, matched by label. ``name`` is what errors call the right one."""
    left = expression(left)
    right = aligned(right, left, name, allow_infinite=allow_infinite)
    left = aligned(left, right, "the data")
    shape = common_shape(left, right, name)
    return stretched(left, shape), stretched(right, shape)


def common_shape(left: Array, right: Array, name: str) -> tuple[int, ...]:
    """The shape to which NumPy would broadcast both."""
    try:
        return left.shape if left.shape == right.shape else np.broadcast_shapes(left.shape, right.shape)
    except ValueError:
        fault = ""
        if left.ndim == right.ndim == 1:
            fault = f": {name} has {right.size} entries, but there are {left.size} entries in the vector"
            if right.flat.parts:
                fault = f": a vector of length {left.size} meets one of length {right.size}"
        raise ModelError(
            f"The shapes {left.shape} and {right.shape} do not fit{fault}. Make them agree."
        ) from None


def stretched(v: Array, shape: tuple[int, ...]) -> Array:
    """``np.broadcast_to``."""
    if v.shape == shape:
        return v
    size, padded = prod(shape), (None,) * (len(shape) - v.ndim) + v.labels[: v.ndim]
    labels = [
        each if each is not None and len(each.keys) == n else None
        for each, n in zip(padded, shape, strict=True)
    ]
    if not size:
        flat = Flat(0)
    elif v.size == 1:
        flat = replace(v.flat, offset=0.0).multiplied(Ones(size))
        flat = replace(flat, offset=np.asarray(v.flat.offset).item())
    elif v.shape[-1] == shape[-1] and np.isfinite(v.flat.offset).all():
        flat = v.flat.multiplied(kronecker(Ones(shape[0]), v.size))
    else:
        flat = v.rearranged(lambda places: np.broadcast_to(places, shape)).flat
    return Array(flat, shape, (*labels, None)[:2])
