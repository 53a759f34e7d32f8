"""Sort the summands of an objective into a linear part, a quadratic part, terms, and a smooth function.

Weights are carried down through all that is linear, until they reach an atom and make a term of it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp
from pyomo.core.base.var import VarData

from ...problem import (
    Atom,
    Data,
    DenseData,
    DiagonalBlock,
    Floats,
    Function,
    Matrix,
    ModelError,
    PerRow,
    Problem,
    Sparse,
    spread,
)
from ...problem.arrays import RowChoice, count, pick, some
from ...problem.operators.data import compressed
from ...problem.operators.products import group_sums
from ..autodiff import compile_function
from ..expressions.arithmetic import SQUARE
from ..expressions.atoms import MAXIMUM, POSITIVE
from ..expressions.expansion import Entry, Expansion, variable_behind
from ..expressions.graph import ALL, Array, Scalar, Sweep, dense, post_order
from ..expressions.nodes import Accumulated, Applied, Constant, Multiply, QuadraticForm, Total, times
from ..expressions.printing import text
from .cancellation import cancelled
from .forms import Bilinear, General
from .lowering import SUM_SQUARES, Affine, Lowering
from .maps import Blocks
from .resolution import Combination, Declared, not_finite
from .rules import SMOOTH_OR_CONVEX, on_nodes


class Objective:
    """``sign·root``. With ``smooth``, smooth atoms inside each other need not follow the rules."""

    def __init__(
        self, root: Array, owner: Any, lowering: Lowering, sign: float = 1.0, *, smooth: bool = False
    ) -> None:
        self._lowering, self._memo, self._owner, self._smooth = lowering, lowering.memo, owner, smooth
        self._constant = 0.0
        self._linear: list[tuple[Any, PerRow]] = []  # columns, with their costs
        self._diagonal: list[tuple[Any, Floats]] = []
        self._products: list[tuple[Affine, Any, float, Affine]] = []  # each is factor·left⊤·inner·right
        self._terms: list[tuple[Atom, Affine, PerRow, Array]] = []
        self._nonlinear: list[Scalar] = []
        self._sweep = Sweep((root, ALL, sign))
        for node, places, weights in self._sweep:
            self._open(node, places, weights)
        self._function = function(pyo.quicksum(self._nonlinear), owner, lowering) if self._nonlinear else None

    def _open(self, node: Any, places: RowChoice, weights: PerRow) -> None:
        if isinstance(node, Constant | Combination):
            values = times(weights, pick(node.values if isinstance(node, Constant) else node.offset, places))
            self._constant += float(spread(values, count(places, node.size)).sum())
        if isinstance(node, Declared):
            self._linear.append((self._lowering.column_of[node.slots][places], weights))
        elif isinstance(node, Applied | QuadraticForm | Bilinear | General | Accumulated):
            if some(weights := dense(places, weights, node.size)):
                self._add_curved(node, weights)
        elif not isinstance(node, Constant):
            self._sweep.extend(node.backward(places, weights, lambda coefficient: coefficient.forward()))

    def _add_curved(self, node: Any, weights: PerRow) -> None:
        lowering, written, factor = self._lowering, self._lowering.written(node), float(np.sum(weights))
        if isinstance(node, General):
            self._nonlinear.append(factor * node.expression)
        elif isinstance(node, Bilinear) and (node.height or node.general):
            left, right = (side.items for side in written.inputs)  # type: ignore[attr-defined]
            triples = zip(spread(weights, node.size).tolist(), left, right, strict=True)
            self._nonlinear += [weight * (a * b) for weight, a, b in triples]
        elif isinstance(node, Bilinear):
            left, right = map(lowering.affine, node.inputs)
            self._products.append((left, self._memo.same(weights), 1.0, right))
        elif isinstance(node, Accumulated):
            if np.min(weights) < 0 or node.inputs[1].height or node.general:
                self._sweep.extend([(node.inputs[0], ALL, weights)])
            else:
                atom = self._memo(node.kind, self._memo.same(np.array(spread(weights, node.size))))
                self._terms.append((atom, lowering.affine(node.inputs[1]), 1.0, node))
        elif node.general or (self._smooth and node.smooth and node.height > 1):
            weighted = Multiply(Constant(weights, written.shape), written)
            self._nonlinear.append(Entry(Total(weighted, node.size)))
        elif isinstance(node, QuadraticForm) and node.height == 1:
            v = lowering.affine(node.inputs[1])
            self._products.append((v, lowering.data(node), factor, v))
        elif isinstance(node, QuadraticForm):
            concave = factor * lowering.data(node).to_sparse().diagonal().sum() < 0
            side, z = lowering.squares(node, -1.0 if concave else 1.0)
            self._add_term(SQUARE, z, factor * side, node)
        else:
            for sign in (1.0, -1.0):
                if some(signed := sign * np.maximum(sign * weights, 0)):
                    atom, z = lowering.argument(node, sign)
                    if not z.blocks:
                        self._constant += float(np.sum(signed * lowering.constant(node, z)))
                    else:
                        self._add_term(*self._as_difference(atom, z, signed, node), signed, node)

    def _as_difference(self, atom: Atom, z: Affine, weights: PerRow, node: Applied) -> tuple[Atom, Affine]:
        """``max(f − g, h) = max(f, h + g) − g``, which is a difference of convex functions, for CCCP."""
        lowering, nested = self._lowering, self._lowering.nested
        if not (atom is POSITIVE or atom is MAXIMUM) or node.height == 1 or not nested:
            return atom, z
        matrix = lowering.matrix(z)
        if (inner := on_nodes(matrix, nested[0].columns[0])) is None or inner.data.min(initial=0) >= 0:
            return atom, z
        concave = group_sums(np.ones((node.size, node.width))) @ -inner.minimum(0)
        costs = -(spread(weights, node.size) @ concave)
        for each in nested:
            if not (own := costs[each.columns]).any():
                continue
            if each.source.height == 1 and (each.atom is SUM_SQUARES or each.atom is SQUARE):
                self._terms.append((SUM_SQUARES, each.z, own, each.source))  # not a part of the quadratic
            else:
                self._sweep.extend([(each.source, ALL, own / each.scale)])
                self._constant -= float(np.sum(own * each.shift / each.scale))
        width = node.width + (atom is POSITIVE)  # pos(z) is the larger of z and 0
        placed = sp.kron(sp.eye_array(node.size), sp.eye_array(width, node.width), format="csr")
        table = placed @ matrix.to_sparse() + group_sums(np.ones((node.size, width))).T @ concave
        table.eliminate_zeros()
        offset = placed @ spread(z.offset, z.size)
        return MAXIMUM, Affine(len(offset), Matrix.from_sparse(table).blocks, offset)

    def _add_term(self, atom: Atom, z: Affine, weights: PerRow, node: Array) -> None:
        block = z.blocks[0] if len(z.blocks) == 1 else None
        polynomial = None if node.height > 1 else atom.polynomial
        if not z.blocks:
            self._constant += float(np.sum(weights * atom.value(spread(z.offset, z.size))))
        elif polynomial and isinstance(block, DiagonalBlock):
            shift = np.asarray(z.offset)
            self._constant += float(np.sum(spread(weights * atom.value(shift), z.size)))
            self._linear.append((block.columns, block.rmatvec(weights * atom.derivative(shift))))
            self._diagonal.append((block.columns, block.rmatvec(2 * polynomial[0] * weights, np.square)))
        elif polynomial == (1, 0, 0) and self._smooth and np.any(weights < 0):
            self._products.append((z, self._memo.same(weights), 1.0, z))  # A local solver takes it as it is.
        else:
            self._terms.append((atom, z, weights, node))

    def problem(self) -> Problem:
        """The objective over all the columns that there are by now, without rows or bounds."""
        lowering, memo, width, constant = self._lowering, self._memo, self._lowering.width, self._constant
        linear, diagonal, parts = np.zeros(width), np.zeros(width), []
        for total, pieces in ((linear, self._linear), (diagonal, self._diagonal)):
            for columns, values in pieces:
                np.add.at(total, columns, values)
        for left, inner, factor, right in self._products:
            parts += [memo(_hessian, left.blocks, inner, right.blocks, left.size, width), factor]
            if some(left.offset) or some(right.offset):
                p, q = (np.array(spread(side.offset, side.size)) for side in (left, right))
                forth = inner.matvec(q) if isinstance(inner, Data) else inner * q
                back = inner.rmatvec(p) if isinstance(inner, Data) else inner * p
                linear += factor * lowering.matrix(left).rmatvec(forth)
                linear += factor * lowering.matrix(right).rmatvec(back)
                constant += factor * float(p @ forth)
        quadratic = memo(_quadratic, memo.same(diagonal), *parts)
        terms = [lowering.term(*each) for each in self._terms]
        if any(term.concave for term in terms):
            terms, slopes, shift = cancelled(terms, lowering.origins)
            linear, constant = linear + slopes, constant + shift
        if quadratic is None or not (np.isfinite(constant) and np.isfinite(linear).all()):
            raise not_finite(self._owner)
        free = spread(-np.inf, width), spread(np.inf, width)
        return Problem(float(constant), memo.same(linear), quadratic, tuple(terms), (), *free, self._function)


def _hessian(left: Blocks, inner: Any, right: Blocks, size: int, width: int) -> Sparse:
    """That of ``left⊤·inner·right``, where ``inner`` is a matrix or its diagonal."""
    block = left[0] if len(left) == 1 and left is right else None
    plain = isinstance(block, DiagonalBlock) and not np.ndim(block.scale) and isinstance(inner, DenseData)
    # With a kernel matrix, sparse products would take most of a solve.
    if block and plain and np.array_equal(block.columns, np.arange(width)):
        both = inner.array + inner.array.T
        both *= block.scale**2
        return compressed(both, block.columns, width)
    middle = inner.to_sparse() if isinstance(inner, Data) else sp.diags_array(spread(inner, size))
    half = Matrix((size, width), left).to_sparse().T @ middle @ Matrix((size, width), right).to_sparse()
    return sp.csr_array(half + half.T)


def _quadratic(diagonal: Floats, *parts: Any) -> Sparse | None:
    """The diagonal plus each matrix times the factor after it; None if that is not finite."""
    places = np.flatnonzero(diagonal).astype(np.int32)
    starts = np.cumsum(np.append(False, diagonal != 0), dtype=np.int32)
    ridge = sp.csr_array((diagonal[places], places, starts), (len(diagonal),) * 2)
    matrices = [ridge] if len(places) or not parts else []
    for matrix, factor in zip(parts[::2], parts[1::2], strict=True):
        matrices.append(sp.csr_array((factor * matrix.data, matrix.indices, matrix.indptr), matrix.shape))
    while len(matrices) > 1:  # in pairs, so that many parts cost no more than their entries
        matrices = [sum(matrices[k + 1 : k + 2], matrices[k]) for k in range(0, len(matrices), 2)]
    matrices[0].data.flags.writeable = False
    return matrices[0] if np.isfinite(matrices[0].data).all() else None


def function(expression: Scalar, owner: Any, lowering: Lowering) -> Function:
    """A general smooth expression."""

    def resolve(leaf: Any) -> Any:
        if isinstance(leaf, VarData):
            column = lowering.column_of[lowering.resolver.slots.of_one(leaf)]
            return float(leaf.value) if leaf.fixed else int(column)
        if (variable := variable_behind(leaf)) is not None:
            return variable
        node = lowering.resolver.node(leaf.node, owner)
        if not node.smooth:
            raise ModelError(
                f"'{owner.name}' has {text(leaf)}, which is not smooth, in an expression that the rules "
                f"do not show to be convex. {SMOOTH_OR_CONVEX}"
            )
        if node.size == 1 and node.height <= 1 and not node.general:
            return Objective(node, owner, lowering).problem()
        for each in post_order([node], lambda v: v.varying, searched):
            searched.add(id(each))
            if isinstance(each, Applied) and each.height == 1 and not each.general:
                lowering.argument(each)  # for its domain
        return Expansion(calls=True).add(leaf.node, np.array([leaf.place]), 1.0).expression()

    searched: set[int] = set()
    return compile_function(owner.name, expression, resolve)
