"""Expressions as they were written, in plain text or in LaTeX. Arrays have names, and no entries."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from pyomo.core import expr as pyomo

from ..._pyomo import Call
from ...problem.inputs import is_dask
from .graph import Array, Spelling, is_entry
from .nodes import Add, Applied, Constant, Multiply, Operator, Product, QuadraticForm, Scalars, Stored, Total
from .referenced import Referenced

_LEVELS = 40  # what lies deeper is shown as "…"
_ITEMS = 16  # a longer sum or list is shown by its ends
_NODES = 300  # of one line, however its parts are shared
_SHORT = 4  # indices, up to which a list of them is written out

_GREEK = re.compile(
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|phi|chi"
    "|psi|omega|Gamma|Delta|Theta|Lambda|Xi|Pi|Sigma|Phi|Psi|Omega"
)
_OF_PYOMO = {pyomo.ProductExpression: "*", pyomo.DivisionExpression: "/", pyomo.PowExpression: "**"}
_OF_PYOMO |= {pyomo.SumExpression: "+", pyomo.NegationExpression: "neg"}
_INNER = {Add: "+", Multiply: "*", Product: "@", Total: "sum", QuadraticForm: "quad_form"}


class Binding(IntEnum):
    """How tightly a piece of text holds together."""

    SUM = 0
    NEGATIVE = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class Shown(NamedTuple):
    """A piece of text."""

    text: str
    binding: Binding = Binding.ATOM


def text(expression: Any) -> str:
    """A node or a Pyomo expression, on one line."""
    return Printer().line(expression)


def spelling(node: Any) -> Spelling:
    """The operation at the top of an expression. The operator "" shows its operand as it is."""
    if is_entry(node):
        index = np.unravel_index(node.place, node.node.shape)
        return Spelling("index" if index else "", (node.node, *map(int, index)), {})
    if not isinstance(node, Array):
        name = next((name for kind, name in _OF_PYOMO.items() if isinstance(node, kind)), None)
        name = name or (node.function.name if isinstance(node, Call) else node.getname())
        return Spelling("" if node.is_named_expression_type() else name, tuple(node.args), {})
    if node.spelling is not None:
        return node.spelling
    if isinstance(node, Stored | Scalars):
        items = (node.component,) if isinstance(node, Stored) else tuple(node.items)
        return Spelling("" if len(items) == 1 else "list", items, {})
    if isinstance(node, Applied):
        square = node.atom.polynomial == (1, 0, 0)
        return Spelling("**", (*node.inputs, 2), {}) if square else Spelling(node.atom.name, node.inputs, {})
    return Spelling(_INNER.get(type(node), "" if len(node.inputs) == 1 else "list"), node.inputs, {})


def _is_view(node: Any) -> bool:
    written = node.spelling if isinstance(node, Array) else None
    plain = written and not written.keywords and not any(isinstance(each, str) for each in written.operands)
    return bool(written and plain and written.operator in ("ravel", "reshape"))


class Printer:
    """Gives plain text. ``names`` maps symbols to the user's arrays, and ``taken`` are symbols in use.

    ``arrays`` lists each array that it has met, by its symbol.
    """

    dots = "…"

    def __init__(self, names: Mapping[str, Any] | None = None, taken: Sequence[str] = ()) -> None:
        self._known = [(name, _numbers(values)) for name, values in (names or {}).items()]
        self._taken, self._nodes = {*taken, *(names or ())}, 0
        self.arrays: dict[str, tuple[int, ...]] = {}

    def line(self, expression: Any) -> str:
        """An expression on one line."""
        self._nodes = 0
        return self._show(expression, _LEVELS).text

    def _show(self, node: Any, levels: int) -> Shown:
        self._nodes += 1
        if not levels or self._nodes > _NODES:
            return Shown(self.dots)
        if isinstance(node, list | tuple):
            return self.listed(self._some(node, levels))
        if isinstance(node, Constant | Operator | np.ndarray) and getattr(node, "spelling", None) is None:
            return self._data(node)
        if not (isinstance(node, Array) or hasattr(node, "is_expression_type")):
            return self.literal(node)
        if not isinstance(node, Array) and not node.is_expression_type():
            return Shown(self.component(node)) if node.is_component_type() else self.literal(node())
        operator, operands, keywords = spelling(node)
        if operator in ("", "component"):
            return Shown(self.component(operands[0])) if operator else self._show(operands[0], levels - 1)
        while _is_view(node) and _is_view(operands[0]):  # Only the last of several shapes counts.
            if (operands := (spelling(operands[0]).operands[0], *operands[1:]))[0].shape == node.shape:
                return self._show(operands[0], levels - 1)
        if operator in ("+", "-"):
            return self._sum(node, levels)
        if operator == "index":
            return self.index(self._show(operands[0], levels - 1), [self._key(key) for key in operands[1:]])
        shown = self._some(operands, levels)
        if operator == "list":
            return self.listed(shown)
        if operator == "neg" or (operator == "*" and shown[0].text == "-1"):
            return Shown(f"-{self.within(shown[-1], Binding.PRODUCT)}", Binding.NEGATIVE)
        if operator in ("*", "/", "@", "**", "T"):
            return self.infix(operator, shown, [getattr(each, "ndim", 0) for each in operands])
        options = {name: self._show(each, levels - 1).text for name, each in keywords.items()}
        return self.call(operator, shown, options)

    def _some(self, items: Sequence[Any], levels: int) -> list[Shown]:
        if len(items) <= _ITEMS:
            return [self._show(item, levels - 1) for item in items]
        first, second, last = (self._show(items[k], levels - 1) for k in (0, 1, -1))
        return [first, second, Shown(self.omitted(len(items))), last]

    def _sum(self, node: Any, levels: int) -> Shown:
        """A chain of sums is one sum. What Pyomo keeps as a negative summand reads as a subtraction."""
        summands: list[Any] = []
        while isinstance(node, Array | pyomo.SumExpression) and not isinstance(node, Constant | Operator):
            operator, operands, _ = spelling(node)
            if operator not in ("+", "-"):
                break
            summands += [pyomo.NegationExpression((u,)) if operator == "-" else u for u in operands[:0:-1]]
            node = operands[0]
        if not summands and isinstance(node, Constant):  # a sum of numbers alone
            return self._data(node)
        first, *rest = self._some([node, *summands[::-1]], levels)
        signed = (f" - {each.text[1:]}" if each.text[0] == "-" else f" + {each.text}" for each in rest)
        return Shown(first.text + "".join(signed), Binding.SUM) if rest else first

    def _key(self, key: Any) -> str:
        if isinstance(key, slice):
            ends = (key.start, key.stop) if key.step is None else (key.start, key.stop, key.step)
            return ":".join("" if end is None else str(end) for end in ends)
        return self.dots if key is Ellipsis else self._show(key, 2).text

    def _data(self, node: Constant | Operator | np.ndarray) -> Shown:
        """A number, a short list of indices, or the symbol of an array."""
        if isinstance(node, Constant) and not isinstance(node.values, np.ndarray):
            return self.literal(node.values)
        if isinstance(node, np.ndarray) and node.dtype.kind in "iu" and node.ndim < 2 and node.size <= _SHORT:
            return self._show(node.tolist(), 2)
        values: Any = np.reshape(node.values, node.shape) if isinstance(node, Constant) else node
        if isinstance(node, Operator):
            values = _numbers(node.source) if isinstance(node, Referenced) else getattr(node.data, "array", 1)
        for name, known in self._known:
            for sign, turned in ((1, False), (1, True), (-1, False), (-1, True)):
                if _equal(values.T if turned else values, known, sign):
                    self.arrays[name] = known.shape
                    shown = Shown(self.symbol(name))
                    shown = self.infix("T", [shown], [2]) if turned else shown
                    return shown if sign > 0 else Shown(f"-{shown.text}", Binding.NEGATIVE)
        name = next(name for name in _symbols(node, np.ndim(values)) if name not in self._taken)
        self._taken.add(name)
        self._known.append((name, values))
        self.arrays[name] = np.shape(values)
        return Shown(self.symbol(name))

    # The notation.

    def symbol(self, name: str) -> str:
        """A name of the user's."""
        return name

    def component(self, component: Any) -> str:
        """A component, or one of its entries."""
        return str(component.name)

    def literal(self, value: Any) -> Shown:
        """A number, or an option of a function."""
        value = value.item() if isinstance(value, np.generic) else value
        shown = f"{value:.9g}" if isinstance(value, float) else repr(value)
        return Shown(shown, Binding.NEGATIVE if shown[0] == "-" else Binding.ATOM)

    def omitted(self, number: int) -> str:
        """What stands for the middle of a long sum or list."""
        return f"… ({number:,} in all)"

    def within(self, shown: Shown, binding: Binding) -> str:
        """In brackets, unless it binds at least so tightly."""
        return shown.text if shown.binding >= binding else f"({shown.text})"

    def listed(self, items: list[Shown]) -> Shown:
        """A list."""
        return Shown(f"[{', '.join(each.text for each in items)}]")

    def index(self, v: Shown, keys: list[str]) -> Shown:
        """A selection."""
        return Shown(f"{self.within(v, Binding.ATOM)}[{', '.join(keys)}]")

    def infix(self, operator: str, operands: list[Shown], ndims: list[int]) -> Shown:
        """A product, a power or a transpose, with Python's precedence."""
        if operator == "T":
            return Shown(f"{self.within(operands[0], Binding.ATOM)}.T")
        left, right = operands
        if operator == "**":
            return Shown("**".join(self.within(each, Binding.ATOM) for each in operands), Binding.POWER)
        between = " @ " if operator == "@" else operator
        joined = f"{self.within(left, Binding.NEGATIVE)}{between}{self.within(right, Binding.POWER)}"
        return Shown(joined, Binding.NEGATIVE if joined[0] == "-" else Binding.PRODUCT)

    def call(self, name: str, arguments: list[Shown], keywords: dict[str, str]) -> Shown:
        """A function."""
        shown = [each.text for each in arguments] + [f"{key}={value}" for key, value in keywords.items()]
        return Shown(f"{name}({', '.join(shown)})", Binding.NEGATIVE if name[0] == "-" else Binding.ATOM)


