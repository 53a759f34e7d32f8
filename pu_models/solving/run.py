"""One pass from a model to a judged result, which leaves the model as it is."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain, starmap
from typing import Any

import numpy as np

from ..backend import Backend, Options, Start, Status
from ..backend.clock import Clock
from ..backend.refusals import explicit_entries
from ..backend.registry import backend_class, name_of
from ..backend.work import HandOver
from ..certificate import Verdict, rejected
from ..certificate.repair import EXPIRED
from ..modeling.compiler import Layout, Solution, compile_model, held_by_model
from ..problem import BackendError, Floats, ModelError, Problem
from ..problem.inputs import as_number
from ..reductions import Outcome, solver_for
from ..reductions.multipliers import judge_with_recovery
from .choice import automatic_choices, auxiliary, require_able, require_runnable
from .conclusion import conclusion
from .result import NotSolvedError, Result

_SMALL = 10**6  # entries, up to which a second backend is worth its copies and its time


@dataclass(frozen=True)
class Request:
    """The arguments of `solve`, checked before any work is done."""

    solver: Any
    tol: float
    time_limit: float | None
    strict: bool
    verbose: bool
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        require_tolerance(self.tol)
        if self.time_limit not in (None, np.inf) and as_number("time_limit", self.time_limit) < 0:
            raise ModelError(f"time_limit is {self.time_limit}. Pass a number of seconds ≥ 0, or None.")
        if not isinstance(self.options, Mapping):
            raise BackendError(f"options is a {type(self.options).__name__}. Pass a dict.")
        if self.solver != "auto":
            require_runnable(self.solver, self.options)


def require_tolerance(tol: float) -> None:
    """Raise unless ``tol`` can serve as the certificate's tolerance."""
    if not 0 < as_number("tol", tol) < 1:
        raise ModelError(f"tol is {tol}. Pass a number between 0 and 1, such as 1e-6.")


def run(model: Any, request: Request, start: Result | str | None, earlier: Layout | None = None) -> Result:
    """Compile, solve and certify. ``earlier`` is as in `compile_model`."""
    began = time.perf_counter()
    limit = None if request.time_limit == np.inf else request.time_limit
    options = Options(
        tol=float(request.tol), time_limit=limit, verbose=bool(request.verbose), extra=dict(request.options)
    )
    clock = Clock(options)
    rows = request.solver == "auto" or "rows" in backend_class(request.solver).accepts
    problem, layout = compile_model(model, earlier, auxiliary=rows)
    options = replace(options, start=_start(start, problem, layout))
    token = EXPIRED.set(lambda: clock.expired)
    try:
        chosen, outcome, note = _attempt(request.solver, model, problem, options, clock)
        verdict = None if outcome.x is None else final_verdict(problem, outcome, backend_class(chosen), clock)
        found = _findings(problem, layout, outcome, verdict)
    finally:
        EXPIRED.reset(token)
    status, message = conclusion(outcome, found["certificate"], problem, name_of(chosen), options)
    result = Result(
        status=status,
        certified=status in (Status.OPTIMAL, Status.LOCALLY_OPTIMAL) or outcome.proof is not None,
        solver=name_of(chosen),
        iterations=outcome.iterations,
        seconds=time.perf_counter() - began,
        message=message + note,
        history=tuple(layout.sign * value for value in outcome.history),
        conflict={} if outcome.proof is None else outcome.proof.conflict,
        **found,
    )
    if request.verbose:
        print(f"{status}: objective {result.objective:.10g} in {result.seconds:.3g} s. {result.message}")
    if request.strict and not result.certificate.ok:
        raise NotSolvedError(result) from outcome.error
    return result


def _findings(problem: Problem, layout: Layout, outcome: Outcome, verdict: Verdict | None) -> dict[str, Any]:
    """The members of a result that come from its point, or its ray."""
    whole, ray = len(problem.integers) > 0, None if outcome.proof is None else outcome.proof.ray
    bound = outcome.objective_bound if whole and outcome.objective_bound is not None else -np.inf
    found = {"certificate": rejected(), "objective": np.nan, "_solution": None, "_slopes": (), "_ray": None}
    if verdict is not None:
        certificate, point = verdict.certificate, verdict.checked
        if whole and outcome.status != Status.INTEGER_OPTIMAL:
            certificate = replace(certificate, ok=False)
        bound = verdict.objective_bound if problem.convex and not whole else bound
        objective, solution = layout.sign * point.objective, Solution(layout, verdict.x, point.y, point.z)
        if abs(problem.constant) > 1e5 * max(abs(objective), 1e-3):
            # A square such as (w − w₀)² was multiplied out, and its parts have cancelled.
            objective = solution.value(layout.objective.expr)
            bound += layout.sign * objective - point.objective
        found |= {"certificate": certificate, "objective": objective}
        found |= {"_solution": solution, "_slopes": point.slopes}
    if ray is not None:
        found["_ray"] = Solution(layout, ray, np.zeros(problem.n_rows), np.zeros(problem.n_variables))
    return found | {"objective_bound": layout.sign * float(bound)}


