"""Turn forms and vectors into matrices. An atom that is met on the way becomes a node."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from pyomo.core.base.var import VarData

from ...problem import (
    Atom,
    Block,
    Data,
    DataBlock,
    DiagonalBlock,
    Floats,
    Indices,
    Matrix,
    ModelError,
    Node,
    PerRow,
    Rows,
    Sparse,
    SparseData,
    Term,
    compact,
    spread,
)
from ...problem.arrays import concatenate, pick
from ...problem.convexity import square_root
from ...problem.operators.algebra import composed, multiplied, selected, sparse_block, stacked
from ...problem.operators.merging import merged
from ..expressions.evaluation import Evaluator, current
from ..expressions.expansion import atom_values
from ..expressions.graph import Source, post_order
from ..expressions.parts import Flat, Scalars
from ..expressions.printing import text
from ..expressions.sources import Applied, Joined, Product, QuadraticForm
from ..expressions.sums import Sum
from .forms import Form
from .rules import NotConvexError
from .survey import SUM_SQUARES, Survey


class Affine(NamedTuple):
    """``matrix·x + offset``. The matrix is as wide as the problem was when it was made."""

    matrix: Matrix
    offset: PerRow

    def scaled(self, factor: PerRow) -> Affine:
        """With each row multiplied by a factor."""
        blocks = tuple(block for block in self.matrix.scaled(factor).blocks if np.any(block.scale))
        return Affine(Matrix(self.matrix.shape, blocks), factor * self.offset if np.any(self.offset) else 0.0)


class Gradient(NamedTuple):
    """``constant + Σ values⊤·x[columns]`` over the pieces."""

    pieces: list[tuple[Floats, Indices]]
    constant: float


@dataclass(frozen=True)
class Kept:
    """Assembled pieces. Each id is stored with its object, so that no other object can take it."""

    data: dict[Hashable, Data] = field(default_factory=dict)
    vectors: dict[int, tuple[Flat, Affine]] = field(default_factory=dict)
    gradients: dict[int, tuple[Sum, Gradient]] = field(default_factory=dict)


class Assembler:
    """Builds over the columns that a finished survey found, and those of the ``nodes`` after them.

    ``owner`` is the component to blame. ``sign`` is −1 under an expression that the objective subtracts,
    which has nodes of its own. What no Param enters is put in ``kept``, for a later assembler.
    """

    def __init__(self, survey: Survey, kept: Kept) -> None:
        self.survey = survey
        self.declared = self.width = int(survey.used.sum())
        self.nodes: list[Node] = []
        self.domains: dict[int, Rows] = {}
        self.origins: dict[Term | Rows, Source] = {}
        self.arrays: list[tuple[Any, Floats]] = []  # each ArrayParam that was read, with its values
        self._kept = kept
        self._column_of: Indices = np.cumsum(survey.used) - 1
        self._built: dict[float, dict[int, Affine | None]] = {1.0: {}, -1.0: {}}
        self._constants = Evaluator(self._fixed_value)

    def columns(self, variables: list[VarData]) -> Indices:
        """The columns of some variables."""
        return self._column_of[self.survey.slots.of(variables)]

    def affine_rows(self, forms: list[Form], owners: list[Any], sign: float = 1.0) -> Affine:
        """A row for each form."""
        columns = self.columns([variable for form in forms for _, variable in form.linear])
        factors = np.array([factor for form in forms for factor, _ in form.linear], dtype=np.float64)
        triples = [(factors, np.repeat(np.arange(len(forms)), [len(form.linear) for form in forms]), columns)]
        offset = np.array([form.constant for form in forms], dtype=np.float64)
        for row, form in enumerate(forms):
            for factor, total in form.sums:
                if not np.isfinite(factor):
                    raise not_finite(owners[row])
                gradient = self.gradient(total, owners[row], sign) if factor else Gradient([], 0.0)
                for values, columns in gradient.pieces:
                    used = np.flatnonzero(values)
                    triples.append((factor * values[used], np.full(len(used), row), columns[used]))
                offset[row] += factor * gradient.constant
        factors, rows, columns = map(np.concatenate, zip(*triples, strict=True))
        for bad in (*rows[~np.isfinite(factors)], *np.flatnonzero(~np.isfinite(offset))):
            raise not_finite(owners[bad])
        blocks = (sparse_block(len(forms), [(factors, rows, columns)]),) if len(columns) else ()
        return Affine(Matrix((len(forms), self.width), blocks), offset if offset.any() else 0.0)

    def gradient(self, total: Sum, owner: Any, sign: float = 1.0) -> Gradient:
        """A sum, which is linear in the variables and the nodes. It may cost a pass over its data."""
        if id(total) in self._kept.gradients:
            return self._kept.gradients[id(total)][1]
        source, places, weights = total.source, total.places, total.weights
        matrix, offset = self.source(source, owner, sign)
        blocks = matrix.blocks if places is None else [selected(block, places) for block in matrix.blocks]
        constants = weights * offset if places is None else weights * pick(offset, places)
        constant = float(np.sum(spread(constants, source.size if places is None else len(places))))
        gradient = Gradient([(block.rmatvec(weights), block.columns) for block in blocks], constant)
        if isinstance(source, Joined) and all(id(v) in self._kept.vectors for v in source.inputs):
            self._kept.gradients[id(total)] = total, gradient
        return gradient

    def vector(self, v: Flat, owner: Any, sign: float = 1.0) -> Affine:
        """The matrix and the offset of a vector."""
        if id(v) in self._kept.vectors:
            return self._kept.vectors[id(v)][1]
        blocks: list[Block] = []
        offset, plain = v.offset, True
        for part in v.parts:
            block, source = part.block, part.source
            if isinstance(block, DataBlock):
                block = replace(block, data=self._kept.data.setdefault(block.data.key, block.data))
            if isinstance(source, Scalars) and source.variables:
                columns = self._column_of[self.survey.slots.of_source(source)[block.columns]]
                blocks.append(replace(block, columns=columns))
                continue
            inner, plain = self.source(source, owner, sign), False
            blocks += [composed(block, each) for each in inner.matrix.blocks]
            if np.any(constants := pick(inner.offset, block.columns)):
                offset = offset + compact(block.matvec(spread(constants, len(block.columns)).copy()))
        if not all(np.isfinite(values).all() for values in (offset, *(block.scale for block in blocks))):
            raise not_finite(owner)
        affine = Affine(Matrix((v.size, self.declared if plain else self.width), merged(blocks)), offset)
        for array in (array for block in affine.matrix.blocks for array in (block.columns, block.scale)):
            if isinstance(array, np.ndarray):
                array.flags.writeable = False  # The certificate reads what the backend was given.
        if plain:
            self._kept.vectors[id(v)] = v, affine
        return affine

    def source(self, root: Source, owner: Any, sign: float = 1.0) -> Affine:
        """The matrix and the offset of a source."""
        built = self._built[sign]
        if id(root) not in built:
            for source in post_order([root], self.survey.below, built):
                plain = isinstance(source, Scalars) and source.variables
                built[id(source)] = None if plain else self._build(source, owner, sign)
        affine = built[id(root)]
        assert affine is not None
        return affine

    def numbers(self, v: Flat | Source, owner: Any) -> PerRow:
        """The present values of what has no free variables."""
        if isinstance(v, Flat) and not v.parts:
            return v.offset
        try:
            values = v.values(self._constants) if isinstance(v, Flat) else self._constants.source(v)
        except ModelError as error:
            raise ModelError(f"In '{owner.name}', {error}") from None
        except (ValueError, TypeError, ArithmeticError) as error:
            raise ModelError(
                f"'{owner.name}' cannot evaluate {text(v)} ({error}). Check its Params."
            ) from error
        return float(values[0]) if len(values) == 1 else values

    def argument(self, source: Applied, owner: Any, sign: float = 1.0) -> Affine:
        """An atom's argument, which further rows hold in the atom's domain."""
        (v,), atom = source.inputs, source.atom
        argument = self.vector(v, owner, sign)
        if atom.domain != Atom.domain and argument.matrix.blocks and id(source) not in self.domains:
            matrix, offset = argument if sign > 0 else self.vector(v, owner)
            lower, upper = (spread(end - offset, v.size) for end in atom.domain)
            rows = Rows(f"the domain of {atom.name.lstrip('-')} in {owner.name}", matrix, lower, upper)
            self.domains[id(source)], self.origins[rows] = rows, source
        return argument

    def constant(self, source: Applied, argument: PerRow, owner: Any) -> Floats:
        """The values of an atom whose argument has no variables."""
        values = atom_values(source.atom, spread(argument, source.inputs[0].size), source.width)
        if not np.isfinite(values).all():
            raise ModelError(f"In '{owner.name}', {text(source)} has no finite value. Check its Params.")
        return values

    def squares(self, source: QuadraticForm, owner: Any, sign: float) -> tuple[float, Affine]:
        """The ``s = ±1`` and the ``z`` with which a quadratic form is ``s·‖z‖²``, where ``sign·s`` counts."""
        matrix = source.matrix.data.to_sparse()
        side = -1.0 if matrix.diagonal().sum() < 0 else 1.0
        if (root := square_root(side * (matrix + matrix.T) / 2)) is None:
            raise NotConvexError(
                f"'{owner.name}' has {text(source)}, which is neither convex nor concave: P is indefinite. "
                "Pass a semidefinite P, or write the square as pm.sum_squares(A @ v)."
            )
        inner, offset = self.vector(source.inputs[0], owner, sign)
        blocks = tuple(multiplied(SparseData(root), block) for block in inner.blocks if root.nnz)
        return side, Affine(Matrix((root.shape[0], self.width), blocks), root @ spread(offset, root.shape[1]))

    def sparse(self, affine: Affine) -> tuple[Sparse, Floats]:
        """An affine map of the declared variables, written out."""
        matrix, offset = affine
        return matrix.widened(self.declared).to_sparse(), spread(offset, matrix.shape[0])

    def _build(self, source: Source, owner: Any, sign: float) -> Affine:
        if source.constant:
            return Affine(Matrix((source.size, self.width), ()), self.numbers(source, owner))
        if isinstance(source, Scalars):
            return self.affine_rows(self.survey.forms_of(source), [owner] * source.size, sign)
        if isinstance(source, Product):
            factor, v = source.inputs
            if not np.isfinite(values := self.numbers(factor, owner)).all():
                raise not_finite(owner)
            return self.vector(v, owner, sign).scaled(values)
        if isinstance(source, Joined):
            return self._stacked([self.vector(v, owner, sign) for v in source.inputs])
        if isinstance(source, QuadraticForm):
            side, z = self.squares(source, owner, sign)
            if not z.matrix.blocks:
                return Affine(Matrix((1, self.width), ()), side * float(np.sum(np.square(z.offset))))
            return self._node(SUM_SQUARES, z, source, owner, sign).scaled(side)
        assert isinstance(source, Applied)
        z = self.argument(source, owner, sign)
        if not z.matrix.blocks:
            return Affine(Matrix((source.size, self.width), ()), self.constant(source, z.offset, owner))
        return self._node(source.atom, z, source, owner, sign)

    def _stacked(self, pieces: list[Affine]) -> Affine:
        if len(pieces) == 1:
            return pieces[0]
        sizes = [piece.matrix.shape[0] for piece in pieces]
        blocks = stacked([piece.matrix.blocks for piece in pieces], sizes)
        offset = concatenate([spread(piece.offset, size) for piece, size in zip(pieces, sizes, strict=True)])
        return Affine(Matrix((sum(sizes), self.width), blocks), offset)

    def _node(self, atom: Atom, z: Affine, source: Source, owner: Any, sign: float) -> Affine:
        columns = np.arange(self.width, self.width + source.size)
        self.width += source.size
        offset, weights = spread(z.offset, z.matrix.shape[0]), spread(sign, source.size)
        self.nodes.append(node := Node(atom, z.matrix, offset, weights, owner.name, columns=columns))
        self.origins[node] = source
        return Affine(Matrix((source.size, self.width), (DiagonalBlock(columns),)), 0.0)

    def _fixed_value(self, leaf: Any) -> Any:
        if isinstance(leaf, VarData) and not leaf.fixed:
            raise ModelError(
                f"a vector is multiplied by {leaf}, which is no longer fixed. Fix it, or use a Param."
            )
        value = current(leaf)
        if leaf.is_indexed():
            self.arrays.append((leaf, value))
        return value


def not_finite(owner: Any) -> ModelError:
    """The error for a component with a coefficient that is NaN or infinite."""
    return ModelError(
        f"'{owner.name}' has a coefficient or a side that is NaN or infinite. Check its data and its Params."
    )