class LatexPrinter(Printer):
    """Gives LaTeX for the math mode of ``amsmath``."""

    dots = r"\dots"

    def symbol(self, name: str) -> str:
        stem, digits = re.fullmatch(r"(.*?)_?(\d*)", name, re.S).groups()  # type: ignore[union-attr]
        stem = "lambda" if stem == "lam" else stem
        if not _GREEK.fullmatch(stem) and not re.fullmatch("[A-Za-z]", stem):
            return rf"\mathrm{{{escaped(name)}}}"
        stem = rf"\{stem}" if len(stem) > 1 else stem
        return f"{{{stem}_{{{digits}}}}}" if digits else stem

    def component(self, component: Any) -> str:
        parent = component.parent_component()
        if parent is None or parent is component:
            return self.symbol(component.name)
        keys = index if isinstance(index := component.index(), tuple) else (index,)
        return self.index(Shown(self.symbol(parent.name)), [self.literal(key).text for key in keys]).text

    def literal(self, value: Any) -> Shown:
        if not isinstance(value, int | float | np.number) or isinstance(value, bool):
            return Shown(rf"\mathrm{{{escaped(str(value))}}}")
        shown = super().literal(value)
        digits = re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", shown.text).replace("inf", r"\infty")
        return Shown(digits, min(shown.binding, Binding.PRODUCT) if "cdot" in digits else shown.binding)

    def omitted(self, number: int) -> str:
        return rf"\dots\text{{({number:,} in all)}}"

    def within(self, shown: Shown, binding: Binding) -> str:
        return shown.text if shown.binding >= binding else rf"\left({shown.text}\right)"

    def index(self, v: Shown, keys: list[str]) -> Shown:
        return Shown(f"{{{self.within(v, Binding.ATOM)}}}_{{{', '.join(keys)}}}")

    def infix(self, operator: str, operands: list[Shown], ndims: list[int]) -> Shown:
        left, right = operands[0], operands[-1]
        if operator in ("T", "**") and right.text != "0.5":
            exponent = r"\top" if operator == "T" else right.text
            return Shown(f"{{{self.within(left, Binding.ATOM)}}}^{{{exponent}}}", Binding.POWER)
        if operator == "**":
            return Shown(rf"\sqrt{{{left.text}}}", Binding.POWER)
        if operator == "/":
            return Shown(rf"\frac{{{left.text}}}{{{right.text}}}", Binding.POWER)
        if operator == "@" and ndims == [1, 1]:
            return Shown(rf"\left\langle {left.text}, {right.text} \right\rangle")
        if operator == "@" and ndims[0] == 1:
            left = self.infix("T", [left], ndims)
        second = self.within(right, Binding.POWER)
        between = r" \cdot " if second[0].isdigit() else r" \, "
        between = r" \odot " if operator == "*" and all(ndims) else between
        joined = f"{self.within(left, Binding.NEGATIVE)}{between}{second}"
        return Shown(joined, Binding.NEGATIVE if joined[0] == "-" else Binding.PRODUCT)

    def call(self, name: str, arguments: list[Shown], keywords: dict[str, str]) -> Shown:
        inner = ", ".join(each.text for each in arguments)
        options = ", ".join(rf"\mathrm{{{escaped(key)}}}={value}" for key, value in keywords.items())
        if name in ("abs", "norm") and not keywords:
            p = "".join(each.text for each in arguments[1:])
            bars = rf"{{\left\|{arguments[0].text}\right\|_{{{p}}}}}"
            return Shown(rf"\left|{inner}\right|" if name == "abs" else bars)
        sign, name = ("-", name[1:]) if name[0] == "-" else ("", name)
        head = r"\sum" if name == "sum" else rf"\operatorname{{{escaped(name)}}}"
        shown = rf"{sign}{head}{f'_{{{options}}}' if options else ''}\left({inner}\right)"
        return Shown(shown, Binding.NEGATIVE if sign else Binding.POWER)


