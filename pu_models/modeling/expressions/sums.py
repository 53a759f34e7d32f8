"""A sum over a source, as a Pyomo expression that is written out only when someone looks inside."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

import numpy as np
from pyomo.core.base.expression import ExpressionData
from pyomo.core.expr.numvalue import NumericValue

from ...problem import Floats, Indices, PerRow, spread
from .evaluation import current_value
from .graph import Scalar, Source, SourceSum


class Sum(SourceSum):
    """A named expression. Our compiler reads its arrays; other tools get its expansion."""

    __slots__ = ()

    def __init__(
        self, source: Source, weights: PerRow = 1.0, places: Indices | None = None, label: str = "total"
    ) -> None:
        self.source, self.weights, self.places, self.label = source, weights, places, label
        if source.constant:
            self.__class__ = ConstantSum

    def summands(self) -> tuple[Indices, Floats]:
        """The places and their weights, as arrays."""
        places = np.arange(self.source.size) if self.places is None else self.places
        return places, spread(self.weights, len(places))

    @property
    def args(self) -> tuple[Scalar]:
        if "_expansion" not in vars(self):
            self._expansion = self.source.written(*self.summands())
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
        return current_value(self, exception)

    def getname(self, *args: Any, **kwargs: Any) -> str:
        return f"{self.label}(<{self.source.size if self.places is None else len(self.places)} entries>)"

    __str__ = getname

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_expansion" or self.overwritten}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    def __deepcopy__(self, memo: dict[int, Any]) -> Sum:
        copy = memo[id(self)] = object.__new__(type(self))
        copy.__setstate__({name: deepcopy(value, memo) for name, value in self.__getstate__().items()})
        return copy

    # Pyomo's in-place operators would replace the sum by its expansion.
    __iadd__ = NumericValue.__add__
    __isub__ = NumericValue.__sub__
    __imul__ = NumericValue.__mul__
    __itruediv__ = NumericValue.__truediv__
    __ipow__ = NumericValue.__pow__


class ConstantSum(Sum):
    """One of Params alone, which may be a bound or the side of a row. Pyomo tells that by the class."""

    __slots__ = ()

    def is_potentially_variable(self) -> bool:
        return False
