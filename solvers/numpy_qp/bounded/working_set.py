"""Solve over the variables that matter, look at all the others, and repeat."""

from __future__ import annotations

import numpy as np

from pu_models import Answer, Options, Problem, Status
from pu_models.backend.clock import OUT_OF_TIME, Clock
from pu_models.problem import DataBlock, Floats, Indices, Ones, SparseData, require_memory

from ..dense import Mask
from .active_set import minimise_in_box, unopposed
from .effort import Effort
from .objective import PartialHessians, rank_bound, value_and_gradient, whole_hessian

_SMALL = 300  # variables
_LARGEST = 4000  # variables in one dense Hessian
_BATCH = 64  # variables that join a working set at once, at least
_ROUNDS = 200
_LAST_STEPS = 40


def solve_bounded(problem: Problem, options: Options) -> Answer | None:
    """Minimise a QP with bounds only; None if it is another problem, or better left to another route."""
    lb, ub = problem.lb, problem.ub
    if np.isfinite(problem.lower).any() or np.isfinite(problem.upper).any() or not (lb <= ub).all():
        return None
    x = np.clip(0.0 if options.start is None else options.start.x, lb, ub)
    if not len(x) or not np.isfinite(x).all():
        return None
    with np.errstate(all="ignore"):  # an unbounded problem overflows, and is passed on
        try:
            return _descend(problem, x, options.tol, Clock(options))
        except np.linalg.LinAlgError:
            return None


def _descend(problem: Problem, x: Floats, tol: float, clock: Clock) -> Answer | None:
    n, lb, ub, rank = len(x), problem.lb, problem.ub, rank_bound(problem)
    wide = n > max(_SMALL, rank) and problem.in_memory
    if not wide and n > _SMALL and (n > _LARGEST or _mostly_zeros(problem)):
        return None
    partial_hessian = PartialHessians(problem) if wide else None
    hessian, before, crossed = None, np.inf, 0
    effort, largest = Effort(problem, rank, clock), min(_LARGEST, 2 * rank + _SMALL)
    for round_ in range(_ROUNDS):
        value, gradient = value_and_gradient(problem, x)
        sliding = np.flatnonzero(unopposed(gradient, x, lb, ub))
        error = _error(problem, x, value, gradient, sliding)
        clock.report("active set", effort.steps, objective=value, error=error)
        stalled = round_ > 1 and not value < before
        if error <= min(tol, 1e-6) / 1e4 or (stalled and error <= tol / 10):
            return Answer(status=Status.OPTIMAL, x=x, iterations=effort.steps)
        if clock.expired:
            return Answer(status=Status.LIMIT, x=x, iterations=effort.steps, message=OUT_OF_TIME)
        inside = (lb < x) & (x < ub)
        # Variables that go from bound to bound take up none of the rank, so more of them can join.
        batch = max(_BATCH, min(2 * crossed, largest - int(inside.sum())))
        chosen = _working_set(gradient, sliding, inside, batch) if wide else np.arange(n)
        if stalled and tol / 2 < error < 100 * tol and hessian is not None and not wide:
            if (settled := _last_digits(problem, hessian, x, tol, rank, effort)) is not None:
                return Answer(status=Status.OPTIMAL, x=settled, iterations=effort.steps)
        if stalled or effort.spent or len(chosen) > largest:
            break
        if wide or hessian is None:
            require_memory(40.0 * len(chosen) ** 2, f"The Hessian of {len(chosen):,} variables")
            hessian = partial_hessian(chosen) if partial_hessian else whole_hessian(problem)
        box = lb[chosen], ub[chosen]
        moved = minimise_in_box(hessian, gradient[chosen], x[chosen], box, rank, effort)
        crossed = int(np.count_nonzero(np.abs(moved - x[chosen]) == box[1] - box[0]))
        x[chosen], before = moved, value
    return None


def _last_digits(
    problem: Problem, hessian: Floats, x: Floats, tol: float, rank: int, effort: Effort
) -> Floats | None:
    """A point within ``tol`` near one at which rounding has stopped the descent, or None.

    Huge scores come in steps of their last digit, which leaves an intercept a slope that no move removes.
    Full steps alternate with ones in which the penalised variables absorb their share of it.
    """
    box, penalised = (problem.lb, problem.ub), problem.quadratic.diagonal() > 0
    for count in range(_LAST_STEPS):
        value, gradient = value_and_gradient(problem, x)
        if _error(problem, x, value, gradient, np.flatnonzero(unopposed(gradient, x, *box))) <= 0.9 * tol:
            return x
        x = minimise_in_box(hessian, gradient if count % 2 else gradient * penalised, x, box, rank, effort)
    return None


def _working_set(gradient: Floats, sliding: Indices, inside: Mask, batch: int) -> Indices:
    """The variables inside the box, and those on a bound that most want to leave it."""
    eager, kept = sliding[~inside[sliding]], np.flatnonzero(inside)
    batch = max(batch, len(kept) // 2)
    if len(eager) > batch:
        eager = eager[np.argpartition(-np.abs(gradient[eager]), batch)[:batch]]
    return np.sort(np.concatenate([kept, eager]))


def _error(problem: Problem, x: Floats, value: float, gradient: Floats, sliding: Indices) -> float:
    """What a move as large as ``x`` could gain, and each slope against its parts; both relative."""
    if not np.isfinite(value + gradient.sum()):
        return np.inf
    size = min(abs(value), abs(value - problem.constant))
    if size < 1:
        unit = np.abs(problem.linear).sum() + np.abs(gradient - problem.linear).sum()
        size = max(size, min(1.0, float(unit)), 1e-300)
    x, slope, linear = x[sliding], gradient[sliding], problem.linear[sliding]
    ahead = np.where(slope > 0, problem.lb[sliding], problem.ub[sliding])
    room = np.minimum(np.abs(x - ahead), 1 + np.abs(x))
    stationarity = np.abs(slope) / (np.abs(linear) + np.abs(slope - linear) + 1e-3 * size)
    return float(max(np.abs(slope) @ room / size, stationarity.max(initial=0.0)))


def _mostly_zeros(problem: Problem) -> bool:
    """Whether the Hessian is so sparse that a sparse factorisation would be faster."""
    products = float(problem.quadratic.nnz)
    for block in (block for term in problem.terms for block in term.matrix.blocks):
        if isinstance(block, DataBlock) and isinstance(block.data, SparseData):
            products += np.square(np.diff(block.data.array.indptr), dtype=float).sum()
        elif isinstance(block, DataBlock) and not isinstance(block.data, Ones):
            products += len(block.columns) ** 2
    return bool(products < problem.n_variables**2 / 10)
