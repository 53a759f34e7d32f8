"""An indexed Pyomo constraint whose rows are written out only when someone looks at them."""

from __future__ import annotations

import weakref
from itertools import product
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.component import Component
from pyomo.core.base.constraint import ConstraintData, IndexedConstraint
from pyomo.core.expr.numeric_expr import LinearExpression
from pyomo.core.expr.relational_expr import EqualityExpression, InequalityExpression, RangedExpression

from ...problem import Indices, ModelError
from ...problem.inputs import with_missing
from ..expressions.array import Array, ArrayLike
from ..expressions.conversion import broadcast, expression
from ..expressions.functions import vector
from ..expressions.graph import Scalar
from ..expressions.indexed import declared_shape
from ..expressions.parts import Flat
from ..expressions.sources import require_unchanged
from ..expressions.vector import Comparison
from .collector import COLLECTOR_PAUSED


class VectorRow(ConstraintData):
    """One row. While ``_expr`` is None it equals the arrays; once set, it is an ordinary constraint."""

    __slots__ = ()

    @property
    def position(self) -> int:
        """The row's place among those of its constraint, which may have two indices."""
        if isinstance(self._index, tuple):
            return int(np.ravel_multi_index(self._index, self.parent_component()._comparison.body.shape))
        return int(self._index)

    def to_bounded_expression(self, evaluate_bounds: bool = False) -> Any:
        if self._expr is not None:
            return super().to_bounded_expression(evaluate_bounds)
        comparison = self.parent_component()._comparison
        # A check costs a pass over the data, so it is made at one row: the first that was ever read.
        if vars(self.parent_component()).setdefault("_checked_row", self._index) == self._index:
            require_unchanged(comparison.body.flat)
        lower, upper = self._sides()
        if evaluate_bounds:
            lower, upper = (_finite(pyo.value(side)) for side in (lower, upper))
        body = comparison.body.flat.entry(self.position)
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
        comparison, (lower, upper) = self.parent_component()._comparison, self._sides()
        same = comparison.lower is comparison.upper or lower is upper
        return lower is not None and (same or (type(lower) is type(upper) is float and lower == upper))

    def _sides(self) -> tuple[Scalar, Scalar]:
        comparison = self.parent_component()._comparison
        return _finite(comparison.lower.entry(self.position)), _finite(comparison.upper.entry(self.position))

    def _relation(self, lower: Scalar, body: Scalar, upper: Scalar) -> Scalar:
        if self.equality:
            return EqualityExpression((body, upper))
        if (lower is None) == (upper is None):
            return RangedExpression((lower, body, upper), (False, False))
        return InequalityExpression((body, upper) if lower is None else (lower, body), False)


class VectorConstraint(IndexedConstraint):
    """An indexed constraint, ``lower ≤ v ≤ upper``, with a row for each entry of a vector or a matrix.

    Its rows can be read, switched off and replaced like those of any Pyomo constraint.

    Parameters
    ----------
    expr : comparison of vectors, or ``(lower, v, upper)``
        If only one side of a comparison has variables, that side is the body; otherwise the body is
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
        super().__init__(*(pyo.RangeSet(0, n - 1) for n in self._comparison.body.shape), name=name, doc=doc)
        del self._data  # __getattr__ makes the rows' objects if anyone asks for them

    def __getattr__(self, name: str) -> Any:
        if name != "_data" or "_comparison" not in vars(self):
            raise AttributeError(f"'VectorConstraint' object has no attribute '{name}'")
        rows, owner, shape = {}, weakref.ref(self), self._comparison.body.shape
        with COLLECTOR_PAUSED:
            for index in range(shape[0]) if len(shape) == 1 else product(*map(range, shape)):
                row = rows[index] = VectorRow.__new__(VectorRow)
                row._component, row._index, row._active, row._expr = owner, index, True, None
        self._data = rows
        return rows

    def is_reference(self) -> bool:
        return False  # Pyomo would look at _data, and so make the rows.

    def __len__(self) -> int:
        return len(self._data) if "_data" in vars(self) else self._comparison.body.size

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
        gone = np.ones(self._comparison.body.size, dtype=bool)
        gone[[row.position for row in self._data.values() if row._active and row._expr is None]] = False
        return np.flatnonzero(gone), [
            row for row in self._data.values() if row._active and row._expr is not None
        ]


def _as_comparison(expr: Any) -> Comparison:
    if isinstance(expr, tuple) and len(expr) == 3:
        body = expression(
            expr[1] if isinstance(expr[1], ArrayLike) or declared_shape(expr[1]) else vector(expr[1])
        )
        expr = Comparison(_side("lower", expr[0], -np.inf, body), body, _side("upper", expr[2], np.inf, body))
    if not isinstance(expr, Comparison):
        raise ModelError(
            f"VectorConstraint got a {type(expr).__name__}. Pass a comparison of vectors, such as "
            "pm.vector(model.x) >= 0 or pm.vector([model.t]) >= array, or (lower, v, upper); "
            "for one scalar row use pyo.Constraint."
        )
    for name, side, impossible in (("lower", expr.lower, np.inf), ("upper", expr.upper, -np.inf)):
        if np.any(side.offset == impossible):
            raise ModelError(f"The {name} side of a constraint is {impossible}. Pass a side that can be met.")
    return expr


def _side(name: str, values: Any, missing: float, body: Array) -> Flat:
    side = broadcast(body, with_missing(values, missing), name, allow_infinite=True)[1]
    if side.shape != body.shape:
        raise ModelError(
            f"The {name} side has the shape {side.shape}, and the body {body.shape}. Make them agree."
        )
    if not side.flat.constant:
        raise ModelError(f"The {name} side of a range has variables. Write two VectorConstraints.")
    return side.flat


def _finite(side: Scalar) -> Scalar:
    if isinstance(side, float):
        return float(side) if np.isfinite(side) else None
    return side
