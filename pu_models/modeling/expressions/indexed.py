"""An indexed Pyomo component as an array: its entries, its shape, and the labels by which data is matched."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from pyomo.core.base.set import FiniteScalarRangeSet

from ...problem import Indices, ModelError

Labels: TypeAlias = Sequence[Any] | None  # of one axis; a range for a component indexed by range(n)


def declared_shape(component: Any) -> tuple[int, ...] | None:
    """The shape that one of our own components was given."""
    return getattr(component, "_array_shape", None)


def entries(component: Any) -> list[Any]:
    """``list(component.values())``, many times faster when the entries are stored in that order."""
    if component.is_indexed() and len(component) > 64 and component.index_set().isfinite():
        if list(component._data) == list(_index(component)):
            return list(component._data.values())
    return list(component.values())


def _index(component: Any) -> Any:
    shape, index = declared_shape(component), component.index_set()
    if shape is not None and len(shape) == 2:
        return product(*map(range, shape))
    if isinstance(index, FiniteScalarRangeSet) and index.get_interval() == (0, len(component) - 1, 1):
        return range(len(component))
    return index


def flat_labels(component: Any) -> Labels:
    """The indices of the entries."""
    return index if isinstance(index := _index(component), range) else _compact(list(component.keys()))


def table(component: Any) -> tuple[list[Any], tuple[Labels, Labels]]:
    """The entries of a component with two indices, row by row, and the labels of the rows and columns."""
    if (shape := declared_shape(component)) is not None and len(shape) == 2:
        return entries(component), (range(shape[0]), range(shape[1]))
    if component.dim() != 2:
        raise ModelError(f"'{component.name}' does not have two indices. For a vector use pm.vector.")
    keys = list(component.keys())
    rows, columns = (list(dict.fromkeys(key[axis] for key in keys)) for axis in (0, 1))
    if len(rows) * len(columns) != len(keys):
        raise ModelError(f"'{component.name}' lacks some pairs of its indices. Use pm.vector, which is flat.")
    return [component[key] for key in product(rows, columns)], (_compact(rows), _compact(columns))


def _compact(keys: list[Any]) -> Labels:
    return range(len(keys)) if keys == list(range(len(keys))) else keys


def frame_labels(values: Any) -> tuple[Labels, ...] | None:
    """The labels of each axis of a pandas Series or DataFrame."""
    pandas = sys.modules.get("pandas")
    labelled = pandas is not None and isinstance(values, pandas.Series | pandas.DataFrame)
    return tuple(values.axes) if labelled else None


def matching(name: str, theirs: Labels, ours: Labels) -> Indices | None:
    """Where each of our labels is among theirs, or None if the two go by position."""
    if theirs is None or ours is None or len(theirs) != len(ours) or theirs is ours:
        return None
    if (isinstance(theirs, range) and theirs == ours) or list(theirs) == list(ours):
        return None
    place_of = {label: place for place, label in enumerate(theirs)}
    missing = [label for label in ours if label not in place_of]
    if len(missing) == len(ours):
        return None
    if missing:
        raise ModelError(
            f"The labels of {name} match the variable's only in part: it has no {missing[0]!r}. Give it the "
            "variable's labels, or pass a plain array or list, which is matched by position."
        )
    return np.array([place_of[label] for label in ours], dtype=np.intp)
