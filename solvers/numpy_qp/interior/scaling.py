"""Units in which a program's numbers are of order one.

Newton's method does not depend on units, but the starting point, the regularisation and the pivots do. So
the program stays as it is, and those three are given ``scale``: with ``K = [[Q, B⊤], [B, 0]]``, the matrix
``diag(scale)·K·diag(scale)`` is equilibrated, and ``[x, y] / scale`` has parts of like size.
"""

import numpy as np
import scipy.sparse as sp

from pu_models.problem import Floats

from .factored import Factored
from .program import Operator, Program

IDLE = 1e9  # a side this large most likely stands for none, and says nothing of the units
_NEGLIGIBLE = 1e-10  # of the largest entry nearby; a logarithm would give rounding error a say
_FURTHEST = 35.0  # natural logarithm of the largest change of units


def equilibrate(program: Program) -> Floats:
    """Even out the entries, then their sums (Ruiz's method); last, one factor trades ``x`` against ``y``."""
    n, magnitudes = program.n, program.magnitudes
    if isinstance(magnitudes, Factored) and magnitudes.bases:  # data is read only through products
        columns, rows, sweeps = np.ones(n), np.ones(program.m), 2
    else:
        entries = magnitudes.rest if isinstance(magnitudes, Factored) else magnitudes
        (columns, rows), sweeps = _geometric(program, entries), 1
    for _ in range(sweeps):
        columns, rows = _evened(columns, magnitudes.T @ rows), _evened(rows, magnitudes @ columns)
    # A penalised variable whose column all but vanishes is held by its penalty, and is not large.
    columns = np.minimum(columns, np.maximum(1.0, 1e4 / np.sqrt(np.abs(program.quadratic.diagonal()))))

    per_unit = np.concatenate([1 / columns, rows])
    primal = typical(np.clip(0.0, program.lower, program.upper) * per_unit)
    sides = np.abs(program.side * per_unit[program.at])[np.abs(program.side) < IDLE]
    distance = float(np.median(sides[sides > 0])) if sides.any() else 0.0
    curvature = typical(program.quadratic.diagonal() * columns**2)
    curvature += typical(1 / (program.compliance * rows**2)[program.soft])
    primal = max(primal, min(1.0, distance)) or 1.0
    dual = typical(program.linear * columns) + primal * curvature
    balance = np.sqrt(primal / (dual or primal))
    return np.concatenate([columns * balance, rows / balance])


def typical(values: Floats) -> float:
    """The mean magnitude of the entries that are not zero."""
    return float(np.abs(values).sum() / max(np.count_nonzero(values), 1))


def _geometric(program: Program, magnitudes: Operator) -> tuple[Floats, Floats]:
    """Column and row factors that bring the entries' logarithms near zero, in the least-squares sense.

    Unlike Ruiz's method, this undoes any change of units. The costs and the roots of the curvatures count
    as two more rows, and the targets as one more column.
    """
    n, m, entries = program.n, program.m, sp.coo_array(magnitudes)
    every = np.arange(n)
    rows = np.concatenate([entries.row, np.full(n, m), np.full(n, m + 1), program.tied])
    columns = np.concatenate([entries.col, every, every, np.full(len(program.tied), n)])
    roots = np.sqrt(np.abs(program.quadratic.diagonal()))
    values = np.abs(np.concatenate([entries.data, program.linear, roots, program.target]))

    in_row, in_column = np.zeros(m + 2), np.zeros(n + 1)
    np.maximum.at(in_row, rows, values)
    np.maximum.at(in_column, columns, values)
    yardstick = np.minimum(in_row[rows], in_column[columns])
    yardstick = np.where(rows == m, in_row[m], np.where(columns == n, in_column[n], yardstick))
    counted = values > _NEGLIGIBLE * yardstick
    rows, columns, logs = rows[counted], columns[counted], np.log(values[counted])

    row_counts = np.maximum(np.bincount(rows, minlength=m + 2), 1)
    column_counts = np.maximum(np.bincount(columns, minlength=n + 1), 1)
    by_column = np.zeros(n + 1)
    for _ in range(10):
        by_row = -np.bincount(rows, logs + by_column[columns], m + 2) / row_counts
        by_column = -np.bincount(columns, logs + by_row[rows], n + 1) / column_counts
    return np.exp(by_column[:n].clip(-_FURTHEST, _FURTHEST)), np.exp(by_row[:m].clip(-_FURTHEST, _FURTHEST))


def _evened(scale: Floats, sums: Floats) -> Floats:
    return np.sqrt(np.divide(scale, sums, out=scale * scale, where=sums > 0))
