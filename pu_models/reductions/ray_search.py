"""The one search for a ray that shows a problem to be infeasible or unbounded. The certificate tests it.

The least relaxation of all rows that leaves a feasible point has a dual ray as its multipliers. If the
simplex method found them, no row of the conflict can be left out (Gleeson and Ryan, 1990). The steepest
direction of the problem as seen from far away is a primal ray.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..backend import Options, Status
from ..backend.scaling import equilibrate, power_of_two
from ..certificate import Proof, judge
from ..certificate.rays import constraints_only, infeasibility, recession, unboundedness
from ..problem import DataBlock, Floats, Matrix, Ones, Problem, Rows, spread
from ..problem.arrays import concatenate
from .solver import Outcome, Solve

_SOLVES = 3  # each from the point of the last, which may show a conflict that was too small to see
_ACCURATE = Options(tol=1e-9)
_NOISE = (0.0, 1e-12, 1e-9, 1e-6)  # of a ray's largest entry: what an interior-point method leaves for a zero


def search_for_ray(problem: Problem, outcome: Outcome, tol: float, solve: Solve) -> Proof | None:
    """A proof, or None. ``outcome`` is what a backend made of the problem, and ``solve`` takes any other."""
    x = outcome.x
    if x is None or not judge(problem, x, np.zeros(problem.n_rows), tol).primal <= tol:
        constraints = constraints_only(problem)
        x, proof = _feasible_point(constraints, solve)
        if proof is None and outcome.status == Status.INFEASIBLE and outcome.ray is not None:
            proof = infeasibility(constraints, x, outcome.ray)
        if proof is not None:
            return proof
    if outcome.status == Status.UNBOUNDED and outcome.ray is not None:
        if proof := unboundedness(problem, x, outcome.ray, tol):
            return proof
    return _primal_ray(problem, x, tol, solve)


def _feasible_point(constraints: Problem, solve: Solve) -> tuple[Floats, Proof | None]:
    """The point that violates the rows least, and the proof if that is not good enough."""
    x, relief = np.clip(0.0, constraints.lb, constraints.ub), _relief(constraints)
    if any(group.cone for group in constraints.rows):  # A conic solver's own ray must do.
        found = solve(constraints, _ACCURATE)
        if found.status == Status.INFEASIBLE and found.ray is not None:
            return x, infeasibility(constraints, x, found.ray)
        return x if found.x is None else found.x, None
    rates = concatenate([group.matrix.matvec(relief) for group in constraints.rows])
    kept = (rates == 0) & (np.isfinite(constraints.lower) | np.isfinite(constraints.upper))
    proof = None
    for _ in range(_SOLVES):
        if not _misses(constraints, x)[kept].any():
            break
        found, shares = _least_relaxation(constraints, kept, x, solve)
        if found.x is None:
            break
        x, needed = constraints.with_node_values(found.x), shares > 1e-9 * shares.max()
        rays = (np.where(shares > noise * shares.max(), found.y, 0.0) for noise in reversed(_NOISE))
        better = next(
            filter(None, (infeasibility(constraints, x, y, found.slopes) for y in rays if y.any())), None
        )
        if better and (proof := better) and np.array_equal(needed, kept):
            break
        kept = needed if better else kept  # These may be few enough for the simplex method.
    misses = _misses(constraints, x)
    return x + 2 * np.max(misses[rates != 0] / np.abs(rates[rates != 0]), initial=0.0) * relief, proof


def _misses(problem: Problem, x: Floats) -> Floats:
    """By how much each row is violated, beyond rounding error."""
    x = problem.with_node_values(x)
    bodies = concatenate([group.values(x) for group in problem.rows])
    sizes = concatenate([group.matrix.abs_matvec(np.abs(x)) for group in problem.rows])
    misses = np.maximum(np.maximum(problem.lower - bodies, bodies - problem.upper) - 1e-14 * sizes, 0.0)
    return np.where(np.isfinite(misses), misses, 1.0)  # At the end of its domain, an atom has no value.


def _relief(problem: Problem) -> Floats:
    """±1 for each variable, such as a slack, that can go on for ever and only loosens rows on its way."""
    against = np.zeros((2, problem.n_variables))
    for group in problem.rows:
        capped, floored = 1.0 * np.isfinite(group.upper), 1.0 * np.isfinite(group.lower)
        both, net = group.matrix.abs_rmatvec(capped + floored), group.matrix.rmatvec(capped - floored)
        against += (both + net > 1e-14 * both, both - net > 1e-14 * both)
    for node in problem.nodes:
        against[:, node.columns] = against[:, node.matrix.columns] = 1.0
    up, down = (against == 0) & (problem.ub == np.inf, problem.lb == -np.inf)
    return np.where(up & down, 0.0, 1.0 * up - down)


def _least_relaxation(problem: Problem, kept: np.ndarray, x: Floats, solve: Solve) -> tuple[Outcome, Floats]:
    """``minimise t`` with each ``kept`` side relaxed by ``t`` units; and each row's share in ``t``."""
    n, everywhere = problem.n_variables, np.arange(problem.n_rows)
    chosen = [np.flatnonzero(own) for own in problem.split_rows(kept)]
    groups = [_some(group, rows) for group, rows in zip(problem.rows, chosen, strict=True) if len(rows)]
    few = replace(problem, rows=tuple(groups))
    scaling = equilibrate(few, x)
    scaling = scaling.zoomed(float(power_of_two(1 / (scaling.rows * _misses(few, x)).max())), few)
    scaling = replace(scaling, cost=1.0)
    scaled = scaling.apply(few).widened(np.ones(1), np.zeros(1), np.full(1, np.inf))
    rows, places = [], []
    for group, own in zip(scaled.rows, scaled.split_rows(everywhere[kept]), strict=True):
        for sign, sides in ((1.0, group.lower), (-1.0, group.upper)):
            if len(present := np.flatnonzero(np.isfinite(sides))):
                part, missing = _some(group, present), spread(sign * np.inf, len(present))
                blocks = (*part.matrix.blocks, DataBlock(Ones(len(part)), np.array([n]), sign))
                ends = (part.lower, missing) if sign > 0 else (missing, part.upper)
                rows.append(Rows(group.name, Matrix(part.matrix.shape, blocks), *ends))
                places.append(own[present])
    found = solve(replace(scaled, rows=tuple(rows), row_name=str), _ACCURATE)
    if not found.usable or found.x is None:
        return Outcome(Status.FAILED), np.zeros(problem.n_rows)
    y = np.bincount(np.concatenate(places).astype(np.intp), found.y, problem.n_rows).astype(np.float64)
    shares = np.abs(y) * (found.x[n] > 0)
    y[kept] *= scaling.rows
    return replace(found, x=scaling.point(found.x[:n], problem), y=y), shares


