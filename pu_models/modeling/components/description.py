"""A model as a few lines of mathematics."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyomo.environ as pyo

from ..expressions.indexed import declared_shape, entries
from ..expressions.printing import shape_text, text
from .array_param import ArrayParam
from .constraint import VectorConstraint
from .models import require_model

_MOST = 40  # lines of one kind; components that were added in a loop go on for ever


class Description(str):
    """Text that a console or a notebook shows as it is."""

    __repr__ = str.__str__


def describe(model: Any) -> str:
    """The model as a few lines of mathematics, in which arrays have shapes, never entries.

    An indexed constraint or Block is shown by its first member. ``A`` and ``c`` stand for unnamed arrays.

    Examples
    --------
    >>> import pu_models as pm
    >>> print(describe(pm.weighted_hinge([[1.0, 0], [-1, 0], [2, 1]], [1, -1, 1], lam=0.1)))
    minimise    0.166667*sum(xi) + lam/2*sum(alpha**2)
    subject to  margin[3]:  xi + c[3]*phi[3×2] @ alpha + c[3]*b - 1 >= 0
    variables   alpha[2]
                b
                xi[3] >= 0
    parameters  lam = 0.1
    """
    require_model(model)
    sections: dict[str, list[str]] = {
        title: [] for title in ("minimise", "maximise", "subject to", "variables", "parameters", "blocks")
    }
    for title, line in _lines(model):
        sections[title].append(line)
    lines = []
    for title, found in sections.items():
        shown = found if len(found) <= _MOST else [*found[:_MOST], f"… ({len(found):,} in all)"]
        lines += [f"{'' if place else title:<12}{line}" for place, line in enumerate(shown)]
    return Description("\n".join(lines))


def _lines(block: Any) -> Iterator[tuple[str, str]]:
    for component in block.component_objects(active=True, descend_into=False):
        if component.is_reference():
            continue
        if isinstance(component, VectorConstraint):
            yield "subject to", _vector_constraint(component)
        elif component.ctype is pyo.Var:
            yield "variables", _variable(component)
        elif component.ctype is pyo.Param:
            value = "" if component.is_indexed() else f" = {text(component(exception=False))}"
            yield "parameters", _name(component) + value
        elif component.ctype in (pyo.Constraint, pyo.Objective, pyo.Block):
            if active := [member for member in component.values() if member.active]:
                yield from _first_of(component, active)


def _first_of(component: Any, active: list[Any]) -> Iterator[tuple[str, str]]:
    first = active[0]
    name = f"{component.name}[{len(active)}], such as" if component.is_indexed() else component.name
    if component.ctype is pyo.Objective:
        yield "minimise" if first.is_minimizing() else "maximise", text(first.expr)
    elif component.ctype is pyo.Constraint:
        lower, body, upper = (None if part is None else text(part) for part in first.to_bounded_expression())
        yield "subject to", f"{name}:  {_relation(lower, body, upper, first.equality)}"
    else:
        if component.is_indexed():
            yield "blocks", f"{name} {first.name}"
        yield from _lines(first)


def _name(component: Any) -> str:
    shape = component.shape if isinstance(component, ArrayParam) else declared_shape(component)
    return str(component.name) + (shape_text(shape or [len(component)]) if component.is_indexed() else "")


def _vector_constraint(constraint: VectorConstraint) -> str:
    comparison, edited = constraint._comparison, len(constraint._edits()[0])
    lower, upper = (
        None if not side.parts and np.isinf(side.offset).all() else text(side)
        for side in (comparison.lower, comparison.upper)
    )
    relation = _relation(lower, text(comparison.body.flat), upper, comparison.lower is comparison.upper)
    note = f"  ({edited:,} switched off or replaced)" if edited else ""
    return f"{constraint.name}{shape_text(comparison.body.shape)}:  {relation}{note}"


def _variable(component: Any) -> str:
    members = entries(component)
    free = [member for member in members if not member.fixed]
    lower, upper = (
        None if sides <= {None} else text(sides.pop()) if len(sides) == 1 else f"c[{len(members)}]"
        for sides in ({member.lb for member in free}, {member.ub for member in free})
    )
    notes = ["integer"] * any(not member.is_continuous() for member in free)
    notes += [f"{len(members) - len(free):,} fixed"] * (len(free) < len(members))
    return _relation(lower, _name(component), upper, False) + "".join(f", {note}" for note in notes)


def _relation(lower: str | None, body: str | None, upper: str | None, equality: bool) -> str:
    if equality:
        return f"{body} == {upper}"
    if upper is None:
        return f"{body}" if lower is None else f"{body} >= {lower}"
    return f"{body} <= {upper}" if lower is None else f"{lower} <= {body} <= {upper}"
