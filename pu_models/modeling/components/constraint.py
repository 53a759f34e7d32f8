"""An indexed Pyomo constraint whose rows are written out only when someone looks at them."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr.numeric_expr import LinearExpression
from pyomo.core.expr.relational_expr import EqualityExpression, InequalityExpression, RangedExpression

from ..._pyomo import LazyConstraint, LazyRow, LazyVar, made
from ...problem import Indices, ModelError
from ...problem.inputs import with_missing
from ..expressions.conversion import broadcast, expression
from ..expressions.expansion import Expansion, require_unchanged, written
from ..expressions.functions import vector
from ..expressions.graph import Array, ArrayLike, Scalar
from ..expressions.nodes import Constant
from ..expressions.vector import Comparison

NO_ROWS = np.zeros(0, dtype=np.intp)


class VectorRow(LazyRow):
    """One row, which equals the arrays until it is replaced."""

    __slots__ = ()

    def to_bounded_expression(self, evaluate_bounds: bool = False) -> Any:
        if self.replaced:
            return super().to_bounded_expression(evaluate_bounds)
        owner, position = self.parent_component(), self.position
        # A check costs a pass over the data, so it is made at one row: the first that was ever read.
        if owner.written.setdefault("checked", position) == position:
            require_unchanged(owner.comparison.body)
        lower, upper = self._sides()
        if evaluate_bounds:
            lower, upper = (_finite(pyo.value(side)) for side in (lower, upper))
        expansion = Expansion().add(owner.comparison.body, np.array([position]), 1.0)
        if np.isinf(expansion.constant) and (lower if expansion.constant < 0 else upper) is None:
            lower, upper, expansion.constant = None, None, 0.0
        body = expansion.expression()
        return lower, LinearExpression([body]) if isinstance(body, float) else body, upper

    @property
    def expr(self) -> Scalar:
        if self.replaced:
            return super().expr
        # Pyomo's persistent solvers take a new object for an edit, so the same one is kept.
        kept = self.parent_component().written
        if self.index() not in kept:
            kept[self.index()] = self._relation(*self.to_bounded_expression())
        return kept[self.index()]

    @property
    def equality(self) -> bool:
        if self.replaced:
            return bool(super().equality)
        comparison, (lower, upper) = self.parent_component().comparison, self._sides()
        same = comparison.lower is comparison.upper or lower is upper
        return lower is not None and (same or (type(lower) is type(upper) is float and lower == upper))

    def _sides(self) -> tuple[Scalar, Scalar]:
        comparison = self.parent_component().comparison
        lower, upper = (written(side, self.position) for side in (comparison.lower, comparison.upper))
        return _finite(lower), _finite(upper)

    def _relation(self, lower: Scalar, body: Scalar, upper: Scalar) -> Scalar:
        if self.equality:
            return EqualityExpression((body, upper))
        if (lower is None) == (upper is None):
            return RangedExpression((lower, body, upper), (False, False))
        return InequalityExpression((body, upper) if lower is None else (lower, body), False)


class VectorConstraint(LazyConstraint):
    """An indexed constraint, ``lower ≤ v ≤ upper``, with a row for each entry of an array.

    Its rows can be read, switched off and replaced like those of any Pyomo constraint.

    Parameters
    ----------
    expr : comparison of vectors, or ``(lower, v, upper)``
        If only one side of a comparison has variables, that side is the body; otherwise the body is
        ``left − right``. The sides of a range may be infinite or None. ``A >> B`` says that ``A − B`` is
        positive semidefinite, and its multiplier is a matrix.

    Examples
    --------
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(3))
    >>> x = vector(model.x)
    >>> model.rising = VectorConstraint(x[1:] >= x[:-1])
    >>> print(model.rising[0].expr)
    0.0  <=  - x[0] + x[1]
    """

    def __init__(self, expr: Any, *, name: str | None = None, doc: str | None = None) -> None:
        self.comparison = _as_comparison(expr)
        self.shape = self.comparison.body.shape
        super().__init__(*(pyo.RangeSet(0, n - 1) for n in self.shape), row=VectorRow, name=name, doc=doc)

    def edits(self) -> tuple[Indices, list[VectorRow]]:
        """The rows for which the arrays no longer stand, and those of them that stand on their own."""
        if not self.has_rows:
            return NO_ROWS, []
        active = [row for row in made(self).values() if row.active]
        gone = np.ones(self.comparison.body.size, dtype=bool)
        gone[[row.position for row in active if not row.replaced]] = False
        return np.flatnonzero(gone), [row for row in active if row.replaced]


def _as_comparison(expr: Any) -> Comparison:
    if isinstance(expr, tuple) and len(expr) == 3:
        body = expression(expr[1] if isinstance(expr[1], ArrayLike | LazyVar) else vector(expr[1]))
        lower, upper = _side("lower", expr[0], -np.inf, body), _side("upper", expr[2], np.inf, body)
        expr = Comparison(lower, body, upper, (lower, "<=", body, "<=", upper))
    if not isinstance(expr, Comparison):
        raise ModelError(
            f"VectorConstraint got a {type(expr).__name__}. Pass a comparison of vectors, such as "
            "pm.vector(model.x) >= 0 or pm.vector([model.t]) >= array, or (lower, v, upper); "
            "for one scalar row use pyo.Constraint."
        )
    for name, side, impossible in (("lower", expr.lower, np.inf), ("upper", expr.upper, -np.inf)):
        if isinstance(side, Constant) and np.any(side.values == impossible):
            raise ModelError(f"The {name} side of a constraint is {impossible}. Pass a side that can be met.")
    return expr


def _side(name: str, values: Any, missing: float, body: Array) -> Array:
    side = broadcast(body, with_missing(values, missing), name, allow_infinite=True)[1]
    if side.shape != body.shape:
        raise ModelError(
            f"The {name} side has the shape {side.shape}, and the body {body.shape}. Make them agree."
        )
    if not side.constant:
        raise ModelError(f"The {name} side of a range has variables. Write two VectorConstraints.")
    return side


def _finite(side: Scalar) -> Scalar:
    if isinstance(side, float):
        return float(side) if np.isfinite(side) else None
    return side
