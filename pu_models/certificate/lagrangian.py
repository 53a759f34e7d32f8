"""The Lagrangian's gradient at a point, and what must be known to judge it.

    z = ∇f − A⊤y,   where an atom's part in ∇f is M⊤(weights∘slopes)

Any multipliers ``y`` and any slopes will do as evidence. They pay for it in the gap: a row ``|y|`` times its
slack, and an atom ``f(z) + f*(s) − s⊤z`` (Fenchel's inequality). Nodes are swept backwards, as in
reverse-mode differentiation, each weighted by the gradient so far in its own columns.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple, TypeAlias

import numpy as np

from ..problem import DenseData, Floats, Function, Matrix, Node, Problem, Rows, SparseData, Term, compact
from ..problem.arrays import concatenate, dense_if_full
from ..problem.operators.products import products, transposed_sum
from .units import EPSILON, Units

Slopes: TypeAlias = Sequence[Floats | None]
"""For each of ``problem.atoms``, a slope for each entry of its argument, or None for the derivative."""

_ROW_ROUNDING = 16 * EPSILON  # of a row's terms: what a backward stable solve leaves of its residual
_SLOPE_ROUNDING = 4 * EPSILON  # less, since it may hide a slope along a direction without curvature
_CANCELLED = 1e6  # the ratio of a quadratic's absolute terms to their sum, from which digits are missed
_ON_SIDE = 1e-10  # of a row's unit; a nearer row is not worth a pass to see what its multiplier holds


class Sums(NamedTuple):
    """What one part adds to the objective, to the gap and to the vectors of a `Lagrangian`."""

    value: float
    gap: float
    z: Floats
    terms: Floats
    rounding: Floats
    doubt: Floats
    response: Floats


class Lagrangian:
    """At ``x`` and ``y``. A multiplier that points at a missing side counts as zero.

    Attributes
    ----------
    z, terms, rounding
        For each variable: the gradient, the sum of its absolute terms, and the error that rounding explains.
    doubt
        The part of ``terms`` that comes from rows away from their side and slopes away from their kink.
    response
        By how much the gradient may change when each variable moves by its unit.
    y, violations, distances, row_gaps
        For each row: the multiplier, the violation and the slack in its unit, and ``|y|`` times the slack.
    atom_gaps, node_weights
        The gap and the name of each atom, and the weights that each node has here.
    """

    def __init__(self, problem: Problem, x: Floats, y: Floats, slopes: Slopes, units: Units) -> None:
        self.problem, self.x, self.units = problem, x, units
        quadratic = dense_if_full(problem.quadratic)
        bends = DenseData(quadratic) if isinstance(quadratic, np.ndarray) else SparseData(quadratic)
        self.response, pulls = bends.matvec(
            np.column_stack([units.lengths, units.magnitudes]), np.abs
        ).T.copy()
        pull = quadratic @ x
        self.objective = problem.constant + float(x @ (problem.linear + pull / 2))
        self.z = problem.linear + pull
        self.terms, self.doubt = np.abs(self.z), np.zeros(len(x))
        self.rounding = _SLOPE_ROUNDING * (np.abs(problem.linear) + pulls)
        self.atom_gaps: list[tuple[float, str]] = []
        if pulls @ units.magnitudes > _CANCELLED * abs(x @ pull):
            # Far along a valley of the quadratic, rounding hides whether the valley is level.
            adrift = units.adrift()
            self.atom_gaps.append((EPSILON * float(adrift @ bends.matvec(adrift, np.abs)), "objective"))
        self.node_weights: dict[Term, Floats] = {}

        given = list(zip_longest(problem.atoms, slopes))
        for term, own in given[: len(problem.terms)]:
            parts = (
                term.sum_over_rows(_atom_sums, x, None, units)
                if own is None
                else _atom_sums(term, x, own, units)
            )
            self.objective += self._add(Sums(*parts), term.name)
        if problem.function is not None:
            self._add_function(problem.function)
        self._add_rows(y)
        for node, own in reversed(given[len(problem.terms) :]):
            assert isinstance(node, Node)
            self._add_node(node, own)
        self.rounding += _SLOPE_ROUNDING * self.terms

    def _add(self, sums: Sums, name: str) -> float:
        self.z += sums.z
        self.terms += sums.terms
        self.rounding += sums.rounding
        self.doubt += sums.doubt
        self.response += sums.response
        self.atom_gaps.append((sums.gap, name))
        return sums.value

    def _add_node(self, node: Node, slopes: Floats | None) -> None:
        own = node.columns
        weights = node.weights * np.maximum(node.weights * self.z[own], 0.0)
        self.z[own] -= weights
        self.node_weights[node] = weights
        slopes = None if slopes is None else replace(node, weights=np.abs(weights)).unweighted(slopes)
        self._add(_atom_sums(replace(node, weights=weights), self.x, slopes, self.units), node.name)
        # What is uncertain about a weight passes on to the node's arguments, and is judged there.
        arguments = node.arguments(self.x)
        sizes = np.nan_to_num(np.abs(node.loss.derivative(arguments)), posinf=0.0)
        for vector in (self.rounding, self.doubt, self.response):
            if vector[own].any():
                passed = replace(node, weights=vector[own]).weighted(sizes)
                vector += self.units.column_sums(node.matrix, passed)
        self.doubt[own] = 0.0

    def _add_function(self, function: Function) -> None:
        gradient = function.gradient(self.x)
        self.objective += function.value(self.x)
        self.z[function.columns] += gradient
        self.terms[function.columns] += np.abs(gradient)
        self._add_bend(function, 1.0)

    def _add_bend(self, function: Function, weight: float) -> None:
        if weight and not self.units.quick:
            own, bends = function.columns, abs(weight * function.hessian(self.x))
            bends.data[~np.isfinite(bends.data)] = 0.0
            self.response[own] += bends @ self.units.lengths[own]
            self.rounding[own] += _SLOPE_ROUNDING * (bends @ self.units.magnitudes[own])

    def _add_rows(self, y: Floats) -> None:
        groups, x = self.problem.rows, self.x
        self.jacobians = [group.jacobian(x) for group in groups]
        self.row_terms = np.zeros(len(x))
        bodies = products([group.matrix for group in groups], x)
        found = [
            self._add_group(*p)
            for p in zip(groups, self.jacobians, bodies, self.problem.split_rows(y), strict=True)
        ]
        ys, *others = ([own[k] for own in found] for k in range(4))
        pull = transposed_sum(self.jacobians, ys, len(x))
        self.z -= pull
        self.terms += np.maximum(self.row_terms, np.abs(pull))
        self.y, self.violations, self.distances, self.row_gaps = map(concatenate, (ys, *others))

    def _add_group(self, group: Rows, jacobian: Matrix, bodies: Floats, y: Floats) -> tuple[Floats, ...]:
        lower, upper = compact(group.lower), compact(group.upper)
        y = np.where(np.where(y > 0, lower == -np.inf, upper == np.inf), 0.0, y)
        lengths, magnitudes = self.units.of_rows(jacobian, bodies)
        if group.function is not None:
            bodies = bodies + group.function.value(self.x)
            self._add_bend(group.function, y[0])
        rounding = _ROW_ROUNDING * np.maximum(magnitudes, np.abs(bodies))
        violations = in_units(np.maximum(lower - bodies, bodies - upper) - rounding, lengths)
        slacks = np.maximum(
            np.where(y == 0, 0.0, np.abs(bodies - np.where(y > 0, lower, upper)) - rounding), 0.0
        )
        distances = in_units(slacks, lengths)
        if y.any():
            self.row_terms += self.units.column_sums(jacobian, np.abs(y))
            self.doubt += _doubt(jacobian, np.abs(y), distances)
        return y, violations, distances, np.abs(y) * slacks


def in_units(distances: Floats, lengths: Floats) -> Floats:
    """The positive part of ``distances / lengths``. NaN stays NaN."""
    return np.divide(distances, lengths, out=np.zeros(len(distances)), where=~(distances <= 0))


def _doubt(matrix: Matrix, forces: Floats, distances: Floats) -> Floats:
    """``|A|⊤(forces∘min(1, distances))``. It must not come out too small, so large arrays are read too."""
    rows = np.flatnonzero(~(distances <= _ON_SIDE) & (forces != 0))
    if not len(rows):
        return np.zeros(matrix.shape[1])
    doubtful = np.zeros(len(forces))
    doubtful[rows] = forces[rows] * np.minimum(distances[rows], 1.0)
    few = 10 * len(rows) < len(forces)
    return matrix.take(rows).abs_rmatvec(doubtful[rows]) if few else matrix.abs_rmatvec(doubtful)


def _feasible(term: Term, slopes: Floats) -> Floats:
    return term.loss.project(term.grouped(slopes))


def _atom_sums(term: Term, x: Floats, given: Floats | None, units: Units) -> Sums:
    atom, matrix, sizes = term.loss, term.matrix, replace(term, weights=np.abs(term.weights))
    product = matrix.matvec(x)
    arguments = term.grouped(np.clip(product + term.offset, *atom.domain))
    values, slopes = atom.value(arguments), atom.derivative(arguments)
    lengths, magnitudes = units.of_rows(matrix, product)
    errors = term.grouped(np.maximum(magnitudes, np.abs(product)) + np.abs(compact(term.offset)))
    gap, doubt = 0.0, np.zeros(len(x))
    if given is not None and (conjugates := atom.conjugate(chosen := _feasible(term, given))) is not None:
        changes = np.abs(chosen - np.where(np.isfinite(slopes), slopes, 0.0))
        tangents = chosen * arguments + _ROW_ROUNDING * (np.abs(chosen) + changes) * errors
        gaps = values + conjugates - _ROW_ROUNDING * np.abs(conjugates)
        gaps = np.maximum(gaps - (tangents if atom.entrywise else tangents.sum(axis=1)), 0.0)
        spans, changes = (v.reshape(len(gaps), -1).max(axis=1) for v in (lengths, changes))
        distances = in_units(in_units(gaps, spans), changes)
        # A slope that belongs a whole unit away is no better evidence than the derivative.
        kept = (distances < 1) | ~np.isfinite(slopes.reshape(len(gaps), -1)).all(axis=1)
        slopes = np.where(term.grouped(np.repeat(kept, term.width)), chosen, slopes)
        gap = sizes.total(np.where(kept, gaps, 0.0))
        forces = np.where(kept, np.abs(term.weights) * changes, 0.0)
        doubt = _doubt(matrix, np.repeat(forces, term.width), np.repeat(distances, term.width))

    forces = term.weighted(slopes)
    gradient = matrix.rmatvec(forces)
    terms = np.maximum(units.column_sums(matrix, np.abs(forces)), np.abs(gradient))
    rounding = response = np.zeros(len(x))
    if not units.quick:
        curvatures = np.nan_to_num(np.abs(atom.curvature(arguments)), posinf=0.0)
        if given is None and atom.smooth:
            rounding = _SLOPE_ROUNDING * matrix.abs_rmatvec(sizes.weighted(curvatures * errors))
        response = matrix.abs_rmatvec(sizes.weighted(_swings(term, curvatures * term.grouped(lengths))))
    return Sums(term.total(values), gap, gradient, terms, rounding, doubt, response)


def _swings(term: Term, local: Floats) -> Floats:
    """By how much each slope may change: over its whole range if that is finite, else over one unit."""
    if not term.loss.entrywise:
        return local if term.loss.horizon is None else np.ones_like(local)
    low, high = term.loss.slope_range
    return np.where(np.isfinite(high - low), high - low, local)
