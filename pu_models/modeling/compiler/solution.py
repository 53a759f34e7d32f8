"""A point and its multipliers, read by component, written into a model, or carried to another problem."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.constraint import ConstraintData
from pyomo.core.base.param import ParamData
from pyomo.core.base.var import VarData
from pyomo.core.expr.numvalue import NumericValue

from ..._pyomo import LazyVar
from ...problem import Floats, ModelError, PerRow
from ...problem.cones import SemidefiniteCone
from ..autodiff.gradient import gradient
from ..components.constraint import VectorConstraint
from ..expressions.conversion import expression as as_node
from ..expressions.evaluation import Evaluator, current
from ..expressions.graph import ArrayLike, Scalar
from ..expressions.labels import entries
from .layout import Layout


@dataclass(frozen=True, eq=False)
class Solution:
    """``x``, with the multipliers ``y`` of the rows and ``z`` of the bounds, in the problem's signs.

    They have the problem's lengths, so the nodes and the rows of domains are at their ends.
    """

    layout: Layout
    x: Floats
    y: Floats
    z: Floats

    def value(self, x: Any) -> Any:
        """The value of a variable, a vector or an expression, with the Params as they were."""
        if isinstance(x, VarData | pyo.Var):
            return self._of_variable(self.layout.by_slot(self.x), x)
        if isinstance(x, NumericValue | int | float):
            return self.evaluator().scalar(x)
        return self.evaluator().array(as_node(x))

    def evaluator(self) -> Evaluator:
        """What evaluates any expression at this point, with the Params as they were."""
        values, slots = self.layout.by_slot(self.x), self.layout.slots
        parameters = {id(entry): value for entry, value in self.layout.parameters}

        def leaf(node: Scalar) -> Any:
            if isinstance(node, VarData):
                return float(values[slots.of_one(node)])
            if isinstance(node, LazyVar):
                return values[slots.span(node)]
            if id(node) in parameters:
                return parameters[id(node)]
            whole = node.parent_component() if isinstance(node, ParamData) else None
            if isinstance(whole, ArrayLike) and id(whole) in parameters:
                return float(parameters[id(whole)][node.index()])
            return current(node)

        return Evaluator(leaf)

    def gradient(self, expression: Any, weights: PerRow = 1.0, wrt: Any = None) -> Floats:
        """That of ``Σ weights·expression``: in the declared columns, or flat in the Param ``wrt``."""
        parts = gradient([(as_node(expression), weights)], self.evaluator())
        if wrt is not None:
            return total_for(wrt, parts)
        slots, by_slot = self.layout.slots, np.zeros(len(self.layout.used))
        for leaf, part in parts:
            if isinstance(leaf, VarData | LazyVar):
                by_slot[slots.span(leaf) if leaf.is_indexed() else slots.of_one(leaf)] += part
        return by_slot[self.layout.used]

    def dual(self, constraint: Any) -> Any:
        """The multipliers of a constraint, in Pyomo's signs; 0 for a row that was not active."""
        if not isinstance(constraint, ConstraintData | pyo.Constraint):
            raise ModelError(f"dual() got a {type(constraint).__name__}. Pass a constraint of the model.")
        rows = self.layout.rows_of(constraint)
        if constraint.model() is not self.layout.model.model() and not (rows >= 0).any():
            raise ModelError(f"'{constraint.name}' is not part of the solved model. Pass one of its own.")
        duals = np.zeros(len(rows))
        duals[rows >= 0] = self.layout.sign * self.y[rows[rows >= 0]]
        if isinstance(constraint, VectorConstraint):
            comparison = constraint.comparison
            duals = duals.reshape(comparison.rows.shape)
            return duals if comparison.matrix is None else SemidefiniteCone.unpack(duals)[0]
        return duals if constraint.is_indexed() else float(duals[0])

    def reduced_cost(self, variable: Any) -> Any:
        """The multipliers of a variable's bounds, in Pyomo's signs."""
        if not isinstance(variable, VarData | pyo.Var):
            raise ModelError(f"reduced_cost() got a {type(variable).__name__}. Pass a variable of the model.")
        costs = np.zeros(len(self.layout.used))
        costs[self.layout.used] = self.layout.sign * self.z[: self.layout.n_declared]
        costs[self.layout.substituted] = np.nan
        return self._of_variable(costs, variable)

    def _of_variable(self, by_slot: Floats, variable: Any) -> Any:
        if isinstance(variable, LazyVar):
            return variable.shaped(by_slot[self.layout.slots.span(variable)].copy())
        if variable.is_indexed():
            return by_slot[self.layout.slots.of(entries(variable))]
        return float(by_slot[self.layout.slots.of_one(variable)])

    def suffix_values(self) -> dict[str, list[tuple[Any, float]]]:
        """Components with their values, for each of ``dual``, ``rc`` and ``slack`` that the model imports."""
        makers = {"dual": self._duals, "rc": self._reduced_costs, "slack": self._slacks}
        suffixes = {name: _suffix(self.layout.model, name) for name in makers}
        return {name: makers[name]() for name, s in suffixes.items() if s is not None and _takes_results(s)}

    def _duals(self) -> list[tuple[Any, float]]:
        y = (self.layout.sign * self.y).tolist()
        return [(row, y[i]) for row, i in self.layout.constraints()]

    def _reduced_costs(self) -> list[tuple[Any, float]]:
        pairs = zip(self.layout.variables, (self.layout.sign * self.z).tolist(), strict=False)
        return [(variable, cost) for variable, cost in pairs if not variable.fixed]

    def _slacks(self) -> list[tuple[Any, float]]:
        """Each row's nearer side less its body, as Pyomo's own solvers report it."""
        point, slacks = self.evaluator(), []
        for row, _ in self.layout.constraints():
            lower, body, upper = row.to_bounded_expression()
            gaps = [point.scalar(side) - point.scalar(body) for side in (lower, upper) if side is not None]
            slacks.append((row, min(gaps, key=abs, default=np.inf)))
        return slacks

    def write(self) -> None:
        """Put the values, and whatever a suffix asks for, into the model: all or nothing."""
        layout = self.layout
        wanted = [(layout.model.component(name), new) for name, new in self.suffix_values().items()]
        suffixes = [(suffix, list(suffix.items()), new) for suffix, new in wanted]
        before = layout.slots.values()[layout.used]
        try:
            _fill(layout, self.x[: layout.n_declared], [(suffix, new) for suffix, _, new in suffixes])
        except BaseException:  # Ctrl-C
            _fill(layout, before, [(suffix, old) for suffix, old, _ in suffixes])
            raise

    def carried_to(self, layout: Layout) -> tuple[Floats, Floats]:
        """``x`` and ``y`` for an edited model or a clone, matched by name; NaN and 0 for what is new."""
        old = self.layout
        x, y = np.full(len(layout.used), np.nan), np.zeros(layout.n_rows)
        values = old.by_slot(self.x)
        spans = {component.name: span for component, span in old.slots.spans}
        for component, span in layout.slots.spans:
            _copy_if_alike(values[spans.get(component.name, slice(0))], x[span])
        rows = {owner.name: slice(*old.starts[i : i + 2]) for i, owner in enumerate(old.owners)}
        for i, owner in enumerate(layout.owners):
            _copy_if_alike(self.y[rows.get(owner.name, slice(0))], y[slice(*layout.starts[i : i + 2])])
        return x[layout.used], y


