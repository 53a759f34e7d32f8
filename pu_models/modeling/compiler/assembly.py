"""Turn forms and vectors into the matrices and terms of a problem."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from pyomo.core.base.var import VarData

from ...problem import (
    Block,
    Data,
    DataBlock,
    DiagonalBlock,
    Floats,
    Function,
    Indices,
    Matrix,
    ModelError,
    PerRow,
    PiecewiseLinear,
    Problem,
    QuadraticLoss,
    Sparse,
    Term,
    compact,
    spread,
)
from ...problem.operators.merging import merged
from ..expressions.parts import Part, Scalar
from ..expressions.terms import LossSum, QuadraticForm, VectorSum
from ..expressions.vector import Vector
from .forms import Form, parameter_value
from .survey import Survey


@dataclass(frozen=True)
class Kept:
    """Assembled pieces. Each id is stored with its object, so that no other object can take it."""

    data: dict[Hashable, Data] = field(default_factory=dict)
    vectors: dict[int, tuple[Vector, Matrix, PerRow]] = field(default_factory=dict)
    gradients: dict[int, tuple[VectorSum, Floats]] = field(default_factory=dict)


class Assembler:
    """Builds over the columns that a finished survey found. ``owner`` is the component to blame.

    What no Param enters is put in ``kept``, where a later assembler over the same columns finds it.
    """

    def __init__(self, survey: Survey, kept: Kept) -> None:
        self._kept = kept
        self._survey = survey
        self._column_of: Indices = np.cumsum(survey.used) - 1
        self.width = int(survey.used.sum())

    def columns(self, variables: list[VarData]) -> Indices:
        """The columns of some variables."""
        return self._column_of[self._survey.slots.of(variables)]

    def affine_rows(self, forms: list[Form], owners: list[Any]) -> tuple[Sparse, Floats]:
        """A CSR matrix and an offset, with a row for each affine form."""
        columns = self.columns([variable for form in forms for _, variable in form.linear])
        factors = np.array([factor for form in forms for factor, _ in form.linear], dtype=np.float64)
        rows = np.repeat(np.arange(len(forms)), [len(form.linear) for form in forms])
        triples = [(factors, rows, columns)]
        offset = np.array([form.constant for form in forms], dtype=np.float64)
        for row, form in enumerate(forms):
            if form.sums:
                totals = self.objective(Form(sums=form.sums), owners[row])
                touched = np.flatnonzero(totals.linear)
                triples.append((totals.linear[touched], np.full(len(touched), row), touched))
                offset[row] += totals.constant
        factors, rows, columns = map(np.concatenate, zip(*triples, strict=True))
        for bad in (*rows[~np.isfinite(factors)], *np.flatnonzero(~np.isfinite(offset))):
            raise not_finite(owners[bad])
        return sp.csr_array((factors, (rows, columns)), (len(forms), self.width)), offset

    def vector(self, v: Vector, owner: Any) -> tuple[Matrix, PerRow]:
        """The matrix and the offset of a vector."""
        if id(v) in self._kept.vectors:
            return self._kept.vectors[id(v)][1:]
        blocks: list[Block] = []
        offset = v._offset
        for part in v._parts:
            part_blocks, part_offset = self._part(part, owner)
            blocks += part_blocks
            offset = offset + part_offset
        if not all(np.isfinite(values).all() for values in (offset, *(block.scale for block in blocks))):
            raise not_finite(owner)
        matrix = Matrix((v.size, self.width), merged(blocks))
        for array in (array for block in matrix.blocks for array in (block.columns, block.scale)):
            if isinstance(array, np.ndarray):
                array.flags.writeable = False  # The certificate reads what the backend was given.
        if all(part.source.distinct_variables and isinstance(part.coefficient, int) for part in v._parts):
            self._kept.vectors[id(v)] = v, matrix, offset
        return matrix, offset

    def _part(self, part: Part, owner: Any) -> tuple[list[Block], PerRow]:
        coefficient = parameter_value(part.coefficient, owner)
        block = part.block if coefficient == 1 else part.block.scaled(coefficient)
        if isinstance(block, DataBlock):
            block = replace(block, data=self._kept.data.setdefault(block.data.key, block.data))
        if part.source.distinct_variables:
            columns = self._column_of[self._survey.slots.of_source(part.source)]
            return [replace(block, columns=columns[block.columns])], 0.0
        forms = self._survey.forms_of(part.source)
        rows, constants = self.affine_rows(forms, [owner] * len(forms))
        rows, constants = rows[block.columns], constants[block.columns]
        offset = compact(block.matvec(constants)) if constants.any() else 0.0
        if isinstance(block, DiagonalBlock):
            return [inner.scaled(block.scale) for inner in Matrix.from_sparse(rows).blocks], offset
        columns = np.unique(rows.indices).astype(np.intp)
        mixing = rows[:, columns] if block.mixing is None else sp.csr_array(block.mixing @ rows[:, columns])
        return [replace(block, columns=columns, mixing=mixing)] if len(columns) else [], offset

    def objective(self, form: Form, owner: Any, sign: float = 1.0) -> Problem:
        """``sign·form``, as a problem without rows or bounds."""
        total = _Total(self.width)
        total.constant = sign * form.constant
        if form.linear:
            factors, variables = zip(*form.linear, strict=True)
            np.add.at(total.linear, self.columns(list(variables)), sign * np.array(factors))
        if form.pairs:
            factors, left, right = zip(*form.pairs, strict=True)
            places = (self.columns(list(left)), self.columns(list(right)))
            total.add_form(sp.csr_array((sign * np.array(factors), places), (self.width, self.width)))
        for factor, term in form.sums:
            if not np.isfinite(factor):
                raise not_finite(owner)
            matrix, offset = self.vector(term.vector, owner)
            if isinstance(term, LossSum) and term.linear:
                total.constant += sign * factor * term.at(np.asarray(offset))
                total.linear += sign * factor * self._gradient(term, matrix)
            else:
                total.add_sum(sign * factor, term, matrix, offset, owner.name)
        function = None if form.nonlinear is None else self.function(sign * form.nonlinear, form, owner)
        problem = total.problem(function)
        if not all(np.isfinite(v).all() for v in (problem.constant, problem.linear, problem.quadratic.data)):
            raise not_finite(owner)
        return problem

    def _gradient(self, term: LossSum, matrix: Matrix) -> Floats:
        """The gradient of a linear sum, which costs a pass over its data."""
        assert isinstance(term.loss, QuadraticLoss)
        if id(term) in self._kept.gradients:
            return self._kept.gradients[id(term)][1]
        gradient = matrix.rmatvec(term.weights * term.loss.b)
        if id(term.vector) in self._kept.vectors:
            self._kept.gradients[id(term)] = term, gradient
        return gradient

    def function(self, expression: Scalar, form: Form, owner: Any) -> Function:
        """A general smooth expression over the variables and proxies of ``form``."""
        from ..autodiff import compile_function

        def resolve(variable: VarData) -> int | float | Problem:
            if id(variable) not in form.proxies:
                return float(variable.value) if variable.fixed else int(self.columns([variable])[0])
            term = form.proxies[id(variable)]
            if isinstance(term, LossSum) and isinstance(term.loss, PiecewiseLinear):
                raise ModelError(
                    f"'{owner.name}' has a piecewise-linear sum_loss, which can only be a summand of the "
                    "objective. Declare slack variables above its lines, and use their pm.total."
                )
            return self.objective(Form(sums=[(1.0, term)]), owner)

        return compile_function(owner.name, expression, resolve)


class _Total:
    """An objective, while its summands are being added."""

    def __init__(self, width: int) -> None:
        self.constant = 0.0
        self.linear = np.zeros(width)
        self._diagonal = np.zeros(width)
        self._quadratic: list[Sparse] = []
        self._terms: list[Term] = []

    def add_form(self, matrix: Sparse) -> None:
        """Add ``x⊤·matrix·x``."""
        self._quadratic.append(matrix + matrix.T)

    def add_sum(self, factor: float, term: VectorSum, matrix: Matrix, offset: PerRow, name: str) -> None:
        """Add ``factor·term``, where the term's vector is ``matrix·x + offset``."""
        size = matrix.shape[0]
        if isinstance(term, QuadraticForm):
            inner, rows, shift = factor * term.matrix.to_sparse(), matrix.to_sparse(), spread(offset, size)
            self.add_form(rows.T @ inner @ rows)
            self.linear += rows.T @ (inner @ shift + inner.T @ shift)
            self.constant += shift @ (inner @ shift)
            return
        assert isinstance(term, LossSum)
        loss, weights = term.loss, factor * term.weights
        diagonal = len(matrix.blocks) == 1 and isinstance(matrix.blocks[0], DiagonalBlock)
        if isinstance(loss, QuadraticLoss) and (diagonal or not matrix.blocks):
            shift = np.asarray(offset)
            self.constant += float(np.sum(spread(weights * loss.value(shift), size)))
            if loss.b or np.any(offset):
                self.linear += matrix.rmatvec(weights * loss.derivative(shift))
            self._diagonal += matrix.gram_diagonal(2 * loss.a * weights)
            return
        for signed in (np.maximum(weights, 0), np.minimum(weights, 0)):
            if size and np.any(signed):
                self._terms.append(Term(loss, matrix, spread(offset, size), spread(signed, size), name))

    def problem(self, function: Function | None) -> Problem:
        """The finished objective."""
        width = len(self.linear)
        places = np.flatnonzero(self._diagonal)
        starts = np.concatenate([[0], np.cumsum(self._diagonal != 0)])
        quadratic = sp.csr_array((self._diagonal[places], places, starts), (width, width))
        if self._quadratic:
            quadratic = sp.csr_array(sum(self._quadratic, quadratic))
            quadratic.eliminate_zeros()
        free = spread(-np.inf, width), spread(np.inf, width)
        return Problem(float(self.constant), self.linear, quadratic, tuple(self._terms), (), *free, function)


def not_finite(owner: Any) -> ModelError:
    """The error for a component with a coefficient that is NaN or infinite."""
    return ModelError(
        f"'{owner.name}' has a coefficient or a side that is NaN or infinite. Check its data and its Params."
    )
