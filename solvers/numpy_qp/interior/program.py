"""A QP in the one form that the interior-point method works on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from pu_models import Problem
from pu_models.problem import Floats, Indices, Matrix, Sparse, Term, compact

Operator = Any  # a NumPy array, a SciPy sparse array or `Factored`: each has `@`, `.T` and `abs`


@dataclass(frozen=True, eq=False)
class Presolved:
    """The variables and rows of a problem that matter: no fixed variable, free row or row of weight zero.

    The rows of the constraints come first, and those of the quadratic terms after them.
    """

    problem: Problem
    matrices: list[Matrix]
    variables: Indices
    rows: Indices
    lower: Floats
    upper: Floats
    compliance: Floats

    @classmethod
    def of(cls, problem: Problem) -> Presolved:
        """Read each quadratic term as rows that give way."""
        terms = [term for term in problem.terms if coefficients(term)[0] > 0]
        targets = [-term.offset for term in terms]
        lower, upper = np.concatenate([problem.lower, *targets]), np.concatenate([problem.upper, *targets])
        stiffness = np.concatenate(
            [np.full(problem.n_rows, np.inf), *(2 * coefficients(t)[0] * t.weights for t in terms)]
        )
        rows = np.flatnonzero((np.isfinite(lower) | np.isfinite(upper)) & (stiffness > 1e-300))
        matrices = [group.matrix for group in problem.rows] + [term.matrix for term in terms]
        variables = np.flatnonzero(problem.lb != problem.ub)
        return cls(problem, matrices, variables, rows, lower[rows], upper[rows], 1 / stiffness[rows])

    def dense(self) -> Floats:
        """The rows as an array."""
        array, start = np.zeros((len(self.rows), len(self.variables))), 0
        for matrix in self.matrices:
            first, last = np.searchsorted(self.rows, (start, start + matrix.shape[0]))
            few = matrix if last - first == matrix.shape[0] else matrix.take(self.rows[first:last] - start)
            for block in few.blocks:
                free = self.problem.lb[block.columns] != self.problem.ub[block.columns]
                places = np.searchsorted(self.variables, block.columns[free])
                array[first:last, places] += block.to_dense()[:, free]
            start += matrix.shape[0]
        return array

    def sparse(self) -> Operator:
        """The rows as a CSR matrix."""
        parts = [sp.csr_array((0, self.problem.n_variables)), *(m.to_sparse() for m in self.matrices)]
        return self.restrict(sp.vstack(parts, format="csr"))

    def restrict(self, matrix: Sparse) -> Sparse:
        """What matters of a new CSR matrix over all rows and variables."""
        if len(self.rows) < matrix.shape[0]:
            matrix = matrix[self.rows]
        if len(self.variables) < matrix.shape[1]:
            matrix = matrix[:, self.variables]
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix

    def dense_quadratic(self) -> Floats:
        """`quadratic`, as an array."""
        whole = self.problem.quadratic
        if whole.shape[0] > 2 * len(self.variables) + 100:
            return np.asarray(self.quadratic().toarray())
        return np.asarray(whole.toarray()[self.variables][:, self.variables])

    def quadratic(self) -> Operator:
        """The sparse part of the Hessian."""
        whole = self.problem.quadratic
        return whole if len(self.variables) == whole.shape[0] else whole[self.variables][:, self.variables]

    def expand(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """A point and multipliers over all the problem's variables and rows."""
        problem = self.problem
        point, multipliers = problem.lb.copy(), np.zeros(problem.n_rows)
        point[self.variables] = x
        constraints = self.rows < problem.n_rows
        multipliers[self.rows[constraints]] = y[constraints]
        return point, multipliers


