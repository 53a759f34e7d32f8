"""A user's matrix, referred to and not copied, with a fingerprint that shows if its owner changes it."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ...problem import Data, DenseData, Floats, ModelError, SparseData
from ...problem.inputs import as_matrix, is_dask, require_finite


class Referenced:
    """The matrix as ``.data``. One product with a fixed vector is its fingerprint and its check for NaN."""

    def __init__(self, name: str, values: Any) -> None:
        self.name = name
        self._fingerprint: Floats | None = None
        if is_dask(values):  # a Dask array is a recipe, which its owner cannot change
            from ...problem.operators.chunked import DaskData

            self.data: Data = DaskData.checked(name, values)
            return
        array = as_matrix(name, values, allow_empty=True)
        self.data = SparseData(array) if sp.issparse(array) else DenseData(array)
        self._fingerprint = self._product()
        if not np.isfinite(self._fingerprint).all():
            require_finite(name, array)
            raise ModelError(f"{name} has entries too large to compute with. Rescale it.")

    def require_unchanged(self) -> None:
        """Raise if the array no longer holds what it held when the model was built."""
        if self._fingerprint is None or np.array_equal(product := self._product(), self._fingerprint):
            return
        # Another machine, or another number of threads, may round the same product differently.
        rounding = 1e-14 * self.data.matvec(_probe(self.data.shape[1]), np.abs)
        if not (np.isfinite(product).all() and (np.abs(product - self._fingerprint) <= rounding).all()):
            raise ModelError(
                f"{self.name} ({self.data}) was changed after the model was built, and the model refers to "
                "it. Build the model again, or give it a copy of the array."
            )

    def _product(self) -> Floats:
        with np.errstate(all="ignore"):
            return self.data.matvec(_probe(self.data.shape[1]))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


@lru_cache(maxsize=8)
def _probe(size: int) -> Floats:
    return np.random.default_rng(0).uniform(1, 2, size)
