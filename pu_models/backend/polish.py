"""Sharpen a solver's point, by Newton's method on the constraints that it shows to be active.

An interior point only comes near its bounds, and a first-order method stops early. Both do reveal the active
set, on which the optimality conditions are equations (Stellato and others, 2020, section 4).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..certificate import judge
from ..problem import Floats, Problem, SmoothProgram
from .clock import Clock
from .interface import Answer, Status
from .scaling import Scaling, equilibrate, scaled

_GUESSES = 8  # at the active set; each costs a factorisation
_REFINEMENTS = 6
_SHIFT = 1e-11  # keeps the equilibrated system regular; refinement removes its effect
_SMALL = 500  # variables and rows, up to which a polish costs too little to be worth sparing
_MARGIN = 0.01  # the share of the tolerance to aim for


def polished(problem: Problem, answer: Answer, clock: Clock) -> Answer:
    """The best of an answer to a smooth convex problem, and the solutions on guesses at its active set."""
    smooth = set(problem.needs) <= {"rows", "quadratic", "smooth_loss"}
    if not smooth or answer.x is None or answer.status not in (Status.OPTIMAL, Status.INACCURATE):
        return answer
    tol, x = clock.options.tol, np.clip(answer.x, problem.lb, problem.ub)
    first = best = judge(problem, x, np.asarray(answer.row_duals, dtype=np.float64), tol)
    enough = 1e-14 if problem.n_variables + problem.n_rows <= _SMALL else _MARGIN * tol
    if enough < first.residual < np.inf:
        with np.errstate(all="ignore"):
            program, scaling = problem.smooth(), equilibrate(problem, x)
            # Where two rows pinch the feasible set flat, their multipliers grow without end, and cancel all
            # digits. The second round therefore finds the multipliers anew, from zero.
            for anew in (False, True) if problem.n_rows else (False,):
                x, y = first.x, first.y
                for guess in range(_GUESSES):
                    if clock.expired or not (np.isfinite(x).all() and np.isfinite(y).all()):
                        break
                    try:
                        x, y = _solve_on_active_set(program, scaling, x, y, forget=anew and not guess)
                    except RuntimeError:  # SuperLU's word for a singular matrix
                        break
                    found = judge(problem, np.clip(x, problem.lb, problem.ub), y, tol)
                    best = found if found.residual < max(best.residual, 1e-12) else best
                    if best.residual <= _MARGIN * tol:
                        return replace(answer, x=best.x, row_duals=best.y)
    return replace(answer, x=best.x, row_duals=best.y)


def _active_sides(values: Floats, pulls: Floats, lower: Floats, upper: Floats) -> Floats:
    """The side that holds each value, which its multiplier would pull it across; NaN where none does."""
    at_lower, at_upper = (values - lower <= pulls) | (lower == upper), values - upper >= pulls
    return np.where(at_lower, lower, np.where(at_upper, upper, np.nan))


def _solve_on_active_set(
    program: SmoothProgram, scaling: Scaling, x: Floats, y: Floats, forget: bool
) -> tuple[Floats, Floats]:
    from scipy.sparse.linalg import splu

    hessian, gradient, jacobian = program.hessian(x, y), program.gradient(x), program.jacobian(x)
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
