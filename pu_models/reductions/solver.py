"""The call of a backend, and what comes back from it through the steps of a plan."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from ..backend import Answer, Backend, Options, Status
from ..backend.clock import OUT_OF_TIME, Clock
from ..certificate import Proof, Slopes, Verdict, judge
from ..problem import BackendError, Floats, Problem, Term


@dataclass(frozen=True, eq=False)
class Outcome:
    """An `Answer` of checked shape. ``x`` is None if there is no point.

    ``infeasible`` and ``unbounded`` are only a backend's claim, unless there is a ``proof``. ``ray`` is its
    evidence for that claim. ``has_duals`` is False if it left the multipliers out.
    """

    status: Status
    x: Floats | None = None
    y: Floats = field(default_factory=lambda: np.zeros(0))
    slopes: Slopes = ()
    iterations: int = 0
    message: str = ""
    history: tuple[float, ...] = ()
    error: BaseException | None = None
    has_duals: bool = True
    ray: Floats | None = None
    proof: Proof | None = None
    objective_bound: float | None = None
    gap_asked: float = 0.0

    @property
    def usable(self) -> bool:
        """Whether an outer method can go on from this point."""
        converged = self.status not in (Status.INFEASIBLE, Status.UNBOUNDED, Status.LIMIT, Status.FAILED)
        return (
            converged and self.x is not None and bool(np.isfinite(self.x).all() and np.isfinite(self.y).all())
        )

    def verdict(self, problem: Problem, tol: float) -> Verdict:
        """What the certificate says of the point."""
        assert self.x is not None
        return judge(problem, self.x, self.y, tol, self.slopes)

    def slopes_of(self, problem: Problem) -> dict[Term, Floats]:
        """The slopes that are known, by the atom of ``problem`` that they belong to."""
        slopes = () if self.x is None else self.slopes  # No rewrite carries those back without a point.
        return {term: own for term, own in zip(problem.atoms, slopes, strict=False) if own is not None}


Solve: TypeAlias = Callable[[Problem, Options], Outcome]


def call(backend: type[Backend], problem: Problem, options: Options, clock: Clock) -> Outcome:
    """The backend's own answer. It never raises by accident, and is told how much time is left."""
    if clock.expired:
        return Outcome(Status.LIMIT, message=OUT_OF_TIME)
    if (problem.lb == problem.ub).all():  # Solver libraries take this for a usage error.
        return Outcome(Status.OPTIMAL, problem.lb.copy(), np.zeros(problem.n_rows))
    options = replace(options, time_limit=clock.remaining().time_limit)
    try:
        outcome = checked(backend().solve(problem, options), problem)
    except BackendError:
        raise
    except BaseException as error:
        # A Rust solver's panic is no Exception, and has no class to import. Interruptions pass through.
        if not isinstance(error, Exception | SystemExit) and type(error).__name__ != "PanicException":
            raise
        outcome = Outcome(Status.FAILED, message=f"{type(error).__name__}: {error}", error=error)
    if clock.expired and outcome.status in (Status.LIMIT, Status.INACCURATE, Status.FAILED):
        return replace(outcome, status=Status.LIMIT, message=OUT_OF_TIME, error=None)  # whatever it says
    return outcome


def checked(answer: Answer, problem: Problem) -> Outcome:
    """An answer as an outcome. Raises if it has the wrong form."""
    if not isinstance(answer, Answer):
        raise TypeError(f"solve() returned a {type(answer).__name__}, not a pm.Answer")
    if answer.status not in list(Status):
        raise ValueError(f"the status {answer.status!r} is not one of {', '.join(Status)}")
    n, m, status = problem.n_variables, problem.n_rows, Status(answer.status)
    status = Status.OPTIMAL if status == Status.INTEGER_OPTIMAL else status  # That is the core's to say.
    outcome = Outcome(
        status,
        iterations=int(answer.iterations or 0),
        message=str(answer.message),
        history=tuple(map(float, answer.history)),
        has_duals=answer.row_duals is not None or not m,
        objective_bound=None if answer.objective_bound is None else float(answer.objective_bound),
        gap_asked=float(answer.gap_asked),
    )
    try:
        ray = (
            ("dual_ray", answer.dual_ray, m)
            if status == Status.INFEASIBLE
            else ("primal_ray", answer.primal_ray, n)
        )
        outcome = replace(outcome, ray=_vector(*ray))
        if answer.slopes and len(answer.slopes) != len(problem.terms):
            raise ValueError(
                f"the answer has slopes for {len(answer.slopes)} terms, not {len(problem.terms)}"
            )
        pairs = zip(answer.slopes or (), problem.terms, strict=False)
        slopes = [_vector("slopes", own, term.matrix.shape[0]) for own, term in pairs]
        y = _vector("row_duals", answer.row_duals, m)
        x = None if (x := _vector("x", answer.x, n)) is None else np.clip(x, problem.lb, problem.ub, out=x)
        return replace(outcome, x=x, y=np.zeros(m) if y is None else y, slopes=slopes)
    except ValueError:
        if status in (Status.OPTIMAL, Status.LOCALLY_OPTIMAL):
            raise
        return outcome  # Solvers leave anything in these fields when they have found nothing.


def _vector(name: str, values: Any, size: int) -> Floats | None:
    if values is None:
        return None
    vector = np.array(values, dtype=np.float64).ravel()
    if len(vector) != size:
        raise ValueError(f"the answer's {name} has {len(vector)} entries, and the problem needs {size}")
    return vector
