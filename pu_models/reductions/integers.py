"""Integers: the backend chooses them, and the rest is solved and certified with that choice fixed.

That no other choice is better remains the backend's word. Newton steps, tangents and refinement all move
between points, which integers cannot do, so the backend gets the whole problem at once, with atoms as graphs.
"""

from __future__ import annotations

import re
from dataclasses import replace
from numbers import Real

import numpy as np

from ..backend import Options, Status
from ..backend.scaling import Scaling, power_of_two
from ..certificate import judge
from ..certificate.rays import constraints_only, crossed_sides
from ..certificate.units import EPSILON, Units
from ..problem import Floats, Problem, Term
from .epigraph import by_graphs, graph_needs
from .multipliers import judge_with_recovery
from .plan import Loop, Plan
from .ray_search import search_for_ray
from .solver import Outcome

_SAFETY = 1e3  # by which a second search aims closer, since the first may have ended well inside its own gap
_SMALL_COST = 1e-3  # below which an objective is scaled up, since solvers prune by absolute tolerances


def takes_beside_integers(backend: Plan, term: Term) -> bool:
    """Whether a problem with integers may have this term or node."""
    return backend.takes(term) or ((needs := graph_needs(term)) is not None and needs <= backend.features)


class Integers(Loop):
    """Lets the other steps, and the certificate, see only continuous problems."""

    @classmethod
    def accepts(cls, problem: Problem, rest: Plan) -> bool:
        return len(problem.integers) > 0

    def run(self, problem: Problem, options: Options) -> Outcome:
        if (proof := crossed_sides(problem)) is not None:
            return Outcome(Status.INFEASIBLE, proof=proof)
        found = self._search(problem, options)
        if found.status in (Status.INFEASIBLE, Status.UNBOUNDED):
            return self._without_optimum(problem, options, found)
        if found.status not in (Status.OPTIMAL, Status.LOCALLY_OPTIMAL) or not found.usable:
            return found
        outcome = self._completed(problem, options, found)
        if (excess := _excess(problem, options, outcome)) > 1:
            # The backend set its gap against another size of the objective, with or without the constant.
            found = self._search(problem, replace(options, tol=options.tol / excess / _SAFETY))
            if found.status == Status.LIMIT:
                return replace(outcome, status=Status.LIMIT, message=found.message)
            outcome = self._completed(problem, options, found) if found.usable else outcome
        if _excess(problem, options, outcome) > 1:
            message = f"it stopped with its bound at {outcome.objective_bound:.12g}, beyond the gap"
            return replace(outcome, status=Status.INACCURATE, message=message)
        return outcome

    def _search(self, problem: Problem, options: Options) -> Outcome:
        """The backend's own answer, without multipliers."""
        lb, ub, whole = problem.lb.copy(), problem.ub.copy(), problem.integers
        lb[whole], ub[whole] = problem.whole_bounds()
        if (lb > ub).any():
            name = problem.variable_name(int(np.argmax(lb > ub)))
            return Outcome(Status.INFEASIBLE, message=f"no whole number is within the bounds of '{name}'")
        n, largest, backend = problem.n_variables, _largest_cost(problem), self.rest.bare
        cost = float(power_of_two(1 / largest)) if 0 < largest < _SMALL_COST else 1.0
        scaled = Scaling(np.zeros(n), np.ones(n), np.ones(problem.n_rows), cost).apply(
            replace(problem, lb=lb, ub=ub)
        )
        scaled = replace(scaled, constant=cost * problem.constant)
        found = by_graphs(backend, scaled, options, lambda term: not backend.takes(term))
        bound = None if found.objective_bound is None else found.objective_bound / cost
        return replace(found, y=np.zeros(problem.n_rows), slopes=(), objective_bound=bound)

    def _completed(self, problem: Problem, options: Options, found: Outcome) -> Outcome:
        """The best point with the integers that were found, if it is as good as the backend believed."""
        assert found.x is not None
        fixed, tol = problem.with_integers_fixed(found.x), options.tol
        rest, verdict = found, None
        for solve, asked in ((self.rest, options), (self.rest.auxiliary, Options(tol=tol))):
            if solve is not None and not (verdict and verdict.ok):
                rest = solve(fixed, asked)
                verdict = judge_with_recovery(fixed, rest, tol, solve) if rest.usable else None
        if rest.status == Status.LIMIT:
            return replace(found, status=Status.LIMIT, message=rest.message)
        believed = problem.objective(problem.with_node_values(found.x))
        size = max(abs(believed - problem.constant), min(_largest_cost(problem), 1.0))
        if rest.proof is not None or (verdict and verdict.objective > believed + 10 * tol * size):
            return replace(found, status=Status.INACCURATE, message=_spoiled_by_rounding(problem, found.x))
        if verdict is None:
            return replace(found, status=Status.INACCURATE, message=rest.message)
        bound = None if found.objective_bound is None else min(found.objective_bound, verdict.objective)
        iterations = found.iterations + rest.iterations
        rest = replace(rest, objective_bound=bound, gap_asked=found.gap_asked)
        return replace(rest, status=Status.INTEGER_OPTIMAL, iterations=iterations)

    def _without_optimum(self, problem: Problem, options: Options, found: Outcome) -> Outcome:
        """Solvers often cannot tell unbounded from infeasible. A ray counts only from an integral point."""
        relaxed = problem.relaxed()
        proof = self.rest.auxiliary and search_for_ray(
            relaxed, Outcome(Status.FAILED), options.tol, self.rest.auxiliary
        )
        if proof is not None and proof.ray is None:
            return Outcome(Status.INFEASIBLE, iterations=found.iterations, proof=proof)
        if proof is not None or found.status == Status.UNBOUNDED:
            found = self._search(constraints_only(problem), options)
        if not found.usable or found.x is None:
            return Outcome(
                found.status, iterations=found.iterations, message=found.message, error=found.error
            )
        x = found.x.copy()
        x[problem.integers] = np.round(x[problem.integers])
        feasible = judge(relaxed, x, found.y, options.tol).primal <= options.tol
        return Outcome(Status.UNBOUNDED, iterations=found.iterations, proof=proof if feasible else None)


def _excess(problem: Problem, options: Options, outcome: Outcome) -> float:
    """The distance from the objective to the backend's bound, over the distance that is allowed."""
    if outcome.status != Status.INTEGER_OPTIMAL or outcome.objective_bound is None or outcome.x is None:
        return 0.0
    verdict = outcome.verdict(problem.with_integers_fixed(outcome.x), options.tol)
    size = Units(problem, verdict.x).objective_size(verdict.objective)
    named = (value for name, value in options.extra.items() if re.search("gap|ratio", name, re.IGNORECASE))
    asked = max([outcome.gap_asked, *(float(value) for value in named if isinstance(value, Real))])
    allowed = max(options.tol * size, asked * max(abs(verdict.objective), abs(outcome.objective_bound), 1.0))
    rounding = 16 * EPSILON * abs(problem.constant)
    return (verdict.objective - outcome.objective_bound) / (allowed + rounding)


def _largest_cost(problem: Problem) -> float:
    parts = (problem.linear, problem.quadratic.data, *(term.weights for term in problem.terms))
    return 1.0 if problem.function else max(float(np.abs(part).max(initial=0)) for part in parts)


def _spoiled_by_rounding(problem: Problem, x: Floats) -> str:
    column = int(problem.integers[np.argmax(np.abs(x - np.round(x))[problem.integers])])
    return (
        f"with the integers rounded, as '{problem.variable_name(column)}' is from {x[column]:.12g}, the "
        "point is infeasible or worse; a smaller big-M constant may help"
    )
