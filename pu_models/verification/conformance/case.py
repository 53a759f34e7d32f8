"""One small problem as plain arrays, with the answer that it is known to have."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pyomo.environ as pyo
import scipy.sparse as sp
from scipy.special import expit

from ...problem import (
    Atom,
    Cone,
    DataBlock,
    DenseData,
    Floats,
    Function,
    Indices,
    Matrix,
    PiecewiseLinear,
    Problem,
    QuadraticLoss,
    Rows,
    SmoothLoss,
    Sparse,
    Term,
)

LOSSES: dict[str, Atom] = {
    "square": QuadraticLoss(0.5, -1, 2),
    "softplus": SmoothLoss(lambda z: np.logaddexp(0, z), expit, lambda z: expit(z) * expit(-z)),
    "kinked": PiecewiseLinear(slopes=[-1, 0.5], offsets=[0, 0]),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Case:
    """``minimise ½x⊤Px + q⊤x + weights⊤loss(B·x + offset)`` over ``lower ≤ Ax ≤ upper``, ``lb ≤ x ≤ ub``.

    With ``exp_cap`` there is one more row, ``Σ exp(xⱼ) ≤ exp_cap``. With ``cone`` there are more, and each
    run of ``cone_width`` entries of ``C·x − apex`` lies in that cone. The first ``integers`` variables are
    whole. If ``status`` is optimal, ``x`` and ``row_duals`` are a solution; ``unique`` names those of the two
    that are the only one. Variable ``j`` is of the size ``units[j]``, and the objective of the size ``cost``.
    """

    P: Floats
    q: Floats
    A: Floats
    lower: Floats
    upper: Floats
    lb: Floats
    ub: Floats
    loss: str | None = None
    B: Any = None
    offset: Any = None
    weights: Any = None
    exp_cap: float | None = None
    cone: Cone | None = None
    cone_width: int | None = None
    C: Floats | None = None
    apex: Floats | None = None
    integers: int | None = None
    status: str = "optimal"
    x: Floats
    row_duals: Floats
    unique: tuple[str, ...] = ()
    units: Floats | float = 1.0
    cost: float = 1.0

    def problem(self) -> Problem:
        """What a backend is given. It shares no array with the case."""
        size, terms, rows = len(self.q), [], []
        if self.loss is not None:
            # Two terms, so that a backend must add them up, and meets dense and sparse data.
            dense = Matrix((2, size), (DataBlock(DenseData(self.B[:2].copy()), np.arange(size)),))
            for data, part in ((dense, slice(0, 2)), (Matrix.from_sparse(self.B[2:]), slice(2, None))):
                terms.append(
                    Term(LOSSES[self.loss], data, self.offset[part].copy(), self.weights[part].copy())
                )
        for name, part in (("first", slice(0, 1)), ("rest", slice(1, None))):
            if len(self.A[part]):
                sides = (self.lower[part].copy(), self.upper[part].copy())
                rows.append(Rows(name, Matrix.from_sparse(self.A[part]), *sides))
        if self.exp_cap is not None:
            function: Function = _SumOfExponentials(np.arange(size))
            rows.append(
                Rows("cap", Matrix((1, size), ()), np.array([-np.inf]), np.array([self.exp_cap]), function)
            )
        if self.C is not None and self.apex is not None:
            sides, width = (self.apex.copy(), self.apex + np.inf), self.cone_width or 1
            rows.append(Rows("cones", Matrix.from_sparse(self.C), *sides, cone=self.cone, width=width))
        parts = self.q.copy(), sp.csr_array(self.P), tuple(terms), tuple(rows), self.lb.copy(), self.ub.copy()
        return Problem(0.0, *parts, integers=np.arange(self.integers or 0))

    def objective(self, x: Floats) -> float:
        """The objective, from the arrays alone."""
        value = float(x @ self.P @ x / 2 + self.q @ x)
        if self.loss is None:
            return value
        return value + float(self.weights @ LOSSES[self.loss].value(self.B @ x + self.offset))

    def gradient(self, x: Floats) -> Floats:
        """The objective's gradient, from the arrays alone."""
        if self.loss is None:
            return self.P @ x + self.q
        slopes: Floats = self.B.T @ (self.weights * LOSSES[self.loss].derivative(self.B @ x + self.offset))
        return self.P @ x + self.q + slopes

    def linearised(self, x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The Jacobian, bodies, lower sides and upper sides of all rows at ``x``."""
        if self.exp_cap is None:
            return self.A, self.A @ x, self.lower, self.upper
        jacobian, bodies = np.vstack([self.A, np.exp(x)]), np.append(self.A @ x, np.exp(x).sum())
        return jacobian, bodies, np.append(self.lower, -np.inf), np.append(self.upper, self.exp_cap)

    def __repr__(self) -> str:
        given = [(field.name, getattr(self, field.name)) for field in fields(self)]
        hidden = () if self.status == "optimal" else ("x", "row_duals", "unique")
        lines = [
            f"    {name}={value!r}," for name, value in given if value is not None and name not in hidden
        ]
        return "\n".join(["Case(", *lines, ")"])


@dataclass(eq=False)
class _SumOfExponentials:
    columns: Indices
    name: str = "cap"

    def value(self, x: Floats) -> float:
        return float(np.exp(x[self.columns]).sum())

    def gradient(self, x: Floats) -> Floats:
        return np.exp(x[self.columns])

    def hessian(self, x: Floats) -> Sparse:
        places = np.arange(len(self.columns))
        return sp.coo_array((np.exp(x[self.columns]), (places, places)))

    def written(self, x: Sequence[Any]) -> Any:
        return sum(pyo.exp(x[column]) for column in self.columns)
