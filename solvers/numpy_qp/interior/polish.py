"""Turn an interior point into one that meets its active bounds and rows exactly."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pu_models.problem import Floats, Mask

from .program import Program
from .systems import System


class Candidate(NamedTuple):
    """A point within its bounds, its multipliers, and its largest residual."""

    x: Floats
    y: Floats
    error: float


Judge = Callable[[Floats, Floats], Candidate]

_ROUNDS = 4
_RIGID = 1e24  # a diagonal entry that holds its unknown still
_ROUNDING = 1e-13


def polish(system: System, judge: Judge, start: Candidate, active: Mask, tol: float) -> Candidate:
    """A candidate on the ``active`` sides, if there is one that is well within ``tol``; else the best."""
    enough = min(tol, 1e-6) / 1000
    curved = system.program.curved  # One Newton step would not be exact. Only the bounds are met then.
    exact = (
        start._replace(error=np.inf) if curved else _exact(system, judge, start.x, start.y, active, enough)
    )
    if exact.error > enough:
        exact = min(exact, judge(on_bounds(system.program, start.x, active), start.y), key=_error)
    if min(exact.error, start.error) > tol / 10 and not curved:
        # Where multipliers are not unique, large ones magnify the rounding error of their rows.
        exact = min(exact, _exact(system, judge, start.x, np.zeros_like(start.y), active, enough), key=_error)
    return exact if exact.error <= max(start.error, tol / 10) else start


def _error(candidate: Candidate) -> float:
    return candidate.error


def _exact(system: System, judge: Judge, x0: Floats, y0: Floats, active: Mask, enough: float) -> Candidate:
    """Solve with the ``active`` sides as equalities, and mend that guess, until the error is ``enough``."""
    program, best = system.program, Candidate(x0, y0, np.inf)
    for _ in range(_ROUNDS):
        try:
            x, y = _solve_on(system, x0, y0, active)
        except np.linalg.LinAlgError:
            break
        best = min(best, judge(_snapped(program, x, x0), y), key=_error)
        if best.error <= enough:
            break
        reduced = program.linear + program.quadratic @ x - program.transpose @ y
        pushing = program.sign * np.concatenate([reduced, y])[program.at] >= 0
        violated = program.sign * (program.values(x)[program.at] - program.side) < 0
        mended = np.where(active, pushing, violated)
        if np.array_equal(mended, active):
            x0, y0 = x, y  # the guess is right, so one more solve refines
        active = mended
    return best


def on_bounds(program: Program, x: Floats, active: Mask) -> Floats:
    """``x``, moved onto its ``active`` bounds."""
    bounds = active & (program.at < program.n)
    moved = x.copy()
    moved[program.at[bounds]] = program.side[bounds]
    return moved


def _solve_on(system: System, x0: Floats, y0: Floats, active: Mask) -> tuple[Floats, Floats]:
    """The solution nearest to ``x0`` and ``y0``, which matters where there are many."""
    program, n = system.program, system.program.n
    held, target = np.zeros(n + program.m, bool), np.zeros(n + program.m)
    held[program.at[active]], target[program.at[active]] = True, program.side[active]
    held[n + program.tied], target[n + program.tied] = True, program.target
    still = np.concatenate([held[:n], ~held[n:]])
    diagonal = np.where(still, _RIGID / system.scale**2, np.concatenate([np.zeros(n), program.compliance]))
    system.factorise(diagonal, system.polish_regularisation)

    x, y = on_bounds(program, x0, active), np.where(held[n:], y0, 0.0)
    dual = program.transpose @ y - program.linear - program.quadratic @ x
    primal = target[n:] - program.matrix @ x - program.compliance * y
    step = system.solve(np.where(still, 0.0, np.concatenate([dual, primal])), accuracy=1e-8)
    step[still] = 0.0
    return x + step[:n], y - step[n:]


def _snapped(program: Program, x: Floats, before: Floats) -> Floats:
    """A variable that has moved to within rounding error of a bound is on it."""
    bounds = np.flatnonzero(program.at < program.n)
    at, side = program.at[bounds], program.side[bounds]
    near = np.zeros(len(program.at), bool)
    near[bounds] = np.abs(x[at] - side) <= _ROUNDING * np.abs(side) + 1e-6 * np.abs(before[at] - side)
    return on_bounds(program, x, near)
