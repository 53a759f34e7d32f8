"""Sums over a vector, written out as ordinary Pyomo expressions for stock solvers and file writers."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr.numeric_expr import UnaryFunctionExpression

from ...problem import (
    DataBlock,
    DenseData,
    Floats,
    Loss,
    ModelError,
    PiecewiseLinear,
    QuadraticLoss,
    Sparse,
    SparseData,
    spread,
)
from .parts import Scalar
from .vector import Vector


def loss_sum(loss: Loss, v: Vector, weights: Floats) -> Scalar:
    """``Σ weights[i]·loss(v[i])``."""
    if isinstance(loss, QuadraticLoss):
        squares = _sum_squares(v, loss.a * weights) if loss.a else 0
        linear = _total(v, loss.b * weights) if loss.b else 0
        return squares + linear + loss.c * float(weights.sum())
    if isinstance(loss, PiecewiseLinear):
        return pyo.quicksum(w * _piecewise(loss, v[i]) for i, w in enumerate(weights.tolist()) if w)
    expression = getattr(loss, "expression", None) or (lambda z: _Opaque((z,), "loss", partial(_at, loss)))
    return pyo.quicksum(w * expression(v[i]) for i, w in enumerate(weights.tolist()) if w)


class _Opaque(UnaryFunctionExpression):
    """A loss without an expression. Pyomo can print, walk and evaluate it; a writer asks for its name."""

    __slots__ = ()

    def getname(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ModelError(
            "This SmoothLoss has no Pyomo expression, which Pyomo's own solvers and writers need. "
            "Give it one with SmoothLoss(..., expression=...), or use pm.solve."
        )

    def _to_string(self, values: list[str], verbose: bool, smap: Any) -> str:
        return f"loss({values[0]})"


def _at(loss: Loss, z: float) -> float:
    return float(loss.value(np.array([z]))[0])


def quadratic_form(matrix: Sparse, v: Vector) -> Scalar:
    """``v⊤·matrix·v`` for a COO matrix."""
    items = list(v)
    triples = zip(matrix.row.tolist(), matrix.col.tolist(), matrix.data.tolist(), strict=True)
    return pyo.quicksum(p * items[i] ** 2 if i == j else p * items[i] * items[j] for i, j, p in triples)


def _total(v: Vector, weights: Floats) -> Scalar:
    sums = (p.coefficient * p.source.combination(p.block.columns, p.block.rmatvec(weights)) for p in v._parts)
    return sum(sums) + float(np.sum(weights * v._offset))


def _sum_squares(v: Vector, weights: Floats) -> Scalar:
    width = 1 + sum(len(part.block.columns) for part in v._parts)
    sparse = any(isinstance(p.block, DataBlock) and isinstance(p.block.data, SparseData) for p in v._parts)
    if v.size > width and (weights >= 0).all() and not sparse:
        v, weights = _triangular(v, weights), np.ones(width)
    return pyo.quicksum(w * v[i] ** 2 for i, w in enumerate(weights.tolist()) if w)


def _triangular(v: Vector, weights: Floats) -> Vector:
    """A short vector with the same sum of squares, from the QR factor of the tall one's arrays."""
    arrays = [part.block.to_dense() for part in v._parts]
    stacked = np.column_stack([*arrays, spread(v._offset, v.size)]) * np.sqrt(weights)[:, None]
    factor = np.linalg.qr(stacked, mode="r")
    *pieces, offset = np.hsplit(factor, np.cumsum([array.shape[1] for array in arrays]))
    parts = tuple(
        replace(part, block=DataBlock(DenseData(piece), part.block.columns))
        for part, piece in zip(v._parts, pieces, strict=True)
    )
    return Vector(len(factor), parts, offset[:, 0])


def _piecewise(loss: PiecewiseLinear, z: Scalar) -> Scalar:
    """The first line, and ``max(0, z − kink) = (z − kink + |z − kink|)/2`` for each rise in the slope."""
    lines, kinks = loss.envelope()
    rises = zip(np.diff(loss.slopes[lines]).tolist(), kinks.tolist(), strict=True)
    first = float(loss.slopes[lines[0]]) * z + float(loss.offsets[lines[0]])
    return first + sum(rise / 2 * (z - kink + abs(z - kink)) for rise, kink in rises)
