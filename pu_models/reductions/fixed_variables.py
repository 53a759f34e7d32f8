"""Fixed variables as constants. A Newton step fixes one for each row of a nested loss."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..backend import Options, Start, Status
from ..problem import Floats, Mask, Matrix, Problem
from .solver import Outcome, Reduction

_FEWEST = 64  # fixed variables; with fewer, leaving them out costs more than it saves


class FixedVariables(Reduction):
    """Leaves out the fixed variables whose blocks hold no other."""

    def __call__(self, problem: Problem, options: Options) -> Outcome:
        fixed = (problem.lb == problem.ub) & (np.diff(problem.quadratic.indptr) == 0)
        if np.count_nonzero(fixed) < _FEWEST or {"nonlinear", "integer", "any_smooth"} & set(problem.needs):
            return self.inner(problem, options)
        varying = {part.matrix: _varying(part.matrix, fixed) for part in problem.parts}
        for matrix in varying.values():
            fixed[matrix.columns] = False
        if np.count_nonzero(fixed) < _FEWEST or fixed.all():
            return self.inner(problem, options)

        kept = np.flatnonzero(~fixed)
        start = options.start and Start(options.start.x[kept], options.start.row_duals)
        outcome = self.inner(_reduced(problem, fixed, varying), replace(options, start=start))
        x, ray = problem.lb.copy(), np.zeros(len(fixed))
        if outcome.x is not None:
            x[kept] = outcome.x
            outcome = replace(outcome, x=x)
        if outcome.ray is not None and outcome.status != Status.INFEASIBLE:
            ray[kept] = outcome.ray
            outcome = replace(outcome, ray=ray)
        return outcome


def _varying(matrix: Matrix, fixed: Mask) -> Matrix:
    """Without the blocks that are constant, unless all are."""
    blocks = tuple(block for block in matrix.blocks if not fixed[block.columns].all())
    return Matrix(matrix.shape, blocks or matrix.blocks)


def _reduced(problem: Problem, fixed: Mask, varying: dict[Matrix, Matrix]) -> Problem:
    kept = np.flatnonzero(~fixed)
    narrow = {matrix: rest.narrowed(kept) for matrix, rest in varying.items()}

    def shift(matrix: Matrix) -> Floats:
        stay = set(map(id, varying[matrix].blocks))
        return Matrix(matrix.shape, tuple(b for b in matrix.blocks if id(b) not in stay)).matvec(problem.lb)

    terms = [replace(t, matrix=narrow[t.matrix], offset=t.offset + shift(t.matrix)) for t in problem.terms]
    rows = [
        replace(group, matrix=narrow[group.matrix], lower=group.lower - by, upper=group.upper - by)
        for group, by in ((group, shift(group.matrix)) for group in problem.rows)
    ]
    constant = problem.constant + float(problem.linear[fixed] @ problem.lb[fixed])
    linear, quadratic = problem.linear[kept], problem.quadratic[kept][:, kept]
    return Problem(constant, linear, quadratic, tuple(terms), tuple(rows), problem.lb[kept], problem.ub[kept])
