"""Units in which a problem's numbers are of order one, as a solver's absolute tolerances assume."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from pu_models.problem import Floats, Sparse, SparseQP

_PASSES = 6


@dataclass(frozen=True, eq=False)
class Scaling:
    """The solver sees ``(x − origin) / columns``, ``rows ∘ c(x)`` and ``cost · f(x)``: powers of two each."""

    columns: Floats
    rows: Floats
    cost: float
    origin: Floats | float = 0.0

    def apply(self, qp: SparseQP) -> SparseQP:
        """The QP in these units, without its constant."""
        origin = np.broadcast_to(self.origin, len(qp.q))
        bodies = qp.A @ origin
        return SparseQP(
            P=scaled(qp.P, self.cost * self.columns, self.columns),
            q=self.cost * self.columns * (qp.q + qp.P @ origin),
            constant=0.0,
            A=scaled(qp.A, self.rows, self.columns),
            lower=self.rows * (qp.lower - bodies),
            upper=self.rows * (qp.upper - bodies),
            lb=self.inward(qp.lb),
            ub=self.inward(qp.ub),
        )

    def inward(self, x: Floats) -> Floats:
        """A point, or bounds, as the solver sees them."""
        return (x - self.origin) / self.columns

    def outward(self, x: Floats) -> Floats:
        """A solver's point in the problem's own units."""
        return self.origin + self.columns * x

    def restore(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """A solver's point and multipliers in the problem's own units."""
        return self.outward(x), self.rows * y / self.cost


def equilibrate(hessian: Sparse, gradient: Floats, jacobian: Sparse) -> Scaling:
    """Ruiz's equilibration of ``[[H, A⊤], [A, 0]]``, with the objective's typical slope brought to one."""
    jacobian = sp.coo_array(jacobian)
    columns, rows = np.ones(jacobian.shape[1]), np.ones(jacobian.shape[0])
    diagonal, gradient, sizes = _sizes(hessian.diagonal()), _sizes(gradient), _sizes(jacobian.data)
    cost = _cost(diagonal, gradient, columns)
    for _ in range(_PASSES):
        entries = sizes * rows[jacobian.row] * columns[jacobian.col]
        column_sizes, row_sizes = cost * diagonal * columns**2, np.zeros_like(rows)
        np.maximum.at(column_sizes, jacobian.col, entries)
        np.maximum.at(row_sizes, jacobian.row, entries)
        columns /= np.sqrt(np.where(column_sizes > 0, column_sizes, 1))
        rows /= np.sqrt(np.where(row_sizes > 0, row_sizes, 1))
    columns, rows = power_of_two(columns), power_of_two(rows)
    return Scaling(columns, rows, float(power_of_two(_cost(diagonal, gradient, columns))))


def _sizes(values: Floats) -> Floats:
    return np.where(np.isfinite(values), np.abs(values), 0)


def _cost(diagonal: Floats, gradient: Floats, columns: Floats) -> float:
    sizes = np.maximum(gradient * columns, diagonal * columns**2)
    sizes = sizes[sizes > 0]
    return 1 / float(np.mean(sizes)) if len(sizes) else 1.0


def power_of_two(values: Floats | float) -> Floats:
    """The nearest powers of two, by which a number is scaled without rounding."""
    return np.asarray(np.exp2(np.clip(np.round(np.log2(values)), -100, 100)))


def scaled(matrix: Sparse, rows: Floats, columns: Floats) -> Sparse:
    """``diag(rows)·matrix·diag(columns)`` in CSC form."""
    matrix = sp.csc_array(matrix)
    data = matrix.data * rows[matrix.indices] * np.repeat(columns, np.diff(matrix.indptr))
    return sp.csc_array((data, matrix.indices, matrix.indptr), matrix.shape)
