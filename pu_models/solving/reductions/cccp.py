"""The convex-concave procedure: a subtracted piecewise-linear term is replaced by its tangents, in turn."""

from __future__ import annotations

from dataclasses import replace
from hashlib import blake2b

import numpy as np

from ...problem import Floats, PiecewiseLinear, Problem, Term
from ..backend import Options, Start, Status
from ..certificate import Slopes
from .outcome import Outcome, Solver

_ON_KINK = 1e-7  # An argument this near a kink is on it, whichever way the solver rounded.
_MAX_STEPS = 1000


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
    while outcome.usable and (x := outcome.x) is not None:
        history.append(problem.objective(x))
        if options.verbose:
            print(f"CCCP step {len(history)}: objective {history[-1]:.10g}")
        tightened = _tangent_slopes(concave, x)
        # No step raises the objective, so slopes that come round again differ only by ties at a kink.
        if (digest := _digest(tightened)) in seen:
            break
        if len(history) == _MAX_STEPS:
            outcome = replace(
                outcome, status=Status.LIMIT, message=f"no fixed point in {_MAX_STEPS} CCCP steps"
            )
            break
        seen.add(digest)
        warm = replace(options, start=Start(x, outcome.y))
        following = solver(_step(convex_part, concave, tightened), warm)
        iterations += following.iterations
        if following.status == Status.LIMIT:  # The last full step is a better point than half of this one.
            outcome = replace(outcome, status=Status.LIMIT, message=following.message)
        else:
            outcome, slopes = following, tightened
    return replace(outcome, slopes=outcome.slopes | slopes, iterations=iterations, history=tuple(history))


def _tangent_slopes(concave: dict[Term, PiecewiseLinear], x: Floats) -> Slopes:
    slopes = {}
    for term, loss in concave.items():
        arguments = term.arguments(x)
        slopes[term] = loss.derivative(arguments - _ON_KINK * (1 + np.abs(arguments))) * (term.weights != 0)
    return slopes


def _step(convex_part: Problem, concave: dict[Term, PiecewiseLinear], slopes: Slopes) -> Problem:
    linear, constant = convex_part.linear.copy(), convex_part.constant
    for term, loss in concave.items():
        linear += term.matrix.rmatvec(term.weights * slopes[term])
        constant += float(term.weights @ (slopes[term] * term.offset + loss.tangent_offsets(slopes[term])))
    return replace(convex_part, linear=linear, constant=constant)


def _digest(slopes: Slopes) -> bytes:
    return blake2b(np.concatenate(list(slopes.values())) + 0.0).digest()  # adding 0.0 turns −0.0 into 0.0