def total_for(wrt: Any, parts: Iterable[tuple[Any, PerRow]]) -> Floats:
    """The parts of a gradient that belong to a Param or to an entry of one, added up in a flat array."""
    owner = wrt.parent_component()
    total = np.zeros(len(owner))
    places = {} if isinstance(owner, ArrayLike) else {key: place for place, key in enumerate(owner)}

    def place(entry: Any) -> Any:
        index = entry.index()
        return places[index] if places else np.ravel_multi_index(np.atleast_1d(index), owner.shape)

    for leaf, part in parts:
        if isinstance(leaf, pyo.Param | ParamData) and leaf.parent_component() is owner:
            total[slice(None) if leaf.is_indexed() else place(leaf)] += part
    return total if wrt is owner else total[[place(wrt)]]


def held_by_model(layout: Layout) -> tuple[Floats, Floats]:
    """``x`` from the model's values (NaN where it has none), and ``y`` from its ``dual`` suffix."""
    y = np.zeros(layout.n_rows)
    if (duals := _suffix(layout.model, "dual")) is not None:
        for constraint, row in layout.constraints():
            y[row] = layout.sign * (duals.get(constraint) or 0.0)
    return layout.slots.values()[layout.used], y


def _copy_if_alike(source: Floats, target: Floats) -> None:
    if len(source) == len(target):
        target[:] = source


def _suffix(model: Any, name: str) -> Any:
    suffix = model.component(name)
    return suffix if isinstance(suffix, pyo.Suffix) and suffix.active else None


def _takes_results(suffix: Any) -> bool:
    return bool(suffix.import_enabled() or not suffix.export_enabled())


def _fill(layout: Layout, values: Floats, suffixes: list[tuple[Any, Any]]) -> None:
    layout.slots.load(layout.used, values)
    for suffix, pairs in suffixes:
        suffix.clear()
        suffix.update(pairs)
