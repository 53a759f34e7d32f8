"""Damped Newton steps: smooth losses as a sequence of QPs."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..backend import Options, Start, Status
from ..certificate.optimality import judge, largest_residual
from ..problem import Floats, Problem, QuadraticLoss, SmoothLoss, spread
from .outcome import Outcome, Solver

_HALF_SQUARE = QuadraticLoss(0.5, 0, 0)
_MAX_STEPS = 200
_PATIENCE = 3  # steps that improve neither objective nor certificate, before the QP solver is blamed


def with_newton(solver: Solver) -> Solver:
    """Let a QP solver take smooth losses."""

    def solve(problem: Problem, options: Options) -> Outcome:
        if "smooth_loss" not in problem.needs:
            return solver(problem, options)
        with np.errstate(all="ignore"):  # A trial point may overflow; the line search then steps back.
            return _iterate(solver, problem, options)

    return solve


def _iterate(solver: Solver, problem: Problem, options: Options) -> Outcome:
    best = _feasible_point(solver, problem, options)
    if not best.usable or best.x is None:
        return best
    x, y, iterations = best.x, best.y, best.iterations
    origin, objective = x, problem.objective(x)
    if not np.isfinite(objective):
        return Outcome(
            Status.FAILED, message="the loss is not finite at the first point; pass start='values'"
        )
    history: list[float] = []
    floor, least, idle = 1e-4, np.inf, 0
    end = Outcome(Status.LIMIT, message=f"no optimum in {_MAX_STEPS} Newton steps")
    for _ in range(_MAX_STEPS):
        qp, gradient = _quadratic_model(problem, x, floor)
        step = solver(qp, replace(options, tol=options.tol / 10, start=Start(x, y)))
        iterations += step.iterations
        if not step.usable or step.x is None:
            end = step
            break
        length, lowered = _line_search(problem, x, objective, step.x - x, gradient)
        x, y = step.x if length == 1 else x + length * (step.x - x), step.y
        floor = max(floor / 100, 1e-14) if length == 1 else min(floor * 10 / max(length, 1e-3), 1.0)
        idle = idle + 1 if objective - lowered <= 1e-13 * abs(objective) else 0
        history.append(objective := lowered)
        residual = largest_residual(judge(problem, x, y, options.tol).certificate)
        if options.verbose:
            print(f"Newton step {len(history)}: objective {objective:.10g}, residual {residual:.1e}")
        if residual < least:
            best, least, idle = Outcome(Status.OPTIMAL, x, y), residual, 0 if residual < least / 2 else idle
        if least <= options.tol / 100 or idle == _PATIENCE:
            end = best
            break
        if residual > options.tol and _descends_for_ever(problem, x, x - origin):
            end = Outcome(Status.UNBOUNDED, message="the objective falls without end along the Newton steps")
            break
    point = Outcome(end.status) if end.status == Status.UNBOUNDED else best
    return replace(end, x=point.x, y=point.y, iterations=iterations, history=tuple(history))


def _feasible_point(solver: Solver, problem: Problem, options: Options) -> Outcome:
    """The feasible point nearest the start, after which every step stays feasible."""
    size = problem.n_variables
    x = np.clip(np.zeros(size) if options.start is None else options.start.x, problem.lb, problem.ub)
    if all(((g.lower <= (values := g.values(x))) & (values <= g.upper)).all() for g in problem.rows):
        return Outcome(Status.OPTIMAL, x, np.zeros(problem.n_rows))
    projection = replace(
        problem, constant=0.0, linear=-x, quadratic=sp.eye_array(size, format="csr"), terms=()
    )
    return solver(projection, replace(options, start=None))


def _quadratic_model(problem: Problem, x: Floats, floor: float) -> tuple[Problem, Floats]:
    """The second-order model at ``x``, and the gradient. Each loss gets at least the curvature ``floor``."""
    linear, constant, terms = problem.linear.copy(), problem.constant, []
    gradient = problem.linear + problem.quadratic @ x
    for term in problem.terms:
        arguments = term.arguments(x)
        forces = term.weights * term.loss.derivative(arguments)
        gradient += (pull := term.matrix.rmatvec(forces))
        if not isinstance(term.loss, SmoothLoss):
            terms.append(term)
            continue
        weights = term.weights * np.maximum(term.loss.curvature(arguments), floor)
        offset = spread(term.offset - arguments, len(weights))
        terms.append(replace(term, loss=_HALF_SQUARE, offset=offset, weights=weights))
        linear += pull
        constant += float(np.sum(term.weights * term.loss.value(arguments)) - pull @ x)
    return replace(problem, constant=constant, linear=linear, terms=tuple(terms)), gradient


def _line_search(
    problem: Problem, x: Floats, value: float, step: Floats, gradient: Floats
) -> tuple[float, float]:
    """A step length that lowers the objective enough, and the objective there."""
    slope = min(float(gradient @ step), 0.0)
    noise = 1e-9 * max(abs(value), 1e-3)  # The last steps gain less than the QP solver's own error.
    for length in 0.5 ** np.arange(60):
        if (trial := problem.objective(x + length * step)) <= value + length * (1e-4 * slope + noise):
            return float(length), trial
    return 0.0, value


def _descends_for_ever(problem: Problem, x: Floats, direction: Floats) -> bool:
    """Whether the ray from ``x`` stays feasible, and the objective falls along it at a steady rate."""
    moves = [(direction, problem.lb, problem.ub)]
    moves += [(group.matrix.matvec(direction), group.lower, group.upper) for group in problem.rows]
    slack = 1e-9 * np.abs(direction).max()
    if any(
        (((move < -slack) & (low > -np.inf)) | ((move > slack) & (high < np.inf))).any()
        for move, low, high in moves
    ):
        return False
    here, near, far = (problem.objective(x + length * direction) for length in (0, 1e3, 1e15))
    return near - here < -1e-3 * max(1.0, abs(here)) and far - here < 1e11 * (near - here)
