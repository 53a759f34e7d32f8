"""The Lagrangian of a problem at a point ``x``, as a lower model of the objective. For every feasible ``x′``,

    f(x′) ≥ f(x) − gap + z⊤(x′ − x) + ½(x′ − x)⊤D(x′ − x)

where ``gap`` sums those of the parts, ``z = c + Qx + Σ M⊤(weights∘slopes)``, and ``D`` has the diagonal of
``Q`` for the variables that it couples to no other. Nodes are swept backwards, as in reverse-mode
differentiation, each weighted by the gradient so far in its own columns.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from typing import Self, TypeAlias

import numpy as np

from ..problem import DenseData, Floats, Matrix, Node, Problem, SparseData, Term, spread
from ..problem.arrays import concatenate, dense_if_full, some
from ..problem.operators.products import products, transposed_sum
from .parts import Part, as_term
from .units import EPSILON, column_sums

Slopes: TypeAlias = Sequence[Floats | None]
"""For each of ``problem.atoms``, a slope for each entry of its argument, or None for the derivative."""

_ULPS = 4  # of a sum's absolute terms: what rounding explains of it


class Lagrangian:
    """At ``x`` and the multipliers ``y``. A multiplier that points at a missing side counts as zero.

    Attributes
    ----------
    parts
        The terms, the groups of rows, and the nodes from the last to the first.
    remote
        The terms on data that lives elsewhere and that have no slopes. They keep nothing for each row.
    terms, row_terms, rounding
        For each variable: the sum of the absolute terms of ``z``; the constraints' share in it, less what
        ``c + Qx`` balances; and the error that rounding explains, less what `changed` has used up of it.
    """

    def __init__(self, problem: Problem, x: Floats, y: Floats, slopes: Slopes) -> None:
        self.problem, self.x, self._shift = problem, x, spread(0.0, len(x))
        quadratic = dense_if_full(problem.quadratic)
        self._quadratic = DenseData(quadratic) if isinstance(quadratic, np.ndarray) else SparseData(quadratic)
        product = quadratic @ x
        self.objective = problem.constant + float(x @ (problem.linear + product / 2))
        self.z = problem.linear + product
        self.terms, self.row_terms = np.abs(self.z), -np.abs(self.z)
        self.rounding = np.abs(problem.linear) + self._quadratic.matvec(np.abs(x), np.abs)
        if problem.function is not None:
            self.objective += problem.function.value(x)
            self.z[problem.function.columns] += (gradient := problem.function.gradient(x))
            self.terms[problem.function.columns] += np.abs(gradient)

        given = dict(zip_longest(problem.atoms, slopes))
        self.remote = [t for t in problem.terms if given[t] is None and not t.matrix.in_memory]
        for term in self.remote:
            value, gradient, terms = term.sum_over_rows(_sums, x)
            self.objective, self.z, self.terms = self.objective + value, self.z + gradient, self.terms + terms
        local = [term for term in problem.terms if term not in self.remote]
        values = products([term.matrix for term in local] + [group.matrix for group in problem.rows], x)
        self.parts = [Part.at(t, u + t.offset, given[t]) for t, u in zip(local, values, strict=False)]
        self.objective += sum(part.term.total(part.term.loss.value(part.inside)) for part in self.parts)
        for group, bodies, own in zip(problem.rows, values[len(local) :], problem.split_rows(y), strict=True):
            term = as_term(group, group.jacobian(x))
            bodies += term.offset if group.function is None else group.function.value(x)
            self.parts.append(Part.at(term, bodies, -own))
        self._add(self.parts)
        for node in reversed(problem.nodes):
            term, known = self._weighed(replace(node, weights=0 * node.weights)), given[node]
            known = None if known is None else replace(term, weights=np.abs(term.weights)).unweighted(known)
            self.parts.append(Part.at(term, node.matrix.matvec(x) + node.offset, known))
            self._add(self.parts[-1:])
        self.rounding = _ULPS * EPSILON * (self.rounding + self.terms)

    def _add(self, parts: list[Part]) -> None:
        parts = [part for part in parts if some(part.weighted)]
        self.z += transposed_sum([p.term.matrix for p in parts], [p.weighted for p in parts], len(self.x))
        for part in parts:
            sums = column_sums(part.term.matrix, np.abs(part.weighted))
            self.terms += sums
            if part.is_constraint:
                self.row_terms += sums
            if part.term.width > 1 and not part.smooth and not part.tangent:
                # A projection rounds each slope by the largest of its group.
                largest = np.abs(part.weighted).reshape(-1, part.term.width).max(axis=1)
                self.rounding += column_sums(part.term.matrix, np.repeat(largest, part.term.width))

    def _weighed(self, node: Node) -> Node:
        """The node with the weights that make ``z`` zero in its columns, as far as their sign allows."""
        own, sign = node.columns, self._signs[int(node.columns[0])]
        weights = sign * np.maximum(sign * (self.z[own] + node.weights), 0.0)
        self.z[own] += node.weights - weights
        return replace(node, weights=weights)

    @cached_property
    def _signs(self) -> dict[int, Floats]:
        return {int(node.columns[0]): node.weights for node in self.problem.nodes}

    @cached_property
    def curvature(self) -> Floats:
        """The diagonal of ``D``."""
        return np.where(np.diff(self.problem.quadratic.indptr) == 1, self.problem.ridge, 0.0)

    @property
    def gap(self) -> float:
        """How far the model lies below the objective at ``x``. A row that is violated counts negatively."""
        shifted = float(self._shift @ self._quadratic.matvec(self._shift)) / 2 if self._shift.any() else 0.0
        return sum(part.gap for part in self.parts) + shifted

    @property
    def constraints(self) -> list[Part]:
        """The part of each of the problem's groups of rows."""
        return [part for part in self.parts if part.is_constraint]

    @property
    def nodes(self) -> list[Part]:
        """The part of each of the problem's nodes, in their order."""
        return self.parts[len(self.parts) - len(self.problem.nodes) :][::-1]

    @property
    def y(self) -> Floats:
        """The multipliers of the rows."""
        return 0.0 - concatenate([part.slopes.ravel() for part in self.constraints])

    @property
    def slopes(self) -> Slopes:
        """Those of the atoms with kinks, as evidence."""
        local = iter(self.parts)
        terms = [None if term in self.remote else next(local) for term in self.problem.terms]
        found = [None if part is None else part.slopes.ravel() for part in terms]
        found += [replace(p.term, weights=np.abs(p.term.weights)).weighted(p.slopes) for p in self.nodes]
        pairs = zip(self.problem.atoms, found, strict=True)
        return [None if atom.loss.smooth else own for atom, own in pairs]

    def with_parts(self, parts: list[Part]) -> Self:
        """The same point, held by other objects."""
        twin = copy(self)
        twin.parts = parts
        return twin

    def gathered(self) -> Self:
        """With a part for each remote term too."""
        local, parts = iter(self.parts), []
        for term in self.problem.terms if self.remote else ():
            if term in self.remote:
                parts.append(Part.at(term, term.matrix.matvec(self.x) + term.offset, None))
            else:
                parts.append(next(local))
        twin = self.with_parts([*parts, *local])
        twin.remote = []
        return twin

    def changed(self, change: Callable[[Part, Floats], Part], step: Floats | None = None) -> Self:
        """With ``change(part, z)`` for each part, and with the tangent of ``Q`` moved by a ``step``.

        ``z`` is updated by differences, so that its own rounding error is made once and can be repaired.
        """
        new = self.with_parts([])
        new.z, new.rounding = self.z.copy(), self.rounding.copy()
        if step is not None and self.problem.quadratic.nnz:
            step = np.where(self.curvature == 0, step, 0.0)
            new._shift, new.z = self._shift + step, new.z + self._quadratic.matvec(step)
            new.rounding -= EPSILON * self._quadratic.matvec(np.abs(step), np.abs)
        for old in self.parts:
            part = old
            if isinstance(old.term, Node) and new.z[old.term.columns].any():
                part = old.reweighted(new._weighed(old.term))
            if (part := change(part, new.z)) is not old and (moves := part.weighted - old.weighted).any():
                new.z += part.term.matrix.rmatvec(moves)
                new.rounding -= EPSILON * column_sums(part.term.matrix, np.abs(moves))
            new.parts.append(part)
        return new

    def along(self, step: Floats) -> Floats:
        """A step of the declared variables, with the change of each node along its slopes."""
        step = step.copy()
        for part in self.nodes:
            changes = part.slopes.ravel() * moved_by(part.term.matrix, step)
            step[part.columns] = changes.reshape(len(part.columns), -1).sum(axis=1)
        return step


def moved_by(matrix: Matrix, step: Floats) -> Floats:
    """``matrix·step``, without a pass over the blocks whose variables stay."""
    moving = tuple(block for block in matrix.blocks if step[block.columns].any())
    return (matrix if len(moving) == len(matrix.blocks) else Matrix(matrix.shape, moving)).matvec(step)


def _sums(term: Term, x: Floats) -> tuple[float, Floats, Floats]:
    part = Part.at(term, term.matrix.matvec(x) + term.offset, None)
    value, weighted = term.total(term.loss.value(part.inside)), part.weighted
    return value, term.matrix.rmatvec(weighted), column_sums(term.matrix, np.abs(weighted))
