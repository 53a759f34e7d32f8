"""Hold a backend's answer against the planted one. Each function raises AssertionError with what is wrong."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ...backend import Answer, Backend, Options, Status
from ...backend.clock import Clock
from ...problem import Floats
from ...reductions import solver_for
from ...reductions.multipliers import judge_with_recovery
from ...reductions.solver import checked
from ...solving.choice import auxiliary
from ...solving.run import final_verdict
from .case import Case

_POINT = 1e-3  # the certificate's 1e-6 bounds the objective, and a point only to about its square root
_VALUE = 1e-5
_SIGNS = " The convention is ∇f = A⊤y + z, with y ≥ 0 on a row at its lower side."
_WITH_A_SOLUTION = (Status.OPTIMAL, Status.LOCALLY_OPTIMAL, Status.INACCURATE)


def require(condition: object, complaint: str) -> None:
    """An assertion that ``python -O`` keeps."""
    if not condition:
        raise AssertionError(complaint)


def judge_form(case: Case, answer: object) -> None:
    """The answer is an `Answer`, with fields that `solve` can read."""
    if not isinstance(answer, Answer):
        raise AssertionError(f"solve returned a {type(answer).__name__}, not a pm.Answer.")
    known = [status.value for status in Status]
    require(answer.status in known, f"The status {answer.status!r} is not one of {', '.join(known)}.")
    for name, expected in (("x", case.x), ("row_duals", case.row_duals)):
        if answer.status in _WITH_A_SOLUTION and (values := getattr(answer, name)) is not None:
            size = np.size(values)
            require(size == expected.size, f"{name} has {size} entries, and should have {expected.size}.")
    try:
        int(answer.iterations or 0), [*map(float, answer.history)]
    except (TypeError, ValueError, OverflowError):
        raise AssertionError(
            f"iterations is {answer.iterations!r} and history {answer.history!r}. "
            "They should be a number and a sequence of numbers."
        ) from None


def judge(case: Case, answer: Answer, may_lack_multipliers: bool = False) -> None:
    """The answer is the planted one or, where there are several, as good."""
    complaint = f"The status is '{answer.status}', but the problem is {case.status}."
    if case.status != "optimal":
        # A backend need not tell why it found no optimum, since the core searches for a ray itself.
        require(answer.status in (case.status, Status.INACCURATE, Status.FAILED), complaint)
        return
    require(answer.status in _WITH_A_SOLUTION, f"The status is '{answer.status}', but there is an optimum.")
    require(answer.x is not None, "The answer has no x.")
    x = _finite("x", answer.x)
    y = np.zeros_like(case.row_duals) if answer.row_duals is None else _finite("row_duals", answer.row_duals)
    _judge_feasibility(case, x)
    if "x" in case.unique:
        _require_close("x", x, case.x, case.units)
    found, best = case.objective(x), case.objective(case.x)
    require(abs(found - best) <= _VALUE * (case.cost + abs(best)), f"The objective is {found}, not {best}.")
    if case.integers:
        bound = answer.objective_bound
        require(
            bound is None or bound <= best + _VALUE, f"objective_bound is {bound}, above the optimum {best}."
        )
    elif case.cone:
        _require_close("row_duals", y, case.row_duals, case.cost, " Those of a cone lie in its dual cone.")
    elif answer.row_duals is not None or not may_lack_multipliers:
        _judge_multipliers(case, y)
        _require_certificate(case, answer)


def is_certified(backend: type[Backend], case: Case) -> None:
    """Behind the reductions, the backend ends with the planted answer and a certificate, or with a proof."""
    problem, clock = case.problem(), Clock(Options())
    outcome = solver_for(backend, clock, auxiliary(clock))(problem, clock.options)
    said = f"Behind the reductions the solve ended '{outcome.status}' ({outcome.message})"
    if case.status != "optimal":
        proved = outcome.status == case.status and outcome.proof is not None
        require(proved, f"{said}, with no proof that the problem is {case.status}.")
        return
    if outcome.status == Status.LIMIT:  # The backend has asked the core to stop, and has claimed nothing.
        return
    require(outcome.x is not None, f"{said}, but there is an optimum.")
    verdict = final_verdict(problem, outcome, backend, clock)
    require(
        verdict.certificate.ok, f"{said}, and refinement did not reach a certificate: {verdict.certificate}."
    )
    if "x" in case.unique:
        _require_close("x less the solution", verdict.x - case.x, 0 * case.x, case.units)


def _finite(name: str, values: ArrayLike | None) -> Floats:
    require(not np.iscomplexobj(np.asarray(values)), f"{name} is complex: {values!r}.")
    array = np.asarray(values, dtype=np.float64).ravel()
    require(np.isfinite(array).all(), f"{name} is not finite: {array}.")
    return array


def _judge_feasibility(case: Case, x: Floats) -> None:
    _, bodies, lower, upper = case.linearised(x)
    for name, values, least, most, unit in (
        ("x", x, case.lb, case.ub, case.units),
        ("row", bodies, lower, upper, 1),
    ):
        for i in np.flatnonzero(np.maximum(least - values, values - most) > _VALUE * (unit + np.abs(values))):
            raise AssertionError(f"{name}[{i}] is {values[i]:.9g}, outside [{least[i]:.9g}, {most[i]:.9g}].")


def _require_close(name: str, found: Floats, planted: Floats, unit: Floats | float, hint: str = "") -> None:
    for i in np.flatnonzero(np.abs(found - planted) > _POINT * (unit + np.abs(planted))):
        raise AssertionError(f"{name}[{i}] is {found[i]:.9g}, and should be {planted[i]:.9g}.{hint}")


def _judge_multipliers(case: Case, y: Floats) -> None:
    """Any optimal multipliers are complementary to any optimal point, so the planted point serves."""
    if "row_duals" in case.unique:
        _require_close("row_duals", y, case.row_duals, case.cost, _SIGNS)
    jacobian, bodies, lower, upper = case.linearised(case.x)
    reduced_costs = case.gradient(case.x) - jacobian.T @ y
    _require_complementary("row", y / case.cost, bodies - lower, upper - bodies)
    room = ((case.x - case.lb) / case.units, (case.ub - case.x) / case.units)
    _require_complementary("x", reduced_costs * case.units / case.cost, *room)


def _require_complementary(name: str, multipliers: Floats, below: Floats, above: Floats) -> None:
    pushes_in_vain = (np.abs(multipliers) > _POINT) & (np.where(multipliers > 0, below, above) > 1e-9)
    for i in np.flatnonzero(pushes_in_vain):
        side = "lower" if multipliers[i] > 0 else "upper"
        raise AssertionError(
            f"row_duals give {name}[{i}] the multiplier {multipliers[i]:.3g}, "
            f"but it is not at its {side} side.{_SIGNS}"
        )


def _require_certificate(case: Case, answer: Answer) -> None:
    # The error to first order is the backend's own. The bound is the core's, and would hide a small mistake.
    # Solvers' tolerances are absolute where the objective is below 1. One that aims at tol/100, as it is
    # advised to, must not fail because the kit has made the objective small.
    problem, tol = case.problem(), Options().tol
    found = judge_with_recovery(problem, checked(answer, problem), tol, auxiliary(Clock(Options())))
    tol *= max(1, 1 / (100 * min(case.cost, found.size)))
    require(
        max(found.primal, found.local_gap) <= tol,
        f"The answer is near the solution, but too rough for the certificate: primal {found.primal:.1e}, "
        f"gap {found.local_gap:.1e}. Either the solver's tolerances are not well below "
        "options.tol, or it was given a slightly different problem.",
    )
