"""Sort the summands of an objective into a linear part, a quadratic part, terms, and a smooth function."""

from __future__ import annotations

from dataclasses import replace
from heapq import heappop, heappush
from typing import Any

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp
from pyomo.core.base.var import VarData

from ...problem import (
    Atom,
    DiagonalBlock,
    Function,
    ModelError,
    PerRow,
    Problem,
    Sparse,
    Term,
    compact,
    spread,
)
from ...problem.operators.data import DenseData, compressed
from ..autodiff import compile_function
from ..expressions.expansion import AtomCall
from ..expressions.graph import Scalar, Source
from ..expressions.parts import Flat
from ..expressions.printing import text
from ..expressions.reductions import SQUARE
from ..expressions.sources import Applied, Joined, Product, QuadraticForm
from ..expressions.sums import Sum
from .assembly import Affine, Assembler, not_finite
from .forms import Form, Products
from .rules import SMOOTH_OR_CONVEX


def objective(
    form: Form, owner: Any, assembler: Assembler, sign: float = 1.0, smooth: bool = False
) -> Problem:
    """``sign·form``, as a problem in the declared variables, without rows or bounds.

    With ``smooth``, smooth atoms inside each other go into the function, and need not follow the rules.
    """
    total = _Total(assembler, owner, smooth)
    total.add_form(form, sign)
    return total.problem()


def function(expression: Scalar, owner: Any, assembler: Assembler) -> Function:
    """A general smooth expression."""

    def resolve(leaf: VarData | Sum) -> Any:
        if isinstance(leaf, VarData):
            return float(leaf.value) if leaf.fixed else int(assembler.columns([leaf])[0])
        source, traits = leaf.source, assembler.survey.traits(leaf.source)
        if not traits.smooth:
            raise ModelError(
                f"'{owner.name}' has {text(leaf)}, which is not smooth, in an expression that the rules "
                f"do not show to be convex. {SMOOTH_OR_CONVEX}"
            )
        if traits.height <= 1 and not traits.general and leaf.places is None:
            problem = objective(Form(sums=[(1.0, leaf)]), owner, assembler)
            return replace(problem, terms=tuple(term.widened(assembler.declared) for term in problem.terms))
        if not isinstance(source, Applied) or not source.atom.entrywise:
            return leaf.expr
        if traits.height == 1 and not traits.general:
            assembler.argument(source, owner)  # for its domain
        places, weights = (array.tolist() for array in leaf.summands())
        calls = (
            (weight, *source.group(place)) for place, weight in zip(places, weights, strict=True) if weight
        )
        return pyo.quicksum(weight * AtomCall(group, atom) for weight, atom, group in calls)

    return compile_function(owner.name, expression, resolve)


