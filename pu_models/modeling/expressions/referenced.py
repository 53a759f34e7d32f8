"""A user's matrix, with a fingerprint that shows if its owner changes it."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ...problem import DenseData, Floats, ModelError, SparseData
from ...problem.inputs import as_floats, as_matrix, is_dask, require_finite
from ...problem.operators.data import slabs
from .nodes import Operator

_SAMPLE = 16  # rows, which show the sizes of the columns


class Referenced(Operator):
    """The matrix ``source``, or its transpose. ``data`` shares its memory if it is float64, dense or CSR.

    One product with a fixed vector is its fingerprint and its check for NaN. It is taken of the user's own
    object, so that an edit is seen even where ``data`` is a converted copy. The vector is small on large
    columns, so that one of Unix times does not round the others away.
    """

    def __init__(self, name: str, values: Any, *, transposed: bool = False) -> None:
        self.name, self.source, self.transposed = name, values, transposed
        self._fingerprint: Any = None
        if is_dask(values):  # a recipe, which its owner cannot change
            from ...problem.operators.chunked import DaskData

            super().__init__(DaskData.checked(name, values.T if transposed else values))
            return
        array = values if sp.issparse(values) else as_floats(name, values)
        array = as_matrix(name, array.T if transposed else array, allow_empty=True)
        super().__init__(SparseData(array) if sp.issparse(array) else DenseData(array))
        array = array.T if transposed else array
        with np.errstate(all="ignore"):
            self._probe = _random(array.shape[1]) / (1 + abs(array[:_SAMPLE]).sum(axis=0))
        self._fingerprint = _product(values, self._probe)
        if not (np.isfinite(self._fingerprint).all() and self._probe.all()):
            require_finite(name, array)
            raise ModelError(f"{name} has entries too large to compute with. Rescale it.")

    def turned(self) -> Referenced:
        """The transpose."""
        self.require_unchanged()
        return Referenced(self.name, self.source, transposed=not self.transposed)

    def reads_as(self, other: Any) -> bool:
        """Whether the other is the same matrix of the user's, as it was at the same time."""
        same = isinstance(other, Referenced) and self.source is other.source
        same = same and self.transposed == other.transposed
        return same and np.array_equal(self._fingerprint, other._fingerprint)

    def require_unchanged(self) -> None:
        """Raise if the user's matrix no longer holds what it held when the model was built."""
        if self._fingerprint is None:
            return
        if np.array_equal(product := _product(self.source, self._probe), self._fingerprint):
            return
        # Another machine, or another number of threads, may round the same product differently.
        probe, data = self._probe, self.data
        rounding = 1e-14 * (data.rmatvec if self.transposed else data.matvec)(probe, np.abs)
        if product.shape != rounding.shape or not (np.abs(product - self._fingerprint) <= rounding).all():
            raise ModelError(
                f"{self.name} ({data}) was changed after the model was built, and the model refers to "
                "it. Build the model again, or give it a copy of the array."
            )

    def __getstate__(self) -> Any:
        array = getattr(self.data, "array", None)  # The copy has no other owner, and the data goes only once.
        return [], vars(self) | {"source": array, "transposed": False, "_fingerprint": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def _product(matrix: Any, probe: Floats) -> Floats:
    if not (sp.issparse(matrix) or type(matrix) is np.ndarray):
        matrix = as_floats("the matrix", matrix)
    if matrix.shape[1:] != probe.shape:
        return np.full(1, np.nan)
    with np.errstate(all="ignore"):
        if sp.issparse(matrix) or matrix.dtype == np.float64 or not len(matrix):
            return np.asarray(matrix @ probe, dtype=np.float64)
        return np.concatenate([matrix[rows].astype(np.float64) @ probe for rows in slabs(matrix.shape)])


@lru_cache(maxsize=8)
def _random(size: int) -> Floats:
    return np.random.default_rng(0).uniform(1, 2, size)
