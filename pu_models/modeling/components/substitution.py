"""Replace variables by linear expressions throughout a model, while its vectors keep their arrays."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import pyomo.environ as pyo
from pyomo.core.base.var import VarData

from ..expressions.graph import Source, is_sum, operands, post_order
from ..expressions.parts import Flat, Scalars
from ..expressions.sources import Computed
from .constraint import VectorConstraint


class Substitution:
    """Copies expressions with ``image(variable)`` in place of each variable."""

    def __init__(self, image: Callable[[VarData], Any]) -> None:
        self._image = image
        self._copies: dict[int, tuple[Any, Any]] = {}  # holds each node, so that its id is not reused

    def rewritten(self, component: Any) -> Callable[[], None]:
        """Work out a constraint's, objective's or expression's new form; calling the result installs it."""
        rows, comparison = list(component.values()) if len(component) else [], None
        if isinstance(component, VectorConstraint):
            rows, body = [row for row in rows if row._expr is not None], component._comparison.body
            comparison = replace(component._comparison, body=body.like(self._flat(body.flat)))
        expressions = [self._of(row.expr) for row in rows]

        def install() -> None:
            if comparison is not None:
                component._comparison = comparison
                vars(component).pop("_written", None)
            for row, expression in zip(rows, expressions, strict=True):
                row.set_value(expression)

        return install

    def _of(self, root: Any) -> Any:
        for node in post_order([root], done=self._copies):
            self._copies[id(node)] = node, self._copy(node)
        return self._copies[id(root)][1] if id(root) in self._copies else root

    def _flat(self, v: Flat) -> Flat:
        return replace(v, parts=tuple(replace(part, source=self._of(part.source)) for part in v.parts))

    def _copy(self, node: Any) -> Any:
        if isinstance(node, VarData):
            return self._image(node)
        if isinstance(node, Scalars):
            return Scalars([self._of(item) for item in node.items])
        if isinstance(node, Computed):
            twin = copy(node)
            twin.inputs = tuple(map(self._flat, node.inputs))
            return twin
        if is_sum(node):
            total = copy(node)
            total.source = self._of(node.source)
            return total
        if isinstance(node, Source) or not operands(node):
            return node
        copies = tuple(map(self._of, node.args))
        return copies[0] if node.is_named_expression_type() else node.create_node_with_local_data(copies)


def switched_off_rows(constraint: VectorConstraint) -> list[int] | None:
    """The rows that are inactive or deleted, or None if a row was replaced."""
    gone, replaced = constraint._edits()
    return None if replaced else gone.tolist()


EXPRESSION_TYPES = (pyo.Constraint, pyo.Objective, pyo.Expression)
