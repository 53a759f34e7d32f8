"""Entries of nodes as Pyomo expressions, which are written out for stock solvers and file writers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp
from pyomo.core.base.expression import ExpressionData
from pyomo.core.expr.numeric_expr import LinearExpression, MonomialTermExpression

from ..._pyomo import Call
from ...problem import Atom, Floats, Indices, ModelError, PerRow, spread
from ...problem.arrays import RowChoice, pick
from ...problem.atoms.atom import Kink
from .dispatch import Methods, method
from .evaluation import current_value
from .graph import ALL, Array, EntryData, Scalar, Sweep, listed, operands, post_order
from .nodes import Applied, Constant, Multiply, Operator, QuadraticForm, Scalars, Stored, Take, atom_values
from .referenced import Referenced

_WRITTEN_HEIGHT = 8  # A formula may repeat its argument, so each level multiplies the work of Pyomo.


class Entry(Methods, EntryData):
    """The scalar that users get. Our compiler reads its node; other tools get its expansion."""

    __slots__ = ()

    def __init__(self, node: Array, place: int = 0) -> None:
        self.node, self.place = node, place
        if node.constant:
            self.__class__ = ConstantEntry

    def expansion(self) -> Scalar:
        if self.node.size == 1:  # A check costs a pass over the data, so it is not made for each entry.
            require_unchanged(self.node)
        return written(self.node, self.place)

    def __call__(self, exception: Any = True) -> Any:
        return current_value(self if self.node.size == 1 else self.args[0], exception)

    # NumPy looks for these on each entry of an array of objects.
    exp, log, sqrt, log1p, expm1 = map(method, (np.exp, np.log, np.sqrt, np.log1p, np.expm1))

    def getname(self, *args: Any, **kwargs: Any) -> str:
        return self.node.spelling.operator if self.node.spelling and not self.node.shape else "entry"

    def __str__(self) -> str:
        return str(self.args[0]) if self.node.shape else f"<{self.getname()} of expressions>"


class ConstantEntry(Entry):
    """One of Params alone, which may be a bound or the side of a row. Pyomo tells that by the class."""

    __slots__ = ()

    def is_potentially_variable(self) -> bool:
        return False


def entry(v: Array, place: int = 0) -> Scalar:
    """One entry of a node: a number, or a Pyomo expression."""
    if isinstance(v, Constant):
        return float(spread(v.values, v.size)[place])
    return v.items[place] if isinstance(v, Scalars) and not v.variables else Entry(v, place)


def variable_behind(scalar: EntryData) -> Scalar | None:
    """The variable that an entry is, if it is no more than that."""
    v, place = scalar.node, scalar.place
    if isinstance(v, Take):
        place, v = int(v.source(np.array([place]))[0]), v.inputs[0]
    if isinstance(v, Stored) and not v.constant:
        return v.component.at(place)
    return v.items[place] if isinstance(v, Scalars) and v.variables else None


def require_unchanged(v: Array) -> None:
    """Raise if a user's matrix under a node has changed since the model was built."""
    for node in post_order([v], lambda node: node.inputs):
        if isinstance(node, Referenced):
            node.require_unchanged()


@dataclass
class Expansion:
    """``constant + Σ factor·variable + Σ others``. With ``calls``, no entrywise atom becomes its formula."""

    calls: bool = False
    constant: float = 0.0
    linear: list[tuple[float, Scalar]] = field(default_factory=list)
    others: list[Scalar] = field(default_factory=list)

    def expression(self) -> Scalar:
        """The sum."""
        monomials = [MonomialTermExpression(pair) for pair in self.linear]
        return pyo.quicksum([LinearExpression(monomials)] * bool(monomials) + self.others) + self.constant

    def add(self, v: Array, places: RowChoice, weights: PerRow) -> Expansion:
        """Add ``Σ weights·v[places]``. The weights go down through all that is linear in numbers."""
        sweep = Sweep((v, places, weights))
        for node, places, weights in sweep:
            if isinstance(node, Stored | Scalars | Constant | Applied | QuadraticForm) or (
                node.has_coefficient and not isinstance(node.inputs[0], Constant | Operator)
            ):
                every = listed(places, node.size)
                used = np.flatnonzero(weights := spread(weights, len(every)))
                self._add_entries(node, every[used], weights[used])
            else:
                sweep.extend(node.backward(places, weights, lambda coefficient: coefficient.forward()))
        return self

    def _add_entries(self, node: Array, places: Indices, weights: Floats) -> None:
        pairs = zip(weights.tolist(), places.tolist(), strict=True)
        if isinstance(node, Constant):
            self.constant += float(np.sum(weights * pick(node.values, places)))
        elif isinstance(node, Stored) and not node.constant:
            self.linear += [(weight, node.component.at(place)) for weight, place in pairs]
        elif isinstance(node, Scalars) and node.variables:
            self.linear += [(weight, node.items[place]) for weight, place in pairs]
        elif isinstance(node, Applied) and (polynomial := node.atom.polynomial) and len(places) > 1:
            (a, b, c), (v,) = polynomial, node.inputs
            self.others += [_squares(v, places, a * weights), c * float(weights.sum())]
            self.add(v, places, b * weights)
        else:
            self.others += [weight * self._entry(node, place) for weight, place in pairs]

    def _entry(self, node: Array, place: int) -> Scalar:
        if isinstance(node, Stored | Scalars):
            return node.component.at(place) if isinstance(node, Stored) else node.items[place]
        if isinstance(node, Applied):
            atom, first = node.atom.take(slice(place, place + 1)), place * node.width
            group = [_operand(node.inputs[0], each) for each in range(first, first + node.width)]
            opaque = atom.entrywise and (self.calls or node.height > _WRITTEN_HEIGHT)
            return Call(group, AtomFunction(atom)) if opaque else written_atom(atom, group)
        matrix, v = node.inputs
        if isinstance(node, Multiply):
            return _operand(matrix, place % matrix.size) * _operand(v, place)
        if isinstance(node, QuadraticForm):
            z = [_operand(v, each) for each in range(v.size)]
            return pyo.quicksum(p * z[i] ** 2 if i == j else p * z[i] * z[j] for i, j, p in _triples(matrix))
        width, copies = matrix.shape[1], v.size // matrix.shape[1]
        row, column = divmod(place, copies)
        left = (_operand(matrix, row * width + j) for j in range(width))
        return pyo.quicksum(a * _operand(v, j * copies + column) for j, a in enumerate(left))


