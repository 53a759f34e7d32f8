"""Expressions as a line of mathematics, in which arrays have shapes and never entries."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pyomo.common.numeric_types import native_types
from pyomo.core.expr import NegationExpression, SumExpression

from ...problem import DataBlock, DiagonalBlock, Ones, PerRow, compact
from ...problem.operators.kronecker import KroneckerData
from .graph import Scalar, Source, is_sum
from .parts import Flat, Parameters, Part, Scalars
from .sources import Applied, Computed, Joined, Product, QuadraticForm

_LEVELS = 14  # what lies deeper is shown as "…"
_SUMMANDS = 8  # a longer sum is shown as its first two
_NODES = 200  # of one line, however its parts are shared


def text(expression: Scalar | Source | Flat) -> str:
    """A scalar expression, a source or a vector, on one line."""
    return _Printer().text(expression, _LEVELS)


def shape_text(shape: Sequence[int]) -> str:
    """A shape, as in ``X[200×5]``."""
    return f"[{'×'.join(map(str, shape))}]"


class _Printer:
    def __init__(self) -> None:
        self._nodes = 0

    def text(self, node: Any, levels: int) -> str:
        self._nodes += 1
        if not levels or self._nodes > _NODES:
            return "…"

        def inner(child: Any) -> str:
            return self.text(child, levels - 1)

        if isinstance(node, Flat):
            offset = [_numbers(node.offset)] if np.any(node.offset) or not node.parts else []
            return _sum([*_some(node.parts, lambda part: _part(part, inner(part.source))), *offset])
        return _source(node, inner) if isinstance(node, Source) else _scalar(node, inner)


def _scalar(node: Scalar, inner: Callable[[Any], str]) -> str:
    if type(node) in native_types:
        return f"{node:.6g}" if isinstance(node, float) else str(node)
    if is_sum(node):
        body, count = inner(node.source), node.source.size if node.places is None else len(node.places)
        if count < node.source.size:
            body = f"{_operand(body)}[{node.places[0] if count == 1 else '…'}]"
        if count == 1 or not isinstance(compact(node.weights), np.ndarray):
            return _times(node.weights, body if count == 1 else _call("sum", body))
        return f"sum({_times(node.weights, body)})"
    if not node.is_expression_type():
        return str(node.name if hasattr(node, "name") else node)
    if node.is_named_expression_type():
        return inner(node.args[0])
    if isinstance(node, SumExpression):
        return _sum(_some(node.args, inner))
    if isinstance(node, NegationExpression):
        return _times(-1.0, inner(node.args[0]))
    operands = _some(node.args, inner)
    if node.PRECEDENCE is not None:
        operands = [_operand(each) for each in operands]
    return re.sub("^- ", "-", node._to_string(operands, False, None)).removeprefix("--")


def _source(source: Source, inner: Callable[[Any], str]) -> str:
    if isinstance(source, Parameters):
        return str(source.param.name)
    if isinstance(source, Scalars):
        if (
            source.variables
            and source.size > 1
            and len(whole := source.items[0].parent_component()) == source.size
        ):
            return str(whole.name)
        return inner(source.items[0]) if source.size == 1 else f"[{', '.join(_some(source.items, inner))}]"
    assert isinstance(source, Computed)
    inputs = _some(source.inputs, inner)
    if isinstance(source, Joined):
        return inputs[0] if len(inputs) == 1 else f"[{', '.join(inputs)}]"
    if isinstance(source, Product):
        return "*".join(map(_operand, inputs))
    if isinstance(source, QuadraticForm):
        return f"quad_form(P{shape_text(source.matrix.data.shape)}, {inputs[0]})"
    assert isinstance(source, Applied)
    if source.atom.polynomial == (1, 0, 0):
        return f"{inputs[0] if inputs[0].isidentifier() else f'({inputs[0]})'}**2"
    groups = "" if source.atom.entrywise or source.size == 1 else f", in groups of {source.width}"
    return f"{source.atom.name}({inputs[0]}{groups})"


def _part(part: Part, source: str) -> str:
    block = part.block
    data = block.data if isinstance(block, DataBlock) else None
    data = data.factor if isinstance(data, KroneckerData) else data
    moved = not part.whole if isinstance(block, DiagonalBlock) else len(block.columns) < part.source.size
    if moved:
        source = f"{_operand(source)}[{block.columns[0] if len(block.columns) == 1 else '…'}]"
    repeats = (
        isinstance(data, Ones) and isinstance(block, DataBlock) and len(block.columns) == block.data.shape[1]
    )
    if data is not None and not repeats:
        name = part.matrices[-1].name if part.matrices else ""
        source = f"{name if name.isidentifier() else 'A'}{shape_text(data.shape)} @ {_operand(source)}"
    return _times(block.scale, source)


def _some(items: Sequence[Any], show: Callable[[Any], str]) -> list[str]:
    if len(items) <= _SUMMANDS:
        return [show(item) for item in items]
    return [show(items[0]), show(items[1]), f"… ({len(items):,} in all)"]


def _numbers(values: PerRow) -> str:
    values = np.ravel(values)
    return (
        f"{values[0]:.6g}" if (values == values[:1]).all() and len(values) else f"c{shape_text(values.shape)}"
    )


def _times(factor: PerRow, body: str) -> str:
    number = _numbers(factor)
    if number == "1":
        return body
    body = _operand(body)
    product = f"-{body}" if number == "-1" else f"{number}*{body}"
    return product[2:] if product.startswith("--") else product


def _call(name: str, body: str) -> str:
    return f"-{name}({body[1:]})" if body.startswith("-") and _operand(body) == body else f"{name}({body})"


def _sum(summands: Sequence[str]) -> str:
    return " + ".join(summands).replace("+ -", "- ")


def _operand(body: str) -> str:
    """In brackets, if it is a sum."""
    depth = 0
    for place, letter in enumerate(body):
        depth += (letter in "([") - (letter in ")]")
        if not depth and body[place : place + 3] in (" + ", " - "):
            return f"({body})"
    return body
