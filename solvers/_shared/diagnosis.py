"""Tell an infeasible problem from an unbounded one, by two LPs, after a solver has found no optimum."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from pu_models import Problem, QuadraticLoss
from pu_models.problem import Floats, Loss, Sparse, SparseQP

from .control import Watch
from .scaling import equilibrate

_FAR = np.array([1e12, 1e15])  # a loss whose slope is the same at both has become a line
_DESCENT = 1e-7  # a slope along a ray, relative to its summands, that rounding cannot explain


def diagnose(problem: Problem, watch: Watch) -> str | None:
    """``"infeasible"``, ``"unbounded"``, or None if the problem is not shown to be either."""
    if (problem.lb > problem.ub).any() or (problem.lower > problem.upper).any():
        return "infeasible"
    if not problem.in_memory or watch.expired:
        return None
    rows = _linear_rows(problem)
    status = _solve(rows, watch)[0] if len(rows.lower) else "optimal"
    if status == "infeasible":
        return status
    if status != "optimal" or not problem.convex:
        return None
    rays = _rays(problem, rows)
    status, ray = _solve(rays, watch, boxed=True)
    return "unbounded" if status == "optimal" and _descends(rays, ray) else None


def _linear_rows(problem: Problem) -> SparseQP:
    """The problem's linear constraints, with no objective."""
    groups, size = [group for group in problem.rows if group.function is None], problem.n_variables
    return SparseQP(
        P=sp.csc_array((size, size)),
        q=np.zeros(size),
        constant=0.0,
        A=sp.vstack([sp.csr_array((0, size)), *(group.matrix.to_sparse() for group in groups)]),
        lower=np.concatenate([[], *(group.lower for group in groups)]),
        upper=np.concatenate([[], *(group.upper for group in groups)]),
        lb=problem.lb,
        ub=problem.ub,
    )


def _rays(problem: Problem, rows: SparseQP) -> SparseQP:
    """The LP of the objective's slope far out along ``d``, over the ``d`` that stay feasible.

    Far out, a loss of ``t`` has the slope ``left·t + (right − left)·max(t, 0)``. The maximum takes a further
    variable. An infinite slope forbids that sign of ``t``.
    """
    size, cost = problem.n_variables, problem.linear.copy()
    cones = [(rows.A, _cone(rows.lower), _cone(rows.upper)), _within(problem.quadratic, 0, 0)]
    kinked, kink_costs = [sp.csr_array((0, size))], [np.zeros(0)]
    for term in problem.terms:
        weighted = np.flatnonzero(term.weights)
        matrix, weights = term.matrix.to_sparse()[weighted], term.weights[weighted]
        left, right = _far_slope(term.loss, -1), _far_slope(term.loss, 1)
        cost += next(filter(np.isfinite, (left, right)), 0.0) * (matrix.T @ weights)
        if np.isfinite(right - left):
            kinked.append(matrix)
            kink_costs.append((right - left) * weights)
        else:
            cones.append(_within(matrix, -np.inf if left > -np.inf else 0, np.inf if right < np.inf else 0))
    kinks = sp.vstack(kinked)
    extra = kinks.shape[0]
    matrices, lower, upper = zip(*cones, strict=True)
    return SparseQP(
        P=sp.csc_array((size + extra, size + extra)),
        q=np.concatenate([cost, *kink_costs]),
        constant=0.0,
        A=sp.block_array([[sp.vstack(matrices), None], [-kinks, sp.eye_array(extra)]], format="csc"),
        lower=np.concatenate([*lower, np.zeros(extra)]),
        upper=np.concatenate([*upper, np.full(extra, np.inf)]),
        lb=np.concatenate([_cone(problem.lb), np.zeros(extra)]),
        ub=np.concatenate([_cone(problem.ub), np.full(extra, np.inf)]),
    )


def _cone(sides: Floats) -> Floats:
    return np.where(np.isfinite(sides), 0.0, sides)


def _within(matrix: Sparse, lower: float, upper: float) -> tuple[Sparse, Floats, Floats]:
    return matrix, np.full(matrix.shape[0], float(lower)), np.full(matrix.shape[0], float(upper))


def _far_slope(loss: Loss, side: int) -> float:
    if isinstance(loss, QuadraticLoss):
        return side * np.inf if loss.a else loss.b
    with np.errstate(all="ignore"):
        near, far = loss.derivative(side * _FAR)
        return float(far) if abs(far - near) <= 1e-9 * (1 + abs(near)) else side * np.inf


def _descends(rays: SparseQP, ray: Floats) -> bool:
    """Whether the LP's answer is a ray of descent in fact, and not by the grace of its tolerances."""
    bodies, widths = rays.A @ ray, abs(rays.A) @ np.abs(ray)
    inside = (np.maximum(rays.lower - bodies, bodies - rays.upper) <= 1e-11 * widths).all()
    return bool(inside and rays.q @ ray < -_DESCENT * (np.abs(rays.q) @ np.abs(ray)))


def _solve(lp: SparseQP, watch: Watch, *, boxed: bool = False) -> tuple[str, Floats]:
    """SciPy's answer to an LP; if ``boxed``, within the unit box of the equilibrated variables."""
    from scipy.optimize import linprog

    scaling = equilibrate(lp.P, lp.q, lp.A)
    lp = scaling.apply(lp)
    matrix, equal = sp.csr_array(lp.A), lp.lower == lp.upper
    above, below = np.isfinite(lp.lower) & ~equal, np.isfinite(lp.upper) & ~equal
    reach = 1 if boxed else np.inf
    found = linprog(
        lp.q,
        A_ub=sp.vstack([-matrix[above], matrix[below]]),
        b_ub=np.concatenate([-lp.lower[above], lp.upper[below]]),
        A_eq=matrix[equal],
        b_eq=lp.lower[equal],
        bounds=np.clip(np.column_stack([lp.lb, lp.ub]), -reach, reach),
        options={"time_limit": watch.seconds_left, "primal_feasibility_tolerance": 1e-9},
    )
    if found.status == 0:
        return "optimal", scaling.columns * np.where(np.abs(found.x) > 1e-13, found.x, 0)
    return "infeasible" if found.status == 2 else "failed", np.zeros(0)
