"""Mend a dual point, so that no gradient is left on a variable that could go far (compare Jansson, 2004).

Each slope is made a rising function of its argument, and a step ``d`` of those variables is sought at which
their gradient vanishes. That is the minimum of a convex function of ``d``, whose Hessian is about
``Q + Σ M⊤WM``. Conjugate gradients, preconditioned by that matrix, mostly reach it in one step.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..problem import DiagonalBlock, Floats, Mask, Matrix, Term, spread
from .bound import Bound, Pricing
from .lagrangian import Lagrangian, moved_by
from .least_squares import Solve, factorised, weighted_rows
from .parts import Interval, Part
from .units import is_large, movable, row_sums

EXPIRED: ContextVar[Callable[[], bool]] = ContextVar("expired", default=bool)
"""Whether the solve's time is up. A repair then takes only a few steps, and none on a large problem."""


class _Round(NamedTuple):
    """``damping`` keeps the steps from chasing rounding error along a ray of solutions. ``leaving`` lets a
    slope leave the end of its range, which it must not do on such a ray. ``effort`` goes into the factors.
    """

    damping: float
    leaving: bool
    effort: int


_ROUNDS = (
    _Round(1e-11, False, 0),
    _Round(1e-11, False, 1),
    _Round(1e-11, True, 1),
    _Round(1e-17, False, 2),
    _Round(0.0, True, 2),
    _Round(0.0, True, 2),
)
_PATIENCE = 25  # points that need not halve the price
_NARROW = 16  # entries of a group, up to which the preconditioner has their coupling
_DENSE = 1e10  # operations, up to which it has a wider group's Hessian
_QUICK = 2000  # variables, up to which the first round's factors take no time to speak of
_TRIALS = 4  # in a line search
_SPREAD = 100  # times the share of their terms that is to be mended: what a repair may do to other variables
_SHARES = (0.9, 0.5, 0.1, 0.0)  # of the slopes, to try where no repair is found


def best_bound(point: Lagrangian, pricing: Pricing, target: float) -> Bound:
    """The first bound whose gap is within ``target``, or else the best that is found."""
    if (best := pricing.as_it_is(point)).prices.sum() <= target / 1000 and best.gap <= target:
        return best
    best = start = pricing(point)
    much_data = any(is_large(block) for part in point.problem.parts for block in part.matrix.blocks)
    expired, large = EXPIRED.get(), much_data or len(point.x) > _QUICK
    budget, moving = target - min(point.gap, 0.0), np.zeros(len(point.x), dtype=bool)

    def rank(bound: Bound) -> tuple[bool, float]:
        """One that rests on the reach is no bound, and its gap can fall without end."""
        return (
            (False, bound.gap)
            if bound.unbounded <= budget
            else (True, np.nan_to_num(bound.unbounded, nan=np.inf))
        )

    def settled() -> bool:
        """Whether it passes, or is so far from that, and so nearly all gaps, that no repair will help."""
        hopeless = best.gap > target + 100 * budget and best.prices.sum() <= best.gap / 100
        return best.unbounded <= budget and (best.gap <= target or hopeless)

    slightly = 1 - target / pricing.size / 8
    if not settled() and not much_data:
        best = min(best, pricing(_shrunk(point, slightly)), key=rank)
    for round_ in _ROUNDS:
        if settled() or not np.isfinite(point.z).all() or (expired() and (round_.effort or large)):
            break
        moving, nearest = (moving | _fragile(start, pricing, budget)) & movable(point.problem), None
        record, idle = np.inf, 0
        for count, moved in enumerate(_descent(start.point.gathered(), moving, pricing, budget, round_)):
            found = pricing(moved)
            best, left = min(best, found, key=rank), found.prices[moving].sum()
            nearest = min(nearest or found, found, key=lambda bound: bound.prices[moving].sum())
            record, idle = (left, 0) if left < record / 2 else (record, idle + 1)
            if settled() or left <= min(budget, found.prices.sum()) / 100:
                break
            if idle == _PATIENCE or (count >= _TRIALS and expired()):
                break
        if nearest is not None and not settled():
            moving |= _spoilt(nearest, moving, pricing, budget)
            start = min(best, nearest, key=lambda bound: bound.prices[moving].sum())
    if best.unbounded > budget:
        shrunk = (pricing(_shrunk(point.gathered(), share)) for share in (slightly, *_SHARES))
        best = min([best, *shrunk], key=rank)
    return best


def _shrunk(point: Lagrangian, share: float) -> Lagrangian:
    """With smaller slopes, which a norm penalty can then take up (Fercoq, Gramfort and Salmon, 2015)."""

    def change(part: Part, _: Floats) -> Part:
        free = part.has_conjugate and not part.term.concave
        return part.with_slopes(part.term.loss.project(share * part.slopes)) if free else part

    return point.changed(change)


def _fragile(bound: Bound, pricing: Pricing, budget: float) -> Mask:
    """The fewest variables whose gradients must be kept at zero, for the others to stay within the budget."""
    point, dear = bound.point, _dearest(bound.prices, budget / 2)
    share = np.abs(point.z[dear]) @ pricing.sizes[dear] / (point.terms[dear] @ pricing.sizes[dear])
    return _dearest(pricing.fragility(point, np.fmin(_SPREAD * share, 1.0) * point.terms), budget / 4)


