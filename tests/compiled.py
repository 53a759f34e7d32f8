"""Solve a problem that was built by hand as `pm.solve` solves a compiled model."""

from pu_models import Options
from pu_models.backend.clock import Clock
from pu_models.backend.registry import backend_class
from pu_models.modeling.compiler import compile_model
from pu_models.reductions import solver_for
from pu_models.solving.choice import auxiliary


def compiled(model, **keywords):
    """The `pm.Problem` that a backend would be given before any reduction."""
    return compile_model(model, **keywords)[0]


def solve_compiled(problem, solver="numpy", **keywords):
    options = Options(**keywords)
    clock = Clock(options)
    return solver_for(backend_class(solver), clock, auxiliary(clock))(problem, options)


def certified(problem, outcome, tol=1e-6):
    return outcome.verdict(problem, tol).ok


def proved(outcome):
    """The status, if a ray backs it."""
    return outcome.proof and outcome.status
