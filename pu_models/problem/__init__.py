"""The compiled problem and its parts: the types that a backend meets when it looks at structure."""

from .arrays import Floats, Indices, Mask, PerRow, Sparse, compact, spread
from .atoms import Atom, Graph, PiecewiseLinear, PiecewiseQuadratic, QuadraticLoss, SmoothLoss
from .cones import Cone
from .errors import BackendError, ModelError
from .memory import require_memory
from .operators.blocks import Block, DataBlock, DiagonalBlock
from .operators.data import Data, DenseData, Ones, SparseData
from .operators.matrix import Matrix
from .problem import Problem
from .statement import Function, Rows
from .term import Node, Term
from .views.smooth import SmoothProgram
from .views.sparse import ConicProgram, SparseQP

__all__ = [
    "Atom",
    "BackendError",
    "Block",
    "Cone",
    "ConicProgram",
    "Data",
    "DataBlock",
    "DenseData",
    "DiagonalBlock",
    "Floats",
    "Function",
    "Graph",
    "Indices",
    "Mask",
    "Matrix",
    "ModelError",
    "Node",
    "Ones",
    "PerRow",
    "PiecewiseLinear",
    "PiecewiseQuadratic",
    "Problem",
    "QuadraticLoss",
    "Rows",
    "SmoothLoss",
    "SmoothProgram",
    "Sparse",
    "SparseData",
    "SparseQP",
    "Term",
    "compact",
    "require_memory",
    "spread",
]
