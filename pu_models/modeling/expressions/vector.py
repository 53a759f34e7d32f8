"""Vectors and matrices of expressions that keep their arrays, and behave as NumPy's do."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp
from pyomo.core.expr.numvalue import NumericValue

from ...problem import ModelError
from .array import Array, ArrayLike
from .conversion import aligned, broadcast
from .parts import Flat
from .products import matrix_product, product, reciprocal
from .reductions import ABSOLUTE, MAXIMUM, SQUARE, applied, means, reduced, sums
from .sources import added

NUMPY_FUNCTIONS: dict[Any, Callable[..., Any]] = {}
"""What stands in for each of NumPy's functions and ufuncs on an expression."""


class Operators(ArrayLike):
    """The arithmetic of vectors, matrices and `ArrayParam`."""

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        # SciPy leaves its operators to us only on seeing a 0-d object array, and pandas would lose labels.
        if sys._getframe(1).f_globals.get("__name__", "").startswith(("scipy.sparse", "pandas")):
            return np.array(None)
        v = self._expression()
        return np.fromiter(map(v.flat.entry, range(v.size)), object, v.size).reshape(v.shape)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function not in NUMPY_FUNCTIONS or kwargs.get("out") is not None:
            raise ModelError(
                f"np.{function.__name__} does not work on expressions in this way. Use the operators, "
                "methods such as .sum(), or functions such as pm.norm; for numbers, take result.value(...)."
            )
        return NUMPY_FUNCTIONS[function](*args, **kwargs)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return self.__array_function__(
            ufunc if method == "__call__" else getattr(ufunc, method), (), inputs, kwargs
        )

    def __add__(self, other: Any) -> Any:
        left, right = broadcast(self, other, "the added array")
        return released(left.like(added(left.flat, right.flat), right))

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        left, right = broadcast(self, other, "the added array")
        return released(left.like(added(left.flat, right.flat.scaled(-1.0)), right))

    def __rsub__(self, other: Any) -> Any:
        return (-self).__add__(other)

    def __neg__(self) -> Vector:
        v = self._expression()
        return Vector(v.like(v.flat.scaled(-1.0)))

    def __pos__(self) -> Vector:
        return Vector(self._expression())

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, sp.spmatrix | np.matrix):
            raise ModelError(
                f"For a {type(other).__name__}, * is ambiguous. Use @, or an array for entrywise *."
            )
        v = self._expression()
        return released(product(v, aligned(other, v, "the factor")))

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Any:
        v = self._expression()
        return released(product(v, reciprocal(aligned(other, v, "the divisor"))))

    def __rtruediv__(self, other: Any) -> Any:
        return Vector(reciprocal(self._expression())) * other

    def __pow__(self, exponent: Any) -> Any:
        if isinstance(exponent, NumericValue) or np.ndim(exponent) or exponent not in (1, 2):
            raise ModelError(
                f"A vector has the power 2 only, not {exponent}. Use pm.sum_loss with a SmoothLoss."
            )
        return +self if exponent == 1 else released(applied(SQUARE, self))

    def __abs__(self) -> Any:
        return released(applied(ABSOLUTE, self))

    def __rmatmul__(self, matrix: Any) -> Any:
        return matmul(matrix, self)

    def __matmul__(self, other: Any) -> Any:
        return matmul(self, other)

    def __le__(self, other: Any) -> Comparison:
        return _compared(self, other, -1)

    def __ge__(self, other: Any) -> Comparison:
        return _compared(self, other, 1)

    def __lt__(self, other: Any) -> NoReturn:
        raise ModelError("A constraint cannot be strict. Use <=, >= or ==.")

    __gt__ = __lt__

    @property
    def T(self) -> Vector:
        """The transpose."""
        return Vector(self._expression().transposed())

    def reshape(self, *shape: Any) -> Any:
        """The same entries, row by row, in another shape."""
        return released(self._expression().rearranged(lambda places: places.reshape(*shape)))

    def ravel(self) -> Vector:
        """The entries as a vector, row by row."""
        return Vector(self._expression().flattened())

    flatten = ravel

    def sum(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        """The sum of all entries, or along an axis."""
        return released(reduced(self._expression(), axis, keepdims, sums))

    def mean(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        """The mean of all entries, or along an axis."""
        return released(reduced(self._expression(), axis, keepdims, means))

    def max(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        """The largest entry, or the largest along an axis. It is convex."""
        return released(applied(MAXIMUM, self, axis, keepdims))

    def min(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        """The smallest entry, or the smallest along an axis. It is concave."""
        return -(-self).max(axis, keepdims=keepdims)


class Vector(Operators):
    """An array of expressions, with one axis or two. Make one with `vector` or `matrix`."""

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, array: Array) -> None:
        self._array = array
        self.shape, self.ndim, self.size = array.shape, array.ndim, array.size

    def _expression(self) -> Array:
        return self._array

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<{'matrix' if self.ndim == 2 else 'vector'} of {'×'.join(map(str, self.shape))} expressions>"

    def __bool__(self) -> NoReturn:
        raise ModelError("An array of expressions is neither true nor false. For its length use len().")

    def __eq__(self, other: object) -> Comparison:  # type: ignore[override]
        return _compared(self, other, 0)

    __ne__ = Operators.__lt__

    def __getitem__(self, key: Any) -> Any:
        if self.ndim == 1 and isinstance(key, int | np.integer):
            return self._array.flat.entry(range(self.size)[key])
        return released(self._array.indexed(key))


def released(result: Any) -> Any:
    """What users get for an array: a `Vector`, or an ordinary Pyomo expression if it has no axes."""
    if not isinstance(result, Array):
        return result
    return Vector(result) if result.shape else result.flat.entry(0)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """``lower ≤ body ≤ upper``, waiting to become a `VectorConstraint`. The sides have no variables."""

    lower: Flat
    body: Array
    upper: Flat

    def __repr__(self) -> str:
        return f"<comparison of {self.body.size} expressions, for pm.VectorConstraint>"

    def __bool__(self) -> NoReturn:
        raise ModelError(
            "A comparison of vectors is neither true nor false, and cannot be chained. "
            "For a range write pm.VectorConstraint((lower, v, upper))."
        )


def _compared(left: Any, right: Any, sign: int) -> Comparison:
    """``sign·(left − right) ≥ 0``, or an equation for 0. An operand without variables becomes the side."""
    body, other = broadcast(left, right, "the other side", allow_infinite=True)
    if body.flat.constant and not other.flat.constant:
        body, other, sign = other, body, -sign
    side = other.flat
    if not side.constant:
        body, side = body.like(added(body.flat, side.scaled(-1.0))), Flat(body.size)
    missing = Flat(body.size, (), math.copysign(math.inf, sign))
    return Comparison(missing if sign < 0 else side, body, missing if sign > 0 else side)


def matmul(matrix: Any, v: Any, *, name: str = "the matrix") -> Any:
    """``matrix @ v`` for an array-like, a DataFrame, a SciPy sparse matrix or a row-chunked Dask array.

    A float64 matrix is referred to, not copied, and solving after it has changed raises `ModelError`.
    ``name`` is what errors call it. The expression may also be the left factor.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2))
    >>> matmul([[1, 2], [3, 4], [5, 6]], model.x)
    <vector of 3 expressions>
    """
    return released(matrix_product(matrix, v, name))
