"""How far a point lies outside the constraints, and the nearest point that lies inside them to rounding."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from ..problem import Floats, Mask, Matrix, Problem, Sparse
from ..problem.arrays import concatenate
from .lagrangian import Lagrangian
from .least_squares import factorised, weighted_rows
from .parts import InCone, Interval, Part
from .units import EPSILON, Units, movable, without_large_blocks

_ULPS = 16  # of a row's terms: what a backward stable solve leaves of its residual
_READ = 1000  # rows of a large array, the most violated, whose absolute values are read
_TIGHT = 1e-6  # of a row's terms: a row this near its side, or an argument this near zero, stays there


def excess(part: Part) -> Floats:
    """The bodies of a group of rows, less the nearest values that they may have."""
    sides, bodies = part.term.loss, part.arguments
    if isinstance(sides, InCone):
        return np.ravel(bodies - sides.cone.project(bodies))
    assert isinstance(sides, Interval)
    return np.asarray(bodies - np.clip(bodies, sides.lower, sides.upper))


def violations(point: Lagrangian, lengths: Floats, magnitudes: Floats) -> tuple[Floats, Floats]:
    """For each row and each variable: how far it is outside, beyond rounding, in its unit.

    A row's unit is ``|A|·lengths``, up to 1, and its rounding error grows with ``|A|·magnitudes``. The
    entries of a cone share the largest of each.
    """
    problem, x = point.problem, point.x
    outside = np.maximum(problem.lb - x, x - problem.ub) - 2 * EPSILON * magnitudes
    misses = [np.abs(excess(part)) for part in point.constraints]
    if any(own.any() for own in misses):
        lengths, magnitudes = through_nodes(point, lengths), through_nodes(point, magnitudes)
    for part, own in zip(point.constraints, misses, strict=True):
        if own.any():
            matrix, small = part.term.matrix, without_large_blocks(part.term.matrix)
            scales = np.array([own, small.abs_matvec(magnitudes)])
            if (own <= _ULPS * EPSILON * scales[1]).all():
                own[:] = 0.0
                continue
            scales[0] = small.abs_matvec(lengths)
            if small is not matrix:  # The other rows get an upper bound.
                scales[1] = np.maximum(scales[1], np.abs(part.arguments.ravel()))
                rows = np.flatnonzero(own > _ULPS * EPSILON * scales[1])
                rows = np.sort(rows[np.argsort(scales[0, rows] / own[rows])[:_READ]])
                scales[:, rows] = [matrix.take(rows).abs_matvec(each) for each in (lengths, magnitudes)]
            if (width := part.term.width) > 1:
                scales = np.repeat(scales.reshape(2, -1, width).max(axis=2), width, axis=1)
            rounding = _ULPS * EPSILON * np.maximum(scales[1], np.abs(part.arguments.ravel()))
            own[:] = _in_units(own - rounding, np.minimum(scales[0], 1.0))
    return concatenate(misses), _in_units(outside, lengths)


def through_nodes(point: Lagrangian, sizes: Floats) -> Floats:
    """The sizes, with each node's raised to the change that those of its arguments would make in it."""
    sizes = sizes.copy() if point.problem.nodes else sizes
    for part in point.nodes:
        node = part.term
        slopes = np.nan_to_num(np.abs(node.loss.derivative(part.inside)).ravel(), posinf=0.0)
        entries = without_large_blocks(node.matrix).abs_matvec(sizes) + np.abs(part.arguments.ravel())
        passed = (slopes * entries).reshape(len(part.columns), -1).sum(axis=1)
        sizes[part.columns] = np.maximum(sizes[part.columns], passed)
    return sizes


def _in_units(distances: Floats, lengths: Floats) -> Floats:
    """The positive part of ``distances / lengths``. NaN stays NaN."""
    return np.divide(distances, lengths, out=np.zeros(len(distances)), where=~(distances <= 0))


def projected(problem: Problem, x: Floats, moving: Mask, sizes: Floats) -> Floats:
    """``x`` after a Gauss-Newton step of the ``moving`` variables that removes each violation.

    Rows that are tight stay so, and arguments of nodes that are all but zero become zero. Large arrays are
    left out unless they are violated.
    """
    point = Lagrangian(problem, problem.with_node_values(x), np.zeros(problem.n_rows), ())
    sizes, equations = through_nodes(point, sizes), list[tuple[Matrix, Floats, Floats]]()
    for part in (*point.constraints, *(node for node in point.nodes if not node.term.loss.smooth)):
        matrix, bodies, sides = part.term.matrix, part.arguments.ravel(), part.term.loss
        misses = excess(part) if part.is_constraint else bodies
        small = without_large_blocks(matrix)
        lengths = small.abs_matvec(sizes) + np.abs(bodies) * (small is not matrix)
        if isinstance(sides, Interval):
            tight = np.minimum(bodies - sides.lower, sides.upper - bodies) <= _TIGHT * lengths
        else:
            tight = misses != 0 if part.is_constraint else np.abs(bodies) <= _TIGHT * lengths
        tight &= (lengths > 0) & (small is matrix or (misses != 0) & (np.count_nonzero(misses) <= _READ))
        equations.append((matrix, np.where(tight, 1 / lengths**2, 0.0), misses))
    columns = np.flatnonzero(moving := moving & movable(problem))
    rows = weighted_rows([equation[:2] for equation in equations], moving, point.nodes, effort=_READ)
    misses = concatenate([(np.sqrt(weights) * own)[weights > 0] for _, weights, own in equations])
    if not (rows.nnz and np.isfinite(rows.data).all()):
        return point.x
    step = _least_step(sp.csr_array(rows @ sp.diags_array(sizes[columns])), misses)
    x = point.x.copy()
    x[columns] += sizes[columns] * step
    return problem.with_node_values(np.clip(x, problem.lb, problem.ub))


def _least_step(rows: Sparse, misses: Floats) -> Floats:
    """The least-squares solution of ``rows·step = −misses`` that is shortest for columns of length 1."""
    lengths, step = np.sqrt(np.bincount(rows.indices, rows.data**2, rows.shape[1])), np.zeros(rows.shape[1])
    if rows.shape[0] ** 2 * rows.shape[1] <= 10**7:
        lengths += EPSILON
        return np.asarray(np.linalg.lstsq(rows.toarray() / lengths, -misses, rcond=1e-7)[0] / lengths)
    solve = factorised(rows, sp.csr_array((len(step),) * 2), step + EPSILON**2, 1e-12, lengths, patient=False)
    for _ in range(3):
        change = solve(rows.T @ (misses + rows @ step))
        images = rows @ change
        step -= change * (images @ (misses + rows @ step) / (images @ images or 1.0))
    return step


def gain_from_violations(point: Lagrangian, units: Units, worst: float) -> float | None:
    """By how much the objective rises when violations of at most ``worst`` are removed; None if they stay.

    Multipliers tell that only to first order. Under a large big-M, a point that breaks a row by 1e-10 can
    beat the optimum by much, with no multiplier to show it.
    """
    problem, x = point.problem, np.clip(point.x, point.problem.lb, point.problem.ub)
    off_bounds = np.minimum(x - problem.lb, problem.ub - x) > _TIGHT * units.lengths
    for moving in (off_bounds, np.ones(len(x), dtype=bool))[int(off_bounds.all()) :]:
        moved = Lagrangian(problem, projected(problem, x, moving, units.sizes), np.zeros(problem.n_rows), ())
        if violations(moved, units.lengths, units.magnitudes)[0].max(initial=0) <= worst / 10:
            return max(moved.objective - point.objective, 0.0)
    return None
