"""Iterative refinement (Gleixner, Steffy and Wolter, 2016; Weber, Sager and Gleixner, 2019).

If an answer fails the certificate, the origin moves to it, what is left of its error is scaled up to order
one, and the backend solves again. The large multipliers of constraints that are clearly active are taken
out of the objective, so that they drown nothing. A round gains about as many digits as the backend has.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import compress

import numpy as np

from ..backend import Options, Start, Status
from ..backend.refusals import explicit_entries, stored_entries
from ..backend.work import SIMPLEX_ENTRIES, HandOver
from ..certificate import Verdict, judge
from ..certificate.rays import crossed_sides
from ..problem import Floats, Node, Problem, Rows, Term
from ..problem.cones import SemidefiniteCone
from .conditioning import Conditioning
from .correction import Correction, without_far_sides
from .epigraph import CONES, Lifting, graph_needs
from .exact_zeros import with_exact_zeros
from .plan import Loop, Plan
from .ray_search import search_for_ray
from .solver import Outcome

_ROUNDS = 10
_POLISHES = 3  # rounds that go on for the sake of the point's digits, once the certificate has passed
_CONDITIONINGS = 3  # each leaves about the condition number times the rounding error of what was left before
_FAR = 1e7  # a side this far away is left out of the first solve
_STRIDES = (1.0, None, 2.0**-10, 2.0**10)  # the units to try, in turn, while the point is far off
_FLATTER = 2.0**10  # A zoom that gains little was too close, as in a long flat valley.
_GAIN = 1e-6  # the least share of the error that a zoomed round is asked to leave
_ON_CONES = 100  # times the tolerance: a residual that a further solve of a passed answer seldom lowers
_GROSS = 1e-3  # a residual beyond which there may be no optimum, so that a ray is looked for first
_NEAR = 1e-2  # a violation and a gap below which the multipliers are worth keeping


class Refinement(Loop):
    """Goes on until the certificate passes, a ray shows that there is no optimum, or nothing improves."""

    @classmethod
    def accepts(cls, problem: Problem, rest: Plan) -> bool:
        return True

    def run(self, problem: Problem, options: Options) -> Outcome:
        if (proof := crossed_sides(problem)) is not None:
            return Outcome(Status.INFEASIBLE, proof=proof)
        # Idle sides spoil a solver's scaling. Where one of them turns out to matter, all come back.
        posed, tol = without_far_sides(problem, _FAR), options.tol
        first = self.rest(posed, options)
        if posed is not problem and not self.clock.expired and _needs_the_sides(problem, posed, first, tol):
            first = self.rest(posed := without_far_sides(problem), options)
        first = with_exact_zeros(problem, _balanced(problem, first, tol), tol)
        found = self._refined(problem, posed, options, first)
        return found if found is first else with_exact_zeros(problem, found, tol)

    def _refined(self, problem: Problem, posed: Problem, options: Options, first: Outcome) -> Outcome:
        linear = options.replaceable and set(problem.needs) == {"rows"}
        tol, options = options.tol, replace(options, replaceable=False)
        verdict = None if first.x is None else first.verdict(problem, tol)
        if self.rest.auxiliary is None and verdict and verdict.residual <= tol:
            return first  # Evidence needs no bound: whoever asked for it tests it.
        if _is_done(verdict) or first.status == Status.LIMIT or first.error is not None:
            return first
        if verdict and verdict.primal <= tol and first.usable and not first.has_duals:
            return first  # No further answer would have them either.

        # A point that has run away may overflow, and then loses to any other.
        with np.errstate(all="ignore"):
            verdict = verdict if verdict and first.usable and verdict.residual < np.inf else None
            gross = verdict is None or (verdict.residual > _GROSS and not verdict.ok)
            if gross and (proved := self._proved(problem, first, tol)):
                return proved
            if linear and not (verdict and verdict.ok) and explicit_entries(problem) <= SIMPLEX_ENTRIES:
                raise HandOver  # The simplex method reaches a far vertex sooner than refinement does.
            outcome, verdict = self._conditioned(problem, posed, options, first, verdict)
            if not (outcome.status == Status.LIMIT or (verdict and verdict.ok and outcome is not first)):
                outcome, verdict = _Rounds(self.rest, problem, options).run(outcome, verdict)
            if outcome.status == Status.LIMIT or (verdict and verdict.ok):
                return outcome
            if first.status in (Status.INFEASIBLE, Status.UNBOUNDED) and not _is_near(verdict):
                outcome = replace(outcome, status=first.status, message=first.message)
            return (None if gross else self._proved(problem, outcome, tol)) or outcome

    def _conditioned(
        self, problem: Problem, posed: Problem, options: Options, best: Outcome, verdict: Verdict | None
    ) -> tuple[Outcome, Verdict | None]:
        """Solve in well-conditioned coordinates, if there are better ones than the problem's own."""
        x = np.clip(0.0, problem.lb, problem.ub) if verdict is None or verdict.residual > _NEAR else verdict.x
        for count in range(1, _CONDITIONINGS + 1 if problem.convex and not (verdict and verdict.ok) else 0):
            change = Conditioning.of(posed, problem.with_node_values(x), "rows" in self.rest.features)
            if change is None:
                break
            found = self.rest(change.problem, replace(options, start=None))
            there = found.verdict(change.problem, options.tol) if found.usable else None
            if not (_is_done(there) or found.status == Status.LIMIT):
                found = _Rounds(self.rest, change.problem, options).run(found, there)[0]
            found = replace(change.invert(found), iterations=best.iterations + found.iterations)
            if found.status == Status.LIMIT:
                return replace(best, status=Status.LIMIT, message=found.message), verdict
            if not found.usable:
                break
            new = found.verdict(problem, options.tol)
            self.clock.report("conditioning", count, objective=new.objective, residual=new.residual)
            if new.ok or verdict is None or _gains(new, verdict):
                best, verdict = found, new
            if new.ok:
                break
            x = new.x
        return best, verdict

    def _proved(self, problem: Problem, outcome: Outcome, tol: float) -> Outcome | None:
        proof = self.rest.auxiliary and search_for_ray(problem, outcome, tol, self.rest.auxiliary)
        if proof is None:
            return None
        status = Status.INFEASIBLE if proof.ray is None else Status.UNBOUNDED
        return Outcome(status, iterations=outcome.iterations, proof=proof)


