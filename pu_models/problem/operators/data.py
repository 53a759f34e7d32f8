"""The arrays that a model refers to, behind the few products that solvers and the certificate need."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from copy import copy
from itertools import pairwise
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, Indices, PerRow, RowChoice, Sparse, compact, count, spread
from ..memory import require_memory

Entrywise = Callable[[Floats], Floats]

_SLAB_ENTRIES = 2**18  # a temporary of 2 MB stays in the cache
# Reading one column or row of a matrix costs about this many times its share of a whole pass.
_COLUMN_COST, _ROW_COST = 50, 10


def slabs(shape: tuple[int, int], least: int = 1) -> Iterator[slice]:
    """Runs of at least ``least`` rows, small enough to be copied."""
    step = max(least, _SLAB_ENTRIES // max(shape[1], 1))
    return (slice(start, start + step) for start in range(0, shape[0], step))


class Data(ABC):
    """A read-only n×k array ``A``. Each kind of storage is a subclass."""

    shape: tuple[int, int]
    in_memory = True
    """False if the rows live elsewhere. Each product is then a pass over them, and `to_dense` refuses."""

    @property
    @abstractmethod
    def key(self) -> Hashable:
        """Equal for two objects that read the same storage."""

    @abstractmethod
    def matvec(self, v: Floats, entrywise: Entrywise | None = None) -> Floats:
        """``A·v``; or ``entrywise(A)·v``, for a function that keeps 0 and 1, without a copy of ``A``."""

    @abstractmethod
    def _rmatvec(self, y: Floats, entrywise: Entrywise | None) -> Floats: ...

    @abstractmethod
    def _gram(self, d: PerRow) -> Floats: ...

    @abstractmethod
    def take(self, rows: RowChoice) -> Data:
        """Some rows, in memory. A slice of dense data is a view."""

    def subset(self, rows: RowChoice) -> Data:
        """Some rows, left where they are. `take` brings them into memory."""
        return self.take(rows)

    @abstractmethod
    def to_dense(self) -> Floats:
        """``A`` as a NumPy array, not to be written to."""

    def to_sparse(self) -> Sparse:
        """``A`` in CSR form, not to be written to."""
        require_memory(36.0 * self.shape[0] * self.shape[1], f"A sparse copy of a {self} matrix", _USE_NUMPY)
        return compressed(self.to_dense().copy(), np.arange(self.shape[1]), self.shape[1])

    def rmatvec(self, y: PerRow, entrywise: Entrywise | None = None) -> Floats:
        """``A⊤·y``, or ``entrywise(A)⊤·y``. The product with a repeated value is computed once."""
        y = compact(y)
        if isinstance(y, np.ndarray):
            return self._rmatvec(y, entrywise)
        ones = spread(1.0, self.shape[0])
        return y * self._once(("sums", entrywise), lambda: self._rmatvec(ones, entrywise))

    def gram(self, d: PerRow = 1.0) -> Floats:
        """``A⊤·diag(d)·A``, dense. The product with a repeated value is computed once.

        If it is small, the latest with other weights is kept too, for the next solve along a path.
        """
        require_memory(24.0 * self.shape[1] ** 2, f"The Gram matrix of a {self} matrix")
        d = compact(d)
        if not isinstance(d, np.ndarray):
            return d * self._once("gram", lambda: self._gram(1.0))
        if len(d) + self.shape[1] ** 2 > _SLAB_ENTRIES:
            return self._gram(d)
        latest = vars(self).get("_latest")
        if latest is None or not np.array_equal(latest[0], d):
            latest = vars(self)["_latest"] = d.copy(), self._gram(d)
        return np.array(latest[1])

    def cross(self, other: Data, d: PerRow) -> Floats:
        """``A⊤·diag(d)·B``, dense, for another array ``B`` with the same rows."""
        if other.key == self.key:
            return self.gram(d)
        if isinstance(other, Ones):
            return self.rmatvec(d)[:, None]
        if isinstance(self, Ones) or not other.in_memory:
            return other.cross(self, d).T
        if isinstance(self, SparseData) and isinstance(other, SparseData):
            return np.asarray((self.array.T @ scale_rows(other.array, d)).toarray())
        d = spread(d, self.shape[0])
        product = np.zeros((self.shape[1], other.shape[1]))
        for rows in slabs((self.shape[0], self.shape[1] + other.shape[1]), least=256):
            product += (self.take(rows).to_dense().T * d[rows]) @ other.take(rows).to_dense()
        return product

    def _once(self, key: Hashable, compute: Callable[[], Floats]) -> Floats:
        # Not cached_property: on Python 3.11 it holds one lock for all objects, which Dask's threads need.
        results: dict[Hashable, Floats] = vars(self).setdefault("_results", {})
        if key not in results:
            results[key] = compute()
        return results[key]

    def __str__(self) -> str:
        return f"{self.shape[0]:,}×{self.shape[1]:,}"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # read-only, so the clones of a model share it

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


_USE_NUMPY = "Use solver='numpy', which works on the arrays where they are"


class DenseData(Data):
    """A float64 NumPy array, ``.array``."""

    def __init__(self, array: Floats) -> None:
        self.array = array.view()
        self.array.flags.writeable = False
        self.shape = (array.shape[0], array.shape[1])

    @property
    def key(self) -> Hashable:
        return (self.array.__array_interface__["data"][0], self.shape, self.array.strides)

    def matvec(self, v: Floats, entrywise: Entrywise | None = None) -> Floats:
        if v.ndim == 1 and _COLUMN_COST * np.count_nonzero(v) < len(v):
            used = np.flatnonzero(v)  # as after feature selection
            columns = self.array[:, used]
            return (columns if entrywise is None else entrywise(columns)) @ v[used]
        if entrywise is None or self.array.size <= _SLAB_ENTRIES:
            return (entrywise or np.asarray)(self.array) @ v
        return np.concatenate([entrywise(self.array[rows]) @ v for rows in slabs(self.shape)])

    def _rmatvec(self, y: Floats, entrywise: Entrywise | None) -> Floats:
        y = np.ascontiguousarray(y)  # BLAS cannot read a repeated value
        if entrywise is None and self.array.flags.c_contiguous and _ROW_COST * np.count_nonzero(y) < len(y):
            used = np.flatnonzero(y)
            parts = (y[used[run]] @ self.array[used[run]] for run in slabs((len(used), self.shape[1])))
            return sum(parts, np.zeros(self.shape[1]))
        if entrywise is None or self.array.size <= _SLAB_ENTRIES:
            return y @ (entrywise or np.asarray)(self.array)
        parts = (y[rows] @ entrywise(self.array[rows]) for rows in slabs(self.shape))
        return sum(parts, np.zeros(self.shape[1]))

    def _gram(self, d: PerRow) -> Floats:
        if not isinstance(d, np.ndarray):
            return d * (self.array.T @ self.array)
        product = np.zeros((self.shape[1], self.shape[1]))
        for rows in slabs(self.shape, least=max(1024, self.shape[1])):
            slab, weights = self.array[rows], d[rows]
            if 2 * np.count_nonzero(weights) < len(weights):
                slab, weights = slab[weights != 0], weights[weights != 0]
            if (weights >= 0).all():
                slab = slab * np.sqrt(weights)[:, None]
                product += slab.T @ slab  # NumPy sees the symmetry, and does half the work
            else:
                product += (slab.T * weights) @ slab
        return product

    def take(self, rows: RowChoice) -> Data:
        return DenseData(self.array[rows])

    def to_dense(self) -> Floats:
        return self.array


class SparseData(Data):
    """A float64 SciPy CSR array, ``.array``."""

    def __init__(self, array: Sparse) -> None:
        self.array = sp.csr_array(array)
        self.shape = self.array.shape

    @property
    def key(self) -> Hashable:
        parts = (self.array.data, self.array.indices, self.array.indptr)
        return (*(part.__array_interface__["data"][0] for part in parts), self.shape)

    def _least(self) -> Floats:
        return np.asarray(self.array.data.min(initial=0.0))

    def _mapped(self, entrywise: Entrywise) -> Iterator[tuple[slice, Sparse]]:
        """``entrywise(A)``, in runs of rows that are small enough to be copied."""
        array, size = self.array, self.shape[0]
        if entrywise is np.abs and self._once("least", self._least) >= 0:
            yield slice(None), array
            return
        cuts = np.searchsorted(array.indptr, range(_SLAB_ENTRIES // 4, array.nnz, _SLAB_ENTRIES // 4))
        for first, last in pairwise([0, *cuts, size]):
            # A constructor's checks would cost more than a small product.
            part = array[first:last] if len(cuts) else copy(array)
            part.data = entrywise(part.data)
            yield slice(first, last), part

    def matvec(self, v: Floats, entrywise: Entrywise | None = None) -> Floats:
        if entrywise is None:
            return np.asarray(self.array @ v)
        return np.concatenate([part @ v for _, part in self._mapped(entrywise)])

    def _rmatvec(self, y: Floats, entrywise: Entrywise | None) -> Floats:
        if entrywise is None:
            return np.asarray(self._once("T", lambda: self.array.T) @ y)
        return np.asarray(sum(part.T @ y[rows] for rows, part in self._mapped(entrywise)))

    def _gram(self, d: PerRow) -> Floats:
        return np.asarray((self.array.T @ scale_rows(self.array, d)).toarray())

    def take(self, rows: RowChoice) -> Data:
        return SparseData(self.array[rows])

    def to_dense(self) -> Floats:
        require_memory(8.0 * self.shape[0] * self.shape[1], f"A dense copy of a {self} matrix")
        return np.asarray(self.array.toarray())

    def to_sparse(self) -> Sparse:
        return self.array


class Ones(Data):
    """A column of ones that is not stored: the way in which an intercept enters every row."""

    def __init__(self, size: int) -> None:
        self.shape = (size, 1)

    @property
    def key(self) -> Hashable:
        return self.shape

    def matvec(self, v: Floats, entrywise: Entrywise | None = None) -> Floats:
        return np.broadcast_to(v[0], (self.shape[0], *v.shape[1:]))

    def _rmatvec(self, y: Floats, entrywise: Entrywise | None) -> Floats:
        value = compact(y)
        return np.array([y.sum() if isinstance(value, np.ndarray) else value * len(y)])

    def _gram(self, d: PerRow) -> Floats:
        return self.rmatvec(d)[:, None]

    def take(self, rows: RowChoice) -> Data:
        return Ones(count(rows, self.shape[0]))

    def to_dense(self) -> Floats:
        return np.ones(self.shape)


def compressed(array: Floats, columns: Indices, width: int) -> Sparse:
    """A dense array, which is given up, as these rising ``columns`` of a CSR matrix; SciPy is slower."""
    kind = np.int32 if max(array.size, width) < 2**31 else np.int64
    starts = len(columns) * np.arange(len(array) + 1, dtype=kind)
    indices = np.tile(columns.astype(kind), len(array))
    matrix = sp.csr_array((array.ravel(), indices, starts), (len(array), width))
    matrix.has_canonical_format = True
    if not array.all():
        matrix.eliminate_zeros()
    return matrix


def scale_rows(matrix: Sparse, factors: PerRow) -> Sparse:
    """``diag(factors)·matrix`` for a CSR matrix, as a new matrix."""
    factors = compact(factors)
    if isinstance(factors, np.ndarray):
        factors = np.repeat(factors, np.diff(matrix.indptr))
    return sp.csr_array((matrix.data * factors, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)
