"""Solve over the variables that matter, look at all the others, and repeat."""

from __future__ import annotations

import numpy as np

from pu_models import Answer, Problem, Status
from pu_models.backend.clock import OUT_OF_TIME, Clock
from pu_models.certificate import judge
from pu_models.problem import DataBlock, Floats, Indices, Mask, Ones, SparseData, require_memory

from ..dense import dense_hessian
from .effort import Effort
from .hessians import PartialHessians, rank_bound
from .projected_newton import minimise_in_box, unopposed

_SMALL = 300  # variables, up to which the whole Hessian is cheaper than any working set
_WHOLE = 1500  # the same, if the Hessian may have full rank
_LARGEST = 4000  # variables in one dense Hessian
_BATCH = 64  # variables that join a working set at once, at least
_ROUNDS = 200
_FLAT = 1e-11  # of the largest slope at the start: nothing is left that a further round would change


def in_box(problem: Problem, clock: Clock) -> Answer | None:
    """Minimise a QP with bounds only; None if it is better left to another method."""
    n, lb, ub, rank = problem.n_variables, problem.lb, problem.ub, rank_bound(problem)
    x = np.clip(0.0 if clock.options.start is None else clock.options.start.x, lb, ub)
    wide = n > max(_SMALL, min(rank, _WHOLE)) and problem.in_memory
    if (rank >= n > _SMALL and _mostly_zeros(problem)) or not (wide or n <= _LARGEST):
        return None
    height = sum(term.matrix.shape[0] for term in problem.terms)
    if problem.quadratic.nnz <= n and np.count_nonzero(np.isinf(ub - lb) & (lb < x)) > max(
        _SMALL, 5 * height
    ):
        return None  # Many variables are sure to be free, and a factorisation over the few rows is cheaper.
    hessians, hessian = PartialHessians(problem) if wide else None, None
    effort, largest = Effort(problem, rank, clock), min(_LARGEST, 2 * rank + _SMALL)
    before, crossed, steepest, y = np.inf, 0, np.abs(problem.linear).max(), np.zeros(problem.n_rows)
    for count in range(_ROUNDS):
        # Look at all variables.
        value, gradient = problem.value_and_gradient(x)
        sliding, inside = np.flatnonzero(unopposed(gradient, x, lb, ub)), (lb < x) & (x < ub)
        slope = np.abs(gradient[sliding]).max(initial=0)
        steepest = max(steepest, np.abs(gradient).max())
        clock.report("active set", effort.steps, objective=problem.constant + value, slope=slope)
        stalled = count > 1 and not value < before
        if slope <= _FLAT * steepest or stalled:
            if not stalled or judge(problem, x, y, clock.options.tol).residual <= clock.options.tol:
                return Answer(status=Status.OPTIMAL, x=x, row_duals=y, iterations=effort.steps)
        if clock.expired:
            return Answer(status=Status.LIMIT, x=x, row_duals=y, iterations=effort.steps, message=OUT_OF_TIME)

        # Choose the working set. Variables that go from bound to bound take up none of the rank.
        batch = max(_BATCH, rank // 12, min(2 * crossed, largest - int(inside.sum())))
        chosen = _working_set(gradient, sliding, inside, batch) if wide else np.arange(n)
        if stalled or effort.spent or len(chosen) > largest or not np.isfinite(value + steepest):
            break

        # Solve over it.
        if wide or hessian is None:
            require_memory(40.0 * len(chosen) ** 2, f"The Hessian of {len(chosen):,} variables")
            hessian = hessians(chosen) if hessians else dense_hessian(problem)
        box = lb[chosen], ub[chosen]
        moved = minimise_in_box(hessian, gradient[chosen], x[chosen], box, rank, effort)
        crossed = int(np.count_nonzero(np.abs(moved - x[chosen]) == box[1] - box[0]))
        x[chosen], before = moved, value
    return None


def _working_set(gradient: Floats, sliding: Indices, inside: Mask, batch: int) -> Indices:
    """The variables inside the box, and those on a bound that most want to leave it."""
    eager, kept = sliding[~inside[sliding]], np.flatnonzero(inside)
    batch = max(batch, len(kept) // 2)
    if len(eager) > batch:
        eager = eager[np.argpartition(-np.abs(gradient[eager]), batch)[:batch]]
    return np.sort(np.concatenate([kept, eager]))


def _mostly_zeros(problem: Problem) -> bool:
    """Whether the Hessian is so sparse that a sparse factorisation would be faster."""
    products = float(problem.quadratic.nnz)
    for block in (block for term in problem.terms for block in term.matrix.blocks):
        if isinstance(block, DataBlock) and isinstance(block.data, SparseData):
            products += np.square(np.diff(block.data.array.indptr), dtype=float).sum()
        elif isinstance(block, DataBlock) and not isinstance(block.data, Ones):
            products += len(block.columns) ** 2
    return bool(products < problem.n_variables**2 / 10)
