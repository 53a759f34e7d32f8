"""Atoms as their graphs: further variables, rows and cones, placed after the declared ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from ..backend import Options, Start
from ..backend.interface import FEATURES
from ..backend.refusals import hessian_entries, stored_entries
from ..problem import (
    Atom,
    Block,
    DataBlock,
    DenseData,
    DiagonalBlock,
    Floats,
    Indices,
    Matrix,
    Node,
    PerRow,
    Problem,
    QuadraticLoss,
    Rows,
    Sparse,
    SparseData,
    Term,
    spread,
)
from ..problem.arrays import shared
from ..problem.atoms.graph import ARGUMENT, Affine, Graph
from .plan import Plan, Rewrite
from .solver import Outcome, Solve

_CONIC = frozenset({"second_order_cone", "exponential_cone"})
CONES = frozenset(feature for feature in FEATURES if feature.endswith("_cone"))
_NEEDS: WeakKeyDictionary[Term, set[str] | None] = WeakKeyDictionary()
_WIDE = 40_000  # entries of a Hessian, below which it is as quick as its factor
_SQUARE = QuadraticLoss(1, 0, 0)


def by_graphs(solve: Solve, problem: Problem, options: Options, chosen: Callable[[Term], bool]) -> Outcome:
    """Solve with the ``chosen`` atoms replaced by their graphs."""
    atoms = list(filter(chosen, problem.atoms))
    return Lifting(problem, atoms).solved_by(solve, options) if atoms else solve(problem, options)


def graph_needs(term: Term) -> set[str] | None:
    """The features that a convex term's graph has; None if it has no graph."""
    if term not in _NEEDS:  # Each installed backend asks.
        _NEEDS[term] = _graph_needs(term)
    return _NEEDS[term]


def _graph_needs(term: Term) -> set[str] | None:
    atom = term.loss.smallest
    graph = Graph(1, atom.width or term.width, summed=not isinstance(term, Node))
    if term.concave or graph.build(atom.graph) is None:
        return None
    needs = {each.cone.feature if each.cone else "rows" for each in graph.constraints}
    if graph.squares or (
        term.loss.polynomial is None and any(np.any(kink.softness) for kink in term.loss.kinks)
    ):
        needs.add("quadratic" if graph.summed else "second_order_cone")
    return needs if graph.summed else needs | {"rows"}