def _spoilt(bound: Bound, moving: Mask, pricing: Pricing, budget: float) -> Mask:
    """The variables that a round has made dear, and all that it could next, as along a chain."""
    dear = _dearest(bound.prices, budget / 4) & ~moving
    spilt = (np.abs(bound.point.z) * pricing.sizes)[dear].max(initial=0)
    return dear | _dearest(pricing.fragility(bound.point, spilt / pricing.sizes), budget / 4)


def _dearest(prices: Floats, allowed: float) -> Mask:
    cheap = np.sort(prices[(prices > 0) & (prices <= allowed)])
    beyond = cheap[np.cumsum(cheap) > allowed]
    return np.asarray(~(prices < (beyond[0] if len(beyond) else np.nextafter(allowed, np.inf))))


@dataclass(frozen=True, eq=False)
class _Iterate:
    """A dual point. The ``moving`` variables' ``bounds`` and ``ridge`` take up some gradient too."""

    point: Lagrangian
    moving: Mask
    bounds: Part
    ridge: Floats

    @property
    def gradient(self) -> Floats:
        return np.asarray(self.point.z[self.moving] + self.bounds.weighted + self.ridge)

    def moved(self, step: Floats) -> _Iterate:
        full = np.zeros(len(self.moving))
        full[self.moving] = step
        full = self.point.along(full)
        point = self.point.changed(lambda part, _: part.moved(moved_by(part.term.matrix, full)), full)
        ridge = self.ridge + self.point.curvature[self.moving] * step
        return _Iterate(point, self.moving, self.bounds.moved(step), ridge)


def _descent(
    point: Lagrangian, moving: Mask, pricing: Pricing, budget: float, round_: _Round
) -> Iterator[Lagrangian]:
    """The dual points on the way of one round."""
    if not len(columns := np.flatnonzero(moving)):
        return
    lengths, size = pricing.sizes * moving, pricing.size
    for node in point.problem.nodes:
        lengths[node.columns] = pricing.sizes[node.columns]
    loose = [part.loosened(row_sums(part.term.matrix, lengths), size, round_.leaving) for part in point.parts]
    point = point.with_parts([part for part, _ in loose])
    bounds, stiffness = _bounds(point, moving, pricing).loosened(lengths[moving], size, round_.leaving)
    quadratic, parts = point.problem.quadratic[columns][:, columns], list[tuple[Matrix | Part, Floats]]()
    for part, weights in loose:
        term = part.term
        wide = term.width > _NARROW and part.smooth and moving[term.matrix.columns].any()
        if wide and not (round_.effort or point.problem.nodes) and len(columns) ** 2 * term.width <= _DENSE:
            quadratic = quadratic + replace(term, matrix=term.matrix.take_columns(columns)).hessian(
                part.inside
            )
        else:
            parts.append((part if 1 < term.width <= _NARROW and weights.any() else term.matrix, weights))
    rows = weighted_rows(parts, moving, point.nodes, 16**round_.effort)
    allowed = (np.abs(point.rounding) + budget / len(columns) / pricing.reaches)[moving]
    solve = factorised(rows, quadratic, stiffness, round_.damping, allowed, patient=round_.effort > 1)
    nothing = np.zeros(len(columns))
    yield from _conjugate_gradients(_Iterate(point, moving, bounds, nothing).moved(nothing), solve)


def _conjugate_gradients(here: _Iterate, solve: Solve) -> Iterator[Lagrangian]:
    """Polak and Ribière's, which serve a gradient that is only piecewise linear."""
    yield here.point
    scaled = solve(here.gradient)
    direction = -scaled
    while (norm := float(here.gradient @ scaled)) > 0:
        before, here = here, (yield from _line_search(here, direction))
        scaled = solve(here.gradient)
        direction = max(float(scaled @ (here.gradient - before.gradient)) / norm, 0.0) * direction - scaled
        direction = direction if direction @ here.gradient < 0 else -scaled


def _line_search(here: _Iterate, direction: Floats) -> Generator[Lagrangian, None, _Iterate]:
    """The secant method on the slope along the direction, which rises. It keeps a bracket once it has one."""
    first = float(direction @ here.gradient)
    falling, rising, length = [(0.0, first)], list[tuple[float, float]](), 1.0
    for _ in range(_TRIALS):
        trial = here.moved(length * direction)
        yield trial.point
        if abs(slope := float(direction @ trial.gradient)) <= -first / 100:
            break
        (falling if slope < 0 else rising).append((length, slope))
        (a, at_a), (b, at_b) = (falling[-1], rising[-1]) if rising else falling[-2:]
        share = at_a / (at_a - at_b) if at_b > at_a else np.inf if at_b < 0 else 1e-2  # NaN: out of a domain
        length = a + (b - a) * min(share, 1e3)
    return trial


def _bounds(point: Lagrangian, moving: Mask, pricing: Pricing) -> Part:
    """The variables' bounds as rows. One that is near holds its variable's gradient."""
    z, below, above = point.z[moving], pricing.below[moving], pricing.above[moving]
    identity = Matrix((len(z), len(z)), (DiagonalBlock(np.arange(len(z))),))
    term = Term(Interval(-below, above), identity, spread(0.0, len(z)), spread(1.0, len(z)))
    near = np.where(z > 0, below, above) <= pricing.sizes[moving] / 1000
    return Part.at(term, np.zeros(len(z)), np.where(near, -z, 0.0))
