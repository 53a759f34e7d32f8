"""Units in which a program's numbers are of order one.

Newton's method does not depend on units, but the starting point, the regularisation and the pivots do. So
the program stays as it is, and those three are given ``scale``: with ``K = [[Q, B⊤], [B, 0]]``, the matrix
``diag(scale)·K·diag(scale)`` is equilibrated, and ``[x, y] / scale`` has parts of like size.
"""

import numpy as np

from pu_models.backend.scaling import balance, typical
from pu_models.problem import Floats

from .factored import Factored
from .program import Operator, Program

IDLE = 1e9  # a side this large most likely stands for none, and says nothing of the units


def equilibrate(program: Program, pattern: Operator) -> Floats:
    """Balance the rows and columns; then one factor trades ``x`` against ``y``."""
    magnitudes, targets = abs(pattern), np.zeros(program.m)
    if isinstance(magnitudes, Factored) and not magnitudes.bases:
        magnitudes = magnitudes.rest
    targets[program.tied] = program.target
    columns, rows = balance(magnitudes, program.linear, np.abs(program.quadratic.diagonal()), targets)

    per_unit = np.concatenate([1 / columns, rows])
    primal = typical(np.clip(0.0, program.lower, program.upper) * per_unit)
    sides = np.abs(program.side * per_unit[program.at])[np.abs(program.side) < IDLE]
    distance = float(np.median(sides[sides > 0])) if sides.any() else 0.0
    curvature = typical(program.quadratic.diagonal() * columns**2)
    curvature += typical(1 / (program.compliance * rows**2)[program.soft])
    primal = max(primal, min(1.0, distance)) or 1.0
    dual = typical(program.linear * columns) + primal * curvature
    trade = np.sqrt(primal / (dual or primal))
    return np.concatenate([columns * trade, rows / trade])
