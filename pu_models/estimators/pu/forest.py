"""A sum of decision trees as plain arrays, which need no scikit-learn to evaluate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, pairwise

import numpy as np
from numpy.typing import NDArray

from ...formulations.arguments import dense
from ...problem.arrays import Floats, Indices
from ..rows import Table

MOST_NODES = 256  # of one tree, so that a leaf's number is a byte

Codes = NDArray[np.uint8]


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
        if not np.array_equal(np.sort((children + self._roots)[:, splits], axis=None), np.flatnonzero(own)):
            raise ValueError("its trees_ have a node without exactly one parent")

    def scores(self, X: Table) -> Floats:
        total = np.zeros(X.shape[0])
        for nodes, leaves, places in self._leaves(X):
            total += self.value[nodes][leaves].take(places)
        return total

    def contributions(self, X: Table) -> Floats:
        """Each step down a tree changes the value, and the deciding column gets the change (Saabas)."""
        used, place = np.unique(self.column, return_inverse=True)
        totals = np.zeros((X.shape[0], len(used)))
        for nodes, leaves, places in self._leaves(X):
            value, paths = self.value[nodes], np.zeros((nodes.stop - nodes.start, len(used)))
            for node in np.flatnonzero(self.column[nodes] >= 0):
                for child in (self.left[nodes][node], self.right[nodes][node]):
                    paths[child] = paths[node]
                    paths[child, place[nodes][node]] += value[child] - value[node]
            totals += paths[leaves][places]
        result = np.zeros(X.shape)
        result[:, used[1:]] = totals[:, 1:]  # The first is the leaves' −1.
        return result

    @property
    def _roots(self) -> Indices:
        """The root of each node's tree."""
        return np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)

    def _leaves(self, X: Table) -> Iterator[tuple[slice, Indices, Codes]]:
        """Each tree's nodes, those of them that are leaves, and each row's place among these.

        The rows that reach a node are a set of bits, which a split divides in two: that is several times as
        fast as following each row down by look-ups.
        """
        used = np.unique(self.column[self.column >= 0])
        entries = dict(zip(used.tolist(), np.ascontiguousarray(dense(X[:, used]).T, float), strict=True))
        above = cache(lambda column, cut: np.packbits(entries[column] > cut))
        steps = zip(*(each.tolist() for each in (self.column, self.cut, self.left, self.right)), strict=True)
        bits = np.full((self.sizes.max(), -(-X.shape[0] // 8)), 0xFF, np.uint8)
        sets = list(bits)
        for root, end in pairwise([0, *self.sizes.cumsum().tolist()]):
            for node, (column, cut, left, right) in enumerate(islice(steps, end - root)):
                if column >= 0:
                    np.bitwise_and(sets[node], above(column, cut), out=sets[right])
                    np.bitwise_xor(sets[node], sets[right], out=sets[left])
            leaves = np.flatnonzero(self.column[root:end] < 0)
            yield slice(root, end), leaves, _places(bits[leaves], X.shape[0])


def _places(sets: Codes, count: int) -> Codes:
    """Which of the disjoint `sets` holds each of so many rows, found one binary digit at a time."""
    numbers, places = np.arange(len(sets)), np.zeros(count, np.uint8)
    for digit in reversed(range((len(sets) - 1).bit_length())):
        places += places
        places += np.unpackbits(np.bitwise_or.reduce(sets[numbers & 1 << digit > 0]), count=count)
    return places
