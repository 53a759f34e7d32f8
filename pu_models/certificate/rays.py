"""The proofs that a problem has no optimum: a dual ray if it is infeasible, a primal one if unbounded.

Each must hold to rounding on the problem as it is stated. A solver's ray is mended until it does, or dropped.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from ..problem import Floats, Matrix, Node, PiecewiseQuadratic, Problem, Rows, Term, spread
from ..problem.arrays import concatenate
from ..problem.atoms import SumLargest
from ..problem.statement import PARTIAL_RESULT
from .bound import Pricing
from .feasibility import projected, through_nodes, violations
from .lagrangian import Lagrangian, Slopes
from .optimality import judge
from .repair import best_bound
from .units import EPSILON, Units

_ANYWHERE = 1e100  # the reach of a variable in a proof that no point at all is feasible
_DESCENT = 1e-10  # of its terms: a slope along a ray that the rounding in its rows cannot explain
_PROJECTIONS = 4


@dataclass(frozen=True, eq=False)
class Proof:
    """``conflict`` has the weights of the rows and bounds that contradict; or ``ray`` is a way down."""

    conflict: dict[str, float]
    ray: Floats | None = None


def crossed_sides(problem: Problem) -> Proof | None:
    """The proof for a variable or a row whose own two sides leave no room."""
    if (crossed := problem.lb > problem.ub).any():
        name = problem.variable_name(int(np.argmax(crossed)))
        return Proof({f"{name}.lb": 1.0, f"{name}.ub": -1.0})
    if (crossed := problem.lower > problem.upper).any():
        return Proof({problem.row_name(int(np.argmax(crossed))): 1.0})
    return None


def constraints_only(problem: Problem) -> Problem:
    """The problem without its objective, and with only the nodes that rows use. Nonlinear rows are off."""
    used, nodes = np.zeros(problem.n_variables, dtype=bool), []
    rows = tuple(group if group.function is None else _switched_off(group) for group in problem.rows)
    for group in rows:
        used[group.matrix.columns] = True
    for node in reversed(problem.nodes):
        if used[node.columns].any():
            used[node.matrix.columns] = True
            nodes.append(node)
    nothing = sp.csr_array(problem.quadratic.shape)
    free = replace(problem, constant=0.0, linear=np.zeros(len(used)), quadratic=nothing, function=None)
    return replace(free, terms=(), rows=rows, nodes=tuple(reversed(nodes)))


@np.errstate(all="ignore")
def infeasibility(constraints: Problem, x: Floats, y: Floats, slopes: Slopes = ()) -> Proof | None:
    """Farkas's lemma: the multipliers ``y`` bound an objective of zero from below by a positive number.

    ``constraints`` is from `constraints_only`. ``x`` is only the origin that the bound is written about.
    """
    x = constraints.with_node_values(np.clip(_without_noise(x), constraints.lb, constraints.ub))
    slopes = [None if own is None else _without_noise(own) for own in slopes]
    cones = concatenate([np.full(len(group), group.cone is not None) for group in constraints.rows])
    unused = np.where((y == 0) & (cones == 0), np.inf, 0.0)  # A repair must not draw them into the conflict.
    few = constraints.with_sides(constraints.lower - unused, constraints.upper + unused)
    point, units = Lagrangian(few, x, y, slopes), Units(few, x)
    if not (margin := -point.gap) > 0:
        return None
    bound = best_bound(point, Pricing(point, units, margin, _ANYWHERE), -margin / 100)
    if not -bound.gap > 4 * point.rounding @ through_nodes(point, np.maximum(np.abs(x), 1.0)):
        return None
    y, z = bound.point.y, np.where(np.abs(bound.point.z) > 1e3 * point.rounding, bound.point.z, 0.0)
    names = ((constraints.row_name(int(row)), y[row]) for row in np.flatnonzero(y))
    conflict = {name: weight for name, weight in names if not name.startswith(PARTIAL_RESULT)}
    largest = max(map(abs, conflict.values()), default=1.0)
    for column in np.flatnonzero(np.isfinite(np.where(z > 0, few.lb, few.ub)) & (z != 0)).tolist():
        side = "lb" if z[column] > 0 else "ub"
        conflict[f"{constraints.variable_name(column)}.{side}"] = z[column]
    return Proof({name: float(weight / largest) for name, weight in conflict.items()})


def _without_noise(values: Floats) -> Floats:
    """A gradient that is all noise is never small beside its own terms, and zero is."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    return np.where(np.abs(values) < EPSILON * largest, 0.0, values)


