"""Read a Pyomo expression once, into a tape that no longer refers to the model."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any, TypeAlias

from pyomo.core import expr as pyomo_expr
from pyomo.core.expr.numeric_expr import MaxExpression, MinExpression
from pyomo.core.expr.numvalue import value

from ..._pyomo import Call, operation
from ...problem import Function, ModelError, Problem
from ..expressions.evaluation import constant_value
from ..expressions.expansion import meant
from ..expressions.graph import is_entry, post_order
from .function import TapeFunction
from .rules import RULES, atom_rule
from .tape import Node, Tape

Resolve: TypeAlias = Callable[[Any], Any]
_Operand: TypeAlias = int | float  # a node's index, or a constant


def compile_function(name: str, expression: Any, resolve: Resolve) -> Function:
    """Compile a smooth expression. Mutable Params are read now.

    Parameters
    ----------
    name : str
        The component that the expression belongs to.
    expression
        A Pyomo expression.
    resolve : callable
        Maps a variable to its column (an int) or its fixed value (a float). Maps an entry to a problem
        without rows whose objective it is, or to an expression that is read in its place.
    """
    reader = _Reader(name, resolve)
    result = reader.read(expression)
    reader.nodes.append(_sum_node([result], [1.0]))
    variables = sorted(reader.variables)
    inputs = [reader.variables[column] for column in variables] + list(reader.terms)
    tape, written = Tape.record(reader.nodes, inputs), partial(_in_variables, expression, resolve)
    return TapeFunction(name, tape, variables, list(reader.terms.values()), written)


def _in_variables(expression: Any, resolve: Resolve, x: Sequence[Any]) -> Any:
    """The expression with ``x[j]`` for the variable of column ``j``, and numbers for what is fixed."""
    images = {id(entry): value(entry) for entry in pyomo_expr.identify_mutable_parameters(expression)}
    for variable in pyomo_expr.identify_variables(expression):
        images[id(variable)] = variable.value if variable.fixed else x[resolve(variable)]
    return pyomo_expr.replace_expressions(expression, images, remove_named_expressions=True)


class _Reader:
    """Folds constants, and reads a subexpression that occurs in several places once."""

    def __init__(self, name: str, resolve: Resolve) -> None:
        self.name, self.resolve = name, resolve
        self.nodes: list[Node] = []
        self.variables: dict[int, int] = {}  # column → node
        self.terms: dict[int, Problem] = {}  # node → term
        self._known: dict[int, _Operand] = {}
        self._meanings: dict[int, Any] = {}  # of the variables and entries
        self._below: dict[int, Sequence[Any]] = {}

    def read(self, root: Any) -> _Operand:
        for node in post_order([root], self._operands):
            if below := self._below[id(node)]:
                self._known[id(node)] = self._operation(node, [*map(self._read, below)])
            elif id(node) in self._meanings:
                self._known[id(node)] = self._leaf(self._meanings[id(node)])
        return self._read(root)

    def _read(self, node: Any) -> _Operand:
        return self._known[id(node)] if id(node) in self._known else self._constant(constant_value, node)

    def _operands(self, node: Any) -> Sequence[Any]:
        below: Sequence[Any] = ()
        if node.is_potentially_variable():
            if node.is_expression_type() and not is_entry(node):
                below = meant(node)
            else:
                self._meanings[id(node)] = meaning = self.resolve(node)
                below = (meaning,) if is_entry(node) and not isinstance(meaning, Problem) else ()
        return self._below.setdefault(id(node), below)

    def _leaf(self, meaning: int | float | Problem) -> _Operand:
        if isinstance(meaning, Problem):
            self.terms[index := self._add(Node("input"))] = meaning
            return index
        if not isinstance(meaning, Integral):
            return self._constant(float, meaning)
        if int(meaning) not in self.variables:
            self.variables[int(meaning)] = self._add(Node("input"))
        return self.variables[int(meaning)]

    def _operation(self, node: Any, operands: list[_Operand]) -> _Operand:
        if node.is_named_expression_type():
            return operands[0]
        if all(isinstance(operand, float) for operand in operands):
            return self._constant(operation, node, operands)
        if isinstance(node, pyomo_expr.SumExpression):
            return self._add(_sum_node(operands, [1.0] * len(operands)))
        if isinstance(node, pyomo_expr.NegationExpression):
            return self._product(-1.0, operands[0])
        if isinstance(node, pyomo_expr.ProductExpression):
            return self._product(*operands)
        if isinstance(node, pyomo_expr.DivisionExpression):
            return self._product(operands[0], self._power(operands[1], -1.0))
        if isinstance(node, pyomo_expr.PowExpression):
            return self._power(*operands)
        if isinstance(node, pyomo_expr.UnaryFunctionExpression) and node.getname() in RULES:
            return self._apply(node.getname(), operands[0])
        if isinstance(node, Call) and node.function.atom.smooth and node.function.atom.entrywise:
            atom = node.function.atom
            return self._add(Node(f"atom {id(atom)}", (int(operands[0]),), rule=atom_rule(atom)))
        if isinstance(node, pyomo_expr.Expr_ifExpression) and isinstance(operands[0], float):
            return operands[1 if operands[0] else 2]
        raise self._not_smooth(*_describe(node))

    def _product(self, left: _Operand, right: _Operand) -> _Operand:
        if isinstance(right, float):
            left, right = right, left
        if isinstance(left, float):
            return self._add(_sum_node([right], [left])) if left else 0.0
        return self._add(Node("product", (left, int(right))))

    def _power(self, base: _Operand, exponent: _Operand) -> _Operand:
        if not isinstance(exponent, float):
            return self._apply("exp", self._product(exponent, self._apply("log", base)))
        if isinstance(base, float):
            return self._constant(math.pow, base, exponent)
        if exponent in (0, 1):
            return base if exponent else 1.0
        return self._add(Node("power", (base,), number=exponent))

    def _apply(self, function: str, argument: _Operand) -> _Operand:
        if isinstance(argument, float):
            return self._constant(getattr(math, function), argument)
        return self._add(Node(function, (argument,)))

    def _add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _constant(self, function: Callable[..., Any], *arguments: Any) -> float:
        try:
            number = float(function(*arguments))
        except (ArithmeticError, TypeError, ValueError) as error:
            raise self._undefined(str(error).splitlines()[0]) from error
        if not math.isfinite(number):
            raise self._undefined(f"it is {number}")
        return number

    def _undefined(self, reason: str) -> ModelError:
        return ModelError(
            f"'{self.name}' has a constant part without a finite value ({reason}). Check its Params and "
            "fixed variables, and that a number raised to a variable power is positive."
        )

    def _not_smooth(self, what: str, remedy: str) -> ModelError:
        return ModelError(
            f"'{self.name}' has {what} in a nonlinear expression, which must be smooth. {remedy}."
        )


def _sum_node(operands: Sequence[_Operand], coefficients: Sequence[float]) -> Node:
    pairs = list(zip(operands, coefficients, strict=True))
    varying = [(operand, factor) for operand, factor in pairs if not isinstance(operand, float)]
    constant = sum(operand * factor for operand, factor in pairs if isinstance(operand, float))
    return Node("sum", [child for child, _ in varying], [factor for _, factor in varying], float(constant))


_BY_THE_RULES = "Write the expression with the atoms (pm.exp, pm.log), or put a variable t >= it in its place"


def _describe(node: Any) -> tuple[str, str]:
    """What an operation without derivatives is called, and what to write in its place."""
    if isinstance(node, pyomo_expr.AbsExpression | Call):
        return f"{node.function.atom.name if isinstance(node, Call) else 'abs'}()", _BY_THE_RULES
    if isinstance(node, MaxExpression | MinExpression):
        return f"{node.getname()}()", "Use pm.maximum or pm.minimum"
    if isinstance(node, pyomo_expr.ExternalFunctionExpression):
        return f"the external function '{node.getname()}'", "Write it with Pyomo's own functions"
    if isinstance(node, pyomo_expr.UnaryFunctionExpression):
        return f"{node.getname()}()", "Use a smooth approximation, or a solver for integer programs"
    choice = isinstance(node, pyomo_expr.Expr_ifExpression | pyomo_expr.RelationalExpression)
    what = "Expr_if or a comparison" if choice else type(node).__name__
    return what, "Solve each case as a model of its own, or use a smooth approximation"
