"""From a model to a certified result: the registry, the reductions and the certificate."""

from ..backend import Answer, Backend, Options, Start, Status
from ..backend.registry import available_solvers, register_solver
from ..certificate import Certificate
from . import factory  # noqa: F401  (registers the names "pu.<backend>" with Pyomo)
from .compare import Comparison, compare
from .dualize import dualize
from .reformulate import Reformulation, reformulate
from .result import NotSolvedError, Result
from .solve import certify, solve, solve_path
from .standard_form import standard_form

__all__ = [
    "Answer",
    "Backend",
    "Certificate",
    "Comparison",
    "NotSolvedError",
    "Options",
    "Reformulation",
    "Result",
    "Start",
    "Status",
    "available_solvers",
    "certify",
    "compare",
    "dualize",
    "reformulate",
    "register_solver",
    "solve",
    "solve_path",
    "standard_form",
]
