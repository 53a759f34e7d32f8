"""From a problem's terms and constraints to one list of kinks, and back."""

from __future__ import annotations

from dataclasses import replace
from hashlib import blake2b
from typing import Any
from weakref import WeakKeyDictionary, ref

import numpy as np

from pu_models import Answer, Problem
from pu_models.problem import Matrix, Term, compact
from pu_models.problem.arrays import pick
from pu_models.problem.atoms.atom import Kink

from ..dense import dense_hessian
from .barrier import Iterate
from .kinked import Kinked, Kinks, Unsuited
from .sides import Sides
from .stack import Products, RememberingStack

_EARLIER: WeakKeyDictionary[Matrix, tuple[object, Products]] = WeakKeyDictionary()


class Assembly:
    """``kinked`` is the problem. Terms on the same matrix share their rows of its stack."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._sides = problem, Sides(problem)
        terms = [term for term in problem.terms if term.loss.polynomial is None]
        matrices = list(dict.fromkeys(term.matrix for term in terms))
        starts = np.cumsum([0, *(matrix.shape[0] for matrix in matrices)])
        self._parts = [(term, _weighted(term, kink)) for term in terms for kink in term.loss.kinks]
        placed = [
            replace(own, row=own.row + starts[matrices.index(term.matrix)]) for term, own in self._parts
        ]
        kinks = Kinks.join([*placed, replace(self._sides.kinks, row=self._sides.kinks.row + starts[-1])])
        stack = RememberingStack(
            [*matrices, self._sides.data], problem.n_variables, self._last_products(matrices)
        )

        squares = replace(problem, terms=tuple(term for term in problem.terms if term not in terms))
        (constant, gradient), hessian = (
            squares.value_and_gradient(np.zeros(problem.n_variables)),
            dense_hessian(squares),
        )
        constant += problem.constant + sum(term.total(term.loss.value(term.offset)) for term in terms)
        constant -= kinks.lagrangian(-kinks.position, kinks.slopes(-kinks.position))
        ranges = kinks.high - kinks.low
        steepness = np.abs(gradient).sum() + hessian.trace() + ranges[np.isfinite(ranges)].sum()
        self.kinked = Kinked(
            hessian, gradient, stack, kinks, self._sides.subspace, constant, problem.constant, steepness
        )

    def _last_products(self, matrices: list[Matrix]) -> Products:
        """Those of the last solve with the very same matrices: the step before, along a path or in CCCP."""
        identity = [blake2b(self._sides.data.array.tobytes()).digest(), *map(ref, matrices)]
        known, products = _EARLIER.get(matrices[0], (None, Products()))
        if known != identity:
            _EARLIER[matrices[0]] = identity, (products := Products())
        return products

    def answer(self, found: Iterate, status: str, message: str) -> Answer:
        """The point, the multipliers of the rows and the slopes of the terms."""
        problem, forces = self._problem, dict[Term, Any]()
        *parts, of_sides = np.split(found.u, np.cumsum([len(own) for _, own in self._parts]))
        for (term, own), u in zip(self._parts, parts, strict=True):
            size = len(term.weights)
            forces[term] = forces.get(term, 0.0) + (u if len(u) == size else np.bincount(own.row, u, size))
        y = np.zeros(problem.n_rows)
        self._sides.write_duals(problem.split_rows(y), of_sides, found.gradient)
        slopes = [term.unweighted(forces[term]) if term in forces else None for term in problem.terms]
        x = np.clip(found.w, problem.lb, problem.ub)
        return Answer(
            status=status, x=x, row_duals=y, slopes=slopes, iterations=found.iterations, message=message
        )


def _weighted(term: Term, kink: Kink) -> Kinks:
    """One kink of a term, in the rows where it is present."""
    weights = compact(term.weights)
    present, halves = (weights > 0) & (kink.high > kink.low), np.isinf(kink.low) ^ np.isinf(kink.high)
    halves &= (kink.low == 0) | (kink.high == 0)
    if np.any(np.where(present, (kink.softness > 0) != halves, (weights > 0) & (kink.low != 0))):
        raise Unsuited  # Huber's loss, or a row that is a plain line
    rows = np.flatnonzero(np.broadcast_to(present, len(term.weights)))
    values = (
        kink.position - compact(term.offset),
        weights * kink.low,
        weights * kink.high,
        np.divide(kink.softness, weights),
    )
    return Kinks.of(rows, *(values if np.all(present) else (pick(own, rows) for own in values)))
