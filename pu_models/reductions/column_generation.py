"""A working set of columns, for a norm that makes zeros, in the objective or in a constraint.

The problem is solved with most of the norm's variables left out, which holds them at 0. That is optimal if
the norm has slopes there that cancel the rest of the Lagrangian's gradient. Otherwise the variables that need
the steepest slopes join, twice as many as are in use (compare Massias, Gramfort and Salmon, 2018).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..backend import Options, Start, Status
from ..backend.clock import Clock
from ..backend.work import Structure
from ..certificate import Slopes
from ..problem import DiagonalBlock, Floats, Mask, Node, Problem, Term
from ..problem.arrays import concatenate
from ..problem.atoms import DotSort, Norm
from ..problem.operators.products import transposed_sum
from .plan import Loop, Plan
from .solver import Outcome, Solve

_FIRST = 60  # variables; fewer are solved no faster
_WORTH = 0.25  # work on the data, below which the rounds cost more than they save
_MOST = 0.4  # share of the variables, beyond which all are taken


class ColumnGeneration(Loop):
    """Gives the backend only those of a sparse solution's variables that may not be zero."""

    @classmethod
    def accepts(cls, problem: Problem, rest: Plan) -> bool:
        return problem.n_variables > 3 * _FIRST and bool(problem.atoms)

    def run(self, problem: Problem, options: Options) -> Outcome | None:
        return on_few_columns(self.rest, problem, options, self.clock)


def on_few_columns(solve: Solve, problem: Problem, options: Options, clock: Clock) -> Outcome | None:
    """Minimise by ``solve`` on some of the columns; None without such a norm, or if many are needed."""
    norms = [
        term for term in problem.atoms if term.matrix.shape[0] > 3 * _FIRST and _makes_zeros(term, problem)
    ]
    if not norms or not (problem.convex and problem.in_memory) or options.extra:
        return None
    if Structure.of(problem).on_tables < _WORTH:
        return None
    working, iterations = _WorkingSet(problem, max(norms, key=lambda term: term.matrix.shape[0])), 0
    start = options.start or Start(np.clip(0.0, problem.lb, problem.ub), np.zeros(problem.n_rows))
    working.begin(start, options.tol)
    while working.kept.mean() <= _MOST:
        few, columns = working.problem()
        found = solve(few, replace(options, start=Start(start.x[columns], start.row_duals)))
        iterations += found.iterations
        if found.status in (Status.UNBOUNDED, Status.FAILED) or not found.has_duals:
            break
        if found.x is None and found.status == Status.LIMIT:
            return found
        x = np.zeros(problem.n_variables)
        x[columns] = 0.0 if found.x is None else found.x
        y = found.y if found.x is not None else found.ray if found.ray is not None else start.row_duals
        slopes, wrong = working.price(
            x, y, [found.slopes_of(few).get(atom) for atom in few.atoms], options.tol
        )
        clock.report("column generation", iterations, columns=len(columns), wrong=wrong)
        if found.status == Status.LIMIT or (found.usable and not wrong):
            return replace(found, x=x, slopes=slopes, iterations=iterations, ray=None)
        start = Start(x, y) if found.usable else start
        working.grow(x if found.usable else None)
    return None


def _makes_zeros(term: Term, problem: Problem) -> bool:
    """Whether it has a kink where single variables are 0, which their bounds allow."""
    blocks, atom = term.matrix.blocks, term.loss
    if len(blocks) != 1 or not isinstance(blocks[0], DiagonalBlock) or term.offset.any():
        return False
    columns, kinks = blocks[0].columns, atom.kinks
    plain = all(columns.max() < node.columns.min() for node in problem.nodes) and np.all(blocks[0].scale)
    if not (plain and np.all((problem.lb[columns] <= 0) & (problem.ub[columns] >= 0))):
        return False
    if isinstance(atom, DotSort):
        return atom.absolute and len(term.weights) == 1
    sharp = len(kinks) == 1 and np.all((kinks[0].low < 0) & (kinks[0].high > 0) & (kinks[0].softness == 0))
    return atom == Norm() or bool(
        sharp and not np.any(kinks[0].position) and not atom.value(term.offset).any()
    )


def _gradient(problem: Problem, x: Floats, y: Floats, slopes: Slopes, norm: Term) -> tuple[Floats, Floats]:
    """The Lagrangian's gradient without the norm, and the norm's weights. The nodes are swept backwards."""
    x, weights = problem.with_node_values(x), norm.weights
    z = problem.linear + problem.quadratic @ x
    z -= transposed_sum([group.matrix for group in problem.rows], problem.split_rows(y), len(x))
    given = dict(zip(problem.atoms, slopes, strict=True))
    for term in (*problem.terms, *reversed(problem.nodes)):
        weighted = replace(term, weights=np.maximum(z[term.columns], 0.0)) if isinstance(term, Node) else term
        if term is norm:
            weights = weighted.weights
        elif (own := given[term]) is None:
            z += weighted.value_and_gradient(x)[1]
        else:
            z += term.matrix.rmatvec(term.weighted(term.grouped(own)))
    return z, weights


