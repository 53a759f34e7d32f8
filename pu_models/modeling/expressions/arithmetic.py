"""Sums and products of nodes. One factor of a product is free of variables, unless it is a square."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np
import pyomo.environ as pyo

from ...problem import Atom, Floats, ModelError, QuadraticLoss
from ...problem.inputs import as_floats, require_finite
from .conversion import aligned, broadcast, expression, holds_pyomo
from .evaluation import Evaluator, held
from .graph import Array
from .labels import frame_labels, matching, shared
from .nodes import Add, Applied, Constant, Multiply, Operator, Product, QuadraticForm, RunningSum, Total
from .referenced import Referenced
from .shapes import (
    along,
    axes_of,
    common_shape,
    folded,
    indexed,
    moved,
    reduced,
    stretched,
    taken,
    transposed,
)

SQUARE = QuadraticLoss(1, 0, 0)
_STAGE = 48  # entries of a running sum of atoms; each row has half as many, and a stage shares one column


@dataclass(frozen=True)
class RealPower(Atom):
    """``z ** p`` with NumPy's meaning: of Params, or an odd power of variables whose sign is not known."""

    p: float
    name = "power"
    smooth, convex = True, False

    def value(self, z: Floats) -> Floats:
        return z**self.p

    def derivative(self, z: Floats) -> Floats:
        return self.p * z ** (self.p - 1)

    def curvature(self, z: Floats) -> Floats:
        return self.p * (self.p - 1) * z ** (self.p - 2)

    def formula(self, z: Any, math: Any) -> Any:
        return z**self.p


def like(node: Array, *operands: Array) -> Array:
    """A node with the shape of its operands, and with their labels where those agree."""
    labels = operands[0].labels
    for other in operands[1:]:
        labels = tuple(map(shared, labels, other.labels)) if other.shape == operands[0].shape else labels
    return folded(node).viewed(operands[0].shape, labels)


def add(left: Any, right: Any, sign: float = 1.0) -> Array:
    """``left + sign·right``. An infinite entry is allowed, since it may end in a side."""
    left, right = broadcast(left, right, "the added array", allow_infinite=True)
    return like(Add(left, right if sign > 0 else negative(right)), left, right)


def negative(v: Array) -> Array:
    """``−v``."""
    return like(Multiply(Constant(-1.0), v), v).spelled("neg", v)


def has_free_variables(v: Array) -> bool:
    """Whether its value depends on a variable that is not fixed, whatever the Params are now."""

    def leaf(each: Any) -> Any:
        if getattr(each, "ctype", None) is pyo.Var:
            return held(each)
        return np.full(len(each), np.pi) if each.is_indexed() else np.pi

    try:
        return not v.constant and bool(np.isnan(Evaluator(leaf)(v)).any())
    except (ArithmeticError, ValueError, TypeError):
        return True


def multiply(v: Array, factor: Any) -> Array:
    """Entry by entry."""
    factor = aligned(factor, v, "the factor")
    if not isinstance(factor, Constant) and (v.constant or has_free_variables(factor)):
        if has_free_variables(v):
            return _square(v, factor)
        v, factor = factor, v
    factor = aligned(factor, v, "the factor")
    v = aligned(v, factor, "the factor")
    shape = common_shape(v, factor, "the factor")
    if isinstance(factor, Constant):
        require_finite("the factor", np.asarray(factor.values))
    v, factor = stretched(v, shape), factor if factor.size == 1 else stretched(factor, shape)
    return like(Multiply(factor, v), v, factor)


def sums(v: Array, axis: Any = None, keepdims: bool = False) -> Array:
    """The sum of all entries, or along some axes."""
    return reduced(v, axis, keepdims, lambda runs, width: folded(Total(runs, width or 1)))


def means(v: Array, axis: Any = None, keepdims: bool = False) -> Array:
    """The mean of all entries, or along some axes."""
    width = require_entries("mean", prod(v.shape[each] for each in axes_of(v, axis)))
    return multiply(sums(v, axis, keepdims), 1 / width)


def running_sums(v: Array, axis: int | None = None) -> Array:
    """``np.cumsum``."""
    v = v.viewed((v.size,)) if axis is None and v.ndim != 1 else v
    (axis,) = axes_of(v, axis or 0)
    return like(along(v, axis, v.ndim - 1, _running_sums), v)


