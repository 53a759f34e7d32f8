"""Run the method until it is done, and say what came of it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pu_models import Answer, Problem, Status
from pu_models.backend.clock import OUT_OF_TIME, Clock

from .factored import Factored
from .partition import partition
from .program import Presolved, Program
from .reduced import ReducedSystem
from .run import Run
from .systems import DenseSystem, PivotingSparseSystem, SparseSystem, System

_SMALL = 200  # equations; below this, finding structure costs more than it saves
_DENSE_RETRY = 1500  # equations
_SPARSE_RETRY = 3e6  # entries


def by_interior_point(problem: Problem, clock: Clock, patient: bool = True) -> Answer:
    """Minimise a convex problem whose terms are all quadratic.

    Unless ``patient``, it raises `TooSlow` in place of sparse factorisations that would take seconds each.
    """
    options, presolved, runs = clock.options, Presolved.of(problem), []
    with np.errstate(all="ignore"):  # a run diverges where there is no optimum
        for system in _systems(presolved, patient):
            runs.append(run := Run(system, presolved, clock))
            run.advance()
            run.polish()
            if run.best.error <= options.tol / 4 or run.best.error >= 1 or clock.expired:
                break

    best = min((run.best for run in runs), key=lambda candidate: candidate.error)
    if best.error <= options.tol:
        status, message = Status.OPTIMAL, ""
    elif clock.expired:
        status, message = Status.LIMIT, OUT_OF_TIME
    elif best.error > 1e-2 and runs[0].divergence:
        status, message = runs[0].divergence, "the iterates diverged"
    else:
        status, message = Status.INACCURATE, "the interior-point method stalled"
    x, y = presolved.expand(best.x, best.y)
    return Answer(status=status, x=x, row_duals=y, iterations=sum(run.steps for run in runs), message=message)


def _systems(presolved: Presolved, patient: bool) -> Iterator[System]:
    """The fastest way to solve the steps' equations, and then the more stable ways that are affordable."""
    size, in_memory = len(presolved.variables) + len(presolved.rows), presolved.problem.in_memory
    if size <= _SMALL and in_memory:
        yield _dense_system(presolved)
        return
    matrix, quadratic = Factored.of(presolved), presolved.quadratic()
    program = Program(presolved, matrix, quadratic)
    parts = partition(program, matrix)
    entries = quadratic.nnz + matrix.entries
    filled = parts.products if 3 * parts.size <= size or matrix.bases else entries
    if parts.size**2 <= 10 * filled or not in_memory:
        yield ReducedSystem(program, matrix, parts)
        if not in_memory or entries > _SPARSE_RETRY:
            return
        if size <= max(_DENSE_RETRY, min(4 * parts.size, 3 * _DENSE_RETRY)):
            yield _dense_system(presolved)
            return
    program = Program(presolved, presolved.sparse(), quadratic)
    yield SparseSystem(program, patient)
    yield PivotingSparseSystem(program, patient)


def _dense_system(presolved: Presolved) -> System:
    return DenseSystem(Program(presolved, presolved.dense(), presolved.dense_quadratic()))
