"""The value of an expression or a vector at a point, computed on the arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.numeric_types import native_types
from pyomo.core.expr.visitor import StreamBasedExpressionVisitor

from ...problem import Floats, spread
from .parts import Scalar, Source
from .terms import VectorSum
from .vector import Vector


class Evaluator(StreamBasedExpressionVisitor):
    """Evaluates with ``leaf`` as the value of each variable and Param."""

    def __init__(self, leaf: Callable[[Scalar], float]) -> None:
        super().__init__()
        self._leaf = leaf

    def scalar(self, expression: Scalar) -> float:
        """The value of a Pyomo expression."""
        # A walker cannot be entered twice, and a sum's vector may hold further expressions.
        return float(Evaluator(self._leaf).walk_expression(expression))

    def vector(self, v: Vector) -> Floats:
        """The values of a vector."""
        for matrix in v._matrices:
            matrix.require_unchanged()
        values = spread(v._offset, v.size).copy()
        for part in v._parts:
            product = part.block.matvec(self._source(part.source)[part.block.columns])
            values += self.scalar(part.coefficient) * product
        return values

    def _source(self, source: Source) -> Floats:
        value = self._leaf if source.distinct_variables else self.scalar
        return np.array([value(item) for item in source.items], dtype=np.float64)

    def initializeWalker(self, expression: Scalar) -> tuple[bool, Any]:
        return self.beforeChild(None, expression, 0)

    def beforeChild(self, node: Scalar, child: Scalar, index: int) -> tuple[bool, Any]:
        if type(child) in native_types:
            return False, child
        if isinstance(child, VectorSum) and not child.overwritten:
            return False, child.at(self.vector(child.vector))
        return (True, None) if child.is_expression_type() else (False, self._leaf(child))

    def exitNode(self, node: Scalar, values: list[Any]) -> Any:
        return node._apply_operation(values)


def current_value(expression: Scalar, exception: Any = True) -> float | None:
    """The value at the model's own values. Where one is missing: an error, or None if not ``exception``."""
    try:
        return Evaluator(_current).scalar(expression)
    except (ValueError, ArithmeticError):
        if exception is False:
            return None
        raise


def _current(leaf: Scalar) -> float:
    value: float | None = pyo.value(leaf, exception=False)
    if value is None:
        raise ValueError(f"No value for uninitialized {leaf.name}. Solve the model, or give it a value.")
    return value
