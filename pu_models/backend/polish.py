"""Sharpen a solver's point, by Newton's method on the constraints that it shows to be active.

An interior point only comes near its bounds, and a first-order method stops early. Both do reveal the active
set, on which the optimality conditions are equations (Stellato and others, 2020, section 4).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..certificate import judge
from ..problem import Floats, Problem, SmoothProgram
from .clock import Clock
from .interface import Answer, Status
from .scaling import Scaling, equilibrate, scaled

_GUESSES = 6  # at the active set of a small problem; each costs a factorisation
_REFINEMENTS = 4
_SHIFT = 1e-11  # keeps the equilibrated system regular; refinement removes its effect
_SMALL = 500  # variables and rows, up to which even a certified point is polished, for its exact bounds
_LARGE = 5000  # the same, beyond which SuperLU is slower than a round of refinement


def polished(problem: Problem, answer: Answer, clock: Clock) -> Answer:
    """The best of an answer to a smooth convex problem, and the solutions on guesses at its active set."""
    size = problem.n_variables + problem.n_rows
    smooth = set(problem.needs) <= {"rows", "quadratic", "smooth_loss"}
    if (
        not smooth
        or size > _LARGE
        or answer.x is None
        or answer.status not in (Status.OPTIMAL, Status.INACCURATE)
    ):
        return answer
    tol, x = clock.options.tol, np.clip(answer.x, problem.lb, problem.ub)
    best = judge(problem, x, np.asarray(answer.row_duals, dtype=np.float64), tol)
    if (1e-14 if size <= _SMALL else tol) < best.residual < np.inf:
        with np.errstate(all="ignore"):
            for x, y in _solutions(problem, best.x, best.y, _GUESSES if size <= _SMALL else 2):
                found = judge(problem, np.clip(x, problem.lb, problem.ub), y, tol)
                best = found if found.residual < max(best.residual, 1e-12) else best
                if best.residual <= tol / 100 or clock.expired:
                    break
    return replace(answer, x=best.x, row_duals=best.y)


def _solutions(problem: Problem, x0: Floats, y0: Floats, guesses: int) -> Iterator[tuple[Floats, Floats]]:
    """Each on the active set that the last one shows.

    Where two rows pinch the feasible set flat, their multipliers grow without end, and cancel all digits. A
    second series therefore finds the multipliers anew, from zero.
    """
    program, scaling = problem.smooth(), equilibrate(problem, x0)
    for anew in (False, True) if problem.n_rows else (False,):
        x, y = x0, y0
        for guess in range(guesses):
            try:
                x, y = _solve_on_active_set(program, scaling, x, y, forget=anew and not guess)
            except RuntimeError:  # SuperLU's word for a singular matrix
                break
            if not (np.isfinite(x).all() and np.isfinite(y).all()):
                break
            yield x, y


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
