"""The plugin interface, the registry, and a private toolkit for the backends that ship with the package."""

from .interface import Answer, Backend, Options, Start, Status
from .registry import available_solvers, register_solver

__all__ = ["Answer", "Backend", "Options", "Start", "Status", "available_solvers", "register_solver"]
