"""A model as a few lines of mathematics, in plain text or in LaTeX."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pyomo.environ as pyo

from ..._pyomo import made
from ...problem import ModelError
from ..expressions.evaluation import Evaluator
from ..expressions.graph import Array
from ..expressions.nodes import Constant
from ..expressions.printing import LatexPrinter, Printer
from .constraint import VectorConstraint
from .models import require_model
from .variables import ArrayVar, shaped

_MOST = 40  # lines of one kind; components that were added in a loop go on for ever
_TITLES = ("minimise", "maximise", "subject to", "variables", "parameters", "data", "blocks")
_RELATIONS = {"<=": r"\le", ">=": r"\ge", "==": "=", ">>": r"\succeq", "<<": r"\preceq", "=": "="}


class Description(str):
    """Text that a console shows as it is, and a notebook typeset."""

    typeset: Callable[[], str]
    __repr__ = str.__str__

    def _repr_latex_(self) -> str:
        return f"$${self.typeset()}$$"

    def __reduce__(self) -> Any:
        return str, (str(self),)


class _Line(NamedTuple):
    """Operands with relations between them, a ``label`` and ``notes``."""

    title: str
    parts: tuple[Any, ...]
    label: str = ""
    notes: tuple[str, ...] = ()


class _Declared(NamedTuple):
    name: str
    shape: tuple[int, ...]


def describe(model: Any, format: str = "text", names: Mapping[str, Any] | None = None) -> str:
    """The model as it was written, in a few lines. Arrays have names and shapes, and never show entries.

    An indexed constraint or Block is shown by its first member. A notebook shows the result typeset.

    Parameters
    ----------
    model : pyo.ConcreteModel or Block
    format : "text" or "latex"
        LaTeX is an ``aligned`` environment of ``amsmath``, to be put in math mode.
    names : dict, optional
        Symbols for your arrays, such as ``{"X": X}``. Each other array gets a letter of its own.

    Examples
    --------
    >>> import pu_models as pm
    >>> y = [1, -1, 1]
    >>> print(describe(pm.weighted_hinge([[1.0, 0], [-1, 0], [2, 1]], y, lam=0.1), names={"y": y}))
    minimise    sum(0.166666667*xi) + lam/2*sum(alpha**2)
    subject to  margin[3]:  xi >= 1 - y*(phi @ alpha + b)
    variables   alpha[2]
                b
                xi[3] >= 0
    parameters  lam = 0.1
    data        y[3]
                phi[3×2]
    """
    require_model(model)
    if format not in ("text", "latex"):
        raise ModelError(f"format is {format!r}. Pass 'text' or 'latex'.")
    if not (names is None or (isinstance(names, Mapping) and all(isinstance(n, str) and n for n in names))):
        raise ModelError("names is not a dict from symbols to arrays. Pass one such as {'X': X}.")
    sections: dict[str, list[_Line]] = {title: [] for title in _TITLES}
    for line in _lines(model):
        sections[line.title].append(line)
    taken = [component.local_name for component in model.component_objects((pyo.Var, pyo.Param))]
    for name in sorted({*taken} & {*(names or ())})[:1]:
        raise ModelError(f"names has '{name}', which is a Var or a Param of the model. Pass another symbol.")

    def typeset() -> str:
        return _latex(sections, LatexPrinter(names, taken))

    description = Description(_text(sections, Printer(names, taken)) if format == "text" else typeset())
    description.typeset = typeset
    return description


def _rows(sections: dict[str, list[_Line]], printer: Printer) -> Iterator[tuple[str, _Line]]:
    """Each line that is shown, with its title if it is the first. The data is known only by then."""
    for title, lines in sections.items():
        if title == "data":
            lines = [_Line(title, (_Declared(*pair),)) for pair in printer.arrays.items()]
        if len(lines) > _MOST:
            lines = [*lines[:_MOST], _Line(title, (), notes=(f"and {len(lines) - _MOST:,} more",))]
        yield from (("" if place else title, line) for place, line in enumerate(lines))


def _text(sections: dict[str, list[_Line]], printer: Printer) -> str:
    def shown(part: Any) -> str:
        if isinstance(part, _Declared):
            return part.name + _shape(part.shape)
        return part if isinstance(part, str) else printer.line(part)

    return "\n".join(
        f"{title:<12}{line.label and f'{line.label}:  '}"
        + ", ".join(filter(None, [" ".join(map(shown, line.parts)), *line.notes]))
        for title, line in _rows(sections, printer)
    )


def _latex(sections: dict[str, list[_Line]], printer: LatexPrinter) -> str:
    rows = []
    for title, line in _rows(sections, printer):
        notes, parts = (line.label.replace("×", ","), *line.notes), []
        remarks = [printer.literal(each).text for each in notes if each]
        for part in line.parts:
            if isinstance(part, _Declared):
                space = r" \times ".join(map(str, part.shape))
                domain = rf"{printer.symbol(part.name)} \in \mathbf{{R}}^{{{space}}}"
                remarks = [domain, *remarks] if len(line.parts) > 1 and space else remarks
                parts.append(printer.symbol(part.name) if len(line.parts) > 1 else domain)
            else:
                parts.append(_RELATIONS[part] if isinstance(part, str) else printer.line(part))
        rows.append(rf"& \text{{{title}}} && {' '.join(parts)} && {', '.join(remarks)}".removesuffix(" && "))
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _shape(shape: tuple[int, ...]) -> str:
    return f"[{'×'.join(map(str, shape))}]" if shape else ""


def _lines(block: Any) -> Iterator[_Line]:
    for component in block.component_objects(active=True, descend_into=False):
        if component.is_reference():
            continue
        if isinstance(component, VectorConstraint):
            comparison, gone = component.comparison, len(component.edits()[0])
            label = component.name + _shape((comparison.matrix or comparison.body).shape)
            notes = (f"{gone:,} switched off or replaced",) * bool(gone)
            yield _Line("subject to", comparison.written, label, notes)
        elif component.ctype is pyo.Var:
            yield _variable(component)
        elif component.ctype is pyo.Param:
            value = None if component.is_indexed() else component(exception=False)
            yield _Line("parameters", (_declared(component), *("=", value) * isinstance(value, Real)))
        elif component.ctype in (pyo.Constraint, pyo.Objective, pyo.Block):
            if active := [member for member in component.values() if member.active]:
                yield from _first_of(component, active)


def _first_of(component: Any, active: list[Any]) -> Iterator[_Line]:
    first = active[0]
    label = f"{component.name}[{len(active)}], such as" if component.is_indexed() else component.name
    if component.ctype is pyo.Objective:
        yield _Line("minimise" if first.is_minimizing() else "maximise", (first.expr,))
    elif component.ctype is pyo.Constraint:
        left, *others = (side for side in first.expr.args if side is not None)
        relation = "==" if first.equality else "<="
        yield _Line("subject to", (left, *(part for side in others for part in (relation, side))), label)
    else:
        if component.is_indexed():
            yield _Line("blocks", (), notes=(f"{label} {first.name}",))
        yield from _lines(first)


def _declared(component: Any) -> _Declared:
    flat = (len(component),) if component.is_indexed() else ()
    return _Declared(component.name, getattr(component, "shape", flat))


def _variable(component: Any) -> _Line:
    """Bounds that all entries still share are shown as they were declared, and others by their values."""
    members = list(made(component).values())
    integer = any(not member.is_continuous() for member in members if not member.fixed)
    sides: list[Any] = []
    for k, (missing, tighter) in enumerate(((-np.inf, np.maximum), (np.inf, np.minimum))):
        own = [missing if (bound := member.bounds[k]) is None else bound for member in members]
        values, shared = np.array(own, dtype=float), None
        if isinstance(component, ArrayVar):
            shared, end = component.shared_bounds[k], component.shared_domain.bounds()[k]
            integer |= len(members) < len(component) and component.shared_domain.get_interval()[2] != 0
            given = np.broadcast_to(missing if shared is None else Evaluator()(shared), len(component))
            values = tighter(given, missing if end is None else end)
            values[component.made_positions()] = own
            shared = shared if np.array_equal(values, given) else None
        if np.isinf(values).all():
            sides.append(None)
        elif isinstance(shared, Array) or hasattr(shared, "is_expression_type"):
            sides.append(shared)
        else:
            alike = (values == values[0]).all()
            sides.append(float(values[0]) if alike else Constant(shaped(component, values)))
    (lower, upper), declared, fixed = sides, _declared(component), sum(member.fixed for member in members)
    parts = [lower, "<="] * (lower is not None) + [declared] + ["<=", upper] * (upper is not None)
    notes = ["symmetric"] * getattr(component, "symmetric", False) + ["integer"] * integer
    notes += [f"{fixed:,} fixed"] * bool(fixed)
    parts = [declared, ">=", lower] if lower is not None and upper is None else parts
    return _Line("variables", tuple(parts), notes=tuple(notes))
