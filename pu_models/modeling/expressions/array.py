"""An array of expressions as data: its entries, its shape and its labels, and how it is indexed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...problem import ModelError
from .deferring import TakesPrecedence
from .indexed import Labels, Owner, shared
from .parts import Flat


class ArrayLike(TakesPrecedence):
    """A public object that stands for an `Array`."""

    def _expression(self) -> Array:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class Array:
    """The entries, row by row, in a shape of at most two axes. One without axes is a scalar."""

    flat: Flat
    shape: tuple[int, ...]
    labels: tuple[Labels | None, ...] = (None, None)

    @property
    def size(self) -> int:
        """The number of entries."""
        return self.flat.size

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    def transposed(self) -> Array:
        """With the axes in the other order."""
        return replace(self.rearranged(np.transpose), labels=self.labels[::-1]) if self.ndim == 2 else self

    def flattened(self) -> Array:
        """With one axis."""
        return self if self.ndim == 1 else Array(self.flat, (self.size,))

    def indexed(self, key: Any) -> Array:
        """``self[key]``, for any of NumPy's keys."""
        if self.ndim == 1 and isinstance(key, slice):
            flat = self.flat.take(key)
            return Array(flat, (flat.size,), (self._labels_at(0, key), None))
        axes = np.indices(self.shape, sparse=True)
        places = [np.broadcast_to(axis, self.shape)[key] for axis in axes]
        v = self._at(np.asarray(places[0] if self.ndim == 1 else places[0] * self.shape[1] + places[1]))
        if self.ndim == 1 and v.ndim == 1:
            return replace(v, labels=(self._labels_at(0, places[0]), None))
        return replace(v, labels=self._labels_left(key))

    def _labels_at(self, axis: int, places: Any) -> Labels | None:
        """A selection keeps the names of variables. Data that is cut to fit is meant to go by position."""
        labels = self.labels[axis]
        if labels is None or (isinstance(places, slice) and places == slice(None)):
            return labels
        if isinstance(keys := labels.keys, range) or labels.owner != Owner.VARIABLE:
            return None
        return Labels(keys[places] if isinstance(places, slice) else [keys[j] for j in places], labels.owner)

    def _labels_left(self, key: Any) -> tuple[Labels | None, ...]:
        keys = (*(key if isinstance(key, tuple) else (key,)), slice(None))[: self.ndim]
        if not all(isinstance(each, slice | int | np.integer) for each in keys):
            return None, None
        kept = [self._labels_at(axis, each) for axis, each in enumerate(keys) if isinstance(each, slice)]
        return (*kept, None, None)[:2]

    def like(self, flat: Flat, other: Array | None = None) -> Array:
        """Other entries in this shape, with the labels of this vector and of ``other`` where they agree."""
        labels = self.labels if other is None else tuple(map(shared, self.labels, other.labels))
        return Array(flat, self.shape, labels)

    def rearranged(self, move: Callable[[Any], Any]) -> Array:
        """The entries where a NumPy function that only moves entries would put them."""
        return self._at(np.asarray(move(np.arange(self.size).reshape(self.shape))))

    def _at(self, places: Any) -> Array:
        if places.ndim > 2:
            raise ModelError(f"An expression has at most two axes, not the shape {places.shape}. Use a list.")
        rows = places.ravel()
        unmoved = len(rows) == self.size and np.array_equal(rows, np.arange(self.size))
        return Array(self.flat if unmoved else self.flat.take(rows), places.shape)
