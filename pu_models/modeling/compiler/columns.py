"""Number a model's variables, and read their bounds."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.var import VarData

from ...problem import Floats, Indices, ModelError
from ..expressions.indexed import entries
from ..expressions.parts import Scalars


class Slots:
    """A number for every variable that a model declares, in the order of declaration."""

    def __init__(self, model: Any) -> None:
        self.variables: list[VarData] = []
        self.spans: list[tuple[Any, slice]] = []
        for component in _declared(model.model()):
            self._add(component)
        # A block that stands alone may refer to the variables of another model.
        root, referred = model.model(), dict[int, Any]()
        for component in model.component_objects(pyo.Var):
            if component.is_reference():
                parents = (variable.parent_component() for variable in component.values())
                referred |= {id(parent): parent for parent in parents if parent.model() is not root}
        for component in referred.values():
            self._add(component)
        self._index()

    def _add(self, component: Any) -> None:
        start = len(self.variables)
        self.variables += entries(component)
        self.spans.append((component, slice(start, len(self.variables))))

    def _index(self) -> None:
        self._span_of = {id(component): span for component, span in self.spans}
        self._slot_of: dict[int, int] = {}  # filled a component at a time, on demand
        self._of_source: dict[Scalars, Indices] = {}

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

    def of_source(self, source: Scalars) -> Indices:
        """The slots of a source of distinct variables."""
        if source not in self._of_source:
            self._of_source[source] = self.of(source.items)
        return self._of_source[source]

    def chosen(self, mask: Any) -> list[VarData]:
        """The variables of the slots that a boolean array marks."""
        return self.variables if mask.all() else list(compress(self.variables, mask.tolist()))


def _declared(block: Any) -> Iterator[Any]:
    """A block's Vars, then those of the blocks in it, of whatever kind: a Disjunct is one too."""
    components = [c for c in block.component_objects(descend_into=False) if not c.is_reference()]
    yield from (component for component in components if component.ctype is pyo.Var)
    for component in components:
        if isinstance(component, pyo.Block):
            for inner in component.values():
                yield from _declared(inner)


def read_values(variables: Iterable[VarData]) -> Floats:
    """The values that the model holds, with NaN for a missing one."""
    return np.array([variable._value for variable in variables], dtype=np.float64)


class Bounds:
    """The bounds, domains and fixed values of some variables. Their Params are read at each `values`."""

    def __init__(self, variables: list[VarData]) -> None:
        # Neighbours as a rule share their bounds and domain, so the first of each run stands for the rest.
        starts = []
        lb = ub = domain = None
        for place, entry in enumerate(variables):
            if entry._lb is not lb or entry._ub is not ub or entry._domain is not domain or entry._fixed:
                lb, ub, domain = entry._lb, entry._ub, None if entry._fixed else entry._domain
                starts.append(place)
        self._firsts = [variables[place] for place in starts]
        self._lengths = np.diff([*starts, len(variables)])

    def integers(self) -> Indices:
        """The places of the integer variables that are not fixed."""
        whole = [not (entry._fixed or entry.is_continuous()) for entry in self._firsts]
        return np.flatnonzero(np.repeat(np.array(whole, dtype=bool), self._lengths))

    def values(self) -> tuple[Floats, Floats]:
        """``lb`` and ``ub``. A fixed variable has its value as both."""
        intervals: dict[int, tuple[float, float]] = {}
        sides = []  # for each run: its bounds, then its domain's
        for entry in self._firsts:
            if entry._fixed:
                if getattr(entry._value, "ndim", 0):
                    raise ModelError(
                        f"'{entry.name}' is fixed at a whole array. Fix each entry at its own number."
                    )
                sides.append((entry._value,) * 4)
                continue
            if id(entry._domain) not in intervals:
                intervals[id(entry._domain)] = _interval(entry)
            bounds = _bound(entry._lb, -np.inf, entry), _bound(entry._ub, np.inf, entry)
            sides.append((*bounds, *intervals[id(entry._domain)]))
        table = np.array(sides, dtype=np.float64).reshape(-1, 4)
        lb, ub = table[:, 0::2].max(axis=1), table[:, 1::2].min(axis=1)
        bad = np.isnan(lb) | np.isnan(ub) | (lb == np.inf) | (ub == -np.inf)
        if bad.any():
            entry = self._firsts[int(np.argmax(bad))]
            fault = f"is fixed at {entry.value}" if entry.fixed else "has a bound that no number can meet"
            raise ModelError(f"The variable '{entry.name}' {fault}. Give it a finite one.")
        return np.repeat(lb, self._lengths), np.repeat(ub, self._lengths)


def _bound(bound: Any, missing: float, variable: VarData) -> float:
    if type(bound) is float:
        return bound
    if getattr(bound, "ndim", 0):
        raise ModelError(
            f"A bound of '{variable.name}' is a whole array. Give each entry its own, as in "
            "pyo.Var(range(n), bounds=lambda model, i: (lower[i], upper[i]))."
        )
    value: float | None = missing if bound is None else pyo.value(bound, exception=False)
    if value is None:
        raise ModelError(f"A bound of '{variable.name}' has no value. Set its Param.")
    return value


def _interval(variable: VarData) -> tuple[float, float]:
    lower, upper = variable.domain.bounds()
    if not (variable.is_continuous() or (variable.is_integer() and (lower or 0) % 1 == 0)):
        raise ModelError(
            f"The domain of '{variable.name}', {variable.domain}, is neither an interval nor a range of "
            "integers. Choose among its values with binary variables."
        )
    return -np.inf if lower is None else lower, np.inf if upper is None else upper
