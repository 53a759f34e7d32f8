"""An indexed Pyomo component as an array: its entries, its shape, and the labels by which data is matched."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.set import FiniteScalarRangeSet

from ..._pyomo import made
from ...problem import Indices, ModelError


class Owner(IntEnum):
    """Whose labels they are. Data is put in the order of labels that rank no lower than its own."""

    TABLE = 0
    PARAM = 1
    VARIABLE = 2


@dataclass(frozen=True, eq=False)
class Labels:
    """The keys of one axis. Those of a component over ``range(n)`` are a range.

    ``selected`` says that the user has chosen their order, as in ``x[::-1]``.
    """

    keys: Sequence[Any]
    owner: Owner
    selected: bool = False

    def at(self, places: Any) -> Labels | None:
        """A selection keeps the names of variables. Data that is cut to fit is meant to go by position."""
        if isinstance(places, slice) and places == slice(None):
            return self
        if isinstance(keys := self.keys, range) or self.owner != Owner.VARIABLE:
            return None
        chosen = keys[places] if isinstance(places, slice) else [keys[j] for j in places]
        return Labels(chosen, self.owner, selected=True)

    def same(self, other: Labels) -> bool:
        """Whether the keys are equal, in the same order."""
        if isinstance(self.keys, range) and isinstance(other.keys, range):
            return self.keys == other.keys
        return self.keys is other.keys or list(self.keys) == list(other.keys)


def entries(component: Any) -> list[Any]:
    """``list(component.values())``, many times faster when the entries are stored in that order."""
    if component.is_indexed() and len(component) > 64 and component.index_set().isfinite():
        if list(made(component)) == list(_index(component)):
            return list(made(component).values())
    return list(component.values())


def _index(component: Any) -> Any:
    index, size = component.index_set(), len(component)
    if not size or (isinstance(index, FiniteScalarRangeSet) and index.get_interval() == (0, size - 1, 1)):
        return range(size)
    return index


def table(component: Any, ndim: int) -> tuple[list[Any], tuple[Labels, ...]]:
    """The entries of a component, flat or with an axis for each index, and the labels of each axis."""
    if ndim == 1:
        keys = index if isinstance(index := _index(component), range) else list(component.keys())
        return entries(component), (_labels(keys, component),)
    if component.dim() != ndim:
        raise ModelError(f"'{component.name}' does not have two indices. For a vector use pm.vector.")
    keys = list(component.keys())
    axes = [list(dict.fromkeys(key[axis] for key in keys)) for axis in range(ndim)]
    if prod(map(len, axes)) != len(keys):
        raise ModelError(f"'{component.name}' lacks some pairs of its indices. Use pm.vector, which is flat.")
    return [component[key] for key in product(*axes)], tuple(_labels(axis, component) for axis in axes)


def _labels(keys: Sequence[Any], component: Any) -> Labels:
    counted = isinstance(keys, range) or keys == list(range(len(keys)))
    owner = Owner.PARAM if component.ctype is pyo.Param else Owner.VARIABLE
    return Labels(range(len(keys)) if counted else keys, owner)


def frame_labels(values: Any) -> tuple[Labels, ...]:
    """The labels of the axes of a pandas Series or DataFrame. Anything else has none."""
    pandas = sys.modules.get("pandas")
    labelled = pandas is not None and isinstance(values, pandas.Series | pandas.DataFrame)
    return tuple(Labels(axis, Owner.TABLE) for axis in (values.axes if labelled else ()))


def as_frame(values: Any, labels: Sequence[Labels | None]) -> Any:
    """The inverse of `frame_labels`."""
    kind = getattr(sys.modules["pandas"], "Series" if values.ndim == 1 else "DataFrame")
    return kind(values, *(each and each.keys for each in labels))


def matching(name: str, theirs: Labels | None, ours: Labels | None) -> Indices | None:
    """Where each of our labels is among those of another operand, or None if the two go by position."""
    if theirs is None or ours is None or ours.owner < max(theirs.owner, Owner.PARAM):
        return None
    if theirs.owner == Owner.VARIABLE:  # Whole Vars are paired by label if they have the same labels.
        selected = theirs.selected or ours.selected
        positional = selected or len(theirs.keys) != len(ours.keys) or theirs.same(ours)
        return None if positional or set(theirs.keys) != set(ours.keys) else order_of(name, theirs, ours)
    if theirs.owner == Owner.TABLE and isinstance(ours.keys, range):
        return None
    return order_of(name, theirs, ours)


def order_of(name: str, theirs: Labels, ours: Labels) -> Indices | None:
    """Where each of our labels is among theirs; None if they are the same, or have none in common."""
    if len(theirs.keys) not in (1, len(ours.keys)) or theirs.same(ours):  # One would be broadcast.
        return None
    place_of = {label: place for place, label in enumerate(theirs.keys)}
    missing = [label for label in ours.keys if label not in place_of]
    if len(missing) == len(ours.keys):
        return None
    if missing:
        raise ModelError(
            f"The labels of {name} match the variable's only in part: it has no {missing[0]!r}. Give it the "
            "variable's labels, or pass a plain array or list, which is matched by position."
        )
    return np.array([place_of[label] for label in ours.keys], dtype=np.intp)


def shared(left: Labels | None, right: Labels | None) -> Labels | None:
    """The labels of a sum or a product of two arrays that have been matched."""
    if left is None or right is None:
        return left or right
    ranks = [(labels.owner, not isinstance(labels.keys, range)) for labels in (left, right)]
    if ranks[0] != ranks[1]:
        return left if ranks[0] > ranks[1] else right
    same = left.keys is right.keys or (left.owner != Owner.TABLE and left.same(right))
    return (right if left.selected else left) if same else None
