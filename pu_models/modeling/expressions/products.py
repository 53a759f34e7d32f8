"""Products of expressions with numbers, arrays and Params."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from pyomo.core.base.var import VarData

from ...problem import ModelError
from ...problem.inputs import as_floats, require_finite
from ...problem.operators.kronecker import kronecker
from .array import Array
from .conversion import aligned, common_shape, expression, holds_pyomo, stretched
from .evaluation import Evaluator
from .graph import Scalar, post_order
from .indexed import frame_labels, matching
from .parts import Flat, Scalars
from .reductions import reduced, sums, total
from .referenced import Referenced
from .sources import Product


def _has_free_variables(v: Array) -> bool:
    for node in post_order(part.source for part in v.flat.parts if not part.source.constant):
        variables = node.items if isinstance(node, Scalars) and node.variables else [node]
        if any(isinstance(variable, VarData) and not variable.fixed for variable in variables):
            return True
    return False


def product(v: Array, factor: Array) -> Array:
    """Entry by entry. One of the two must have no free variables."""
    if factor.flat.parts and (v.flat.constant or _has_free_variables(factor)):
        if not v.flat.constant and _has_free_variables(v):
            raise ModelError(
                "A product of two expressions with variables is not affine, nor known to be "
                "convex. Multiply by numbers, arrays or Params; for squares "
                "use v ** 2, pm.sum_squares or pm.quad_form."
            )
        v, factor = factor, v
    factor = aligned(factor, v, "the factor")
    v = aligned(v, factor, "the factor")
    shape = common_shape(v, factor, "the factor")
    v, by = stretched(v, shape), factor if factor.size == 1 else stretched(factor, shape)
    labelled = by if by.shape == shape else None
    if by.flat.parts:
        return v.like(Flat.of(Product(by.flat, v.flat)), labelled)
    require_finite("the factor", numbers := np.asarray(by.flat.offset))
    return v.like(v.flat.scaled(numbers.item() if numbers.size == 1 else numbers), labelled)


def reciprocal(v: Array) -> Array:
    """``1/v``, for an array without free variables."""
    if _has_free_variables(v):
        raise ModelError(
            "A division by an expression with variables is not affine. Multiply both sides by it."
        )
    if v.flat.parts:
        return v.like(Flat.of(Scalars([1 / v.flat.entry(row) for row in range(v.size)])))
    if np.any(v.flat.offset == 0):
        raise ModelError("A vector is divided by zero. Replace the zeros in the divisor.")
    return v.like(Flat(v.size, (), 1 / v.flat.offset))


def matrix_product(left: Any, right: Any, name: str) -> Any:
    """``left @ right``, one of which has no variables: an array, or a Pyomo expression."""
    if not holds_pyomo(left):
        return _data_times(left, expression(right), name)
    v = expression(left)
    if holds_pyomo(right):
        other = expression(right)
        if any(side.ndim == 2 and side.flat.constant for side in (v, other)):
            raise ModelError(
                "A Param cannot be the matrix of a product. Pass an array, and build anew to change it."
            )
        return _dot(other, v) if v.ndim == 1 else _dot(v.transposed(), other)
    data = right if hasattr(right, "T") else as_floats(name, right)
    if data.shape[:1] != v.shape[-1:]:
        raise _misfit(v.shape, data.shape)
    result = _data_times(data.T, v.transposed(), name)
    return result.transposed() if isinstance(result, Array) else result


def _misfit(left: tuple[int, ...], right: tuple[int, ...]) -> ModelError:
    return ModelError(f"The shapes {left} and {right} of a product do not fit. Make them agree.")


def _data_times(matrix: Any, v: Array, name: str) -> Any:
    v = v if v.ndim else v.flattened()
    if (matrix.ndim if hasattr(matrix, "ndim") else as_floats(name, matrix).ndim) == 1:
        return _dot(v, matrix)
    referenced = Referenced(name, matrix)
    data = referenced.data
    if data.shape[1] != v.shape[0]:
        kind = f"a vector of length {v.size}" if v.ndim == 1 else f"a matrix of {v.shape[0]} rows"
        raise ModelError(
            f"{name} has {data.shape[1]} columns, but multiplies {kind}: the shapes {data.shape} and "
            f"{v.shape} do not fit. Make them agree."
        )
    shape, v = (data.shape[0], *v.shape[1:]), in_order_of(matrix, v, name)
    flat = v.flat.multiplied(kronecker(data, prod(shape[1:])), referenced) if prod(shape) else Flat(0)
    return Array(flat, shape, (None, v.labels[1]))


def in_order_of(matrix: Any, v: Array, name: str) -> Array:
    """``v``, with its rows in the order of a DataFrame's columns if those have its labels."""
    order = matching(name, frame_labels(matrix)[1], v.labels[0])
    if order is None:
        return v
    if len(np.unique(order)) < len(order):
        raise ModelError(f"{name} multiplies a vector that has a label twice. Pass a plain array.")
    return replace(v.rearranged(lambda places: places[np.argsort(order)]), labels=(None, v.labels[1]))


def _dot(v: Array, weights: Any) -> Any:
    """``weights @ v`` for a vector of weights."""
    by = aligned(weights, v.transposed(), "the weights")
    if by.shape != v.shape[:1]:
        raise _misfit(by.shape, v.shape)
    if v.ndim == 1:
        return weighted_sum(v, by)
    if by.flat.parts:
        return reduced(product(v.transposed(), by), 1, False, sums)
    return Array(_data_times(by.flat.values(Evaluator())[None], v, "").flat, v.shape[1:], (v.labels[1], None))


def weighted_sum(v: Array, weights: Array, label: str = "total") -> Scalar:
    """``Σ weights∘v`` as a Pyomo expression."""
    if weights.flat.parts:
        return total(product(v, weights).flat, 1.0, label)
    if common_shape(v, weights, "weights") != v.shape:
        raise ModelError(f"The shapes {v.shape} and {weights.shape} of a sum and its weights do not fit.")
    return total(v.flat, stretched(weights, v.shape).flat.offset, label)
