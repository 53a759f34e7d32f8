"""Functions of a matrix's eigenvalues or singular values.

Such a function inherits its slopes, its conjugate and its projections from the function of the vector of
those values (Lewis, 1995 and 1996). A group is a matrix, row after row.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, Sparse
from ..errors import ModelError
from ..spectra import Linearised, projected, spectral_map
from .atom import Atom, Sublinear
from .graph import Affine, Graph


@dataclass(frozen=True)
class Spectral(Sublinear):
    """``inner`` of the singular values; if ``symmetric``, of the eigenvalues of the symmetric part."""

    shape: tuple[int, int]
    inner: ClassVar[Atom]
    symmetric: ClassVar[bool]

    def __post_init__(self) -> None:
        if self.symmetric and self.shape[0] != self.shape[1]:
            raise ModelError(
                f"{self.name.lstrip('-')} has a matrix of shape {self.shape}. Pass a square one."
            )
        object.__setattr__(self, "width", self.shape[0] * self.shape[1])

    @property
    def order(self) -> int:
        """That of the semidefinite cone in its graph."""
        return sum(self.shape)

    def matrices(self, z: Floats) -> Floats:
        """The groups as matrices. One that is not finite counts as zero, since LAPACK refuses it."""
        z = np.where(np.isfinite(z).all(axis=-1, keepdims=True), z, 0.0).reshape(*z.shape[:-1], *self.shape)
        return (z + z.mT) / 2 if self.symmetric else z

    def spectrum(self, z: Floats) -> Floats:
        """Each group's eigenvalues or singular values."""
        matrices = self.matrices(z)
        return np.asarray((np.linalg.eigvalsh if self.symmetric else np.linalg.svdvals)(matrices), np.float64)

    def factors(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        """``U``, the `spectrum` and ``V⊤``."""
        if not self.symmetric:
            return np.linalg.svd(self.matrices(z), full_matrices=False)
        values, vectors = np.linalg.eigh(self.matrices(z))
        return vectors, values, vectors.mT

    def lifted(self, function: Callable[[Floats], Floats], z: Floats) -> Floats:
        """The matrices with ``function`` of their spectrum in its place."""
        left, values, right = self.factors(z)
        return np.asarray(left * function(values)[:, None] @ right).reshape(z.shape)

    def value(self, z: Floats) -> Floats:
        with np.errstate(all="ignore"):
            values = self.inner.value(np.clip(self.spectrum(z), *self.inner.domain))
        return np.where(np.isfinite(z).all(axis=1), values.reshape(len(z), -1).sum(axis=1), np.nan)

    def derivative(self, z: Floats) -> Floats:
        return self.lifted(self.inner.derivative, z)

    def project(self, s: Floats) -> Floats:
        return projected(s, self.lifted(self.inner.project, s), max(self.shape))

    def proximal(self, s: Floats, step: Floats) -> Linearised:
        factors = self.factors(s)
        found = spectral_map(factors, *self.inner_proximal(factors[1], step[:, None]), self.symmetric)
        return Linearised(
            found.image.reshape(s.shape),
            found.diagonal.reshape(s.shape),
            lambda v: found.product(v.reshape(*v.shape[:-1], *self.shape)).reshape(v.shape),
        )

    def inner_proximal(self, s: Floats, step: Floats) -> tuple[Floats, Floats, Floats | None]:
        """`proximal` of ``inner``, and ``d`` and ``v`` in its derivative ``diag(d) − vv⊤``.

        This one serves a projection that holds each entry, leaves it, or shifts it with all the others.
        """
        images = self.inner.project(s)
        if self.inner.entrywise:
            return images, 1.0 * (images == s), None
        shifted = (images != 0) & (images != s).any(axis=1, keepdims=True)
        counts = np.maximum(shifted.sum(axis=1, keepdims=True), 1)
        return images, 1.0 * (images != 0), shifted / np.sqrt(counts)

    @property
    def smallest(self) -> Atom:
        return type(self)((2, 2))


def diagonal(order: int) -> Sparse:
    """The map from a square matrix's entries to its diagonal."""
    return sp.eye_array(order**2, format="csr")[:: order + 1]


def identity(graph: Graph, t: Affine, order: int) -> Affine:
    """Each group's ``t`` times the identity matrix."""
    return graph.each(np.eye(order).reshape(-1, 1), t)
