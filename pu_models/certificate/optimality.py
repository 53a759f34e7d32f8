"""The test that every optimum must pass. No other code computes residuals, and backends stop on it.

Each row and each variable is judged against its own terms, as in a componentwise backward error (Oettli and
Prager, 1964), after what rounding explains is taken off. So no choice of units or origin, and no large term
elsewhere in the model, can hide an error.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from ..problem import Floats, Problem, Term
from .curvature import may_bend_down, way_down
from .lagrangian import Lagrangian, Slopes, in_units
from .units import EPSILON, Units

_IDLE = 1e-3  # of the force that a variable could carry, which stands in where its own terms vanish
_NEGLIGIBLE = 0.1  # of the force that its neighbours could put on a slack; the tolerance applies on top of it
_INACTIVE = 1e-4  # of a row's unit: the slack beyond which its multiplier may be an interior point's zero
_CANCELLING = 1e3  # times the objective's forces: the most that those of the rows count for in the gap


@dataclass(frozen=True)
class Certificate:
    """How far a point and its multipliers are from the optimality conditions, in relative terms.

    Attributes
    ----------
    ok : bool
        Whether all three residuals are within the tolerance, and a non-convex model does not bend down.
    primal : float
        The largest violation of a row or bound, in that row's or variable's unit.
    dual : float
        The largest part of a variable's gradient that no nearby row, bound or kink explains, over its terms.
    gap : float
        An estimate of how much lower the objective could be, over the size of the objective.
    worst : str
        The row or variable that adds most to the largest residual.
    """

    ok: bool
    primal: float
    dual: float
    gap: float
    worst: str


def rejected(worst: str = "") -> Certificate:
    """The certificate of an answer that cannot be evaluated."""
    return Certificate(False, np.inf, np.inf, np.inf, worst)


@dataclass(frozen=True, eq=False)
class Verdict:
    """A certificate, with the point, the objective and the multipliers that it was computed from.

    ``lower`` is a point with a lower Lagrangian, if all that is wrong with ``x`` is that it is a saddle.
    """

    certificate: Certificate
    objective: float
    x: Floats
    y: Floats
    z: Floats
    node_weights: dict[Term, Floats] = field(default_factory=dict)
    lower: Floats | None = None

    @property
    def residual(self) -> float:
        """The least tolerance at which the first-order conditions would pass."""
        return max(self.certificate.primal, self.certificate.dual, self.certificate.gap)


# A backend stops on a verdict, and the core then asks for the same one.
_LAST: WeakKeyDictionary[Problem, tuple[float, list[Floats | None], Verdict]] = WeakKeyDictionary()


def judge(
    problem: Problem, x: Floats, y: Floats, tol: float, slopes: Slopes = (), *, thorough: bool = True
) -> Verdict:
    """Certify ``x`` with the multipliers ``y``. An atom without ``slopes`` gives its derivative at ``x``.

    Unless ``thorough``, large arrays are read only for their products, and a right answer may then fail.
    """
    asked = [x, y, *(slopes if any(own is not None for own in slopes) else ())]
    if (last := _LAST.get(problem)) is not None and len(last[1]) == len(asked):
        if last[0] <= tol and (last[0] == tol or last[2].certificate.ok) and all(map(_same, asked, last[1])):
            return last[2]
    kept = [None if values is None else values.copy() for values in asked]
    with np.errstate(all="ignore"):  # An overflow ends as a residual that is not finite, and fails.
        verdict = _judge(problem, problem.with_node_values(np.array(x)), y, tol, slopes, thorough)
    if thorough or verdict.certificate.ok:
        _LAST[problem] = tol, kept, verdict
    return verdict


def _same(left: Floats | None, right: Floats | None) -> bool:
    return left is right if left is None or right is None else np.array_equal(left, right)


def _judge(problem: Problem, x: Floats, y: Floats, tol: float, slopes: Slopes, thorough: bool) -> Verdict:
    for values, name in ((x, problem.variable_name), (y, problem.row_name)):
        if not np.isfinite(values).all():
            worst = name(int(np.argmin(np.isfinite(values))))
            return Verdict(rejected(worst), np.nan, x, y, np.full(len(x), np.nan))
    if not (problem.linear.any() or problem.quadratic.nnz or problem.terms or problem.function):
        y = np.zeros(len(y))  # Without an objective, these are the best multipliers.
    for quick in (True, False):
        point = Lagrangian(problem, x, y, slopes, Units(problem, x, quick=quick))
        if (certificate := _certificate(point, tol)).ok or (point.units.spared and not thorough):
            break
    if not (certificate.ok or point.units.quick) and max(certificate.primal, certificate.gap) <= tol:
        # Where a variable has no other terms, even the least multiplier of an inactive row is all of them.
        other = Lagrangian(problem, x, np.where(point.distances > _INACTIVE, 0.0, y), slopes, point.units)
        if (second := _certificate(other, tol)).ok:
            point, certificate = other, second
    lower = way_down(point, tol) if certificate.ok and may_bend_down(problem) else None
    if lower is not None:
        worst = problem.variable_name(int(np.argmax(np.abs(lower - x))))
        certificate = Certificate(False, certificate.primal, certificate.dual, certificate.gap, worst)
    return Verdict(certificate, point.objective, x, point.y, point.z, point.node_weights, lower)


def _certificate(point: Lagrangian, tol: float) -> Certificate:
    problem, x, lengths = point.problem, point.x, point.units.lengths
    last_digits = 2 * EPSILON * point.units.magnitudes
    outside = in_units(np.maximum(problem.lb - x, x - problem.ub) - last_digits, lengths)

    slopes = np.maximum(np.abs(point.z) - point.rounding, 0.0)
    room = np.maximum(np.abs(np.where(point.z > 0, x - problem.lb, problem.ub - x)) - last_digits, 0.0)
    size, reach = _objective_size(point), np.minimum(room, lengths + np.abs(x))
    possible = _possible_forces(point)
    forces = point.terms + _idle_forces(point, possible)
    unexplained = slopes * np.minimum(in_units(room, lengths), 1.0) + point.doubt
    unexplained[problem.lb == problem.ub] *= 0.0
    unexplained = in_units(unexplained, forces + _negligible_forces(point, possible, room))

    # Dependent rows can carry any multipliers that cancel. Those must excuse nothing, and they cost digits.
    from_rows = np.minimum(point.row_terms, point.terms)
    share = min(1.0, _CANCELLING * ((forces - from_rows) @ lengths) / (from_rows @ lengths or 1.0))
    unknown = EPSILON * point.row_terms * lengths
    gains = (slopes * reach + unknown) / (size + _IDLE * ((forces - (1 - share) * from_rows) @ reach))
    atom_gaps = [(gap / size, name) for gap, name in point.atom_gaps]

    primal = _finite(np.maximum(point.violations.max(initial=0), outside.max(initial=0)))
    dual = _finite(unexplained.max(initial=0))
    gap = _finite(point.row_gaps.sum() / size + gains.sum() + sum(gap for gap, _ in atom_gaps))
    if not np.isfinite(point.objective + point.terms.sum()):
        gap = np.inf
    if primal >= max(dual, gap):
        worst = _worst(problem, point.violations, outside, [])
    elif dual >= gap:
        worst = _worst(problem, np.zeros(0), unexplained, [])
    else:
        worst = _worst(problem, point.row_gaps / size, gains, atom_gaps)
    return Certificate(max(primal, dual, gap) <= tol, primal, dual, gap, worst)


def _possible_forces(point: Lagrangian) -> Floats:
    """The force that a variable's curvature, and its neighbours in its rows, could put on it."""
    lengths = point.units.lengths
    possible: Floats = point.response
    if not point.units.quick:
        energies = (point.terms + point.response) * lengths
        possible = possible + 1e-6 * np.max(point.row_terms * lengths, initial=0) / (1 + np.abs(point.x))
        for matrix in point.jacobians:
            prices = in_units(matrix.abs_matvec(energies * lengths), matrix.abs_matvec(lengths) ** 2)
            possible = possible + matrix.abs_rmatvec(prices)
    return possible


