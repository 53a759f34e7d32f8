"""An objective whose value is computed on the arrays."""

from typing import Any

import pyomo.environ as pyo
from pyomo.core.base.objective import ScalarObjective
from pyomo.core.expr.numvalue import NumericValue

from ...problem import ModelError
from ..expressions.evaluation import current_value
from ..expressions.vector import Vector


class Objective(ScalarObjective):
    """A scalar ``pyo.Objective`` that ``pyo.value`` evaluates without writing out its sums.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(range(3), initialize=2)
    >>> model.objective = pm.Objective(expr=pm.sum_squares(pm.vector(model.x)))
    >>> pyo.value(model.objective)
    12.0
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], NumericValue | Vector):
            raise ModelError("An objective's first argument is an index set. Write pm.Objective(expr=...).")
        if isinstance(kwargs.get("expr"), Vector) and not args:
            raise ModelError(f"An objective is a scalar, not a {kwargs['expr']}. Take its .sum() or .mean().")
        return pyo.Objective(*args, **kwargs) if args else super().__new__(cls)

    def __call__(self, exception: Any = True) -> float | None:
        return current_value(self.expr, exception)
