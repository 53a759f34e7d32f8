"""The KKT conditions by Pyomo's own evaluation and differentiation, without our compiler or certificate."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.collections import ComponentMap, ComponentSet
from pyomo.core.expr.calculus.derivatives import differentiate
from pyomo.core.expr.calculus.diff_with_pyomo import DifferentiationException
from pyomo.core.expr.visitor import identify_variables

import pu_models as pm

from ..modeling.expressions.evaluation import Evaluator
from ..modeling.expressions.graph import post_order
from ..modeling.expressions.nodes import Applied


@dataclass(frozen=True)
class Residual:
    """One condition: how many times its own scale it is off, and a sentence that says so by name."""

    relative: float
    sentence: str


def active_rows(model: Any) -> list[Any]:
    """The constraints in force, in nested blocks too."""
    return list(model.component_data_objects(pyo.Constraint, active=True))


def active_objective(model: Any) -> Any:
    """The objective in force. `solve` has made sure that there is one."""
    return next(model.component_data_objects(pyo.Objective, active=True))


def residuals(model: Any, result: pm.Result) -> Iterator[Residual]:
    """Every KKT residual at the values in ``model``, with the multipliers of ``result``.

    A violation is relative to the row's terms. A multiplier or reduced cost is multiplied by the
    distance that it could act over, and is relative to the objective.
    """
    objective = active_objective(model)
    sign, scale = int(objective.sense), max(1, abs(result.objective))
    value = Evaluator().scalar(objective.expr)  # Pyomo's own would need each loss's expression
    yield Residual(
        abs(value - result.objective) / scale, f"{objective.name} is {value}, not {result.objective}"
    )

    used = ComponentSet()
    reduced_costs = _gradient(objective.expr, used)
    for row in active_rows(model):
        lower, body, upper = row.to_bounded_expression(evaluate_bounds=True)
        slopes, multiplier = _gradient(body, used), float(result.dual(row))
        size = 1 + sum(abs(slope * x.value) for x, slope in (slopes or {}).items())
        yield from _conditions(row.name, (lower, pyo.value(body), upper), size, sign * multiplier, scale)
        if reduced_costs is None or slopes is None:
            reduced_costs = None
            continue
        for x, slope in slopes.items():
            reduced_costs[x] = reduced_costs.get(x, 0) - multiplier * slope

    for x in used:
        cost = 0 if reduced_costs is None else reduced_costs[x]
        yield from _conditions(x.name, (x.lb, x.value, x.ub), 1 + abs(x.value), sign * cost, scale)


def _conditions(
    name: str, sides: tuple[Any, float, Any], size: float, price: float, scale: float
) -> Iterator[Residual]:
    """Feasibility and complementarity of a row or variable. A ``price`` above 0 points at its lower side."""
    lower, value, upper = sides
    lower, upper = -np.inf if lower is None else lower, np.inf if upper is None else upper
    where = f"{name} is {value:.9g}"
    yield Residual(max(lower - value, value - upper, 0) / size, f"{where}, outside [{lower:g}, {upper:g}]")
    side = lower if price > 0 else upper
    yield Residual(
        abs(price) * min(abs(value - side), size) / scale,
        f"{where}, and moving it towards {side:g} would gain {abs(price):.3g} a unit",
    )


def _gradient(expression: Any, used: ComponentSet) -> ComponentMap | None:
    """The derivative by each free variable, or None where Pyomo can give none. They are added to ``used``."""
    variables = list(identify_variables(expression, include_fixed=False))
    used.update(variables)
    if _has_opaque_loss(expression):
        return None
    try:
        slopes = differentiate(expression, wrt_list=variables) if variables else []
    except DifferentiationException:  # |z| at 0
        return None
    return ComponentMap(zip(variables, slopes, strict=True))


def _has_opaque_loss(expression: Any) -> bool:
    """Whether some loss has kinks, or no Pyomo expression."""
    atoms = (node.atom for node in post_order([expression]) if isinstance(node, Applied))
    return any(
        not atom.smooth
        or (atom.polynomial is None and atom.formula(1.0 if atom.entrywise else [1.0], pyo) is None)
        for atom in atoms
    )
