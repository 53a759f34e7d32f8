"""One pass from a model to a judged result, which leaves the model as it is."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backend import Options, Start, Status
from ..backend.registry import backend_class
from ..certificate.kinks import judge_with_recovery
from ..certificate.optimality import Certificate, rejected
from ..modeling.compiler import Layout, Solution, compile_model, held_by_model
from ..problem import BackendError, ModelError, Problem
from ..problem.inputs import as_number
from ..reductions import Outcome, solver_for
from .choice import automatic_choices, require_able, require_runnable
from .result import NotSolvedError, Result


@dataclass(frozen=True)
class Request:
    """The arguments of `solve`, checked before any work is done."""

    solver: str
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
    problem, layout = compile_model(model, earlier, smooth=True)
    options = Options(
        tol=float(request.tol),
        start=_start(start, problem, layout),
        verbose=bool(request.verbose),
        extra=dict(request.options),
    )
    deadline = (
        None if request.time_limit is None or request.time_limit == np.inf else began + request.time_limit
    )
    plain = _without_a_backend(problem)
    solver, outcome, note = _attempt(request.solver, problem, options, deadline, plain)

    certificate, objective, solution = rejected(), np.nan, None
    if outcome.x is not None:
        verdict = judge_with_recovery(problem, outcome.x, outcome.y, options.tol, outcome.slopes)
        certificate, objective = verdict.certificate, layout.sign * verdict.objective
        solution = Solution(layout, outcome.x, verdict.y, verdict.z)
        if abs(problem.constant) > 1e5 * max(abs(objective), 1e-3):
            # A square such as (w − w₀)² was multiplied out, and its parts have cancelled.
            objective = solution.value(layout.objective.expr)
    status, message = _conclusion(outcome, certificate, problem, solver, options.tol)
    if plain and not certificate.ok:
        message = f"The model is infeasible: {plain.message}. Correct its bounds and fixed values."
    message += note
    history = tuple(layout.sign * value for value in outcome.history)
    seconds = time.perf_counter() - began
    result = Result(
        status, objective, certificate, solver, outcome.iterations, seconds, message, history, solution
    )
    if request.verbose:
        print(f"{status}: objective {objective:.10g} in {seconds:.3g} s. {message}")
    if request.strict and not certificate.ok:
        raise NotSolvedError(result) from outcome.error
    return result


def _attempt(
    asked: str, problem: Problem, options: Options, deadline: float | None, plain: Outcome | None
) -> tuple[str, Outcome, str]:
    """The backend that ran, its outcome, and a note. If ``auto`` meets a crash, the next has a turn."""
    crashes: list[tuple[str, Outcome]] = []
    for solver in automatic_choices(problem) if asked == "auto" else [asked]:
        require_runnable(solver, options.extra)
        require_able(solver, problem)
        if options.verbose:
            print(f"Solving {problem.n_variables:,} variables and {problem.n_rows:,} rows with '{solver}'.")
        outcome = plain or solver_for(backend_class(solver), deadline)(problem, options)
        if outcome.error is None:
            return (
                solver,
                outcome,
                "".join(f" '{name}' had raised {crash.message}." for name, crash in crashes),
            )
        crashes.append((solver, outcome))
        if options.extra or not problem.in_memory or isinstance(outcome.error, MemoryError):
            break  # The next would refuse, and hide the cause.
    return *crashes[0], ""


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
    x = np.clip(np.where(np.isfinite(x), x, 0.0), problem.lb, problem.ub)
    return Start(x, np.where(np.isfinite(y), y, 0.0))


def _without_a_backend(problem: Problem) -> Outcome | None:
    """The outcome of a problem that is plain to see, and that solver libraries take for a usage error."""
    sides = (
        (problem.lb, problem.ub, problem.variable_name),
        (problem.lower, problem.upper, problem.row_name),
    )
    for lower, upper, name in sides:
        if (crossed := lower > upper).any():
            where = name(int(np.argmax(crossed)))
            return Outcome(Status.INFEASIBLE, message=f"the lower side of '{where}' is above its upper side")
    if (problem.lb == problem.ub).all():
        return Outcome(
            Status.INFEASIBLE,
            problem.lb.copy(),
            np.zeros(problem.n_rows),
            message="every variable is fixed, and a row is not met",
        )
    return None


def _conclusion(
    outcome: Outcome, certificate: Certificate, problem: Problem, solver: str, tol: float
) -> tuple[Status, str]:
    """The status and the message. Only the certificate can make an answer optimal."""
    if certificate.ok:
        if problem.convex:
            return Status.OPTIMAL, f"The certificate passed at tol={tol:g}."
        return (
            Status.LOCALLY_OPTIMAL,
            f"The certificate passed at tol={tol:g}, on a model not known to be convex.",
        )
    said = f" ({outcome.message})" if outcome.message else ""
    if outcome.status in (Status.INFEASIBLE, Status.UNBOUNDED):
        remedy = (
            "for constraints that contradict"
            if outcome.status == Status.INFEASIBLE
            else "for a missing bound or penalty"
        )
        return outcome.status, (
            f"The backend '{solver}' reports that the model is {outcome.status}{said}. That is the backend's "
            f"word, and is not certified. Look {remedy}."
        )
    if outcome.status == Status.LIMIT:
        return (
            Status.LIMIT,
            f"The backend '{solver}' stopped at a limit{said}. Raise it, or try another solver.",
        )
    if outcome.status == Status.FAILED or not outcome.usable:
        return Status.FAILED, f"The backend '{solver}' gave no usable answer{said}. Try another solver."
    return Status.INACCURATE, (
        f"The answer of backend '{solver}'{said} failed the certificate at tol={tol:g}: primal "
        f"{certificate.primal:.1e}, dual {certificate.dual:.1e}, gap {certificate.gap:.1e}, worst at "
        f"'{certificate.worst}'. Rescale the data, or try another solver."
    )
