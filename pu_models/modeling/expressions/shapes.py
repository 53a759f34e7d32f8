"""Changes of shape. Each is NumPy run on an array of indices, which gives all its rules at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import islice, pairwise
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ...problem import Indices, ModelError, Ones
from ...problem.arrays import RowChoice
from .graph import Array, Shape
from .labels import Labels, matching
from .nodes import Constant, Join, Operator, Product, Take


def folded(node: Array) -> Array:
    """The node, or its value if it is made of numbers alone."""
    if not node.size:
        return Constant(0.0, node.shape)
    if node.inputs and all(isinstance(each, Constant | Operator) for each in node.inputs):
        with np.errstate(all="ignore"):
            return Constant(node.forward(*(each.forward() for each in node.inputs)), node.shape)
    return node


def taken(v: Array, places: RowChoice) -> Array:
    """The entries at some places of the flat array, in the shape of ``places``."""
    if isinstance(places, slice):
        return folded(Take(v, places))
    flat = places.ravel()
    if len(flat) == v.size and np.array_equal(flat, np.arange(v.size)):
        return v.viewed(places.shape)
    if isinstance(v, Take):
        return taken(v.inputs[0], v.source(places))
    return folded(Take(v, flat)).viewed(places.shape)


def matched(v: Array, labels: Iterable[tuple[int, Labels | None]], name: str) -> Array:
    """``v``, with the entries along some axes in the order of the labels that are given for those."""
    given = v
    for axis, ours in labels:
        if (order := matching(name, v.labels[axis], ours)) is not None:
            own = (*v.labels[:axis], ours, *v.labels[axis + 1 :])
            v = taken(v, np.arange(v.size).reshape(v.shape).take(order, axis))
            v = v.viewed(v.shape, own).spelled("", given)
    return v


def moved(move: Callable[..., Any], *vs: Array) -> Any:
    """What a NumPy function that only moves entries, and fills in zeros, makes of some arrays.

    An axis that stays whole keeps its names, and arrays that come to share one are matched by them.
    """
    starts = np.cumsum([1, *(v.size for v in vs)])
    layout = move(*(start + np.arange(v.size).reshape(v.shape) for v, start in zip(vs, starts, strict=False)))

    def filled(places: Any) -> Array:
        if (places := np.asarray(places)).dtype.kind != "i":
            raise ModelError("This would change the entries of an expression, and not only move them.")
        labels, pieces = _traced(vs, starts, places)
        if not (whole := bool(places.all())):
            pieces = [Constant(0.0), *pieces]
        source = pieces[0] if len(pieces) == 1 else folded(Join(*pieces))
        return taken(source, places - whole).viewed(places.shape, labels)

    return type(layout)(map(filled, layout)) if isinstance(layout, list | tuple) else filled(layout)


def _traced(vs: Sequence[Array], starts: Any, places: Indices) -> tuple[list[Any], Sequence[Array]]:
    """The names along each axis of ``places``, and the arrays in the order of those."""
    labels: list[Any] = [None] * places.ndim
    if not (places.ndim and any(v.named for v in vs)):
        return labels, vs
    order, axes = np.argsort(places, None), [dict[int, int]() for _ in vs]
    runs = pairwise(np.searchsorted(places.flat[order], starts))
    for v, own, start, (first, last) in zip(vs, axes, starts, runs, strict=False):
        there = np.unravel_index(order[first:last], places.shape)
        here = np.unravel_index(places[there] - start, v.shape) if v.named and first < last else ()
        for k, j in np.ndindex(len(here), places.ndim):
            if (names := v.labels[k]) and v.shape[k] == places.shape[j] > 1 and (here[k] == there[j]).all():
                own[k], labels[j] = j, max(labels[j] or names, names, key=lambda each: each.owner)
    pairs = zip(vs, axes, strict=True)
    return labels, [matched(v, [(k, labels[j]) for k, j in own.items()], "an array") for v, own in pairs]


def indexed(v: Array, key: Any) -> Array:
    """``v[key]``, for any of NumPy's keys. It costs what the result does, however large ``v`` is."""
    if v.ndim == 1 and isinstance(key, slice):
        chosen = taken(v, key)
        return chosen.viewed(chosen.shape, [v.labels[0] and v.labels[0].at(key)])
    places: Any = np.broadcast_to(0, v.shape)[key]
    for axis, steps in enumerate(np.indices(v.shape, sparse=True)):
        places = places * v.shape[axis] + np.broadcast_to(steps, v.shape)[key]
    chosen, keys = taken(v, places := np.asarray(places)), key if isinstance(key, tuple) else (key,)
    if any(np.ndim(each) or isinstance(each, bool | np.bool_) for each in keys):
        if v.ndim == chosen.ndim == 1:
            return chosen.viewed(chosen.shape, [v.labels[0] and v.labels[0].at(places)])
        return chosen.viewed(chosen.shape, _traced([v], [0, v.size], places)[0])
    labels, rest = list[Labels | None](), iter(v.labels)
    for each in keys:
        if each is ...:
            labels += islice(rest, v.ndim + 1 - sum(other is not None for other in keys))
        else:
            own = None if each is None else next(rest)
            labels += [own and own.at(each)] if isinstance(each, slice | None) else []
    return chosen.viewed(chosen.shape, [*labels, *rest])