def escaped(name: str) -> str:
    """A name as LaTeX reads it in math mode. What is not plain ASCII is shown by its code point."""

    def safe(match: re.Match[str]) -> str:
        letter = match.group()
        return rf"\{letter}" if letter in "_%&#${} " else rf"\langle{{}}{ord(letter):X}\rangle{{}}"

    return re.sub(r"[^A-Za-z0-9.,:()\[\]+=/*>-]", safe, name)


def _symbols(node: Any, ndim: int) -> Iterator[str]:
    """The name that a matrix was given, and then letters: capitals for matrices, and others for indices."""
    given = getattr(node, "name", "")
    indices = isinstance(node, np.ndarray) and node.dtype.kind in "biu"
    letters = [given] if given.isidentifier() else "ijk" if indices else "ABCDEFGH" if ndim > 1 else "cdefgh"
    for number in count(1):
        yield from (f"{each}{number if number > 1 else ''}" for each in letters)


def _numbers(values: Any) -> Any:
    return values if sp.issparse(values) or is_dask(values) else np.asarray(values)


def _equal(values: Any, known: Any, sign: int) -> bool:
    if np.shape(values) != known.shape or sp.issparse(values) != sp.issparse(known):
        return False
    if is_dask(values) or is_dask(known):
        return sign > 0 and getattr(values, "name", 0) == getattr(known, "name", 1)
    if sp.issparse(values):
        return not (sp.csr_array(values, dtype=float) != sign * sp.csr_array(known, dtype=float)).nnz
    numeric = known.dtype.kind in "biuf" and (values.dtype.kind == "b") <= (known.dtype.kind == "b")
    same_start = numeric and np.array_equal(values.flat[:8], sign * known.flat[:8].astype(float))
    return same_start and np.array_equal(values, known if sign > 0 else -known.astype(float))
