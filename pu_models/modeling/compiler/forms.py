"""Split a scalar Pyomo expression into its linear part, its sums and atoms, its products, and the rest.

One pass up the graph finds what is constant, and one pass down carries the coefficients to the leaves. So
the time is in proportion to the graph, however deep it is and however much of it is shared.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from heapq import heappop, heappush
from typing import Any, NamedTuple

import numpy as np
import pyomo.environ as pyo
from pyomo.common.numeric_types import native_numeric_types, native_types
from pyomo.core import expr as nodes
from pyomo.core.base.var import VarData

from ...problem import Atom, Floats, ModelError
from ..expressions.evaluation import constant_value
from ..expressions.expansion import AtomCall
from ..expressions.graph import Scalar, is_sum, operands, post_order, require_shallow
from ..expressions.parts import Flat, Scalars
from ..expressions.reductions import ABSOLUTE, SQUARE
from ..expressions.sources import Applied
from ..expressions.sums import Sum


class Products(NamedTuple):
    """``Σ factors[i]·left[i]·right[i]``."""

    factors: Floats
    left: Scalars
    right: Scalars


@dataclass
class Form:
    """``constant + Σ linear + Σ sums + products + Σ nonlinear``, with every Param read.

    Each list holds a coefficient with what it multiplies. Only an objective has ``products``.
    """

    constant: float = 0.0
    linear: list[tuple[float, VarData]] = field(default_factory=list)
    sums: list[tuple[float, Sum]] = field(default_factory=list)
    products: Products | None = None
    nonlinear: list[tuple[float, Scalar]] = field(default_factory=list)


class Reader:
    """Reads the expressions of one model, and lists the ``variables`` and the ``sums`` that it meets."""

    def __init__(self) -> None:
        self._free, self._fixed = _Analysis(substitute=False), _Analysis(substitute=True)
        self.variables, self.sums = self._free.variables, self._free.sums
        self.substituted = self._fixed.variables  # fixed variables that became numbers

    def form(self, expression: Scalar, owner: Any, *, products: bool = False) -> Form:
        """The form of ``expression``, which belongs to the component ``owner``."""
        try:
            if type(expression) is nodes.LinearExpression:
                return self._linear(expression.args)
            if type(expression) is nodes.MonomialTermExpression or isinstance(expression, VarData):
                return self._linear([expression])
            # A fixed variable that enters linearly stays a column, and so has a reduced cost.
            root = self._free.of(expression)
            analysis = self._fixed if root.has_fixed and root.kind == _Kind.CURVED else self._free
            return _collect(analysis, expression, products)
        except ModelError:
            raise
        except (ValueError, TypeError, ArithmeticError) as error:
            raise ModelError(
                f"'{owner.name}' cannot be evaluated ({error}). Check its Params and fixed variables."
            ) from error

    def _linear(self, terms: Sequence[Scalar]) -> Form:
        form = Form()
        for term in terms:
            if type(term) is nodes.MonomialTermExpression:
                factor, variable = term.args
                form.linear.append((factor if type(factor) is float else constant_value(factor), variable))
            elif isinstance(term, VarData):
                form.linear.append((1.0, term))
            else:
                form.constant += constant_value(term)
        self.variables += [variable for _, variable in form.linear]
        return form


class _Kind(IntEnum):
    CONSTANT = 0
    LINEAR = 1  # in variables
    SUMS = 2  # linear in variables and sums
    CURVED = 3


class _Facts(NamedTuple):
    node: Scalar
    kind: _Kind
    value: Any = None  # of a constant
    summands: Sequence[tuple[float, Scalar]] = ()  # of a node that is linear in its operands
    has_fixed: bool = False
    depth: int = 0
    order: int = 0


class _Analysis:
    """The pass up the graph. With ``substitute``, a fixed variable is a constant."""

    def __init__(self, *, substitute: bool) -> None:
        self._substitute = substitute
        self._known: dict[int, _Facts] = {}
        self.variables: list[VarData] = []
        self.sums: list[Sum] = []

    def of(self, root: Scalar) -> _Facts:
        if type(root) in native_types:
            return _Facts(root, _Kind.CONSTANT, root)
        if id(root) not in self._known:
            for node in post_order([root], _variable_operands, self._known):
                self._known[id(node)] = self._facts(node)
        return self._known[id(root)]

    def _facts(self, node: Scalar) -> _Facts:
        if isinstance(node, VarData):
            if node.fixed or not self._substitute:
                self.variables.append(node)
            if node.fixed and self._substitute:
                return _Facts(node, _Kind.CONSTANT, pyo.value(node))
            return _Facts(node, _Kind.LINEAR, has_fixed=node.fixed)
        if is_sum(node) and not node.source.constant:
            self.sums.append(node)
            return _Facts(node, _Kind.SUMS, depth=node.source.depth)
        if not node.is_potentially_variable():
            return _Facts(node, _Kind.CONSTANT, constant_value(node))
        if not node.is_expression_type():
            raise TypeError(f"it holds a {type(node).__name__}")
        below = [self.of(operand) for operand in _variable_operands(node)]
        weights = _weights(node, below)
        if weights is None and not any(each.kind for each in below):
            return _Facts(node, _Kind.CONSTANT, node._apply_operation([each.value for each in below]))
        has_fixed, depth = any(each.has_fixed for each in below), max((e.depth for e in below), default=0)
        if weights is None:
            if isinstance(node, nodes.PowExpression) and not below[1].kind and below[1].value == 0:
                return _Facts(node, _Kind.CONSTANT, 1.0)
            depth += isinstance(node, nodes.AbsExpression)
            return _Facts(node, _Kind.CURVED, None, (), has_fixed, require_shallow(depth))
        live = [(float(weight), each) for weight, each in zip(weights, below, strict=True) if weight]
        if not (kind := max((each.kind for _, each in live), default=_Kind.CONSTANT)):
            return _Facts(node, kind, sum(weight * each.value for weight, each in live))
        summands = [(weight, each.node) for weight, each in live]
        return _Facts(node, kind, None, summands, has_fixed, depth, len(self._known))


def _variable_operands(node: Scalar) -> Sequence[Scalar]:
    if is_sum(node) or not (below := operands(node)) or not node.is_potentially_variable():
        return ()
    if isinstance(node, nodes.Expr_ifExpression) and pyo.is_fixed(below[0]):
        return [below[1] if pyo.value(below[0]) else below[2]]  # The other branch need have no value.
    return below


def _weights(node: Scalar, below: list[_Facts]) -> Sequence[float] | None:
    """The coefficient of each operand, if the node is linear in those that are not constant."""
    if isinstance(node, nodes.SumExpression) or node.is_named_expression_type():
        return [1.0] * len(below)
    if isinstance(node, nodes.ProductExpression):
        return (0, below[0].value) if not below[0].kind else None if below[1].kind else (below[1].value, 0)
    if isinstance(node, nodes.NegationExpression):
        return (-1.0,)
    if isinstance(node, nodes.DivisionExpression) and not below[1].kind:
        return 1 / float(below[1].value), 0
    if isinstance(node, nodes.PowExpression) and not below[1].kind and below[1].value == 1:
        return 1.0, 0
    return (1.0,) if isinstance(node, nodes.Expr_ifExpression) and len(below) == 1 else None


def _collect(analysis: _Analysis, root: Scalar, with_products: bool) -> Form:
    """The pass down the graph. A node is opened after all that refer to it."""
    form, waiting = Form(), dict[int, float]()
    queue: list[tuple[int, _Facts]] = []
    curved: dict[int, tuple[float, _Facts]] = {}

    def add(factor: float, facts: _Facts) -> None:
        if facts.summands:
            if facts.order not in waiting:
                heappush(queue, (-facts.order, facts))
            waiting[facts.order] = waiting.get(facts.order, 0.0) + factor
        elif facts.kind == _Kind.CONSTANT:
            form.constant += factor * float(facts.value)
        elif facts.kind == _Kind.CURVED:
            curved[id(facts.node)] = factor + curved.get(id(facts.node), (0.0,))[0], facts
        else:
            (form.linear if facts.kind == _Kind.LINEAR else form.sums).append((factor, facts.node))

    add(1.0, analysis.of(root))
    while queue:
        facts = heappop(queue)[1]
        for weight, operand in facts.summands:
            add(waiting[facts.order] * weight, analysis.of(operand))
    if curved:
        _sort_curved(form, [pair for pair in curved.values() if pair[0]], analysis, with_products)
    return form


def _sort_curved(
    form: Form, curved: list[tuple[float, _Facts]], analysis: _Analysis, with_products: bool
) -> None:
    """Put each node among the products, the atoms or the rest. The uses of one atom become one sum."""
    products, calls = [], defaultdict(list)
    for factor, facts in curved:
        node = facts.node
        atom, arguments = _as_atom(node, analysis)
        sides = (
            arguments * 2
            if atom is SQUARE
            else node.args
            if isinstance(node, nodes.ProductExpression)
            else ()
        )
        plain = _Kind.LINEAR if atom is SQUARE else _Kind.SUMS
        if with_products and sides and all(analysis.of(side).kind <= plain for side in sides):
            products.append((factor, *sides))
        elif atom is not None:
            calls[id(atom), len(arguments)].append((factor, atom, arguments))
        else:
            form.nonlinear.append((factor, node))
    if products:
        factors, left, right = zip(*products, strict=True)
        form.products = Products(np.array(factors), Scalars.unread(left), Scalars.unread(right))
    for (_, width), alike in calls.items():
        items = Scalars.unread([argument for *_, arguments in alike for argument in arguments])
        weights = np.array([factor for factor, *_ in alike])
        form.sums.append((1.0, Sum(Applied(alike[0][1], Flat.of(items), width), weights)))


def _as_atom(node: Scalar, analysis: _Analysis) -> tuple[Atom | None, tuple[Scalar, ...]]:
    """The atom that a node of Pyomo's is, with its arguments."""
    if isinstance(node, AtomCall):
        return node.atom, node.args
    if isinstance(node, nodes.AbsExpression):
        return ABSOLUTE, tuple(node.args)
    square = isinstance(node, nodes.PowExpression) and analysis.of(node.args[1]).value == 2
    if square or (isinstance(node, nodes.ProductExpression) and node.args[0] is node.args[1]):
        return SQUARE, (node.args[0],)
    return None, ()


def parameter_value(scalar: Scalar, owner: Any) -> float:
    """The present value of a number or an expression of Params."""
    if type(scalar) in native_numeric_types:
        return float(scalar)
    try:
        return constant_value(scalar)
    except (ValueError, TypeError, ArithmeticError) as error:
        raise ModelError(f"'{owner.name}' cannot evaluate {scalar} ({error}). Check its Params.") from error
