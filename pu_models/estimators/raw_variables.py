"""Constraints speak of the raw columns, while the model is solved on shifted and rescaled ones.

The raw variables are substituted out, not tied by equations: the weight of a column of epoch times is smaller
than any tolerance, so a bound on it would hold in name only.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyomo.environ as pyo

import pu_models as pm

from ..formulations.arguments import Scores
from ..modeling.components.substitution import EXPRESSION_TYPES, Substitution, switched_off_rows
from ..problem import spread
from .basis import Basis


@contextmanager
def raw_variables(model: Any, basis: Basis, weights: str) -> Iterator[None]:
    """In the block, the variables `weights` and ``b``, and ``model.scores``, refer to the raw columns."""
    alpha, b, objective = model.component(weights), model.b, model.objective.expr
    rows = list(model.component_objects(pyo.Constraint))
    for name, variable in ((weights, alpha), ("b", b)):
        model.del_component(variable)
        model.add_component(f"{name}_standardised", variable)
    model.add_component(weights, raw := pm.variables(len(alpha)))
    model.b = pyo.Var()
    model.scores = Scores(pm.vector(raw), model.b)
    yield

    divisors = spread(1.0 if basis.divisors is None else basis.divisors, len(alpha))
    images = {id(raw[j]): alpha[j] / divisor for j, divisor in enumerate(divisors.tolist())}
    for j, divisor in enumerate(divisors.tolist()):
        _carry_bounds(raw[j], alpha[j], divisor)
    if basis.shift is None:
        images[id(model.b)] = b
        _carry_bounds(model.b, b, 1.0)
    else:
        images[id(model.b)] = b - pm.total(pm.vector(alpha), basis.shift / divisors)
    untouched = {id(each) for each in rows if switched_off_rows(each) is not None}
    substitution = Substitution(lambda variable: images.get(id(variable), variable))
    for component in list(model.component_objects(EXPRESSION_TYPES)):
        if id(component) not in untouched and not (
            component is model.objective and component.expr is objective
        ):
            substitution.rewritten(component)()
    lower, upper = (model.b.value,) * 2 if model.b.fixed else model.b.bounds
    if basis.shift is not None and (lower, upper) != (None, None):
        model.raw_intercept = pyo.Constraint(expr=(lower, images[id(model.b)], upper))


def _carry_bounds(raw: Any, variable: Any, factor: float) -> None:
    if not raw.is_continuous():
        raise pm.ModelError(
            f"constraints made '{raw.name}' an integer, but its column is rescaled. Standardise X first."
        )
    variable.bounds = tuple(None if bound is None else factor * bound for bound in raw.bounds)
    if raw.fixed:
        variable.fix(factor * raw.value, skip_validation=True)
