"""Replace variables by linear expressions throughout a model, while its vectors keep their arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pyomo.environ as pyo
from pyomo.core.base.var import VarData

from ..expressions.expansion import Entry
from ..expressions.graph import Array, is_entry, operands, post_order, written_operands
from ..expressions.nodes import Scalars, Stored
from .constraint import VectorConstraint

EXPRESSION_TYPES = (pyo.Constraint, pyo.Objective, pyo.Expression)


class Substitution:
    """Copies expressions with ``image(variable)`` in place of each variable."""

    def __init__(self, image: Callable[[VarData], Any]) -> None:
        self._image = image
        self._copies: dict[int, tuple[Any, Any]] = {}  # holds each node, so that its id is not reused

    def rewritten(self, component: Any) -> Callable[[], None]:
        """Work out a constraint's, objective's or expression's new form; calling the result installs it."""
        rows, comparison = list(component.values()) if len(component) else [], None
        if isinstance(component, VectorConstraint):
            rows, old = [row for row in rows if row.replaced], component.comparison
            parts = {name: self._of(getattr(old, name)) for name in ("body", "written", "points", "matrix")}
            comparison = replace(old, **parts)
        expressions = [self._of(row.expr) for row in rows]

        def install() -> None:
            if comparison is not None:
                component.comparison, component.written = comparison, {}
            for row, expression in zip(rows, expressions, strict=True):
                row.set_value(expression)

        return install

    def _of(self, root: Any) -> Any:
        if isinstance(root, list | tuple):
            return type(root)(map(self._of, root))
        if not (isinstance(root, Array) or hasattr(root, "is_expression_type")):
            return root
        for node in post_order([root], written_operands, self._copies):
            self._copies[id(node)] = node, self._copy(node)
        return self._copies[id(root)][1]

    def _copy(self, node: Any) -> Any:
        if isinstance(node, VarData):
            return self._image(node)
        if isinstance(node, Array):
            return node if node.constant else self._copy_array(node)
        if is_entry(node):
            return Entry(self._of(node.node), node.place)
        if not operands(node):
            return node
        copies = self._of(tuple(node.args))
        return copies[0] if node.is_named_expression_type() else node.create_node_with_local_data(copies)

    def _copy_array(self, node: Array) -> Array:
        if isinstance(node, Stored | Scalars):
            items = list(node.items if isinstance(node, Scalars) else node.component.values())
            images = self._of(items)
            same = all(image is item for image, item in zip(images, items, strict=True))
            return node if same else Scalars(images, node.shape)
        copy = node.over(self._of(node.inputs))
        if node.spelling is None or node.spelling.operator == "component":
            return copy
        operator, arguments, keywords = node.spelling
        return copy.spelled(operator, *self._of(arguments), **keywords)


def switched_off_rows(constraint: VectorConstraint) -> list[int] | None:
    """The rows that are inactive or deleted, or None if a row was replaced."""
    gone, replaced = constraint.edits()
    return None if replaced else gone.tolist()