class Program:
    """``minimise constant + linear⊤x + ½x⊤·quadratic·x + ½Σ (Bx − target)ᵢ²/complianceᵢ``.

    ``lower`` and ``upper`` bound the *values* ``[x, Bx]``, where ``B`` is ``matrix``. A *tied* row has equal
    sides, its target, and asks for ``(Bx)ᵢ + complianceᵢ·yᵢ = targetᵢ``. With no compliance that is an
    equality. With some it is a row of a quadratic term, which is therefore never multiplied out.

    Every other finite side ``k`` asks for ``sign[k]·(values[at[k]] − side[k]) ≥ 0``.
    """

    def __init__(self, presolved: Presolved, matrix: Operator, quadratic: Operator) -> None:
        problem, variables = presolved.problem, presolved.variables
        self.n, self.m = len(variables), len(presolved.rows)
        self.matrix, self.transpose, self.quadratic = matrix, matrix.T, quadratic
        self.compliance = presolved.compliance
        self.soft = np.flatnonzero(presolved.compliance)

        linear, self.constant = linear_part(problem)
        fixed, shift = np.where(problem.lb == problem.ub, problem.lb, 0.0), np.zeros(self.m)
        if fixed.any():
            pull = problem.quadratic @ fixed
            self.constant += float(fixed @ (linear + pull / 2))
            linear = linear + pull
            shift = np.concatenate([[], *(part.matvec(fixed) for part in presolved.matrices)])[presolved.rows]
        self.linear = linear[variables]
        self.fixed_part = np.abs(shift)
        self.lower = np.concatenate([problem.lb[variables], presolved.lower - shift])
        self.upper = np.concatenate([problem.ub[variables], presolved.upper - shift])

        # A row without a free variable is met, or not, already. Rounding error must not give it a multiplier.
        self.widths = self.magnitudes @ np.ones(self.n)
        lower, upper = self.lower[self.n :], self.upper[self.n :]
        met = np.maximum(lower, -upper) <= 1e-9 * (1 + self.fixed_part)
        settled = (self.widths == 0) & (self.compliance == 0) & met
        lower[settled] = upper[settled] = 0.0

        loose = self.lower != self.upper
        self.tied = np.flatnonzero(~loose[self.n :])
        self.target = self.lower[self.n + self.tied]
        below, above = (np.flatnonzero(loose & np.isfinite(side)) for side in (self.lower, self.upper))
        self.at = np.concatenate([below, above])
        self.sign = np.concatenate([np.ones(len(below)), -np.ones(len(above))])
        self.side = np.concatenate([self.lower[below], self.upper[above]])

    @cached_property
    def magnitudes(self) -> Operator:
        """``|B|``."""
        return abs(self.matrix)

    def values(self, x: Floats) -> Floats:
        """``[x, Bx]``."""
        return np.concatenate([x, self.matrix @ x])

    def gather(self, per_side: Floats) -> Floats:
        """For each value, the sum over its sides."""
        return sums(self.at, per_side, self.n + self.m)

    def objective(self, values: Floats) -> float:
        """The objective, from `values`."""
        x, soft = values[: self.n], self.n + self.soft
        misfit = values[soft] - self.lower[soft]
        squares = misfit @ (misfit / self.compliance[self.soft])
        return float(self.constant + x @ (self.linear + self.quadratic @ x / 2) + squares / 2)


def sums(places: Indices, values: Floats, size: int) -> Floats:
    """For each of ``size`` places, the sum of the values that go there."""
    return np.bincount(places, values, size).astype(np.float64, copy=False)


def coefficients(term: Term) -> tuple[float, float, float]:
    """``(a, b, c)`` of the loss ``az² + bz + c`` of a term of a QP."""
    assert term.loss.polynomial is not None
    return term.loss.polynomial


def linear_part(problem: Problem) -> tuple[Floats, float]:
    """The objective's slope and constant, without the squares of its terms."""
    linear, constant = problem.linear, problem.constant
    for term in problem.terms:
        _, b, c = coefficients(term)
        if b:
            linear = linear + term.matrix.rmatvec(b * compact(term.weights))
        if b or c:
            constant += float(term.weights @ (b * term.offset + c))
    return linear, constant