class _WorkingSet:
    """``kept`` says which of the norm's units are in: its groups, or the entries of a sorted norm."""

    def __init__(self, problem: Problem, norm: Term) -> None:
        self._problem, self._norm, self._block = problem, norm, norm.matrix.blocks[0]
        self._width = 1 if isinstance(norm.loss, DotSort) else norm.width
        self.kept: Mask = np.zeros(norm.matrix.shape[0] // self._width, bool)
        self._urgency = np.zeros(len(self.kept))

    def begin(self, start: Start, tol: float) -> None:
        """Keep what the start uses, and what the objective and the violated rows pull on the most."""
        problem, y = self._problem, start.row_duals
        with np.errstate(all="ignore"):
            if not y.any():
                bodies = concatenate(
                    [group.values(problem.with_node_values(start.x)) for group in problem.rows]
                )
                y = np.nan_to_num(np.clip(bodies, problem.lower, problem.upper) - bodies, posinf=0, neginf=0)
        self.kept |= self._in_use(start.x)
        self.price(start.x, y, [None] * len(problem.atoms), tol)
        self.grow(np.zeros(len(start.x)))

    def problem(self) -> tuple[Problem, np.ndarray]:
        """The problem of the kept units, and its variables."""
        problem, norm, entries = self._problem, self._norm, np.repeat(self.kept, self._width)
        present, sorted_norm = np.ones(problem.n_variables, bool), isinstance(norm.loss, DotSort)
        present[self._block.columns[~entries]] = False
        groups = np.flatnonzero([True] if sorted_norm else self.kept)
        atom = (
            DotSort(norm.loss.weights[: entries.sum()], True)
            if isinstance(norm.loss, DotSort)
            else norm.loss.take(groups)
        )
        fewer = replace(
            norm,
            loss=atom,
            matrix=norm.matrix.take(np.flatnonzero(entries)),
            offset=norm.offset[entries],
            weights=norm.weights[groups],
        )
        if isinstance(fewer, Node):
            present[np.delete(fewer.columns, groups)] = False
            fewer = replace(fewer, columns=fewer.columns[groups])
        columns = np.flatnonzero(present)
        nodes = (fewer if node is norm and isinstance(fewer, Node) else node for node in problem.nodes)
        few = replace(
            problem,
            linear=problem.linear[columns],
            quadratic=problem.quadratic[columns][:, columns],
            terms=tuple(fewer if term is norm else term for term in problem.terms),
            nodes=tuple(replace(node, columns=np.searchsorted(columns, node.columns)) for node in nodes),
            lb=problem.lb[columns],
            ub=problem.ub[columns],
            variable_name=lambda j: problem.variable_name(int(columns[j])),
        )
        return few.with_matrices(lambda matrix: matrix.take_columns(columns)), columns

    @np.errstate(all="ignore")
    def price(self, x: Floats, y: Floats, given: Slopes, tol: float) -> tuple[Slopes, int]:
        """Slopes for the whole problem, and how many of the units that are left out should not be."""
        problem, norm, columns = self._problem, self._norm, self._block.columns
        place, entries = problem.atoms.index(norm), np.repeat(self.kept, self._width)
        slopes, own = list(given), np.zeros(len(columns))
        if (known := slopes[place]) is not None:
            own[entries], slopes[place] = known, own
        z, weights = _gradient(problem, x, y, slopes, norm)
        weights = np.maximum(np.repeat(weights, norm.width), 1e-100)
        factors = weights if isinstance(norm, Node) else 1.0  # A node's slopes carry its weight.
        own = factors * norm.loss.derivative(norm.arguments(x)).ravel() if known is None else own
        z = np.nan_to_num(z[columns])
        z[np.where(z > 0, problem.lb[columns], problem.ub[columns]) == 0] = 0.0
        needed = np.where(entries, own / factors, -z / self._block.scale / weights)
        possible = norm.loss.project(norm.grouped(needed)).ravel()
        self._urgency = np.linalg.norm(needed.reshape(-1, self._width), axis=1)
        beyond = (np.abs(needed - possible) > tol / 100 * np.abs(needed)).reshape(-1, self._width).any(axis=1)
        self._urgency[beyond] += self._urgency.max()
        slopes[place] = np.where(entries, own, factors * possible)
        return slopes, int(np.count_nonzero(beyond & ~self.kept))

    def grow(self, x: Floats | None) -> None:
        """Add the most urgent units: twice as many as ``x`` uses, or without a point as there are."""
        count = 2 * self.kept.sum() if x is None else max(2 * self._in_use(x).sum(), self.kept.sum() // 4)
        others = np.flatnonzero(~self.kept)
        self.kept[others[np.argsort(-self._urgency[others])[: max(count, _FIRST // self._width, 10)]]] = True

    def _in_use(self, x: Floats) -> Mask:
        sizes = np.abs(x[self._block.columns]).reshape(-1, self._width).max(axis=1)
        return np.asarray(sizes > 1e-7 * sizes.max())
