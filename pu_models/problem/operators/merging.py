"""Join the blocks of a sum that read the same array, so that one product serves them all."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..arrays import PerRow, Sparse, some
from .algebra import stored, summed
from .blocks import Block, DataBlock, DiagonalBlock

_FEW = 8  # Each block costs a call in a product, and each pair of blocks one in a Gram matrix.


def merged(blocks: Sequence[Block]) -> tuple[Block, ...]:
    """The same sum with few blocks, and without those that are zero."""
    blocks = [block for block in blocks if len(block.columns) and some(block.scale)]
    if len(blocks) > _FEW and len(plain := [block for block in blocks if stored(block) < np.inf]) > _FEW:
        blocks = [summed(plain), *(block for block in blocks if stored(block) == np.inf)]
    kept: list[Block] = []
    for block in blocks:
        for place, earlier in enumerate(kept):
            if (joined := _joined(earlier, block)) is not None:
                kept[place] = joined
                break
        else:
            kept.append(block)
    return tuple(block for block in kept if len(block.columns) and some(block.scale))


def _joined(left: Block, right: Block) -> Block | None:
    same_columns = np.array_equal(left.columns, right.columns)
    if isinstance(left, DiagonalBlock) and isinstance(right, DiagonalBlock):
        return replace(left, scale=left.scale + right.scale) if same_columns else None
    if not (isinstance(left, DataBlock) and isinstance(right, DataBlock) and left.data is right.data):
        return None
    if same_columns and left.mixing is right.mixing:
        return replace(left, scale=left.scale + right.scale)
    if (ratio := _ratio(right.scale, left.scale)) is None:
        return None
    columns = np.flatnonzero(np.bincount(np.concatenate([left.columns, right.columns])))  # their union
    return replace(left, columns=columns, mixing=_mixing(left, columns) + ratio * _mixing(right, columns))


def _ratio(scale: PerRow, base: PerRow) -> float | None:
    """The number ``r`` with ``scale == r·base``, if there is one."""
    scales, bases = (np.ravel(values) for values in np.broadcast_arrays(scale, base))
    if not bases.any():
        return None
    largest = np.argmax(np.abs(bases))
    ratio = float(scales[largest] / bases[largest])
    return ratio if np.array_equal(scales, ratio * bases) else None


def _mixing(block: DataBlock, columns: np.ndarray) -> Sparse:
    """The block's mixing matrix over a larger, sorted set of columns."""
    place_of = np.empty(columns.max(initial=-1) + 1, dtype=np.intp)
    place_of[columns] = np.arange(len(columns))
    placed = DiagonalBlock(place_of[block.columns]).to_sparse(len(columns))
    return placed if block.mixing is None else sp.csr_array(block.mixing @ placed)
