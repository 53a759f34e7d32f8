"""Compile a Pyomo model to a `Problem`, without changing the model."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...problem import Matrix, ModelError, Problem, Rows, compact, spread
from ...problem.convexity import with_convex_quadratic
from ..components.collector import COLLECTOR_PAUSED
from ..components.constraint import VectorConstraint
from ..components.models import active_components
from ..expressions.graph import Scalar
from .assembly import Assembler, not_finite
from .columns import Slots
from .forms import Form, parameter_value
from .layout import Layout
from .objective import function, objective
from .rules import NotConvexError, require_rules
from .stacking import with_few_parts
from .survey import Survey, Traits


@dataclass(frozen=True)
class _Row:
    """A scalar constraint, or a vector constraint, which has no ``form``."""

    owner: Any
    traits: Traits
    form: Form | None = None
    body: Scalar = None
    lower: float = -np.inf
    upper: float = np.inf

    def is_function(self, smooth: bool) -> bool:
        return self.traits.general or (smooth and self.traits.smooth and not self.traits.affine)


def compile_model(
    model: Any, earlier: Layout | None = None, *, keep_unused: bool = False
) -> tuple[Problem, Layout]:
    """The minimisation problem that ``model`` states now, and the way back from it to the components.

    Atoms inside other expressions become nodes if the rules show the model convex. Otherwise those that
    are smooth become general functions.

    A caller that has changed nothing but Params since it got ``earlier`` is spared all that no Param enters.
    A variable that no active component uses has no column, unless ``keep_unused``.
    """
    goal, constraints = active_components(model)
    survey = Survey(earlier.slots if earlier else Slots(model))
    with COLLECTOR_PAUSED:
        form = survey.scalar(goal.expr, goal, objective=True)
        rows = [row for constraint in constraints for row in _survey_rows(constraint, survey)]
    survey.finish()
    survey.used |= keep_unused
    if earlier is None:
        for matrix in survey.matrices.values():
            matrix.require_unchanged()
    layout = Layout(model, survey, goal, [row.owner for row in rows], earlier)

    problem = None
    if not (survey.traits(form).general or any(row.traits.general for row in rows)):
        with suppress(NotConvexError):
            problem = _assemble(form, rows, survey, layout, smooth=False)
    if problem is None:
        problem = _assemble(form, rows, survey, layout, smooth=True)
    for array in (problem.linear, problem.lb, problem.ub, problem.quadratic.data):
        array.flags.writeable = False
    return problem, layout


def _survey_rows(component: Any, survey: Survey) -> Iterator[_Row]:
    if isinstance(component, VectorConstraint):
        gone, constraints = component._edits()
        if len(gone) < (body := component._comparison.body).size:
            survey.vector(body.flat, component)
            yield _Row(component, survey.traits(body.flat))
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
        form = survey.scalar(body, constraint)
        yield _Row(constraint, survey.traits(form), form, body, lower, upper)


def _assemble(form: Form, rows: list[_Row], survey: Survey, layout: Layout, *, smooth: bool) -> Problem:
    lb, ub = layout.bounds.values()
    assembler = Assembler(survey, layout.kept)
    problem = objective(form, layout.objective, assembler, layout.sign, smooth)
    groups = (*_assemble_rows(rows, assembler, smooth), *assembler.domains.values())
    layout.add_hidden(assembler.nodes, list(assembler.domains.values()))
    layout.parameters += assembler.arrays  # Some may belong to another model.
    width, added = assembler.width, assembler.width - assembler.declared
    if added:
        quadratic = problem.quadratic
        starts = np.pad(quadratic.indptr, (0, added), mode="edge")
        quadratic = sp.csr_array((quadratic.data, quadratic.indices, starts), (width, width))
        problem = replace(problem, linear=np.pad(problem.linear, (0, added)), quadratic=quadratic)
        lb, ub = np.append(lb, spread(-np.inf, added)), np.append(ub, spread(np.inf, added))
    names = {"variable_name": layout.variable_name, "row_name": layout.row_name}
    problem = replace(problem, rows=groups, nodes=tuple(assembler.nodes), lb=lb, ub=ub, **names)  # type: ignore[arg-type]
    problem = replace(problem, integers=layout.bounds.integers())
    require_rules(problem, assembler.origins)
    if added:
        parts = {name: getattr(problem, name) for name in ("terms", "nodes", "rows")}
        widened: dict[str, Any] = {
            name: tuple(replace(part, matrix=part.matrix.widened(width)) for part in each)
            for name, each in parts.items()
        }
        problem = replace(problem, **widened)
    problem = with_few_parts(problem)
    if "nonlinear" in problem.needs:
        if problem.nodes and not smooth:
            raise NotConvexError
        return problem
    try:
        return with_convex_quadratic(problem, layout.objective.name, maximised=layout.sign < 0)
    except ModelError as error:
        raise NotConvexError(*error.args) if problem.nodes else error from None


def _assemble_rows(rows: list[_Row], assembler: Assembler, smooth: bool) -> Iterator[Rows]:
    """A group for each vector constraint, each run of scalar rows, and each row that is a function."""
    for linear, run in groupby(rows, lambda row: row.form is not None and not row.is_function(smooth)):
        if linear:
            yield _scalar_rows(list(run), assembler)
            continue
        for row in run:
            if row.form is not None:
                yield _function_row(row.body, row.lower, row.upper, row.owner, assembler)
            elif row.is_function(smooth):
                body, sides = row.owner._comparison.body.flat, _sides(row.owner, 0.0, assembler)
                for place, (lower, upper) in enumerate(zip(*sides, strict=True)):
                    entry = body.entry(place) if np.isfinite([lower, upper]).any() else 0.0
                    yield _function_row(entry, lower, upper, row.owner, assembler)
            else:
                matrix, offset = assembler.vector(row.owner._comparison.body.flat, row.owner)
                yield Rows(row.owner.name, matrix, *_sides(row.owner, offset, assembler))


def _scalar_rows(rows: list[Any], assembler: Assembler) -> Rows:
    matrix, offset = assembler.affine_rows([row.form for row in rows], [row.owner for row in rows])
    lower, upper = np.array([(row.lower, row.upper) for row in rows]).T - offset
    return Rows(
        rows[0].owner.parent_component().name, matrix, spread(lower, len(rows)), spread(upper, len(rows))
    )


def _function_row(body: Scalar, lower: float, upper: float, owner: Any, assembler: Assembler) -> Rows:
    matrix = Matrix((1, assembler.declared), ())
    return Rows(owner.name, matrix, spread(lower, 1), spread(upper, 1), function(body, owner, assembler))


def _sides(constraint: Any, offset: Any, assembler: Assembler) -> tuple[Any, Any]:
    """The sides of a vector constraint, less the body's offset."""
    comparison, gone = constraint._comparison, constraint._edits()[0]
    size, sides = comparison.body.size, []
    for side, missing in ((comparison.lower, -np.inf), (comparison.upper, np.inf)):
        values = assembler.numbers(side, constraint)
        if np.any(np.isnan(values) | (values == -missing)):
            raise not_finite(constraint)
        if np.any(values != missing):
            values = spread(values - offset, size)
            if len(gone):  # The rows stay, without sides, so that the arrays need not be copied.
                values = values.copy()
                values[gone] = missing
        sides.append(spread(compact(values), size))
    return sides[0], sides[1]
