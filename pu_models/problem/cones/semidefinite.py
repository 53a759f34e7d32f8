"""The cone of positive semidefinite matrices."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from math import isqrt

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, Indices, Sparse
from ..spectra import Linearised, projected, spectral_map
from .cone import Cone


@dataclass(frozen=True)
class SemidefiniteCone(Cone):
    """Symmetric matrices with no negative eigenvalue. It is its own dual.

    A point is the lower triangle, row after row, with the entries off the diagonal times √2. So the dot
    product of two points is that of their matrices.
    """

    feature = "semidefinite_cone"

    def project(self, v: Floats) -> Floats:
        values, vectors = np.linalg.eigh(self.unpack(v))
        return projected(
            v, self.pack(vectors * np.maximum(values, 0.0)[:, None] @ vectors.mT), values.shape[1]
        )

    project_dual = project

    def projection(self, v: Floats) -> Linearised:
        """`project`, with its derivative."""
        values, vectors = np.linalg.eigh(self.unpack(v))
        found = spectral_map(
            (vectors, values, vectors.mT), np.maximum(values, 0.0), np.heaviside(values, 0.0)
        )

        def product(moves: Floats) -> Floats:
            changes = found.product(self.unpack(moves.reshape(-1, v.shape[1])).reshape(-1, *vectors.shape))
            return self.pack(changes.reshape(-1, *vectors.shape[1:])).reshape(moves.shape)

        return Linearised(
            self.pack(found.image), found.diagonal[:, *np.tril_indices(values.shape[1])], product
        )

    @staticmethod
    @lru_cache(16)
    def packing(order: int) -> Sparse:
        """The map from a matrix's entries, row after row, to the point of its symmetric part."""
        i, j = np.tril_indices(order)
        places = np.tile(np.arange(len(i)), 2), np.r_[i * order + j, j * order + i]
        return sp.csr_array((np.tile(np.where(i == j, 0.5, 0.5**0.5), 2), places), (len(i), order**2))

    @classmethod
    def pack(cls, matrices: Floats) -> Floats:
        """The points of an array of shape (count, order, order)."""
        return np.asarray(cls.packing(matrices.shape[-1]) @ matrices.reshape(len(matrices), -1).T).T

    @classmethod
    def unpack(cls, v: Floats) -> Floats:
        """The matrices of an array of shape (count, width)."""
        order = isqrt(2 * v.shape[1])
        places, factors = _unpacking(order)
        return np.asarray(v[:, places] * factors)


@lru_cache(16)
def _unpacking(order: int) -> tuple[Indices, Floats]:
    """For each entry of a matrix, its place in the point and its factor."""
    low, high = np.sort(np.indices((order, order)), axis=0)
    return high * (high + 1) // 2 + low, np.where(low == high, 1.0, 0.5**0.5)
