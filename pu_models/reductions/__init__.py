"""Reductions, by which one small adapter is enough for every formulation."""

from __future__ import annotations

from ..backend import Backend
from ..problem import PiecewiseLinear, Problem
from .cccp import with_cccp
from .epigraph import Epigraph, with_epigraph
from .newton import with_newton
from .outcome import Outcome, Solver, calling

__all__ = ["Epigraph", "Outcome", "missing_feature", "solver_for"]


def solver_for(backend: type[Backend], deadline: float | None) -> Solver:
    """The backend, behind a reduction for each feature that it does not accept."""
    solver = calling(backend, deadline)
    if "smooth_loss" not in backend.accepts:
        solver = with_newton(solver)
    if "piecewise_loss" not in backend.accepts:
        solver = with_epigraph(solver)
    return with_cccp(solver)


def missing_feature(backend: type[Backend], problem: Problem) -> tuple[str, str] | None:
    """A feature that the backend neither accepts nor can be given by a reduction, and its component."""
    accepts = set(backend.accepts)
    if "rows" in accepts or all(t.concave for t in problem.terms if isinstance(t.loss, PiecewiseLinear)):
        accepts.add("piecewise_loss")
    if "quadratic" in accepts and "nonlinear" not in problem.needs:
        accepts.add("smooth_loss")
    missing = [(feature, name) for feature, name in problem.needs.items() if feature not in accepts]
    return missing[-1] if missing else None
