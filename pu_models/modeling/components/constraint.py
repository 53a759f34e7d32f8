"""An indexed Pyomo constraint whose rows are written out only when someone looks at them."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.gc_manager import PauseGC
from pyomo.core.base.component import Component
from pyomo.core.base.constraint import ConstraintData, IndexedConstraint
from pyomo.core.expr.numeric_expr import LinearExpression
from pyomo.core.expr.relational_expr import EqualityExpression, InequalityExpression, RangedExpression

from ...problem import Indices, ModelError
from ...problem.inputs import with_missing
from ..expressions.parts import Scalar
from ..expressions.vector import Comparison, Side, Vector, as_side, vector


class VectorRow(ConstraintData):
    """One row. While ``_expr`` is None it equals the arrays; once set, it is an ordinary constraint."""

    __slots__ = ()

    def to_bounded_expression(self, evaluate_bounds: bool = False) -> Any:
        if self._expr is not None:
            return super().to_bounded_expression(evaluate_bounds)
        comparison = self.parent_component()._comparison
        # A check costs a pass over the data, so it is made at one row: the first that was ever read.
        if vars(self.parent_component()).setdefault("_checked_row", self._index) == self._index:
            for matrix in comparison.body._matrices:
                matrix.require_unchanged()
        lower, upper = self._sides()
        if evaluate_bounds:
            lower, upper = (_finite(pyo.value(side)) for side in (lower, upper))
        body = comparison.body[self._index]
        return lower, LinearExpression([body]) if isinstance(body, float) else body, upper

    @property
    def expr(self) -> Scalar:
        if self._expr is not None:
            return self._expr
        # Pyomo's persistent solvers take a new object for an edit, so the same one is kept.
        written = vars(self.parent_component()).setdefault("_written", {})
        if self._index not in written:
            written[self._index] = self._relation(*self.to_bounded_expression())
        return written[self._index]

    @property
    def equality(self) -> bool:
        if self._expr is not None:
            return bool(super().equality)
        lower, upper = self._sides()
        return lower is not None and (
            lower is upper or (type(lower) is type(upper) is float and lower == upper)
        )

    def _sides(self) -> tuple[Scalar, Scalar]:
        comparison = self.parent_component()._comparison
        return _side_at(comparison.lower, self._index), _side_at(comparison.upper, self._index)

    def _relation(self, lower: Scalar, body: Scalar, upper: Scalar) -> Scalar:
        if self.equality:
            return EqualityExpression((body, upper))
        if (lower is None) == (upper is None):
            return RangedExpression((lower, body, upper), (False, False))
        return InequalityExpression((body, upper) if lower is None else (lower, body), False)


class VectorConstraint(IndexedConstraint):
    """An indexed constraint, ``lower ≤ v ≤ upper``, with a row for each entry of a vector.

    Its rows can be read, switched off and replaced like those of any Pyomo constraint.

    Parameters
    ----------
    expr : comparison of vectors, or ``(lower, v, upper)``
        If only one side of a comparison is a vector, that side is the body; otherwise the body is
        ``left − right``. The sides of a range may be infinite or None.

    Examples
    --------
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(3))
    >>> x = vector(model.x)
    >>> model.rising = VectorConstraint(x[1:] >= x[:-1])
    >>> print(model.rising[0].expr)
    0.0  <=  x[1] - x[0]
    """

    _ComponentDataClass = VectorRow

    def __init__(self, expr: Any, *, name: str | None = None, doc: str | None = None) -> None:
        self._comparison = _as_comparison(expr)
        super().__init__(pyo.RangeSet(0, len(self._comparison.body) - 1), name=name, doc=doc)
        del self._data  # __getattr__ makes the rows' objects if anyone asks for them

    def __getattr__(self, name: str) -> Any:
        if name != "_data" or "_comparison" not in vars(self):
            raise AttributeError(f"'VectorConstraint' object has no attribute '{name}'")
        rows, owner = {}, weakref.ref(self)
        with PauseGC():
            for index in range(len(self._comparison.body)):
                row = rows[index] = VectorRow.__new__(VectorRow)
                row._component, row._index, row._active, row._expr = owner, index, True, None
        self._data = rows
        return rows

    def is_reference(self) -> bool:
        return False  # Pyomo would look at _data, and so make the rows.

    def __len__(self) -> int:
        return len(self._data if "_data" in vars(self) else self._comparison.body)

    def __getstate__(self) -> Any:
        self.__dict__.pop("_written", None)
        return super().__getstate__()

    def __deepcopy_state__(self, memo: dict[int, Any], new_object: Any) -> Any:
        self.__dict__.pop("_written", None)
        return super().__deepcopy_state__(memo, new_object)

    def _create_objects_for_deepcopy(self, memo: dict[int, Any], component_list: list[Any]) -> Any:
        if "_data" in vars(self):
            return super()._create_objects_for_deepcopy(memo, component_list)
        return Component._create_objects_for_deepcopy(self, memo, component_list)

    def _edits(self) -> tuple[Indices, list[VectorRow]]:
        """The rows for which the arrays no longer stand, and those of them that stand on their own."""
        if "_data" not in vars(self):
            return np.zeros(0, dtype=np.intp), []
        gone = np.ones(len(self._comparison.body), dtype=bool)
        gone[[index for index, row in self._data.items() if row._active and row._expr is None]] = False
        return np.flatnonzero(gone), [
            row for row in self._data.values() if row._active and row._expr is not None
        ]


def _as_comparison(expr: Any) -> Comparison:
    if isinstance(expr, tuple) and len(expr) == 3:
        body: Vector = vector(expr[1])
        sides = []
        for name, side, missing in (("lower", expr[0], -np.inf), ("upper", expr[2], np.inf)):
            sides.append(as_side(name, with_missing(side, missing), len(body)))
            if sides[-1] is None:
                raise ModelError(f"The {name} side of a range has variables. Write two VectorConstraints.")
        expr = Comparison(sides[0], body, sides[1])
    if not isinstance(expr, Comparison):
        raise ModelError(
            f"VectorConstraint got a {type(expr).__name__}. Pass a comparison of vectors, such as "
            "pm.vector(model.x) >= 0, or (lower, v, upper); for one scalar row use pyo.Constraint."
        )
    for name, side, impossible in (("lower", expr.lower, np.inf), ("upper", expr.upper, -np.inf)):
        if isinstance(side, float | np.ndarray) and np.any(side == impossible):
            raise ModelError(f"The {name} side of a constraint is {impossible}. Pass a side that can be met.")
    return expr


def _side_at(side: Side, index: int) -> Scalar:
    return _finite(side[index] if isinstance(side, list | np.ndarray) else side)


def _finite(side: Scalar) -> Scalar:
    if isinstance(side, float):
        return float(side) if np.isfinite(side) else None
    return side
