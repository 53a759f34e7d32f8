"""The test that every optimum must pass: it is feasible, and within the tolerance of a bound by duality.

Backends stop on a cheaper measure, the first-order `Verdict.residual`. On a model that is not convex, where
no bound holds beyond the neighbourhood of the point, that measure will do too.
"""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from ..problem import Floats, Problem, Term, spread
from ..problem.arrays import concatenate
from .bound import REACH, Bound, Pricing
from .curvature import may_bend_down, way_down
from .feasibility import excess, gain_from_violations, violations
from .lagrangian import Lagrangian, Slopes
from .parts import InCone
from .recentring import recentred
from .repair import best_bound
from .units import EPSILON, Units

_STUBBORN = 1000  # times a violation that no small step removes, which is a sign that the rows magnify it
_ZERO = 1e-10  # of its size: an objective that may be the rounding error of a zero
_LOPSIDED = 1000  # times what most variables can change: an objective that is mostly one term, or an origin


@dataclass(frozen=True)
class Certificate:
    """How far a point is from being feasible and optimal, in relative terms.

    Attributes
    ----------
    ok : bool
        Whether the three figures are within the tolerance, and a non-convex model has no way down.
    primal : float
        The largest violation of a row or bound, in its unit; or what the objective gains from violations.
    dual : float
        The part of ``gap`` that pays for what is left of the Lagrangian's gradient. Where one term or a
        distant origin makes up the objective, it is at least a hundredth of the first-order error.
    gap : float
        The distance from the objective to a bound that no feasible point beats, over the objective's size.
        On a non-convex model, the error in the first-order conditions.
    worst : str
        The row or variable that adds most to the largest of these.
    """

    ok: bool
    primal: float
    dual: float
    gap: float
    worst: str


def rejected(worst: str = "") -> Certificate:
    """The certificate of an answer that cannot be evaluated."""
    return Certificate(False, np.inf, np.inf, np.inf, worst)


