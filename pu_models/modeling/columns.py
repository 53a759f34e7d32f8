"""Number a model's variables, and read their bounds."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.var import VarData

from ..problem import Floats, Indices, ModelError
from .parts import entries


class Slots:
    """A number for every variable that a model declares, in the order of declaration."""

    def __init__(self, model: Any) -> None:
        self.variables: list[VarData] = []
        self.spans: list[tuple[Any, slice]] = []
        for component in model.component_objects(pyo.Var, descend_into=True):
            if not component.is_reference():
                start = len(self.variables)
                self.variables += entries(component)
                self.spans.append((component, slice(start, len(self.variables))))
        self._index()

    def _index(self) -> None:
        self._span_of = {id(component): span for component, span in self.spans}
        self._slot_of: dict[int, int] = {}  # filled a component at a time, on demand

    def __getstate__(self) -> tuple[Any, ...]:
        return self.variables, self.spans

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.variables, self.spans = state
        self._index()

    def of_one(self, variable: VarData) -> int:
        """The slot of a variable."""
        if id(variable) not in self._slot_of:
            span = self._span_of.get(id(variable.parent_component()), slice(0, 0))
            self._slot_of.update(
                zip(map(id, self.variables[span]), range(span.start, span.stop), strict=True)
            )
            if id(variable) not in self._slot_of:
                raise ModelError(
                    f"The variable '{variable.name}' is not part of the model: it was deleted, was added "
                    "later, or belongs to another model or a clone. Use the model's own variable."
                )
        return self._slot_of[id(variable)]

    def of(self, variables: list[VarData]) -> Indices:
        """The slots of some variables."""
        span = self._span_of.get(id(variables[0].parent_component())) if variables else None
        if span and span.stop - span.start == len(variables):
            if all(map(operator.is_, variables, self.variables[span])):
                return np.arange(span.start, span.stop)
        return np.fromiter(map(self.of_one, variables), np.intp, len(variables))

    def chosen(self, mask: Any) -> list[VarData]:
        """The variables of the slots that a boolean array marks."""
        return self.variables if mask.all() else list(compress(self.variables, mask.tolist()))


def read_values(variables: Iterable[VarData]) -> Floats:
    """The values that the model holds, with NaN for a missing one."""
    return np.array([variable._value for variable in variables], dtype=np.float64)


def read_bounds(variables: list[VarData]) -> tuple[Floats, Floats]:
    """``lb`` and ``ub``, from bounds and domains. A fixed variable has its value as both."""
    lb = _read_side([variable._lb for variable in variables], -np.inf, variables)
    ub = _read_side([variable._ub for variable in variables], np.inf, variables)
    fixed = np.frombuffer(bytes([variable._fixed for variable in variables]), dtype=bool)
    domains = [variable._domain for variable in variables]
    kinds = np.fromiter(map(id, domains), np.intp, len(domains))
    for first in np.unique(kinds, return_index=True)[1]:
        members = (kinds == kinds[first]) & ~fixed
        if members.any():
            lower, upper = _interval(variables[int(np.argmax(members))])
            np.maximum(lb, lower, out=lb, where=members)
            np.minimum(ub, upper, out=ub, where=members)
    lb[fixed] = ub[fixed] = read_values(variables[j] for j in np.flatnonzero(fixed))
    bad = np.isnan(lb) | np.isnan(ub) | (lb == np.inf) | (ub == -np.inf)
    if bad.any():
        variable = variables[int(np.argmax(bad))]
        fault = f"is fixed at {variable.value}" if variable.fixed else "has a bound that no number can meet"
        raise ModelError(f"The variable '{variable.name}' {fault}. Give it a finite one.")
    return lb, ub


def _read_side(bounds: list[Any], missing: float, variables: list[VarData]) -> Floats:
    """Entries as a rule share one bound object, so each distinct one is evaluated once."""
    kinds = np.fromiter(map(id, bounds), np.intp, len(bounds))
    _, firsts, kind_of = np.unique(kinds, return_index=True, return_inverse=True)
    values = np.empty(len(firsts))
    for kind, first in enumerate(firsts.tolist()):
        value = missing if bounds[first] is None else pyo.value(bounds[first], exception=False)
        if value is None:
            raise ModelError(f"A bound of '{variables[first].name}' has no value. Set its Param.")
        values[kind] = value
    return values[kind_of]


def _interval(variable: VarData) -> tuple[float, float]:
    if not variable.is_continuous():
        raise ModelError(
            f"'{variable.name}' is an integer or discrete variable (its domain is {variable.domain}), and "
            "every backend is continuous. Fix it, or give it a real domain."
        )
    lower, upper = variable.domain.bounds()
    return -np.inf if lower is None else lower, np.inf if upper is None else upper
