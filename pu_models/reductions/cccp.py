"""The convex-concave procedure: a subtracted piecewise-linear term is replaced by its tangents, in turn."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from hashlib import blake2b
from itertools import islice

import numpy as np

from ..backend import Options, Start, Status
from ..certificate.optimality import Slopes
from ..problem import Floats, PiecewiseLinear, Problem, Term
from .outcome import Outcome, Solver

_ON_KINK = 1e-7  # An argument this near a kink is on it, whichever way the solver rounded.
_MAX_STEPS = 1000
_SINGLE_TRIES = 8  # Each costs a solve, and the combinations are exponentially many.


def with_cccp(solver: Solver) -> Solver:
    """Let a solver take concave piecewise-linear terms."""

    def solve(problem: Problem, options: Options) -> Outcome:
        concave = {t: t.loss for t in problem.terms if t.concave and isinstance(t.loss, PiecewiseLinear)}
        return _iterate(solver, problem, options, concave) if concave else solver(problem, options)

    return solve


def _iterate(
    solver: Solver, problem: Problem, options: Options, concave: dict[Term, PiecewiseLinear]
) -> Outcome:
    convex_part = replace(problem, terms=tuple(term for term in problem.terms if term not in concave))
    slopes = {term: np.zeros(len(term.weights)) for term in concave}
    outcome = solver(convex_part, options)
    if outcome.status == Status.UNBOUNDED:  # Only a step that bounds the objective from above can show that.
        slopes = _tangent_slopes(concave, np.zeros(problem.n_variables))
        outcome = solver(_step(convex_part, concave, slopes), options)

    history: list[float] = []
    iterations, seen = outcome.iterations, {_digest(slopes)}

    def step_from(x: Floats, y: Floats, tangents: Slopes) -> Outcome:
        nonlocal iterations
        seen.add(_digest(tangents))
        step = solver(_step(convex_part, concave, tangents), replace(options, start=Start(x, y)))
        iterations += step.iterations
        return step

    def way_on(x: Floats, y: Floats) -> tuple[Outcome, Slopes] | None:
        """The next step and its slopes, or None at a fixed point that no other tangent leads down from."""
        # No step raises the objective, so slopes that come round again differ only by ties at a kink.
        if _digest(left := _tangent_slopes(concave, x)) not in seen:
            return step_from(x, y, left), left
        lower = history[-1] - options.tol * max(1.0, abs(history[-1]))
        for other in _other_sides(left, _tangent_slopes(concave, x, side=1)):
            if _digest(other) not in seen:
                step = step_from(x, y, other)
                descends = step.usable and step.x is not None and problem.objective(step.x) < lower
                if descends or step.status in (Status.LIMIT, Status.UNBOUNDED):
                    return step, other
        return None

    while outcome.usable and outcome.x is not None:
        history.append(problem.objective(outcome.x))
        if options.verbose:
            print(f"CCCP step {len(history)}: objective {history[-1]:.10g}")
        if (found := way_on(outcome.x, outcome.y)) is None:
            break
        if found[0].status == Status.LIMIT:  # The last full step is a better point than half of this one.
            outcome = replace(outcome, status=Status.LIMIT, message=found[0].message)
        elif len(history) == _MAX_STEPS:
            outcome = replace(outcome, status=Status.LIMIT, message=f"no fixed point in {_MAX_STEPS} steps")
        else:
            outcome, slopes = found
    return replace(outcome, slopes=outcome.slopes | slopes, iterations=iterations, history=tuple(history))


def _other_sides(left: Slopes, right: Slopes) -> Iterator[Slopes]:
    """Further tangents where rows lie on a kink: all from the right, then singly, as those may cancel."""
    yield right
    on_kinks = ((term, row) for term in left for row in np.flatnonzero(left[term] != right[term]))
    for term, row in islice(on_kinks, _SINGLE_TRIES):
        slopes = left[term].copy()
        slopes[row] = right[term][row]
        yield left | {term: slopes}


def _tangent_slopes(concave: dict[Term, PiecewiseLinear], x: Floats, side: int = -1) -> Slopes:
    slopes = {}
    for term, loss in concave.items():
        arguments = term.arguments(x)
        beside = arguments + side * _ON_KINK * (1 + np.abs(arguments))
        slopes[term] = loss.derivative(beside) * (term.weights != 0)
    return slopes


def _step(convex_part: Problem, concave: dict[Term, PiecewiseLinear], slopes: Slopes) -> Problem:
    linear, constant = convex_part.linear.copy(), convex_part.constant
    for term, loss in concave.items():
        linear += term.matrix.rmatvec(term.weights * slopes[term])
        constant += float(term.weights @ (slopes[term] * term.offset - loss.conjugate(slopes[term])))
    return replace(convex_part, linear=linear, constant=constant)


def _digest(slopes: Slopes) -> bytes:
    return blake2b(np.concatenate(list(slopes.values())) + 0.0).digest()  # adding 0.0 turns −0.0 into 0.0
