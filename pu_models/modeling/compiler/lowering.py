"""The compiler's second pass: each resolved node as ``matrix·x + offset``.

An atom that is met on the way becomes a `Node`, with columns for its values. A partial result becomes
auxiliary columns, tied by equations, where multiplying it out would fill the matrix: a sum that is
broadcast, a running sum, or the state of a recurrence.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ...problem import (
    Atom,
    Data,
    DataBlock,
    DiagonalBlock,
    Floats,
    Matrix,
    ModelError,
    Node,
    PerRow,
    Rows,
    SparseData,
    Term,
    spread,
)
from ...problem.atoms import AbsolutePower, Power, SumSquares
from ...problem.convexity import square_root
from ...problem.operators.merging import merged
from ...problem.statement import PARTIAL_RESULT
from ..expressions.arithmetic import RealPower, factored
from ..expressions.atoms import MAXIMUM, POSITIVE, atom_of, require_symmetric
from ..expressions.graph import Array, post_order
from ..expressions.nodes import (
    Accumulated,
    Add,
    Applied,
    Constant,
    Join,
    Multiply,
    Product,
    QuadraticForm,
    RunningSum,
    Take,
    Total,
    as_data,
    atom_values,
    times,
)
from ..expressions.printing import text
from . import maps
from .cancellation import is_comparable, repeats
from .columns import Bounds
from .maps import Blocks
from .resolution import Combination, Declared, Resolver, not_finite
from .rules import NotConvexError, interval, on_nodes, ranges

SUM_SQUARES = SumSquares()

# Auxiliary columns cost a solver its structure, so they are made only for a large gain.
_FILL = 32  # times the entries of the factors, past which a product is not multiplied out
_LEAST_FILL = 10_000  # entries, below which it always is
_STEPS = 8  # of a recurrence, between two states that get columns


class Affine(NamedTuple):
    """``blocks·x + offset``. ``steps`` counts the products and shared results since the last columns."""

    size: int
    blocks: Blocks = ()
    offset: PerRow = 0.0
    steps: int = 0


class Nested(NamedTuple):
    """An ``atom`` of ``z`` that has columns. The node ``source`` is ``scale·x[columns] + shift``."""

    atom: Atom
    z: Affine
    sign: float
    columns: Any
    source: Array
    scale: float
    shift: PerRow


class Lowering:
    """Builds over the columns of the variables in use, then ``reserved`` auxiliary ones, then those of nodes.

    If ``reserved`` is None there are no auxiliary columns. If it is 0 they are numbered as they come, and
    `misplaced` tells how many to reserve in a second run. A ``sign`` of −1 is that of an expression which
    the objective subtracts, and which has nodes of its own. With ``netting``, an atom's value that is a
    multiple of an earlier one refers to that, so that their coefficients add up.
    """

    def __init__(
        self, resolver: Resolver, bounds: Bounds, reserved: int | None, netting: bool = False
    ) -> None:
        self.resolver, self.memo, self._bounds = resolver, resolver.memo, bounds
        self._reserved, self._netting = reserved, netting
        self.column_of = self.memo(_numbered, self.memo.same(resolver.used.copy()))
        self.declared = len(bounds.lb)
        self.width, self._auxiliary = self.declared + (reserved or 0), 0
        self.nested: list[Nested] = []
        self.hidden: dict[Any, tuple[str, Affine, float, float]] = {}  # rows of domains and auxiliary columns
        self.origins: dict[Term | Rows, Array] = {}
        self._built: dict[float, dict[int, Affine]] = {1.0: {}, -1.0: {}}
        self._inputs: dict[int, Sequence[Array]] = {}
        # Entries that are few beside those of the user's own matrices cost nothing.
        self._least_fill = max(_LEAST_FILL, 4 * sum(maps.count_entries(d) for d in resolver.data.values()))

    def misplaced(self) -> int:
        """The number of auxiliary columns, if some come after a node's."""
        late = self.nested and self.nested[0].columns[0] < self.declared + self._auxiliary
        return self._auxiliary if late else 0

    def owner(self, node: Array) -> Any:
        """The component in which a node was first met."""
        return self.resolver.origins[id(node)][1]

    def written(self, node: Array) -> Array:
        """What the user wrote for it."""
        return self.resolver.origins[id(node)][0]

    def affine(self, root: Array, sign: float = 1.0) -> Affine:
        """The matrix and the offset of a node."""
        built = self._built[sign]
        for node in post_order([root], self._below, built):
            self._keep(node, self._build(node, [built[id(v)] for v in self._below(node)], sign), sign)
        return built[id(root)]

    def argument(self, node: Applied, sign: float = 1.0) -> tuple[Atom, Affine]:
        """An atom with its argument, which further rows hold in the atom's domain."""
        (v,), atom = node.inputs, node.atom
        z = self.affine(v, sign)
        absent = (offset := spread(z.offset, z.size)) == -np.inf
        if atom is POSITIVE and absent.any():
            present = self.memo.same(1.0 * ~absent)
            z = Affine(z.size, self.memo(maps.scaled, present, z.blocks), np.where(absent, -1.0, offset))
        if atom is MAXIMUM and absent.any():
            # An entry without a limit repeats another.
            other = node.width * np.arange(node.size) + offset.reshape(-1, node.width).argmax(axis=1)
            places = self.memo.same(np.where(absent, np.repeat(other, node.width), np.arange(z.size)))
            z = Affine(z.size, self.memo(maps.taken, places, z.blocks), offset[places])
        if not np.isfinite(z.offset).all():
            raise not_finite(self.owner(node))
        unsigned = isinstance(atom, RealPower) or (isinstance(atom, Power) and node.height > 1)
        if unsigned and (p := vars(atom)["p"]) > 1 and self._is_nonnegative(z):
            atom = atom_of(AbsolutePower, p)  # the same there, but convex, and with no domain to keep
        if atom.domain != Atom.domain and z.blocks and id(node) not in self.hidden:
            name = f"the domain of {atom.name.lstrip('-')} in {self.owner(node).name}"
            self.hidden[id(node)] = name, self.affine(v), *atom.domain
        if getattr(atom, "symmetric", False):
            self.require_symmetric(z, f"{atom.name.lstrip('-')} in '{self.owner(node).name}'")
        return atom, z

    def require_symmetric(self, z: Affine, name: str) -> None:
        """Raise unless the present Params leave a matrix symmetric."""
        order = round(z.size**0.5)
        for values in (self.memo(_probed, z.size, z.blocks), spread(z.offset, z.size)):
            require_symmetric(values.reshape(order, order), name)

    def constant(self, node: Applied, z: Affine) -> Floats:
        """The values of an atom whose argument has no variables."""
        if not np.isfinite(values := atom_values(node.atom, spread(z.offset, z.size), node.width)).all():
            shown = text(self.written(node))
            raise ModelError(f"In '{self.owner(node).name}', {shown} has no finite value. Check its Params.")
        return values

    def squares(self, node: QuadraticForm, sign: float) -> tuple[float, Affine]:
        """The ``s = ±1`` and the ``z`` with which a quadratic form is ``s·‖z‖²``."""
        side, root = self.memo(_root, self.data(node))
        if root is None:
            raise NotConvexError(
                f"'{self.owner(node).name}' has {text(self.written(node))}, which is neither convex nor "
                "concave: P is indefinite. Pass a semidefinite P, or write pm.sum_squares(A @ v)."
            )
        v = self.affine(node.inputs[1], sign)
        blocks = self.memo(maps.product, root, 1, v.blocks) if root.array.nnz else ()
        return side, Affine(root.shape[0], blocks, self.memo.same(root.matvec(spread(v.offset, v.size))))

    def data(self, node: Array) -> Data:
        """The matrix that is a node's coefficient."""
        return self.memo(as_data, node.inputs[0], node.inputs[0].forward())

    def matrix(self, z: Affine) -> Matrix:
        """The matrix over all the columns that there are by now."""
        return self.memo(_matrix, z.size, self.width, z.blocks)

    def term(self, atom: Atom, z: Affine, weights: PerRow, source: Array, columns: Any = None) -> Any:
        """A `Term` over all the columns that there are by now; or with its own ``columns``, a `Node`."""
        offset, weights = self.memo.same(z.offset), self.memo.same(weights)
        groups = 1 if isinstance(source, Accumulated) else source.size
        arguments = atom, self.matrix(z), offset, weights, groups, self.owner(source).name, columns
        written = self.written(source)  # With netting, a node may stand for others too.
        self.origins[term := self.memo(_term, *arguments)] = written.replaced() if self._netting else written
        return term

    def nodes(self) -> tuple[Node, ...]:
        """The nodes so far."""
        return tuple(
            self.term(each.atom, each.z, each.sign, each.source, each.columns) for each in self.nested
        )

    def bounds(self) -> tuple[Floats, Floats]:
        """Those of all the columns so far."""
        lb, ub, free = self._bounds.lb, self._bounds.ub, spread(np.inf, self.width - self.declared)
        return (np.append(lb, -free), np.append(ub, free)) if len(free) else (lb, ub)

    def _is_nonnegative(self, z: Affine) -> bool:
        known = (matrix := self.matrix(z)).in_memory and ranges(*self.bounds(), self.nodes())
        return bool(known and (interval(matrix, z.offset, *known)[0] >= 0).all())

    def _below(self, node: Array) -> Sequence[Array]:
        """The nodes from whose matrices that of this one is made."""
        if id(node) not in self._inputs:
            below: Sequence[Array] = node.inputs[:1] if isinstance(node, Accumulated) else node.varying
            if isinstance(node, Add):
                below = list(self._summands(node))
            elif squares := _sum_of_squares(node):
                below = squares[0].inputs
            self._inputs[id(node)] = below
        return self._inputs[id(node)]

    def _summands(self, node: Add) -> Iterator[Array]:
        """A long chain of sums is added up once, and not at each link."""
        stack = list(node.inputs[::-1])
        while stack:
            if isinstance(v := stack.pop(), Add) and self.resolver.uses[id(v)] == 1:
                stack += v.inputs[::-1]
            else:
                yield v

    def _build(self, node: Array, inputs: list[Affine], sign: float) -> Affine:
        if isinstance(node, Constant):
            return Affine(node.size, (), node.values)
        if isinstance(node, Declared):
            return Affine(node.size, self.memo(maps.identity, self.column_of, node.slots))
        if isinstance(node, Applied):
            atom, z = self.argument(node, sign)
            if not z.blocks:
                return Affine(node.size, (), self.constant(node, z))
            own = self._nest(atom, z, sign, node)
            return self._netted(own) if self._netting and is_comparable(atom, self.matrix(z)) else own
        if isinstance(node, QuadraticForm):
            side, z = self.squares(node, sign)
            return self._nest(SUM_SQUARES, z, sign, node, side)
        if squares := _sum_of_squares(node):
            (a, b, c), z, (_, weights, largest) = squares[0].atom.polynomial, inputs[0], squares  # type: ignore[misc]
            roots = self.memo.same(np.sqrt(weights / largest))
            z = Affine(z.size, self.memo(maps.scaled, roots, z.blocks), times(roots, z.offset + b / (2 * a)))
            shift = node.forward((c - b * b / (4 * a)) * weights)
            return self._nest(SUM_SQUARES, z, sign, node, a * largest, shift)
        z = self._linear(node, inputs, sign)
        if z.steps >= _STEPS and self._may_name(z) and maps.extent(z.blocks)[1] > max(2 * z.size, _FILL):
            return self._named(node, z, sign)
        return z

    def _linear(self, node: Array, inputs: list[Affine], sign: float) -> Affine:
        below, v = self._below(node), inputs[0]
        if isinstance(node, Accumulated):
            return v
        if isinstance(node, RunningSum) and not node.height and self._may_name(v):
            if self._fills(v, node.size, node.size * node.width / 2, node.size):
                return self._named(node, v, sign, node.width)
        loads = zip(below, inputs, self._loads(node), strict=False)
        inputs = [self._operand(u, z, sign, *load) for u, z, load in loads] or inputs
        blocks = self.memo(*self._map(node), *(each.blocks for each in inputs))
        offsets = [each.offset for each in inputs]
        shifted = isinstance(node, Combination) or any(isinstance(own, np.ndarray) or own for own in offsets)
        offset = self.memo(_offset, node, *offsets) if shifted else 0.0
        step = isinstance(node, Product) or self.resolver.uses[id(node)] > 1
        return Affine(node.size, blocks, offset, max(each.steps for each in inputs) + step)

    def _loads(self, node: Array) -> list[tuple[int, float]]:
        """The rows and the entries of the matrix that is applied to each input, where that may repeat it."""
        if isinstance(node, Combination):
            return [(count, count) for count in np.diff(node.starts).tolist()]
        if isinstance(node, Product):
            return [(node.size, maps.count_entries(self.data(node)) * node.copies)]
        return [(node.size, node.size)] if isinstance(node, Take) else []

    def _map(self, node: Any) -> tuple[Any, ...]:
        """The function that makes a linear node's matrix, and its arguments before the inputs' matrices."""
        match node:
            case Add():
                return (maps.added,)
            case Join():
                return maps.joined, self.memo.same(node.starts)
            case Combination():
                return maps.combined, node.size, node.starts, node.rows, node.places, node.weights
            case Multiply():
                return maps.scaled, node.inputs[0].forward()
            case Take():
                return maps.taken, node.places
            case Product():
                return maps.product, self.data(node), node.copies
        return maps.totals if isinstance(node, Total) else maps.running_sums, node.width

    def _operand(self, node: Array, v: Affine, sign: float, rows: int, entries: float) -> Affine:
        """``v``, or columns for it, as the operand of a matrix with so many rows and entries."""
        if rows <= _FILL or not (self._may_name(v) and self._fills(v, rows, entries, entries)):
            return v
        self._keep(node, named := self._named(node, v, sign), sign)
        return named

    def _keep(self, node: Array, z: Affine, sign: float) -> None:
        for each in (sign,) if node.height else (1.0, -1.0):
            self._built[each][id(node)] = z

    def _fills(self, v: Affine, rows: int, entries: float, factored: float) -> bool:
        own, columns = maps.extent(v.blocks)
        fill = min(entries * own / v.size, rows * columns)
        return fill > max(_FILL * (own + factored), self._least_fill)

    def _may_name(self, v: Affine) -> bool:
        return self._reserved is not None and Matrix((0, 0), v.blocks).in_memory

    def _named(self, node: Array, v: Affine, sign: float, width: int = 1) -> Affine:
        """Auxiliary columns for ``v``; or for its running sums, in runs of ``width``.

        An equation would hide the curvature of a ``v`` with atoms, so it is a node: a maximum of one.
        """
        inner = on_nodes(self.matrix(v), self.nested[0].columns[0]) if node.height and self.nested else None
        if inner is not None:
            if len(sides := np.unique(np.sign(inner.data))) != 1:
                return v
            z = Affine(v.size, self.memo(maps.scaled, side := float(sides[0]), v.blocks))
            return self._nest(MAXIMUM, z, sign, node, side, v.offset)
        first = self.declared + self._auxiliary if self._reserved else self.width
        self._auxiliary += v.size
        self.width += 0 if self._reserved else v.size
        own, rows = self.memo(_definition, first, v.size, width, v.blocks)
        name = f"{PARTIAL_RESULT} in {self.owner(node).name}"
        self.hidden[first, "auxiliary"] = name, Affine(v.size, rows), 0.0, 0.0
        return Affine(v.size, own, v.offset if width == 1 else self.memo(_offset, node, v.offset))

    def _netted(self, own: Affine) -> Affine:
        """The values of the last node, in the columns of the first ones of which they are multiples."""
        last = self.nested[-1]
        width = last.z.size // own.size
        alike = [n for n in self.nested if n.atom is last.atom and n.sign == last.sign]
        alike = [n for n in alike if n.z.size == width * len(n.columns) and self.matrix(n.z).in_memory]
        arguments = [(self.matrix(each.z), each.z.offset) for each in alike]
        firsts, factors, rest = repeats(last.atom, width, arguments)
        columns = np.concatenate([each.columns for each in alike])[firsts]
        multiples = sp.csr_array((factors, columns, np.arange(len(columns) + 1)), rest.shape)
        table = (rest + multiples)[-own.size :]
        table.eliminate_zeros()
        return Affine(own.size, Matrix.from_sparse(table[:, :-1]).blocks, table[:, [-1]].toarray().ravel())

    def _nest(
        self, atom: Atom, z: Affine, sign: float, node: Array, scale: float = 1.0, shift: PerRow = 0.0
    ) -> Affine:
        if not z.blocks:
            values = atom_values(atom, spread(z.offset, z.size), z.size // node.size)
            return Affine(node.size, (), scale * values + shift)
        if not np.isfinite(z.offset).all():
            raise not_finite(self.owner(node))
        blocks = self.memo(_own_columns, self.width, node.size, float(scale))
        self.width += node.size
        self.nested.append(Nested(atom, z, sign, blocks[0].columns, node, scale, shift))
        return Affine(node.size, blocks, shift)


def _sum_of_squares(node: Array) -> tuple[Applied, PerRow, float] | None:
    """If the node sums squares with weights of one sign: the squares, the weights, and the largest of those.

    Such a sum is one atom with one value, where the squares would have a column each.
    """
    if not isinstance(node, Total):
        return None
    v, factors = factored(node.inputs[0])
    if not (isinstance(v, Applied) and v.atom.polynomial):
        return None
    weights: PerRow = np.prod(np.broadcast_arrays(1.0, *(each.forward() for each in factors)), axis=0)[()]
    largest = float(np.ravel(weights)[np.argmax(np.abs(weights))])
    return (v, weights, largest) if largest and np.all(weights / largest >= 0) else None


def _numbered(used: Any) -> Any:
    return np.cumsum(used) - 1


def _offset(node: Array, *offsets: PerRow) -> PerRow:
    values = node.forward(*(v.forward() for v in node.inputs[: node.has_coefficient]), *offsets)
    return values if isinstance(values, np.ndarray) and values.size > 1 else np.asarray(values, float).item()


def _own_columns(first: int, size: int, scale: float) -> Blocks:
    return (DiagonalBlock(np.arange(first, first + size), scale),)


def _definition(first: int, size: int, width: int, blocks: Blocks) -> tuple[Blocks, Blocks]:
    """New columns ``t``, and the rows ``blocks·x − (tᵢ − tᵢ₋₁)``, with the last only within a run."""
    own = _own_columns(first, size, 1.0)
    if width == 1:
        return own, (*blocks, own[0].scaled(-1.0))
    steps = SparseData(maps.shift(size, width, 1) - sp.eye_array(size))
    return own, (*blocks, DataBlock(steps, own[0].columns))


def _root(data: Data) -> tuple[float, SparseData | None]:
    matrix = data.to_sparse()
    side = -1.0 if matrix.diagonal().sum() < 0 else 1.0
    root = square_root(side * (matrix + matrix.T) / 2)
    return side, None if root is None else SparseData(root)


def _probed(size: int, blocks: Blocks) -> Floats:
    point = np.random.default_rng(0).uniform(1, 2, 1 + max((b.columns.max() for b in blocks), default=0))
    return sum((block.matvec(point[block.columns]) for block in blocks), np.zeros(size))


def _matrix(size: int, width: int, blocks: Blocks) -> Matrix:
    blocks = merged(blocks)
    for array in (array for block in blocks for array in (block.columns, block.scale)):
        if not np.isfinite(array).all():
            raise ModelError("A product of coefficients is too large to compute with. Rescale the data.")
        if isinstance(array, np.ndarray):
            array.flags.writeable = False  # The certificate reads what the backend was given.
    return Matrix((size, width), blocks)


def _term(
    atom: Atom, matrix: Matrix, offset: PerRow, weights: PerRow, groups: int, name: str, columns: Any
) -> Term:
    size = matrix.shape[0]
    arguments = atom, matrix, spread(offset, size), spread(weights, size if atom.entrywise else groups), name
    if columns is not None:
        return Node(*arguments, columns=columns)
    term = Term(*arguments)
    if atom.entrywise and atom.domain != Atom.domain and not term.weights.all():
        return term.take(np.flatnonzero(term.weights))  # Such rows go to the end of the domain, as 0·log 0.
    return term
