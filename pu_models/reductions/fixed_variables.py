"""Fixed variables as constants. A Newton step fixes one for each row of a nested loss."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..backend import Options, Start, Status
from ..problem import Floats, Mask, Matrix, Problem
from .plan import Plan, Rewrite
from .solver import Outcome

_FEWEST = 64  # fixed variables; with fewer, leaving them out costs more than it saves


@dataclass(eq=False)
class FixedVariables(Rewrite):
    """Leaves out the fixed variables whose blocks hold no other. ``values`` has theirs."""

    problem: Problem
    kept: Mask
    values: Floats

    @classmethod
    def accepts(cls, problem: Problem, rest: Plan) -> bool:
        plain = {"nonlinear", "integer", "any_smooth"}.isdisjoint(problem.needs)
        return plain and int(np.sum(problem.lb == problem.ub)) >= _FEWEST

    @classmethod
    def apply(cls, problem: Problem, options: Options, rest: Plan) -> Self | None:
        fixed = (problem.lb == problem.ub) & (np.diff(problem.quadratic.indptr) == 0)
        varying = {part.matrix: _varying(part.matrix, fixed) for part in problem.parts}
        for matrix in varying.values():
            fixed[matrix.columns] = False
        if np.count_nonzero(fixed) < _FEWEST or fixed.all():
            return None
        return cls(_reduced(problem, fixed, varying), ~fixed, problem.lb)

    def start(self, start: Start) -> Start:
        return Start(start.x[self.kept], start.row_duals)

    def invert(self, outcome: Outcome) -> Outcome:
        x, ray = self.values.copy(), np.zeros(len(self.kept))
        if outcome.x is not None:
            x[self.kept] = outcome.x
            outcome = replace(outcome, x=x)
        if outcome.ray is not None and outcome.status != Status.INFEASIBLE:
            ray[self.kept] = outcome.ray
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
