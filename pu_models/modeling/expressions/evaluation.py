"""The value of an expression at a point, computed on the arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.numeric_types import native_types

from ...problem import Floats
from .graph import Scalar, Source, is_sum, operands, post_order


def current(leaf: Any) -> Any:
    """The value that the model holds for a variable or a Param, or the array of an `ArrayParam`."""
    value = leaf.array if leaf.is_indexed() else pyo.value(leaf, exception=False)
    if value is None:
        raise ValueError(f"No value for uninitialized {leaf.name}. Solve the model, or give it a value.")
    return value


class Evaluator:
    """Evaluates with ``leaf`` in the place of `current`. It computes no node twice."""

    def __init__(self, leaf: Callable[[Any], Any] = current) -> None:
        self.leaf = leaf
        self._known: dict[int, tuple[Any, Any]] = {}  # holds each node, so that its id is not reused

    def scalar(self, expression: Scalar) -> float:
        """The value of a Pyomo expression."""
        return float(self._value(expression))

    def source(self, source: Source) -> Floats:
        """The values of a source."""
        return np.asarray(self._value(source))

    def _value(self, root: Any) -> Any:
        if type(root) in native_types:
            return root
        if id(root) not in self._known:
            for node in post_order([root], done=self._known):
                self._known[id(node)] = node, self._computed(node)
        return self._known[id(root)][1]

    def _computed(self, node: Any) -> Any:
        if isinstance(node, Source):
            # Those are read as needed.
            return None if getattr(node, "variables", False) else node.values(self)
        if is_sum(node):
            values = self.source(node.source)[slice(None) if node.places is None else node.places]
            return float(np.sum(node.weights * np.where(node.weights == 0, 0.0, values)))
        if node.is_expression_type():
            return node._apply_operation([self._value(operand) for operand in node.args])
        return self.leaf(node)


def constant_value(expression: Scalar) -> float:
    """That of a number or an expression of Params, whose sums are not written out for this."""
    return Evaluator().scalar(expression) if operands(expression) else float(pyo.value(expression))


def current_value(expression: Scalar, exception: Any = True) -> float | None:
    """The value at the model's own values. Where one is missing: an error, or None if not ``exception``."""
    try:
        return Evaluator().scalar(expression)
    except (ValueError, ArithmeticError):
        if exception is False:
            return None
        raise