def recession(problem: Problem) -> Problem:
    """The problem as seen from far away: its points are rays, and its objective is the slope along them.

    A ray leaves alone the variables of nonlinear expressions, and all in which the objective keeps bending.
    """
    lb, ub, quadratic = _cone(problem.lb), _cone(problem.ub), problem.quadratic
    entries = np.diff(quadratic.indptr)
    alone = (entries == 1) & (quadratic.diagonal() != 0)
    lb[alone] = ub[alone] = 0.0
    for function in (problem.function, *(group.function for group in problem.rows)):
        if function is not None:
            lb[function.columns] = ub[function.columns] = 0.0
    rows = [replace(g, lower=_cone(g.lower), upper=_cone(g.upper), function=None) for g in problem.rows]
    if len(coupled := np.flatnonzero((entries > 0) & ~alone)):
        rows.append(Rows("objective", Matrix.from_sparse(quadratic[coupled]), *np.zeros((2, len(coupled)))))
    atoms = [_horizon(term, rows) for term in problem.atoms]
    terms = tuple(term for term in atoms if not isinstance(term, Node))
    nodes = tuple(term for term in atoms if isinstance(term, Node))
    flat = replace(problem, constant=0.0, quadratic=sp.csr_array(quadratic.shape), function=None)
    return replace(flat, terms=terms, rows=(), nodes=nodes, lb=lb, ub=ub).with_rows(rows)


@np.errstate(all="ignore")
def unboundedness(problem: Problem, x: Floats, ray: Floats, tol: float) -> Proof | None:
    """``x`` is feasible, so is all of the ray from it, and the objective falls along it at a steady rate."""
    far = recession(problem)
    ray = far.with_node_values(np.clip(ray, far.lb, far.ub))
    for _ in range(_PROJECTIONS):
        point = Lagrangian(far, ray, np.zeros(far.n_rows), ())
        sizes = through_nodes(point, np.abs(ray))
        terms = np.abs(far.linear) @ sizes + point.terms @ sizes
        if not point.objective < -_DESCENT * terms:
            return None
        if not violations(point, np.abs(ray), np.abs(ray))[0].any():
            start = judge(problem, x, np.zeros(problem.n_rows), tol)
            feasible = start.primal <= tol and np.isfinite(start.objective)
            return Proof({}, ray / np.abs(ray).max()) if feasible else None
        ray = projected(far, ray, ray != 0, np.abs(ray))
    return None


def _horizon(term: Term, rows: list[Rows]) -> Term:
    """The atom far out. Where it grows faster than any line, a row that forbids that way joins ``rows``."""
    size, atom = term.matrix.shape[0], term.loss
    if atom.entrywise:
        low, high = atom.slope_range
        left, right = np.isfinite(low), np.isfinite(high)
        low = np.where(left, low, np.where(right, high, 0.0))
        high = np.where(right, high, low)
        left, right = (left & (low <= high), right & (low <= high))  # a wave has no line to approach
        atom = PiecewiseQuadratic(np.minimum(low, high), high)
    else:
        left = right = np.array(atom.horizon is not None)
        atom = atom.horizon or SumLargest()
    if not np.all(left & right):
        unused = np.repeat(term.weights == 0, term.width)
        lower, upper = np.where(left | unused, -np.inf, 0.0), np.where(right | unused, np.inf, 0.0)
        rows.append(Rows(term.name, term.matrix, lower, upper))
    return replace(term, loss=atom, offset=spread(0.0, size))


def _cone(sides: Floats) -> Floats:
    return np.where(np.isfinite(sides), 0.0, sides)


def _switched_off(group: Rows) -> Rows:
    free = spread(np.inf, len(group))
    return Rows(group.name, Matrix(group.matrix.shape, ()), -free, free)
