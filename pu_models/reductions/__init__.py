"""Rewrites and loops, by which one small adapter is enough for every model."""

from __future__ import annotations

from functools import partial

from ..backend import Backend, Options
from ..backend.clock import Clock
from ..problem import Problem
from .cccp import Cccp
from .column_generation import ColumnGeneration
from .epigraph import Lifting
from .fixed_variables import FixedVariables
from .integers import Integers, takes_beside_integers
from .multipliers import Multipliers
from .plan import Plan, Step
from .refinement import Refinement
from .row_generation import RowGeneration
from .sequential_qp import SequentialQP
from .slacks import LagrangianRelaxation, SlackElimination
from .solver import Outcome, Solve
from .sparse_arrays import SparseArrays

__all__ = ["Outcome", "Plan", "Solve", "missing_feature", "solver_for"]

STEPS: tuple[type[Step], ...] = (
    Integers,
    Cccp,
    Refinement,
    SparseArrays,
    ColumnGeneration,
    SequentialQP,
    Lifting,
    FixedVariables,
    LagrangianRelaxation,
    SlackElimination,
    RowGeneration,
    Multipliers,
)
"""From the model to the backend."""


def solver_for(backend: type[Backend], clock: Clock, auxiliary: Solve | None = None) -> Plan:
    """The backend, behind all steps."""
    return Plan(STEPS, backend, clock, auxiliary)


def missing_feature(backend: type[Backend], problem: Problem) -> tuple[str, str] | None:
    """A feature that the backend neither accepts nor can be given by a step, and its component."""
    plan = solver_for(backend, Clock(Options()))
    takes = partial(takes_beside_integers, plan.bare) if len(problem.integers) else plan.takes
    missing = [(term.feature, term.name) for term in problem.atoms if not takes(term)]
    missing += [need for need in problem.needs_beside_atoms.items() if need[0] not in plan.features]
    return missing[-1] if missing else None
