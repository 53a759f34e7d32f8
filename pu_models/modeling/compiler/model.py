"""Compile a Pyomo model to a `Problem`, without changing the model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.block import BlockData
from pyomo.core.base.component import ActiveComponent

from ...problem import Matrix, ModelError, PerRow, Problem, Rows, compact, spread
from ...problem.convexity import with_convex_quadratic
from ..components.constraint import VectorConstraint, VectorRow
from ..expressions.vector import Side
from .assembly import Assembler, not_finite
from .columns import Slots
from .forms import Form, parameter_value
from .layout import Layout
from .survey import Survey


@dataclass(frozen=True)
class _ScalarRow:
    constraint: Any
    form: Form
    lower: float
    upper: float


def compile_model(
    model: Any, earlier: Layout | None = None, *, keep_unused: bool = False
) -> tuple[Problem, Layout]:
    """The minimisation problem that ``model`` states now, and the way back from it to the components.

    A caller that has changed nothing but Params since it got ``earlier`` is spared all that no Param enters.
    A variable that no active component uses has no column, unless ``keep_unused``.
    """
    objective, constraints = _active_components(model)
    survey = Survey(earlier.slots if earlier else Slots(model.model()))
    form = survey.scalar(objective.expr, objective)
    rows = [row for constraint in constraints for row in _survey_rows(constraint, survey)]
    survey.used |= keep_unused
    if earlier is None:
        for matrix in survey.matrices.values():
            matrix.require_unchanged()
    owners = [row.constraint if isinstance(row, _ScalarRow) else row for row in rows]
    layout = Layout(model, survey, objective, owners, earlier)
    lb, ub = layout.bounds.values()

    assembler = Assembler(survey, layout.kept)
    problem = replace(
        assembler.objective(form, objective, layout.sign),
        rows=tuple(_assemble_rows(rows, assembler)),
        lb=lb,
        ub=ub,
        variable_name=layout.variable_name,
        row_name=layout.row_name,
    )
    if "nonlinear" not in problem.needs:
        problem = with_convex_quadratic(problem, objective.name, maximised=layout.sign < 0)
    for array in (problem.linear, problem.lb, problem.ub, problem.quadratic.data):
        array.flags.writeable = False
    return problem, layout


def require_model(model: Any) -> None:
    """Raise unless this is a concrete Pyomo model or one of its blocks."""
    if not isinstance(model, BlockData):
        raise ModelError(
            f"model is a {type(model).__name__}. Pass a pyo.ConcreteModel, or one of its Blocks."
        )
    if not model.parent_component().is_constructed():
        raise ModelError("The model is abstract. Pass model.create_instance(data).")


def _active_components(model: Any) -> tuple[Any, list[Any]]:
    """The one objective, and the vector constraints and scalar rows. A Reference repeats none of them."""
    require_model(model)
    found: dict[int, Any] = {}
    for block in model.block_data_objects(active=True):
        for component in block.component_objects(active=True, descend_into=False):
            if isinstance(component, VectorConstraint):
                found[id(component)] = component
            elif component.ctype in (pyo.Constraint, pyo.Objective):
                found.update((id(entry), entry) for entry in component.values() if entry.active)
            elif isinstance(component, ActiveComponent) and component.ctype not in (pyo.Block, pyo.Suffix):
                if any(entry.active for entry in component.values()):
                    raise ModelError(
                        f"'{component.name}' is a {component.ctype.__name__}, which no backend takes. "
                        "Deactivate it, or transform it into continuous constraints."
                    )
    objectives = [entry for entry in found.values() if entry.ctype is pyo.Objective]
    constraints = [
        entry
        for entry in found.values()
        if entry.ctype is pyo.Constraint
        and not (isinstance(entry, VectorRow) and id(entry.parent_component()) in found)
    ]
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


def _survey_rows(component: Any, survey: Survey) -> Iterator[VectorConstraint | _ScalarRow]:
    if isinstance(component, VectorConstraint):
        gone, constraints = component._edits()
        if len(gone) < len(component._comparison.body):
            survey.vector(component._comparison.body, component)
            yield component
    else:
        constraints = [component]
    for constraint in constraints:
        try:
            lower, body, upper = constraint.to_bounded_expression()
        except ValueError as error:
            raise ModelError(f"{error} Write it as two constraints.") from error
        lower = -np.inf if lower is None else parameter_value(lower, constraint)
        upper = np.inf if upper is None else parameter_value(upper, constraint)
        if not (lower < np.inf and upper > -np.inf):
            raise not_finite(constraint)
        yield _ScalarRow(constraint, survey.scalar(body, constraint), lower, upper)


def _assemble_rows(rows: list[Any], assembler: Assembler) -> Iterator[Rows]:
    """A group for each vector constraint, each run of ordinary linear rows, and each nonlinear row."""
    for linear, run in groupby(rows, lambda row: isinstance(row, _ScalarRow) and row.form.affine):
        if linear:
            yield _linear_rows(list(run), assembler)
        else:
            for row in run:
                yield (_nonlinear_row if isinstance(row, _ScalarRow) else _vector_rows)(row, assembler)


def _linear_rows(rows: list[_ScalarRow], assembler: Assembler) -> Rows:
    matrix, offset = assembler.affine_rows([row.form for row in rows], [row.constraint for row in rows])
    lower, upper = np.array([(row.lower, row.upper) for row in rows]).T - offset
    sides = spread(lower, len(rows)), spread(upper, len(rows))
    return Rows(rows[0].constraint.parent_component().name, Matrix.from_sparse(matrix), *sides)


def _nonlinear_row(row: Any, assembler: Assembler) -> Rows:
    function = assembler.function(row.form.whole, row.form, row.constraint)
    sides = spread(row.lower, 1), spread(row.upper, 1)
    return Rows(row.constraint.name, Matrix((1, assembler.width), ()), *sides, function)


def _vector_rows(constraint: Any, assembler: Assembler) -> Rows:
    comparison, gone = constraint._comparison, constraint._edits()[0]
    matrix, offset = assembler.vector(comparison.body, constraint)
    sides = []
    for side, missing in ((comparison.lower, -np.inf), (comparison.upper, np.inf)):
        values = _side_values(side, constraint)
        if np.any(np.isnan(values) | (values == -missing)):
            raise not_finite(constraint)
        if np.any(values != missing):
            values = spread(values - offset, matrix.shape[0])
            if len(gone):  # The rows stay, without sides, so that the arrays need not be copied.
                values = values.copy()
                values[gone] = missing
        sides.append(spread(compact(values), matrix.shape[0]))
    return Rows(constraint.name, matrix, sides[0], sides[1])


def _side_values(side: Side, owner: Any) -> PerRow:
    if isinstance(side, list):
        return np.array([parameter_value(entry, owner) for entry in side])
    return side if isinstance(side, np.ndarray) else parameter_value(side, owner)
