"""Mend a dual point, so that no gradient is left on a variable that could go far (compare Jansson, 2004).

Each slope is made a rising function of its argument, and a step ``d`` of those variables is sought at which
their gradient vanishes. That is the minimum of a convex function of ``d``, whose Hessian is about
``Q + Σ M⊤WM``. Conjugate gradients, preconditioned by that matrix, mostly reach it in one step.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ..problem import DiagonalBlock, Floats, Mask, Matrix, Term, spread
from .bound import Bound, Pricing
from .lagrangian import Lagrangian, moved_by
from .least_squares import factorised, weighted_rows
from .parts import Interval, Part
from .units import is_large, movable

# For each round: the damping, and whether slopes that lie at an end of their range may leave it. Where the
# solutions are unbounded they must not, and what rounding leaves along such a ray must not be chased.
_ROUNDS = ((1e-11, False), (1e-11, False), (1e-11, True), (1e-17, False), (0.0, True), (0.0, True))
_STEPS, _PATIENCE = 300, 12  # in a round; and those that need not halve the gradient
_TRIALS = 4  # in a line search
_SPREAD = 100  # times the share of their terms that is to be mended: what a repair may do to other variables
_SHARES = (0.9, 0.5, 0.1, 0.0)  # of the slopes, to try where no repair is found


def best_bound(point: Lagrangian, pricing: Pricing, budget: float, patient: bool = True) -> Bound:
    """The first bound whose gap is within ``budget``, or else the best that is found.

    Unless ``patient``, no factorisation is started whose cost cannot be foreseen.
    """
    best = pricing(point)
    target, budget = budget, budget - min(point.gap, 0.0)

    def settled() -> bool:
        return best.gap <= target or best.prices.sum() <= best.point.gap / 100

    moving, start = np.zeros(len(point.x), dtype=bool), best
    for count, (damping, leaving) in enumerate(_ROUNDS if np.isfinite(point.z).all() else ()):
        if settled():
            break
        moving |= _fragile(start, pricing, budget)
        nearest, effort = None, min(count, 2) if patient else 0
        for moved in _descent(start.point.gathered(), moving, pricing, budget, damping, leaving, effort):
            found = pricing(moved)
            best = min(best, found, key=lambda bound: bound.gap)
            nearest = min(nearest or found, found, key=lambda bound: bound.prices[moving].sum())
            if settled() or found.prices[moving].sum() <= min(budget, found.prices.sum()) / 100:
                break
        if nearest is not None and not settled():
            moving |= _dearest(nearest.prices, budget / 4) & movable(point.problem)
            start = min(best, nearest, key=lambda bound: bound.prices[moving].sum())
    if best.unbounded > budget and not best.point.remote:
        shrunk = (pricing(_shrunk(best.point, share)) for share in _SHARES)
        best = min([best, *shrunk], key=lambda bound: (bound.unbounded > budget, bound.gap))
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
    fragile = _dearest(pricing.fragility(point, np.fmin(_SPREAD * share, 1.0) * point.terms), budget / 4)
    return fragile & movable(point.problem)


def _dearest(prices: Floats, allowed: float) -> Mask:
    cheap = np.sort(prices[(prices > 0) & (prices <= allowed)])
    beyond = cheap[np.cumsum(cheap) > allowed]
    return ~(prices < (beyond[0] if len(beyond) else np.nextafter(allowed, np.inf)))


def _descent(
    point: Lagrangian,
    moving: Mask,
    pricing: Pricing,
    budget: float,
    damping: float,
    leaving: bool,
    effort: int,
) -> Iterator[Lagrangian]:
    """The dual points on the way of nonlinear conjugate gradients."""
    if not len(columns := np.flatnonzero(moving)):
        return
    lengths = pricing.sizes * moving
    for node in point.problem.nodes:
        lengths[node.columns] = pricing.sizes[node.columns]
    loose = [
        part.loosened(_row_lengths(part.term.matrix, lengths), pricing.size, leaving) for part in point.parts
    ]
    point = point.with_parts([part for part, _ in loose])
    bounds, stiffness = _bounds(point, columns, pricing).loosened(lengths[columns], pricing.size, leaving)
    rows = weighted_rows([(p.term.matrix, weights) for p, weights in loose], moving, point.nodes, 16**effort)
    allowed = (point.rounding + budget / len(columns) / pricing.reaches)[columns]
    quadratic = point.problem.quadratic[columns][:, columns]
    solve = factorised(rows, quadratic, stiffness, damping, allowed, patient=effort > 0)

    def moved(state: _State, step: Floats) -> _State:
        full = np.zeros(len(moving))
        full[columns] = step
        full = state[0].along(full)
        dual = state[0].changed(lambda part, _: part.moved(moved_by(part.term.matrix, full)), full)
        held, own = state[1].moved(step), state[2] + point.curvature[columns] * step
        return dual, held, own, dual.z[columns] + held.weighted + own

    nothing = np.zeros(len(columns))
    yield from _conjugate_gradients(moved((point, bounds, nothing, nothing), nothing), moved, solve)


_State = tuple[Lagrangian, Part, Floats, Floats]  # with the bounds, the ridge's gradient and the whole one


def _conjugate_gradients(
    state: _State, moved: Callable[[_State, Floats], _State], solve: Callable[[Floats], Floats]
) -> Iterator[Lagrangian]:
    gradient = state[-1]
    scaled = solve(gradient)
    direction, least, idle = -scaled, np.inf, 0
    for _ in range(_STEPS):
        if not (norm := gradient @ scaled) > 0 or idle == _PATIENCE:
            return
        least, idle = (norm, 0) if norm < least / 4 else (least, idle + 1)
        # Regula falsi on the slope along the direction, which rises.
        low, high, length = (0.0, float(direction @ gradient)), None, 1.0
        for _ in range(_TRIALS):
            trial = moved(state, length * direction)
            yield trial[0]
            if abs(slope := float(direction @ trial[-1])) <= -1e-2 * (direction @ gradient):
                break
            known, low, high = low, *(((length, slope), high) if slope < 0 else (low, (length, slope)))
            (a, at_a), (b, at_b) = (known, low) if high is None else (low, high)
            length = a + (b - a) * (
                min(at_a / (at_a - at_b), 1e3) if at_b > at_a else 1e3 if at_b < 0 else 1e-2
            )
        state, change, gradient = trial, trial[-1] - gradient, trial[-1]
        scaled = solve(gradient)
        direction = max(scaled @ change / norm, 0.0) * direction - scaled
        direction = direction if direction @ gradient < 0 else -scaled


def _row_lengths(matrix: Matrix, lengths: Floats) -> Floats:
    """``|A|·lengths``; for large arrays, which seldom move, without a pass where they do not."""
    moving = tuple(block for block in matrix.blocks if not is_large(block) or lengths[block.columns].any())
    return sum((b.matvec(lengths[b.columns], np.abs) for b in moving), np.zeros(matrix.shape[0]))


def _bounds(point: Lagrangian, columns: np.ndarray, pricing: Pricing) -> Part:
    """The variables' bounds as rows. One that is near holds its variable's gradient."""
    z, below, above, size = point.z[columns], pricing.below[columns], pricing.above[columns], len(columns)
    identity = Matrix((size, size), (DiagonalBlock(np.arange(size)),))
    term = Term(Interval(-below, above), identity, spread(0.0, size), spread(1.0, size))
    near = np.where(z > 0, below, above) <= 1e-3 * pricing.sizes[columns]
    return Part.at(term, np.zeros(size), np.where(near, -z, 0.0))
