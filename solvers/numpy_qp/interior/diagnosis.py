"""Why the method does not converge: two linear programs, each with a solution, tell."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from pu_models import Answer, Problem, Status
from pu_models.problem import DiagonalBlock, Floats, Matrix, Rows, compact

from .program import linear_part, quadratic_loss

Solver = Callable[[Problem], Floats | None]
"""Returns an accurate solution, or None."""

_CLEARLY = 1e-7


def contradiction(problem: Problem) -> Answer | None:
    """The answer for a variable or row whose own two sides leave no room."""
    sides = (problem.lb, problem.ub, problem.variable_name), (problem.lower, problem.upper, problem.row_name)
    for lower, upper, name in sides:
        crossed = np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))
        if len(crossed):
            message = f"No value lies between the two sides of {name(int(crossed[0]))}."
            return Answer(status=Status.INFEASIBLE, message=message)
    return None


def diagnose(problem: Problem, solve: Solver) -> Answer | None:
    """The answer for an infeasible or unbounded problem; None if it is not shown to be either."""
    if problem.n_rows:
        widths = np.concatenate([group.matrix.abs_matvec(np.ones(len(problem.lb))) for group in problem.rows])
        widths[widths == 0] = 1.0
        nearest = solve(_least_violation(problem, widths))
        if nearest is None:
            return None
        values = np.concatenate([group.values(nearest[: len(problem.lb)]) for group in problem.rows])
        violations = np.maximum(problem.lower - values, values - problem.upper)
        relative = violations / (np.minimum(widths, 1.0) + np.abs(values))
        if relative.max() > _CLEARLY:
            row = int(relative.argmax())
            message = f"The point that violates the rows least misses {problem.row_name(row)} by "
            return Answer(status=Status.INFEASIBLE, message=f"{message}{violations[row]:.3g}.")

    descent = _steepest_ray(problem)
    ray = solve(descent)
    if ray is not None and descent.linear @ ray < -_CLEARLY * (np.abs(descent.linear) @ np.abs(ray) + 0.1):
        name = problem.variable_name(int(np.argmin(descent.linear * ray)))
        return Answer(status=Status.UNBOUNDED, message=f"The objective falls without end as {name} moves.")
    return None


def _least_violation(problem: Problem, widths: Floats) -> Problem:
    """``minimise Σ(u + v)`` subject to ``lower ≤ Ax + widths∘(u − v) ≤ upper``, with ``u, v ≥ 0``."""
    n, m = problem.n_variables, problem.n_rows
    groups, start = [], n
    for group, width in zip(problem.rows, problem.split_rows(widths), strict=True):
        columns = np.arange(start, start + len(group))
        blocks = (*group.matrix.blocks, DiagonalBlock(columns, width), DiagonalBlock(columns + m, -width))
        groups.append(replace(group, matrix=Matrix((len(group), n + 2 * m), blocks)))
        start += len(group)
    lb = np.concatenate([problem.lb, np.zeros(2 * m)])
    ub = np.concatenate(
        [problem.ub, np.where(np.isfinite([problem.lower, problem.upper]), np.inf, 0.0).ravel()]
    )
    return _linear_program(np.concatenate([np.zeros(n), np.ones(2 * m)]), groups, lb, ub)


def _steepest_ray(problem: Problem) -> Problem:
    """The direction in the unit box that lowers the objective most, and meets no side and no curvature."""
    groups = [replace(group, lower=_cone(group.lower), upper=_cone(group.upper)) for group in problem.rows]
    quadratic = problem.quadratic
    curved = (quadratic.diagonal() != 0) & (np.diff(quadratic.indptr) == 1)
    flat = [Matrix.from_sparse(quadratic[np.flatnonzero(~curved & (np.diff(quadratic.indptr) > 0))])]
    for term in problem.terms:
        matrix, counted = term.matrix, quadratic_loss(term).a * term.weights > 0
        if matrix.shape[0] > 2 * len(matrix.columns) + 100:  # its Gram matrix has the same null space
            flat.append(Matrix.from_sparse(matrix.gram(compact(counted.astype(float)))[matrix.columns]))
        else:
            flat.append(matrix.take(np.flatnonzero(counted)))
    groups += [Rows("flat", matrix, np.zeros(matrix.shape[0]), np.zeros(matrix.shape[0])) for matrix in flat]
    lb = np.where(curved, 0.0, np.maximum(_cone(problem.lb), -1.0))
    ub = np.where(curved, 0.0, np.minimum(_cone(problem.ub), 1.0))
    slope = np.where(lb < ub, linear_part(problem)[0], 0.0)
    return _linear_program(slope / (np.abs(slope).max(initial=0.0) or 1.0), groups, lb, ub)


def _cone(sides: Floats) -> Floats:
    return np.where(np.isfinite(sides), 0.0, sides)


def _linear_program(cost: Floats, groups: list[Rows], lb: Floats, ub: Floats) -> Problem:
    return Problem(0.0, cost, sp.csr_array((len(cost), len(cost))), (), tuple(groups), lb, ub)
