"""The rules of disciplined convex programming (Grant, Boyd and Ye, 2006), checked on the compiled problem.

Every node is a convex function. So an entry is convex if its coefficients on nodes are all ≥ 0, and concave
if they are all ≤ 0. The signs are those of the present data and Params.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ...problem import Floats, Matrix, ModelError, Node, PerRow, Problem, Rows, Sparse, Term
from ...problem.atoms import Graph
from ...problem.operators.algebra import entries
from ..expressions.graph import Array
from ..expressions.printing import text

SMOOTH_OR_CONVEX = (
    "Write the whole model with the atoms, by the rules (pm.exp and pm.log for Pyomo's exp and log), "
    "or put a smooth function in its place."
)


class NotConvexError(ModelError):
    """The rules do not show the model to be convex. It may still be solved as a smooth one."""


def require_rules(problem: Problem, origins: Callable[[Term], Array]) -> None:
    """Raise, naming the subexpression, unless each node may be replaced by an upper bound on it."""
    rules = _Rules(problem, origins)
    for term in problem.atoms if problem.nodes else ():
        rules.check_argument(term)
    first = 0
    for rows in problem.rows if problem.nodes else ():
        rules.check_rows(rows, first)
        first += len(rows)
    for term in problem.atoms if "nonlinear" in problem.needs else ():
        if not term.loss.smooth and _needs_cones(term, term in problem.terms):
            raise ModelError(
                f"'{term.name}' has {text(origins(term))}, which is convex but not smooth, and the rules "
                f"do not show '{problem.needs['nonlinear']}' to be convex. No backend takes both. "
                f"{SMOOTH_OR_CONVEX}"
            )


def _needs_cones(term: Term, summed: bool) -> bool:
    graph = Graph(1, term.width, summed)
    graph.build(term.loss.take(slice(1)).graph)
    return any(constraint.cone for constraint in graph.constraints)


class _Rules:
    def __init__(self, problem: Problem, origins: Callable[[Term], Array]) -> None:
        self._problem, self._origins = problem, origins
        self._starts = np.array([node.columns[0] for node in problem.nodes], dtype=np.intp)

    def check_argument(self, term: Term) -> None:
        """A convex atom stays so of a convex entry where it rises, and of a concave one where it falls."""
        atom, inner = term.loss, on_nodes(term.matrix, self._starts[0])
        if not atom.convex and (inner is not None or hasattr(term, "columns")):
            raise NotConvexError(
                f"'{term.name}' has {text(self._origins(term))}, which is not convex, beside atoms that "
                "are not smooth. A loss with convex=False may be summed in the objective, or be part of a "
                "smooth model."
            )
        if inner is None:
            return
        groups = inner.row // term.width
        direction = np.full(inner.nnz, atom.monotonicity())
        if not direction.any():
            least, most = interval(term.matrix, term.offset, *self._ranges)
            signs = np.where(least >= 0, 1, np.where(most <= 0, -1, 0))
            direction = atom.directions(signs.reshape(-1, term.width)).ravel()[inner.row]
        for entry in np.flatnonzero((direction * inner.data <= 0) & (term.weights[groups] != 0))[:1]:
            flip = -1 if atom.name.startswith("-") else 1  # Users know these by their concave negatives.
            slope = ("neither rising nor falling there", "rising", "falling")[flip * direction[entry]]
            raise NotConvexError(
                f"'{term.name}' has {text(self._origins(term))}, whose curvature is "
                f"unknown: {atom.name.lstrip('-')} is {_curvature(flip)} and {slope}, and its argument "
                f"holds {self._summand(inner, entry)}. {_COMPOSING[bool(direction[entry])]}"
            )

    def check_rows(self, rows: Rows, first: int) -> None:
        """A convex body may be bounded above, and a concave one below."""
        if (inner := on_nodes(rows.matrix, self._starts[0])) is None:
            return
        if rows.cone is not None and inner.nnz:
            raise NotConvexError(
                f"'{rows.name}' has {self._summand(inner, 0)}. A matrix inequality is affine."
            )
        sides = np.where(inner.data > 0, rows.lower[inner.row], rows.upper[inner.row])
        for entry in np.flatnonzero(np.isfinite(sides))[:1]:
            row = inner.row[entry]
            where = "in an equation" if rows.lower[row] == rows.upper[row] else "on the wrong side"
            raise NotConvexError(
                f"'{self._problem.row_name(first + int(row))}' is not a convex constraint: it has "
                f"{self._summand(inner, entry)}, {where}. Write convex <= concave, or affine == affine. An "
                "equation t == f(x) that defines a cost can be t >= f(x)."
            )

    def _summand(self, inner: Sparse, entry: int) -> str:
        node = self._problem.nodes[np.searchsorted(self._starts, inner.col[entry], side="right") - 1]
        return f"{text(self._origins(node))}, which is {_curvature(inner.data[entry])} as it enters"

    @cached_property
    def _ranges(self) -> tuple[Floats, Floats]:
        return ranges(self._problem.lb, self._problem.ub, self._problem.nodes)


def on_nodes(matrix: Matrix, first: int) -> Sparse | None:
    """The entries in the columns of nodes, which begin at ``first``."""
    blocks = tuple(block for block in matrix.blocks if block.columns.max(initial=-1) >= first)
    if not blocks:
        return None
    values, rows, columns = map(np.concatenate, zip(*map(entries, blocks), strict=True))
    kept = columns >= first
    inner = sp.coo_array((values[kept], (rows[kept], columns[kept])), matrix.shape)
    inner.sum_duplicates()
    inner.eliminate_zeros()
    return inner


def ranges(lb: Floats, ub: Floats, nodes: Sequence[Node]) -> tuple[Floats, Floats]:
    """Bounds on all columns, from those of the variables and from what the atoms say of their values."""
    lb = lb.copy()
    for node in nodes:
        least = np.full(len(node.columns), 0.0 if node.loss.nonnegative else -np.inf)
        if (direction := node.loss.monotonicity()) and node.matrix.in_memory:
            corner = np.clip(interval(node.matrix, node.offset, lb, ub)[direction < 0], *node.loss.domain)
            least = np.fmax(least, node.loss.value(node.grouped(corner)))
        lb[node.columns] = least
    return lb, ub


def interval(matrix: Matrix, offset: PerRow, lb: Floats, ub: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest value of each row, within the bounds."""
    written = sp.coo_array(matrix.to_sparse())
    written.eliminate_zeros()
    ends = [written.data * bound[written.col] for bound in (lb, ub)]
    least = np.bincount(written.row, np.minimum(*ends), matrix.shape[0])
    most = np.bincount(written.row, np.maximum(*ends), matrix.shape[0])
    return np.add(offset, least), np.add(offset, most)


_COMPOSING = {
    True: "The rules allow a convex atom of a convex argument where it rises, and of a concave one where it "
    "falls; and the opposite for a concave atom. Look for one atom that means the whole, as pm.norm(v) "
    "does for the root of a sum of squares.",
    False: "Such an atom takes an affine argument, or one of known sign: write pm.pos(e) for a convex e, "
    "if only its excess over zero is to count.",
}


def _curvature(coefficient: float) -> str:
    return "convex" if coefficient > 0 else "concave"
