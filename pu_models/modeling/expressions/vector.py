"""Arrays of expressions as users hold them, which behave as NumPy's do."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp
from pyomo.core.expr.numvalue import NumericValue

from ..._pyomo import take_precedence
from ...problem import ModelError, SparseData
from ...problem.cones import Cone, SemidefiniteCone
from ...problem.inputs import as_number
from .arithmetic import add, matrix_product, multiply, negative
from .atoms import ABSOLUTE, EXP, applied, divide, least_eigenvalue, power, symmetric
from .conversion import aligned, broadcast, expression
from .dispatch import Methods, dispatch_ufunc, method
from .evaluation import Evaluator
from .expansion import entry
from .graph import Array, ArrayLike
from .labels import frame_labels
from .nodes import Constant, Operator, Product
from .shapes import folded, indexed, matched


def _binary(symbol: str, combine: Callable[[Array, Array], Array], name: str, reflected: bool = False) -> Any:
    """An operator that is ``combine(self, other)``. Errors call the other operand ``name``."""

    def operator(self: Operators, other: Any) -> Any:
        if symbol == "*" and isinstance(other, sp.spmatrix | np.matrix):
            kind = type(other).__name__
            raise ModelError(f"For a {kind}, * is ambiguous. Use @, or an array for entrywise *.")
        u = aligned(other, v := self._expression(), name, allow_infinite=symbol in "+-")
        return released(combine(v, u).spelled(symbol, *((u, v) if reflected else (v, u))))

    return operator


def _exponential(v: Array, base: Array) -> Array:
    if not (isinstance(base, Constant) and np.all(base.values > 0)):
        raise ModelError("An expression can be the exponent only of positive numbers. Use pm.exp.")
    return applied(EXP, multiply(v, Constant(np.log(base.values), base.shape)))


class Operators(Methods, ArrayLike):
    """The arithmetic of `Vector` and `ArrayParam`."""

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        v = self._expression()
        if take_precedence() and v.named:
            raise ModelError("pandas would lose the labels. Import it before you call pm.vector.")
        return np.fromiter((entry(v, place) for place in range(v.size)), object, v.size).reshape(v.shape)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return dispatch_ufunc(ufunc, method, *inputs, **kwargs)

    __add__ = _binary("+", add, "the added array")
    __sub__ = _binary("-", lambda v, u: add(v, u, -1), "the added array")
    __mul__ = _binary("*", multiply, "the factor")
    __truediv__ = _binary("/", divide, "the divisor")
    __radd__ = _binary("+", add, "the added array", reflected=True)
    __rsub__ = _binary("-", lambda v, u: add(negative(v), u), "the added array", reflected=True)
    __rmul__ = _binary("*", multiply, "the factor", reflected=True)
    __rtruediv__ = _binary("/", lambda v, u: divide(u, v), "the dividend", reflected=True)
    __rpow__ = _binary("**", _exponential, "the base", reflected=True)

    def __neg__(self) -> Any:
        return released(negative(self._expression()))

    def __pos__(self) -> Any:
        return released(self._expression())

    def __pow__(self, exponent: Any) -> Any:
        v, p = self._expression(), fixed_number("The exponent", exponent)
        return released(power(v, p).spelled("**", v, p))

    def __abs__(self) -> Any:
        return released(applied(ABSOLUTE, self._expression()))

    def __matmul__(self, other: Any) -> Any:
        return matmul(self, other)

    def __rmatmul__(self, matrix: Any) -> Any:
        return matmul(matrix, self)

    def __le__(self, other: Any) -> Comparison:
        return _compared(self, other, "<=")

    def __ge__(self, other: Any) -> Comparison:
        return _compared(self, other, ">=")

    def __rshift__(self, other: Any) -> Comparison:
        return _semidefinite(self, other, ">>")

    def __lshift__(self, other: Any) -> Comparison:
        return _semidefinite(self, other, "<<")

    __rlshift__, __rrshift__ = __rshift__, __lshift__

    def __lt__(self, other: Any) -> NoReturn:
        raise ModelError("A constraint cannot be strict. Use <=, >= or ==.")

    __gt__ = __lt__

    __floordiv__ = __rfloordiv__ = method(np.floor_divide)
    __mod__ = __rmod__ = __divmod__ = __rdivmod__ = method(np.remainder)
    __round__, mT = method(np.round), property(method(np.matrix_transpose))


class Vector(Operators):
    """An array of expressions, with any number of axes. Make one with `array`, `vector` or `matrix`."""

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
        kind = {1: "vector", 2: "matrix"}.get(self.ndim, "array")
        return f"<{kind} of {'×'.join(map(str, self.shape))} expressions>"

    def __bool__(self) -> NoReturn:
        raise ModelError("An array of expressions is neither true nor false. For its length use len().")

    def __eq__(self, other: object) -> Comparison:  # type: ignore[override]
        return _compared(self, other, "==")

    __ne__ = Operators.__lt__

    def __getitem__(self, key: Any) -> Any:
        if self.ndim == 1 and isinstance(key, int | np.integer) and not isinstance(key, bool):
            return entry(self._array, range(self.size)[key])
        keys = key if isinstance(key, tuple) else (key,)
        if any(isinstance(each, Comparison | ArrayLike | NumericValue) for each in keys):
            raise ModelError("An index cannot be an expression or a comparison of them. Pass numbers.")
        keys = tuple(self._as_it_is(each, axis) for axis, each in enumerate(keys))
        chosen = indexed(self._array, keys if isinstance(key, tuple) else keys[0])
        return released(chosen.spelled("index", self._array, *keys))

    def _as_it_is(self, key: Any, axis: int) -> Any:
        """A copy of a key that could change. A mask with labels is matched by them."""
        if frame_labels(key) and np.asarray(key).dtype == bool:
            labels = enumerate(self._array.labels[axis : axis + key.ndim])
            return Evaluator().array(matched(expression(key), labels, "the mask")) != 0
        return np.array(key, None if np.size(key) else getattr(key, "dtype", int)) if np.ndim(key) else key

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise ModelError("An expression never changes. Build a new one with np.where or np.concatenate.")


def released(v: Array) -> Any:
    """What users get for a node: a `Vector`, or a Pyomo expression if it has no axes."""
    return Vector(v) if v.shape else entry(v)


def fixed_number(name: str, value: Any) -> float:
    """A number that is part of an atom."""
    if isinstance(value, ArrayLike) or (isinstance(value, NumericValue) and not value.is_constant()):
        raise ModelError(
            f"{name} is part of the atom, and cannot be a variable or a mutable Param. Pass a number."
        )
    return as_number(name, value() if isinstance(value, NumericValue) else value)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """``lower ≤ body ≤ upper``, waiting to become a `VectorConstraint`. The sides have no variables.

    ``written`` has the operands and the operators in turn. With a ``cone``, the compiler keeps each row of
    ``points`` in it, and Pyomo sees one row that says the same. Those of a ``matrix`` are its packed entries.
    """

    lower: Array
    body: Array
    upper: Array
    written: tuple[Any, ...]
    cone: Cone | None = None
    points: Array | None = None
    matrix: Array | None = None

    @property
    def rows(self) -> Array:
        """What has an entry for each row of the compiled problem."""
        return self.points or self.body

    def __repr__(self) -> str:
        return f"<comparison of {self.body.size} expressions, for pm.VectorConstraint>"

    def __bool__(self) -> NoReturn:
        raise ModelError(
            "A comparison of vectors is neither true nor false, and cannot be chained. "
            "For a range write pm.VectorConstraint((lower, v, upper))."
        )


def _compared(left: Any, right: Any, operator: str) -> Comparison:
    """An operand without variables becomes the side."""
    body, side = broadcast(left, right, "the other side", allow_infinite=True)
    written, sign = (body, operator, side), {"<=": -1, "==": 0, ">=": 1}[operator]
    if body.constant and not side.constant:
        body, side, sign = side, body, -sign
    if not side.constant:
        body, side = add(body, side, -1), Constant(0.0, body.shape)
    missing = Constant(math.copysign(math.inf, sign), body.shape)
    return Comparison(missing if sign < 0 else side, body, missing if sign > 0 else side, written)


def _semidefinite(v: Operators, other: Any, operator: str) -> Comparison:
    right = aligned(other, left := v._expression(), "the other side")
    if right.shape != left.shape and not (isinstance(right, Constant) and not np.any(right.values)):
        raise ModelError(
            f"{operator} compares matrices of one shape, or one with 0, and got {left.shape} and "
            f"{right.shape}. For a bound t on the eigenvalues, compare with t * np.eye(n)."
        )
    matrix = symmetric(add(left, right, -1) if operator == ">>" else add(negative(left), right), operator)
    least, written = least_eigenvalue(matrix).viewed((1,)), (left, operator, right)
    packing = Operator(SparseData(SemidefiniteCone.packing(matrix.shape[0])))
    points = folded(Product(packing, matrix)).viewed((1, packing.shape[0]))
    return Comparison(Constant([0.0]), least, Constant([np.inf]), written, SemidefiniteCone(), points, matrix)


def matmul(matrix: Any, v: Any, *, name: str = "the matrix") -> Any:
    """``matrix @ v`` for an array-like, a DataFrame, a SciPy sparse matrix or a row-chunked Dask array.

    The matrix is referred to, and solving after it has changed raises `ModelError`. ``name`` is what errors
    and `describe` call it. The expression may also be the left factor.

    Examples
    --------
    >>> import pyomo.environ as pyo
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2))
    >>> matmul([[1, 2], [3, 4], [5, 6]], model.x)
    <vector of 3 expressions>
    """
    return released(matrix_product(matrix, v, name))