class _Rounds:
    """They work on the rows of atoms that the backend gets as rows, since its tolerances apply there."""

    def __init__(self, solver: Plan, problem: Problem, options: Options) -> None:
        self.solver, self.problem, self.options, self.strides = solver, problem, options, list(_STRIDES)
        self.flatness, self.may_anchor = 1.0, problem.convex and "quadratic" in solver.features
        graphs = {term: graph_needs(term) or set() for term in problem.atoms if not term.loss.smooth}
        self.lifting = Lifting(problem, [t for t, needs in graphs.items() if self._lifts(t, needs)])
        self.conic = any(needs & CONES for needs in graphs.values())  # The tip of a cone moves off in a zoom.

    def _lifts(self, term: Term, needs: set[str]) -> bool:
        taken = not isinstance(term, Node) and term.feature in self.solver.features
        return bool(needs) and not taken and not needs & CONES

    def run(self, first: Outcome, verdict: Verdict | None) -> tuple[Outcome, Verdict | None]:
        """The best outcome, which may be the ``first``, and its verdict."""
        problem, lifting, best, least = self.problem, self.lifting, first, verdict
        conic = self.conic or any(group.cone for group in problem.rows)
        if conic and _is_done(verdict, _ON_CONES):
            return first, verdict
        iterations, passes = first.iterations, 0
        here, asked = self._origin(first, verdict), self.options.extra
        zoom = _is_near(verdict) and lifting.problem.n_rows == problem.n_rows
        for count in range(1, _ROUNDS + 1):
            if (most := asked.get("max_iterations")) is not None:  # It holds for all rounds together.
                self.options = replace(
                    self.options, extra={**asked, "max_iterations": max(most - iterations, 0)}
                )
            if (found := self._solve_again(here, verdict, zoom)) is None:
                break
            iterations += found.iterations
            back = _balanced(problem, lifting.invert(found), self.options.tol)
            verdict = back.verdict(problem, self.options.tol) if found.usable else None
            self.solver.clock.report("refinement", count, residual=verdict.residual if verdict else np.nan)

            halved = verdict is not None and (least is None or verdict.residual < least.residual / 2)
            if better := verdict is not None and (least is None or self._rank(verdict) < self._rank(least)):
                best, least = back, verdict
            if found.status == Status.LIMIT:
                best = replace(best, status=Status.LIMIT, message=found.message)
            passes += bool(least and least.ok)
            if best.status == Status.LIMIT or _is_done(least, 1.0 if conic else 0.1) or passes == _POLISHES:
                break

            # A residual that is relative to each variable's own terms can stay large while the error falls.
            moved = verdict is not None and (better or found.status == Status.OPTIMAL)
            self.flatness *= _FLATTER if zoom and not halved else 1.0
            here, zoom = found if moved else here, moved and _is_near(verdict) and (halved or not zoom)
        return replace(best, iterations=iterations, history=first.history), least

    def _origin(self, first: Outcome, verdict: Verdict | None) -> Outcome:
        """The first answer as a point of the lifted problem; without one, zero, or a local method's start."""
        problem, start = self.problem, None if self.problem.convex else self.options.start
        x, y = np.zeros(problem.n_variables) if start is None else start.x, np.zeros(problem.n_rows)
        x, y, slopes = (verdict.x, verdict.y, first.slopes) if verdict else (x, y, ())
        lifted = self.lifting.start(Start(np.clip(x, problem.lb, problem.ub), y))
        return Outcome(Status.INACCURATE, lifted.x, lifted.row_duals, slopes)

    def _solve_again(self, here: Outcome, last: Verdict | None, zoom: bool) -> Outcome | None:
        """None if nothing is left to try."""
        problem, options = self.lifting.problem, self.options
        if last and last.lower is not None:  # a saddle, which the backend must be led away from
            return self.solver(problem, replace(options, start=self.lifting.start(Start(last.lower, last.y))))
        assert here.x is not None
        correction: Correction | None
        x = np.clip(here.x, problem.lb, problem.ub)
        if zoom and not self.conic:
            verdict = judge(problem, x, here.y, options.tol, here.slopes)
            correction = Correction.zoomed(problem, verdict, self.flatness)
            options = replace(options, tol=max(options.tol, _GAIN))
        elif (correction := self._restart(x)) is None:
            return None
        posed, start = correction.posed(here.y)
        return correction.invert(self.solver(posed, replace(options, start=start)))

    def _restart(self, x: Floats) -> Correction | None:
        if self.strides:
            return Correction.recentred(self.lifting.problem, x, self.strides.pop(0))
        anchor, self.may_anchor = self.may_anchor, False
        return Correction.anchored(self.lifting.problem) if anchor else None

    def _rank(self, verdict: Verdict) -> tuple[bool, float, bool, float]:
        """Lower is better. Of feasible points of a non-convex problem, a clearly lower one always wins."""
        if self.problem.convex:
            return False, 0.0, not verdict.ok, verdict.residual
        feasible = verdict.primal <= self.options.tol and np.isfinite(verdict.objective)
        level = float(f"{verdict.objective:.4e}") if feasible else 0.0
        return not feasible, level, not verdict.ok, verdict.residual


