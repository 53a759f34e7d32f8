"""What a solve returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..backend import Status
from ..certificate import Certificate, Slopes
from ..modeling.compiler import Solution
from ..problem import ModelError
from .derivative import derivative


@dataclass(frozen=True, eq=False)
class Result:
    """The outcome of `solve`. It keeps its own values, so later solves and edits do not change it.

    Attributes
    ----------
    status : Status
        ``optimal`` or ``locally_optimal`` if the certificate passed, on a convex model or on another;
        ``integer_optimal`` if it passed with the integers fixed, whose choice is the backend's word.
    objective : float
        The model's objective at the point, or NaN if the backend gave none.
    certificate : Certificate
        How far the point is from being feasible, and the objective from its bound.
    certified : bool
        Whether our own test backs the status: the certificate, or a ray for ``infeasible`` and ``unbounded``.
    solver : str
        The backend that ran.
    iterations : int
        The backend's iterations, summed over any outer steps.
    seconds : float
        The time to compile, solve and certify.
    message : str
        What happened, in a sentence.
    history : tuple of float
        The objective after each outer step (CCCP, Newton).
    conflict : dict
        For ``infeasible``: the rows and bounds that contradict each other, by name, with their weights.
    objective_bound : float
        No feasible point is better. For a convex model it is the value of a dual point that we checked, also
        at a ``limit`` or an ``inaccurate`` end; with integers, the backend's word. Infinite if there is none.
    """

    status: Status
    objective: float
    certificate: Certificate
    certified: bool
    solver: str
    iterations: int
    seconds: float
    message: str
    history: tuple[float, ...] = field(repr=False)
    conflict: dict[str, float] = field(repr=False)
    objective_bound: float = field(repr=False)
    _solution: Solution | None = field(repr=False)
    _ray: Solution | None = field(repr=False)
    _slopes: Slopes = field(repr=False)

    @property
    def values(self) -> dict[str, Any]:
        """Each Var's float or array, by name. It can be pickled without the model."""
        point = self._point()
        return {variable.name: point.value(variable) for variable, _ in point.layout.slots.spans}

    def value(self, x: Any) -> Any:
        """The value of a variable, vector or expression: a float, or an array if it is indexed."""
        return self._point().value(x)

    def dual(self, constraint: Any) -> Any:
        """The objective's change per unit of a constraint's right-hand side: a float or an array.

        When minimising, it is ≥ 0 on an active ``>=`` row and ≤ 0 on an active ``<=`` row. It is 0 on a
        row that was switched off.
        """
        return self._point().dual(constraint)

    def reduced_cost(self, var: Any) -> Any:
        """``z = ∇f − A⊤y``, the objective's change per unit of a variable's bound: a float or an array.

        It is NaN for a fixed variable that enters an ordinary Pyomo expression other than linearly.
        """
        return self._point().reduced_cost(var)

    def derivative(self, of: Any, wrt: Any) -> Any:
        """How ``of``, a Var or any expression, changes at the optimum with a mutable Param or `ArrayParam`.

        The shape is ``of.shape + wrt.shape``. It takes one linear solve for each entry of the smaller of the
        two. Where the derivative does not exist, as on the edge of a kink, it raises `ModelError`.

        Examples
        --------
        >>> import pyomo.environ as pyo, pu_models as pm
        >>> model = pyo.ConcreteModel()
        >>> model.x, model.lam = pyo.Var(), pyo.Param(mutable=True, initialize=1)
        >>> model.objective = pyo.Objective(expr=(model.x - 4) ** 2 + model.lam * model.x**2)
        >>> round(float(pm.solve(model).derivative(model.x, model.lam)), 6)
        -1.0
        """
        if not self.certificate.ok:
            raise ModelError(
                f"This result is no optimum: its status is '{self.status}'. Solve the model first."
            )
        figures = self.certificate.primal, self.certificate.dual, self.certificate.gap
        return derivative(self._point(), self._slopes, max(1e-6, 2 * max(figures)), of, wrt)

    def ray(self, var: Any) -> Any:
        """For ``unbounded``: a variable's part in a direction that stays feasible and improves for ever."""
        if self._ray is None:
            raise ModelError(f"This result has no ray: its status is '{self.status}', not 'unbounded'.")
        # Variables outside the problem keep a value.
        still = replace(self._ray, x=np.zeros(len(self._ray.x)))
        return np.nan_to_num(self._ray.value(var) - still.value(var))[()]

    def _point(self) -> Solution:
        if self._solution is None:
            raise ModelError(f"This result has no values: its status is '{self.status}'. {self.message}")
        return self._solution


class NotSolvedError(RuntimeError):
    """A solve ended without a certified answer. ``.result`` has the status and any point that was found.

    From `solve_path`, ``.results`` has the results for the values before it.
    """

    results: Sequence[Result] = ()

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"The model was not solved: the status is '{self.result.status}'. {self.result.message}"
