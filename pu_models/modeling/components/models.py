"""What is in force in a model, and what in it no backend could honour."""

from __future__ import annotations

from typing import Any

import pyomo.environ as pyo
from pyomo.core.base.block import BlockData
from pyomo.core.base.component import ActiveComponent
from pyomo.core.expr.relational_expr import RelationalExpression

from ..._pyomo import is_complementarity
from ...problem import ModelError
from ..expressions.vector import Comparison
from .constraint import VectorConstraint, VectorRow

# Components that constrain a model although they cannot be switched off.
_IMPLICIT = {
    "DerivativeVar": "Discretise the model first, as with the transformation 'dae.finite_difference'",
    "Integral": "Discretise the model first, as with the transformation 'dae.finite_difference'",
}


def require_model(model: Any) -> None:
    """Raise unless this is a concrete Pyomo model or one of its blocks."""
    if not isinstance(model, BlockData):
        raise ModelError(
            f"model is a {type(model).__name__}. Pass a pyo.ConcreteModel, or one of its Blocks."
        )
    if not model.parent_component().is_constructed():
        raise ModelError("The model is abstract. Pass model.create_instance(data).")


def active_components(model: Any) -> tuple[Any, list[Any]]:
    """The one objective, and the vector constraints and scalar rows. A Reference repeats none of them."""
    require_model(model)
    found: dict[int, Any] = {}
    for block in model.block_data_objects(active=True):
        _require_no_stray(block)
        for component in block.component_objects(active=True, descend_into=False):
            if isinstance(component, VectorConstraint):
                found[id(component)] = component
            elif component.ctype in (pyo.Constraint, pyo.Objective):
                found.update((id(entry), entry) for entry in component.values() if entry.active)
            elif component.ctype not in (pyo.Var, pyo.Param, pyo.Block, pyo.Suffix):
                _require_harmless(component)
    objectives = [entry for entry in found.values() if entry.ctype is pyo.Objective]
    constraints = [
        entry
        for entry in found.values()
        if entry.ctype is pyo.Constraint
        and not (isinstance(entry, VectorRow) and id(entry.parent_component()) in found)
    ]
    for constraint in constraints:
        if is_complementarity(constraint):
            raise ModelError(
                f"'{constraint.name}' is half of a complementarity condition, which no backend takes. Use "
                "the transformation 'mpec.simple_nonlinear' in place of 'mpec.nl'."
            )
    if not objectives:
        raise ModelError(
            "The model has no active objective. Add one; pyo.Objective(expr=0) asks for any feasible point."
        )
    if len(objectives) > 1:
        names = ", ".join(f"'{objective.name}'" for objective in objectives[:5])
        raise ModelError(
            f"The model has {len(objectives)} active objectives ({names}). Deactivate all but one."
        )
    return objectives[0], constraints


def _require_no_stray(block: Any) -> None:
    """Pyomo keeps a comparison, or a list of constraints, as a plain attribute that constrains nothing."""
    for name, value in vars(block).items():
        first = value[0] if type(value) in (list, tuple) and value else value
        if isinstance(first, Comparison | RelationalExpression):
            is_stray = not _is_used(first, block)
        else:
            is_stray = isinstance(first, pyo.Constraint) and not first.is_constructed()
        if is_stray and not name.startswith("_"):
            raise ModelError(
                f"'{name}' is a plain attribute, so it constrains nothing. Assign each constraint to the "
                "model as pyo.Constraint(expr=...) or pm.VectorConstraint(...), or begin the name with _."
            )


def _is_used(comparison: Any, block: Any) -> bool:
    return any(
        each.comparison is comparison
        if isinstance(each, VectorConstraint)
        else any(row.expr is comparison for row in each.values())
        for each in block.model().component_objects(pyo.Constraint)
    )


def _require_harmless(component: Any) -> None:
    kind = component.ctype.__name__
    remedy = _IMPLICIT.get(kind)
    if isinstance(component, ActiveComponent) and any(entry.active for entry in component.values()):
        remedy = "Deactivate it, or transform it into continuous constraints"
    if remedy is not None:
        raise ModelError(f"'{component.name}' is a {kind}, which no backend takes. {remedy}.")
