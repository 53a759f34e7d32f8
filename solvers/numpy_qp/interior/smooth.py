"""Smooth atoms ``f(u)`` of ``u = (Bx)[rows] + offset``, in the objective and in the rows' bodies.

The objective has ``weights⊤f``, and the bodies have ``usage·f``. So in the Lagrangian the atoms weigh
``ω = weights − usage⊤y``, which the signs of the multipliers keep ≥ 0. An iterate has its own ``u``, inside
the domains, and the steps remove its distance from ``Bx + offset`` as they do any other residual.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pu_models.problem import Floats, Sparse, Term
from pu_models.problem.arrays import concatenate


class Expansion(NamedTuple):
    """For each group ``ω`` and ``f``. For each entry ``∇f``, and ``ω∇²f = diag(d) − vv⊤``."""

    weights: Floats
    values: Floats
    gradient: Floats
    curvature: Floats
    coupling: Floats


class SmoothAtoms:
    """All of a program's, as flat vectors over their groups and over their entries."""

    def __init__(
        self, terms: list[Term], rows: slice, offset: Floats, weights: Floats, usage: Sparse
    ) -> None:
        self.terms, self.rows, self.offset, self.weights, self.usage = terms, rows, offset, weights, usage
        widths = concatenate([np.full(len(term.weights), term.width) for term in terms]).astype(np.intp)
        self.group = np.repeat(np.arange(len(widths)), widths)
        self._starts = np.append(0, np.cumsum(widths))
        with np.errstate(all="ignore"):
            coupled = [term.loss.coupling(u) is not None for term, u in self.split(np.ones(len(offset)))]
        self.coupled = np.flatnonzero(np.repeat(coupled, [term.matrix.shape[0] for term in terms]))

    def split(self, entries: Floats) -> Iterator[tuple[Term, Floats]]:
        """Each term, with its entries in the shape that its atom takes."""
        end = 0
        for term in self.terms:
            yield term, term.grouped(entries[end : (end := end + term.matrix.shape[0])])

    def sums(self, entries: Floats) -> Floats:
        """The sum over each group."""
        return np.add.reduceat(entries, self._starts[:-1])

    def values(self, u: Floats) -> Floats:
        """``f(u)``."""
        return concatenate([term.loss.value(own) for term, own in self.split(u)])

    def gradient(self, u: Floats) -> Floats:
        """``∇f(u)``."""
        return concatenate([term.loss.derivative(own).ravel() for term, own in self.split(u)])

    def expand(self, u: Floats, y: Floats, damping: float) -> Expansion:
        """At an iterate. ``damping`` keeps a step short where an atom has next to no curvature."""
        weights, parts = np.maximum(self.weights - y @ self.usage, 0.0), list(self.split(u))
        curvature = concatenate(
            [np.broadcast_to(t.loss.finite_curvature(own), own.shape).ravel() for t, own in parts]
        )
        couplings = ((term.loss.coupling(own), own) for term, own in parts)
        coupling = concatenate([np.ravel(0 * own if v is None else v) for v, own in couplings])
        curvature = weights[self.group] * curvature + damping / len(u) / (1 + u**2) + 1e-100
        return Expansion(
            weights, self.values(u), self.gradient(u), curvature, np.sqrt(weights)[self.group] * coupling
        )

    def hessian_product(self, at: Expansion, move: Floats) -> Floats:
        """``ω∇²f·move``."""
        return at.curvature * move - at.coupling * self.sums(at.coupling * move)[self.group]

    def chain(self, gradient: Floats) -> Sparse:
        """The matrix that adds, to each row of ``B``, the tangents of the atoms that it uses."""
        size = self.usage.shape[0]
        slopes = sp.csr_array((gradient, np.arange(size)[self.rows], self._starts), (len(self.weights), size))
        return self.usage @ slopes

    def tamed(self, u: Floats) -> Floats:
        """A start: 0 where an atom rises faster than any low power, since Newton's method is slow there."""
        rise = np.abs(self.sums(self.gradient(u) * u))
        return np.where((rise < 10 * (np.abs(self.values(u)) + 1))[self.group], u, 0.0)
