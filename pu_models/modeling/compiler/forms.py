"""Read a scalar Pyomo expression as a linear form in variables and entries of nodes.

One pass up the expression finds what is constant, and one pass down carries the coefficients to the leaves.
So the time is in proportion to the expression, however deep it is and however much of it is shared. What is
not linear becomes a node: an atom, a `Bilinear` or a `General`.
"""

from __future__ import annotations

from collections import Counter, defaultdict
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

from ..._pyomo import Call, operation
from ...problem import ModelError
from ..expressions.atoms import ABSOLUTE, power, squares_over
from ..expressions.conversion import expression as as_node
from ..expressions.evaluation import constant_value
from ..expressions.expansion import meant, variable_behind
from ..expressions.graph import Array, Scalar, is_entry, operands, post_order
from ..expressions.nodes import Applied, Constant, Join, Multiply, Scalars, Total

_REREADINGS = 16  # of a shared sum, after which it is read once more, as a node of its own


class Bilinear(Array):
    """The products of two inputs, entry by entry. Only the objective has them."""

    def __init__(self, left: Array, right: Array) -> None:
        super().__init__(left.shape, left, right)


class General(Array):
    """A nonlinear ``expression`` of Pyomo's that is no atom."""

    def __init__(self, expression: Scalar) -> None:
        super().__init__(())
        self.expression, self.constant, self.general = expression, False, True


@dataclass
class Form:
    """``constant + Σ factor·variable + Σ factor·node[place]``, with every Param read."""

    constant: float = 0.0
    linear: list[tuple[float, VarData]] = field(default_factory=list)
    entries: list[tuple[float, Array, int]] = field(default_factory=list)


class Reader:
    """Reads the expressions of one model, and lists the ``variables`` and the ``nodes`` that it meets.

    With ``recognise``, a power or a quotient of our entries is an atom; ``recognised`` says if one was.
    """

    def __init__(self, *, recognise: bool) -> None:
        self._free, self._fixed = _Analysis(substitute=False), _Analysis(substitute=True)
        self.variables, self.nodes = self._free.variables, self._free.nodes
        self.substituted = self._fixed.variables  # fixed variables that became numbers
        self._recognise, self.recognised = recognise, False
        self._readings, self._shared = Counter[int](), dict[int, Array]()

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
            return self._collect(analysis, expression, products)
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

    def _collect(self, analysis: _Analysis, root: Scalar, with_products: bool) -> Form:
        """The pass down the expression. A node is opened after all that refer to it."""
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
            elif facts.kind == _Kind.LINEAR:
                form.linear.append((factor, facts.node))
            else:
                form.entries.append((factor, facts.node.node, facts.node.place))

        add(1.0, analysis.of(root))
        while queue:
            facts = heappop(queue)[1]
            if facts.node is not root and (shared := self._as_shared(facts)) is not None:
                form.entries.append((waiting[facts.order], shared, 0))
                continue
            for weight, operand in facts.summands:
                add(waiting[facts.order] * weight, analysis.of(operand))
        if curved:
            self._add_curved(form, [pair for pair in curved.values() if pair[0]], analysis, with_products)
        return form

    def _as_shared(self, facts: _Facts) -> Array | None:
        """A sum that row after row refers to, as in a recurrence, is not multiplied out in each."""
        if len(facts.summands) == 1 or facts.kind == _Kind.CURVED or facts.has_fixed:
            return None
        self._readings[key := id(facts.node)] += 1
        if self._readings[key] == _REREADINGS:
            self._shared[key] = _listed([facts.node])
        return self._shared.get(key)

    def _add_curved(
        self, form: Form, curved: list[tuple[float, _Facts]], analysis: _Analysis, with_products: bool
    ) -> None:
        """All uses of one atom become one node, as do all products."""
        alike: dict[Any, list[tuple[Any, ...]]] = defaultdict(list)
        for factor, facts in curved:
            if (found := self._as_function(facts, analysis, with_products)) is None:
                form.entries.append((factor, General(facts.node), 0))
            else:
                alike[found[0]].append((factor, *found[1:], facts.node))
        for group in alike.values():
            factors, (function, *_), arguments, calls = zip(*group, strict=True)
            values = function([scalar for each in arguments for scalar in each]).replaced(calls=calls)
            if len(factors) > 1:
                factors, values = (1.0,), _weighted_sum(factors, values)
            form.entries.append((factors[0], values, 0))

    def _as_function(self, facts: _Facts, analysis: _Analysis, with_products: bool) -> Any:
        """A key that a node shares with its like, what makes their values, and its own arguments."""
        node, args = facts.node, facts.node.args
        if isinstance(node, Call | nodes.AbsExpression):
            atom = node.function.atom if isinstance(node, Call) else ABSOLUTE
            return (id(atom), len(args)), lambda items: Applied(atom, _listed(items), len(args)), args
        is_product, last = isinstance(node, nodes.ProductExpression), analysis.of(args[-1])
        p = 2 if is_product and args[0] is args[1] else None
        p = last.value if isinstance(node, nodes.PowExpression) else p
        absolute = isinstance(args[0], nodes.AbsExpression) and p is not None and p > 1
        if p is not None and (p == 2 or (self._recognise and (facts.ours or absolute))):
            self.recognised |= p != 2
            if absolute and p != 2:
                return (
                    (p, abs),
                    lambda items: power(Applied(ABSOLUTE, _listed(items)), float(p)),
                    args[0].args,
                )
            if is_entry(args[0]) and isinstance(args[0].node, Applied) and not args[0].node.shape:
                return id(node), lambda items: power(items[0].node, float(p)), args[:1]  # as in norm(v) ** 2
            # Squares of single variables are kept apart, since they only add to a diagonal.
            return (p, analysis.of(args[0]).single), lambda items: power(_listed(items), float(p)), args[:1]
        if is_product and with_products and all(analysis.of(side).kind < _Kind.CURVED for side in args):
            return "products", lambda items: Bilinear(_listed(items[::2]), _listed(items[1::2])), args
        if isinstance(node, nodes.DivisionExpression) and self._recognise and facts.ours:
            if (quotient := self._quotient(analysis, *args)) is not None:
                self.recognised = True
                return id(node), lambda _: quotient, ()
        return None

    def _quotient(self, analysis: _Analysis, above: Scalar, below: Scalar) -> Array | None:
        """A constant and some sums of squares, over an expression that is kept above zero."""
        form, divisor = self._collect(analysis, above, False), as_node(below)
        parts: list[Any] = [v.size == 1 and squares_over(v.viewed(()), divisor) for _, v, _ in form.entries]
        factors = [factor for factor, *_ in form.entries]
        if form.constant:
            factors, parts = [*factors, form.constant], [*parts, power(divisor, -1.0)]
        return _weighted_sum(factors, Join(*parts)) if parts and all(parts) and not form.linear else None


