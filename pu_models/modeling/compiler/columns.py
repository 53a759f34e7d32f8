"""Number a model's variables, and read their values and bounds."""

from __future__ import annotations

import operator
from bisect import bisect_right
from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.var import VarData

from ..._pyomo import load_values, made, own_bounds, starts_of_runs
from ...problem import Floats, Indices, Mask, ModelError
from ..components.variables import ArrayVar
from ..expressions.evaluation import Evaluator
from ..expressions.labels import entries

_FIXING = 1e-6  # how far outside its bounds a solver may have left the value at which a variable is fixed


class Slots:
    """A number for every variable that a model declares, in the order of declaration."""

    def __init__(self, model: Any) -> None:
        components = list(_declared(root := model.model()))
        # A block that stands alone may refer to the variables of another model.
        for reference in [each for each in components if each.is_reference()]:
            parents = (variable.parent_component() for variable in reference.values())
            components += {id(parent): parent for parent in parents if parent.model() is not root}.values()
        self.spans: list[tuple[Any, slice]] = []
        self._entries: list[Any] = []  # of each component that keeps no array
        self.size = 0
        for component in {id(each): each for each in components if not each.is_reference()}.values():
            self._entries.append(None if isinstance(component, ArrayVar) else entries(component))
            self.spans.append((component, slice(self.size, self.size + len(component))))
            self.size += len(component)
        self.__setstate__(self.__getstate__())

    def __getstate__(self) -> tuple[Any, ...]:
        return self.spans, self._entries, self.size

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.spans, self._entries, self.size = state
        self._place_of = {id(component): place for place, (component, _) in enumerate(self.spans)}
        self._slot_of: dict[int, int] = {}  # filled a component at a time, on demand

    def span(self, component: Any) -> slice:
        """The slots of a Var."""
        if id(component) not in self._place_of:
            raise _foreign(component)
        return self.spans[self._place_of[id(component)]][1]

    def of_one(self, variable: VarData) -> int:
        """The slot of a variable."""
        if id(variable) not in self._slot_of:
            if (place := self._place_of.get(id(variable.parent_component()))) is None:
                raise _foreign(variable)
            (component, span), listed = self.spans[place], self._entries[place]
            if listed is None:
                return int(span.start + component.position(variable.index()))
            self._slot_of.update(zip(map(id, listed), range(span.start, span.stop), strict=True))
            if id(variable) not in self._slot_of:
                raise _foreign(variable)
        return self._slot_of[id(variable)]

    def of(self, variables: Any) -> Indices:
        """The slots of some variables."""
        place = self._place_of.get(id(variables[0].parent_component())) if variables else None
        if place is not None and len(listed := self._entries[place] or ()) == len(variables):
            if all(map(operator.is_, variables, listed)):
                return np.arange(*self.spans[place][1].indices(self.size))
        return np.fromiter(map(self.of_one, variables), np.intp, len(variables))

    def variable(self, slot: int) -> VarData:
        """The variable in a slot."""
        place = bisect_right(self.spans, slot, key=lambda pair: pair[1].start) - 1
        (component, span), listed = self.spans[place], self._entries[place]
        return component.at(slot - span.start) if listed is None else listed[slot - span.start]

    def name(self, slot: int) -> str:
        """That of the variable in a slot, for which no object is made."""
        component, span = self.spans[bisect_right(self.spans, slot, key=lambda pair: pair[1].start) - 1]
        if not isinstance(component, ArrayVar):
            return str(self.variable(slot).name)
        return f"{component.name}[{','.join(map(str, np.ravel(component.index_at(slot - span.start))))}]"

    def groups(self, chosen: Mask) -> Iterator[tuple[Any, slice, Indices, list[VarData]]]:
        """Each Var with its span, and the slots and the objects of its chosen entries that have objects."""
        for (component, span), listed in zip(self.spans, self._entries, strict=True):
            if listed is None:
                listed = list(made(component).values())
                slots = span.start + component.made_positions()
            else:
                slots = np.arange(span.start, span.stop)
            wanted = chosen[slots]
            yield component, span, slots[wanted], list(compress(listed, wanted.tolist()))

    def values(self) -> Floats:
        """The values that the model holds, with NaN for a missing one."""
        values = np.empty(self.size)
        for (component, span), listed in zip(self.spans, self._entries, strict=True):
            values[span] = component.array if listed is None else [_number(each) for each in listed]
        return values

    def load(self, chosen: Mask, values: Floats) -> None:
        """Set the chosen variables as a solver does."""
        by_slot = np.empty(self.size)
        by_slot[chosen] = values
        for (component, span), listed in zip(self.spans, self._entries, strict=True):
            if listed is None:
                component.load(chosen[span], by_slot[span][chosen[span]])
            else:
                load_values(compress(listed, chosen[span].tolist()), by_slot[span][chosen[span]].tolist())