def final_verdict(problem: Problem, outcome: Outcome, backend: type[Backend], clock: Clock) -> Verdict:
    """The verdict on an outcome's point."""
    assert outcome.x is not None
    rows = backend.recover_multipliers and not outcome.has_duals and not clock.expired
    fixed = problem.with_integers_fixed(outcome.x)
    return judge_with_recovery(fixed, outcome, clock.options.tol, auxiliary(clock), rows)


def _attempt(
    asked: Any, model: Any, problem: Problem, options: Options, clock: Clock
) -> tuple[Any, Outcome, str]:
    """The backend that ran, its outcome, and a note.

    On ``auto``, the next has a turn after a crash, and once after any other failure on a small problem. The
    first may also hand over, and then waits at the end. An answer that has ``passed`` but is not sharp
    stands unless the next one is.
    """
    failures: list[tuple[Any, Outcome]] = []
    options = replace(options, replaceable=asked == "auto" and not options.extra)  # They are for one backend.
    waiting, passed = list[Any](), False
    for solver in chain(automatic_choices(model, problem), waiting) if asked == "auto" else [asked]:
        if asked != "auto":
            require_able(solver, problem)
        elif options.extra:
            require_runnable(solver, options.extra)
        if options.verbose:
            size = f"{problem.n_variables:,} variables and {problem.n_rows:,} rows"
            print(f"Solving {size} with '{name_of(solver)}'.")
        try:
            outcome = solver_for(backend_class(solver), clock, auxiliary(clock))(problem, options)
        except HandOver:
            if passed:
                break
            waiting.append(solver)
            options = replace(options, replaceable=False)
            continue
        settled = outcome.proof is not None or outcome.status == Status.LIMIT or len(problem.integers)
        judged = not (settled or outcome.x is None or outcome.error)
        verdict = outcome.verdict(problem, options.tol) if judged else None
        if (settled and not passed and outcome.error is None) or (verdict and verdict.sharp):
            return solver, outcome, "" if passed else "".join(starmap(_note, failures))
        failures.insert(0 if verdict and verdict.ok else len(failures), (solver, outcome))
        options = replace(options, replaceable=(passed := passed or bool(verdict and verdict.ok)))
        if options.extra or not problem.in_memory or isinstance(outcome.error, MemoryError):
            break  # The next would refuse, and hide the cause.
        waits = waiting and solver not in waiting
        if outcome.error is None and not waits and (len(failures) > 1 or explicit_entries(problem) > _SMALL):
            break
    return *min(failures, key=lambda failure: failure[1].error is not None), ""


def _note(name: str, lost: Outcome) -> str:
    return f" '{name}' had {f'raised {lost.message}' if lost.error else 'found no certified answer'}."


def _start(start: Result | str | None, problem: Problem, layout: Layout) -> Start | None:
    if isinstance(start, Result):
        if start._solution is None:
            return None
        x, y = start._solution.carried_to(layout)
    elif (isinstance(start, str) and start == "values") or (start is None and "nonlinear" in problem.needs):
        x, y = held_by_model(layout)  # Where a local method starts is part of a nonlinear model.
    elif start is None:
        return None
    else:
        raise ModelError(f"start is {start!r}. Pass an earlier Result, 'values' or None.")
    if not np.isfinite(x).any():
        return None
    x, y = in_full(problem, np.where(np.isfinite(x), x, 0.0), np.where(np.isfinite(y), y, 0.0))
    return Start(np.clip(x, problem.lb, problem.ub), y)


def in_full(problem: Problem, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """A model's values and multipliers, with zeros for the columns and rows that the compiler has added."""
    return np.append(x, np.zeros(problem.n_variables - len(x))), np.append(
        y, np.zeros(problem.n_rows - len(y))
    )
