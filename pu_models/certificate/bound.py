"""A lower bound on a convex objective, by weak duality. ``specs/certificate.md`` has the mathematics.

The bound is the least value of the Lagrangian's lower model within the variables' bounds. Any multipliers and
slopes give one, so nothing that is done to improve them can make a wrong answer pass.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..problem import DiagonalBlock, Floats
from .lagrangian import Lagrangian
from .parts import Part
from .units import EPSILON, NO_SIDE, Units, movable

REACH = 1e6
"""A variable without a bound is taken to lie within this many times its size of the point.

A tolerance above its inverse lengthens it in proportion, so that it lets no further slope pass.
"""


@dataclass(frozen=True, eq=False)
class Bound:
    """The objective is nowhere lower than at ``point.x`` by more than `gap`.

    ``prices`` has what each variable's part of the gradient could gain, and ``unbounded`` is the sum of those
    that only the reach limits.
    """

    point: Lagrangian
    prices: Floats
    unbounded: float

    @property
    def gap(self) -> float:
        """The gaps of the rows and atoms, and the prices."""
        gap = self.point.gap + float(self.prices.sum())
        return gap if np.isfinite(gap) else np.inf


class Pricing:
    """What a gradient could gain, at the point of a Lagrangian.

    Each variable may move by ``reach`` times its size where it has no bound. ``size`` is the objective's.
    A variable must be free to move by its natural size for the sums of multipliers to have kept any digits.
    """

    def __init__(self, point: Lagrangian, units: Units, size: float, reach: float) -> None:
        problem, x = point.problem, point.x
        self.sizes, self.size, self._curvature = units.sizes, size, point.curvature
        self.below, self.above = rooms = np.maximum([x - problem.lb, problem.ub - x], 0.0)
        rooms[~(rooms < NO_SIDE)] = np.inf
        # A cost may drive its variable until it changes the objective, however small the cost is.
        driven = np.divide(size, point.terms, out=np.zeros(len(x)), where=point.terms > 0)
        least = np.maximum(units.sizes, 1.0)
        self.reaches = reach * np.maximum(least, driven * (problem.linear != 0))
        self._undriven, self._costs = reach * least, problem.linear
        # Rounding in the gaps, and in the sums of multipliers that cancel
        natural = np.minimum(units.natural, 1.0) * movable(problem)
        cancelling = EPSILON * np.maximum(point.row_terms, 0.0) * natural
        self._uncertain = point.rounding * np.abs(x) / 4 + cancelling

    def __call__(self, point: Lagrangian) -> Bound:
        """The bound from a dual point, once the atoms on single variables have taken up what they can."""
        return self.as_it_is(point.changed(self._absorbing))

    def as_it_is(self, point: Lagrangian) -> Bound:
        """The bound from a dual point."""
        prices, free = self.prices(point.z, point.rounding)
        return Bound(point, prices + self._uncertain, float(prices[free].sum()))

    def prices(self, z: Floats, rounding: Floats) -> tuple[Floats, np.ndarray]:
        """``max |z|·t − ½·curvature·t²`` over each variable's room, and where that is only the reach."""
        slopes, room = np.maximum(np.abs(z) - rounding, 0.0), np.where(z > 0, self.below, self.above)
        room = np.where(np.abs(z) < -rounding, np.maximum(self.below, self.above), room)  # The sign is lost.
        steps = np.fmin(room, slopes / self._curvature)
        if (free := steps == np.inf).any():
            steps[free] = np.where((z > 0) == (self._costs > 0), self.reaches, self._undriven)[free]
        return np.where(slopes == 0, 0.0, steps * (slopes - self._curvature * steps / 2)), free

    def fragility(self, point: Lagrangian, changes: Floats) -> Floats:
        """The price of each variable, should its gradient change by so much in the worse direction."""
        separable = [part for part in point.parts if _block_of(part)]
        worst = np.zeros(len(changes))
        for z in (point.z + changes, point.z - changes):
            for part in separable:
                z = z + part.term.matrix.rmatvec(self._absorbing(part, z).weighted - part.weighted)
            worst = np.maximum(worst, self.prices(z, point.rounding)[0])
        return worst

    def _absorbing(self, part: Part, z: Floats) -> Part:
        """A penalty on the variables themselves changes its slopes by the ``z`` that no near bound holds."""
        if (block := _block_of(part)) is None:
            return part
        own, term = block.columns, part.term
        loose = np.where(z[own] > 0, self.below[own], self.above[own]) >= self.sizes[own]
        changes = term.unweighted(np.where(loose & (block.scale != 0), z[own] / block.scale, 0.0))
        absorbed = part.with_slopes(term.loss.project(part.slopes - term.grouped(changes)))
        return absorbed if np.isfinite(absorbed.gap) else part


def _block_of(part: Part) -> DiagonalBlock | None:
    """The matrix of a convex atom that has a variable for each entry of its argument."""
    blocks, able = part.term.matrix.blocks, part.has_conjugate and not part.term.concave
    return blocks[0] if able and len(blocks) == 1 and isinstance(blocks[0], DiagonalBlock) else None
