"""One Newton step: the minimiser of a quadratic model over the problem's constraints."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, cg

from pu_models import Answer, Options, Problem, Start, Status
from pu_models.problem import DataBlock, Floats, QuadraticLoss, SparseData, Term, spread

from ..dense import cholesky
from .expansion import WIDEST, Expansion, cautious_curvatures, term_columns

Solver: TypeAlias = Callable[[Problem, Options], Answer]


@dataclass(frozen=True, eq=False)
class Step:
    """The model's minimiser ``x``, and the gradient there that ``row_duals`` and the bounds balance."""

    x: Floats
    balanced: Floats
    row_duals: Floats
    status: str = Status.OPTIMAL


def is_constrained(problem: Problem) -> bool:
    """Whether a row or a bound is in force, other than those that fix a variable."""
    free = problem.lb != problem.ub
    sides = [problem.lb[free], problem.ub[free], *(side for g in problem.rows for side in (g.lower, g.upper))]
    return any(np.isfinite(side).any() for side in sides)


class Stepper:
    """Takes each step in the cheapest way that the problem's shape allows."""

    def __init__(self, problem: Problem, solve_qp: Solver) -> None:
        self._problem, self.solve_qp = problem, solve_qp
        self.columns = term_columns(problem)
        self.height = sum(term.matrix.shape[0] for term in problem.terms)
        self.narrow = len(self.columns) <= min(max(2 * self.height, 500), WIDEST) or not problem.in_memory
        self.constrained = is_constrained(problem)
        self._free = np.flatnonzero(problem.lb != problem.ub)
        self._duals: Floats | None = None

    def __call__(
        self, point: Expansion, hessian: Floats | None, damping: float, caution: float, options: Options
    ) -> Step:
        """Step from ``point``. ``hessian`` is given if `narrow`; ``damping`` is added to its diagonal."""
        problem = self._problem
        if hessian is not None and not self.constrained and problem.n_variables == len(self.columns):
            return self._direct(point, hessian, damping)
        if hessian is None:
            terms = tuple(_square(term, point.x, caution) for term in problem.terms)
            added = sp.diags_array(np.full(len(self.columns), damping)).tocoo()
        else:
            terms, added = (), sp.coo_array(hessian + damping * np.eye(len(hessian)))
        places = (self.columns[added.row], self.columns[added.col])
        quadratic = sp.csr_array(
            problem.quadratic + sp.csr_array((added.data, places), problem.quadratic.shape)
        )
        linear = point.gradient - quadratic @ point.x
        constant = point.value - point.x @ (point.gradient + linear) / 2
        model = replace(problem, constant=float(constant), linear=linear, quadratic=quadratic, terms=terms)
        if not self.constrained and self.height > WIDEST and any(map(_is_sparse, terms)):
            return self._iterative(point, model)
        return self._constrained(point, model, options)

    def _direct(self, point: Expansion, hessian: Floats, damping: float) -> Step:
        free, x = self._free, point.x.copy()
        matrix = hessian + self._problem.quadratic.toarray()
        matrix.flat[:: len(x) + 1] += damping
        if len(free) < len(x):
            matrix = matrix[np.ix_(free, free)]
        x[free] -= cholesky(matrix)(point.gradient[free])
        return Step(x, np.zeros(len(x)), np.zeros(self._problem.n_rows))

    def _iterative(self, point: Expansion, model: Problem) -> Step:
        """Conjugate gradients, for sparse data that is both tall and wide, whose factors would fill in."""
        free = model.lb != model.ub
        diagonal = model.quadratic.diagonal() + sum(t.matrix.gram_diagonal(t.weights) for t in model.terms)
        shape = model.quadratic.shape
        hessian = LinearOperator(shape, lambda v: free * _hessian_product(model, v), dtype=float)
        inverse = sp.diags_array(1 / np.where(diagonal > 0, diagonal, 1.0))
        move, _ = cg(hessian, -point.gradient * free, rtol=1e-3, maxiter=1000, M=inverse)
        return Step(point.x + move, np.zeros(len(move)), np.zeros(model.n_rows))

    def _constrained(self, point: Expansion, model: Problem, options: Options) -> Step:
        start = None if self._duals is None else Start(point.x, self._duals)
        answer = self.solve_qp(model, replace(options, start=start, verbose=False))
        if answer.x is None or answer.status not in (Status.OPTIMAL, Status.INACCURATE):
            status = Status.FAILED if answer.status == Status.INACCURATE else answer.status
            return Step(point.x, np.zeros(len(point.x)), np.zeros(model.n_rows), status)
        x = np.asarray(answer.x, dtype=np.float64)
        duals = np.zeros(model.n_rows) if answer.row_duals is None else answer.row_duals
        self._duals = np.asarray(duals, dtype=np.float64)
        balanced = point.gradient + _hessian_product(model, x - point.x)
        return Step(x, balanced if self.constrained else np.zeros(len(x)), self._duals)


def _square(term: Term, x: Floats, caution: float) -> Term:
    """The second-order part of a term around ``x``, which keeps its matrix factored."""
    scores = term.matrix.matvec(x)
    curvatures = cautious_curvatures(term, scores + term.offset, caution)
    return Term(QuadraticLoss(0.5, 0, 0), term.matrix, -scores, spread(curvatures, len(scores)), term.name)


def _hessian_product(model: Problem, v: Floats) -> Floats:
    product: Floats = model.quadratic @ v
    for term in model.terms:
        product += term.matrix.rmatvec(term.weights * term.matrix.matvec(v))
    return product


def _is_sparse(term: Term) -> bool:
    return any(isinstance(b, DataBlock) and isinstance(b.data, SparseData) for b in term.matrix.blocks)
