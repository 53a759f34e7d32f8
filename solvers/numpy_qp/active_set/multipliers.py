"""The method of multipliers (Hestenes, 1969) for a few equations beside many bounds, as in an SVM's dual."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pu_models import Answer, Problem, QuadraticLoss, Start, Status
from pu_models.backend.clock import Clock
from pu_models.certificate import judge
from pu_models.problem import Term

from .working_set import in_box

_FEW = 10  # equations
_LARGE = 10**6  # entries of the Hessian, below which the interior-point method is as quick
_ROUNDS = 10
_GROWTH = 100.0  # of the penalty; it starts low, since a high one makes projected steps short


def by_multipliers(problem: Problem, clock: Clock) -> Answer | None:
    """Minimise a QP with bounds and at most a few equations; None if another method suits it better."""
    if not (np.isfinite(problem.lower).any() or np.isfinite(problem.upper).any()):
        return in_box(problem, clock)
    dense = problem.quadratic.nnz > max(_LARGE, problem.n_variables**2 / 10)
    if not (dense and problem.n_rows <= _FEW and (problem.lower == problem.upper).all()):
        return None
    start, steps = clock.options.start, 0
    y = np.zeros(problem.n_rows) if start is None else start.row_duals
    sizes = np.concatenate([np.square(group.matrix.to_dense()).mean(axis=1) for group in problem.rows])
    penalties = 0.1 * problem.ridge.mean() / sizes
    for _ in range(_ROUNDS):
        parts = zip(problem.rows, problem.split_rows(y), problem.split_rows(penalties), strict=True)
        terms = [
            Term(QuadraticLoss(0.5, 0, 0), g.matrix, -g.lower - own / sigma, sigma) for g, own, sigma in parts
        ]
        answer = in_box(
            replace(problem, rows=(), terms=(*problem.terms, *terms)), Clock(clock.remaining(start=start))
        )
        if answer is None:
            return None
        x, steps = np.asarray(answer.x), steps + answer.iterations
        misses = np.concatenate([group.values(x) for group in problem.rows]) - problem.lower
        y = y - penalties * misses
        near = (np.abs(misses) <= clock.options.tol * np.sqrt(sizes)).all()
        if answer.status == Status.LIMIT or (
            near and judge(problem, x, y, clock.options.tol).residual <= clock.options.tol
        ):
            return replace(answer, row_duals=y, iterations=steps)
        start = Start(x, np.zeros(0))
        penalties = np.minimum(_GROWTH * penalties, 1e4 * problem.ridge.mean() / sizes)
    return None
