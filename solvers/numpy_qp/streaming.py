"""Newton's method for smooth losses on data that lives elsewhere, as that of a Dask array does.

The other methods keep a score for each row. Here a step is one pass, which returns only sums over the rows.
"""

from __future__ import annotations

import numpy as np

from pu_models import Answer, Problem, Status
from pu_models.backend.clock import OUT_OF_TIME, Clock
from pu_models.problem import Floats, Term
from pu_models.problem.arrays import submatrix

from .dense import cholesky

_MOST_PASSES = 60


def by_streaming(problem: Problem, clock: Clock) -> Answer | None:
    """Minimise such a problem without constraints; None if it is another, or if the steps do not settle."""
    free, start = problem.lb < problem.ub, clock.options.start
    if problem.rows or np.isfinite([problem.lb[free], problem.ub[free]]).any():
        return None
    x = trial = np.clip(0.0 if start is None else start.x, problem.lb, problem.ub)
    move, gain, history = np.zeros(len(x)), np.inf, [np.inf]
    for count in range(1, _MOST_PASSES):
        value, gradient, hessian = _expansion(problem, trial)
        clock.report("Newton pass", count, objective=value)
        if value <= history[-1] + 1e-14 * abs(value):
            x, history = trial, [*history, value]
            move[free] = -cholesky(hessian[np.ix_(free, free)])(gradient[free])
            gain = -float(gradient @ move)
        else:
            move /= 4
        trial = x + move
        # The error after a full step is about the square of that before it.
        if (done := gain <= 1e-16 * max(abs(history[-1] - problem.constant), 1e-3)) or clock.expired:
            status, message = (Status.OPTIMAL, "") if done else (Status.LIMIT, OUT_OF_TIME)
            return Answer(
                status=status, x=trial if done else x, iterations=count, message=message, history=history[1:]
            )
    return None


def _expansion(problem: Problem, x: Floats) -> tuple[float, Floats, Floats]:
    product, hessian = problem.quadratic @ x, problem.quadratic.toarray()
    value, gradient = problem.constant + x @ (problem.linear + product / 2), problem.linear + product
    for term in problem.terms:
        part, slope, curvature = term.sum_over_rows(_sums, x)
        value, gradient = value + part, gradient + slope
        hessian[submatrix(term.matrix.columns, term.matrix.columns)] += curvature
    return float(value), gradient, hessian


def _sums(term: Term, x: Floats) -> tuple[float, Floats, Floats]:
    z = term.arguments(x)
    gradient = term.matrix.rmatvec(term.weighted(term.loss.derivative(z)))
    return term.total(term.loss.value(z)), gradient, term.matrix.dense_gram(term.curvatures(z))
