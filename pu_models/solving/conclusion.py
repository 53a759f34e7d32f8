"""The status of a solve, and a message that names its cause. Only our own tests can back a status."""

from __future__ import annotations

import numpy as np

from ..backend import Options, Status
from ..certificate import Certificate, Proof
from ..problem import Problem
from ..problem.atoms.checks import wrong_curvature
from ..reductions import Outcome

_SHOWN = 8  # names in a message


def conclusion(
    outcome: Outcome, certificate: Certificate, problem: Problem, solver: str, options: Options
) -> tuple[Status, str]:
    """What came of ``outcome``, which ``certificate`` has judged."""
    tol, said = options.tol, f" ({outcome.message})" if outcome.message else ""
    if certificate.ok:
        if len(problem.integers):
            return Status.INTEGER_OPTIMAL, (
                f"The certificate passed at tol={tol:g} with the integers fixed. That no other choice of "
                f"them beats objective_bound is the word of '{solver}'."
            )
        if problem.convex:
            return Status.OPTIMAL, f"The point is feasible, and within tol={tol:g} of a bound by duality."
        return (
            Status.LOCALLY_OPTIMAL,
            f"The certificate passed at tol={tol:g}, on a model not known to be convex.",
        )
    if outcome.proof is not None:
        return _proved(outcome.proof, problem)
    cause = _faulty_loss(problem) or _runaway(outcome, problem)
    if outcome.status == Status.LIMIT:
        return (
            Status.LIMIT,
            f"The backend '{solver}' stopped at a limit{said}. {cause or 'Raise it, or try another solver.'}",
        )
    if len(problem.integers) and outcome.status == Status.INFEASIBLE and problem.convex:
        return Status.INFEASIBLE, (
            f"No choice of the integers is feasible, by the word of '{solver}'{said}. No contradiction was "
            "found in the constraints without them. Relax a constraint, or a variable's domain."
        )
    if len(problem.integers) and outcome.status == Status.INACCURATE:
        return Status.INACCURATE, f"The backend '{solver}' did not settle the integers{said}."
    lost = outcome.error is None and not certificate.primal <= tol
    if lost and "nonlinear" in problem.needs:
        start = (
            "the model's values"
            if options.start is not None
            else "a point of its own, as the model has no values"
        )
        return Status.FAILED, (
            f"The backend '{solver}' found no feasible point{said}, from its start at {start}. "
            "The model is not known to be convex, so there may be one elsewhere. Start nearer to one."
        )
    if outcome.status in (Status.INFEASIBLE, Status.UNBOUNDED):
        return Status.FAILED, (
            f"The backend '{solver}' takes the model for {outcome.status}{said}, but no ray was found that "
            "proves it. Look for constraints that barely meet and for a missing bound, or try another solver."
        )
    if not outcome.usable:
        return (
            Status.FAILED,
            f"The backend '{solver}' gave no usable answer{said}. {cause or 'Try another solver.'}",
        )
    if not outcome.has_duals and certificate.primal <= tol:
        cause = "It returned no multipliers, which the certificate needs. Set row_duals in its Answer."
    elif max(certificate.primal, certificate.dual, certificate.gap) <= tol:
        cause = "The point is a maximum or a saddle. Start from another."
    return Status.INACCURATE, (
        f"The answer of backend '{solver}'{said} failed the certificate at tol={tol:g}: primal "
        f"{certificate.primal:.1e}, dual {certificate.dual:.1e}, gap {certificate.gap:.1e}, worst at "
        f"'{certificate.worst}'. {cause or 'Try another solver, or a larger tol.'}"
    )


def _proved(proof: Proof, problem: Problem) -> tuple[Status, str]:
    if proof.ray is None:
        return Status.INFEASIBLE, (
            f"No point meets {_listed(list(proof.conflict), len(proof.conflict))}. "
            "Correct or relax that; result.conflict has the weights in the contradiction."
        )
    moves = np.abs(proof.ray)
    for node in problem.nodes:
        moves[node.columns] = 0.0
    count = int(np.count_nonzero(moves))
    names = [problem.variable_name(int(j)) for j in np.argsort(-moves, kind="stable")[: min(count, _SHOWN)]]
    return Status.UNBOUNDED, (
        f"The objective improves without end along a ray that moves {_listed(names, count)}. "
        "Add a bound or a penalty; result.ray(var) has the direction."
    )


def _listed(names: list[str], count: int) -> str:
    *others, last = [f"'{name}'" for name in names[:_SHOWN]] + [f"{count - _SHOWN:,} more"] * (count > _SHOWN)
    return f"{', '.join(others)} and {last}" if others else last


def _runaway(outcome: Outcome, problem: Problem) -> str | None:
    """An objective that improves ever more slowly has no optimum, and no ray either."""
    sizes = (
        np.abs(np.nan_to_num(outcome.x)) * np.isinf(problem.ub - problem.lb)
        if outcome.x is not None
        else np.zeros(1)
    )
    if sizes.max() < 1e11:
        return None
    name = problem.variable_name(int(np.argmax(sizes)))
    return f"'{name}' has reached {sizes.max():.0e}. If no optimum is attained, add a bound or a penalty."


def _faulty_loss(problem: Problem) -> str | None:
    """Newton steps trust a loss's curvature, which the model need not have got right to be valid."""
    for term in problem.atoms:
        if term.loss.smooth and term.loss.entrywise and (z := wrong_curvature(term.loss)) is not None:
            return (
                f"The curvature of the loss in '{term.name}' is not the slope of its derivative near "
                f"z = {z:g}. Correct it."
            )
    return None
