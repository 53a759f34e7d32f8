"""Pyomo components that keep their arrays, and the compiler. The only user of Pyomo's private interface."""

from .components.array_param import ArrayParam
from .components.constraint import VectorConstraint
from .components.description import describe
from .components.objective import Objective
from .components.variables import variables
from .expressions.functions import (
    concatenate,
    diff,
    entropy,
    exp,
    huber,
    log,
    logsumexp,
    matrix,
    maximum,
    minimum,
    norm,
    pos,
    quad_form,
    softplus,
    sum_largest,
    sum_loss,
    sum_squares,
    total,
    vector,
)
from .expressions.vector import Vector, matmul

__all__ = [
    "ArrayParam",
    "Objective",
    "Vector",
    "VectorConstraint",
    "concatenate",
    "describe",
    "diff",
    "entropy",
    "exp",
    "huber",
    "log",
    "logsumexp",
    "matmul",
    "matrix",
    "maximum",
    "minimum",
    "norm",
    "pos",
    "quad_form",
    "softplus",
    "sum_largest",
    "sum_loss",
    "sum_squares",
    "total",
    "variables",
    "vector",
]
