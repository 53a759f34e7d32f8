"""A problem as the callbacks that NLP solvers take."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, Indices, Sparse, concatenate
from ..operators.products import group_sums
from ..statement import Function, Statement
from ..term import Term


class SmoothProgram:
    """``minimise f(x)`` subject to ``lower ≤ c(x) ≤ upper`` and ``lb ≤ x ≤ ub``.

    Derivatives that do not depend on ``x`` are computed once. The matrices are not to be written to.
    """

    def __init__(self, problem: Statement) -> None:
        self._problem = problem
        self.lower, self.upper = problem.lower, problem.upper
        self.lb, self.ub = problem.lb.copy(), problem.ub.copy()

    def objective(self, x: Floats) -> float:
        """``f(x)``."""
        return self._problem.objective(x)

    def gradient(self, x: Floats) -> Floats:
        """``∇f(x)``."""
        return self._problem.value_and_gradient(x)[1]

    def constraints(self, x: Floats) -> Floats:
        """``c(x)``."""
        return concatenate([group.values(x) for group in self._problem.rows])

    def jacobian(self, x: Floats) -> Sparse:
        """``∂c/∂x``, in CSR form."""
        if not self._row_functions:
            return self._linear_jacobian
        gradients = [function.gradient(x) for _, function in self._row_functions]
        return self._linear_jacobian + self._in_nonlinear_rows(concatenate(gradients))

    def hessian(self, x: Floats, y: Floats, objective_weight: float = 1.0) -> Sparse:
        """``objective_weight·∇²f(x) − Σᵢ yᵢ∇²cᵢ(x)``, full and in CSR form.

        ``y`` has the sign of ``Answer.row_duals``.
        """
        hessian = self._constant_hessian
        for term in self._smooth_terms:
            hessian = hessian + term.hessian(term.arguments(x))
        if objective_weight != 1:
            hessian = objective_weight * hessian
        weighted = [(-y[row], function) for row, function in self._row_functions]
        if self._problem.function is not None:
            weighted.append((objective_weight, self._problem.function))
        parts = [(f.columns, weight * sp.coo_array(f.hessian(x))) for weight, f in weighted if weight]
        return hessian + _embed(parts, len(x)) if parts else hessian

    def jacobian_pattern(self) -> Sparse:
        """A Boolean CSR matrix of the entries in which `jacobian` can be non-zero."""
        size = sum(len(function.columns) for _, function in self._row_functions)
        return (abs(self._linear_jacobian) + self._in_nonlinear_rows(np.ones(size))) != 0

    def hessian_pattern(self) -> Sparse:
        """A Boolean CSR matrix of the entries in which `hessian` can be non-zero."""
        pattern = abs(self._constant_hessian)
        generic = np.random.default_rng(0)  # products that cancel under these weights do so under all
        for term in self._smooth_terms:
            pattern = pattern + abs(term.matrix.gram(generic.uniform(1, 2, term.matrix.shape[0])))
            if not term.loss.entrywise:
                reach = group_sums(np.ones((len(term.weights), term.width))) @ abs(term.matrix.to_sparse())
                pattern = pattern + reach.T @ reach
        functions = [self._problem.function, *(function for _, function in self._row_functions)]
        parts = [(f.columns, _stored_entries(f, len(self.lb))) for f in functions if f is not None]
        pattern = pattern + abs(_embed(parts, len(self.lb)))
        return (pattern + pattern.T) != 0

    @cached_property
    def _smooth_terms(self) -> list[Term]:
        return [term for term in self._problem.terms if term.loss.polynomial is None]

    @cached_property
    def _constant_hessian(self) -> Sparse:
        hessian = self._problem.quadratic
        for term in self._problem.terms:
            if term.loss.polynomial is not None:
                hessian = hessian + term.hessian(term.offset)
        return sp.csr_array(hessian)

    @cached_property
    def _linear_jacobian(self) -> Sparse:
        parts = [group.matrix.to_sparse() for group in self._problem.rows]
        return sp.csr_array(sp.vstack([sp.csr_array((0, len(self.lb))), *parts], format="csr"))

    @cached_property
    def _row_functions(self) -> list[tuple[int, Function]]:
        groups = self._problem.rows
        ends = np.cumsum([len(group) for group in groups], dtype=np.intp)
        return [(end - 1, g.function) for end, g in zip(ends, groups, strict=True) if g.function is not None]

    def _in_nonlinear_rows(self, values: Floats) -> Sparse:
        """The matrix with ``values`` in the columns of each row's function, one row after another."""
        none = np.zeros(0, dtype=np.intp)
        rows = np.concatenate([none, *(np.full(len(f.columns), row) for row, f in self._row_functions)])
        columns = np.concatenate([none, *(f.columns for _, f in self._row_functions)])
        return sp.csr_array((values, (rows, columns)), self._linear_jacobian.shape)


def _stored_entries(function: Function, size: int) -> Sparse:
    """Ones where a function's Hessian stores an entry. Those places are the same at every point."""
    with np.errstate(all="ignore"):
        hessian = sp.coo_array(function.hessian(np.ones(size)))
    return sp.coo_array((np.ones(hessian.nnz), (hessian.row, hessian.col)), hessian.shape)


def _embed(parts: list[tuple[Indices, Sparse]], size: int) -> Sparse:
    """The sum of COO matrices, each over its own columns, as a matrix over all variables."""
    none = np.zeros(0, dtype=np.intp)
    rows = np.concatenate([none, *(columns[part.row] for columns, part in parts)])
    places = np.concatenate([none, *(columns[part.col] for columns, part in parts)])
    return sp.csr_array((concatenate([part.data for _, part in parts]), (rows, places)), (size, size))
