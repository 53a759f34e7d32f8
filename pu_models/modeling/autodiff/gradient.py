"""The gradient of expressions in all their variables and Params, by one reverse sweep over the graph."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from pyomo.core import expr as pyomo

from ..._pyomo import Call
from ...problem import Floats, ModelError, PerRow, spread
from ..expressions.evaluation import Evaluator
from ..expressions.graph import ALL, Array, dense, is_entry, post_order, summed
from ..expressions.nodes import Constant, Operator, Scalars, Stored, times
from .rules import RULES


def gradient(
    seeds: Iterable[tuple[Any, PerRow]], point: Evaluator, slopes: Mapping[int, Floats] | None = None
) -> Iterator[tuple[Any, PerRow]]:
    """Each leaf with its part of the gradient of ``Σ weights·root`` over the ``seeds``; some come twice.

    A leaf is a scalar variable or Param, or a component that keeps an array. ``slopes`` replaces the
    derivative of some atoms, by the id of their node, as a solver's multipliers do at a kink.
    """
    pieces: dict[int, list[tuple[Any, PerRow]]] = {}
    roots, slopes = list(seeds), slopes or {}
    for root, weights in roots:
        pieces.setdefault(id(root), []).append((ALL, weights))
    for node in reversed(list(post_order(root for root, _ in roots))):
        if id(node) not in pieces or isinstance(node, Constant | Operator) or not getattr(node, "size", 1):
            continue
        size = node.size if isinstance(node, Array) else 1
        if not np.any(weights := dense(*summed(pieces.pop(id(node)), size), size)):
            continue
        if isinstance(node, Scalars) and node.variables:
            yield from zip(node.items, spread(weights, size).tolist(), strict=True)
        elif isinstance(node, Stored):
            yield node.component, weights
        elif isinstance(node, Array) or node.is_expression_type():
            for operand, places, own in _backward(node, weights, point, slopes.get(id(node))):
                pieces.setdefault(id(operand), []).append((places, own))
        else:
            yield node, float(np.sum(weights))


def _backward(node: Any, weights: PerRow, point: Evaluator, slopes: Floats | None) -> Iterator[Any]:
    if isinstance(node, Scalars):
        yield from ((item, ALL, w) for item, w in zip(node.items, spread(weights, node.size), strict=True))
    elif is_entry(node):
        yield node.node, np.array([node.place]), weights
    elif not isinstance(node, Array):
        partials = _partials(node, point) if slopes is None else slopes
        yield from ((arg, ALL, weights * own) for arg, own in zip(node.args, partials, strict=True))
    elif slopes is not None:
        each = np.repeat(spread(weights, node.size), len(slopes) // node.size)
        yield node.inputs[0], ALL, times(each, slopes)
    else:
        yield from node.backward(ALL, weights, point)
        if node.has_coefficient and not isinstance(node.inputs[0], Constant | Operator):
            yield node.inputs[0], ALL, node.coefficient_gradient(spread(weights, node.size), point)


def _partials(node: Any, point: Evaluator) -> Any:
    """The derivative of a node of Pyomo's in each operand."""
    if isinstance(node, pyomo.SumExpression) or node.is_named_expression_type():
        return [1.0] * len(node.args)
    values = np.array([*map(point, node.args)], dtype=np.float64)
    with np.errstate(all="ignore"):
        if isinstance(node, pyomo.NegationExpression | pyomo.ProductExpression):
            return [-1.0] if len(values) == 1 else values[::-1]
        if isinstance(node, pyomo.DivisionExpression):
            return 1 / values[1], -values[0] / values[1] ** 2
        if isinstance(node, pyomo.PowExpression):
            base, p = values
            return times(p, base ** (p - 1)), times(base**p, np.log(base))
        if isinstance(node, Call):
            atom = node.function.atom
            return np.ravel(atom.derivative(values if atom.entrywise else values[None]))
        if isinstance(node, pyomo.Expr_ifExpression):
            return 0.0, float(values[0] != 0), float(values[0] == 0)
        if isinstance(node, pyomo.AbsExpression) or node.getname() in RULES:
            return np.sign(values) if node.getname() == "abs" else RULES[node.getname()].slope(values)
    raise ModelError(f"{node.getname()}() has no derivative. Write the expression without it.")
