"""Pyomo components that keep their arrays, and the compiler. The only user of Pyomo's private interface."""

from .constraint import VectorConstraint
from .objective import Objective
from .terms import quad_form, sum_loss, sum_squares, total
from .variables import variables
from .vector import Vector, matmul, vector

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
