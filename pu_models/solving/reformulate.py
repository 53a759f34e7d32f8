"""A model in Pyomo's stock components alone, for any solver and for LP, MPS and NL files."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.modeling import unique_component_name

from ..modeling.compiler import Layout, compile_model
from ..modeling.compiler.stock import StockWriter
from ..problem import ModelError, Problem
from ..reductions.epigraph import Lifting, graph_needs


@dataclass(frozen=True, eq=False)
class Reformulation:
    """``model`` has only stock components. Solve it, and `restore` writes the solution into the original."""

    model: pyo.ConcreteModel
    _variables: list[tuple[Any, Any]] = field(repr=False)
    _constraints: list[tuple[Any, Any]] = field(repr=False)
    _original: Any = field(repr=False)

    def restore(self) -> None:
        """Copy the values, and the multipliers too if both models have a ``dual`` suffix."""
        free = [(own, twin) for own, twin in self._variables if not own.fixed]
        if free and all(twin.value is None for _, twin in free):
            raise ModelError("The reformulated model has no solution yet. Solve its .model first.")
        for own, twin in free:
            # Solvers never see a variable whose coefficients are all zero, and any value will do for it.
            anywhere = max(twin.lb or 0, 0) + min(twin.ub or 0, 0)
            own.set_value(anywhere if twin.value is None else twin.value, skip_validation=True)
        wanted, found = (model.component("dual") for model in (self._original, self.model))
        if isinstance(wanted, pyo.Suffix) and isinstance(found, pyo.Suffix) and found:
            wanted.update((own, found.get(twin, 0.0)) for own, twin in self._constraints)


def reformulate(model: Any) -> Reformulation:
    """The model as it is now, with slack variables and rows in place of the atoms that have kinks.

    Variables, constraints and the objective keep their names and indices, and Params become numbers. The
    slacks are ``slack_variables``, and their rows ``slack_rows``. A norm becomes a quadratic constraint, and
    a smooth or subtracted atom its formula, in ``formulas``, which only an NL file can hold.

    To Pyomo this is the transformation ``"pu.reformulate"``; the model from its ``create_using`` has
    ``restore()`` too.

    Examples
    --------
    >>> import pu_models as pm
    >>> model = pyo.ConcreteModel()
    >>> model.x = pm.variables(2)
    >>> model.objective = pm.Objective(expr=pm.norm(pm.vector(model.x) - [1, 2], 1))
    >>> stock = reformulate(model)
    >>> results = pyo.SolverFactory("highs").solve(stock.model)
    >>> stock.restore()
    >>> model.x[1].value
    2.0
    """
    problem, layout = _lifted(model)
    stock = pyo.ConcreteModel(name=model.name)
    twins = _variables(stock, problem, layout)
    constraints = _write(stock, problem, layout, twins)
    if isinstance(model.component("dual"), pyo.Suffix):
        stock.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    return Reformulation(stock, list(zip(layout.variables, twins, strict=True)), constraints, model)


@pyo.TransformationFactory.register("pu.reformulate", doc="Write atoms with slacks, in stock components")
class _Transformation(pyo.Transformation):
    def _apply_to(self, model: Any) -> None:
        """The objective and constraints are deactivated, and a Block ``reformulated`` takes their place."""
        problem, layout = _lifted(model)
        _write(block := pyo.Block(concrete=True), problem, layout, layout.variables)
        for component in (layout.objective, *layout.owners):
            component.deactivate()
        _add(model, "reformulated", block)

    def _create_using(self, model: Any) -> pyo.ConcreteModel:
        reformulation = reformulate(model)
        reformulation.model.restore = reformulation.restore
        return reformulation.model


def _lifted(model: Any) -> tuple[Problem, Layout]:
    problem, layout = compile_model(model)
    kinked = [term for term in problem.atoms if not term.loss.smooth and graph_needs(term) is not None]
    return Lifting(problem, kinked).problem, layout


def _variables(stock: Any, problem: Problem, layout: Layout) -> list[Any]:
    twins = _like(stock, layout.variables, pyo.Var)
    for own, twin, lower, upper in zip(layout.variables, twins, problem.lb, problem.ub, strict=False):
        twin.bounds = [float(side) if np.isfinite(side) else None for side in (lower, upper)]
        twin.set_value(own.value, skip_validation=True)
    for column in problem.integers:
        twins[column].domain = pyo.Binary if layout.variables[column].is_binary() else pyo.Integers
    return twins


def _write(block: Any, problem: Problem, layout: Layout, variables: list[Any]) -> list[tuple[Any, Any]]:
    """Add the objective and the rows. Returns each of the model's constraints with its twin."""
    slacks, graphs = pyo.VarList(), pyo.ConstraintList()
    _add(block, "slack_variables", slacks)
    _add(block, "slack_rows", graphs)
    _add(block, "formulas", formulas := pyo.Expression(pyo.NonNegativeIntegers))
    writer = StockWriter(problem, variables, slacks, graphs, formulas)
    rows, expression = list(writer.rows()), writer.objective()
    objective = pyo.Objective(
        expr=expression if layout.sign > 0 else -expression, sense=layout.objective.sense
    )
    _add(block, layout.objective.parent_component().name, objective)
    for owner in layout.owners:
        if owner.is_indexed():
            list(owner.values())  # A vector constraint makes its rows only on demand.
    declared = [(own, rows[row]) for own, row in layout.constraints() if rows[row] is not None]
    for row in rows[layout.starts[-1] :]:
        if row is not None:
            graphs.add(row)
    originals = [own for own, _ in declared]
    twins = _like(block, originals, pyo.Constraint, [row for _, row in declared])
    return list(zip(originals, twins, strict=True))


def _like(block: Any, entries: list[Any], kind: Any, contents: list[Any] | None = None) -> list[Any]:
    """New entries with the names and indices of ``entries``, and these contents."""
    places: dict[int, list[int]] = {}
    for place, entry in enumerate(entries):
        places.setdefault(id(entry.parent_component()), []).append(place)
    twins: list[Any] = [None] * len(entries)
    for own in places.values():
        parent, keys = entries[own[0]].parent_component(), [entries[place].index() for place in own]
        component = kind(pyo.Set(initialize=keys, dimen=None)) if parent.is_indexed() else kind()
        _add(block, parent.name, component)
        for place, key in zip(own, keys, strict=True):
            if contents is not None:
                component[key] = contents[place]
            twins[place] = component[key]
    return twins


def _add(block: Any, name: str, component: Any) -> None:
    block.add_component(unique_component_name(block, name), component)
