"""Read a Pyomo expression once, into a tape that no longer refers to the model."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any, TypeAlias

from pyomo.core import expr as pyomo_expr
from pyomo.core.expr.numeric_expr import MaxExpression, MinExpression
from pyomo.core.expr.numvalue import native_types, value
from pyomo.core.expr.visitor import StreamBasedExpressionVisitor

from ..._pyomo import Call, operation
from ...problem import Function, ModelError, Problem
from ..expressions.evaluation import constant_value
from ..expressions.expansion import meant
from ..expressions.graph import is_entry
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
    result = reader.walk_expression(expression)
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


class _Reader(StreamBasedExpressionVisitor):
    """Folds constants, and reads a subexpression that occurs in several places once."""

    def __init__(self, name: str, resolve: Resolve) -> None:
        super().__init__()
        self.name, self.resolve = name, resolve
        self.nodes: list[Node] = []
        self.variables: dict[int, int] = {}  # column → node
        self.terms: dict[int, Problem] = {}  # node → term
        self._seen: dict[int, tuple[Any, _Operand]] = {}  # holds each object, so that its id is not reused
        self._stand_ins: dict[int, Any] = {}

    def initializeWalker(self, expression: Any) -> tuple[bool, _Operand | None]:
        return self.beforeChild(None, expression, 0)

    def beforeChild(self, parent: Any, child: Any, index: int) -> tuple[bool, _Operand | None]:
        if id(child) in self._seen:
            return False, self._seen[id(child)][1]
        if type(child) in native_types or not child.is_potentially_variable():
            return False, self._constant(constant_value, child)
        if child.is_expression_type() and not is_entry(child):
            return True, None
        meaning = self.resolve(child)
        if is_entry(child) and not isinstance(meaning, Problem):
            self._stand_ins[id(child)] = meaning
            return True, None
        self._seen[id(child)] = (child, leaf := self._leaf(meaning))
        return False, leaf

    def enterNode(self, node: Any) -> tuple[Any, list[_Operand]]:
        return (self._stand_ins.pop(id(node)),) if id(node) in self._stand_ins else meant(node), []

    def exitNode(self, node: Any, operands: list[_Operand]) -> _Operand:
        self._seen[id(node)] = (node, result := self._operation(node, operands))
        return result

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
            return self._add(
                Node(
                    f"atom {id(node.function.atom)}", (int(operands[0]),), rule=atom_rule(node.function.atom)
                )
            )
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
