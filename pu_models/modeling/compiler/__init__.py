"""From a Pyomo model to a `Problem`, and from an answer back to the model's components."""

from ..components.models import require_model
from .layout import Layout
from .model import compile_model
from .solution import Solution, held_by_model

__all__ = ["Layout", "Solution", "compile_model", "held_by_model", "require_model"]