class Verdict:
    """What is known of a point and its multipliers. The costly parts are computed when they are asked for.

    Attributes
    ----------
    x, y, z, objective
        The point with the values of its nodes, the multipliers of rows and bounds, and the objective.
    primal : float
        The largest violation, in its unit.
    local_gap : float
        What the objective could gain within the variables' own sizes, to first order and over its size.
    residual : float
        The largest of those two, and of each variable's gradient over its own terms.
    """

    def __init__(self, problem: Problem, x: Floats, y: Floats, slopes: Slopes, tol: float) -> None:
        self.problem, self.tol, self.slopes = problem, tol, slopes
        self.x, self.y, self.z, self.objective = x, y, spread(np.nan, len(x)), np.nan
        self.primal = self.residual = self.local_gap = np.inf
        if not (np.isfinite(x).all() and np.isfinite(y).all()):
            return
        if not (problem.linear.any() or problem.quadratic.nnz or problem.terms or problem.function):
            y = np.zeros(len(y))  # Without an objective, these are the best multipliers.
        self.point = point = Lagrangian(problem, x, y, slopes)
        self.y, self.z, self.objective, self.units = point.y, point.z, point.objective, Units(problem, x)
        self.size = self.units.objective_size(self.objective)
        self._violations = violations(point, self.units.lengths, self.units.magnitudes)
        self.primal = _finite(max(own.max(initial=0) for own in self._violations))
        self._gradients, self._gaps = self._first_order()
        if np.isfinite(self.objective + point.terms.sum()):
            self.residual = max(self.primal, _finite(self._gradients.max(initial=0)), _finite(self._gaps))

    def _first_order(self) -> tuple[Floats, float]:
        """Each variable's gradient over its terms, and the gaps over what most variables can change."""
        problem, point, lengths = self.problem, self.point, self.units.lengths
        slopes = np.maximum(np.abs(point.z) - point.rounding, 0.0)
        room = np.abs(np.where(point.z > 0, self.x - problem.lb, problem.ub - self.x))
        changes, count = point.terms * lengths, len(lengths)
        share = min(self.size, 1.0) / max(count, _LOPSIDED)  # It stands in where the terms vanish.
        gaps = abs(point.gap) + slopes @ np.where(room < lengths, room, 0.0)
        gaps -= 16 * EPSILON * point.terms @ self.units.magnitudes
        typical = count * np.partition(changes, count // 4)[count // 4] if self.size > 1 else 0.0
        self._lopsided = self.size > _LOPSIDED * max(typical, 1.0)
        reach = np.minimum(room, lengths + np.abs(self.x))
        gains = slopes @ reach / (self.size + point.terms @ reach / _LOPSIDED)
        self.local_gap = _finite(max(gaps, 0.0) / self.size + gains)
        gaps = max(gaps / min(self.size, max(typical, 1.0)), self.local_gap)
        return slopes * np.minimum(room, lengths) / (changes + share), gaps

    @cached_property
    def ok(self) -> bool:
        """Whether the certificate passes. No repair is tried on a point that no repair could save."""
        if not (self.primal <= self.tol and self.residual < np.inf):
            return False
        noise = float(self.point.rounding @ np.abs(self.x))
        hopeless = self.point.gap - noise > 1e3 * self.tol * self.size and self.residual > self.tol
        return not hopeless and self.certificate.ok

    @cached_property
    @np.errstate(all="ignore")
    def bound(self) -> Bound:
        """The best that the multipliers give, or can be mended to give."""
        point, budget = self.point, self.tol * self.size
        rounded = point.rounding @ np.abs(self.x) > min(self.tol, 1e-6) * self.size / 25
        if rounded and "nonlinear" not in self.problem.needs:
            problem, origin = recentred(self.problem, self.x)
            point = Lagrangian(problem, problem.with_node_values(self.x - origin), self.y, self.slopes)
            point.rounding += 4 * EPSILON * np.abs(self.problem.linear)
        reach = REACH * max(self.tol * REACH, 1.0)
        return best_bound(point, Pricing(point, self.units, self.size, reach), budget)

    @property
    def objective_bound(self) -> float:
        """A value that no feasible point of a convex problem is below; ``−inf`` if none is known."""
        if self.residual == np.inf or not self.bound.unbounded <= self.tol * self.size:
            return -np.inf
        rounded = (
            2 * EPSILON * float(np.abs(self.problem.linear) @ np.abs(self.x))
        )  # as the costs were summed
        return self.bound.point.objective - max(self.bound.gap, 0.0) - rounded

    @cached_property
    @np.errstate(all="ignore")
    def certificate(self) -> Certificate:
        """The figures that a user sees."""
        problem, primal = self.problem, self.primal
        if self.residual == np.inf:
            return rejected(self._worst(1.0 * ~np.isfinite(self.y), 1.0 * ~np.isfinite(self.x), []))
        prices = self._gradients
        dual = prices.max(initial=0)
        gap = max(dual, self._gaps)
        if problem.convex or (gap > self.tol and not may_bend_down(problem)):
            prices, gap = self.bound.prices / self.size, self.bound.gap / self.size
            primal, dual = max(primal, -gap), max(prices.sum(), self._lopsided * self.residual / 100)
            gap = max(gap, 0.0) if self.objective_bound > -np.inf else np.inf
            if 0 < self.primal <= self.tol and gap <= self.tol:
                gain = gain_from_violations(self.point, self.units, self.primal)
                if gain is None:  # The multipliers tell it to first order.
                    priced = -sum(part.gap for part in self.point.constraints)
                    gain = max(priced, self._stubborn * self.size)
                primal = max(primal, gain / self.size)
        if (ok := bool(max(primal, dual, gap) <= self.tol)) and self.lower is not None:
            ok, prices = False, np.abs(self.lower - self.x)
        if primal > max(dual, gap):
            worst = self._worst(*self._violations, [])
        else:
            rows = [np.repeat(part.gaps(part.slopes), part.term.width) for part in self.point.constraints]
            atoms = [(p.gap / self.size, p.term.name) for p in self.point.parts if not p.is_constraint]
            worst = self._worst(concatenate(rows) / self.size, prices, atoms)
        return Certificate(ok, _finite(primal), _finite(dual), _finite(gap), worst)

    @property
    def _stubborn(self) -> float:
        """The price of violations that no step removes, over the objective's size.

        A linear step leaves any cone by its curvature. There it is twice what the multiplier asks.
        """
        flat, curved = self._violations[1].max(initial=0), 0.0
        for part, own in zip(
            self.point.constraints, self.problem.split_rows(self._violations[0]), strict=True
        ):
            if isinstance(part.term.loss, InCone):
                curved += 2 * abs(float(part.weighted @ excess(part)))
            else:
                flat = max(flat, own.max(initial=0))
        return float(_STUBBORN * flat + curved / self.size)

    @property
    def sharp(self) -> bool:
        """Whether it passes, and not merely as being near zero where the bound shows that it is not zero."""
        value = self.objective
        if not (self.ok and self.problem.convex and _ZERO * self.size < abs(value) < self.size / 100):
            return self.ok
        return self.objective_bound * value <= 0 or value - self.objective_bound <= 100 * self.tol * abs(
            value
        )

    @property
    def checked(self) -> Lagrangian | Verdict:
        """The objective and multipliers that a passing bound rests on; otherwise those that were given."""
        return self.bound.point if self.problem.convex and self.certificate.ok else self

    @cached_property
    @np.errstate(all="ignore")
    def lower(self) -> Floats | None:
        """A better point nearby, if all that is wrong with ``x`` is that it is a saddle."""
        if self.problem.convex or not self.local_gap <= max(self.tol, 1e-3):
            return None
        return way_down(self.point, self.tol)

    @property
    def node_weights(self) -> dict[Term, Floats]:
        """The weights that each node has in the Lagrangian."""
        parts = self.point.nodes if self.residual < np.inf else self.problem.nodes
        weights = (part.weights if isinstance(part, Term) else part.term.weights for part in parts)
        return dict(zip(self.problem.nodes, weights, strict=True))

    def _worst(self, by_row: Floats, by_variable: Floats, candidates: list[tuple[float, str]]) -> str:
        for values, name in ((by_row, self.problem.row_name), (by_variable, self.problem.variable_name)):
            if len(values):
                place = int(np.argmax(values))
                candidates.append((_finite(values[place]), name(place)))
        return max(candidates, key=lambda candidate: candidate[0], default=(0, ""))[1]


# A backend stops on a verdict, and the core then asks for the same one.
_LAST: WeakKeyDictionary[Problem, tuple[list[Floats | None], Verdict]] = WeakKeyDictionary()


def judge(problem: Problem, x: Floats, y: Floats, tol: float, slopes: Slopes = ()) -> Verdict:
    """Judge ``x`` with the multipliers ``y``. An atom without ``slopes`` gives its derivative at ``x``."""
    asked = [x, y, *(slopes if any(own is not None for own in slopes) else ())]
    known, last = _LAST.get(problem, ([], None))
    if last is not None and len(known) == len(asked) and all(map(_same, asked, known)):
        return last if last.tol == tol else _remembered(problem, known, _at_tolerance(last, tol))
    kept = [None if values is None else values.copy() for values in asked]
    twin = copy(problem) if last is None else last.problem  # The verdict must not keep its key alive.
    with np.errstate(all="ignore"):  # An overflow ends as a residual that is not finite, and fails.
        verdict = Verdict(twin, twin.with_node_values(np.array(x)), np.array(y), kept[2:], tol)
    return _remembered(problem, kept, verdict)


def _remembered(problem: Problem, asked: list[Floats | None], verdict: Verdict) -> Verdict:
    _LAST[problem] = asked, verdict
    return verdict


def _at_tolerance(verdict: Verdict, tol: float) -> Verdict:
    twin = copy(verdict)
    for name in ("ok", "bound", "certificate", "lower"):
        vars(twin).pop(name, None)
    twin.tol = tol
    return twin


def _same(left: Floats | None, right: Floats | None) -> bool:
    return left is right if left is None or right is None else np.array_equal(left, right)


def _finite(residual: float) -> float:
    return float(residual) if np.isfinite(residual) else np.inf
