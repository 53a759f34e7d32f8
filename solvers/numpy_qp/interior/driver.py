"""Run the method until it is done, and say what came of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pu_models import Answer, Backend, Options, Problem, Status
from pu_models.backend.clock import OUT_OF_TIME, Clock
from pu_models.problem.densify import densified
from pu_models.reductions.epigraph import by_graphs
from pu_models.reductions.solver import Outcome

from .bordered import Border, BorderedSystem
from .factored import Factored
from .presolve import Presolved
from .program import Program
from .run import Run
from .systems import DenseSystem, PivotingSparseSystem, SparseSystem, System

_SMALL = 200  # equations; below this, finding structure costs more than it saves
_DENSE_RETRY = 1500  # equations
_SPARSE_RETRY = 3e6  # entries


class InteriorPoint(Backend):
    """This method alone, with a row for each kink. The others are tested and timed against it."""

    accepts = frozenset(
        {"rows", "quadratic", "smooth_loss", "smooth_atom", "any_smooth", "second_order_cone"}
    )

    def solve(self, problem: Problem, options: Options) -> Answer:
        return by_interior_point(densified(problem), Clock(options))


def by_interior_point(problem: Problem, clock: Clock, patient: bool = True) -> Answer:
    """Minimise a convex problem. Atoms that are not smooth are replaced by their graphs.

    Unless ``patient``, it raises `TooSlow` in place of sparse factorisations that would take seconds each.
    """
    found = by_graphs(
        lambda lifted, _: _solve(lifted, clock, patient),
        problem,
        replace(clock.options, start=None),
        lambda term: not (term.loss.smooth or term.loss.polynomial),
    )
    slopes = found.slopes[: len(problem.terms)]
    return Answer(
        status=found.status,
        x=found.x,
        row_duals=found.y,
        slopes=slopes,
        iterations=found.iterations,
        message=found.message,
    )


def _solve(problem: Problem, clock: Clock, patient: bool) -> Outcome:
    options, presolved, runs = clock.options, Presolved(problem), []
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
    x, y = presolved.expand(best.x[: len(presolved.variables)], best.y)
    return Outcome(status, x, y, iterations=sum(run.steps for run in runs), message=message)


def _systems(presolved: Presolved, patient: bool) -> Iterator[System]:
    """The fastest way to solve the steps' equations, and then the more stable ways that are affordable."""
    size, in_memory = len(presolved.variables) + len(presolved.rows), presolved.problem.in_memory
    if size <= _SMALL and in_memory:
        yield _dense_system(presolved)
        return
    quadratic = presolved.quadratic()
    program = Program(presolved, Factored.of(presolved), quadratic)
    pattern = program.pattern()
    border, entries = Border(program, pattern), quadratic.nnz + pattern.entries
    outer, apart = len(border.outer), border.small == len(border.inner)
    if ((apart or pattern.bases) and outer**2 <= 10 * border.products) or not in_memory:
        yield BorderedSystem(program, pattern, border, patient)
        if not in_memory or entries > _SPARSE_RETRY:
            return
        if size <= max(_DENSE_RETRY, min(4 * outer, 3 * _DENSE_RETRY)):
            yield _dense_system(presolved)
            return
    program = Program(presolved, presolved.sparse(), quadratic)
    yield SparseSystem(program, patient)
    yield PivotingSparseSystem(program, patient)


def _dense_system(presolved: Presolved) -> System:
    return DenseSystem(Program(presolved, presolved.dense(), presolved.quadratic().toarray()))