def _weighted_sum(factors: Sequence[float], values: Array) -> Array:
    return Total(Multiply(Constant(np.array(factors)), values), len(factors))


def _listed(items: Sequence[Scalar]) -> Scalars:
    return Scalars(items, (len(items),), False)


class _Kind(IntEnum):
    CONSTANT = 0
    LINEAR = 1  # in variables
    ENTRIES = 2  # linear in variables and entries of nodes
    CURVED = 3


class _Facts(NamedTuple):
    node: Scalar
    kind: _Kind
    value: Any = None  # of a constant
    summands: Sequence[tuple[float, Scalar]] = ()  # of a node that is linear in its operands
    has_fixed: bool = False
    ours: bool = False  # whether it holds an entry of a node
    single: bool = False  # whether it is a multiple of one variable, but for a constant
    order: int = 0


class _Analysis:
    """The pass up the expression. With ``substitute``, a fixed variable is a constant."""

    def __init__(self, *, substitute: bool) -> None:
        self._substitute = substitute
        self._known: dict[int, _Facts] = {}
        self.variables: list[VarData] = []
        self.nodes: list[Array] = []

    def of(self, root: Scalar) -> _Facts:
        if type(root) in native_types:
            return _Facts(root, _Kind.CONSTANT, float(root) if type(root) in native_numeric_types else root)
        if id(root) not in self._known:
            for node in post_order([root], _variable_operands, self._known):
                self._known[id(node)] = self._facts(node)
        return self._known[id(root)]

    def _facts(self, node: Scalar) -> _Facts:
        if isinstance(node, VarData):
            if node.fixed or not self._substitute:
                self.variables.append(node)
            if node.fixed and self._substitute:
                return _Facts(node, _Kind.CONSTANT, constant_value(node))
            return _Facts(node, _Kind.LINEAR, has_fixed=node.fixed, single=True)
        if not node.is_potentially_variable():
            return _Facts(node, _Kind.CONSTANT, constant_value(node))
        if not node.is_expression_type():
            raise TypeError(f"it holds a {type(node).__name__}")
        below = [self.of(operand) for operand in _variable_operands(node)]
        if is_entry(node) and not below:
            self.nodes.append(node.node)
            return _Facts(node, _Kind.ENTRIES, ours=True)
        weights = _weights(node, below)
        if weights is None and not any(each.kind for each in below):
            return _Facts(node, _Kind.CONSTANT, operation(node, [each.value for each in below]))
        has_fixed, ours = any(each.has_fixed for each in below), is_entry(node) or any(e.ours for e in below)
        if weights is None:
            if isinstance(node, nodes.PowExpression) and not below[1].kind and below[1].value == 0:
                return _Facts(node, _Kind.CONSTANT, 1.0)
            return _Facts(node, _Kind.CURVED, None, (), has_fixed, ours)
        live = [(float(weight), each) for weight, each in zip(weights, below, strict=True) if weight]
        if not (varying := [each for _, each in live if each.kind]):
            return _Facts(node, _Kind.CONSTANT, sum(weight * each.value for weight, each in live))
        kind, single = max(each.kind for each in varying), len(varying) == 1 and varying[0].single
        summands = [(weight, each.node) for weight, each in live]
        return _Facts(node, kind, None, summands, has_fixed, ours, single, len(self._known))


def _variable_operands(node: Scalar) -> Sequence[Scalar]:
    if is_entry(node):
        return () if (variable := variable_behind(node)) is None else (variable,)
    if not (below := operands(node)) or not node.is_potentially_variable():
        return ()
    if isinstance(node, nodes.Expr_ifExpression) and pyo.is_fixed(below[0]):
        return [below[1] if pyo.value(below[0]) else below[2]]  # The other branch need have no value.
    return meant(node)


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


def parameter_value(scalar: Scalar, owner: Any) -> float:
    """The present value of a number or an expression of Params."""
    if type(scalar) in native_numeric_types:
        return float(scalar)
    try:
        return constant_value(scalar)
    except (ValueError, TypeError, ArithmeticError) as error:
        raise ModelError(f"'{owner.name}' cannot evaluate {scalar} ({error}). Check its Params.") from error