def _foreign(variable: Any) -> ModelError:
    return ModelError(
        f"The variable '{variable.name}' is not part of the model: it was deleted, was added "
        "later, or belongs to another model or a clone. Use the model's own variable."
    )


def _declared(block: Any) -> Iterator[Any]:
    """A block's Vars, then those of the blocks in it, of whatever kind: a Disjunct is one too."""
    components = list(block.component_map().values())
    yield from (component for component in components if component.ctype is pyo.Var)
    for component in components:
        if isinstance(component, pyo.Block) and not component.is_reference():
            for inner in component.values():
                yield from _declared(inner)


def _number(variable: VarData) -> Any:
    if getattr(value := variable.value, "ndim", 0):
        raise ModelError(f"'{variable.name}' is fixed at a whole array. Fix each entry at its own number.")
    return np.nan if value is None else value


class Bounds(NamedTuple):
    """The bounds of the columns, and the places of the integers. A fixed variable has its value as both."""

    lb: Floats
    ub: Floats
    integers: Indices


def read_bounds(slots: Slots, used: Mask) -> Bounds:
    """Those of the variables in use. One that is fixed outside its bounds has bounds that cross."""
    table, point, domains = np.empty((3, slots.size)), Evaluator(), dict[int, Any]()

    def row(owner: Any, domain: Any, bounds: Any) -> tuple[Any, Any, bool]:
        if id(domain) not in domains:
            domains[id(domain)] = _interval(owner, domain)
        lower, upper, whole = domains[id(domain)]
        lower = np.maximum(_bound(owner, bounds[0], lower, point), lower)
        return lower, np.minimum(_bound(owner, bounds[1], upper, point), upper), whole

    def entry_row(entry: VarData) -> tuple[Any, Any, bool]:
        if not entry.fixed:
            return row(entry, entry.domain, own_bounds(entry))
        if not np.isfinite(value := float(_number(entry))):
            raise ModelError(f"The variable '{entry.name}' is fixed at {entry.value}. Give it a finite one.")
        (lower, upper), room = entry.bounds, _FIXING * (1 + abs(value))
        too_low = lower is not None and value < lower - room
        too_high = upper is not None and value > upper + room
        return lower if too_low else value, upper if too_high else value, False

    for component, span, places, variables in slots.groups(used):
        if isinstance(component, ArrayVar):
            shared = row(component, component.shared_domain, component.shared_bounds)
            table[0, span], table[1, span], table[2, span] = shared
        if variables:  # Neighbours as a rule share their bounds, so the first of a run stands for the rest.
            starts = starts_of_runs(variables)
            rows = np.array([entry_row(variables[start]) for start in starts], dtype=np.float64)
            table[:, places] = np.repeat(rows, np.diff([*starts, len(variables)]), axis=0).T
    lb, ub, whole = (each[used] for each in table)
    for column in np.flatnonzero(~((lb < np.inf) & (ub > -np.inf)))[:1]:
        name = slots.variable(int(np.flatnonzero(used)[column])).name
        raise ModelError(f"The variable '{name}' has a bound that no number can meet. Give it a finite one.")
    return Bounds(lb, ub, np.flatnonzero(whole))


def _bound(owner: Any, bound: Any, missing: float, point: Evaluator) -> Any:
    if bound is None or type(bound) in (float, int):
        return missing if bound is None else bound
    if isinstance(bound, np.ndarray) and bound.ndim:
        raise ModelError(
            f"A bound of '{owner.name}' is a whole array. Give each entry its own, or declare it with "
            "pm.variables(n, bounds=(lower, upper))."
        )
    if np.isnan(values := point(bound)).any() and point.missing is not None:
        raise ModelError(f"A bound of '{owner.name}' has no value. Set its Param.")
    return values


def _interval(owner: Any, domain: Any) -> tuple[float, float, bool]:
    lower, upper, step = domain.get_interval() or (None, None, None)
    if not (step == 0 or (step == 1 and (lower or 0) % 1 == 0)):
        raise ModelError(
            f"The domain of '{owner.name}', {domain}, is neither an interval nor a range of "
            "integers. Choose among its values with binary variables."
        )
    return -np.inf if lower is None else lower, np.inf if upper is None else upper, step == 1