def written(v: Array, place: int) -> Scalar:
    """One entry in Pyomo's own nodes."""
    return Expansion().add(v, ALL if v.size == 1 else np.array([place]), 1.0).expression()


def _operand(v: Array, place: int) -> Scalar:
    """An entry that is written out at once where that cannot recurse far."""
    return written(v, place) if v.depth <= 2 * _WRITTEN_HEIGHT and not v.height else entry(v, place)


def _triples(matrix: Array) -> Any:
    if not isinstance(matrix, Operator):
        return [(*divmod(k, matrix.shape[1]), _operand(matrix, k)) for k in range(matrix.size)]
    array = sp.coo_array(matrix.data.to_sparse())
    return zip(array.row.tolist(), array.col.tolist(), array.data.tolist(), strict=True)


def _squares(v: Array, places: Indices, weights: Floats) -> Scalar:
    """``Σ weights·v[places]²``. A tall dense vector is first shortened to its QR factor."""
    rows = [Expansion().add(v, places[k : k + 1], 1.0) for k in range(len(places))]
    variables = {id(variable): variable for row in rows for _, variable in row.linear}
    full = 2 * sum(len(row.linear) for row in rows) > len(rows) * len(variables)
    if len(rows) > len(variables) + 1 and full and (weights > 0).all() and not any(r.others for r in rows):
        column_of = {key: j for j, key in enumerate(variables)}
        array = np.zeros((len(rows), len(variables) + 1))
        for numbers, row in zip(array, rows, strict=True):
            np.add.at(numbers, [column_of[id(x)] for _, x in row.linear], [a for a, _ in row.linear])
            numbers[-1] = row.constant
        factor = np.asarray(np.linalg.qr(array * np.sqrt(weights)[:, None], mode="r")).tolist()
        pairs = ([(a, x) for a, x in zip(row, variables.values(), strict=False) if a] for row in factor)
        rows = [Expansion(False, row[-1], linear) for row, linear in zip(factor, pairs, strict=True)]
        weights = np.ones(len(rows))
    return pyo.quicksum(w * row.expression() ** 2 for w, row in zip(weights.tolist(), rows, strict=True))


@dataclass(frozen=True)
class AtomFunction:
    """An atom as the function of a `Call`."""

    atom: Atom

    @property
    def name(self) -> str:
        """That of the atom."""
        return self.atom.name

    def __call__(self, *arguments: float) -> float:
        return float(atom_values(self.atom, np.array(arguments, dtype=np.float64), len(arguments))[0])

    def refuse(self) -> NoReturn:
        """What a writer gets."""
        raise ModelError(
            f"'{self.name}' has no Pyomo expression here, which Pyomo's own solvers and writers need. "
            "Use pm.solve, or pass them pm.reformulate(model). A SmoothLoss also needs its expression=..., "
            "and a smooth atom of your own its formula()."
        )


def remembered(formulas: Any, formula: Scalar, call: Call) -> Scalar:
    """A new entry of a stock Expression, which is ``formula`` to Pyomo and ``call`` to `meant`."""
    calls = vars(formulas).setdefault("calls", [])
    formulas[len(calls)] = formula
    calls.append((formula, call))
    return formulas[len(calls) - 1]


def meant(node: Scalar) -> Sequence[Scalar]:
    """The operands of a node of Pyomo's, with the atom in place of a formula that is `remembered`."""
    if isinstance(node, ExpressionData) and (calls := getattr(node.parent_component(), "calls", None)):
        formula, call = calls[node.index()]
        if node.expr is formula:
            return (call,)
    return operands(node)


def written_atom(atom: Atom, group: list[Scalar]) -> Scalar:
    """The atom of one entry or one group."""
    z = group[0] if atom.entrywise else group
    if (polynomial := atom.polynomial) is not None:
        return polynomial[0] * z**2 + polynomial[1] * z + polynomial[2]  # type: ignore[operator]
    if atom.kinks:
        kinks = [Kink(*(np.asarray(value).item() for value in kink)) for kink in atom.kinks]
        constant = float(atom.value(np.zeros(1))[0]) - sum(_kink(kink, 0.0) for kink in kinks)
        return sum(_kink(kink, z) for kink in kinks) + constant
    formula = atom.formula(z, pyo)
    return Call(group, AtomFunction(atom)) if formula is None else formula


def _kink(kink: Kink, z: Scalar) -> Scalar:
    r = z - kink.position
    if not kink.softness:
        return (kink.high + kink.low) / 2 * r + (kink.high - kink.low) / 2 * abs(r)
    slope = free = r / kink.softness
    for sign, limit in ((1, kink.high), (-1, kink.low)):
        if np.isfinite(limit):
            slope = slope - (free - limit + sign * abs(free - limit)) / 2
    return slope * r - kink.softness / 2 * slope**2
