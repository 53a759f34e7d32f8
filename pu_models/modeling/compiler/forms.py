"""Split a scalar Pyomo expression into its linear, quadratic, vector and nonlinear parts."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import pyomo.environ as pyo
from pyomo.common.numeric_types import native_numeric_types, native_types
from pyomo.core.base.var import VarData
from pyomo.core.expr.numeric_expr import LinearExpression, MonomialTermExpression
from pyomo.core.expr.visitor import ExpressionReplacementVisitor
from pyomo.repn import generate_standard_repn

from ...problem import ModelError
from ..expressions.parts import Scalar
from ..expressions.terms import LossSum, VectorSum, quad_form, sum_squares


@dataclass
class Form:
    """``constant + Σ linear + Σ pairs + Σ sums + nonlinear``, with every Param read.

    Each list holds a coefficient with its factors. In ``nonlinear`` and ``whole`` (the entire expression)
    a proxy variable stands for each vector sum; ``proxies`` leads from the proxy's id back to the sum.
    """

    constant: float = 0.0
    linear: list[tuple[float, VarData]] = field(default_factory=list)
    pairs: list[tuple[float, VarData, VarData]] = field(default_factory=list)
    sums: list[tuple[float, VectorSum]] = field(default_factory=list)
    nonlinear: Scalar = None
    whole: Scalar = None
    proxies: dict[int, VectorSum] = field(default_factory=dict)
    variables: list[VarData] = field(default_factory=list)
    substituted: list[VarData] = field(default_factory=list)  # fixed variables that became numbers

    @property
    def affine(self) -> bool:
        """Whether the expression is affine in the variables."""
        return not self.pairs and self.nonlinear is None and all(_is_linear(s) for _, s in self.sums)


def read_form(expression: Scalar, owner: Any) -> Form:
    """The form of ``expression``, which belongs to the component ``owner``."""
    try:
        if type(expression) is LinearExpression:
            return _read_linear(expression)
        return _read_general(expression)
    except ModelError:
        raise
    except (ValueError, TypeError, ArithmeticError) as error:
        raise ModelError(
            f"'{owner.name}' cannot be evaluated ({error}). Check its Params and fixed variables."
        ) from error


def _read_linear(expression: LinearExpression) -> Form:
    form = Form()
    for term in expression.args:
        if type(term) is MonomialTermExpression:
            factor, variable = term.args
            form.linear.append((factor if type(factor) is float else float(pyo.value(factor)), variable))
        elif isinstance(term, VarData):
            form.linear.append((1.0, term))
        else:
            form.constant += float(pyo.value(term))
    form.variables = [variable for _, variable in form.linear]
    return form


def _read_general(expression: Scalar) -> Form:
    swap = _Swap(free_fixed=False)
    whole = swap.walk_expression(expression)
    fixed = [variable for variable in swap.variables if variable.fixed]
    if fixed:
        # A fixed variable that enters linearly stays a column, and so has a reduced cost.
        freed = _Swap(free_fixed=True)
        repn = generate_standard_repn(freed.walk_expression(expression), quadratic=False)
        if repn.is_linear():
            return _collect(repn, freed, whole, swap, [])
    return _collect(generate_standard_repn(whole), swap, whole, swap, fixed)


def _collect(repn: Any, origin: _Swap, whole: Scalar, swap: _Swap, substituted: list[VarData]) -> Form:
    form = Form(float(repn.constant), nonlinear=repn.nonlinear_expr, whole=whole, substituted=substituted)
    form.proxies, form.variables = swap.originals, swap.variables
    for factor, leaf in zip(repn.linear_coefs, repn.linear_vars, strict=True):
        original = origin.originals.get(id(leaf), leaf)
        (form.sums if isinstance(original, VectorSum) else form.linear).append((float(factor), original))
    for factor, leaves in zip(repn.quadratic_coefs, repn.quadratic_vars, strict=True):
        left, right = (origin.originals.get(id(leaf), leaf) for leaf in leaves)
        if isinstance(left, VarData) and isinstance(right, VarData):
            form.pairs.append((float(factor), left, right))
        elif _is_linear(left) and _is_linear(right):
            product = sum_squares([left]) if left is right else quad_form([[0, 1], [0, 0]], [left, right])
            form.sums.append((float(factor), product))
        else:
            form.nonlinear = factor * leaves[0] * leaves[1] + (
                0 if form.nonlinear is None else form.nonlinear
            )
    return form


def _is_linear(leaf: Scalar) -> bool:
    return isinstance(leaf, VarData) or (isinstance(leaf, LossSum) and leaf.linear)


class _Swap(ExpressionReplacementVisitor):
    """Copies an expression with a proxy variable for each vector sum, and notes its variables."""

    def __init__(self, *, free_fixed: bool) -> None:
        super().__init__()
        self._free_fixed = free_fixed
        self.originals: dict[int, Any] = {}
        self.variables: list[VarData] = []

    def beforeChild(self, node: Scalar, child: Scalar, index: int) -> tuple[bool, Any]:
        if type(child) in native_types:
            return False, child
        if isinstance(child, VarData):
            self.variables.append(child)
            return False, self._proxy(child) if child.fixed and self._free_fixed else child
        if isinstance(child, VectorSum) and not child.overwritten:
            return False, self._proxy(child)
        if not hasattr(child, "is_expression_type"):
            raise TypeError(f"it holds a {type(child).__name__}")
        return child.is_expression_type(), child

    def _proxy(self, original: Any) -> VarData:
        if id(original) not in self.substitute:
            proxy = self.substitute[id(original)] = pyo.Var(name=str(original))
            proxy.construct()
            self.originals[id(proxy)] = original
        return self.substitute[id(original)]


def parameter_value(scalar: Scalar, owner: Any) -> float:
    """The present value of a number or an expression of Params."""
    if type(scalar) in native_numeric_types:
        return float(scalar)
    if not pyo.is_fixed(scalar):
        raise ModelError(
            f"'{owner.name}' multiplies a vector by {scalar}, which is no longer fixed. "
            "Fix it, or use a Param."
        )
    try:
        return float(pyo.value(scalar))
    except (ValueError, TypeError, ArithmeticError) as error:
        raise ModelError(f"'{owner.name}' cannot evaluate {scalar} ({error}). Check its Params.") from error
