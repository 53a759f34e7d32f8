"""Second-order cones as rows ``t ≥ ‖q‖``, which the certificate can judge and Newton's method can expand."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pu_models import Problem, Start, certificate
from pu_models.certificate import Verdict
from pu_models.problem import DiagonalBlock, Floats, Matrix, Node, Rows, spread
from pu_models.problem.arrays import concatenate
from pu_models.problem.atoms import Norm


def judge(problem: Problem, x: Floats, y: Floats, tol: float) -> Verdict:
    stated = AsNorms(problem)
    point = stated.start(Start(x, y))
    return certificate.judge(
        stated.problem, point.x, point.row_duals, tol, [None] * len(problem.atoms) + stated.slopes(y)
    )


class AsNorms:
    """``problem`` has a node and one row in place of each cone of the ``original``."""

    def __init__(self, original: Problem) -> None:
        self._original = original
        count = sum(len(group) // group.width for group in original.rows if group.cone)
        self.problem = _with_norms(original, count) if count else original

    def start(self, start: Start) -> Start:
        """The same point and multipliers in ``problem``."""
        x = np.pad(start.x, (0, self.problem.n_variables - len(start.x)))
        y = concatenate([table[:, 0] for _, table in self._tables(start.row_duals)])
        return Start(x, y)

    def slopes(self, y: Floats) -> list[Floats]:
        """The forces on the nodes' arguments, from the cones' multipliers."""
        return [-table[:, 1:].ravel() for group, table in self._tables(y) if group.cone]

    def _tables(self, y: Floats) -> list[tuple[Rows, Floats]]:
        pairs = zip(self._original.rows, self._original.split_rows(y), strict=True)
        return [(group, own.reshape(-1, group.width)) for group, own in pairs]


def _with_norms(problem: Problem, count: int) -> Problem:
    first = problem.n_variables
    wider = problem.widened(np.zeros(count), spread(-np.inf, count), spread(np.inf, count))
    rows, nodes = list(wider.rows), []
    for place, group in enumerate(wider.rows):
        if group.cone:
            tips, rest = (
                np.ravel(part) for part in np.hsplit(np.arange(len(group)).reshape(-1, group.width), [1])
            )
            columns, first, matrix = first + np.arange(len(tips)), first + len(tips), group.matrix.take(tips)
            nodes.append(
                Node(Norm(), group.matrix.take(rest), -group.lower[rest], np.ones(len(tips)), columns=columns)
            )
            matrix = Matrix(matrix.shape, (*matrix.blocks, DiagonalBlock(columns, -1.0)))
            rows[place] = Rows(group.name, matrix, group.lower[tips], group.upper[tips])
    return replace(wider, rows=tuple(rows), nodes=(*wider.nodes, *nodes), row_name=str)
