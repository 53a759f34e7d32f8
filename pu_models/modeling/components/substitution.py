"""Replace variables by linear expressions throughout a model, while its vectors keep their arrays."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import pyomo.environ as pyo
from pyomo.core.base.var import VarData
from pyomo.core.expr.visitor import ExpressionReplacementVisitor

from ..expressions.parts import Scalar, Source
from ..expressions.terms import VectorSum
from ..expressions.vector import Vector
from .constraint import VectorConstraint


class Substitution(ExpressionReplacementVisitor):
    """Copies expressions with ``image(variable)`` in place of each variable."""

    def __init__(self, image: Callable[[VarData], Scalar]) -> None:
        super().__init__()
        self._image = image

    def scalar(self, expression: Scalar) -> Scalar:
        """A new Pyomo expression."""
        return Substitution(self._image).walk_expression(expression)

    def vector(self, v: Vector) -> Vector:
        """A new vector over the same arrays."""
        sources = (Source.of([self.scalar(item) for item in part.source.items]) for part in v._parts)
        return replace(v, _parts=tuple(replace(p, source=s) for p, s in zip(v._parts, sources, strict=True)))

    def rewritten(self, component: Any) -> Callable[[], None]:
        """Work out a constraint's, objective's or expression's new form; calling the result installs it."""
        rows, comparison = list(component.values()) if len(component) else [], None
        if isinstance(component, VectorConstraint):
            rows = [row for row in rows if row._expr is not None]
            comparison = replace(component._comparison, body=self.vector(component._comparison.body))
        expressions = [self.scalar(row.expr) for row in rows]

        def install() -> None:
            if comparison is not None:
                component._comparison = comparison
                vars(component).pop("_written", None)
            for row, expression in zip(rows, expressions, strict=True):
                row.set_value(expression)

        return install

    def beforeChild(self, node: Scalar, child: Scalar, index: int) -> tuple[bool, Any]:
        if isinstance(child, VarData):
            return False, self._image(child)
        if isinstance(child, VectorSum) and not child.overwritten:
            term = copy(child)
            term.vector = self.vector(child.vector)
            return False, term
        return tuple(super().beforeChild(node, child, index))


def switched_off_rows(constraint: VectorConstraint) -> list[int] | None:
    """The rows that are inactive or deleted, or None if a row was replaced."""
    gone, replaced = constraint._edits()
    return None if replaced else gone.tolist()


EXPRESSION_TYPES = (pyo.Constraint, pyo.Objective, pyo.Expression)
