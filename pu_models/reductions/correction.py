"""The problem that one round of refinement solves: the same one, as seen from a point and in other units."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from ..backend import Start
from ..backend.scaling import Scaling, equilibrate, power_of_two
from ..certificate import Verdict
from ..certificate.units import NO_SIDE, movable
from ..problem import Floats, Matrix, Node, Problem, compact
from ..problem.arrays import concatenate
from ..problem.operators.products import transposed_sum
from .solver import Outcome

_HELD = 1e2  # times the error: a multiplier that no correction will bring to zero
_FAR = 1e4  # times the error: a side that no correction will reach, and that is brought this near
_ANCHOR = 1e-6  # the curvature of the pull toward zero, in equilibrated units
_DIGITS = 1e-7  # of the point: the least error that is scaled up, so that rounding stays small beside it


@dataclass(frozen=True, eq=False)
class Correction:
    """``original`` in the units of ``scaling``. The multipliers ``taken`` are already in its objective."""

    original: Problem
    scaling: Scaling
    taken: Floats

    @classmethod
    def recentred(cls, problem: Problem, x: Floats, stride: float | None) -> Correction:
        """With the origin at ``x``, and equilibrated lengths over ``stride``; for None, its own."""
        scaling = equilibrate(problem, x)
        plain = Scaling(scaling.origin, np.ones(len(x)), np.ones(problem.n_rows), 1.0)
        scaling = plain if stride is None else scaling.zoomed(stride, problem)
        return cls(without_far_sides(problem), scaling, np.zeros(problem.n_rows))

    @classmethod
    def anchored(cls, problem: Problem) -> Correction:
        """With a weak pull to zero, since a point that drifts along unbounded solutions loses its digits."""
        plain = cls.recentred(problem, x := np.clip(0.0, problem.lb, problem.ub), 1.0)
        pulls = _ANCHOR / (plain.scaling.cost * plain.scaling.columns**2)
        quadratic = sp.csr_array(problem.quadratic + sp.diags_array(pulls))
        pulled = replace(plain.original, linear=problem.linear - pulls * x, quadratic=quadratic)
        return replace(plain, original=pulled)

    @classmethod
    def zoomed(cls, problem: Problem, verdict: Verdict, flatness: float) -> Correction:
        """In units in which the error of a nearly optimal point is one, and nothing is far larger.

        The point is taken to be off by ``flatness`` times its residual.
        """
        n, x, scaling = problem.n_variables, verdict.x, equilibrate(problem, verdict.x)
        values = np.concatenate([x, *(group.values(x) for group in problem.rows)])
        lower, upper = np.append(problem.lb, problem.lower), np.append(problem.ub, problem.upper)
        units = np.append(scaling.columns, 1 / scaling.rows)
        forces = scaling.cost * units * np.append(verdict.z, verdict.y)

        # The error is the natural residual: how far a unit step down the forces goes before it meets a side.
        error = np.abs(np.clip(-forces, (lower - values) / units, (upper - values) / units)).max()
        least = min(_DIGITS * np.abs(x / scaling.columns).max(), 1.0)
        error = float(power_of_two(min(flatness * max(error, least, 1e-12), max(error, 1.0))))

        # What a multiplier has beyond `_HELD` moves into the objective, where it cancels a large cost.
        excess = np.where(lower == upper, forces, forces - np.clip(forces, -_HELD * error, _HELD * error))
        excess /= scaling.cost * units
        excess[n:] *= concatenate([np.full(len(group), group.function is None) for group in problem.rows])
        pull = transposed_sum([group.matrix for group in problem.rows], problem.split_rows(excess[n:]), n)

        reach = _FAR * error * units
        lower = np.where(lower > -np.inf, np.maximum(lower, values - reach), lower)
        upper = np.where(upper < np.inf, np.minimum(upper, values + reach), upper)
        near = replace(problem, linear=problem.linear - pull - excess[:n], lb=lower[:n], ub=upper[:n])
        return cls(near.with_sides(lower[n:], upper[n:]), scaling.zoomed(1 / error, problem), excess[n:])

    def posed(self, y: Floats) -> tuple[Problem, Start]:
        """The problem for the backend, and the start that stands for the origin and the multipliers ``y``."""
        problem, scaling = self.scaling.apply(self.original), self.scaling
        x = problem.with_node_values(np.zeros(problem.n_variables))
        return problem, Start(x, (y - self.taken) * scaling.cost / scaling.rows)

    def invert(self, found: Outcome) -> Outcome:
        """The backend's outcome in the problem's own units."""
        if found.x is None:
            return replace(found, ray=None)
        scaling, pairs = self.scaling, zip(self.original.atoms, found.slopes, strict=False)
        slopes = [own / scaling.cost if own is not None and isinstance(t, Node) else own for t, own in pairs]
        y = self.taken + scaling.rows * found.y / scaling.cost
        return replace(found, x=scaling.point(found.x, self.original), y=y, slopes=slopes, ray=None)


def without_far_sides(problem: Problem, far: float = NO_SIDE) -> Problem:
    """Without the sides that only variables beyond ``far`` could reach. Most likely they are idle."""

    def opened(lower: Floats, upper: Floats, matrix: Matrix | None = None) -> tuple[Floats, Floats]:
        low, up = compact(lower), compact(upper)
        beyond = np.minimum(up, 0.0) - low, up - np.maximum(low, 0.0)
        if not any(np.any((far <= own) & (own < np.inf)) for own in beyond):
            return lower, upper
        least = far if matrix is None else np.clip(matrix.abs_matvec(reach), far, NO_SIDE)
        return np.where(beyond[0] >= least, -np.inf, lower), np.where(beyond[1] >= least, np.inf, upper)

    reach = np.where(movable(problem), far, NO_SIDE)
    rows = [
        (g, *((g.lower, g.upper) if g.cone or g.function else opened(g.lower, g.upper, g.matrix)))
        for g in problem.rows
    ]
    lb, ub = opened(problem.lb, problem.ub)
    if lb is problem.lb and ub is problem.ub and all(g.lower is low and g.upper is up for g, low, up in rows):
        return problem
    return replace(problem, lb=lb, ub=ub, rows=tuple(replace(g, lower=low, upper=up) for g, low, up in rows))
