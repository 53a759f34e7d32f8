"""The convex functions that models are made of, each in a file of its own."""

from .atom import Atom
from .entropy import NegativeEntropy
from .exp import Exp
from .graph import Affine, Graph
from .log import NegativeLog
from .logsumexp import LogSumExp
from .max_norm import MaxNorm
from .norm import Norm
from .piecewise_linear import PiecewiseLinear
from .piecewise_quadratic import PiecewiseQuadratic
from .quadratic import QuadraticLoss
from .smooth import SmoothLoss
from .softplus import Softplus
from .sum_largest import SumLargest
from .sum_squares import SumSquares

__all__ = [
    "Affine",
    "Atom",
    "Exp",
    "Graph",
    "LogSumExp",
    "MaxNorm",
    "NegativeEntropy",
    "NegativeLog",
    "Norm",
    "PiecewiseLinear",
    "PiecewiseQuadratic",
    "QuadraticLoss",
    "SmoothLoss",
    "Softplus",
    "SumLargest",
    "SumSquares",
]
