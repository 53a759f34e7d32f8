"""The value of an expression at a point, computed on the arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.numeric_types import native_numeric_types, native_types

from ..._pyomo import made, operation
from ...problem import Floats, compact, spread
from .graph import Array, Scalar, is_entry, post_order
from .nodes import Scalars, Stored
from .referenced import Referenced


def current(leaf: Any) -> Any:
    """What the model holds for a variable or a Param, or for a component that keeps an array; or NaN."""
    if leaf.is_indexed():
        return leaf.array
    value = pyo.value(leaf, exception=False)
    return np.nan if value is None else float(value)


def held(leaf: Any) -> Any:
    """As `current`, with NaN for a variable that is not fixed."""
    if getattr(leaf, "ctype", None) is not pyo.Var:
        return current(leaf)
    if not leaf.is_indexed():
        return current(leaf) if leaf.fixed else np.nan
    values = np.full(leaf.size, np.nan)
    for index, entry in made(leaf).items():
        values[leaf.position(index)] = held(entry)
    return values


class Evaluator:
    """Evaluates with the values that ``leaf`` gives. It computes no node twice.

    ``missing`` is the last leaf that had a NaN, and ``stored`` lists each `Stored` component with its values.
    """

    def __init__(self, leaf: Callable[[Any], Any] = current) -> None:
        self.leaf, self.missing = leaf, None
        self.stored: list[tuple[Any, Floats]] = []
        self._known: dict[int, tuple[Any, Any]] = {}  # holds each node, so that its id is not reused

    def __call__(self, root: Any) -> Any:
        """The value of a Pyomo expression, or of a node: a flat array, or one float for all its entries."""
        if type(root) in native_types:
            return float(root) if type(root) in native_numeric_types else root
        if id(root) not in self._known:
            with np.errstate(all="ignore"):
                for node in post_order([root], done=self._known):
                    self._known[id(node)] = node, self._computed(node)
        return self._known[id(root)][1]

    def scalar(self, expression: Scalar) -> float:
        """The value of a Pyomo expression."""
        return float(self(expression))

    def array(self, v: Array) -> Floats:
        """The values of a node, as a new array in its shape."""
        return np.array(spread(self(v), v.size)).reshape(v.shape)

    def _computed(self, node: Any) -> Any:
        if is_entry(node):
            values = self(node.node)
            return float(values[node.place]) if isinstance(values, np.ndarray) else values
        if not isinstance(node, Array):
            return operation(node, [*map(self, node.args)]) if node.is_expression_type() else self._read(node)
        if isinstance(node, Stored):
            self.stored.append((node.component, values := self._read(node.component)))
            values = values if values.ndim == 1 else values.ravel()
        elif isinstance(node, Scalars):
            values = np.array([*map(self._read if node.variables else self, node.items)], dtype=np.float64)
        else:
            if isinstance(node, Referenced):
                node.require_unchanged()
            values = node.forward(*map(self, node.inputs))
        return values.item() if isinstance(values, np.ndarray) and values.size == 1 else compact(values)

    def _read(self, leaf: Any) -> Any:
        values = self.leaf(leaf)
        if np.isnan(values).any() if isinstance(values, np.ndarray) else values != values:
            self.missing = leaf
        return values


def current_value(expression: Scalar, exception: Any = True) -> float | None:
    """The value at the model's own values. Where one is missing: an error, or None if not ``exception``."""
    point = Evaluator()
    try:
        value = point.scalar(expression)
        if np.isnan(value) and (leaf := point.missing) is not None:
            if leaf.is_indexed() or pyo.value(leaf, exception=False) is None:
                raise ValueError(
                    f"No value for uninitialized {leaf.name}. Solve the model, or give it a value."
                )
    except (ValueError, ArithmeticError):
        if exception is False:
            return None
        raise
    return value


def constant_value(expression: Scalar) -> float:
    """That of a number or an expression of Params, whose entries are not written out for this."""
    if type(expression) in native_types or not expression.is_expression_type():
        return float(pyo.value(expression))
    return current_value(expression) or 0.0
