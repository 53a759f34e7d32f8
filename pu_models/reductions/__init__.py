"""Reductions, by which one small adapter is enough for every model.

Each wraps the next, and the last wraps the backend. Together they alone decide what a backend can take.
"""

from __future__ import annotations

from functools import partial

from ..backend import Backend, Options
from ..backend.clock import Clock
from ..problem import Problem
from .cccp import Cccp
from .column_generation import ColumnGeneration
from .epigraph import Epigraph
from .exact_zeros import ExactZeros
from .fixed_variables import FixedVariables
from .integers import Integers, takes_beside_integers
from .multipliers import Multipliers
from .refinement import Refinement
from .row_generation import RowGeneration
from .sequential_qp import SequentialQP
from .slacks import SlackElimination
from .solver import Call, Outcome, Reduction, Solve, Solver

__all__ = ["Outcome", "Solve", "missing_feature", "solver_for"]

REDUCTIONS: tuple[type[Reduction], ...] = (
    Integers,
    ExactZeros,
    Cccp,
    Refinement,
    ColumnGeneration,
    SequentialQP,
    Epigraph,
    FixedVariables,
    SlackElimination,
    RowGeneration,
    Multipliers,
)
"""From the model to the backend."""


def solver_for(backend: type[Backend], clock: Clock, auxiliary: Solve | None = None) -> Solver:
    """The backend, behind all reductions."""
    solver: Solver = Call(backend, clock, auxiliary)
    for reduction in reversed(REDUCTIONS):
        solver = reduction(solver)
    return solver


def missing_feature(backend: type[Backend], problem: Problem) -> tuple[str, str] | None:
    """A feature that the backend neither accepts nor can be given by a reduction, and its component."""
    solver = solver_for(backend, Clock(Options()))
    takes = partial(takes_beside_integers, solver.backend) if len(problem.integers) else solver.takes
    missing = [(term.feature, term.name) for term in problem.atoms if not takes(term)]
    missing += [need for need in problem.needs_beside_atoms.items() if need[0] not in solver.accepts]
    return missing[-1] if missing else None
