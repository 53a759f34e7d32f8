"""From a problem with slacks to a `Kinked` one, and back."""

from __future__ import annotations

from dataclasses import replace
from hashlib import blake2b
from weakref import WeakKeyDictionary, ref

import numpy as np
import scipy.sparse as sp

from pu_models.problem import Floats, Indices, Matrix, Problem, Rows, spread

from ..expansion import WIDEST, expand, term_columns
from .barrier import Solution
from .elimination import Elimination
from .kinked import Kinked, Kinks
from .sides import MOST_WALLS, Sides
from .slack import NotTall
from .stack import Products, RememberingStack, Stack
from .structure import diagonals, find_families, find_slacks

FEWEST_ROWS = 64
"""With fewer slacks than this the general method is as quick."""

_EARLIER: WeakKeyDictionary[Matrix, tuple[object, Products]] = WeakKeyDictionary()


class Reduction:
    """``kinked`` is ``problem`` over the variables ``core``, which are all but the slacks."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        slack = find_slacks(problem)
        self.core = core = np.flatnonzero(~slack)
        height = len(slack) - len(core)
        tall = height >= max(FEWEST_ROWS, 0.75 * len(core)) or not problem.in_memory
        if not (tall and 0 < len(core) <= WIDEST):
            raise NotTall
        families = find_families(problem, slack)
        linked = {link.group for family in families for link in family.links}
        others = [index for index, group in enumerate(problem.rows) if len(group) and index not in linked]
        plain = [i for i in others if any(slack[block.columns[0]] for block in diagonals(problem.rows[i]))]
        self._elimination = Elimination(problem, families, plain)
        self._sides = Sides(problem, core, [index for index in others if index not in plain])

        matrices = {family.scores: family.scores.over(core) for family in families}
        starts = np.cumsum([0, *(matrix.shape[0] for matrix in matrices.values())])
        first_rows = dict(zip(matrices, starts[:-1], strict=True))
        self._spans = [slice(first_rows[f.scores], first_rows[f.scores] + len(f.columns)) for f in families]
        stack = RememberingStack(
            [*matrices.values(), self._sides.data], len(core), _last_products(problem, core, self._sides)
        )
        self.kinked = self._kinked(stack, self._kinks(int(starts[-1])))

    def _kinks(self, first_side_row: int) -> Kinks:
        owners = zip(self._elimination.slacks, self._spans, strict=True)
        parts = [(kinks, span.start) for slack, span in owners for kinks in slack.kinks]
        parts.append((self._sides.kinks, first_side_row))
        self._cuts = np.cumsum([len(kinks) for kinks, _ in parts[:-1]])
        return Kinks.join([replace(kinks, row=kinks.row + start) for kinks, start in parts])

    def _kinked(self, stack: Stack, kinks: Kinks) -> Kinked:
        problem, core = self._problem, self.core
        ceilings = len(kinks.walls) - len(self._sides.kinks)
        if len(kinks) == len(kinks.walls) or ceilings > MOST_WALLS:
            raise NotTall
        quadratic, linear, constant = (
            problem.quadratic[core][:, core].toarray(),
            problem.linear[core],
            problem.constant,
        )
        if problem.terms:
            origin = expand(problem, np.zeros(problem.n_variables), sample=1)
            places = np.searchsorted(core, term_columns(problem))
            quadratic[np.ix_(places, places)] += origin.hessian
            linear, constant = origin.gradient[core], origin.value
        tilt = np.zeros(stack.height)
        for slack, span in zip(self._elimination.slacks, self._spans, strict=True):
            tilt[span] += spread(slack.tilt, span.stop - span.start)
            constant += slack.cost(slack.least(0.0))
        constant -= kinks.lagrangian(-kinks.position, kinks.slopes(-kinks.position))
        steepness = float(np.abs(problem.linear).sum() + np.abs(problem.quadratic.diagonal()).sum())
        linear = linear + stack.rmatvec(tilt)
        return Kinked(
            quadratic, linear, stack, kinks, self._sides.subspace, constant, problem.constant, steepness
        )

    def sides_alone(self) -> Problem:
        """The question whether the coefficients' own constraints can be met. Rows keep their numbers."""
        problem, rows = self._problem, list(self._problem.rows)
        for index in set(range(len(rows))) - self._sides.groups:
            absent = spread(np.inf, len(rows[index]))
            rows[index] = Rows(rows[index].name, Matrix(rows[index].matrix.shape, ()), -absent, absent)
        lb, ub, linear = np.zeros((3, problem.n_variables))
        lb[self.core], ub[self.core] = problem.lb[self.core], problem.ub[self.core]
        quadratic = sp.csr_array(problem.quadratic.shape)
        return replace(problem, linear=linear, quadratic=quadratic, terms=(), rows=tuple(rows), lb=lb, ub=ub)

    def restore(self, solution: Solution) -> tuple[Floats, Floats]:
        """The point and the row multipliers of the original problem."""
        problem, kinked, w = self._problem, self.kinked, self._sides.within_bounds(solution.w)
        x, y = np.zeros(problem.n_variables), np.zeros(problem.n_rows)
        x[self.core], duals = w, problem.split_rows(y)
        scores, kinks = kinked.stack.matvec(w), kinked.kinks
        u = np.where((kinks.softness > 0) & (kinks.price == 0), kinks.slopes(kinked.residuals(w)), solution.u)
        *slopes, wall_slopes = np.split(u, self._cuts)
        self._elimination.restore(x, duals, [scores[span] for span in self._spans], slopes)
        self._sides.write_duals(duals, wall_slopes, solution.gradient)
        return x, y


def _last_products(problem: Problem, core: Indices, sides: Sides) -> Products:
    """Those of the last solve with the very same matrices: the step before, along a path or in CCCP."""
    owner = max(problem.rows, key=len).matrix
    identity: list[object] = [core.tobytes(), blake2b(sides.data.array.tobytes()).digest()]
    identity += [ref(group.matrix) for group in problem.rows]
    known, products = _EARLIER.get(owner, (None, Products()))
    if known != identity:
        _EARLIER[owner] = identity, (products := Products())
    return products
