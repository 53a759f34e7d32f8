"""Run the method until it is done, and say what came of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pu_models import Answer, Options, Problem, Status
from pu_models.problem import Floats

from ..progress import OUT_OF_TIME, Progress
from .diagnosis import contradiction, diagnose
from .factored import Factored
from .partition import partition
from .program import Outline, Program
from .recentring import recentred, uncentred
from .reduced import ReducedSystem
from .run import Run
from .systems import DenseSystem, PivotingSparseSystem, SparseSystem, System

_REMEDIES = ((1e3, 0.0), (1.0, 1e-11), (1.0, 1e-8))  # boldness and damping
_SMALL = 200  # equations; below this, finding structure costs more than it saves
_DENSE_RETRY = 1500  # equations
_SPARSE_RETRY = 3e6  # entries


def solve_qp(problem: Problem, options: Options) -> Answer:
    """Minimise a convex problem whose terms are all quadratic."""
    if (verdict := contradiction(problem)) is not None:
        return verdict
    progress = Progress(options)
    with np.errstate(all="ignore"):  # a diverging run overflows, and is then diagnosed
        answer, error = _solve(problem, options.tol, progress, explain=True)
        if answer.status != Status.INACCURATE or not error < 1:
            return answer
        centre = np.asarray(answer.x)
        again, least = _solve(recentred(problem, centre), options.tol, progress, explain=False)
    better = replace(again, x=uncentred(problem, centre, np.asarray(again.x))) if least < error else answer
    return replace(better, iterations=answer.iterations + again.iterations)


def _solve(problem: Problem, tol: float, progress: Progress, explain: bool) -> tuple[Answer, float]:
    """The answer, and its error."""
    outline, runs = Outline.of(problem), []
    for system, boldness in _attempts(outline):
        runs.append(run := Run(system, tol, progress, boldness))
        run.advance(patience=8)
        if explain and len(runs) == 1 and run.best.error > tol and not progress.expired:
            verdict = diagnose(problem, partial(_solve_auxiliary, progress=progress))
            if verdict is not None:
                return replace(verdict, iterations=run.steps), np.inf
        run.advance(patience=30)
        run.polish()
        if run.best.error <= tol / 4 or progress.expired:
            break

    best = min((run.best for run in runs), key=lambda candidate: candidate.error)
    if best.error <= tol:
        status, message = Status.OPTIMAL, ""
    elif progress.expired:
        status, message = Status.LIMIT, OUT_OF_TIME
    else:
        status = Status.INACCURATE
        message = f"The interior-point method stalled at an error of {best.error:.1e}."
    x, y = outline.expand(best.x, best.y)
    steps = sum(run.steps for run in runs)
    return Answer(status=status, x=x, row_duals=y, iterations=steps, message=message), best.error


def _solve_auxiliary(problem: Problem, progress: Progress) -> Floats | None:
    answer, _ = _solve(problem, 1e-7, progress, explain=False)
    return np.asarray(answer.x) if answer.status == Status.OPTIMAL else None


def _attempts(outline: Outline) -> Iterator[tuple[System, float]]:
    """Each system in turn, with the boldness of its start; then the remedies for two ways of stalling.

    Steps jam against the boundary if the start is far smaller than the solution, as when nearly dependent
    rows need huge multipliers. A bold start cures that. Where the solutions or the multipliers form an
    unbounded set, iterates drift along it until rounding error drowns the gradient. Damping cures that.
    """
    for system in _systems(outline):
        scale = system.scale
        yield system, 1.0
    for boldness, damping in _REMEDIES:
        system.scale, system.damping = scale, damping
        yield system, boldness


def _systems(outline: Outline) -> Iterator[System]:
    """The fastest way to solve the steps' equations, and then the more stable ways that are affordable."""
    size, in_memory = len(outline.variables) + len(outline.rows), outline.problem.in_memory
    if size <= _SMALL and in_memory:
        yield _dense_system(outline)
        return
    matrix, quadratic = Factored.of(outline), outline.quadratic()
    program = Program(outline, matrix, quadratic)
    parts = partition(program, matrix)
    entries = quadratic.nnz + matrix.entries
    filled = parts.products if 3 * parts.size <= size or matrix.bases else entries
    if parts.size**2 <= 10 * filled or not in_memory:
        yield ReducedSystem(program, matrix, parts)
        if not in_memory or entries > _SPARSE_RETRY:
            return
        if size <= max(_DENSE_RETRY, min(4 * parts.size, 3 * _DENSE_RETRY)):
            yield _dense_system(outline)
            return
    program = Program(outline, outline.sparse(), quadratic)
    yield SparseSystem(program)
    yield PivotingSparseSystem(program)


def _dense_system(outline: Outline) -> System:
    return DenseSystem(Program(outline, outline.dense(), outline.dense_quadratic()))
