"""Units in which a program's numbers are of order one.

Newton's method does not depend on units, but the starting point, the regularisation and the pivots do. So
the program stays as it is, and those three are given ``scale``: with ``K = [[Q, B⊤], [B, 0]]``, the matrix
``diag(scale)·K·diag(scale)`` is equilibrated, and ``[x, y] / scale`` has parts of like size.
"""

import numpy as np

from pu_models.problem import Floats

from .program import Program


def equilibrate(program: Program, sweeps: int) -> Floats:
    """Ruiz's method on the sums of magnitudes, then one factor that trades ``x`` against ``y``."""
    n, magnitudes = program.n, program.magnitudes
    transpose = magnitudes.T
    columns, rows = np.ones(n), np.ones(program.m)
    for _ in range(sweeps):
        columns, rows = _evened(columns, transpose @ rows), _evened(rows, magnitudes @ columns)

    nearest = np.clip(0.0, program.lower, program.upper)
    primal = _typical(nearest * np.concatenate([1 / columns, rows]))
    primal = (
        max(primal, min(1.0, _typical(program.side * np.concatenate([1 / columns, rows])[program.at]))) or 1.0
    )
    curvature = program.quadratic.diagonal() * columns**2
    stiffness = 1 / (program.compliance * rows**2)[program.soft]
    dual = _typical(program.linear * columns) + primal * (_typical(curvature) + _typical(stiffness))
    balance = np.sqrt(primal / (dual or primal))
    return np.concatenate([columns * balance, rows / balance])


def _evened(scale: Floats, sums: Floats) -> Floats:
    return np.sqrt(np.divide(scale, sums, out=scale * scale, where=sums > 0))


def _typical(values: Floats) -> float:
    """The mean magnitude of the entries that are not zero."""
    return float(np.abs(values).sum() / max(np.count_nonzero(values), 1))
