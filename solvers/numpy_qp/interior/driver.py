"""Run the method until it is done, and say what came of it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pu_models import Answer, Options, Problem, Status

from ..progress import Progress
from .accuracy import Candidate, Judge
from .iteration import iterates
from .program import Outline, Program
from .systems import DenseSystem, PivotingSparseSystem, SparseSystem, System


def solve_qp(problem: Problem, options: Options) -> Answer:
    """Minimise a problem whose terms are all quadratic."""
    progress, outline, best, total = Progress(options), Outline.of(problem), None, 0
    with np.errstate(all="ignore"):
        for system in _systems(outline):
            found, count = _run(system, options.tol, progress)
            total += count
            if best is None or found.error < best.error:
                best = found
            if best.error <= options.tol / 10 or progress.expired:
                break
    assert best is not None
    x, y = outline.expand(best.x, best.y)
    status = Status.OPTIMAL if best.error <= options.tol else Status.INACCURATE
    return Answer(status=status, x=x, row_duals=y, iterations=total)


def _systems(outline: Outline) -> Iterator[System]:
    if len(outline.variables) + len(outline.rows) <= 200:
        yield DenseSystem(Program(outline, outline.dense(), outline.quadratic().toarray()))
    else:
        program = Program(outline, outline.sparse(), outline.quadratic())
        yield SparseSystem(program)
        yield PivotingSparseSystem(program)


def _run(system: System, tol: float, progress: Progress) -> tuple[Candidate, int]:
    program, best, stalled = system.program, None, 0
    judge = Judge(program)
    for count, (point, residuals, remaining) in enumerate(iterates(system)):
        objective = program.objective(residuals.values)
        gap = point.s @ point.z / judge.objective_size(objective)
        progress.report("interior", count, objective=objective, gap=gap, residual=remaining)
        if best is None or gap < tol:
            found = judge(point.x, point.y)
            stalled += 1
            if best is None or found.error < best.error:
                best, stalled = found, 0
        if best.error < 1e-3 * tol or stalled > 4 or count > 150 or not np.isfinite(gap):
            break
    assert best is not None
    return best, count
