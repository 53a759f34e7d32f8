"""The convex-concave procedure (Yuille and Rangarajan, 2003): subtracted atoms become tangents, in turn."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from hashlib import blake2b
from itertools import islice
from typing import TypeAlias

import numpy as np

from ..backend import Options, Start, Status
from ..certificate.curvature import may_bend_down
from ..problem import Floats, Node, Problem, Term
from .plan import Loop
from .solver import Outcome, Solve

_ON_KINK = 1e-7  # An argument this near a kink is on it, whichever way the solver rounded.
_MAX_STEPS = 1000
_SINGLE_TRIES = 8  # Each costs a solve, and the combinations are exponentially many.

Tangents: TypeAlias = dict[Term, Floats]


class Cccp(Loop):
    """Lets a backend take atoms that are subtracted from the objective."""

    @classmethod
    def can_remove(cls, term: Term, features: frozenset[str]) -> bool:
        return term.concave and term.loss.convex

    def run(self, problem: Problem, options: Options) -> Outcome:
        # All go together, since one may stand inside another.
        concave = [term for term in problem.atoms if self.can_remove(term, self.rest.features)]
        return _Procedure(self.rest, problem, concave, options).run()


class _Procedure:
    def __init__(self, solver: Solve, problem: Problem, concave: list[Term], options: Options) -> None:
        self.solver, self.problem, self.concave, self.options = solver, problem, concave, options
        self.iterations = 0
        self.seen: set[bytes] = set()

    def run(self) -> Outcome:
        outcome, history = self._first_step(), []
        while outcome.usable and outcome.x is not None:
            x = self.problem.with_node_values(outcome.x)
            history.append(self.problem.objective(x))
            if self.options.verbose:
                print(f"CCCP step {len(history)}: objective {history[-1]:.10g}")
            if (step := self._way_on(replace(outcome, x=x), history[-1])) is None:
                break
            if step.status == Status.LIMIT:  # The last full step is a better point than half of this one.
                outcome = replace(outcome, status=Status.LIMIT, message=step.message)
            elif len(history) == _MAX_STEPS:
                outcome = replace(
                    outcome, status=Status.LIMIT, message=f"no fixed point in {_MAX_STEPS} steps"
                )
            else:
                outcome = step
        return replace(outcome, iterations=self.iterations, history=tuple(history))

    def _first_step(self) -> Outcome:
        """From the tangents at the start. Without one, the convex part alone is a good first guess."""
        problem, start = self.problem, self.options.start
        x = problem.with_node_values(np.clip(0.0, problem.lb, problem.ub) if start is None else start.x)
        if start is None:
            outcome = self._step({term: np.zeros(term.matrix.shape[0]) for term in self.concave}, x, None)
            if outcome.status != Status.UNBOUNDED:  # Only a step that lies above the objective can show that.
                return outcome
            self.seen.clear()
        return self._step(self._tangents(x), x, start)

    def _way_on(self, outcome: Outcome, value: float) -> Outcome | None:
        """The next step, or None at a fixed point that no other tangent leads down from."""
        assert outcome.x is not None
        x, start, tol = outcome.x, Start(outcome.x, outcome.y), self.options.tol
        left = self._tangents(x)
        # No step raises the objective, so slopes that come round again differ only by ties at a kink.
        settled = _digest(left) in self.seen
        if settled or may_bend_down(self.problem):
            verdict = outcome.verdict(self.problem, tol)
            if verdict.residual <= tol or settled:  # On a saddle or a kink, another tangent leads down.
                left = left if verdict.lower is None else self._tangents(verdict.lower)
                settled = verdict.lower is None or _digest(left) in self.seen
        if not settled:
            return self._step(left, x, start)
        for other in _other_sides(left, self._tangents(x, side=1)):
            if _digest(other) not in self.seen:
                step = self._step(other, x, start)
                if step.status in (Status.LIMIT, Status.UNBOUNDED):
                    return step
                if step.usable and step.x is not None:
                    if self.problem.objective(self.problem.with_node_values(step.x)) < value - tol * max(
                        1, abs(value)
                    ):
                        return step
        return None

    def _tangents(self, x: Floats, side: int = -1) -> Tangents:
        """The slopes at ``x``; on a kink, those of one of its sides."""
        tangents = {}
        for term in self.concave:
            z = term.arguments(x)
            here, beside = (term.loss.derivative(z + s * _ON_KINK * (1 + np.abs(z))) for s in (0, side))
            jumps = term.feature == "piecewise_loss" or np.abs(beside - here) > 1e-3 * (1 + np.abs(here))
            tangents[term] = np.where(jumps, beside, here).ravel() * np.repeat(term.weights != 0, term.width)
        return tangents

    def _step(self, tangents: Tangents, x: Floats, start: Start | None) -> Outcome:
        """Solve with these tangents. The slopes of the outcome are those of the whole problem."""
        problem = self.problem
        linear, lb, ub = problem.linear.copy(), problem.lb.copy(), problem.ub.copy()
        slopes, terms = dict(tangents), [term for term in self.concave if not isinstance(term, Node)]
        for term in (*terms, *reversed([node for node in self.concave if isinstance(node, Node)])):
            weighted = term
            if isinstance(term, Node):
                weighted = replace(term, weights=linear[term.columns])
                linear[term.columns] = lb[term.columns] = ub[term.columns] = 0.0
                slopes[term] = term.unweighted(weighted.weighted(term.grouped(tangents[term])))
            linear += term.matrix.rmatvec(weighted.weighted(term.grouped(tangents[term])))
        convex = replace(
            problem,
            constant=problem.constant
            + sum(term.value(x) for term in terms)
            + float((problem.linear - linear) @ x),
            linear=linear,
            terms=tuple(term for term in problem.terms if term not in tangents),
            nodes=tuple(node for node in problem.nodes if node not in tangents),
            lb=lb,
            ub=ub,
        )
        self.seen.add(_digest(tangents))
        outcome = self.solver(
            convex, replace(self.options, start=start and replace(start, x=np.clip(start.x, lb, ub)))
        )
        self.iterations += outcome.iterations
        slopes |= outcome.slopes_of(convex)
        return replace(outcome, slopes=[slopes.get(term) for term in problem.atoms])


def _other_sides(left: Tangents, right: Tangents) -> Iterator[Tangents]:
    """Further tangents where rows lie on a kink: all from the right, then singly, as those may cancel."""
    if any((left[term] != right[term]).any() for term in left):
        yield right
    on_kinks = ((t, row) for t in left if t.loss.entrywise for row in np.flatnonzero(left[t] != right[t]))
    for term, row in islice(on_kinks, _SINGLE_TRIES):
        slopes = left[term].copy()
        slopes[row] = right[term][row]
        yield left | {term: slopes}


def _digest(tangents: Tangents) -> bytes:
    return blake2b(np.concatenate(list(tangents.values())) + 0.0).digest()  # adding 0.0 turns −0.0 into 0.0