def _some(group: Rows, rows: np.ndarray) -> Rows:
    if len(rows) == len(group):
        return group
    return Rows(group.name, group.matrix.take(rows), group.lower[rows], group.upper[rows])


def _primal_ray(problem: Problem, x: Floats, tol: float, solve: Solve) -> Proof | None:
    """From the feasible point ``x``: the steepest way down within a box."""
    far, origin = recession(problem), np.zeros(problem.n_variables)
    far = replace(far, linear=np.where(far.lb < far.ub, far.linear, 0.0))
    if (far.lb == far.ub).all() or not (far.terms or far.linear.any()) or not far.convex:
        return None
    scaling = equilibrate(far, origin)
    scaled = scaling.apply(far)
    # A variable that only costs needs no box on that side, and a slack is then still a slack.
    costs = scaled.linear.copy()
    for term in scaled.atoms:
        costs[term.matrix.columns] = 0.0
    lb = np.maximum(scaled.lb, np.where(costs < 0, -np.inf, -1))
    ub = np.minimum(scaled.ub, np.where(costs > 0, np.inf, 1))
    for node in scaled.nodes:
        lb[node.columns], ub[node.columns] = -np.inf, np.inf
    found = solve(replace(scaled, lb=lb, ub=ub), _ACCURATE)
    if found.x is None or not found.usable:
        return None
    rays = (scaling.columns * np.where(np.abs(found.x) > noise, found.x, 0.0) for noise in _NOISE)
    return next(filter(None, (unboundedness(problem, x, ray, tol) for ray in rays if ray.any())), None)
