"""Tell a maximum or a saddle from a minimum, at a stationary point of a non-convex problem.

The Lagrangian's Hessian is taken along the rows and bounds that have a multiplier (Nocedal and Wright, 2006,
section 12.5). Where it bends down, or not at all, the Lagrangian itself is probed, so that rounding cannot
reject a minimum and ``x³`` does not pass at 0.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import scipy.sparse as sp

from ..problem import Floats, Problem, Sparse
from .feasibility import violations
from .lagrangian import Lagrangian
from .units import Units, movable

_DENSE = 1500  # variables, up to which every eigenvector is computed
_PROBES = 12  # directions; each costs a few evaluations of the model
_AXES = 100  # variables that are moved alone, beside a subtracted kink
_ON_KINK = 1e-7
_STEPS = (1e-3, 1e-2)  # in units of the variables; longer ones could leave the basin of a true minimum
_HELD = 1e-4  # of a variable's terms: a smaller multiplier may be an interior-point method's zero


def may_bend_down(problem: Problem) -> bool:
    """A subtracted piecewise-linear term does so only on its kinks, whose other sides CCCP tries."""
    curved = (term.concave and term.loss.feature != "piecewise_loss" for term in problem.atoms)
    return "nonlinear" in problem.needs or any(curved)


def way_down(point: Lagrangian, tol: float) -> Floats | None:
    """A point nearby that respects the active constraints and has a lower Lagrangian, or None."""
    if (lower := _off_a_kink(point, tol)) is not None or not may_bend_down(point.problem):
        return lower
    problem, x, y = point.problem, point.x, point.y
    if any(group.cone for group in problem.rows):  # The probes cannot follow the boundary of a cone.
        return None
    program = replace(problem, terms=(), nodes=()).smooth()
    hessian, jacobian, bodies = program.hessian(x, y), program.jacobian(x), program.constraints(x)
    for term in (*problem.terms, *(part.term for part in point.nodes)):
        if term.feature != "piecewise_loss":
            hessian = hessian + term.hessian(term.arguments(x))
    if not np.isfinite(hessian.data).all():
        return None
    lengths = np.minimum(problem.ub - problem.lb, np.maximum(1.0, 1e-6 * np.abs(x)))
    forces = point.terms + abs(hessian) @ lengths
    room = np.minimum(x - problem.lb, problem.ub - x)
    free = (lengths > 0) & ~((room <= _STEPS[0] * lengths) & (np.abs(point.z) > _HELD * forces))
    for node in problem.nodes:
        free[node.columns] = False
    widths = abs(jacobian) @ lengths
    shares = np.abs(y) * (abs(jacobian) @ np.divide(1, forces, out=np.zeros(len(x)), where=forces > 0))
    near = np.minimum(bodies - program.lower, program.upper - bodies) <= _STEPS[0] * widths
    held = (program.lower == program.upper) | (near & (shares > _HELD))
    normals = jacobian[np.flatnonzero(held)]

    def lagrangian(at: Floats) -> float:
        return problem.objective(at) - float(y[held] @ program.constraints(at)[held])

    here, scale = lagrangian(x), sp.diags_array(lengths, format="csc")[:, np.flatnonzero(free)]
    # Beside a subtracted kink the curvature may be any lower, so the Hessian on this side rules out nothing.
    kinked = any(term.concave and not term.loss.smooth for term in problem.atoms)
    bends = [share * (scale.T @ hessian @ scale) for share in ((1, 0) if kinked else (1,))]
    for direction in chain.from_iterable(_flat_or_falling(own, normals @ scale) for own in bends):
        for step in (sign * length for length in _STEPS for sign in (1, -1)):
            trial = problem.with_node_values(np.clip(x + step * (scale @ direction), problem.lb, problem.ub))
            move, values = trial - x, program.constraints(trial)
            beyond = np.maximum(program.lower - values, values - program.upper)
            along = np.abs(normals @ move) <= 1e-6 * abs(step) * widths[held]
            noise = 1e-13 * (abs(here) + np.abs(y) @ np.abs(bodies)) + 2 * np.abs(point.z) @ np.abs(move)
            if along.all() and (beyond <= tol * widths)[~held].all() and lagrangian(trial) < here - noise:
                return trial
    return None


def _off_a_kink(point: Lagrangian, tol: float) -> Floats | None:
    """A subtracted atom on its kink has many tangents, and the point may be a minimum for only one of them.

    The variables that enter it there are moved one at a time, and then all together at random.
    """
    problem, x, units = point.problem, point.x, Units(point.problem, point.x)
    entering, rng = np.zeros(len(x)), np.random.default_rng(0)
    for part in (part for part in point.parts if part.term.concave and not part.term.loss.smooth):
        nudge = _ON_KINK * (1 + np.abs(part.arguments)) * rng.normal(size=part.arguments.shape)
        left, right = (part.term.loss.derivative(part.arguments + side * nudge) for side in (-1, 1))
        jumps = part.term.weighted(np.where(np.abs(right - left) > 1e-3, 1.0, 0.0))
        entering += part.term.matrix.abs_rmatvec(np.abs(jumps)) if jumps.any() else 0.0
    for part in reversed(point.nodes):
        entering += part.term.matrix.abs_rmatvec(np.repeat(entering[part.columns], part.term.width))
    columns = np.flatnonzero(entering * movable(problem))
    columns = columns[np.argsort(np.abs(point.z[columns]) / entering[columns])]  # the least firmly held first
    axes = (np.arange(len(columns)) == place for place in range(min(len(columns), _AXES)))
    allowed = violations(point, units.lengths, units.magnitudes)[0]
    for direction in chain(axes, rng.normal(size=(_PROBES * bool(len(columns)), len(columns)))):
        for step in (_STEPS[0], -_STEPS[0]):
            trial = x.copy()
            trial[columns] += step * direction * units.lengths[columns]
            trial = problem.with_node_values(np.clip(trial, problem.lb, problem.ub))
            noise = tol * (point.terms + entering) @ np.abs(trial - x) + point.rounding @ np.abs(x)
            if problem.objective(trial) < point.objective - noise - abs(point.gap):
                there = Lagrangian(problem, trial, np.zeros(problem.n_rows), ())
                if (violations(there, units.lengths, units.magnitudes)[0] <= allowed).all():
                    return trial
    return None


def _flat_or_falling(hessian: Sparse, normals: Sparse) -> Iterator[Floats]:
    """Directions in the null space of ``normals`` without upward curvature, the steepest first."""
    if not (size := hessian.shape[0]):
        return
    norms = np.sqrt(normals.multiply(normals).sum(axis=1))
    normals = sp.diags_array(1 / np.where(norms > 0, norms, 1.0)) @ normals
    values, vectors = (_dense_eigenpairs if size <= _DENSE else _lowest_eigenpair)(hessian, normals)
    bends = np.einsum("ij,ij->j", np.abs(vectors), abs(hessian) @ np.abs(vectors))
    vectors = vectors[:, values <= 1e-6 * (bends + (bends < 1e-3))]
    # Mixtures find what no single eigenvector does: x·y·z, or a way down that stays inside several bounds.
    mixtures = vectors @ np.random.default_rng(0).normal(size=(vectors.shape[1], 3))
    for direction in (*vectors.T[:_PROBES], vectors.sum(axis=1), *mixtures.T):
        if direction.any():
            yield direction / np.abs(direction).max()


def _dense_eigenpairs(hessian: Sparse, normals: Sparse) -> tuple[Floats, Floats]:
    from scipy.linalg import null_space

    basis = null_space(normals.toarray(), 1e-10) if normals.shape[0] else np.eye(hessian.shape[0])
    values, vectors = np.linalg.eigh(basis.T @ (hessian @ basis))
    return values, basis @ vectors


def _lowest_eigenpair(hessian: Sparse, normals: Sparse) -> tuple[Floats, Floats]:
    """By Lanczos's method, on the Hessian projected onto the null space."""
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh, splu

    size, top = hessian.shape[0], float(abs(hessian).sum(axis=1).max()) or 1.0
    system = sp.block_array(
        [[sp.eye_array(size), normals.T], [normals, -1e-12 * sp.eye_array(normals.shape[0])]]
    )
    factors = splu(sp.csc_array(system))

    def projected(v: Floats) -> Floats:
        return np.asarray(factors.solve(np.append(v, np.zeros(normals.shape[0])))[:size])

    flipped = LinearOperator((size, size), lambda v: projected(2 * top * (u := projected(v)) - hessian @ u))
    start = projected(np.random.default_rng(0).normal(size=size))
    try:
        values, vectors = eigsh(flipped, 1, which="LA", v0=start, tol=1e-4, maxiter=50)
    except ArpackError:  # no eigenvalue stands out below the rest
        return np.zeros(0), np.zeros((size, 0))
    return 2 * top - values, vectors
