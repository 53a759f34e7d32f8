"""A small QP with rows, through its dual (compare Goldfarb and Idnani, 1983).

With the equations solved once and for all, the slacks of the other sides are ``s₀ + Mλ`` in their
multipliers. So the dual is a QP in the box ``λ ≥ 0``. The factors and ``M`` depend only on the matrices, and
are kept for the next solve of a loop that changes sides or costs, as model predictive control does.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from pu_models import Answer, Problem, Status
from pu_models.backend.clock import Clock
from pu_models.certificate import judge
from pu_models.problem import Floats, Mask, Matrix

from ..dense import cholesky, dense_hessian, pivoted_lu
from .effort import Effort
from .hessians import rank_bound
from .projected_newton import minimise_in_box

_SMALL = 600  # variables and equations; and as many other sides
_KEPT: WeakKeyDictionary[Matrix, tuple[list[object], _Factors]] = WeakKeyDictionary()


class _Factors:
    """``normals`` has a row for each variable and each row. ``at`` and ``sign`` list the finite sides."""

    def __init__(self, problem: Problem, equal: Mask, below: Mask, above: Mask) -> None:
        n, count = problem.n_variables, int(equal.sum())
        normals = np.vstack([np.eye(n), *(group.matrix.to_sparse().toarray() for group in problem.rows)])
        self.at = np.append(np.flatnonzero(below), np.flatnonzero(above))
        self.sign = np.repeat([1.0, -1.0], [below.sum(), above.sum()])
        self.sides = self.sign[:, None] * normals[self.at]
        self.whole: Floats = np.block(
            [[dense_hessian(problem), normals[equal].T], [normals[equal], np.zeros((count, count))]]
        )
        self.solve = pivoted_lu(self.whole.copy())
        self.responses = self.solve(np.vstack([self.sides.T, np.zeros((count, len(self.at)))]))
        self.coupling: Floats = self.sides @ self.responses[:n]


def by_dual(problem: Problem, clock: Clock) -> Answer | None:
    """Minimise a small QP that is strictly convex within its equations; None if it proves to be another."""
    n, lower, upper = (
        problem.n_variables,
        np.append(problem.lb, problem.lower),
        np.append(problem.ub, problem.upper),
    )
    equal = lower == upper
    below, above = np.isfinite(lower) & ~equal, np.isfinite(upper) & ~equal
    size = max(n + equal.sum(), below.sum() + above.sum(), problem.n_rows)
    if size > _SMALL or not problem.in_memory or rank_bound(problem) + equal.sum() < n:
        return None
    identity: list[object] = [np.concatenate([equal, below, above]).tobytes(), *problem.terms]
    identity += [
        each.tobytes()
        for each in (problem.quadratic.data, problem.quadratic.indices, problem.quadratic.indptr)
    ]
    first, *others = (group.matrix for group in problem.rows)
    known, factors = _KEPT.get(first, (None, None))
    if factors is None or known != identity + others:
        _KEPT[first] = identity + others, (factors := _Factors(problem, equal, below, above))

    rhs = np.append(-problem.value_and_gradient(np.zeros(n))[1], lower[equal])
    free = factors.solve(rhs)
    sides = np.where(factors.sign > 0, lower[factors.at], upper[factors.at])
    slacks, zeros = factors.sides @ free[:n] - factors.sign * sides, np.zeros(len(sides))
    effort = Effort(problem, n, clock)
    held = minimise_in_box(
        factors.coupling, slacks, zeros, (zeros, zeros + np.inf), n - int(equal.sum()), effort
    )
    solution = free + factors.responses @ held
    rhs[:n] += held @ factors.sides
    solution += factors.solve(
        rhs - factors.whole @ solution
    )  # so that each equation holds to its own rounding
    active = np.flatnonzero(held)
    misses = (factors.sign * sides - factors.sides @ solution[:n])[active]
    solution += factors.responses[:, active] @ cholesky(factors.coupling[np.ix_(active, active)], 1e-8)(
        misses
    )
    y = np.bincount(factors.at, factors.sign * held, len(lower)).astype(np.float64)
    y[equal] = -solution[n:]
    x = np.where(
        y[:n] == 0, np.clip(solution[:n], problem.lb, problem.ub), np.where(y[:n] > 0, problem.lb, problem.ub)
    )
    error = judge(problem, x, y[n:], clock.options.tol).residual
    clock.report("dual active set", effort.steps, residual=error)
    exact = error <= min(clock.options.tol, 1e-6) / 1e4
    return Answer(status=Status.OPTIMAL, x=x, row_duals=y[n:], iterations=effort.steps + 1) if exact else None
