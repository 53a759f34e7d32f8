"""The compiler's first pass: read all that can change in a model, and give a graph that holds only numbers.

In the resolved graph a Param is its present value, a variable is its slot, and Pyomo's scalars are a sparse
`Combination`. Equal operations on equal inputs are one node, in this compilation and in the next: this is
hash consing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyomo.environ as pyo

from ...problem import Data, Floats, Indices, ModelError, PerRow, spread
from ...problem.arrays import RowChoice, pick, some
from ..expressions.evaluation import Evaluator, held
from ..expressions.graph import Array, Scalar, Value, Weighted, dense, nodes_in, post_order
from ..expressions.nodes import Applied, Constant, Multiply, Operator, Scalars, Stored, Take
from ..expressions.printing import text
from ..expressions.referenced import Referenced
from .columns import Slots
from .forms import Form, General, Reader
from .memo import Memo

MAX_HEIGHT = 2000
_COMPARED = 16  # uses of one atom


class Declared(Array):
    """The variables in some ``slots``."""

    def __init__(self, slots: range | Indices) -> None:
        super().__init__((len(slots),))
        self.slots: RowChoice = slice(slots.start, slots.stop) if isinstance(slots, range) else slots
        self.constant = False


class Combination(Array):
    """``offset``, and in each of ``rows`` a weight times an entry of an input. Each input has a run."""

    def __init__(
        self,
        size: int,
        offset: PerRow,
        starts: Indices,
        rows: Indices,
        places: Indices,
        weights: Floats,
        *inputs: Array,
    ) -> None:
        super().__init__((size,), *inputs)
        self.offset, self.starts, self.rows, self.places, self.weights = offset, starts, rows, places, weights

    def runs(self) -> Iterable[slice]:
        """That of each input."""
        return (slice(*ends) for ends in pairwise(self.starts.tolist()))

    def forward(self, *values: Any) -> PerRow:
        picked = np.zeros(len(self.places))
        for each, run in zip(values, self.runs(), strict=True):
            picked[run] = pick(each, self.places[run])
        return self.offset + dense(self.rows, self.weights * picked, self.size)

    def backward(self, places: RowChoice, weights: PerRow, value: Value) -> Iterable[Weighted]:
        products = self.weights * pick(dense(places, weights, self.size), self.rows)
        return [(v, self.places[run], products[run]) for v, run in zip(self.inputs, self.runs(), strict=True)]


class Resolver:
    """Resolves the expressions of one model.

    Attributes
    ----------
    used, substituted : array of bool
        The slots of the variables that it has met, and of the fixed ones among them that became numbers.
    origins : dict
        By the id of a resolved node: what the user wrote, and the component that has it.
    kinked : dict
        By the id of such an origin that is an atom with kinks: all that the user wrote for the same node.
    uses : Counter
        By the id of a resolved node: how many nodes read it.
    """

    def __init__(self, slots: Slots, memo: Memo, *, recognise: bool, check_data: bool) -> None:
        self.slots, self.memo, self.reader = slots, memo, Reader(recognise=recognise)
        self.used, self.substituted = np.zeros(slots.size, dtype=bool), np.zeros(slots.size, dtype=bool)
        self.origins: dict[int, tuple[Array, Any]] = {}
        self.kinked: dict[int, list[Applied]] = {}
        self.uses = Counter[int]()
        self.constants, self._check_data = Evaluator(held), check_data
        self.data: dict[Hashable, Data] = {}
        self._known: dict[int, tuple[Array, Array]] = {}  # holds each node, so that its id is not reused
        self._forms: dict[int, tuple[list[Form], list[Array]]] = {}

    def node(self, root: Array, owner: Any) -> Array:
        """The resolved node of a part of the component ``owner``. All its variables count as used."""
        if id(root) not in self._known:
            for node in post_order([root], partial(self._below, owner=owner), self._known):
                self._known[id(node)] = node, self._noted(self._resolved(node, owner), node, owner)
        return self._use(self._known[id(root)][1])

    def form(self, expression: Scalar, owner: Any, *, objective: bool = False) -> Form:
        """The form of a scalar expression, whose entries are those of resolved nodes."""
        form = self.reader.form(expression, owner, products=objective)
        for node in self._met():
            self.node(node, owner)
        form.entries = [(factor, self.node(v, owner), place) for factor, v, place in form.entries]
        return form

    def combination(self, forms: Sequence[Form], owners: Sequence[Any]) -> Array:
        """The node with an entry for each of some resolved forms."""
        variables = [variable for form in forms for _, variable in form.linear]
        inputs, triples = dict[int, Array](), dict[int, list[tuple[int, int, float]]]()
        for row, form in enumerate(forms):
            for factor, v, place in form.entries:
                if factor:
                    inputs[id(v)] = v
                    triples.setdefault(id(v), []).append((row, place, factor))
        table = np.array([triple for each in triples.values() for triple in each], dtype=float).reshape(-1, 3)
        rows = np.repeat(np.arange(len(forms)), [len(form.linear) for form in forms])
        places = np.append(np.arange(len(rows)), table[:, 1].astype(np.intp))
        rows = np.append(rows, table[:, 0].astype(np.intp))
        weights = np.concatenate([[factor for form in forms for factor, _ in form.linear], table[:, 2]])
        offset = np.array([form.constant for form in forms], dtype=np.float64)
        for bad in (*rows[~np.isfinite(weights)], *np.flatnonzero(~np.isfinite(offset))):
            raise not_finite(owners[bad])
        own = [self.memo(Declared, self.memo.same(self.slots.of(variables)))] if variables else []
        starts = np.cumsum([0, *[len(variables)] * len(own), *map(len, triples.values())])
        arrays = map(self.memo.same, (offset if offset.any() else 0.0, starts, rows, places, weights))
        node = self.memo(Combination, len(forms), *arrays, *own, *inputs.values())
        return self._noted(self._folded(node), node, owners[0])

    def finish(self) -> None:
        """Mark the variables of the scalar expressions, all at once."""
        self.used[self.slots.of(self.reader.variables)] = True
        self.substituted[self.slots.of(self.reader.substituted)] = True

    def numbers(self, v: Array, owner: Any) -> PerRow:
        """The present values of what has no free variables."""
        try:
            values = v.values if isinstance(v, Constant) else self.constants(v)
        except ModelError as error:
            raise ModelError(f"In '{owner.name}', {error}") from None
        except (ValueError, TypeError, ArithmeticError) as error:
            raise ModelError(
                f"'{owner.name}' cannot evaluate {text(v)} ({error}). Check its Params."
            ) from error
        if not isinstance(v, Constant) and np.isnan(values).any():
            if getattr(leaf := self.constants.missing, "ctype", None) is pyo.Var:
                raise ModelError(
                    f"In '{owner.name}', a vector is multiplied by {leaf}, which is no longer fixed. Fix it, "
                    "or use a Param."
                )
            raise ModelError(f"In '{owner.name}', {text(v)} is NaN or has no finite value. Check its Params.")
        return self.memo.same(values)  # type: ignore[no-any-return]

    def repeats_an_atom(self) -> bool:
        """Whether some atom stands in a few places. In very many, their comparison would take too long."""
        nodes = {id(node): node for _, node in self._known.values() if isinstance(node, Applied)}
        return 1 < max(Counter(id(node.atom) for node in nodes.values()).values(), default=0) <= _COMPARED

    def call_around(self, inner: Array) -> Array:
        """The call of the user's that has made a node, as ``minimum`` makes a hinge; or the node itself."""
        for node, _ in reversed(self._known.values()):
            given = {*map(id, nodes_in(node.spelling.operands))} if node.spelling else {id(node)}
            if any(each is inner for each in post_order([node], lambda v: v.varying, given)):
                return node
        return inner

    def _met(self) -> list[Array]:
        """The nodes that the reader has met lately, in Pyomo's own functions and behind a zero too."""
        met, self.reader.nodes[:] = self.reader.nodes[:], []
        return met

    def _below(self, node: Array, owner: Any) -> Sequence[Array]:
        if node.constant or not node.size:
            return ()
        if not isinstance(node, Scalars) or node.variables:
            return node.varying
        forms = [self.reader.form(item, owner) for item in node.items]
        below = [v for form in forms for _, v, _ in form.entries] + self._met()
        self._forms[id(node)] = forms, below
        return below

    def _resolved(self, node: Array, owner: Any) -> Array:
        if node.constant or not node.size:
            return self._constant(node, owner)
        if isinstance(node, Stored):
            return self.memo(Declared, range(*self.slots.span(node.component).indices(self.slots.size)))
        if isinstance(node, Scalars) and node.variables:
            return self.memo(Declared, self.memo.same(self.slots.of(node.items)))
        if isinstance(node, Scalars):
            forms = self._forms.pop(id(node))[0]
            for form in forms:
                form.entries = [(factor, self.node(v, owner), place) for factor, v, place in form.entries]
            return self.combination(forms, [owner] * node.size)
        if isinstance(node, General):
            return node
        places = node.places if isinstance(node, Take) else slice(None)
        inputs = [self._use(self._known[id(v)][1], places) for v in node.varying]
        if node.has_coefficient:
            inputs.insert(0, factor := self._constant(node.inputs[0], owner))
            if isinstance(factor, Constant) and not self.memo(_all_finite, factor.values):
                raise not_finite(owner)
            if isinstance(node, Multiply) and isinstance(factor, Constant) and not some(factor.values):
                return self._numbers(0.0, node)
        fields = {name: getattr(node, name) for name in node.fields}
        if isinstance(places, np.ndarray):
            fields["places"] = self.memo.same(places)
        key = (type(node), *(repr(each) if isinstance(each, slice) else each for each in fields.values()))
        return self._folded(self.memo.keyed((*key, *inputs), lambda: node.over(tuple(inputs), **fields)))

    def _constant(self, node: Array, owner: Any) -> Array:
        if not isinstance(node, Operator):
            return self._numbers(self.numbers(node, owner) if node.size else 0.0, node)
        if isinstance(node, Referenced) and self._check_data:
            node.require_unchanged()
        return self.memo(Operator, self.data.setdefault(node.data.key, node.data))

    def _numbers(self, values: PerRow, node: Array) -> Array:
        return self.memo.keyed((Constant, values, *node.shape), lambda: Constant(values, node.shape))

    def _folded(self, node: Array) -> Array:
        """The node, or its value if a Param of zero has removed its variables."""
        if not node.constant:
            return node
        values = spread(node.forward(*(v.forward() for v in node.inputs)), node.size)
        return self._numbers(self.memo.same(values), node)

    def _use(self, node: Array, places: RowChoice = slice(None)) -> Array:
        if isinstance(node, Declared):
            if isinstance(node.slots, slice):
                self.used[node.slots][places] = True
            else:
                self.used[node.slots[places]] = True
        return node

    def _noted(self, resolved: Array, written: Array, owner: Any) -> Array:
        if id(resolved) not in self.origins:
            self.origins[id(resolved)] = written, owner
            for v in resolved.inputs:
                self.uses[id(v)] += 1
        elif self.origins[id(resolved)][0] is resolved:
            self.origins[id(resolved)] = written, owner
        if isinstance(resolved, Applied) and isinstance(written, Applied) and not resolved.atom.smooth:
            self.kinked.setdefault(id(self.origins[id(resolved)][0]), []).append(written)
        if isinstance(resolved, Applied) and resolved.height > MAX_HEIGHT:
            raise ModelError(
                f"An expression is nested more than {MAX_HEIGHT:,} atoms deep, which is the limit. Give each "
                "step of the recurrence a variable, and tie those by a constraint."
            )
        return resolved


def _all_finite(values: PerRow) -> bool:
    return bool(np.isfinite(values).all())


def not_finite(owner: Any) -> ModelError:
    """The error for a component with a coefficient that is NaN or infinite."""
    return ModelError(
        f"'{owner.name}' has a coefficient or a side that is NaN or infinite. Check its data and its Params."
    )
