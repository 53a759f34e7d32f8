"""Solve the kinks nearest to a guess exactly, hold the slopes of the others, and check every row."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pu_models import Answer, Problem, Status
from pu_models.problem import Floats

from ...progress import Progress
from .barrier import Solution, solve_exactly
from .kinked import Kinked
from .reduction import Reduction
from .rounding import Guess, guess
from .slack import NotTall

_WORKING = 4  # kinks for each coefficient
_MOST_ROUNDS = 8


def solve_piecewise(problem: Problem, progress: Progress) -> Answer | None:
    """Minimise a QP with slacks; None if it has no such structure, or if no optimum was found."""
    try:
        return _solve(Reduction(problem), progress)
    except (NotTall, np.linalg.LinAlgError):
        return None


def _solve(reduction: Reduction, progress: Progress) -> Answer | None:
    options, subspace = progress.remaining(), reduction.kinked.subspace
    start = np.zeros(len(reduction.core)) if options.start is None else options.start.x[reduction.core]
    w = subspace.nearest(np.nan_to_num(start, posinf=0.0, neginf=0.0))
    solution = _Search(reduction.kinked, options.tol, progress).run(w, warm=bool(start.any()))
    solved = max(solution.error, subspace.violation(solution.w)) <= options.tol / 4
    if not (solved or progress.expired):
        return None
    status, message = (Status.OPTIMAL, "") if solved else (Status.LIMIT, "The time limit was reached.")
    x, duals = reduction.restore(solution)
    return Answer(status=status, x=x, row_duals=duals, iterations=solution.iterations, message=message)


class _Search:
    def __init__(self, problem: Kinked, tol: float, progress: Progress) -> None:
        self.problem, self.tol, self.progress = problem, tol, progress
        self.iterations = 0

    def run(self, w: Floats, warm: bool) -> Solution:
        problem, size = self.problem, max(_WORKING * len(w), 300)
        solution = None
        if len(problem.kinks) > 3 * size:
            near = guess(problem, w, warm, size, self.progress)
            self.iterations += near.steps
            solution = self._from_guess(near, size)
        if solution is None:
            if problem.stack.height * len(w) < 2**20:
                problem = problem.only(np.arange(len(problem.kinks)))
            solution = self._solve(problem, w)
        return replace(solution, iterations=self.iterations)

    def _solve(self, problem: Kinked, w: Floats) -> Solution:
        solution = solve_exactly(problem, w, self.tol / 1000, self.progress)
        self.iterations += solution.iterations
        return solution

    def _from_guess(self, near: Guess, size: int) -> Solution | None:
        problem, kinks = self.problem, self.problem.kinks
        w, held, distances = near.w, kinks.slopes(near.r), np.abs(near.r)
        working = np.zeros(len(kinks), dtype=bool)
        working[kinks.walls] = True
        for count in range(_MOST_ROUNDS):
            working[np.argpartition(distances, size)[:size]] = True
            found = self._solve(self._holding(working, held), w)
            r, u = problem.residuals(found.w), held.copy()
            curved = kinks.soft[held[kinks.soft] != 0]
            u[curved] = r[curved] / kinks.softness[curved]
            u[working] = found.u
            wrong = np.flatnonzero(~working & (np.sign(r) != np.sign(near.r)))
            u = np.clip(u, kinks.low, kinks.high)
            self.progress.report("working set", count, kinks=len(found.u), wrong=len(wrong))
            pull = problem.pull(u)
            error = problem.error(found.w, r, u, pull)
            if error <= self.tol / (100 if len(wrong) else 4) or self.progress.expired:
                return Solution(found.w, u, problem.linear + problem.quadratic @ found.w + pull, error)
            if 0 < len(wrong) <= size and found.error < 1e-3:
                working[wrong] = True
                w, distances = found.w, np.abs(r)
            elif (size := 4 * size) > len(kinks) / 4:
                break
        return None

    def _holding(self, working: NDArray[np.bool_], held: Floats) -> Kinked:
        """The problem in which the kinks outside ``working`` stay on the side that gives them the slopes ``held``."""
        problem, kinks = self.problem, self.problem.kinks
        slopes, quadratic = np.where(working, 0.0, held), problem.quadratic
        curved = kinks.soft[slopes[kinks.soft] != 0]
        stiffness = 1 / kinks.softness[curved]
        slopes[curved] = -stiffness * kinks.position[curved]
        constant = problem.constant - slopes @ kinks.position + slopes[curved] @ kinks.position[curved] / 2
        if len(curved):
            quadratic = quadratic + problem.stack.gram(
                np.bincount(kinks.row[curved], stiffness, problem.stack.height)
            )
        few = problem.only(np.flatnonzero(working))
        return replace(
            few, quadratic=quadratic, linear=problem.linear + problem.pull(slopes), constant=constant
        )