def _balanced(problem: Problem, outcome: Outcome, tol: float) -> Outcome:
    """Under ``X >> 0``, the cone's multiplier takes up what is left of the gradient of a free ``X``.

    That of an interior-point method has the room, and the certificate would search long for this repair.
    """
    plain = list(map(_is_plain_cone, problem.rows))
    if not (any(plain) and outcome.usable) or (verdict := outcome.verdict(problem, tol)).residual > tol / 10:
        return outcome
    y, left = verdict.y.copy(), np.where(np.isinf(problem.lb) & np.isinf(problem.ub), verdict.z, 0.0)
    for group, own in compress(zip(problem.rows, problem.split_rows(y), strict=True), plain):
        squares = group.matrix.gram_diagonal(1.0)
        own += group.matrix.matvec(left / np.where(squares > 0, squares, np.inf))
        left[squares > 0] = 0.0
    return replace(outcome, y=y)


def _is_plain_cone(group: Rows) -> bool:
    few = group.cone == SemidefiniteCone() and stored_entries(group.matrix) <= 2 * len(group)
    return few and np.diff(group.matrix.to_sparse().indptr).max(initial=0) == 1


def _is_done(verdict: Verdict | None, margin: float = 1.0) -> bool:
    """The bound holds the objective. The point and its multipliers are as accurate as the residual says."""
    return verdict is not None and verdict.residual <= margin * verdict.tol and verdict.ok


def _gains(new: Verdict, old: Verdict) -> bool:
    """Whether it is as feasible, and is lower or nearer to stationary."""
    lower = new.objective < old.objective - old.tol * old.size or new.residual < old.residual
    return new.primal <= max(old.primal, old.tol) and (lower or old.primal > old.tol)


def _is_near(verdict: Verdict | None) -> bool:
    """Whether the point and its multipliers are right, but for a small error or a small part."""
    return verdict is not None and max(verdict.primal, verdict.local_gap) < _NEAR


def _needs_the_sides(problem: Problem, posed: Problem, outcome: Outcome, tol: float) -> bool:
    if outcome.x is None or not outcome.usable:
        return outcome.status != Status.INFEASIBLE
    return not outcome.verdict(problem, tol).primal <= max(tol, outcome.verdict(posed, tol).primal)
