"""Pyomo components that keep their arrays, and the compiler. The only user of Pyomo's private interface."""

from .components.constraint import VectorConstraint
from .components.objective import Objective
from .components.variables import variables
from .expressions.terms import quad_form, sum_loss, sum_squares, total
from .expressions.vector import Vector, matmul, vector

__all__ = [
    "Objective",
    "Vector",
    "VectorConstraint",
    "matmul",
    "quad_form",
    "sum_loss",
    "sum_squares",
    "total",
    "variables",
    "vector",
]
