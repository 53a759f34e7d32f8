"""A small quadratic plus many kinks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from pu_models.problem import Floats, Indices, PerRow, spread

from .stack import Stack
from .subspace import Subspace


class Unsuited(Exception):
    """The problem lacks the structure that this method needs."""


@dataclass(frozen=True, eq=False)
class Kinks:
    """The functions ``max {u·r − ½·softness·u² : low ≤ u ≤ high}`` of ``r = scores[row] − position``.

    The best ``u`` is the slope. A *sharp* kink has two finite limits and no softness, as in the hinge. A
    *soft* one is half a parabola, as in the squared hinge. An *inequality* has one infinite limit and no
    softness, and ``u`` is its multiplier. The finite limit of a soft kink or an inequality is 0.
    """

    row: Indices
    position: Floats
    low: Floats
    high: Floats
    softness: Floats

    @classmethod
    def of(
        cls,
        row: Indices,
        position: PerRow,
        low: PerRow,
        high: PerRow,
        softness: PerRow = 0.0,
    ) -> Kinks:
        """Kinks on some rows, which may share their other values."""
        return cls(row, *(spread(values, len(row)) for values in (position, low, high, softness)))

    @classmethod
    def join(cls, parts: Sequence[Kinks]) -> Kinks:
        """All the kinks of some parts, in order."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.row)

    def take(self, chosen: Indices) -> Kinks:
        """Some of the kinks."""
        return Kinks(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @cached_property
    def soft(self) -> Indices:
        """Which kinks are soft."""
        return np.flatnonzero(self.softness > 0)

    @cached_property
    def inequalities(self) -> Indices:
        """Which kinks are inequalities."""
        return np.flatnonzero(np.isinf(self.high - self.low) & (self.softness == 0))

    def slopes(self, r: Floats) -> Floats:
        """The slope of each kink; zero for an inequality."""
        slopes = np.where(r > 0, self.high, self.low)
        if len(soft := self.soft):
            slopes[soft] = np.clip(r[soft] / self.softness[soft], self.low[soft], self.high[soft])
        slopes[self.inequalities] = 0.0
        return slopes

    def lagrangian(self, r: Floats, u: Floats) -> float:
        """The sum of the kinks, if ``u`` holds their slopes."""
        return float(u @ r - (self.softness[self.soft] * u[self.soft]) @ u[self.soft] / 2)

    def gaps(self, r: Floats, u: Floats) -> Floats:
        """What each kink adds to the duality gap, since ``u`` is not its slope at ``r``."""
        slopes, soft = self.slopes(r), self.soft
        gaps = np.abs((slopes - u) * r)
        if len(soft):
            u, r, softness, excess = (
                u[soft],
                r[soft],
                self.softness[soft],
                np.abs(u[soft]) - np.abs(slopes[soft]),
            )
            unpaid = np.maximum(-excess * (1 + np.abs(r)), 0.0)
            gaps[soft] = np.abs(u * (softness * u - r)) + unpaid
        return gaps

    def violation(self, r: Floats) -> float:
        """How far an inequality is crossed, relative to its position."""
        inequalities = self.inequalities
        beyond = np.where(self.high[inequalities] > 0, r[inequalities], -r[inequalities])
        return float((beyond / (np.abs(self.position[inequalities]) + 1e-2)).max(initial=0.0))


@dataclass(frozen=True, eq=False)
class Kinked:
    """``minimise constant + linear⊤w + ½w⊤·quadratic·w + Σ kinks(stack·w)`` over ``subspace``."""

    quadratic: Floats
    linear: Floats
    stack: Stack
    kinks: Kinks
    subspace: Subspace
    constant: float = 0.0
    declared_constant: float = 0.0  # the part of the objective that its errors are not measured against
    steepness: float = 1.0  # the sum of the original problem's absolute coefficients

    def residuals(self, w: Floats) -> Floats:
        """Each kink's ``r``."""
        return self.moves(w) - self.kinks.position

    def moves(self, direction: Floats) -> Floats:
        """How each kink's ``r`` changes along a direction."""
        return self.stack.matvec(direction).take(self.kinks.row)

    def by_row(self, values: Floats) -> Floats:
        """The sum over each row's kinks."""
        return np.bincount(self.kinks.row, values, self.stack.height).astype(np.float64, copy=False)

    def pull(self, u: Floats) -> Floats:
        """The gradient that the kinks have with slopes ``u``."""
        return self.stack.rmatvec(self.by_row(u))

    def only(self, chosen: Indices) -> Kinked:
        """Some of the kinks, on a copy of their rows."""
        kinks = self.kinks.take(chosen)
        rows, local = np.unique(kinks.row, return_inverse=True)
        return replace(self, stack=self.stack.take(rows), kinks=replace(kinks, row=local))

    def objective(self, w: Floats, r: Floats, u: Floats) -> float:
        """The objective, if ``u`` holds the slopes at ``r``."""
        return float(self.constant + w @ (self.linear + self.quadratic @ w / 2) + self.kinks.lagrangian(r, u))

    def size(self, w: Floats, r: Floats, u: Floats) -> float:
        """What the duality gap is measured against."""
        value = self.objective(w, r, u)
        return max(min(abs(value), abs(value - self.declared_constant)), min(1.0, self.steepness) or 1.0)

    def falls_along(self, w: Floats) -> bool:
        """Whether the unpenalised part of ``w`` is a ray of descent, in a problem without inequalities."""
        curved, kinks = self.quadratic.diagonal() != 0, self.kinks
        # A ray of the intercept alone is too rare to be worth a pass over the rows in every solve.
        rare = np.count_nonzero(~curved) < 2 and np.abs(w).max() < 1e12
        if rare or len(kinks.inequalities) or self.subspace.is_empty:
            return False
        ray = self.subspace.unbalanced(np.where(curved, 0.0, w))
        if ray[curved].any() or not np.abs(ray).max() > 1e-3 * np.abs(w).max():
            return False
        moves = self.moves(ray)
        rises = np.where(moves == 0, 0.0, moves * np.where(moves > 0, kinks.high, kinks.low))
        return bool(self.linear @ ray + rises.sum() < -1e-7 * (np.abs(self.linear) @ np.abs(ray)))

    def error(self, w: Floats, r: Floats, u: Floats, pull: Floats) -> float:
        """The largest relative error in the optimality conditions; ``pull`` is that of ``u``."""
        penalty, size = self.quadratic @ w, self.size(w, r, u)
        unbalanced = np.abs(self.subspace.unbalanced(self.linear + penalty + pull))
        magnitude = np.abs(self.linear) + np.abs(penalty) + np.abs(pull) + 1e-3 * size
        gap = self.kinks.gaps(r, u).sum() + unbalanced @ (1 + np.abs(w))
        error = np.max([gap / size, (unbalanced / magnitude).max(), self.kinks.violation(r)])
        return float(error) if np.isfinite(error) else np.inf
