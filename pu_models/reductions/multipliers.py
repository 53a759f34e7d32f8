"""Evidence that a solver did not give: the slopes of atoms on their kinks, and the multipliers of rows.

They are those of a problem with the same first-order conditions at the point, which a small proximal term
keeps bounded. The point itself is never moved, so wrong evidence can only make the certificate fail.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from ..backend import Options, Start
from ..backend.scaling import equilibrate
from ..certificate import Verdict, judge
from ..problem import Floats, Problem, Rows
from .plan import Plan, Rewrite
from .solver import Outcome, Solve

_PROXIMAL = 1e-3  # in equilibrated units: so little that the point's own error does not show in the evidence


@dataclass(eq=False)
class Multipliers(Rewrite):
    """Completes the answers of a backend that asks for it, so that the other steps can rely on them."""

    problem: Problem
    tol: float
    auxiliary: Solve

    @classmethod
    def accepts(cls, problem: Problem, rest: Plan) -> bool:
        # With cones, those of the atoms are found once the atoms are back.
        return rest.backend.recover_multipliers and not any(group.cone for group in problem.rows)

    @classmethod
    def apply(cls, problem: Problem, options: Options, rest: Plan) -> Self | None:
        return None if rest.auxiliary is None else cls(problem, options.tol, rest.auxiliary)

    def invert(self, outcome: Outcome) -> Outcome:
        if outcome.has_duals or not outcome.usable:
            return outcome
        verdict = judge_with_recovery(self.problem, outcome, self.tol, self.auxiliary, rows=True)
        return replace(outcome, y=verdict.y, has_duals=True)


def judge_with_recovery(
    problem: Problem, outcome: Outcome, tol: float, solve: Solve, rows: bool = False
) -> Verdict:
    """The verdict on an outcome, with the slopes that it lacks; and, if ``rows``, with multipliers too."""
    verdict, known = outcome.verdict(problem, tol), outcome.slopes_of(problem)
    lacking = rows or any(
        not atom.loss.smooth and not atom.concave and atom not in known for atom in problem.atoms
    )
    if not lacking or verdict.primal > tol or not np.isfinite(verdict.z).all():
        return verdict
    if verdict.residual <= tol or (not rows and verdict.ok):
        return verdict
    x, y = verdict.x, verdict.y
    local = _local(problem, x, None if rows else y)
    found = solve(local, Options(tol=tol / 10, start=Start(x, np.zeros(local.n_rows))))
    if not found.usable:
        return verdict
    known |= found.slopes_of(local)
    recovered = judge(problem, x, found.y if rows else y, tol, [known.get(atom) for atom in problem.atoms])
    return min(verdict, recovered, key=lambda each: (not each.ok, each.residual))


def _local(problem: Problem, x: Floats, y: Floats | None) -> Problem:
    """All that is smooth becomes its tangent. Rows whose multipliers ``y`` are known join the objective."""
    kinked = tuple(term for term in problem.terms if not (term.loss.smooth or term.concave))
    smooth = replace(problem, terms=tuple(term for term in problem.terms if term not in kinked))
    linear, rows = smooth.value_and_gradient(x)[1], [_tangent(group, x) for group in problem.rows]
    if y is not None:
        linear -= sum(
            group.matrix.rmatvec(own) for group, own in zip(rows, problem.split_rows(y), strict=True)
        )
    local = replace(
        problem, linear=linear, terms=kinked, rows=tuple(rows) if y is None else (), function=None
    )
    local = replace(local, constant=0.0, quadratic=sp.csr_array(problem.quadratic.shape))
    scaling = equilibrate(local, x)
    stiffness = _PROXIMAL / (scaling.cost * scaling.columns**2)
    if y is None:  # Rows that are all but active have made the lengths tiny, and the pull as much too strong.
        stiffness /= max(1.0, np.abs(x / scaling.columns).max())
    for node in problem.nodes:
        stiffness[node.columns] = 0.0
    return replace(local, linear=linear - stiffness * x, quadratic=sp.diags_array(stiffness, format="csr"))


def _tangent(group: Rows, x: Floats) -> Rows:
    if group.function is None:
        return group
    jacobian = group.jacobian(x)
    shift = jacobian.matvec(x) - group.values(x)
    return Rows(group.name, jacobian, group.lower + shift, group.upper + shift)