def _idle_forces(point: Lagrangian, possible: Floats) -> Floats:
    """What a slope is compared with where its own terms vanish, as in an exact fit or an idle subnetwork.

    Since a large neighbour would inflate it, it is at most 1, and at most any cost of its own.
    """
    costs, idle = np.abs(point.problem.linear), _IDLE * np.minimum(possible, 1.0)
    return np.asarray(
        np.where(costs == 0, idle, np.minimum(costs, np.maximum(idle, np.minimum(point.response, 1.0))))
    )


def _negligible_forces(point: Lagrangian, possible: Floats, room: Floats) -> Floats | float:
    """For a variable whose range is worth little to its neighbours, as the slack of a row of weight 1e-30.

    That range is unknown where its own cost drives it to no bound, or where it enters an atom.
    """
    if point.units.quick:
        return 0.0
    problem = point.problem
    spans = np.maximum(np.maximum(point.units.sizes, 1.0), np.where(room < np.inf, room, 0.0))
    spans[(room == np.inf) & (point.z * problem.linear > 0)] = np.inf
    for part in (
        *(term.matrix for term in problem.atoms),
        problem.function,
        *(g.function for g in problem.rows),
    ):
        if part is not None:
            spans[part.columns] = np.inf
    return _NEGLIGIBLE * np.minimum(possible, 1 / spans)


def _objective_size(point: Lagrangian) -> float:
    """A constant does not add to it. Near zero it is the change over one unit of each variable, up to 1."""
    problem, fixed = point.problem, point.problem.lb == point.problem.ub
    varying = point.objective - problem.constant - float(problem.linear[fixed] @ point.x[fixed])
    change = float((point.terms + point.response) @ point.units.lengths)
    return max(min(abs(point.objective), abs(varying)), min(1.0, change), 1e-300)


def _worst(problem: Problem, by_row: Floats, by_variable: Floats, others: list[tuple[float, str]]) -> str:
    candidates = list(others)
    for values, name in ((by_row, problem.row_name), (by_variable, problem.variable_name)):
        if len(values):
            place = int(np.argmax(values))
            candidates.append((_finite(values[place]), name(place)))
    return max(candidates, key=lambda candidate: candidate[0], default=(0, ""))[1]


def _finite(residual: float) -> float:
    return float(residual) if np.isfinite(residual) else np.inf
