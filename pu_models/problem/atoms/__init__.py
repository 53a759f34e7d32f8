"""The convex functions that models are made of, each in a file of its own."""

from .atom import Atom
from .graph import Affine, Graph
from .piecewise_linear import PiecewiseLinear
from .piecewise_quadratic import PiecewiseQuadratic
from .quadratic import QuadraticLoss
from .smooth import SmoothLoss

__all__ = ["Affine", "Atom", "Graph", "PiecewiseLinear", "PiecewiseQuadratic", "QuadraticLoss", "SmoothLoss"]
