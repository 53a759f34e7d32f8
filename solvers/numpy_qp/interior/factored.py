"""The rows of a program, with the user's arrays left where they are."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from pu_models.backend.sparsity import NARROW, filled_share
from pu_models.problem import (
    Block,
    DataBlock,
    Floats,
    Indices,
    Matrix,
    Ones,
    PerRow,
    Sparse,
    SparseData,
    spread,
)
from pu_models.problem.operators.products import same_block

from .presolve import Presolved

FEW = 16  # a variable in no more rows than this may be a slack
_TINY = 400  # entries, up to which an array costs more in calls than its copy does in arithmetic


@dataclass(frozen=True, eq=False)
class Factored:
    """``B = uses·Z + rest``, where ``Z`` stacks the ``bases``.

    Groups that scale the same array cost one pass between them. ``rest``
    is sparse, and has the slacks. A base spans the problem's variables, of which
    ``variables`` are the program's.
    """

    bases: list[Matrix]
    uses: Sparse
    rest: Sparse
    variables: Indices
    absolute: bool = False

    @classmethod
    def of(cls, presolved: Presolved) -> Factored:
        """Split each group into data and the rest, and find the groups whose data is the same."""
        width = presolved.problem.n_variables
        bases: list[Matrix] = []
        uses, factors, rests = [np.zeros(0, np.intp)], [np.zeros(0)], []
        for matrix in presolved.matrices:
            size, data = matrix.shape[0], _data_blocks(matrix)
            parts = [block.to_sparse(width) for block in matrix.blocks if block not in data]
            rests.append(sum(parts[1:], parts[0]) if parts else sp.csr_array(matrix.shape))
            base, factor = _normalised(matrix, data)
            known = next((k for k, other in enumerate(bases) if _same(base, other)), len(bases))
            if data and known == len(bases):
                bases.append(base)
            uses.append(sum(other.shape[0] for other in bases[:known]) + np.arange(size))
            factors.append(spread(factor, size))
        used, weights = np.concatenate(uses)[presolved.rows], np.concatenate(factors)[presolved.rows]
        live = weights != 0
        shape = (len(used), sum(base.shape[0] for base in bases))
        usage = sp.csr_array((weights[live], used[live], np.concatenate([[0], np.cumsum(live)])), shape)
        return cls(bases, usage, presolved.restrict(rests), presolved.variables)

    @cached_property
    def starts(self) -> Indices:
        """The first row of each base in ``Z``, and the number of rows of ``Z``."""
        return np.cumsum([0, *(base.shape[0] for base in self.bases)])

    @property
    def entries(self) -> int:
        """How many numbers are stored."""
        arrays = (block.data for base in self.bases for block in base.blocks if isinstance(block, DataBlock))
        sizes = (data.array.nnz if isinstance(data, SparseData) else math.prod(data.shape) for data in arrays)
        return int(self.rest.nnz + sum(sizes))

    @property
    def shape(self) -> tuple[int, int]:
        return self.rest.shape  # type: ignore[no-any-return]

    @cached_property
    def T(self) -> _Transposed:
        return _Transposed(self)

    def __abs__(self) -> Factored:
        return replace(self, uses=abs(self.uses), rest=abs(self.rest), absolute=True)

    def __matmul__(self, x: Floats) -> Floats:
        product: Floats = self.rest @ x
        if self.bases and x[: len(self.variables)].any():
            whole = np.zeros(self.bases[0].shape[1])
            whole[self.variables] = x[: len(self.variables)]
            parts = [base.abs_matvec(whole) if self.absolute else base.matvec(whole) for base in self.bases]
            product += self.uses @ np.concatenate(parts)
        return product

    def places(self, base: Matrix) -> tuple[Indices, Indices]:
        """Which of a base's `Matrix.columns` are not fixed, and their numbers in the program."""
        present = np.flatnonzero(np.isin(base.columns, self.variables, kind="table"))
        return present, np.searchsorted(self.variables, base.columns[present])

    def uses_of(self, number: int) -> Sparse:
        """The part of ``uses`` that refers to one base."""
        return self.uses[:, self.starts[number] : self.starts[number + 1]]

    def mixed(self, left: Sparse, added: Sparse) -> Factored:
        """``left·B + added``."""
        return replace(self, uses=left @ self.uses, rest=left @ self.rest + added)


class _Transposed:
    def __init__(self, matrix: Factored) -> None:
        self._bases, self._starts, self._variables = matrix.bases, matrix.starts, matrix.variables
        self._uses, self._rest, self._absolute = matrix.uses.T, matrix.rest.T, matrix.absolute

    def __matmul__(self, y: Floats) -> Floats:
        product: Floats = self._rest @ y
        stacked = self._uses @ y
        for base, start in zip(self._bases, self._starts[:-1], strict=True):
            part = stacked[start : start + base.shape[0]]
            if part.any():
                product[: len(self._variables)] += (
                    base.abs_rmatvec(part) if self._absolute else base.rmatvec(part)
                )[self._variables]
        return product


def _data_blocks(matrix: Matrix) -> list[DataBlock]:
    """The blocks that are worth leaving in place, and the intercepts that go with them."""
    blocks = [block for block in matrix.blocks if isinstance(block, DataBlock)]
    data = [block for block in blocks if _is_data(block)]
    return data + [block for block in blocks if data and isinstance(block.data, Ones)]


def _is_data(block: Block) -> bool:
    if not isinstance(block, DataBlock) or isinstance(block.data, Ones) or not min(block.data.shape):
        return False
    if isinstance(block.data, SparseData):
        counts = np.bincount(block.data.array.indices, minlength=block.data.shape[1])
        scattered = block.data.array.nnz > block.data.shape[0] and filled_share(block.data) > NARROW
        return bool(scattered and np.median(counts) > FEW)
    return not block.data.in_memory or (min(block.data.shape) > 1 and math.prod(block.data.shape) > _TINY)


def _normalised(matrix: Matrix, blocks: list[DataBlock]) -> tuple[Matrix, PerRow]:
    """The blocks, with each row's first scale that is not zero taken out as a factor."""
    factor = np.zeros(())
    for block in blocks:
        factor = np.where(factor == 0, block.scale, factor)
    scales = [np.where(factor == 0, 1.0, block.scale / factor) for block in blocks]
    unscaled = [
        replace(block, scale=float(scale.flat[0]) if np.ptp(scale) == 0 else scale)
        for block, scale in zip(blocks, scales, strict=True)
    ]
    return Matrix(matrix.shape, tuple(unscaled)), factor


def _same(left: Matrix, right: Matrix) -> bool:
    return len(left.blocks) == len(right.blocks) and all(map(same_block, left.blocks, right.blocks))
