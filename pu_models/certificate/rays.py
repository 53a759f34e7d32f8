"""The proofs that a problem has no optimum: a dual ray if it is infeasible, a primal one if unbounded."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from ..problem import Floats, Matrix, Node, PiecewiseQuadratic, Problem, Rows, Term, spread
from ..problem.atoms import SumLargest
from .lagrangian import Lagrangian, Slopes
from .optimality import judge
from .units import EPSILON, Units

_LINEAR = 1e-11  # of its terms: what may be left of a sum that a ray must cancel. A vertex leaves 1e-15.
_CURVED = 1e-7  # the same where atoms take part, whose slopes only an interior-point method gives
_DESCENT = 1e-9  # of its terms: a slope along a ray that those allowances cannot explain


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


def infeasibility(constraints: Problem, x: Floats, y: Floats, slopes: Slopes = ()) -> Proof | None:
    """Farkas's lemma: the rows, added up with the weights ``y``, cannot hold anywhere within the bounds.

    ``constraints`` is from `constraints_only`. ``x`` is only the origin that the sum is written about.
    """
    x = constraints.with_node_values(x)
    point = Lagrangian(constraints, x, y, slopes, Units(constraints, x, quick=False))
    y, used = point.y, np.flatnonzero(point.y)
    cancelled = np.abs(point.z) <= (_CURVED if constraints.nodes else _LINEAR) * point.terms
    held = np.flatnonzero(~cancelled)
    z, bounds = point.z[held], np.where(point.z > 0, constraints.lb, constraints.ub)[held]
    bodies = np.concatenate([[], *(group.values(x) for group in constraints.rows)])[used]
    sides = np.where(y > 0, constraints.lower, constraints.upper)[used]
    margin = y[used] @ (sides - bodies) + z @ (bounds - x[held]) - sum(gap for gap, _ in point.atom_gaps)
    rounding = 16 * EPSILON * (point.terms @ np.abs(x) + np.abs(y[used]) @ np.abs(sides))
    if not margin > rounding + np.abs(point.z[cancelled]) @ (point.units.lengths + np.abs(x))[cancelled]:
        return None
    largest = np.abs(y).max()
    conflict = {constraints.row_name(int(row)): float(y[row] / largest) for row in used}
    for column, weight in zip(held.tolist(), (z / largest).tolist(), strict=True):
        conflict[f"{constraints.variable_name(column)}.{'lb' if weight > 0 else 'ub'}"] = weight
    return Proof(conflict)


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
    rows = [Rows(group.name, group.matrix, _cone(group.lower), _cone(group.upper)) for group in problem.rows]
    if len(coupled := np.flatnonzero((entries > 0) & ~alone)):
        rows.append(Rows("objective", Matrix.from_sparse(quadratic[coupled]), *np.zeros((2, len(coupled)))))
    atoms = [_horizon(term, rows) for term in problem.atoms]
    terms = tuple(term for term in atoms if not isinstance(term, Node))
    nodes = tuple(term for term in atoms if isinstance(term, Node))
    flat = replace(problem, constant=0.0, quadratic=sp.csr_array(quadratic.shape), function=None)
    return replace(flat, terms=terms, rows=(), nodes=nodes, lb=lb, ub=ub).with_rows(rows)


def unboundedness(problem: Problem, x: Floats, ray: Floats, tol: float) -> Proof | None:
    """``x`` is feasible, so is all of the ray from it, and the objective falls along it at a steady rate."""
    far = recession(problem)
    ray = far.with_node_values(np.clip(ray, far.lb, far.ub))
    sizes = np.abs(ray)
    for node in far.nodes:
        sizes[node.columns] += node.matrix.abs_matvec(sizes).reshape(len(node.columns), -1).max(axis=1)
    for group in far.rows:
        bodies = group.values(ray)
        slack = (_CURVED if far.nodes else _LINEAR) * group.matrix.abs_matvec(sizes)
        if not (np.maximum(group.lower - bodies, bodies - group.upper) <= slack).all():
            return None
    terms = np.abs(far.linear) @ sizes + sum(abs(term.value(ray)) for term in far.terms)
    if not far.objective(ray) < -(1e3 if far.nodes else 1) * _DESCENT * terms:
        return None
    start = judge(problem, x, np.zeros(problem.n_rows), tol)
    feasible = start.certificate.primal <= tol and np.isfinite(start.objective)
    return Proof({}, ray / np.abs(ray).max()) if feasible else None


def _horizon(term: Term, rows: list[Rows]) -> Term:
    """The atom far out. Where it grows faster than any line, a row that forbids that way joins ``rows``."""
    size, atom = term.matrix.shape[0], term.loss
    if atom.entrywise:
        low, high = atom.slope_range
        left, right = np.isfinite(low), np.isfinite(high)
        low, high = (
            np.where(left, low, np.where(right, high, 0.0)),
            np.where(right, high, np.where(left, low, 0.0)),
        )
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
    return Rows(
        group.name, Matrix(group.matrix.shape, ()), spread(-np.inf, len(group)), spread(np.inf, len(group))
    )
