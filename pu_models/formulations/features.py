"""The tables that the models take: a Gaussian basis, and the P-SVM's normalised data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..problem import Floats, Indices, ModelError, require_memory
from ..problem.inputs import as_number, as_vector, is_dask, require_finite
from .arguments import dense, require_same_names, rows_of, table

CANCELLING = 1e4  # gamma·c², up to which a column costs the exponent about 1e-12 at most


def gaussian_basis(X: Any, centers: Any, gamma: float) -> Any:
    """``exp(−gamma·‖x − c‖²)``, with a row for each row of ``X`` and a column for each centre.

    A row-chunked Dask array gives a Dask array, computed block by block.

    Examples
    --------
    >>> gaussian_basis([[0.0], [1.0]], [[0.0]], gamma=1).round(3)
    array([[1.   ],
           [0.368]])
    """
    require_same_names(X=X, centers=centers)
    X = table("X", X)
    centers = table("centers", centers, columns_of=("X", X))
    require_finite("centers", centers)
    if not (gamma := as_number("gamma", gamma)) > 0:
        raise ModelError(f"gamma is {gamma:g}. It must be > 0.")
    if is_dask(X):
        X = X.rechunk({1: -1})
        chunks = (X.chunks[0], (centers.shape[0],))
        return X.map_blocks(gaussian_basis, centers, gamma, chunks=chunks, meta=np.empty((0, 0)))
    require_finite("X", X)
    if not sp.issparse(X):
        middle = (centers := dense(centers)).mean(axis=0)
        return _gaussians(X - middle, centers - middle, gamma)
    # A column in which every centre is zero adds the same to each distance, and need not be made dense.
    used = dense(abs(centers).sum(axis=0)) > 0
    basis = _gaussians(X[:, used], dense(centers[:, used]), gamma)
    basis *= np.exp(-gamma * X[:, ~used].power(2).sum(axis=1))[:, None]
    return basis


def _gaussians(X: Any, centers: Floats, gamma: float) -> Floats:
    # ‖x‖² − 2x⊤c + ‖c‖² is fast, but cancels in columns that reach far beyond the kernel's width.
    far = gamma * np.maximum(centers.max(axis=0), -centers.min(axis=0)) ** 2 > CANCELLING
    size = 8.0 * X.shape[0] * len(centers) * (2 if far.any() else 1)
    require_memory(size, f"A {X.shape[0]:,}×{len(centers):,} basis", "Use fewer centers")
    near_X, near = (X[:, ~far], centers[:, ~far]) if far.any() else (X, centers)
    norms = near_X.power(2).sum(axis=1) if sp.issparse(X) else np.einsum("ij,ij->i", near_X, near_X)
    basis: Floats = near_X @ (2 * gamma * near).T
    basis -= gamma * norms[:, None]
    basis -= gamma * np.einsum("ij,ij->i", near, near)
    if far.any():
        from scipy.spatial.distance import cdist  # slow to import, and seldom needed

        distances = cdist(dense(X[:, far]), centers[:, far], "sqeuclidean")
        basis -= np.multiply(distances, gamma, out=distances)
    return np.exp(np.minimum(basis, 0, out=basis), out=basis)


@dataclass(frozen=True, eq=False)
class Normalized:
    """The P-SVM's data in normal form. A prediction is ``transform(K_new) @ alpha + y_mean``.

    Attributes
    ----------
    K : array
        The columns that are not constant, each with mean 0 and variance 1.
    y : array
        The centred targets.
    kept, mean, scale : arrays
        For each column of ``K``: its place in the given table, its mean and its standard deviation.
    y_mean : float
    n_columns : int
        The width of the given table.
    """

    K: Floats
    y: Floats
    kept: Indices
    mean: Floats
    scale: Floats
    y_mean: float
    n_columns: int

    def transform(self, K_new: Any) -> Floats:
        """New rows of the table, brought to the same scale."""
        K_new = table("K_new", K_new, columns_of=("K", np.empty((0, self.n_columns))))
        require_finite("K_new", K_new)
        return (dense(K_new[:, self.kept]) - self.mean) / self.scale


def psvm_normalize(K: Any, y: Any) -> Normalized:
    """Centre ``y``, and bring each column of ``K`` to mean 0 and variance 1. Constant columns are dropped.

    Examples
    --------
    >>> psvm_normalize([[1, 5], [3, 5]], [0, 2]).K
    array([[-1.],
           [ 1.]])
    """
    K = table("K", K)
    require_finite("K", K)
    y = as_vector("y", y, like=rows_of("K", K))
    require_memory(24.0 * K.shape[0] * K.shape[1], f"Normalising a {K.shape[0]:,}×{K.shape[1]:,} table")
    K = dense(K)
    highest, lowest = K.max(axis=0), K.min(axis=0)
    kept = np.flatnonzero(highest - lowest > 1e-14 * np.maximum(highest, -lowest))  # more than rounding
    if not len(kept):
        raise ModelError("Every column of K is constant. Pass at least two rows that differ.")
    centred = K.take(kept, axis=1)
    mean = centred.mean(axis=0)
    centred -= mean
    centred -= (remainder := centred.mean(axis=0))  # what rounding left of a large mean
    scale = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(y))
    centred /= scale
    return Normalized(centred, y - y.mean(), kept, mean + remainder, scale, float(y.mean()), K.shape[1])
