"""What passes between the reductions and a backend."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from ..backend import Answer, Backend, Options, Status
from ..certificate.optimality import Slopes
from ..problem import BackendError, Floats, Problem


@dataclass(frozen=True, eq=False)
class Outcome:
    """An `Answer` of checked shape. ``x`` is None if there is no point."""

    status: Status
    x: Floats | None = None
    y: Floats = field(default_factory=lambda: np.zeros(0))
    slopes: Slopes = field(default_factory=dict)
    iterations: int = 0
    message: str = ""
    history: tuple[float, ...] = ()
    error: BaseException | None = None

    @property
    def usable(self) -> bool:
        """Whether an outer method can go on from this point."""
        converged = self.status in (Status.OPTIMAL, Status.LOCALLY_OPTIMAL, Status.INACCURATE)
        return (
            converged and self.x is not None and bool(np.isfinite(self.x).all() and np.isfinite(self.y).all())
        )


Solver: TypeAlias = Callable[[Problem, Options], Outcome]


def calling(backend: type[Backend], deadline: float | None) -> Solver:
    """The backend as a solver that never raises by accident, and is told how much time is left."""

    def solver(problem: Problem, options: Options) -> Outcome:
        left = None if deadline is None else deadline - time.perf_counter()
        if left is not None and left <= 0:
            return Outcome(Status.LIMIT, message="the time limit was reached")
        try:
            return _checked(backend().solve(problem, replace(options, time_limit=left)), problem)
        except BackendError:
            raise
        except BaseException as error:
            # A Rust solver's panic is no Exception, and has no class to import. Interruptions pass through.
            if not isinstance(error, Exception | SystemExit) and type(error).__name__ != "PanicException":
                raise
            return Outcome(Status.FAILED, message=f"{type(error).__name__}: {error}", error=error)

    return solver


def _checked(answer: Answer, problem: Problem) -> Outcome:
    if not isinstance(answer, Answer):
        raise TypeError(f"solve() returned a {type(answer).__name__}, not a pm.Answer")
    if answer.status not in list(Status):
        raise ValueError(f"the status {answer.status!r} is not one of {', '.join(Status)}")
    outcome = Outcome(
        Status(answer.status),
        iterations=int(answer.iterations or 0),
        message=str(answer.message),
        history=tuple(map(float, answer.history)),
    )
    try:
        x = None if answer.x is None else _vector("x", answer.x, problem.n_variables)
        duals = np.zeros(problem.n_rows) if answer.row_duals is None else answer.row_duals
        return replace(outcome, x=x, y=_vector("row_duals", duals, problem.n_rows))
    except ValueError:
        if outcome.status in (Status.OPTIMAL, Status.LOCALLY_OPTIMAL):
            raise
        return outcome  # Solvers leave anything in these fields when they have found nothing.


def _vector(name: str, values: object, size: int) -> Floats:
    vector = np.array(values, dtype=np.float64).ravel()
    if len(vector) != size:
        raise ValueError(f"the answer's {name} has {len(vector)} entries, and the problem needs {size}")
    return vector