class _Total:
    """An objective, while its summands are being added.

    Weights are carried down through all that is linear, until they reach an atom and make a term of it.
    """

    def __init__(self, assembler: Assembler, owner: Any, smooth: bool) -> None:
        self._assembler, self._survey, self._owner, self._smooth = assembler, assembler.survey, owner, smooth
        self._constant = 0.0
        self._linear, self._diagonal = np.zeros(assembler.declared), np.zeros(assembler.declared)
        self._quadratic: list[Sparse] = []
        self._symmetric: list[Sparse] = []
        self._terms: list[Term] = []
        self._nonlinear: list[Scalar] = []
        self._weights: dict[Source, PerRow] = {}
        self._queue: list[int] = []

    def add_form(self, form: Form, factor: float) -> None:
        """Add ``factor·form``."""
        self._constant += factor * form.constant
        if form.linear:
            factors, variables = zip(*form.linear, strict=True)
            np.add.at(self._linear, self._assembler.columns(list(variables)), factor * np.array(factors))
        for weight, total in form.sums:
            self._add_sum(total, factor * weight)
        if form.products is not None:
            self._add_products(form.products, factor)
        self._nonlinear += [factor * weight * node for weight, node in form.nonlinear]

    def _add_sum(self, total: Sum, factor: float) -> None:
        if not np.isfinite(factor):
            raise not_finite(self._owner)
        source = total.source
        if self._survey.traits(source).affine:
            pieces, constant = self._assembler.gradient(total, self._owner)
            self._constant += factor * constant
            for values, columns in pieces:
                self._linear[columns] += factor * values
            return
        if source not in self._weights:
            heappush(self._queue, -self._survey.place(source))
        weights = self._weights.setdefault(source, 0.0)
        if total.places is None:
            self._weights[source] = weights + factor * total.weights
        else:
            if not isinstance(weights, np.ndarray):
                weights = self._weights[source] = np.full(source.size, weights)
            np.add.at(weights, total.places, factor * total.weights)

    def _add_vector(self, v: Flat, weights: PerRow) -> None:
        curved = [part for part in v.parts if not self._survey.traits(part.source).affine]
        affine = Flat(v.size, tuple(part for part in v.parts if part not in curved), v.offset)
        for part in curved:
            places = None if part.whole else part.block.columns
            self._add_sum(Sum(part.source, compact(part.block.rmatvec(weights)), places), 1.0)
        matrix, offset = self._assembler.vector(affine, self._owner)
        self._constant += float(np.sum(spread(weights * offset, v.size)))
        for block in matrix.blocks:
            self._linear[block.columns] += block.rmatvec(weights)

    def _open(self, source: Source, weights: PerRow) -> None:
        traits = self._survey.traits(source)
        if isinstance(source, Joined):
            for v, start in zip(source.inputs, source.starts, strict=False):
                self._add_vector(v, compact(spread(weights, source.size)[start : start + v.size]))
        elif isinstance(source, Product):
            if not np.isfinite(factor := self._assembler.numbers(source.inputs[0], self._owner)).all():
                raise not_finite(self._owner)
            self._add_vector(source.inputs[1], weights * factor)
        elif not isinstance(source, Applied | QuadraticForm):
            for form, weight in zip(self._survey.forms_of(source), spread(weights, source.size), strict=True):
                self.add_form(form, float(weight))
        elif traits.general or (self._smooth and traits.smooth and traits.height > 1):
            self._nonlinear.append(Sum(source, weights))
        elif isinstance(source, QuadraticForm):
            self._add_quadratic_form(source, float(np.sum(weights)))
        else:
            for sign in (1.0, -1.0):
                if np.any(signed := sign * np.maximum(sign * weights, 0)):
                    z = self._assembler.argument(source, self._owner, sign)
                    if z.matrix.blocks:
                        self._add_term(source.atom, z, signed, source)
                    else:
                        values = self._assembler.constant(source, z.offset, self._owner)
                        self._constant += float(np.sum(signed * values))

    def _add_term(self, atom: Atom, z: Affine, weights: PerRow, source: Source) -> None:
        size, (block, *others) = z.matrix.shape[0], z.matrix.blocks
        own_variables = (
            not others and isinstance(block, DiagonalBlock) and block.columns.max() < len(self._linear)
        )
        if atom.polynomial is not None and own_variables:
            shift = np.asarray(z.offset)
            self._constant += float(np.sum(spread(weights * atom.value(shift), size)))
            self._linear[block.columns] += block.rmatvec(weights * atom.derivative(shift))
            self._diagonal[block.columns] += block.rmatvec(2 * atom.polynomial[0] * weights, np.square)
            return
        weights = spread(weights, size if atom.entrywise else source.size)
        term = Term(atom, z.matrix, spread(z.offset, size), weights, self._owner.name)
        if atom.entrywise and atom.domain != Atom.domain and not weights.all():
            term = term.take(np.flatnonzero(weights))  # Such rows go to the end of the domain, as 0·log 0.
        self._terms.append(term)
        self._assembler.origins[term] = source

    def _add_quadratic_form(self, source: QuadraticForm, factor: float) -> None:
        if self._survey.traits(source).height > 1:
            concave = factor * source.matrix.data.to_sparse().diagonal().sum() < 0
            side, z = self._assembler.squares(source, self._owner, -1.0 if concave else 1.0)
            if z.matrix.blocks:
                self._add_term(SQUARE, z, factor * side, source)
            else:
                self._constant += factor * side * float(np.sum(np.square(z.offset)))
            return
        v = self._assembler.vector(source.inputs[0], self._owner)
        data, block = source.matrix.data, v.matrix.blocks[0] if len(v.matrix.blocks) == 1 else None
        plain = isinstance(block, DiagonalBlock) and not np.any(v.offset) and not np.ndim(block.scale)
        if (
            block
            and plain
            and isinstance(data, DenseData)
            and np.array_equal(block.columns, np.arange(len(self._linear)))
        ):
            # A kernel matrix over all variables, for which sparse products would take most of a solve.
            both = data.array + data.array.T
            both *= factor * block.scale**2
            self._symmetric.append(compressed(both, block.columns, len(both)))
        else:
            self._add_bilinear(v, factor * data.to_sparse(), v)

    def _add_products(self, products: Products, factor: float) -> None:
        factors, left, right = products
        if self._survey.traits(left).affine and self._survey.traits(right).affine:
            sides = [self._assembler.source(side, self._owner) for side in (left, right)]
            self._add_bilinear(sides[0], sp.diags_array(factor * factors, format="csr"), sides[1])
        else:
            triples = zip((factor * factors).tolist(), left.items, right.items, strict=True)
            self._nonlinear += [weight * (a * b) for weight, a, b in triples]

    def _add_bilinear(self, left: Affine, inner: Sparse, right: Affine) -> None:
        """Add ``left⊤·inner·right``."""
        (a, p), (b, q) = self._assembler.sparse(left), self._assembler.sparse(right)
        self._quadratic.append(sp.coo_array(a.T @ inner @ b))
        self._linear += a.T @ (inner @ q) + b.T @ (inner.T @ p)
        self._constant += p @ (inner @ q)

    def problem(self) -> Problem:
        """The finished objective."""
        while self._queue:
            source = self._survey.sources[-heappop(self._queue)]
            if np.any(weights := self._weights.pop(source)) and source.size:
                self._open(source, weights)
        width = len(self._linear)
        places = np.flatnonzero(self._diagonal)
        starts = np.concatenate([[0], np.cumsum(self._diagonal != 0)])
        quadratic = sp.csr_array((self._diagonal[places], places, starts), (width, width))
        if self._quadratic:
            values, *coords = map(
                np.concatenate, zip(*((m.data, *m.coords) for m in self._quadratic), strict=True)
            )
            half = sp.csr_array((values, tuple(coords)), (width, width))
            quadratic = sp.csr_array(quadratic + half + half.T)
            quadratic.eliminate_zeros()
        for part in self._symmetric:
            quadratic = quadratic + part if quadratic.nnz else part
        if not all(np.isfinite(values).all() for values in (self._constant, self._linear, quadratic.data)):
            raise not_finite(self._owner)
        rest = (
            function(pyo.quicksum(self._nonlinear), self._owner, self._assembler) if self._nonlinear else None
        )
        free = spread(-np.inf, width), spread(np.inf, width)
        return Problem(float(self._constant), self._linear, quadratic, tuple(self._terms), (), *free, rest)