@dataclass(eq=False)
class _Lifted:
    """An atom's graph, the expression for its value, and the columns of the graph's variables."""

    term: Term
    graph: Graph
    value: Affine
    columns: dict[int, Indices]

    def at(self, expression: Affine, x: Floats) -> Floats:
        entries = {key: x[columns] for key, columns in self.columns.items()}
        if ARGUMENT in expression.parts:
            entries[ARGUMENT] = self.term.matrix.matvec(x) + self.term.offset
        return sum((part @ entries[key] for key, part in expression.parts.items()), expression.offset)

    def written_out(self, expression: Affine, width: int) -> tuple[Matrix, PerRow]:
        """The expression over the problem's variables. A multiple of the argument copies no data."""
        blocks: list[Block] = []
        offset, matrix = expression.offset, self.term.matrix
        for key, part in sorted(expression.parts.items()):
            factors = _diagonal(part)
            if key == ARGUMENT:
                offset = offset + part @ self.term.offset
                blocks += (_product(part, matrix) if factors is None else matrix.scaled(factors)).blocks
            else:
                own = self.columns[key]
                blocks.append(
                    DataBlock(SparseData(part), own) if factors is None else DiagonalBlock(own, factors)
                )
        return Matrix((len(expression), width), tuple(b for b in blocks if np.any(b.scale))), shared(offset)

    def weights(self, square: Affine) -> Floats:
        return np.repeat(self.term.weights, len(square) // len(self.term.weights))


class Lifting(Rewrite):
    """``problem`` is ``original`` with some of its atoms replaced by their graphs.

    The value of a term joins the objective. That of a node stays below the node's columns.
    """

    @classmethod
    def can_remove(cls, term: Term, features: frozenset[str]) -> bool:
        # A smooth atom is left to Newton steps, unless the backend is made for cones.
        if term.loss.smooth and (term.feature in ("quadratic", "nonlinear") or not features >= _CONIC):
            return False
        return (needs := graph_needs(term)) is not None and needs <= features

    @classmethod
    def removed(cls, problem: Problem, rest: Plan) -> list[Term]:
        """Also squares of wide data, as in a factor model, if the backend would multiply them out."""
        explicit = "rows" in rest.features and "smooth_loss" not in rest.features
        return super().removed(problem, rest) + [
            term for term in problem.terms if explicit and _is_wide(term)
        ]

    @classmethod
    def apply(cls, problem: Problem, options: Options, rest: Plan) -> Self:
        return cls(problem, cls.removed(problem, rest))

    def __init__(self, original: Problem, atoms: Iterable[Term]) -> None:
        self._original, self._lb, self._ub = original, [original.lb.copy()], [original.ub.copy()]
        self._width = original.n_variables
        self._lifted = {term: self._lift(term) for term in atoms}
        lb, ub = np.concatenate(self._lb), np.concatenate(self._ub)
        kept = {
            name: tuple(t for t in getattr(original, name) if t not in self._lifted)
            for name in ("terms", "nodes")
        }
        added = slice(original.n_variables, None)
        problem = replace(original, **kept).widened(np.zeros(len(lb[added])), lb[added], ub[added])  # type: ignore[arg-type]
        self._kept = dict(zip(kept["terms"] + kept["nodes"], problem.atoms, strict=True))
        problem = replace(problem, lb=lb, ub=ub)
        rows = [group for lifted in self._lifted.values() for group in self._rows(lifted)]
        self.problem = self._with_values(problem.with_rows(rows))

    def _lift(self, term: Term) -> _Lifted:
        graph = Graph(len(term.weights), term.width, summed=not isinstance(term, Node))
        form = term.loss.graph if isinstance(term, Node) or not term.loss.polynomial else _apart(term.loss)
        value, columns = graph.build(form), {}
        assert value is not None
        if isinstance(term, Node):
            if (key := _variable(value)) is None:
                graph.nonnegative(graph.variables(len(value)) - value)
                key = len(graph.bounds) - 1
            columns[key] = term.columns
            self._lb[0][term.columns], self._ub[0][term.columns] = graph.bounds[key]
        for key, (lower, upper) in enumerate(graph.bounds):
            if key not in columns:
                columns[key] = np.arange(self._width, self._width + len(lower))
                self._width += len(lower)
                self._lb.append(lower)
                self._ub.append(upper)
        return _Lifted(term, graph, value, columns)

    def _rows(self, lifted: _Lifted) -> Iterable[Rows]:
        for constraint in lifted.graph.constraints:
            matrix, offset = lifted.written_out(constraint.body, self._width)
            lower, upper = (spread(side - offset, matrix.shape[0]) for side in (0.0, constraint.upper))
            yield Rows(lifted.term.name, matrix, lower, upper, cone=constraint.cone, width=constraint.width)

    def _with_values(self, problem: Problem) -> Problem:
        constant, linear, terms, ridge = problem.constant, problem.linear, [], np.zeros(self._width)
        for lifted in self._lifted.values():
            if lifted.graph.summed:
                matrix, offset = lifted.written_out(lifted.value, self._width)
                linear = linear + matrix.rmatvec(lifted.term.weights)
                constant += float(np.sum(lifted.term.weights * offset))
            for square in lifted.graph.squares:
                matrix, offset = lifted.written_out(square, self._width)
                if (
                    len(matrix.blocks) == 1
                    and isinstance(matrix.blocks[0], DiagonalBlock)
                    and not np.any(offset)
                ):
                    ridge += matrix.gram_diagonal(2 * lifted.weights(square))
                else:
                    terms.append(
                        Term(
                            _SQUARE,
                            matrix,
                            spread(offset, len(square)),
                            lifted.weights(square),
                            lifted.term.name,
                        )
                    )
        quadratic = (
            sp.csr_array(problem.quadratic + sp.diags_array(ridge)) if ridge.any() else problem.quadratic
        )
        return replace(
            problem, constant=constant, linear=linear, quadratic=quadratic, terms=(*problem.terms, *terms)
        )

    def start(self, start: Start) -> Start:
        """A start for the larger problem. A variable that stands for an atom's value has that value."""
        x = np.append(self._original.with_node_values(start.x), np.zeros(self._width - len(start.x)))
        for term, lifted in self._lifted.items():
            if (key := _variable(lifted.value)) is not None:
                x[lifted.columns[key]] = term.loss.value(term.arguments(x))
        y = np.append(start.row_duals, np.zeros(self.problem.n_rows - len(start.row_duals)))
        return Start(np.clip(np.nan_to_num(x, posinf=0.0), self.problem.lb, self.problem.ub), y)

    def invert(self, outcome: Outcome) -> Outcome:
        """The original problem's part of an outcome, with the added multipliers summed into slopes."""
        original, x, ray = self._original, outcome.x, outcome.ray
        if ray is not None:
            size = original.n_rows if outcome.status == "infeasible" else original.n_variables
            outcome = replace(outcome, ray=ray[:size])
        if x is None:
            return outcome
        added = iter(self.problem.split_rows(outcome.y)[len(original.rows) :])
        known = outcome.slopes_of(self.problem)
        slopes = {term: known.get(twin) for term, twin in self._kept.items()}
        for term, lifted in self._lifted.items():
            pulls = [(constraint.body, -next(added)) for constraint in lifted.graph.constraints]
            pulls += [
                (square, 2 * lifted.weights(square) * lifted.at(square, x)) for square in lifted.graph.squares
            ]
            pulls += [(lifted.value, term.weights)] * lifted.graph.summed
            forces = np.zeros(term.matrix.shape[0])
            for expression, pull in pulls:
                if ARGUMENT in expression.parts:
                    forces += pull @ expression.parts[ARGUMENT]
            slopes[term] = term.unweighted(forces)
        x, y = x[: original.n_variables], outcome.y[: original.n_rows]
        return replace(outcome, x=x, y=y, slopes=[slopes[term] for term in original.atoms])


def _is_wide(term: Term) -> bool:
    entries = hessian_entries(term.matrix) if term.feature == "quadratic" else 0
    return entries > _WIDE and entries > 4 * stored_entries(term.matrix)


def _apart(atom: Atom) -> Callable[[Graph, Affine], Affine | None]:
    """The atom's graph, on variables that equal its argument."""

    def form(graph: Graph, z: Affine) -> Affine | None:
        graph.zero(z - (copy := graph.variables(len(z))))
        return atom.graph(graph, copy)

    return form


def _product(left: Sparse, right: Matrix) -> Matrix:
    """``left @ right``. Dense data stays dense, unless most rows of the product are without it."""
    dense = [b for b in right.blocks if isinstance(b, DataBlock) and isinstance(b.data, DenseData)]
    dense = dense if 4 * np.count_nonzero(np.diff(left.indptr)) > left.shape[0] else []
    rest = Matrix(right.shape, tuple(block for block in right.blocks if block not in dense))
    sparse = Matrix.from_sparse(left @ rest.to_sparse())
    return Matrix(
        sparse.shape, (*(DataBlock(DenseData(left @ b.to_dense()), b.columns) for b in dense), *sparse.blocks)
    )


def _diagonal(part: Sparse) -> PerRow | None:
    """The diagonal of a matrix that has no other entries."""
    square = part.shape[0] == part.shape[1] and part.count_nonzero() == np.count_nonzero(part.diagonal())
    return shared(part.diagonal()) if square else None


def _variable(expression: Affine) -> int | None:
    """Which of a graph's vectors of variables the expression is, if it is just one of them."""
    (key, part), *others = list(expression.parts.items()) or [(ARGUMENT, None)]
    plain = not others and key != ARGUMENT and not expression.offset.any() and np.all(_diagonal(part) == 1)
    return key if plain else None
