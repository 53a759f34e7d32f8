"""How far a point is from optimal, by which a backend decides whether to go on working.

This is the backends' own estimate. It leans to the strict side of the certificate, which has the last word.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pu_models import Problem
from pu_models.problem import Floats, Term

_ROUNDING = 4 * np.finfo(float).eps  # the share of a cost that may be left when other terms cancel it


@dataclass(frozen=True, eq=False)
class Point:
    """A point, its rows' multipliers, and its relative error in all optimality conditions and in the rows."""

    x: Floats
    y: Floats
    error: float = math.inf
    violation: float = math.inf


def measure(problem: Problem, x: Floats, y: Floats) -> Point:
    """Assess ``x``, moved inside its bounds, and ``y``, without the multipliers of missing sides."""
    x = np.clip(x, problem.lb, problem.ub)
    y = np.where(np.isfinite(np.where(y > 0, problem.lower, problem.upper)), y, 0.0)
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        return Point(x, y)
    with np.errstate(all="ignore"):
        return Point(x, y, *(math.inf if math.isnan(error) else error for error in _errors(problem, x, y)))


def value_and_gradient(problem: Problem, x: Floats) -> tuple[float, Floats]:
    """The objective without its constant, and its gradient, in one pass over each term."""
    bend = problem.quadratic @ x
    value, gradient = float(x @ (problem.linear + bend / 2)), problem.linear + bend
    for term in problem.terms:
        term_value, term_gradient = term.value_and_gradient(x)
        value, gradient = value + term_value, gradient + term_gradient
    if problem.function is not None:
        value += problem.function.value(x)
        gradient[problem.function.columns] += problem.function.gradient(x)
    return value, gradient


def curvatures(problem: Problem, x: Floats) -> Floats:
    """The size of the diagonal of the objective's Hessian, but for a general nonlinear part."""
    parts = (term.sum_over_rows(_term_curvatures, x)[0] for term in problem.terms)
    return np.asarray(sum(map(np.abs, parts), np.abs(problem.quadratic.diagonal())))


def objective_size(problem: Problem, value: float, diagonal: Floats) -> float:
    """What an error in the objective is relative to, given its ``value`` without the constant."""
    coefficients = float(np.abs(problem.linear).sum() + diagonal.sum()) or 1.0
    fixed = problem.lb == problem.ub
    varying = value - float(problem.linear[fixed] @ problem.lb[fixed])
    return max(min(abs(varying), abs(value + problem.constant)), min(1.0, coefficients))


def stationarity_error(
    problem: Problem, x: Floats, reduced_costs: Floats, summands: Floats, diagonal: Floats, size: float
) -> float:
    """The relative gain that the reduced costs still promise. They are sums of sizes ``summands``."""
    slopes = np.maximum(np.abs(reduced_costs) - _ROUNDING * np.abs(problem.linear), 0)
    reach = 1 + np.abs(x)
    room = np.where(reduced_costs > 0, x - problem.lb, problem.ub - x)
    newton_steps = np.divide(slopes, diagonal, out=np.zeros_like(x), where=diagonal > 0)
    gain = slopes @ np.minimum(room, np.maximum(reach, newton_steps)) / size
    return float(np.max(slopes / (summands + size / 1000), where=room > reach, initial=gain))


def _errors(problem: Problem, x: Floats, y: Floats) -> tuple[float, float]:
    value, gradient = value_and_gradient(problem, x)
    diagonal = curvatures(problem, x)
    size = objective_size(problem, value, diagonal)
    summands = np.abs(problem.linear) + np.abs(gradient - problem.linear)
    violations, slackness = [], 0.0
    for group, multipliers in zip(problem.rows, problem.split_rows(y), strict=True):
        bodies, jacobian = group.values(x), group.jacobian(x)
        gradient -= jacobian.rmatvec(multipliers)
        summands += (pulls := jacobian.abs_rmatvec(np.abs(multipliers)))
        # Huge multipliers that cancel leave a gradient of which no digit is known, even if it comes out as 0.
        slackness += np.finfo(float).eps * float(pulls @ (1 + np.abs(x)))
        sides = np.where(multipliers > 0, group.lower, np.where(multipliers < 0, group.upper, bodies))
        slackness += np.abs(multipliers) @ np.abs(bodies - sides)
        widths = jacobian.abs_matvec(np.abs(x)) + np.minimum(1, jacobian.abs_matvec(np.ones_like(x)))
        excess = np.maximum(group.lower - bodies, bodies - group.upper)
        violations.append(np.max(excess / np.where(widths > 0, widths, 1), initial=0))
    optimality = slackness / size + stationarity_error(problem, x, gradient, summands, diagonal, size)
    return float(np.max([optimality, *violations])), float(np.max(violations, initial=0))


def _term_curvatures(term: Term, x: Floats) -> tuple[Floats]:
    return (term.matrix.gram_diagonal(term.curvatures(term.arguments(x))),)
