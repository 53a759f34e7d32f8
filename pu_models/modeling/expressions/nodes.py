"""The kinds of node. Every function of the language is made of these."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.var import VarData

from ...problem import Atom, Data, DataBlock, DenseData, Floats, Ones, PerRow, compact, spread
from ...problem.arrays import RowChoice, concatenate, count, pick
from ...problem.operators.algebra import entries
from ...problem.operators.kronecker import KroneckerData
from .graph import ALL, Array, Scalar, Shape, Value, Weighted, dense, is_entry, listed, operands, post_order

_FEW_ROWS = 64  # of a matrix, up to which copying them costs less than a product with the whole
_ROUNDING = 1e-6  # how far outside its domain a solver may leave an argument


class Constant(Array):
    """Numbers. The array is given up."""

    fields = ("values",)

    def __init__(self, values: Any, shape: Shape | None = None) -> None:
        super().__init__(np.shape(values) if shape is None else shape)
        flat = np.reshape(values, -1)
        self.values: PerRow = float(flat[0]) if flat.size == 1 else flat
        if isinstance(self.values, np.ndarray):
            self.values.flags.writeable = False

    def forward(self, *values: Any) -> PerRow:
        return self.values


class Operator(Array):
    """A matrix that can only be a coefficient. Its value is its ``data``, which is never copied."""

    fields = ("data",)

    def __init__(self, data: Data) -> None:
        super().__init__(data.shape)
        self.data = data

    def forward(self, *values: Any) -> Any:
        return self.data


class Stored(Array):
    """The entries of a ``component`` that keeps an array: a Var from `variables`, or an `ArrayParam`."""

    fields = ("component",)

    def __init__(self, component: Any, shape: Shape) -> None:
        super().__init__(shape)
        self.component, self.constant = component, component.ctype is pyo.Param


class Scalars(Array):
    """Pyomo scalars. As a rule they are distinct ``variables``, the entries of one Var.

    ``variables`` is given by a caller who knows it, and who knows that the items are not all constant.
    """

    fields = ("items",)

    def __init__(self, items: Sequence[Scalar], shape: Shape, variables: bool | None = None) -> None:
        super().__init__(shape)
        self.items, self.constant, self.variables = items, False, bool(variables)
        if variables is None:
            distinct = len({*map(id, items)}) == len(items)
            self.variables = distinct and all(isinstance(item, VarData) for item in items)
            below = list(post_order(self.operands(), lambda node: () if is_entry(node) else operands(node)))
            self.constant = not (self.variables or any(node.is_potentially_variable() for node in below))
            self.put_above(node.node for node in below if is_entry(node))

    def operands(self) -> Sequence[Any]:
        return () if self.variables else self.items


class Add(Array):
    """The sum of inputs of one size."""

    def __init__(self, *inputs: Array) -> None:
        super().__init__(inputs[0].shape, *inputs)

    def forward(self, *values: Any) -> PerRow:
        summands = [value for value in values if isinstance(value, np.ndarray) or value] or [0.0]
        return sum(summands[1:], summands[0])

    def backward(self, places: RowChoice, weights: PerRow, value: Value) -> Iterable[Weighted]:
        return [(node, places, weights) for node in self.inputs]


class Multiply(Array):
    """``factor∘v``. The factor may be one number for all entries."""

    has_coefficient = True

    def __init__(self, factor: Array, v: Array) -> None:
        super().__init__(v.shape, factor, v)

    def forward(self, *values: Any) -> PerRow:
        return times(*values)

    def backward(self, places: RowChoice, weights: PerRow, value: Value) -> Iterable[Weighted]:
        return [(self.inputs[1], places, weights * pick(value(self.inputs[0]), places))]

    def coefficient_gradient(self, weights: Floats, value: Value) -> Floats:
        products = spread(times(weights, value(self.inputs[1])), self.size)
        return products if self.inputs[0].size == self.size else products.sum(keepdims=True)


class Take(Array):
    """``v[places]``: any selection, repetition or change of order."""

    fields = ("places",)

    def __init__(self, v: Array, places: RowChoice) -> None:
        super().__init__((count(places, v.size),), v)
        self.places = places

    def source(self, places: RowChoice) -> Any:
        """Where some of its entries stand in the input."""
        if not isinstance(self.places, slice):
            return self.places[places]
        start, _, step = self.places.indices(self.inputs[0].size)
        return start + step * listed(places, self.size)

    def forward(self, *values: Any) -> PerRow:
        return pick(values[0], self.places)

    def backward(self, places: RowChoice, weights: PerRow, value: Value) -> Iterable[Weighted]:
        return [(self.inputs[0], self.source(places), weights)]


class Join(Array):
    """The inputs, one after another."""

    def __init__(self, *inputs: Array) -> None:
        self.starts = np.cumsum([0, *(v.size for v in inputs)])
        super().__init__((int(self.starts[-1]),), *inputs)

    def forward(self, *values: Any) -> PerRow:
        return concatenate([spread(each, v.size) for each, v in zip(values, self.inputs, strict=True)])

    def backward(self, places: RowChoice, weights: PerRow, value: Value) -> Iterable[Weighted]:
        ends = self.starts if isinstance(places, slice) else np.searchsorted(places, self.starts)
        for k in np.flatnonzero(np.diff(ends)).tolist():
            run = slice(ends[k], ends[k + 1])
            own = ALL if isinstance(places, slice) else places[run] - self.starts[k]
            yield self.inputs[k], own, pick(weights, run)


class Product(Array):
    """``matrix @ v``, where ``v`` has a row for each column of the matrix, and ``copies`` columns."""

    fields, has_coefficient = ("copies",), True

    def __init__(self, matrix: Array, v: Array, copies: int = 1) -> None:
        super().__init__((matrix.shape[0] * copies,), matrix, v)
        self.copies = copies

    def forward(self, *values: Any) -> PerRow:
        data, v = as_data(self.inputs[0], values[0]), values[1]
        if not isinstance(v, np.ndarray) and (v == 0 or isinstance(data, Ones)):
            return float(v)
        v = np.ascontiguousarray(spread(v, self.inputs[1].size))
        return np.ravel(data.matvec(v if self.copies == 1 else v.reshape(-1, self.copies)))

    def backward(self, places: RowChoice, weights: PerRow, value: Value) -> Iterable[Weighted]:
        (matrix, v), copies = self.inputs, self.copies
        data = as_data(matrix, value(matrix))
        if isinstance(places, slice) or len(places) > _FEW_ROWS:
            whole = data if copies == 1 else KroneckerData(data, copies)
            return [(v, ALL, whole.rmatvec(dense(places, weights, self.size)))]
        if isinstance(data, Ones):
            return [(v, places % copies, weights)]
        factors, rows, columns = entries(DataBlock(data.take(places // copies), np.arange(data.shape[1])))
        return [(v, columns * copies + places[rows] % copies, factors * pick(weights, rows))]

    def coefficient_gradient(self, weights: Floats, value: Value) -> Floats:
        v = spread(value(self.inputs[1]), self.inputs[1].size)
        return np.ravel(weights.reshape(-1, self.copies) @ v.reshape(-1, self.copies).T)


class Total(Array):
    """The sum of each run of ``width`` entries."""

    fields = ("width",)

    def __init__(self, v: Array, width: int) -> None:
        super().__init__((v.size // width,), v)
        self.width = width

    def forward(self, *values: Any) -> PerRow:
        (v,) = values
        return v.reshape(-1, self.width).sum(axis=1) if isinstance(v, np.ndarray) else v * self.width  # type: ignore[no-any-return]

    def backward(self, places: RowChoice, weights: PerRow, value: Value) -> Iterable[Weighted]:
        weights = np.repeat(weights, self.width) if np.size(weights) != 1 else np.asarray(weights).item()
        if isinstance(places, slice) or self.size == 1:
            return [(self.inputs[0], ALL, weights)]
        return [(self.inputs[0], (self.width * places[:, None] + np.arange(self.width)).ravel(), weights)]


class RunningSum(Array):
    """The cumulative sums within each run of ``width`` entries."""

    fields = ("width",)

    def __init__(self, v: Array, width: int) -> None:
        super().__init__(v.shape, v)
        self.width = width

    def forward(self, *values: Any) -> PerRow:
        return spread(values[0], self.size).reshape(-1, self.width).cumsum(axis=1).ravel()

    def backward(self, places: RowChoice, weights: PerRow, value: Value) -> Iterable[Weighted]:
        backwards = spread(dense(places, weights, self.size), self.size)[::-1]
        return [(self.inputs[0], ALL, pick(self.forward(backwards), slice(None, None, -1)))]


class Applied(Array):
    """An atom of each run of ``width`` entries. ``calls`` are the nodes of Pyomo's, if it stands for some."""

    fields = ("atom", "width")
    calls: Sequence[Scalar] = ()

    def __init__(self, atom: Atom, v: Array, width: int = 1) -> None:
        self.atom, self.width = atom, width
        super().__init__((v.size // width,), v)

    def derive_traits(self) -> None:
        super().derive_traits()
        self.height, self.smooth = self.height + 1, self.smooth and self.atom.smooth

    def forward(self, *values: Any) -> PerRow:
        return atom_values(self.atom, spread(values[0], self.inputs[0].size), self.width)

    def backward(self, places: RowChoice, weights: PerRow, value: Value) -> Iterable[Weighted]:
        (v,), atom = self.inputs, self.atom
        z = spread(value(v), v.size)
        slopes = atom.derivative(z if atom.entrywise else z.reshape(-1, self.width))
        each = np.repeat(spread(dense(places, weights, self.size), self.size), self.width)
        return [(v, ALL, times(each, np.ravel(slopes)))]


class Accumulated(Array):
    """The running maxima or log-sum-exps of ``v``, which ``scan`` computes by pairs.

    A weighted sum of them is also the one atom ``kind(weights)`` of ``v``, which is faster.
    """

    fields = ("kind",)

    def __init__(self, scan: Array, v: Array, kind: Callable[[Floats], Atom]) -> None:
        super().__init__(v.shape, scan, v)
        self.kind = kind

    def forward(self, *values: Any) -> PerRow:
        return values[0]  # type: ignore[no-any-return]

    def backward(self, places: RowChoice, weights: PerRow, value: Value) -> Iterable[Weighted]:
        return [(self.inputs[0], places, weights)]


class QuadraticForm(Array):
    """The one number ``v⊤·matrix·v``."""

    has_coefficient = True

    def __init__(self, matrix: Array, v: Array) -> None:
        super().__init__((), matrix, v)

    def derive_traits(self) -> None:
        super().derive_traits()
        self.height += 1

    def forward(self, *values: Any) -> PerRow:
        v = np.array(spread(values[1], self.inputs[1].size))
        return float(v @ as_data(self.inputs[0], values[0]).matvec(v))

    def backward(self, places: RowChoice, weights: PerRow, value: Value) -> Iterable[Weighted]:
        matrix, v = self.inputs
        data, z = as_data(matrix, value(matrix)), np.array(spread(value(v), v.size))
        return [(v, ALL, float(np.sum(weights)) * (data.matvec(z) + data.rmatvec(z)))]

    def coefficient_gradient(self, weights: Floats, value: Value) -> Floats:
        z = spread(value(self.inputs[1]), self.inputs[1].size)
        return np.outer(weights * z, z).ravel()


def times(factor: PerRow, values: PerRow) -> PerRow:
    """The product, in which a factor of zero cancels even what is infinite or undefined."""
    if not isinstance(factor, np.ndarray):
        return factor * values if factor else 0.0
    if not isinstance(values, np.ndarray) and values == 0:
        return 0.0
    return factor * (values if factor.all() else np.where(factor == 0, 0.0, values))


def as_data(matrix: Array, value: Any) -> Data:
    """The value of a coefficient that is a matrix."""
    if isinstance(value, Data):
        return value
    return DenseData(np.ascontiguousarray(spread(compact(value), matrix.size)).reshape(matrix.shape))


def atom_values(atom: Atom, z: Floats, width: int) -> Floats:
    """The atom on each run of ``width`` entries; NaN outside its domain."""
    with np.errstate(all="ignore"):
        if atom.domain != Atom.domain:
            inside = np.clip(z, *atom.domain)
            z = np.where(np.abs(z - inside) <= _ROUNDING * (1 + np.abs(inside)), inside, np.nan)
        if atom.entrywise:
            return atom.value(np.maximum(z, -1.0) if atom.name == "pos" else z)  # which is 0 at −inf too
        groups = z.reshape(-1, width)
        unknown = np.isnan(groups).any(axis=1, keepdims=True)  # A factorisation would raise.
        return np.where(unknown.ravel(), np.nan, atom.value(np.where(unknown, 0.0, groups)))
