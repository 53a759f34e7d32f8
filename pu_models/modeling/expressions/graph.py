"""The graph of expressions: immutable nodes that stand for whole arrays, and Pyomo's scalars among them.

No pass over it recurses, and none visits a shared node twice. `post_order` goes up it, and a `Sweep` carries
weights down it, as reverse-mode differentiation does (Griewank and Walther, 2008).
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from heapq import heappop, heappush
from math import prod
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from pyomo.common.numeric_types import native_types

from ..._pyomo import LazyExpression, TakesPrecedence
from ...problem import Floats, Indices, PerRow, spread
from ...problem.arrays import RowChoice
from .labels import Labels

Scalar: TypeAlias = Any  # a number, or a Pyomo variable, parameter or expression
Shape: TypeAlias = tuple[int, ...]
Value: TypeAlias = Callable[["Array"], Any]  # gives the value of a node
Weighted: TypeAlias = tuple["Array", RowChoice, PerRow]  # some entries of a node, with a weight for each

ALL = slice(None)


class Spelling(NamedTuple):
    """What the user wrote: an operator or the name of a function, with its arguments."""

    operator: str
    operands: tuple[Any, ...]
    keywords: dict[str, Any]


class Array:
    """A node: ``size`` entries that are computed from ``inputs``. It never changes.

    The operation knows the entries only as a flat list. ``shape``, ``labels`` and ``spelling`` say how the
    user sees them, so that a copy with other ones is the same node to the compiler. A value is a flat array,
    or one float for all entries.

    Attributes
    ----------
    constant : bool
        Whether it is made of numbers and Params alone.
    smooth, general : bool
        Whether all its atoms are smooth, and whether the compiler has found in it a nonlinear operation of
        Pyomo's that is no atom.
    depth, height : int
        The most nodes, and the most atoms, on a path down from it.
    fields : tuple of str
        The attributes that define the operation, beside the inputs.
    has_coefficient : bool
        Whether the first input is a factor or a matrix, which is read as numbers at each solve.
    """

    fields: ClassVar[tuple[str, ...]] = ()
    has_coefficient: ClassVar[bool] = False
    spelling: Spelling | None = None

    def __init__(self, shape: Shape, *inputs: Array) -> None:
        self.shape, self.size, self.inputs = shape, prod(shape), inputs
        self.labels: tuple[Labels | None, ...] = (None,) * len(shape)
        self.derive_traits()

    def derive_traits(self) -> None:
        """Work out the traits from those of the inputs, while the node is being made."""
        self.constant, self.smooth, self.general, self.depth, self.height = True, True, False, 1, 0
        self.put_above(self.inputs)

    def put_above(self, nodes: Iterable[Array]) -> None:
        """Take on the traits of some nodes below, while this one is being made."""
        for node in nodes:
            self.constant &= node.constant
            self.smooth &= node.smooth
            self.general |= node.general
            self.depth, self.height = max(self.depth, node.depth + 1), max(self.height, node.height)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def named(self) -> bool:
        """Whether some axis has other labels than its positions."""
        return any(own and not isinstance(own.keys, range) for own in self.labels)

    @property
    def varying(self) -> tuple[Array, ...]:
        """The inputs but for a coefficient."""
        return self.inputs[1:] if self.has_coefficient else self.inputs

    def operands(self) -> Sequence[Any]:
        """The nodes and Pyomo expressions that it is computed from."""
        return self.inputs

    def forward(self, *values: Any) -> PerRow:
        """Its value, given those of the inputs."""
        raise NotImplementedError

    def backward(self, places: RowChoice, weights: PerRow, value: Value) -> Iterable[Weighted]:
        """The gradient of ``Σ weights·self[places]`` in the `varying` inputs. No place comes twice."""
        raise NotImplementedError

    def coefficient_gradient(self, weights: Floats, value: Value) -> Floats:
        """The gradient of ``Σ weights·self`` in the coefficient."""
        raise NotImplementedError

    def replaced(self, **attributes: Any) -> Self:
        """A copy with some other attributes."""
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__, **attributes)
        return copy

    def over(self, inputs: tuple[Array, ...], **fields: Any) -> Self:
        """The same operation on other inputs, without a spelling."""
        copy = self.replaced(inputs=inputs, spelling=None, **fields)
        copy.derive_traits()
        return copy

    def viewed(self, shape: Shape, labels: Iterable[Labels | None] = ()) -> Self:
        """The same entries in another shape, or with other labels."""
        return self.replaced(shape=shape, labels=tuple(labels) or (None,) * len(shape))

    def spelled(self, operator: str, /, *operands: Any, **keywords: Any) -> Self:
        """The same node, printed as this call. A keyword that is None or False is left out."""
        given = {name: each for name, each in keywords.items() if each is not None and each is not False}
        depth = max([self.depth, *(node.depth + 1 for node in nodes_in(operands))])
        return self.replaced(spelling=Spelling(operator, operands, given), depth=depth)

    def __getstate__(self) -> tuple[list[Array], dict[str, Any]]:
        # Pickle and deepcopy recurse. So a node first lists those in the levels below it, bottom up, and as
        # many levels as the largest power of two in its depth. They then go only log₂(depth) nodes deep.
        floor = self.depth - (self.depth & -self.depth)

        def below(node: Any) -> Sequence[Any]:
            return () if isinstance(node, Array) and node.depth <= floor else written_operands(node)

        nodes = [node for node in post_order(below(self), below) if isinstance(node, Array)]
        return sorted(nodes, key=lambda node: (node.depth != floor, node.depth)), vars(self)

    def __setstate__(self, state: tuple[list[Array], dict[str, Any]]) -> None:
        vars(self).update(state[1])


class ArrayLike(TakesPrecedence):
    """A public object that stands for an `Array`."""

    def _expression(self) -> Array:
        raise NotImplementedError


class EntryData(LazyExpression):
    """The entry of a ``node`` at a ``place``, as a Pyomo expression."""

    __slots__ = ()

    node: Array
    place: int


def is_entry(node: Any) -> bool:
    """Whether this is an `EntryData` for which its node still stands."""
    return isinstance(node, EntryData) and not node.overwritten


def nodes_in(items: Iterable[Any]) -> Iterator[Array]:
    """The nodes among some arguments, in nested lists too."""
    for item in items:
        if isinstance(item, Array):
            yield item
        elif isinstance(item, list | tuple):
            yield from nodes_in(item)


def operands(node: Any) -> Sequence[Any]:
    """What a node of either kind is computed from. An entry is not written out for this."""
    if type(node) in native_types:
        return ()
    if isinstance(node, Array):
        return node.operands()
    if is_entry(node):
        return (node.node,)
    if hasattr(node, "is_expression_type"):
        return node.args if node.is_expression_type() else ()
    raise TypeError(f"it holds a {type(node).__name__}")


def written_operands(node: Any) -> Sequence[Any]:
    """The `operands`, and the nodes in the spelling."""
    spelling = node.spelling if isinstance(node, Array) else None
    return [*node.operands(), *nodes_in(spelling.operands)] if spelling else operands(node)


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


class Sweep:
    """Weighted entries of nodes. Iteration gives each node once, after all that can add to its weights."""

    def __init__(self, *starts: Weighted) -> None:
        self._queue: list[tuple[int, int, Array]] = []
        self._pieces: dict[int, list[tuple[RowChoice, PerRow]]] = {}
        self._count = 0
        self.extend(starts)

    def extend(self, pieces: Iterable[Weighted]) -> None:
        """Add weights to nodes that iteration has not given yet."""
        for node, places, weights in pieces:
            if not (node.size and (isinstance(places, slice) or len(places))):
                continue
            if id(node) not in self._pieces:
                self._count += 1
                heappush(self._queue, (-node.depth, self._count, node))
            self._pieces.setdefault(id(node), []).append((places, weights))

    def __iter__(self) -> Iterator[Weighted]:
        while self._queue:
            node = heappop(self._queue)[2]
            yield node, *summed(self._pieces.pop(id(node)), node.size)


def summed(pieces: list[tuple[RowChoice, PerRow]], size: int) -> tuple[RowChoice, PerRow]:
    """The total weight of each place. The places are `ALL`, or sorted indices."""
    whole = [weights for places, weights in pieces if isinstance(places, slice)]
    some = [(places, weights) for places, weights in pieces if not isinstance(places, slice)]
    if not some:
        return ALL, sum(whole[1:], whole[0])
    if len(pieces) == 1 and len(some[0][0]) == 1:
        return some[0]
    places = np.concatenate([places for places, _ in some])
    weights = np.concatenate([spread(weights, len(places)) for places, weights in some])
    if whole or len(places) >= size:
        return ALL, sum(whole, dense(places, weights, size))
    places, groups = np.unique(places, return_inverse=True)
    return places, dense(groups, weights, len(places))


def listed(places: RowChoice, size: int) -> Indices:
    """Some places among ``size``, as an array."""
    return np.arange(*places.indices(size)) if isinstance(places, slice) else places


def dense(places: RowChoice, weights: PerRow, size: int) -> PerRow:
    """The weight of each entry, with zeros for those that have none."""
    if isinstance(places, slice):
        return weights
    return np.bincount(places, spread(weights, len(places)), size).astype(np.float64, copy=False)