def transposed(v: Array, order: Sequence[int] | None = None) -> Array:
    """With the axes, and their labels, in another order; by default the opposite one."""
    order = range(v.ndim)[::-1] if order is None else order
    if list(order) == list(range(v.ndim)):
        return v
    turned = taken(v, np.arange(v.size).reshape(v.shape).transpose(order))
    return turned.viewed(turned.shape, [v.labels[axis] for axis in order])


def axes_of(v: Array, axis: Any) -> tuple[int, ...]:
    """NumPy's ``axis``, as a tuple of axes that are not negative."""
    try:
        return normalize_axis_tuple(range(v.ndim) if axis is None else axis, v.ndim)
    except (TypeError, ValueError):
        raise ModelError(
            f"axis is {axis!r}, but the shape is {v.shape}. Pass one of its axes, or None."
        ) from None


def reduced(v: Array, axis: Any, keepdims: bool, reduce: Callable[[Array, int], Array]) -> Array:
    """``reduce(entries, width)``, where the entries along ``axis`` are the runs of that width."""
    axes = axes_of(v, axis)
    kept = [each for each in range(v.ndim) if each not in axes]
    shown = range(v.ndim) if keepdims else kept
    shape = tuple(v.shape[each] if each in kept else 1 for each in shown)
    result = reduce(transposed(v, [*kept, *axes]), prod(v.shape[each] for each in axes))
    if result.size != prod(shape):  # of no entries
        return Constant(0.0, shape)
    return result.viewed(shape, [v.labels[each] if each in kept else None for each in shown])


def along(v: Array, axis: int, place: int, function: Callable[[Array], Array]) -> Array:
    """``function`` of the array in which ``axis`` has moved to ``place``, with that axis then moved back."""
    order = [each for each in range(v.ndim) if each != axis]
    order.insert(place, axis)
    return transposed(function(transposed(v, order)), np.argsort(order).tolist())


def common_shape(left: Array, right: Array, name: str) -> Shape:
    """The shape to which NumPy would broadcast both."""
    try:
        return left.shape if left.shape == right.shape else np.broadcast_shapes(left.shape, right.shape)
    except ValueError:
        fault = ""
        if left.ndim == right.ndim == 1:
            fault = f": a vector of length {left.size} meets one of length {right.size}"
            if isinstance(right, Constant):
                fault = f": {name} has {right.size} entries, but there are {left.size} entries in the vector"
        raise ModelError(
            f"The shapes {left.shape} and {right.shape} do not fit{fault}. Make them agree."
        ) from None


def stretched(v: Array, shape: Shape) -> Array:
    """``np.broadcast_to``. Repeats of the whole take no memory."""
    if v.shape == shape:
        return v
    size, padded = prod(shape), (None,) * (len(shape) - v.ndim) + v.labels
    labels = [own if own and len(own.keys) == n else None for own, n in zip(padded, shape, strict=True)]
    own_axes = tuple(v.shape[next((k for k, n in enumerate(v.shape) if n != 1), v.ndim) :])
    if size == v.size:
        return v.viewed(shape, labels)
    if size and shape[len(shape) - len(own_axes) :] == own_axes:
        repeated = folded(Product(Operator(Ones(size // v.size)), v, v.size))
    else:
        repeated = taken(v, np.broadcast_to(np.arange(v.size).reshape(v.shape), shape))
    return repeated.viewed(shape, labels).spelled("", v)
