"""Scalar sums over a vector, as Pyomo expressions that are written out only when someone looks inside."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp
from pyomo.core.base.expression import ExpressionData, NamedExpressionData
from pyomo.core.expr.numvalue import NumericValue

from ...problem import Floats, Loss, ModelError, PerRow, PiecewiseLinear, QuadraticLoss, spread
from ...problem.atoms.checks import require_convex
from ...problem.inputs import as_per_row
from . import expansion
from .parts import Scalar
from .referenced import Referenced
from .vector import Vector, vector

IDENTITY = QuadraticLoss(0, 1, 0)
SQUARE = QuadraticLoss(1, 0, 0)


class VectorSum(NamedExpressionData):
    """A named expression over ``vector``. Our compiler reads its arrays; other tools get its expansion."""

    __slots__ = ("__dict__", "__weakref__")

    def __init__(self, label: str, v: Vector) -> None:
        self.label = label
        self.vector = v
        self.overwritten = False  # by a Pyomo transformation; it is then an ordinary named expression

    @abstractmethod
    def at(self, values: Floats) -> float:
        """The sum, given the values of the vector."""

    @abstractmethod
    def _expand(self) -> Scalar: ...

    @property
    def args(self) -> tuple[Scalar]:
        if "_expansion" not in vars(self):
            for matrix in self.vector._matrices:
                matrix.require_unchanged()
            self._expansion = self._expand()
        return (self._expansion,)

    # Where Pyomo itself looks: _args_ up to 6.10, and _arg from 6.11.
    _args_ = args

    @property
    def _arg(self) -> Scalar:
        return self.args[0]

    def set_value(self, expr: Scalar) -> None:
        self._expansion, self.overwritten = expr, True

    def create_node_with_local_data(self, values: tuple[Scalar], classtype: Any = None) -> Scalar:
        return ExpressionData(values[0])

    def __call__(self, exception: Any = True) -> float | None:
        from .evaluation import current_value

        return current_value(self, exception)

    def getname(self, *args: Any, **kwargs: Any) -> str:
        return f"{self.label}(<{self.vector.size} entries>)"

    __str__ = getname

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_expansion" or self.overwritten}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    def __deepcopy__(self, memo: dict[int, Any]) -> VectorSum:
        from copy import deepcopy

        copy = memo[id(self)] = object.__new__(type(self))
        copy.__setstate__({name: deepcopy(value, memo) for name, value in self.__getstate__().items()})
        return copy

    # Pyomo's in-place operators would replace the term by its expansion.
    __iadd__ = NumericValue.__add__
    __isub__ = NumericValue.__sub__
    __imul__ = NumericValue.__mul__
    __itruediv__ = NumericValue.__truediv__
    __ipow__ = NumericValue.__pow__


class LossSum(VectorSum):
    """``Σ weights[i]·loss(vector[i])``."""

    __slots__ = ()

    def __init__(self, label: str, v: Vector, loss: Loss, weights: PerRow) -> None:
        super().__init__(label, v)
        self.loss = loss
        self.weights = weights

    @property
    def linear(self) -> bool:
        """Whether the sum is affine in the vector."""
        return isinstance(self.loss, QuadraticLoss) and self.loss.a == 0

    def at(self, values: Floats) -> float:
        return float(np.sum(spread(self.weights * self.loss.value(values), self.vector.size)))

    def _expand(self) -> Scalar:
        return expansion.loss_sum(self.loss, self.vector, spread(self.weights, self.vector.size))


class QuadraticForm(VectorSum):
    """``vector⊤·matrix·vector``."""

    __slots__ = ()

    def __init__(self, v: Vector, matrix: Referenced) -> None:
        super().__init__("quad_form", Vector(v.size, v._parts, v._offset, (*v._matrices, matrix)))
        self.matrix = matrix.data

    def at(self, values: Floats) -> float:
        return float(values @ self.matrix.matvec(values))

    def _expand(self) -> Scalar:
        return expansion.quadratic_form(sp.coo_array(self.matrix.to_sparse()), self.vector)


def total(v: Any, weights: Any = 1) -> Scalar:
    """``Σ wᵢvᵢ``, for an objective or an ordinary constraint.

    Examples
    --------
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2), initialize={0: 1, 1: 2})
    >>> pyo.value(total(vector(model.x), [10, 1]))
    12.0
    """
    return _weighted("total", IDENTITY, v, weights)


def sum_squares(v: Any, weights: Any = 1) -> Scalar:
    """``Σ wᵢvᵢ²``. The Gram matrix of a product ``K @ x`` is formed only by a backend that wants it.

    Examples
    --------
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2), initialize={0: 1, 1: 2})
    >>> pyo.value(sum_squares(vector(model.x)))
    5.0
    """
    return _weighted("sum_squares", SQUARE, v, weights)


def sum_loss(loss: Loss, v: Any, weights: Any = 1) -> Scalar:
    """``Σ wᵢ·ℓ(vᵢ)`` for a convex loss ``ℓ``.

    An objective that subtracts a piecewise-linear sum is solved by the convex-concave procedure.

    Examples
    --------
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2), initialize={0: 1, 1: -2})
    >>> pyo.value(sum_loss(PiecewiseLinear([-1, 1], [0, 0]), vector(model.x)))
    3.0
    """
    require_convex(loss)
    if isinstance(loss, PiecewiseLinear) and len(lines := loss.envelope()[0]) == 1:
        loss = QuadraticLoss(0, loss.slopes[lines[0]], loss.offsets[lines[0]])
    return _weighted("sum_loss", loss, v, weights)


def quad_form(P: Any, v: Any) -> Scalar:
    """``v⊤Pv`` for a dense or sparse square matrix ``P``.

    Examples
    --------
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(2), initialize={0: 1, 1: 2})
    >>> pyo.value(quad_form([[2, 1], [1, 2]], vector(model.x)))
    14.0
    """
    v, matrix = vector(v), Referenced("P", P)
    if matrix.data.shape != (v.size, v.size):
        raise ModelError(
            f"P is {matrix.data}, but the vector has {v.size} entries. Pass a {v.size}×{v.size} P."
        )
    return QuadraticForm(v, matrix)


def _weighted(label: str, loss: Loss, v: Any, weights: Any) -> Scalar:
    v = vector(v)
    if isinstance(weights, NumericValue):
        return weights * LossSum(label, v, loss, 1.0)
    if isinstance(weights, pyo.Param) or any(isinstance(w, NumericValue) for w in _objects(weights)):
        raise ModelError(
            f"The weights of pm.{label} must be numbers. For a Param p, write p * pm.{label}(...)."
        )
    return LossSum(label, v, loss, as_per_row("weights", weights, v._like))


def _objects(values: Any) -> Any:
    return values.flat if isinstance(values, np.ndarray) and values.dtype == object else ()
