"""A sum of decision trees as plain arrays, which need no scikit-learn to evaluate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...problem.arrays import Floats, Indices
from ..rows import Table

MOST_NODES = 256  # of one tree, so that a node's number is a byte


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees, one tree after another, each node before its children.

    A row goes to ``right`` if its entry in ``column`` is above ``cut``, else to ``left``; both count from the
    tree's root. A leaf has the column −1. A node's ``value`` is the mean of the training rows that reach it.
    """

    sizes: Indices
    column: Indices
    cut: Floats
    left: Indices
    right: Indices
    value: Floats

    @classmethod
    def joined(cls, forests: Sequence["Forest"]) -> "Forest":
        return cls(*map(np.concatenate, zip(*(vars(each).values() for each in forests), strict=True)))

    def scaled(self, factor: float) -> "Forest":
        return replace(self, value=factor * self.value)

    def check(self, columns: int) -> None:
        """Raise a ValueError unless these arrays are trees over so many columns."""
        count, splits = self.sizes.sum(), self.column >= 0
        if not (
            all(each.dtype.kind == "i" for each in (self.sizes, self.column, self.left, self.right))
            and all(
                each.shape == (count,) for each in (self.column, self.cut, self.left, self.right, self.value)
            )
            and 0 < self.sizes.min() <= self.sizes.max() <= MOST_NODES
            and self.column.max() < columns
            and np.isfinite([self.cut, self.value]).all()
        ):
            raise ValueError("its trees_ are no trees")
        own, children = np.arange(count) - self._roots, np.array([self.left, self.right])
        if not ((own < children) & (children < self.sizes.repeat(self.sizes)))[:, splits].all():
            raise ValueError("its trees_ have a branch that leads nowhere")

    def scores(self, X: Table) -> Floats:
        total = np.zeros(X.shape[0])
        for nodes, leaves in self._leaves(X):
            total += self.value[nodes].take(leaves)
        return total

    def contributions(self, X: Table) -> Floats:
        """Each step down a tree changes the value, and the deciding column gets the change (Saabas)."""
        used, place = np.unique(self.column, return_inverse=True)
        totals = np.zeros((X.shape[0], len(used)))
        for nodes, leaves in self._leaves(X):
            value, paths = self.value[nodes], np.zeros((nodes.stop - nodes.start, len(used)))
            for node in np.flatnonzero(self.column[nodes] >= 0):
                for child in (self.left[nodes][node], self.right[nodes][node]):
                    paths[child] = paths[node]
                    paths[child, place[nodes][node]] += value[child] - value[node]
            totals += paths[leaves]
        result = np.zeros(X.shape)
        result[:, used[1:]] = totals[:, 1:]  # The first is the leaves' −1.
        return result

    @property
    def _roots(self) -> Indices:
        """The root of each node's tree."""
        return np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)

    def _leaves(self, X: Table) -> Iterator[tuple[slice, Indices]]:
        """Each tree's nodes, and the leaf of each row.

        It works upward, a whole column at a time: comparing bytes in order is several times as fast as
        following each row down by look-ups.
        """
        used = np.unique(self.column[self.column >= 0])
        rows = np.array((X[:, used].toarray() if sp.issparse(X) else X[:, used]).T, dtype=float, order="C")
        entries, end = dict(zip(used.tolist(), rows, strict=True)), 0
        numbers = list(np.arange(MOST_NODES, dtype=np.uint8)[:, None])

        @cache
        def above(column: int, cut: float) -> Any:
            return (entries[column] > cut).view(np.uint8)

        steps = list(
            zip(*(each.tolist() for each in (self.column, self.cut, self.left, self.right)), strict=True)
        )
        for size in self.sizes.tolist():
            nodes, end, reached = slice(end, end + size), end + size, numbers[:size]
            for node, (column, cut, left, right) in zip(range(size)[::-1], steps[nodes][::-1], strict=True):
                if column >= 0:
                    reached[node] = reached[left] + above(column, cut) * (reached[right] - reached[left])
            yield nodes, np.broadcast_to(reached[0], X.shape[:1]).astype(np.int64)
