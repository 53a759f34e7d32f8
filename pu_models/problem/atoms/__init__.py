"""The convex functions that models are made of, each in a file of its own."""

from .atom import Atom
from .dotsort import DotSort
from .entropy import NegativeEntropy
from .exp import Exp
from .geometric_mean import NegativeGeometricMean
from .graph import Affine, Graph
from .lambda_max import LambdaMax
from .log import NegativeLog
from .log_det import NegativeLogDet
from .logsumexp import LogSumExp
from .max_norm import MaxNorm
from .norm import Norm
from .nuclear_norm import NuclearNorm
from .p_norm import PNorm
from .piecewise_linear import PiecewiseLinear
from .piecewise_quadratic import PiecewiseQuadratic
from .power import AbsolutePower, Power
from .quad_over_lin import QuadOverLin
from .quadratic import QuadraticLoss
from .relative_entropy import RelativeEntropy
from .running_logsumexp import RunningLogSumExp, RunningMax
from .smooth import SmoothLoss
from .softplus import Softplus
from .spectral import Spectral
from .spectral_norm import SpectralNorm
from .sum_largest import SumLargest
from .sum_squares import SumSquares

__all__ = [
    "AbsolutePower",
    "Affine",
    "Atom",
    "DotSort",
    "Exp",
    "Graph",
    "LambdaMax",
    "LogSumExp",
    "MaxNorm",
    "NegativeEntropy",
    "NegativeGeometricMean",
    "NegativeLog",
    "NegativeLogDet",
    "Norm",
    "NuclearNorm",
    "PNorm",
    "PiecewiseLinear",
    "PiecewiseQuadratic",
    "Power",
    "QuadOverLin",
    "QuadraticLoss",
    "RelativeEntropy",
    "RunningLogSumExp",
    "RunningMax",
    "SmoothLoss",
    "Softplus",
    "Spectral",
    "SpectralNorm",
    "SumLargest",
    "SumSquares",
]
