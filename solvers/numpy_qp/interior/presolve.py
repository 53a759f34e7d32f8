"""The variables and rows of a problem that matter to the interior-point method."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse as sp

from pu_models import Problem
from pu_models.problem import Atom, DiagonalBlock, Floats, Matrix, Node, Rows, Sparse, Term, spread
from pu_models.problem.arrays import concatenate


class Presolved:
    """No fixed variable, free row or row of weight zero.

    The rows are those of the constraints, of the epigraphs, of the ``squares`` and of the ``smooth`` atoms'
    arguments, in this order. A node is replaced by its atom, in the objective and in the rows. One that
    stands in another atom or in a cone keeps its variables, and has an epigraph: the rows ``t − f(z) ≥ 0``.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.squares = [t for t in problem.terms if t.loss.polynomial and t.loss.polynomial[0] > 0]
        self.smooth = [term for term in problem.terms if not term.loss.polynomial] + list(problem.nodes)
        free, inside = problem.lb != problem.ub, np.zeros(problem.n_variables, bool)
        for matrix in [term.matrix for term in problem.atoms] + [g.matrix for g in problem.rows if g.cone]:
            inside[matrix.columns if problem.nodes else []] = True
        self.nested = [node for node in problem.nodes if inside[node.columns].any()]
        for node in problem.nodes:
            free[node.columns] = node in self.nested
        self.variables = np.flatnonzero(free)

        # The sides of an argument's own rows keep it in its domain. The model's rows for that are left out.
        self._domains = {
            own: group for own in self.smooth for group in problem.rows if _is_domain(group, own)
        }
        parts: list[tuple[Matrix, Any, Any, Any]] = [
            (g.matrix, -np.inf, np.inf, np.inf)
            if g in self._domains.values()
            else (g.matrix, g.lower, g.upper, np.inf)
            for g in problem.rows
        ]
        parts += [(_columns(node), 0.0, np.inf, np.inf) for node in self.nested]
        parts += [(t.matrix, -t.offset, -t.offset, t.curvatures(t.offset)) for t in self.squares]
        parts += [
            (t.matrix, t.loss.domain[0] - t.offset, t.loss.domain[1] - t.offset, np.inf) for t in self.smooth
        ]
        self.matrices: list[Matrix] = [part[0] for part in parts]
        lower, upper, stiffness = (
            concatenate([spread(sides[k], own.shape[0]) for own, *sides in parts]) for k in range(3)
        )
        kept = (np.isfinite(lower) | np.isfinite(upper)) & (stiffness > 1e-300)
        kept[len(kept) - sum(term.matrix.shape[0] for term in self.smooth) :] = True
        self.rows = rows = np.flatnonzero(kept)
        self.lower, self.upper, self.compliance = lower[rows], upper[rows], 1 / stiffness[rows]

    def dense(self) -> Floats:
        """The rows as an array."""
        array, start = np.zeros((len(self.rows), len(self.variables))), 0
        places = np.full(self.problem.n_variables, -1)
        places[self.variables] = np.arange(len(self.variables))
        for matrix in self.matrices:
            first, last = np.searchsorted(self.rows, (start, start + matrix.shape[0]))
            few = matrix if last - first == matrix.shape[0] else matrix.take(self.rows[first:last] - start)
            for block in few.blocks:
                if (free := places[block.columns] >= 0).any():
                    array[first:last, places[block.columns[free]]] += block.to_dense()[:, free]
            start += matrix.shape[0]
        return array

    def sparse(self) -> Sparse:
        """The rows as a CSR matrix."""
        return self.restrict([matrix.to_sparse() for matrix in self.matrices])

    def restrict(self, parts: list[Sparse]) -> Sparse:
        """What matters of a CSR matrix for each of the ``matrices``."""
        matrix = sp.vstack([sp.csr_array((0, self.problem.n_variables)), *parts], format="csr")
        if len(self.rows) < matrix.shape[0]:
            matrix = matrix[self.rows]
        if len(self.variables) < matrix.shape[1]:
            matrix = matrix[:, self.variables]
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix

    def quadratic(self) -> Sparse:
        """The sparse part of the Hessian."""
        whole = self.problem.quadratic
        return whole if len(self.variables) == whole.shape[0] else whole[self.variables][:, self.variables]

    def usage(self) -> tuple[Floats, Sparse]:
        """The factors on the smooth atoms' values, in the objective and in the rows."""
        problem, ends = self.problem, np.cumsum([0, *(matrix.shape[0] for matrix in self.matrices)])
        weights, blocks = [], []
        for term in self.smooth:
            size = len(term.weights)
            if not isinstance(term, Node):
                weight, block = term.weights, sp.csr_array((ends[-1], size))
            elif term in self.nested:
                weight, block = (
                    np.zeros(size),
                    -sp.eye_array(ends[-1], size, k=-ends[len(problem.rows) + self.nested.index(term)]),
                )
            else:
                weight = problem.linear[term.columns]
                parts = [group.matrix.take_columns(term.columns).to_sparse() for group in problem.rows]
                block = sp.vstack([*parts, sp.csr_array((ends[-1] - problem.n_rows, size))])
            weights.append(weight)
            blocks.append(block)
        return concatenate(weights), sp.hstack(blocks, format="csr")[self.rows]

    def expand(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """A point and multipliers over all the problem's variables and rows."""
        problem = self.problem
        point, multipliers = np.where(problem.lb == problem.ub, problem.lb, 0.0), np.zeros(problem.n_rows)
        point[self.variables] = x
        constraints, end = self.rows < problem.n_rows, len(y)
        multipliers[self.rows[constraints]] = y[constraints]
        for term in reversed(self.smooth):
            end -= term.matrix.shape[0]
            if group := self._domains.get(term):
                problem.split_rows(multipliers)[problem.rows.index(group)][:] = y[end : end + len(group)]
        return problem.with_node_values(point), multipliers


def _columns(node: Node) -> Matrix:
    return Matrix((len(node.columns), node.matrix.shape[1]), (DiagonalBlock(node.columns),))


def _is_domain(group: Rows, term: Term) -> bool:
    if term.loss.domain == Atom.domain or group.cone or group.matrix.shape != term.matrix.shape:
        return False
    probe = np.random.default_rng(0).random(term.matrix.shape[1])
    ours = *(end - term.offset for end in term.loss.domain), term.matrix.matvec(probe)
    return all(map(np.array_equal, ours, (group.lower, group.upper, group.matrix.matvec(probe))))
