"""A model as a function of some of its variables, with all others minimised out."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.var import VarData

import pu_models as pm

from ..modeling.compiler import require_model
from ..modeling.components.variables import shaped
from ..problem import Floats

SOLVED = ("optimal", "locally_optimal", "integer_optimal")


class PartialMinimum:
    """``x ↦ min {objective : variables = x}``, on copies of the model. ``x`` is flat."""

    def __init__(self, model: Any, variables: Any, solver: str, tol: float) -> None:
        require_model(model)
        self._variables = _found_in(model, variables)
        self._original, self._solver, self._tol = model, solver, tol
        self._model, self._entries = self._copy()
        self.fixed = np.array([entry.fixed for entry in self._entries])
        self.integer = np.array([entry.is_integer() for entry in self._entries])
        self.lower, self.upper = np.array([_limits(entry) for entry in self._entries]).T
        self.owner = np.repeat(np.arange(len(self._variables)), list(map(_size, self._variables)))

    def solution(self) -> tuple[Floats, pm.Result]:
        """The model's own solution, with 0 for what has no value."""
        model, entries = self._copy()
        result = pm.solve(model, self._solver, tol=self._tol, strict=False)
        return np.clip([entry.value or 0.0 for entry in entries], self.lower, self.upper), result

    def __call__(self, x: Floats) -> pm.Result | None:
        """The solve with the variables fixed at ``x``, or None if that is outside their bounds."""
        if np.any(x < self.lower) or np.any(x > self.upper):
            return None
        for entry, value in zip(self._entries, x.tolist(), strict=True):
            entry.fix(value, skip_validation=True)
        return pm.solve(self._model, self._solver, tol=self._tol, strict=False)

    def nearest(self, x: Floats) -> Floats | None:
        """The point that the model allows nearest to ``x`` in the 1-norm, or None if none is found."""
        model, entries = self._copy()
        for objective in model.component_objects(pyo.Objective):
            objective.deactivate()
        model.add_component("_pu_models_projection", block := pyo.Block(concrete=True))
        block.distance = pm.variables(len(x))
        distance, step = pm.vector(block.distance), pm.vector(entries) - x
        block.above = pm.VectorConstraint(distance >= step)
        block.below = pm.VectorConstraint(distance >= -step)
        # Unequal weights break the 1-norm's ties, so that the answer is a corner.
        block.objective = pm.Objective(expr=pm.total(distance, np.linspace(1, 2, len(x))))
        if pm.solve(model, tol=self._tol, strict=False).status not in SOLVED:
            return None
        return np.array([entry.value for entry in entries]).clip(self.lower, self.upper)

    def cause(self, result: pm.Result) -> str:
        """Why a point has no value. The fixed variables' own part in a conflict goes without saying."""
        own = {f"{entry.name}.{side}" for entry in self._entries for side in ("lb", "ub")}
        names = [name for name in result.conflict if name not in own]
        return f"It breaks {', '.join(names[:5])}{', …' * (len(names) > 5)}." if names else result.message

    def arrays(self, x: Floats) -> list[Any]:
        """A float or a new array for each variable, in the shape that `Result.value` gives."""
        parts = (x[self.owner == k] for k in range(len(self._variables)))
        return [shaped(variable, part) for variable, part in zip(self._variables, parts, strict=True)]

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self._variables]

    def _copy(self) -> tuple[Any, list[Any]]:
        """A clone, and its entries of the variables."""
        twins: dict[Any, Any] = {}
        model = self._original.clone(memo=twins)
        copies = (twins[id(variable)] for variable in self._variables)
        return model, [entry for each in copies for entry in (each.values() if each.is_indexed() else [each])]


def _found_in(model: Any, variables: Any) -> list[Any]:
    found = []
    for given in variables if isinstance(variables, list | tuple) else [variables]:
        variable = model.find_component(given) if isinstance(given, str) else given
        if not isinstance(variable, pyo.Var | VarData) or variable.model() is not model.model():
            name = given if isinstance(given, str) else getattr(given, "name", type(given).__name__)
            raise pm.ModelError(
                f"variables has '{name}', which is no Var of this model. Pass Vars or their names, "
                "such as [model.w, model.b]."
            )
        found.append(variable)
    entries = [id(entry) for each in found for entry in (each.values() if each.is_indexed() else [each])]
    if not entries or len(set(entries)) < len(entries):
        raise pm.ModelError("variables is empty, or has a variable twice. Pass each that the formula takes.")
    return found


def _size(variable: Any) -> int:
    return len(variable) if variable.is_indexed() else 1


def _limits(entry: Any) -> tuple[float, float]:
    if entry.fixed:
        return entry.value, entry.value
    return -np.inf if entry.lb is None else entry.lb, np.inf if entry.ub is None else entry.ub
