"""Iterative refinement (Gleixner, Steffy and Wolter, 2016; Weber, Sager and Gleixner, 2019).

If an answer fails the certificate, the origin moves to it, what is left of its error is scaled up to order
one, and the backend solves again. The large multipliers of constraints that are clearly active are taken
out of the objective, so that they drown nothing. A round gains about as many digits as the backend has.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..backend import Options, Start, Status
from ..backend.scaling import Scaling, equilibrate, power_of_two
from ..certificate import Verdict, judge
from ..certificate.rays import crossed_sides
from ..problem import Floats, Node, Problem, Term
from ..problem.arrays import concatenate
from ..problem.operators.products import transposed_sum
from .epigraph import CONES, Lifting, graph_needs
from .ray_search import search_for_ray
from .solver import Outcome, Reduction

_ROUNDS = 8
_STRIDES = (1.0, 0.0, 2.0**-10, 2.0**10)  # factors on the equilibrated lengths; 0 keeps the problem's units
_NO_SIDE = 1e19  # Users and solvers write such numbers for a side that is missing.
_GROSS = 1e-3  # a residual beyond which there may be no optimum, and the multipliers mean little
_HELD = 1e2  # times the error: a multiplier that no correction will bring to zero
_FAR = 1e4  # times the error: a side that no correction will reach, and that is brought this near
_DIGITS = (
    1e-7  # the least error, relative to the point, that is scaled up; rounding must stay small beside it
)


class Refinement(Reduction):
    """Goes on until the certificate passes, a ray shows that there is no optimum, or nothing improves."""

    def __call__(self, problem: Problem, options: Options) -> Outcome:
        if (proof := crossed_sides(problem)) is not None:
            return Outcome(Status.INFEASIBLE, proof=proof)
        first = self.inner(_without_huge_sides(problem), options)
        if first.x is not None and first.verdict(problem, options.tol).certificate.ok:
            return first
        with np.errstate(
            all="ignore"
        ):  # A point that has run away may overflow, and then loses to any other.
            return _Rounds(self, problem, options, first).run()

    def lifts(self, term: Term) -> bool:
        """Whether the rounds work on an atom's rows, since the backend's tolerances apply to those."""
        needs = None if term.loss.smooth else graph_needs(term)
        taken = not isinstance(term, Node) and term.feature in self.accepts
        return needs is not None and not taken and not needs & CONES


class _Rounds:
    def __init__(self, reduction: Refinement, problem: Problem, options: Options, first: Outcome) -> None:
        self.reduction, self.problem, self.options, self.first = reduction, problem, options, first
        self.iterations = first.iterations
        # A cone cannot be zoomed into as a row can: its tip moves away.
        self._conic = any((graph_needs(t) or set()) & CONES for t in problem.atoms if not t.loss.smooth)

    def run(self) -> Outcome:
        first, problem, tol = self.first, self.problem, self.options.tol
        if first.status == Status.LIMIT or first.error is not None:
            return first
        verdict = first.verdict(problem, tol) if first.usable else None
        if verdict and verdict.certificate.primal <= tol and not first.has_duals:
            return first
        gross = verdict is None or verdict.residual > _GROSS
        if gross and (proved := self._proved(first)):
            return proved
        outcome = self._refined(verdict)
        last = outcome.verdict(problem, tol) if outcome.usable else None
        if outcome.status == Status.LIMIT or (last and last.certificate.ok):
            return outcome
        if first.status in (Status.INFEASIBLE, Status.UNBOUNDED) and not _is_near(last):
            outcome = replace(outcome, status=first.status, message=first.message)
        return (None if gross else self._proved(outcome)) or outcome

    def _proved(self, outcome: Outcome) -> Outcome | None:
        auxiliary = self.reduction.auxiliary
        proof = auxiliary and search_for_ray(self.problem, outcome, self.options.tol, auxiliary)
        if proof is None:
            return None
        status = Status.INFEASIBLE if proof.ray is None else Status.UNBOUNDED
        return Outcome(status, iterations=self.iterations, proof=proof)

    def _refined(self, least: Verdict | None) -> Outcome:
        problem, best, options = self.problem, self.first, self.options
        lifting = Lifting(problem, filter(self.reduction.lifts, problem.atoms))
        known = least is not None and least.residual < np.inf
        x = (
            least.x
            if least and known
            else np.zeros(problem.n_variables)
            if options.start is None
            else options.start.x
        )
        start = lifting.start(
            Start(np.clip(x, problem.lb, problem.ub), best.y if known else np.zeros(problem.n_rows))
        )
        here = Outcome(Status.INACCURATE, start.x, start.row_duals, best.slopes if known else ())
        zoom, last = _is_near(least) and lifting.problem.n_rows == problem.n_rows, least
        strides = list(_STRIDES)
        for count in range(1, _ROUNDS + 1):
            if last and last.lower is not None:  # a saddle, which the backend must be led away from
                found = self.reduction.inner(
                    lifting.problem, replace(options, start=lifting.start(Start(last.lower, last.y)))
                )
            elif zoom and not self._conic:
                found = self._correction(lifting.problem, here, None)
            elif strides:
                zoom, found = False, self._correction(lifting.problem, here, strides.pop(0))
            else:
                break
            self.iterations += found.iterations
            last = lifting.invert(found).verdict(problem, options.tol) if found.usable else None
            self.reduction.clock.report("refinement", count, residual=last.residual if last else np.nan)
            better = last is not None and (least is None or self._rank(last) < self._rank(least))
            gained = better and (least is None or last is None or last.residual < least.residual / 2)
            if better:
                best, least = lifting.invert(found), last
            if found.status == Status.LIMIT:
                return replace(best, status=Status.LIMIT, message=found.message, iterations=self.iterations)
            if least and least.certificate.ok:
                break
            # A residual that is relative to each variable's own terms can stay large while the error falls.
            moved = last is not None and (better or found.status == Status.OPTIMAL)
            here, zoom = found if moved else here, moved and _is_near(last) and (gained or not zoom)
        return replace(best, iterations=self.iterations, history=self.first.history)

    def _rank(self, verdict: Verdict) -> tuple[bool, float, float]:
        """Lower is better. Of feasible points of a non-convex problem, a clearly lower one always wins."""
        residual = 0.0 if verdict.certificate.ok else np.nan_to_num(verdict.residual, nan=np.inf)
        if self.problem.convex:
            return False, 0.0, residual
        feasible = verdict.certificate.primal <= self.options.tol and np.isfinite(verdict.objective)
        return not feasible, float(f"{verdict.objective:.4e}") if feasible else 0.0, residual

    def _correction(self, problem: Problem, here: Outcome, stride: float | None) -> Outcome:
        """One more solve with the origin at ``here``: zoomed in, or else with one of the `_STRIDES`."""
        assert here.x is not None
        x, y = np.clip(here.x, problem.lb, problem.ub), here.y
        scaling, task, shift = equilibrate(problem, x), _without_huge_sides(problem), np.zeros(len(y))
        if stride is None:
            scaling, task, shift = _zoomed(
                problem, judge(problem, x, y, self.options.tol, here.slopes), scaling
            )
        elif stride:
            scaling = scaling.zoomed(stride, problem)
        else:
            scaling = Scaling(scaling.origin, np.ones(len(x)), np.ones(len(y)), 1.0)
        start = Start(np.zeros(len(x)), (y - shift) * scaling.cost / scaling.rows)
        scaled = scaling.apply(task)
        found = self.reduction.inner(
            scaled, replace(self.options, start=replace(start, x=scaled.with_node_values(start.x)))
        )
        if found.x is None:
            return found
        slopes = [
            own / scaling.cost if own is not None and isinstance(term, Node) else own
            for term, own in zip(problem.atoms, found.slopes, strict=False)
        ]
        y = shift + scaling.rows * found.y / scaling.cost
        return replace(found, x=scaling.point(found.x, task), y=y, slopes=slopes, ray=None)


def _is_near(verdict: Verdict | None) -> bool:
    """Whether the point and its multipliers are right, but for a small error or a small part."""
    return verdict is not None and max(verdict.certificate.primal, verdict.certificate.gap) < 10 * _GROSS


def _zoomed(problem: Problem, verdict: Verdict, scaling: Scaling) -> tuple[Scaling, Problem, Floats]:
    """Units in which the error is one, the problem near the point, and the multipliers taken out of it."""
    n, x = problem.n_variables, verdict.x
    values = np.concatenate([x, *(group.values(x) for group in problem.rows)])
    lower, upper = np.append(problem.lb, problem.lower), np.append(problem.ub, problem.upper)
    units = np.append(scaling.columns, 1 / scaling.rows)
    forces = scaling.cost * units * np.append(verdict.z, verdict.y)
    # The natural residual: how far a unit step down the forces, projected onto the sides, would go.
    error = np.abs(np.clip(-forces, (lower - values) / units, (upper - values) / units)).max()
    size = np.abs(x / scaling.columns).max()
    error = float(power_of_two(max(error, min(_DIGITS * size, 1.0), 1e-12)))

    reach = _FAR * error * units
    excess = np.where(lower == upper, forces, forces - np.clip(forces, -_HELD * error, _HELD * error))
    excess /= scaling.cost * units
    excess[n:] *= concatenate([np.full(len(group), group.function is None) for group in problem.rows])
    pull = transposed_sum([group.matrix for group in problem.rows], problem.split_rows(excess[n:]), n)
    lower = np.where(lower > -np.inf, np.maximum(lower, values - reach), lower)
    upper = np.where(upper < np.inf, np.minimum(upper, values + reach), upper)
    near = replace(problem, linear=problem.linear - pull - excess[:n], lb=lower[:n], ub=upper[:n])
    return scaling.zoomed(1 / error, problem), near.with_sides(lower[n:], upper[n:]), excess[n:]


def _without_huge_sides(problem: Problem) -> Problem:
    """Without sides that most likely stand for none. If one matters, the certificate will tell."""

    def opened(sides: Floats, sign: int) -> Floats:
        huge = (sign * sides >= _NO_SIDE) & np.isfinite(sides)
        return np.where(huge, sign * np.inf, sides) if huge.any() else sides

    rows = [(group, opened(group.lower, -1), opened(group.upper, 1)) for group in problem.rows]
    lb, ub = opened(problem.lb, -1), opened(problem.ub, 1)
    if lb is problem.lb and ub is problem.ub and all(g.lower is low and g.upper is up for g, low, up in rows):
        return problem
    return replace(problem, lb=lb, ub=ub, rows=tuple(replace(g, lower=low, upper=up) for g, low, up in rows))
