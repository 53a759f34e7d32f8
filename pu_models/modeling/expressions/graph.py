"""The graph that expressions form: Pyomo's own nodes, and ours, which stand for whole arrays.

Every pass over it uses `post_order`, so that none recurses, and none visits a shared node twice.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from pyomo.common.numeric_types import native_types
from pyomo.core.base.expression import NamedExpressionData

from ...problem import Floats, Indices, ModelError, PerRow

Scalar: TypeAlias = Any  # a number, or a Pyomo variable, parameter or expression

MAX_DEPTH = 2000
_STRIDE = 8  # levels that pickle and deepcopy descend by recursion, at some 30 frames each


class Source(ABC):
    """A flat array of values, to which vectors apply their matrices.

    Attributes
    ----------
    constant : bool
        Whether it is made of numbers and Params alone.
    depth : int
        How many atoms, totals, joins and products with Params lie inside each other in it.
    """

    size: int
    constant: bool
    depth: int = 0

    @abstractmethod
    def operands(self) -> Sequence[Any]:
        """The sources and Pyomo expressions that it is computed from."""

    @abstractmethod
    def values(self, point: Any) -> Floats:
        """Its values, given an `Evaluator` that knows those of the operands."""

    @abstractmethod
    def written(self, places: Indices, weights: Floats) -> Scalar:
        """``Σ weights[j]·self[places[j]]`` as a Pyomo expression of the operands' entries."""

    def __getstate__(self) -> tuple[list[Source], dict[str, Any]]:
        # With the sources below it listed bottom-up, pickle and deepcopy meet none that is far from done.
        listed = self.depth and not self.depth % _STRIDE
        below = [node for node in post_order(self.operands()) if isinstance(node, Source)] if listed else []
        return below, {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: tuple[list[Source], dict[str, Any]]) -> None:
        vars(self).update(state[1])


class SourceSum(NamedExpressionData):
    """``Σ weights[j]·source[places[j]]``, over all entries if ``places`` is None, as a Pyomo expression."""

    __slots__ = ("__dict__", "__weakref__")

    source: Source
    weights: PerRow
    places: Indices | None
    overwritten = False  # by a Pyomo transformation; it is then an ordinary named expression


def is_sum(node: Any) -> bool:
    """Whether this is a `SourceSum` for which its arrays still stand."""
    return isinstance(node, SourceSum) and not node.overwritten


def operands(node: Any) -> Sequence[Any]:
    """What a node is computed from. A sum is not written out for this."""
    if type(node) in native_types:
        return ()
    if is_sum(node):
        return (node.source,)
    if hasattr(node, "is_expression_type"):
        return node.args if node.is_expression_type() else ()
    if isinstance(node, Source):
        return node.operands()
    raise TypeError(f"it holds a {type(node).__name__}")


def post_order(
    roots: Iterable[Any], children: Callable[[Any], Iterable[Any]] = operands, done: Container[int] = ()
) -> Iterator[Any]:
    """Each node once, after its children. Numbers are left out, as are nodes whose ids are in ``done``."""
    seen: set[int] = set()
    stack = [(None, iter(roots))]
    while stack:
        for node in stack[-1][1]:
            if type(node) not in native_types and id(node) not in seen and id(node) not in done:
                seen.add(id(node))
                if below := children(node):
                    stack.append((node, iter(below)))
                    break
                yield node
        else:
            node = stack.pop()[0]
            if stack:
                yield node


def require_shallow(depth: int) -> int:
    """The depth, unless it is past the limit."""
    if depth > MAX_DEPTH:
        raise ModelError(
            f"An expression is nested more than {MAX_DEPTH:,} atoms, sums or Param factors deep, which is "
            "the limit. Give each step of the recurrence a variable, and tie those by a constraint."
        )
    return depth
