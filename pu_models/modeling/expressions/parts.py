"""The flat form of every vector: a sum of blocks of numbers, each applied to a source, and an offset."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.var import VarData
from pyomo.core.expr.numeric_expr import LinearExpression, MonomialTermExpression

from ...problem import Block, Data, DataBlock, DiagonalBlock, Floats, Indices, PerRow, SparseData
from ...problem.arrays import RowChoice, compact, count, pick, spread
from ...problem.operators.algebra import entries, multiplied, selected, stored, summed
from .evaluation import Evaluator
from .graph import Scalar, Source, is_sum, operands, post_order
from .referenced import Referenced
from .sums import Sum


class Scalars(Source):
    """Pyomo scalars in a row. As a rule they are distinct ``variables``, the entries of one Var."""

    def __init__(self, items: list[Scalar], variables: bool | None = None) -> None:
        if variables is None:
            variables = all(isinstance(i, VarData) for i in items) and len(set(map(id, items))) == len(items)
        self.items, self.variables, self.size, self.constant = items, variables, len(items), not variables
        for node in post_order(self.operands(), lambda node: () if is_sum(node) else operands(node)):
            if is_sum(node):
                self.depth = max(self.depth, node.source.depth)
            self.constant = self.constant and not node.is_potentially_variable()

    @classmethod
    def unread(cls, items: Sequence[Scalar]) -> Scalars:
        """Expressions with variables, for the compiler, which has read them already."""
        source = cls([], False)
        source.items, source.size, source.constant = list(items), len(items), False
        return source

    def operands(self) -> Sequence[Any]:
        return () if self.variables else self.items

    def values(self, point: Evaluator) -> Floats:
        return np.array([point.scalar(item) for item in self.items], dtype=np.float64)

    def written(self, places: Indices, weights: Floats) -> Scalar:
        pairs = zip(weights.tolist(), places.tolist(), strict=True)
        if self.variables:
            monomials = [MonomialTermExpression((factor, self.items[j])) for factor, j in pairs if factor]
            return LinearExpression(monomials) if monomials else 0
        return sum(factor * self.items[j] for factor, j in pairs if factor)


class Parameters(Source):
    """The array of an `ArrayParam`."""

    constant = True

    def __init__(self, param: Any) -> None:
        self.param, self.size = param, len(param)

    def operands(self) -> Sequence[Any]:
        return ()

    def values(self, point: Evaluator) -> Floats:
        return np.ravel(point.leaf(self.param))

    def written(self, places: Indices, weights: Floats) -> Scalar:
        pairs = zip(weights.tolist(), places.tolist(), strict=True)
        return sum(
            factor * self.param[divmod(j, self.param.shape[1]) if self.param.ndim == 2 else j]
            for factor, j in pairs
            if factor
        )


def combination(source: Source, places: Indices, weights: Floats) -> Scalar:
    """``Σ weights[j]·source[places[j]]``. What has variables and operands is written out only on demand."""
    if source.constant or isinstance(source, Scalars):
        return source.written(places, weights)
    used = np.flatnonzero(weights)
    return Sum(source, weights[used], places[used]) if len(used) else 0


@dataclass(frozen=True, eq=False)
class Part:
    """``block·source``. The block's columns are places in the source, and it is made of ``matrices``."""

    source: Source
    block: Block
    matrices: tuple[Referenced, ...] = ()

    @property
    def whole(self) -> bool:
        """Whether the part is its source, entry by entry, but for the block's scale."""
        block, size = self.block, self.source.size
        return (
            isinstance(block, DiagonalBlock)
            and len(block.columns) == size
            and bool((np.diff(block.columns) == 1).all())
        )

    def entry(self, row: int) -> Scalar:
        """One row as a Pyomo expression."""
        block = self.block.take(slice(row, row + 1))
        if isinstance(block, DataBlock) and isinstance(block.data, SparseData):
            weights, _, places = entries(block)
            return combination(self.source, places, weights)
        return combination(self.source, block.columns, block.to_dense()[0])

    def values(self, point: Evaluator) -> Floats:
        """The rows at a point."""
        source, places = self.source, self.block.columns
        if isinstance(source, Scalars) and source.variables:
            return self.block.matvec(
                np.array([point.leaf(source.items[j]) for j in places.tolist()], dtype=np.float64)
            )
        return self.block.matvec(point.source(source)[places])


@dataclass(frozen=True, eq=False)
class Flat:
    """``Σ parts + offset``, with ``size`` rows."""

    size: int
    parts: tuple[Part, ...] = ()
    offset: PerRow = 0.0

    @classmethod
    def of(cls, source: Source) -> Flat:
        """The entries of a source."""
        return cls(source.size, (Part(source, DiagonalBlock(np.arange(source.size))),))

    @property
    def constant(self) -> bool:
        """Whether it is made of numbers and Params alone."""
        return all(part.source.constant for part in self.parts)

    def require_unchanged(self) -> None:
        """Raise if a user's array no longer holds what it held when the model was built."""
        for matrix in _matrices(self.parts):
            matrix.require_unchanged()

    def entry(self, row: int) -> Scalar:
        """One row as a Pyomo expression."""
        return pyo.quicksum(part.entry(row) for part in self.parts) + float(
            spread(self.offset, self.size)[row]
        )

    def values(self, point: Evaluator) -> Floats:
        """The rows at a point."""
        self.require_unchanged()
        return sum((part.values(point) for part in self.parts), spread(self.offset, self.size).copy())

    def take(self, rows: RowChoice) -> Flat:
        """Some rows, which may repeat."""
        parts = tuple(replace(part, block=selected(part.block, rows)) for part in self.parts)
        size = count(rows, self.size)
        return Flat(size, parts, pick(self.offset, rows)) if size else Flat(0)

    def scaled(self, factor: PerRow) -> Flat:
        """With each row multiplied by a factor."""
        parts = tuple(Part(part.source, part.block.scaled(factor), part.matrices) for part in self.parts)
        return Flat(self.size, parts, factor * self.offset if np.any(self.offset) else 0.0)

    def multiplied(self, data: Data, *matrices: Referenced) -> Flat:
        """``data @ self``, where ``data`` is made of ``matrices``."""
        parts = tuple(Part(p.source, multiplied(data, p.block), p.matrices + matrices) for p in self.parts)
        offset = data.matvec(spread(self.offset, self.size).copy()) if np.any(self.offset) else 0.0
        return Flat(data.shape[0], parts, compact(offset))

    def folded(self) -> Flat:
        """The same sum, with one part for those that read the same entries of a source again and again."""
        by_source = defaultdict(list)
        for part in self.parts:
            by_source[part.source if stored(part.block) < np.inf else part].append(part)
        parts = []
        for alike in by_source.values():
            places = np.concatenate([part.block.columns for part in alike])
            if len(alike) > 2 and len(places) >= 2 * len(np.unique(places)):
                alike = [Part(alike[0].source, summed([part.block for part in alike]), _matrices(alike))]
            parts += alike
        return replace(self, parts=tuple(parts))


def _matrices(parts: Iterable[Part]) -> tuple[Referenced, ...]:
    return tuple(dict.fromkeys(matrix for part in parts for matrix in part.matrices))
