"""Clarabel, an interior-point method for QPs and cones."""

from __future__ import annotations

from collections.abc import Callable
from math import isqrt
from typing import Any

import numpy as np
import scipy.sparse as sp

from pu_models import Answer, Options, Problem
from pu_models.backend.clock import Clock
from pu_models.backend.cone_form import ConeForm
from pu_models.backend.refusals import count_option
from pu_models.backend.work import Structure
from pu_models.problem import ConicProgram, require_memory
from pu_models.problem.atoms import LambdaMax, NegativeLogDet
from pu_models.problem.ordering import fills_in

from .adapter import CAPPED, Adapter, require_known

_SETUP = 0.015  # the work of writing a problem out, and of polishing its answer
_NEWTON_STEPS = 6  # QPs for a smooth loss
_PROXIMAL = 0.2  # the work of the augmented Lagrangian on a small matrix
_FLAT = 1.2  # the same on a linear objective over cones, where its Newton systems are hard
_BLOCK_BYTES = 30  # for each entry of a semidefinite cone's block
_STATUSES = {
    "Solved": "optimal",
    "PrimalInfeasible": "infeasible",
    "AlmostPrimalInfeasible": "infeasible",
    "DualInfeasible": "unbounded",
    "AlmostDualInfeasible": "unbounded",
    "CallbackTerminated": "limit",
    "MaxTime": "limit",
    "MaxIterations": CAPPED,
}


class ClarabelBackend(Adapter):
    """Minimises ``½x⊤Px + q⊤x`` with ``b − Ax`` in a product of cones.

    Its options are ``max_iterations`` and Clarabel's own settings.
    """

    accepts = frozenset(
        {"rows", "quadratic", "second_order_cone", "exponential_cone", "power_cone", "semidefinite_cone"}
    )
    name, modules, caps = "clarabel", ("clarabel",), ("max_iter",)
    advice = "Install it with pip install clarabel."

    def run(self, problem: Problem, native: dict[str, Any], clock: Clock) -> Answer:
        import clarabel

        if "semidefinite_cone" in problem.needs:
            blocks = _BLOCK_BYTES * Structure.of(problem).blocks
            require_memory(blocks, "'clarabel', on these semidefinite cones,", "Use solver='numpy' or 'scs'")
        program, settings = problem.conic(), _settings(clock.options, native)
        form, cones = _in_cones(program)
        hessian, matrix = sp.csc_matrix(sp.triu(program.P)), sp.csc_matrix(form.matrix)
        solver = clarabel.DefaultSolver(hessian, program.q, matrix, form.sides, cones, settings)
        gaps, enough = [np.inf], clock.options.tol / 200 * (clock.options.replaceable and bool(program.cones))

        def stop(info: Any) -> bool:
            """On a cone, the last digits can take as many iterations as all before them."""
            gap = info.gap_abs / max(abs(info.cost_primal), 1e-300)
            gaps.append(max(gap, 5 * info.res_primal, info.res_dual))
            return clock.expired or gaps[-2] / 10 < gaps[-1] < enough

        solver.set_termination_callback(stop)
        found = clock.run(solver.solve)

        word, y = str(found.status), (np.array(found.z) @ form.picks)[: problem.n_rows]
        status = "optimal" if gaps[-1] < enough else _STATUSES.get(word, "inaccurate")
        ending = {"status": status, "iterations": found.iterations, "message": f"Clarabel: {word}."}
        if status in ("infeasible", "unbounded"):
            return Answer(dual_ray=y, primal_ray=found.x, **ending)
        return Answer(x=np.clip(found.x, program.lb, program.ub), row_duals=y, **ending)

    def set_up_with(self, native: dict[str, Any]) -> None:
        """Clarabel checks the values of some settings only when it gets a problem."""
        import clarabel

        one, cones = sp.csc_matrix(np.ones((1, 1))), [clarabel.ZeroConeT(1)]
        clarabel.DefaultSolver(one, np.ones(1), one, np.ones(1), cones, _settings(Options(), native))

    @classmethod
    def priority(cls, problem: Problem) -> float | None:
        """First where it should cost the least and its factors stay small. Else second, or on a QP third."""
        if not problem.in_memory or "nonlinear" in problem.needs:
            return None
        structure = Structure.of(problem)
        smooth = any(term.loss.smooth and not term.loss.polynomial for term in problem.terms)
        work = _SETUP + structure.compiled
        if "smooth_loss" in problem.needs and problem.needs.keys().isdisjoint(
            {"atom", "any_smooth", "proximal"}
        ):
            work *= _NEWTON_STEPS  # Each is set up anew.
        elif smooth:  # The rival needs no cones, and with a short side no sparse factors either.
            work *= 6 if min(structure.linking, problem.n_variables) <= 1000 else 2.5
        rival = structure.structured if not structure.blocks else _FLAT if _is_flat(problem) else _PROXIMAL
        return 110 if work < rival and not fills_in(problem) else 55 if structure.curved else 45


def _is_flat(problem: Problem) -> bool:
    cones = "semidefinite_cone" in problem.needs or bool(problem.nodes)
    cones |= any(isinstance(term.loss, LambdaMax) for term in problem.terms)
    bent = any(isinstance(term.loss, NegativeLogDet) for term in problem.terms) and not problem.nodes
    return cones and not (bent or problem.quadratic.nnz or "quadratic" in problem.needs)


def _settings(options: Options, native: dict[str, Any]) -> Any:
    import clarabel

    settings = clarabel.DefaultSettings()
    settings.verbose = options.verbose
    settings.max_iter = count_option(options, "clarabel", "max_iterations", 200)
    settings.tol_feas = min(options.tol / 1e4, 1e-8)
    # Where a constraint is active without a multiplier, both approach zero only as the root of the gap.
    settings.tol_gap_abs = settings.tol_gap_rel = min(max(options.tol**2, 1e-14), 1e-8)
    settings.presolve_enable = False  # It only drops sides beyond 1e20, and those that are left are meant.
    for name, value in native.items():
        require_known(name, dir(settings))
        setattr(settings, name, value)
    return settings


def _in_cones(program: ConicProgram) -> tuple[ConeForm, list[Any]]:
    """The rows in Clarabel's form, and its cones for them."""
    import clarabel

    makers: dict[str, Callable[[slice], Any]] = {
        "second_order_cone": lambda rows: clarabel.SecondOrderConeT(rows.stop - rows.start),
        "exponential_cone": lambda rows: clarabel.ExponentialConeT(),
        "power_cone": lambda rows: clarabel.PowerConeT(program.exponents[rows.start]),
        "semidefinite_cone": lambda rows: clarabel.PSDTriangleConeT(isqrt(2 * (rows.stop - rows.start))),
    }
    in_cones = np.zeros(len(program.lower), bool)
    for _, rows in program.cones:
        in_cones[rows] = True
    form = ConeForm.of(program, np.flatnonzero(in_cones))
    linear = [clarabel.ZeroConeT(form.equations), clarabel.NonnegativeConeT(form.inequalities)]
    return form, linear + [makers[kind](rows) for kind, rows in program.cones]
