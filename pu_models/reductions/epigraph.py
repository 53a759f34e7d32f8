"""Convex piecewise-linear terms as further variables and rows, placed after the declared ones."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ..backend import Options, Start
from ..problem import DiagonalBlock, Floats, Matrix, PiecewiseLinear, Problem, Rows, Term, compact, spread
from .outcome import Outcome, Solver


class Epigraph:
    """``Σ wᵢ·maxₖ(sₖzᵢ + cₖ)`` becomes ``Σ wᵢtᵢ`` with ``tᵢ ≥ sₖzᵢ + cₖ``. A flat line bounds ``t``."""

    def __init__(self, problem: Problem) -> None:
        self._original = problem
        self._terms = [
            (term, term.loss)
            for term in problem.terms
            if isinstance(term.loss, PiecewiseLinear) and not term.concave
        ]
        self._width = problem.n_variables + sum(len(term.weights) for term, _ in self._terms)
        self._lines: list[tuple[Term, float]] = []  # the term and the slope of each added group
        rows = [replace(group, matrix=self._widened(group.matrix)) for group in problem.rows]
        lb, first = [problem.lb], problem.n_variables
        for term, loss in self._terms:
            size, floor = len(term.weights), -np.inf
            for line in loss.envelope()[0]:
                slope, offset = float(loss.slopes[line]), float(loss.offsets[line])
                if slope:
                    rows.append(self._above(term, np.arange(first, first + size), slope, offset))
                    self._lines.append((term, slope))
                else:
                    floor = offset
            lb.append(np.full(size, floor))
            first += size

        added = self._width - problem.n_variables
        replaced = [term for term, _ in self._terms]
        self.problem = replace(
            problem,
            linear=np.concatenate([problem.linear, *(term.weights for term in replaced)]),
            quadratic=sp.block_diag([problem.quadratic, sp.csr_array((added, added))], format="csr"),
            terms=tuple(
                replace(t, matrix=self._widened(t.matrix)) for t in problem.terms if t not in replaced
            ),
            rows=tuple(rows),
            lb=np.concatenate(lb),
            ub=np.concatenate([problem.ub, np.full(added, np.inf)]),
            variable_name=lambda j: (
                problem.variable_name(j) if j < problem.n_variables else "an epigraph variable"
            ),
            row_name=lambda i: problem.row_name(i) if i < problem.n_rows else "an epigraph row",
        )

    def _widened(self, matrix: Matrix) -> Matrix:
        return Matrix((matrix.shape[0], self._width), matrix.blocks)

    def _above(self, term: Term, columns: np.ndarray, slope: float, offset: float) -> Rows:
        blocks = (*(block.scaled(-slope) for block in term.matrix.blocks), DiagonalBlock(columns))
        lower = spread(slope * compact(term.offset) + offset, len(columns))
        return Rows(
            term.name, Matrix((len(columns), self._width), blocks), lower, spread(np.inf, len(columns))
        )

    def start(self, start: Start) -> Start:
        """A start for the larger problem, with each ``t`` on its loss."""
        arguments = {term: term.arguments(start.x) for term, _ in self._terms}
        x = [start.x, *(loss.value(arguments[term]) for term, loss in self._terms)]
        y = [term.weights * (term.loss.derivative(arguments[term]) == slope) for term, slope in self._lines]
        return Start(np.concatenate(x), np.concatenate([start.row_duals, *y]))

    def invert(self, outcome: Outcome) -> Outcome:
        """The original problem's part of an outcome, with the added multipliers summed into slopes."""
        if outcome.x is None:
            return outcome
        forces: dict[Term, Floats] = {term: np.zeros(len(term.weights)) for term, _ in self._terms}
        added = self.problem.split_rows(outcome.y)[len(self._original.rows) :]
        for (term, slope), y in zip(self._lines, added, strict=True):
            forces[term] += slope * y
        slopes = {t: np.divide(f, t.weights, out=f, where=t.weights != 0) for t, f in forces.items()}
        x, y = outcome.x[: self._original.n_variables], outcome.y[: self._original.n_rows]
        return replace(outcome, x=x, y=y, slopes=slopes)


def with_epigraph(solver: Solver) -> Solver:
    """Let a solver that takes rows take convex piecewise-linear terms."""

    def solve(problem: Problem, options: Options) -> Outcome:
        if "piecewise_loss" not in problem.needs:
            return solver(problem, options)
        epigraph = Epigraph(problem)
        start = options.start and epigraph.start(options.start)
        return epigraph.invert(solver(epigraph.problem, replace(options, start=start)))

    return solve
