"""Solve over the variables that matter, look at all the others, and repeat."""

from __future__ import annotations

import numpy as np

from pu_models import Answer, Options, Problem, Status
from pu_models.problem import DataBlock, Floats, Indices, Ones, SparseData, require_memory

from ..progress import Progress
from .active_set import minimise_in_box, unopposed
from .objective import partial_hessian, rank_bound, value_and_gradient, whole_hessian

_SMALL = 300  # variables
_LARGEST = 4000  # variables in one dense Hessian
_BATCH = 100  # variables that join a working set at once, at least
_ROUNDS = 40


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
            return _descend(problem, x, options.tol, Progress(options))
        except np.linalg.LinAlgError:
            return None


def _descend(problem: Problem, x: Floats, tol: float, progress: Progress) -> Answer | None:
    n, lb, ub, rank = len(x), problem.lb, problem.ub, rank_bound(problem)
    wide = n > max(_SMALL, rank) and problem.in_memory
    if not wide and n > _SMALL and (n > _LARGEST or _mostly_zeros(problem)):
        return None
    hessian, total, before = None, 0, np.inf
    for round_ in range(_ROUNDS):
        value, gradient = value_and_gradient(problem, x)
        slope = unopposed(gradient, x, lb, ub)
        error = _error(problem, x, value, gradient, slope)
        progress.report("active set", total, objective=value, error=error)
        stalled = round_ > 1 and not value < before
        if error <= min(tol, 1e-6) / 1e4 or (stalled and error <= tol / 10):
            return Answer(status=Status.OPTIMAL, x=x, iterations=total)
        if progress.expired:
            return Answer(status=Status.LIMIT, x=x, iterations=total, message="The time limit was reached.")
        chosen = _working_set(slope, (lb < x) & (x < ub)) if wide else np.arange(n)
        if stalled or len(chosen) > min(_LARGEST, 2 * rank + _SMALL):
            break
        if wide or hessian is None:
            require_memory(40.0 * len(chosen) ** 2, f"The Hessian of {len(chosen):,} variables")
            hessian = partial_hessian(problem, chosen) if wide else whole_hessian(problem)
        box = lb[chosen], ub[chosen]
        x[chosen], steps = minimise_in_box(hessian, gradient[chosen], x[chosen], box, rank, progress)
        total, before = total + steps, value
    return None


def _working_set(slope: Floats, inside: np.ndarray) -> Indices:
    """The variables inside the box, and those on a bound that most want to leave it."""
    urge = np.where(inside, 0.0, np.abs(slope))
    eager = np.flatnonzero(urge)
    batch = max(_BATCH, int(inside.sum()) // 2)
    if len(eager) > batch:
        eager = eager[np.argpartition(-urge[eager], batch)[:batch]]
    return np.union1d(np.flatnonzero(inside), eager)


def _error(problem: Problem, x: Floats, value: float, gradient: Floats, slope: Floats) -> float:
    """What a move as large as ``x`` could gain, and each slope against its parts; both relative."""
    parts = np.abs(problem.linear) + np.abs(gradient - problem.linear)
    size = max(min(abs(value), abs(value - problem.constant)), min(1.0, float(parts.sum())), 1e-300)
    room = np.minimum(np.abs(x - np.where(slope > 0, problem.lb, problem.ub)), 1 + np.abs(x))
    stationarity = np.abs(slope) / (parts + 1e-3 * size)
    return float(np.max([np.abs(slope) @ room / size, stationarity.max()]))


def _mostly_zeros(problem: Problem) -> bool:
    """Whether the Hessian is so sparse that a sparse factorisation would be faster."""
    products = float(problem.quadratic.nnz)
    for block in (block for term in problem.terms for block in term.matrix.blocks):
        if isinstance(block, DataBlock) and isinstance(block.data, SparseData):
            products += np.square(np.diff(block.data.array.indptr), dtype=float).sum()
        elif isinstance(block, DataBlock) and not isinstance(block.data, Ones):
            products += len(block.columns) ** 2
    return bool(products < problem.n_variables**2 / 10)
