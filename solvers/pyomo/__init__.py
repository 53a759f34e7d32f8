"""The backends ``pyomo:NAME``, and those of Pyomo's solver objects."""

from .bridge import backend
from .known import SOLVERS

__all__ = ["SOLVERS", "backend"]