def _running_sums(runs: Array) -> Array:
    """A chain of equations cannot sum atoms, so they are summed in stages, whose totals are shared."""
    if not runs.height or (n := runs.shape[-1]) <= _STAGE:
        return like(RunningSum(runs, runs.shape[-1]), runs)
    ends = [(0, 0)] * (runs.ndim - 1)
    stages = moved(lambda places: np.pad(places, [*ends, (0, -n % _STAGE)]), runs)
    stages = stages.viewed((*runs.shape[:-1], stages.shape[-1] // _STAGE, _STAGE))
    before = moved(lambda places: np.pad(places[..., :-1], [*ends, (1, 0)]), _running_sums(sums(stages, -1)))
    total = add(_running_sums(stages), indexed(before, (..., None)))
    return indexed(total.viewed((*runs.shape[:-1], stages.shape[-2] * _STAGE)), (..., slice(n)))


def require_entries(name: str, width: int) -> int:
    """The number of entries, unless it is 0."""
    if not width:
        raise ModelError(f"The {name} of no entries has no value. Check the selection, which is empty.")
    return width


def weighted_sum(v: Array, weights: Any) -> Array:
    """``Σ weights∘v``."""
    weights = aligned(weights, v, "weights")
    if isinstance(weights, Constant) and common_shape(v, weights, "weights") != v.shape:
        raise ModelError(f"The shapes {v.shape} and {weights.shape} of a sum and its weights do not fit.")
    if isinstance(weights, Constant) and np.ndim(weights.values) == 0 and weights.values == 1:
        return sums(v).spelled("sum", v)
    terms = multiply(v, weights).spelled("*", weights, v)
    return sums(terms).spelled("sum", terms)


def matrix_product(left: Any, right: Any, name: str = "the matrix") -> Array:
    """``left @ right``. A matrix of numbers is referred to, and any other is read at each solve."""
    on_left = not holds_pyomo(left)
    if on_left or not holds_pyomo(right):
        data, v = (left, expression(right)) if on_left else (right, expression(left))
        if (data.ndim if hasattr(data, "ndim") else as_floats(name, data).ndim) == 2:
            matrix = Referenced(name, data, transposed=not on_left)
            columns = (*frame_labels(data), None, None)[on_left]
            product = _matrix_times(matrix, v if v.ndim else v.viewed((1,)), on_left, columns)
            return product.spelled("@", matrix, v) if on_left else product.spelled("@", v, matrix)
    left, right = expression(left, name), expression(right, name)
    return _product_of_nodes(left, right).spelled("@", left, right)


def _product_of_nodes(left: Array, right: Array) -> Array:
    if not (left.ndim and right.ndim) or left.shape[-1] != right.shape[-min(right.ndim, 2)]:
        raise _misfit(left.shape, right.shape)
    if left.ndim == right.ndim == 1:
        if not right.constant and has_free_variables(left) and has_free_variables(right):
            return _quadratic(left, right)
        return sums(multiply(left, right))
    on_left = left.constant or not (right.constant or has_free_variables(left))
    matrix, v = (left, right) if on_left else (right, left)
    if matrix.ndim > 2 or has_free_variables(matrix):
        wide = indexed(left, (..., None)) if right.ndim > 1 else left
        tall = indexed(right, np.s_[..., None, :, :]) if min(left.ndim, right.ndim) > 1 else right
        return sums(multiply(wide, tall), -min(right.ndim, 2))
    axis = max(v.ndim - 2, 0) if on_left else v.ndim - 1
    if matrix.ndim == 1:
        row = aligned(matrix, transposed(v, [*(k for k in range(v.ndim) if k != axis), axis]), "the weights")
        product = _matrix_times(row.viewed((1, row.size)), v, on_left, None)
        kept = [k for k in range(v.ndim) if k != axis]
        return product.viewed(tuple(v.shape[k] for k in kept), [v.labels[k] for k in kept])
    matrix = matrix if on_left else transposed(matrix)
    return _matrix_times(matrix, v, on_left, matrix.labels[1])


def _matrix_times(matrix: Array, v: Array, on_left: bool, columns: Any) -> Array:
    """The matrix, whose columns have some labels, applied to the axis of ``v`` that ``@`` contracts."""
    axis, name = max(v.ndim - 2, 0) if on_left else v.ndim - 1, getattr(matrix, "name", "the matrix")
    if matrix.shape[1] != v.shape[axis]:
        if not on_left:
            raise _misfit(v.shape, matrix.shape[::-1])
        kind = f"a vector of length {v.size}" if v.ndim == 1 else f"a matrix of {v.shape[axis]} rows"
        raise ModelError(
            f"{name} has {matrix.shape[1]} columns, but multiplies {kind}: the shapes {matrix.shape} and "
            f"{v.shape} do not fit. Make them agree."
        )

    def product(rows: Array) -> Array:
        shape, rows = (matrix.shape[0], *rows.shape[1:]), in_order_of(columns, rows, name)
        node = folded(Product(matrix, rows, prod(shape[1:]))) if rows.size else Constant(0.0, shape)
        return node.viewed(shape, (matrix.labels[0], *rows.labels[1:]))

    return along(v, axis, 0, product)


def in_order_of(columns: Any, v: Array, name: str) -> Array:
    """``v``, with its rows in the order of a matrix's ``columns`` if those have its labels."""
    if (order := matching(name, columns, v.labels[0])) is None:
        return v
    if len(np.unique(order)) < len(order):
        raise ModelError(f"{name} multiplies a vector that has a label twice. Pass a plain array.")
    rows = taken(v, np.arange(v.size).reshape(v.shape)[np.argsort(order)])
    return rows.viewed(v.shape, (None, *v.labels[1:]))


def _misfit(left: tuple[int, ...], right: tuple[int, ...]) -> ModelError:
    return ModelError(f"The shapes {left} and {right} of a product do not fit. Make them agree.")


def factored(v: Array) -> tuple[Array, list[Array]]:
    """What a node is a multiple of, and the factors."""
    factors = []
    while isinstance(v, Multiply):
        factors.append(v.inputs[0])
        v = v.inputs[1]
    return v, factors


def _scaled(v: Array, factors: list[Array]) -> Array:
    return reduce(lambda product, factor: Multiply(factor, product), factors, v)


def _square(left: Array, right: Array) -> Array:
    """``left∘right``, where both are multiples of one array."""
    (core, ours), (other, theirs) = factored(left), factored(right)
    if left.shape != right.shape or not same(core, other):
        raise ModelError(
            "A product of two expressions with variables is not affine, nor known to be convex. Multiply by "
            "numbers, arrays or Params; for squares use v ** 2, v @ Q @ v, or pm.sum_squares(A @ v) of a "
            "vector or a matrix."
        )
    return like(_scaled(Applied(SQUARE, core), ours + theirs), left, right)


def _quadratic(left: Array, right: Array) -> Array:
    """``left @ right``, where both are made from one vector: ``v @ Q @ v``, or ``v @ A.T @ A @ v``."""
    if same(factored(left)[0], factored(right)[0]):
        return sums(_square(left, right))
    (left, ours), (right, theirs) = sorted(map(_unscaled, (left, right)), key=lambda pair: -pair[0].depth)
    while _is_image(left) and not same(factored(left)[0], factored(right)[0]):
        matrix, inner = left.inputs
        if same(inner, right):
            return _scaled(QuadraticForm(matrix, right), ours + theirs)
        turned = matrix.turned() if isinstance(matrix, Referenced) else transposed(matrix)
        left, right = inner.viewed((inner.size,)), Product(turned, right)  # (M @ u) @ v is u @ (M.T @ v).
    return _scaled(sums(_square(left, right)), ours + theirs)


def _is_image(v: Array) -> bool:
    """Whether it is a user's matrix times a vector."""
    return isinstance(v, Product) and v.copies == 1 and type(v.inputs[0]) is not Operator


def _unscaled(v: Array) -> tuple[Array, list[Array]]:
    """A chain of products without its scalar factors, and those."""
    chain = []
    while isinstance(v, Multiply) or _is_image(v):
        chain.append(v)
        v = v.inputs[1]
    scalars = [each for each in chain if isinstance(each, Multiply) and each.inputs[0].size == 1]
    for each in reversed(chain):
        v = v if each in scalars else each.over((each.inputs[0], v))
    return v.viewed((v.size,)), [each.inputs[0] for each in scalars]


def same(left: Array, right: Array) -> bool:
    """Whether two nodes are the same operations on the same operands."""
    pairs, seen = [(left, right)], set()
    while pairs:
        left, right = pairs.pop()
        if left is not right and (id(left), id(right)) not in seen:
            seen.add((id(left), id(right)))
            if (type(left), left.size, len(left.inputs)) != (type(right), right.size, len(right.inputs)):
                return False
            if not all(map(partial(_same_field, left, right), left.fields)):
                return False
            pairs += zip(left.inputs, right.inputs, strict=True)
    return True


def _same_field(left: Array, right: Array, name: str) -> bool:
    a, b = getattr(left, name), getattr(right, name)
    if isinstance(left, Operator):
        return bool(a.key == b.key or (isinstance(left, Referenced) and left.reads_as(right)))
    if name == "items":
        return all(x is y for x, y in zip(a, b, strict=True))
    return np.array_equal(a, b) if name in ("values", "places", "width", "copies") else a is b
