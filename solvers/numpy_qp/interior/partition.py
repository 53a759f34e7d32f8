"""Which variables and rows can be eliminated in closed form."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pu_models.problem import Mask

from .factored import FEW, Factored
from .program import Program

_SHORT = 8  # a row with more slack-like variables than this ties them together


@dataclass(frozen=True, eq=False)
class Partition:
    """The ``core`` variables and ``kept`` rows make a dense system. All else is eliminated.

    An eliminated variable has a diagonal Hessian. It is ``private`` to one eliminated row; or it is a
    ``shared`` slack of several, each of which has no other; or it is ``apart`` from all of them.
    """

    kept: Mask
    private: Mask
    shared: Mask
    apart: Mask
    core: Mask
    products: float
    """About how many products are summed into the dense system; with few, it would be mostly zeros."""

    @property
    def size(self) -> int:
        """The number of equations in the dense system."""
        return int(self.core.sum() + self.kept.sum())


def partition(program: Program, matrix: Factored) -> Partition:
    """The smallest of three: the rows are eliminated (tall data), the short ones are, or none is (wide)."""
    pattern = _Pattern(program, matrix)
    best = pattern.split(pattern.tying_rows())
    lengths = np.diff(matrix.rest.indptr)
    for kept in ((pattern.base_of >= 0) | (lengths > _SHORT), np.ones(program.m, bool)):
        if kept.sum() < best.size:
            best = min(best, pattern.split(kept), key=lambda option: option.size)
    return best


class _Pattern:
    """Where a program has entries."""

    def __init__(self, program: Program, matrix: Factored) -> None:
        self.n, self.m = n, m = program.n, program.m
        self.rows, self.columns = np.repeat(np.arange(m), np.diff(matrix.rest.indptr)), matrix.rest.indices
        self.base_of = np.full(m, -1)
        has_data = np.diff(matrix.uses.indptr) > 0
        self.base_of[has_data] = np.searchsorted(matrix.starts, matrix.uses.indices, side="right") - 1
        self.bases = [(base.shape[0], matrix.places(base)[1]) for base in matrix.bases]
        curved = program.quadratic.diagonal() != 0
        self.hessian_entries = program.quadratic.nnz
        self.separable = np.diff(program.quadratic.indptr) <= curved
        self.anchored = curved | np.isfinite(program.lower[:n]) | np.isfinite(program.upper[:n])
        self.equality = np.zeros(m, bool)
        self.equality[program.tied] = program.compliance[program.tied] == 0

    def tying_rows(self) -> Mask:
        """The rows that hold many variables which would otherwise be slacks, as a budget on them does."""
        tall = np.zeros(self.n, bool)
        for height, columns in self.bases:
            tall[columns] |= height >= len(columns)
        light = ~tall & (np.bincount(self.columns, minlength=self.n) <= 2 * FEW)
        tying: Mask = np.bincount(self.rows[light[self.columns]], minlength=self.m) > _SHORT
        for number, (height, columns) in enumerate(self.bases):
            if np.count_nonzero(~tall[columns]) > 2 * height:
                tying |= self.base_of == number
        return tying

    def split(self, kept: Mask) -> Partition:
        """Eliminate what can be, if these rows are kept. So are equalities without a private slack."""
        kept = kept | (self.equality & ~self._rows_with(self._eliminable(kept, 1, 1) & self.anchored))
        private = self._eliminable(kept, 1, 1) & self.anchored
        apart = self._eliminable(kept, 0, 0) & self.anchored
        shared = self._without_rivals(self._eliminable(kept, 1, FEW) & ~private, kept)
        core = ~(private | shared | apart)

        in_kept, in_core = kept[self.rows], core[self.columns]
        products = self.hessian_entries + len(self.rows)
        products += np.square(np.bincount(self.rows[~in_kept & in_core]), dtype=float).sum()
        products += np.square(np.bincount(self.columns[in_kept & ~in_core]), dtype=float).sum()
        products += sum(4.0 * height * len(columns) for height, columns in self.bases)
        return Partition(kept, private, shared, apart, core, products)

    def _eliminable(self, kept: Mask, least: int, most: int) -> Mask:
        """The separable variables that are in this many eliminated rows, and not in their data."""
        counts = np.bincount(self.columns[~kept[self.rows]], minlength=self.n)
        eliminable: Mask = self.separable & (least <= counts) & (counts <= most)
        for number, (_, columns) in enumerate(self.bases):
            if (self.base_of[~kept] == number).any():
                eliminable[columns] = False
        return eliminable

    def _rows_with(self, variables: Mask) -> Mask:
        return np.bincount(self.rows[variables[self.columns]], minlength=self.m) > 0

    def _without_rivals(self, candidates: Mask, kept: Mask) -> Mask:
        """Each row chooses the candidate with the fewest rows; those that all their rows choose remain."""
        entries = candidates[self.columns] & ~kept[self.rows]
        rows, columns = self.rows[entries], self.columns[entries]
        rank = np.bincount(columns, minlength=self.n)[columns] * self.n + columns
        choice = np.full(self.m, np.iinfo(np.intp).max)
        np.minimum.at(choice, rows, rank)
        remaining = candidates.copy()
        remaining[columns[rank != choice[rows]]] = False
        return remaining
