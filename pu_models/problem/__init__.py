"""The compiled problem and its parts: the types that a backend meets when it looks at structure."""

from .arrays import Floats, Indices, PerRow, Sparse, compact, spread
from .blocks import Block, DataBlock, DiagonalBlock
from .data import Data, DenseData, Ones, SparseData
from .errors import BackendError, ModelError
from .losses import Loss, PiecewiseLinear, QuadraticLoss, SmoothLoss
from .matrix import Matrix
from .memory import require_memory
from .problem import Function, Problem, Rows
from .smooth import SmoothProgram
from .sparse import SparseQP
from .term import Term

__all__ = [
    "BackendError",
    "Block",
    "Data",
    "DataBlock",
    "DenseData",
    "DiagonalBlock",
    "Floats",
    "Function",
    "Indices",
    "Loss",
    "Matrix",
    "ModelError",
    "Ones",
    "PerRow",
    "PiecewiseLinear",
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
