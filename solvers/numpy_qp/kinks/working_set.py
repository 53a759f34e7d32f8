"""Solve the kinks nearest to a estimate exactly, hold the slopes of the others, and check every row."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from pu_models import Answer, Problem, Status
from pu_models.backend.clock import OUT_OF_TIME, Clock
from pu_models.problem import DataBlock, Floats, Indices, Mask

from ..interior import by_interior_point
from .assembly import Assembly
from .barrier import Iterate, solve_exactly
from .continuation import Estimate, estimate
from .kinked import Kinked, Unsuited

_WIDEST = 4000  # coefficients; the Hessian is dense
_NARROW = 1000  # coefficients, beyond which the data must be tall for a dense Hessian to pay
_OUTSIDE = 10  # Gram products of the data, which one factorisation may cost
_WORKING = 4  # kinks for each coefficient
_FEWEST = 300  # a smaller working set is no quicker
_SPARE = 50  # kinks beyond those in doubt
_MOST_ROUNDS = 8


class _NoSolution(Exception):
    """The problem seems to be infeasible or unbounded. The argument is that status."""


def by_kinks(problem: Problem, clock: Clock) -> Answer | None:
    """Minimise a QP with kinks in many rows; None if it is another problem, or if no optimum was found."""
    if not _suits(problem):
        return None
    n, options = problem.n_variables, clock.options
    try:
        assembly = Assembly(problem)
        start = (
            np.zeros(n) if options.start is None else np.nan_to_num(options.start.x, posinf=0.0, neginf=0.0)
        )
        search, subspace = _Search(problem, assembly.kinked, clock), assembly.kinked.subspace
        found = search.run(subspace.nearest(start), warm=bool(start.any()))
    except _NoSolution as claim:
        return Answer(status=claim.args[0], iterations=search.iterations)
    except (Unsuited, np.linalg.LinAlgError):
        return None
    if max(found.error, subspace.violation(found.w)) <= options.tol / 4:
        return assembly.answer(found, Status.OPTIMAL, "")
    return assembly.answer(found, Status.LIMIT, OUT_OF_TIME) if clock.expired else None


def _suits(problem: Problem) -> bool:
    """Whether the kinks are in tall data, and few variables are outside it: each widens the dense Hessian."""
    n, terms = problem.n_variables, [term for term in problem.terms if term.loss.polynomial is None]
    if n > _WIDEST or not all(term.loss.kinks for term in terms) or any(group.cone for group in problem.rows):
        return False
    plain = not any(isinstance(block, DataBlock) for term in problem.terms for block in term.matrix.blocks)
    if plain and 0 < problem.n_rows < n / 2 and n > _FEWEST:
        return False  # The data is in few rows, as in basis pursuit, and a system over those is smaller.
    shapes = [(matrix.shape[0], len(matrix.columns)) for matrix in {term.matrix for term in terms}]
    height = sum(rows for rows, columns in shapes if columns < 2 * rows)
    tall = height >= max(64, (0.75 if n <= _NARROW else 4) * n)
    compact = n**3 <= max(_OUTSIDE * sum(rows * columns**2 for rows, columns in shapes), 1e6)
    return tall and compact if problem.in_memory else height > 0


class _Search:
    def __init__(self, original: Problem, problem: Kinked, clock: Clock) -> None:
        self.original, self.problem, self.tol, self.clock = original, problem, clock.options.tol, clock
        self.iterations = 0

    def run(self, w: Floats, warm: bool) -> Iterate:
        problem, size = self.problem, max(_WORKING * len(w), _FEWEST)
        solution = None
        if len(problem.kinks) > 3 * size:
            near = self._estimate(w, warm, size)
            solution = self._from_estimate(near, min(size, max(near.doubtful + _SPARE, _FEWEST)))
        if solution is None:
            if problem.stack.height * len(w) < 2**20:
                problem = problem.only(np.arange(len(problem.kinks)))
            solution = self._solve(problem, w)
        return replace(solution, iterations=self.iterations)

    def _solve(self, problem: Kinked, w: Floats) -> Iterate:
        solution = solve_exactly(problem, w, max(self.tol / 1e4, min(self.tol / 10, 1e-12)), self.clock)
        self.iterations += solution.iterations
        return solution

    def _estimate(self, w: Floats, warm: bool, doubtful: int) -> Estimate:
        """If the estimate has run away, or is stuck outside an inequality, there may be no solution."""
        near = estimate(self.problem, w, warm, doubtful, self.clock)
        self.iterations += near.steps
        if self.problem.falls_along(near.w):
            raise _NoSolution(Status.UNBOUNDED)
        inequalities = self.problem.only(self.problem.kinks.inequalities)
        if (
            inequalities.subspace.is_empty
            or inequalities.kinks.violation(inequalities.residuals(near.w)) > 1e-3
        ):
            nothing = sp.csr_array(self.original.quadratic.shape)
            sides = replace(self.original, linear=np.zeros(len(w)), quadratic=nothing, terms=())
            if (
                by_interior_point(sides, Clock(self.clock.remaining(verbose=False))).status
                == Status.INFEASIBLE
            ):
                raise _NoSolution(Status.INFEASIBLE)
        return near

    def _from_estimate(self, near: Estimate, size: int) -> Iterate | None:
        kinks, w = self.problem.kinks, near.w
        working = np.zeros(len(kinks), dtype=bool)
        working[kinks.inequalities] = True
        for count in range(_MOST_ROUNDS):
            working[_nearest(near, size)] = True
            found = self._solve(self._holding(working, near), w)
            solution, wrong = self._over_all_rows(found, working, near.slopes)
            self.clock.report("working set", count, kinks=len(found.u), wrong=len(wrong))
            if solution.error <= self.tol / (100 if len(wrong) else 4) or self.clock.expired:
                return solution
            if 0 < len(wrong) <= size and found.error < 1e-3:
                working[wrong], w = True, found.w
                size += size // 2
            elif (size := 4 * size) > len(kinks) / 4:
                break
        return None

    def _over_all_rows(self, found: Iterate, working: Mask, held: Floats) -> tuple[Iterate, Indices]:
        """The working set's solution as one of the whole problem, and the held kinks that it proves wrong."""
        problem, kinks, w = self.problem, self.problem.kinks, found.w
        r, u = problem.residuals(w), held.copy()
        curved = kinks.soft[held[kinks.soft] != 0]
        u[curved] = r[curved] / kinks.softness[curved]
        u[working] = found.u
        wrong = kinks.gaps(r, u) > self.tol / 500 * problem.size(w, r, u) / len(kinks)
        flat = curved[u[curved] * held[curved] < 0]  # held on the parabola, but now on the level side
        u[flat], wrong[flat] = 0.0, True
        pull = problem.pull(u)
        gradient = problem.linear + problem.quadratic @ w + pull
        return Iterate(w, u, gradient, problem.error(w, r, u, pull)), np.flatnonzero(wrong & ~working)

    def _holding(self, working: Mask, near: Estimate) -> Kinked:
        """The problem in which the kinks outside ``working`` stay on their side at the estimate."""
        problem, kinks = self.problem, self.problem.kinks
        slopes = np.where(working, 0.0, near.slopes)
        quadratic, linear = problem.quadratic, problem.linear + problem.pull(slopes)
        constant = problem.constant + kinks.lagrangian(-kinks.position, slopes)
        if len(curved := kinks.soft[slopes[kinks.soft] != 0]):
            # Expanded about the estimate, so that the Gram matrix's rounding acts only on the move.
            stiffness = np.zeros(len(kinks))
            stiffness[curved] = 1 / kinks.softness[curved]
            gram = problem.stack.gram(problem.by_row(stiffness))
            quadratic, linear = quadratic + gram, linear - gram @ near.w
            constant += float(near.w @ gram @ near.w) / 2
        few = problem.only(np.flatnonzero(working))
        return replace(few, quadratic=quadratic, linear=linear, constant=constant)


def _nearest(near: Estimate, size: int) -> Indices:
    """The kinks nearest to the estimate; out of many that lie on it, some at random."""
    distances = near.margins.copy()
    degenerate = np.flatnonzero(distances < near.degenerate)
    distances[degenerate] = near.degenerate * np.random.default_rng(0).random(len(degenerate))
    return np.argpartition(distances, min(size, len(distances) - 1))[:size]
