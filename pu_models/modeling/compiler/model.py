"""Compile a Pyomo model to a `Problem`: resolve its expressions, lower them to matrices, check the rules."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ..._pyomo import collector_paused
from ...problem import Function, Indices, Matrix, ModelError, PerRow, Problem, Rows, compact, spread
from ...problem.arrays import some
from ...problem.convexity import with_convex_quadratic
from ..components.constraint import NO_ROWS, VectorConstraint
from ..components.models import active_components
from ..expressions.expansion import entry
from ..expressions.graph import Array, Scalar
from .columns import Slots, read_bounds
from .forms import Form, parameter_value
from .layout import Layout
from .lowering import Affine, Lowering
from .memo import Memo
from .objective import Objective, function
from .resolution import Resolver, not_finite
from .rules import NotConvexError, require_rules
from .stacking import with_few_parts


class _Row(NamedTuple):
    """A scalar constraint, or a vector constraint, which has no ``form``. ``nodes`` are resolved."""

    owner: Any
    nodes: list[Array]
    lower: PerRow
    upper: PerRow
    form: Form | None = None
    body: Scalar = None

    def is_function(self, smooth: bool) -> bool:
        if any(node.general for node in self.nodes):
            return True
        return smooth and any(node.height for node in self.nodes) and all(node.smooth for node in self.nodes)


class _Group(NamedTuple):
    """Rows that wait until all columns are known. Those that are ``gone`` have been switched off."""

    name: str
    owner: Any
    z: Affine
    lower: PerRow
    upper: PerRow
    gone: Indices = NO_ROWS
    function: Function | None = None

    def rows(self, lowering: Lowering) -> Rows:
        memo, name, z = lowering.memo, self.name, self.z
        sides = map(memo.same, (z.offset, self.lower, self.upper, self.gone))
        cone = self.owner.comparison.cone if isinstance(self.owner, VectorConstraint) else None
        rows = memo(_shifted, name, lowering.matrix(z), *sides)
        if rows is None or (cone and not np.isfinite(z.offset).all()):
            raise not_finite(self.owner)
        if cone is None:
            return rows if self.function is None else replace(rows, function=self.function)
        width = self.owner.comparison.rows.shape[1]
        return memo.keyed((rows, cone, width), lambda: replace(rows, cone=cone, width=width))


def compile_model(
    model: Any, earlier: Layout | None = None, *, keep_unused: bool = False, auxiliary: bool = True
) -> tuple[Problem, Layout]:
    """The minimisation problem that ``model`` states now, and the way back from it to the components.

    Atoms inside other expressions become nodes if the rules show the model convex. Otherwise those that
    are smooth become general functions. A matrix, term or group of rows that is as it was at the model's
    last compilation is the same object again.

    A caller that has changed nothing but Params since it got ``earlier`` is spared the check of the users'
    matrices. A variable that no active component uses has no column, unless ``keep_unused``. Without
    ``auxiliary`` every partial result is multiplied out, so that only atoms add columns and rows.
    """
    memo = Memo(model)
    with np.errstate(all="ignore"):
        read = partial(_Reading, model, memo, keep_unused=keep_unused, check_data=earlier is None)
        reading, problem = read(recognise=True), None
        if not (reading.objective.general or any(row.is_function(False) for row in reading.rows)):
            convex = partial(reading.problem, 0 if auxiliary else None, smooth=False)
            with suppress(NotConvexError):
                problem = convex()
            if problem is None and reading.resolver.repeats_an_atom():
                with suppress(NotConvexError):
                    problem = convex(netting=True)
        if problem is None:
            reading = read(recognise=False) if reading.resolver.reader.recognised else reading
            problem = reading.problem(None, smooth=True)
    memo.leave_with(model)
    reading.layout.auxiliary = auxiliary
    return problem, reading.layout


class _Reading:
    """All that the model says now."""

    def __init__(
        self, model: Any, memo: Memo, *, recognise: bool, keep_unused: bool, check_data: bool
    ) -> None:
        goal, constraints = active_components(model)
        self.resolver = resolver = Resolver(Slots(model), memo, recognise=recognise, check_data=check_data)
        with collector_paused():
            self.objective = resolver.combination([resolver.form(goal.expr, goal, objective=True)], [goal])
            self.rows = [row for constraint in constraints for row in self._read(constraint)]
        resolver.finish()
        resolver.used |= keep_unused
        self.bounds = read_bounds(resolver.slots, resolver.used)
        self.layout = Layout(model, resolver, goal, [row.owner for row in self.rows])

    def _read(self, component: Any) -> Iterator[_Row]:
        resolver, constraints = self.resolver, [component]
        if isinstance(component, VectorConstraint):
            (gone, constraints), comparison = component.edits(), component.comparison
            if len(gone) < comparison.body.size:
                body = resolver.node(comparison.rows, component)
                lower = resolver.numbers(comparison.lower, component)
                yield _Row(component, [body], lower, resolver.numbers(comparison.upper, component))
        for constraint in constraints:
            try:
                lower, body, upper = constraint.to_bounded_expression()
            except ValueError as error:
                raise ModelError(f"{error} Write it as two constraints.") from error
            lower = -np.inf if lower is None else parameter_value(lower, constraint)
            upper = np.inf if upper is None else parameter_value(upper, constraint)
            if not (lower < np.inf and upper > -np.inf):
                raise not_finite(constraint)
            form = resolver.form(body, constraint)
            nodes = [node for factor, node, _ in form.entries if factor]
            yield _Row(constraint, nodes, lower, upper, form, body)

    def problem(self, reserved: int | None, *, smooth: bool, netting: bool = False) -> Problem:
        """The problem, with ``reserved`` and ``netting`` as in `Lowering`."""
        layout, memo = self.layout, self.resolver.memo
        lowering = Lowering(self.resolver, self.bounds, reserved, netting)
        objective = Objective(self.objective, layout.objective, lowering, layout.sign, smooth=smooth)
        groups = list(self._groups(lowering, smooth))
        if misplaced := lowering.misplaced():
            return self.problem(misplaced, smooth=smooth, netting=netting)
        hidden = [_Group(each[0], None, *each[1:]).rows(lowering) for each in lowering.hidden.values()]
        rows = (*(group.rows(lowering) for group in groups), *hidden)
        nodes, (lb, ub) = lowering.nodes(), lowering.bounds()
        layout.add_hidden(nodes, hidden)
        problem = replace(
            objective.problem(),
            rows=rows,
            nodes=nodes,
            lb=memo.same(lb),
            ub=memo.same(ub),
            integers=memo.same(self.bounds.integers),
            variable_name=layout.variable_name,
            row_name=layout.row_name,
        )
        require_rules(problem, lambda part: self.resolver.call_around(lowering.origins[part]))
        problem = with_few_parts(problem, memo, len(groups), stacks := dict[Any, list[Any]]())
        layout.add_kinks(problem, stacks, lowering.origins, self.resolver.kinked)
        if "nonlinear" in problem.needs:
            if problem.nodes and not smooth:
                raise NotConvexError
            return problem
        convex = partial(with_convex_quadratic, problem, layout.objective.name, maximised=layout.sign < 0)
        try:  # The test of a quadratic part that has passed as it stands is not made again.
            plain = not any(term.concave for term in problem.terms)
            passed = plain and memo.keyed((Problem, problem.quadratic), lambda: convex() is problem)
            return problem if passed else convex()
        except ModelError as error:
            if smooth:
                raise
            raise NotConvexError(*error.args) from None

    def _groups(self, lowering: Lowering, smooth: bool) -> Iterator[_Group]:
        """That of each vector constraint, of each run of linear rows, and of each nonlinear row."""
        for linear, run in groupby(self.rows, lambda row: bool(row.form) and not row.is_function(smooth)):
            if linear:
                owners, _, lower, upper, forms, _ = zip(*run, strict=True)
                z = lowering.affine(self.resolver.combination(forms, owners))
                name = owners[0].parent_component().name
                yield _Group(name, owners[0], z, np.array(lower), np.array(upper))
            for row in () if linear else run:
                yield from _groups_of_one(row, lowering, smooth)


def _groups_of_one(row: _Row, lowering: Lowering, smooth: bool) -> Iterator[_Group]:
    owner, name = row.owner, row.owner.name
    group = _Group(name, owner, Affine(1), row.lower, row.upper)
    if row.form is not None:
        yield group._replace(function=function(row.body, owner, lowering))
    elif owner.comparison.cone is not None:
        if row.nodes[0].general:
            raise ModelError(f"'{name}' is not linear in its variables. A matrix inequality must be affine.")
        if (matrix := owner.comparison.matrix) is not None:
            lowering.require_symmetric(lowering.affine(lowering.resolver.node(matrix, owner)), f"'{name}'")
        yield _Group(name, owner, lowering.affine(row.nodes[0]), 0.0, np.inf)
    elif row.is_function(smooth):
        body = owner.comparison.body
        sides = group._replace(z=Affine(body.size), gone=owner.edits()[0]).rows(lowering)
        for place, (lower, upper) in enumerate(zip(sides.lower, sides.upper, strict=True)):
            scalar = entry(body, place) if np.isfinite([lower, upper]).any() else 0.0
            yield group._replace(lower=lower, upper=upper, function=function(scalar, owner, lowering))
    else:
        yield group._replace(z=lowering.affine(row.nodes[0]), gone=owner.edits()[0])


def _shifted(
    name: str, matrix: Matrix, offset: PerRow, lower: PerRow, upper: PerRow, gone: Indices
) -> Rows | None:
    """The rows with the offset moved to their sides; None if a side then cannot be met.

    Those that are ``gone`` stay, without sides, so that the arrays need not be copied.
    """
    size, sides = matrix.shape[0], []
    for side, missing in ((lower, -np.inf), (upper, np.inf)):
        if some(side != missing):
            side = np.where(side == missing, missing, side - offset)
            if len(gone):
                side = np.array(spread(side, size))
                side[gone] = missing
        if some(np.isnan(side) | (side == -missing)):
            return None
        sides.append(spread(compact(side), size))
    return Rows(name, matrix, sides[0], sides[1])
