"""Sharpen an interior point, by Newton's method on the constraints that it shows to be active."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from pu_models import Problem
from pu_models.problem import Floats, SmoothProgram

from .accuracy import Point, measure
from .control import Watch
from .scaling import equilibrate, scaled

_GUESSES = 8
_REFINEMENTS = 6
_SHIFT = 1e-11  # keeps the equilibrated system regular; refinement removes its effect


def polish(problem: Problem, program: SmoothProgram, point: Point, target: float, watch: Watch) -> Point:
    """The best of ``point`` and the solutions on a few guesses at its active set."""
    best = point
    # Where two rows pinch the feasible set flat, their multipliers grow without end, and cancel all digits.
    # The second round therefore finds the multipliers anew, from zero.
    for anew in (False, True) if problem.n_rows else (False,):
        x, y = point.x, point.y
        for guess in range(_GUESSES):
            if watch.expired or not (np.isfinite(x).all() and np.isfinite(y).all()):
                break
            with np.errstate(all="ignore"):
                try:
                    x, y = _solve_on_active_set(program, x, y, forget=anew and not guess)
                except RuntimeError:  # SuperLU's word for a singular matrix
                    break
            best = min(best, measure(problem, x, y), key=lambda candidate: candidate.error)
            if best.error <= target:
                return best
    return best


def _active_sides(values: Floats, pulls: Floats, lower: Floats, upper: Floats) -> Floats:
    """The side that holds each value, which its multiplier would pull it across; NaN where none does."""
    moved = values - pulls
    return np.where((moved <= lower) | (lower == upper), lower, np.where(moved >= upper, upper, np.nan))


def _solve_on_active_set(program: SmoothProgram, x: Floats, y: Floats, forget: bool) -> tuple[Floats, Floats]:
    from scipy.sparse.linalg import splu

    hessian, gradient, jacobian = program.hessian(x, y), program.gradient(x), program.jacobian(x)
    scaling = equilibrate(hessian, gradient, jacobian)
    columns, rows, cost = scaling.columns, scaling.rows, scaling.cost
    bounds = _active_sides(x, (gradient - jacobian.T @ y) * cost * columns**2, program.lb, program.ub)
    sides = _active_sides(program.constraints(x), y * cost / rows**2, program.lower, program.upper)
    free, held = np.flatnonzero(np.isnan(bounds)), np.flatnonzero(~np.isnan(sides))
    x, y = np.where(np.isnan(bounds), x, bounds), np.where(np.isnan(sides) | forget, 0, y)
    if not len(free):
        return x, y
    columns, rows = columns[free], rows[held]
    curvature = scaled(hessian[free][:, free], cost * columns, columns)
    normals = scaled(jacobian[held][:, free], rows, columns)
    shifts = sp.diags_array(np.repeat([_SHIFT, -_SHIFT], [len(free), len(held)]))
    factors = splu(sp.csc_array(sp.block_array([[curvature, normals.T], [normals, None]]) + shifts))
    for _ in range(_REFINEMENTS):
        slopes = cost * columns * (program.gradient(x) - jacobian.T @ y)[free]
        step = factors.solve(np.concatenate([-slopes, rows * (sides - program.constraints(x))[held]]))
        x[free] += columns * step[: len(free)]
        y[held] -= rows * step[len(free) :] / cost
    return x, y
