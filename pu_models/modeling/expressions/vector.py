"""Vectors of affine expressions that keep their arrays."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp
from pyomo.core.base.indexed_component import IndexedComponent
from pyomo.core.expr.numvalue import NumericValue

from ...problem import DiagonalBlock, ModelError, PerRow, compact, spread
from ...problem.arrays import count, pick
from ...problem.inputs import as_per_row
from .parts import Part, Scalar, Source
from .referenced import Referenced

Side: TypeAlias = PerRow | Scalar | list[Scalar]  # free of variables; a list has one entry a row


@dataclass(frozen=True, eq=False, repr=False)
class Vector:
    """A column of affine expressions, ``Σ parts + offset``. Make one with `vector`."""

    size: int
    _parts: tuple[Part, ...]
    _offset: PerRow = 0.0
    _matrices: tuple[Referenced, ...] = ()

    # NumPy, Dask and pandas leave their operators to us, and SciPy does on seeing a 0-d object array.
    __array_ufunc__ = None
    __pandas_priority__ = 10_000
    __hash__ = None  # type: ignore[assignment]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        holder = np.empty((), dtype=object)
        holder[()] = self
        return holder

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Scalar]:
        return map(self._entry, range(self.size))

    def __repr__(self) -> str:
        return f"<vector of {self.size} expressions>"

    def __getitem__(self, rows: Any) -> Any:
        if isinstance(rows, int | np.integer):
            return self._entry(range(self.size)[rows])
        if not isinstance(rows, slice):
            rows = np.arange(self.size)[np.asarray(rows) if len(rows) else slice(0)]
        parts = tuple(part.take(rows) for part in self._parts)
        return Vector(count(rows, self.size), parts, pick(self._offset, rows), self._matrices)

    def _entry(self, row: int) -> Scalar:
        return sum(part.entry(row) for part in self._parts) + float(spread(self._offset, self.size)[row])

    def __add__(self, other: Any) -> Vector:
        other = self._matched(other)
        matrices = tuple(dict.fromkeys(self._matrices + other._matrices))
        return Vector(self.size, self._parts + other._parts, self._offset + other._offset, matrices)

    __radd__ = __add__

    def __sub__(self, other: Any) -> Vector:
        return self.__add__(-self._matched(other))

    def __rsub__(self, other: Any) -> Vector:
        return (-self).__add__(other)

    def __neg__(self) -> Vector:
        return self * -1

    def __pos__(self) -> Vector:
        return self

    def __mul__(self, other: Any) -> Vector:
        factor = self._factor(other)
        if isinstance(factor, NumericValue):
            parts = [replace(part, coefficient=factor * part.coefficient) for part in self._parts]
            if np.any(self._offset):
                parts.append(Part.repeated(factor, self.size, self._offset))
            return Vector(self.size, tuple(parts), 0.0, self._matrices)
        parts = [replace(part, block=part.block.scaled(factor)) for part in self._parts]
        offset = factor * self._offset if np.any(self._offset) else 0.0
        return Vector(self.size, tuple(parts), offset, self._matrices)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Vector:
        factor = self._factor(other)
        if not isinstance(factor, NumericValue) and np.any(factor == 0):
            raise ModelError("A vector is divided by zero. Replace the zeros in the divisor.")
        return self * (1 / factor)

    def __pow__(self, other: Any) -> NoReturn:
        raise ModelError("A vector is affine, so it has no powers. Use pm.sum_squares(v) or pm.sum_loss.")

    def __rmatmul__(self, matrix: Any) -> Any:
        if np.ndim(matrix) == 1:
            from .terms import total

            return total(self, matrix)
        return matmul(matrix, self)

    def __matmul__(self, matrix: Any) -> Any:
        if isinstance(matrix, Vector):
            raise ModelError("The product of two vectors is not affine. Use pm.sum_squares or pm.quad_form.")
        return self.__rmatmul__(matrix.T if hasattr(matrix, "T") else np.transpose(matrix))

    def __le__(self, other: Any) -> Comparison:
        body, side = self._against(other)
        return Comparison(-np.inf, body, side)

    def __ge__(self, other: Any) -> Comparison:
        body, side = self._against(other)
        return Comparison(side, body, np.inf)

    def __eq__(self, other: object) -> Comparison:  # type: ignore[override]
        body, side = self._against(other)
        return Comparison(side, body, side)

    def __lt__(self, other: Any) -> NoReturn:
        raise ModelError("A constraint cannot be strict. Use <=, >= or ==.")

    __gt__ = __ne__ = __lt__

    def _against(self, other: Any) -> tuple[Vector, Side]:
        side = as_side("the other side", other, self.size)
        return (self - other, 0.0) if side is None else (self, side)

    def _matched(self, other: Any) -> Vector:
        """The other operand of a sum, as a vector of this length."""
        if _is_pyomo_scalar(other):
            return Vector(self.size, (Part.repeated(other, self.size),))
        if not isinstance(other, Vector) and not _holds_pyomo(other):
            return Vector(self.size, (), as_per_row("the added array", other, self._like))
        addend = vector(other)
        if addend.size != self.size:
            raise ModelError(
                f"A vector of length {self.size} meets one of length {addend.size}. Make the lengths agree."
            )
        return addend

    def _factor(self, other: Any) -> PerRow | Scalar:
        if _is_pyomo_scalar(other) and pyo.is_fixed(other):
            return pyo.value(other) if other.is_constant() else other
        if _is_pyomo_scalar(other) or isinstance(other, Vector):
            raise ModelError(
                f"A vector times {other} is not affine. Multiply by numbers, arrays or Params; for squares "
                "use pm.sum_squares or pm.quad_form."
            )
        if isinstance(other, pyo.Param) and not other.mutable:
            other = [pyo.value(entry) for entry in other.values()]
        if _holds_pyomo(other):
            raise ModelError(
                "An array that multiplies a vector must hold numbers. For a Param p, write p * (array * v)."
            )
        return as_per_row("the factor", other, self._like)

    @property
    def _like(self) -> tuple[str, int]:
        return ("entries in the vector", self.size)


@dataclass(frozen=True, eq=False)
class Comparison:
    """``lower ≤ body ≤ upper``, waiting to become a `VectorConstraint`."""

    lower: Side
    body: Vector
    upper: Side

    def __bool__(self) -> NoReturn:
        raise ModelError(
            "A comparison of vectors is neither true nor false, and cannot be chained. "
            "For a range write pm.VectorConstraint((lower, v, upper))."
        )


def vector(variables: Any) -> Vector:
    """The entries of a Pyomo variable as a vector, on which arithmetic keeps its arrays.

    Vectors take ``+``, ``-``, ``*``, ``/``, slices, ``<=``, ``>=``, ``==`` and ``matrix @``. Arrays are
    constants. A scalar may be a mutable Param or an expression of them, which is read again at each
    solve, and a scalar Var may be added. ``v[i]`` is an ordinary Pyomo expression.

    Parameters
    ----------
    variables : Var, or a sequence of variables or linear expressions
        An indexed Var is taken in the order of its index.

    Examples
    --------
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2))
    >>> print((np.array([[1.0, 2.0]]) @ vector(model.x) - 3)[0])
    x[0] + 2.0*x[1] - 3.0
    """
    if isinstance(variables, Vector):
        return variables
    if isinstance(variables, IndexedComponent) and not variables.is_constructed():
        raise ModelError(
            "pm.vector got a component that is not on a model yet. Assign it to the model first."
        )
    if _is_pyomo_scalar(variables):
        source = Source.of([variables])
    elif isinstance(variables, IndexedComponent) and _holds_pyomo(variables):
        source = Source.of_component(variables)
        if not source.items and variables.index_set().isfinite() and len(variables.index_set()):
            raise ModelError(f"'{variables.name}' has no entries yet. Declare it dense, or give it values.")
    else:
        source = Source.of(_scalars(variables))
    return Vector(len(source.items), (Part(source, DiagonalBlock(np.arange(len(source.items)))),))


def matmul(matrix: Any, v: Any, *, name: str = "the matrix") -> Vector:
    """``matrix @ v`` for an array-like, a DataFrame, a SciPy sparse matrix or a row-chunked Dask array.

    A float64 matrix is referred to, not copied, and solving after it has changed raises `ModelError`.
    ``name`` is what errors call it.

    Examples
    --------
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2))
    >>> matmul([[1, 2], [3, 4], [5, 6]], vector(model.x))
    <vector of 3 expressions>
    """
    v, referenced = vector(v), Referenced(name, matrix)
    data = referenced.data
    if data.shape[1] != v.size:
        raise ModelError(
            f"{name} has {data.shape[1]} columns, but multiplies a vector of length {v.size}. "
            "Make them agree."
        )
    offset = data.matvec(spread(v._offset, v.size).copy()) if np.any(v._offset) else 0.0
    parts = tuple(part.multiplied(data) for part in v._parts)
    return Vector(data.shape[0], parts, offset, (*v._matrices, referenced))


def as_side(name: str, side: Any, size: int) -> Side | None:
    """One side of ``size`` constraints, or None if it has variables and so belongs in the body."""
    if isinstance(side, Vector):
        return None
    if _is_pyomo_scalar(side):
        return None if side.is_potentially_variable() else side
    like = ("rows in the constraint", size)
    if not _holds_pyomo(side):
        return compact(as_per_row(name, side, like, allow_infinite=True))
    items = list(side.values()) if isinstance(side, IndexedComponent) else _scalars(side)
    as_per_row(name, np.zeros(len(items)), like)
    return None if any(_is_pyomo_scalar(i) and i.is_potentially_variable() for i in items) else items


def _is_pyomo_scalar(value: Any) -> bool:
    return isinstance(value, NumericValue) and not value.is_indexed()


def _holds_pyomo(values: Any) -> bool:
    if isinstance(values, IndexedComponent):
        return values.ctype in (pyo.Var, pyo.Param, pyo.Expression)
    if isinstance(values, list | tuple) or (isinstance(values, np.ndarray) and values.dtype == object):
        return any(map(_is_pyomo_scalar, values.flat if isinstance(values, np.ndarray) else values))
    return False


def _scalars(values: Any) -> list[Scalar]:
    if isinstance(values, Mapping | IndexedComponent):  # Iteration would give their keys.
        raise ModelError(
            f"A {type(values).__name__} is not a vector. Pass a Var, or a list of variables or linear "
            "expressions, such as list(mapping.values()) or [row.body for row in constraint.values()]."
        )
    try:
        items = [] if sp.issparse(values) else list(values)
        scalars = [item if _is_pyomo_scalar(item) else operator.mul(1.0, item) for item in items]
        if all(isinstance(item, float | NumericValue) for item in scalars) and not sp.issparse(values):
            return scalars
    except TypeError:
        pass
    raise ModelError(
        f"A {type(values).__name__} of this kind is not a vector. "
        "Pass a Var, or a flat sequence of variables or linear expressions."
    )
