"""The summands of a vector expression: a block of numbers, applied to a list of Pyomo scalars."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp
from pyomo.core.base.var import VarData
from pyomo.core.expr.numeric_expr import LinearExpression, MonomialTermExpression

from ...problem import (
    Block,
    Data,
    DataBlock,
    DenseData,
    DiagonalBlock,
    Floats,
    Indices,
    Ones,
    PerRow,
    SparseData,
)
from ...problem.arrays import RowChoice, pick, spread
from ...problem.memory import require_memory
from ..components.variables import entries

Scalar: TypeAlias = Any  # a number, or a Pyomo variable, parameter or expression


@dataclass(frozen=True, eq=False)
class Source:
    """Pyomo scalars in a row: as a rule the entries of one Var, but any linear expressions will do."""

    items: list[Scalar]
    distinct_variables: bool

    @classmethod
    def of(cls, items: list[Scalar]) -> Source:
        """A source of anything."""
        variables = all(isinstance(item, VarData) for item in items)
        return cls(items, variables and len(set(map(id, items))) == len(items))

    @classmethod
    def of_component(cls, component: Any) -> Source:
        """The entries of an indexed component, in the order of its index."""
        if component.ctype is pyo.Var and not component.is_reference():
            return cls(entries(component), True)
        return cls.of(list(component.values()))

    def combination(self, places: Indices, factors: Floats) -> Scalar:
        """``Σ factors[j]·items[places[j]]`` as a Pyomo expression."""
        pairs = zip(factors.tolist(), places.tolist(), strict=True)
        if self.distinct_variables:
            monomials = [MonomialTermExpression((factor, self.items[j])) for factor, j in pairs if factor]
            return LinearExpression(monomials) if monomials else 0
        return sum(factor * self.items[j] for factor, j in pairs if factor)


@dataclass(frozen=True, eq=False)
class Part:
    """``coefficient·block·source``. The block's columns are places in the source.

    The coefficient is 1, or an expression of Params that is read at each solve.
    """

    source: Source
    block: Block
    coefficient: Scalar = 1

    @classmethod
    def repeated(cls, scalar: Scalar, size: int, scale: PerRow = 1.0) -> Part:
        """One scalar in every row."""
        return cls(Source.of([scalar]), DataBlock(Ones(size), np.zeros(1, dtype=np.intp), scale))

    def entry(self, row: int) -> Scalar:
        """One row as a Pyomo expression."""
        block = self.block.take(slice(row, row + 1))
        if isinstance(block, DataBlock) and isinstance(block.data, SparseData):
            local = block.to_sparse(len(self.source.items))
            return self.coefficient * self.source.combination(local.indices, local.data)
        return self.coefficient * self.source.combination(block.columns, block.to_dense()[0])

    def take(self, rows: RowChoice) -> Part:
        """Some rows, which may repeat."""
        block = self.block
        if isinstance(block, DiagonalBlock) and not isinstance(rows, slice) and len(set(rows)) < len(rows):
            block = DataBlock(SparseData(sp.eye_array(len(block.columns))), block.columns, block.scale)
        if isinstance(block, DiagonalBlock):
            return replace(self, block=block.take(rows))
        return replace(
            self, block=replace(block, data=block.data.subset(rows), scale=pick(block.scale, rows))
        )

    def multiplied(self, data: Data) -> Part:
        """``data @ self``. It stays factored unless both factors are dense arrays."""
        block, inner = self.block, data.shape[1]
        if isinstance(block, DiagonalBlock):
            if isinstance(block.scale, np.ndarray):
                product = DataBlock(data, block.columns, mixing=sp.diags_array(block.scale, format="csr"))
            else:
                product = DataBlock(data, block.columns, block.scale)
        elif isinstance(block.data, DenseData) and data.in_memory:
            shape = (data.shape[0], block.data.shape[1])
            require_memory(8.0 * shape[0] * shape[1], f"The product of a {data} and a {block.data} matrix")
            array = data.matvec(block.data.array * spread(block.scale, inner)[:, None])
            product = DataBlock(DenseData(array), block.columns, mixing=block.mixing)
        else:
            places = np.arange(len(block.columns))
            mixing = replace(block, columns=places).to_sparse(len(places))
            product = DataBlock(data, block.columns, mixing=mixing)
        return replace(self, block=product)
