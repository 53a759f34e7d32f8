"""Ipopt, as CasADi's wheel carries it, for smooth problems."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pu_models import Answer, Options, Problem
from pu_models.backend.clock import Clock
from pu_models.backend.refusals import choice_option, count_option
from pu_models.problem import Floats, SmoothProgram

from ..adapter import Adapter

# On a double hinge this takes a sixth of the iterations. It has no safeguards, so a plain run may follow.
_PREDICTOR_CORRECTOR = {"mehrotra_algorithm": "yes", "max_iter": 100}


class IpoptBackend(Adapter):
    """Ipopt's interior-point method, on the problem's own first and second derivatives.

    Its options are ``max_iterations``, ``mu_strategy`` and any of Ipopt's own.
    """

    accepts = frozenset({"rows", "quadratic", "smooth_loss", "nonlinear"})
    option_names = frozenset({"max_iterations", "mu_strategy"})
    name, modules, caps, bytes_per_entry = "ipopt", ("casadi",), ("max_iter",), 400
    advice = 'Install Ipopt with pip install ".[ipopt]" in a clone of pu-models, or with pip install casadi.'

    def run(self, problem: Problem, native: dict[str, Any], clock: Clock) -> Answer:
        from .casadi_bridge import Ipopt

        options = clock.options
        program, settings = problem.smooth(), _settings(problem, options) | native
        with np.errstate(all="ignore"):
            start = next((x for x in _starts(problem, options) if _defined_at(program, x)), None)
        if start is None:
            return Answer(status="failed", message=_NO_START)
        ipopt, answer = Ipopt(program, clock), Answer(status="inaccurate")
        if _is_qp(problem) and options.start is None and not options.extra:
            # Unperturbed, dependent equations let the multipliers diverge, which hides any error from Ipopt.
            several = {"perturb_always_cd": "yes"} if np.sum(program.lower == program.upper) > 1 else {}
            answer = clock.run(lambda: ipopt.solve(start, settings | _PREDICTOR_CORRECTOR | several))
        if answer.status not in ("optimal", "limit"):
            again = clock.run(lambda: ipopt.solve(start, settings))
            answer = replace(again, iterations=answer.iterations + again.iterations)
        return answer

    def set_up_with(self, native: dict[str, Any]) -> None:
        import casadi

        x = casadi.MX.sym("x")
        casadi.nlpsol("ipopt", "ipopt", {"x": x, "f": x**2}, {"ipopt": native})

    @classmethod
    def version(cls) -> str:
        """The version of CasADi, which settles that of Ipopt."""
        return f"CasADi {super().version()}"

    @classmethod
    def priority(cls, problem: Problem) -> float | None:
        """Below the QP solvers, which cannot take a nonlinear problem and so leave it to this one."""
        return 40 if problem.in_memory else None


def _settings(problem: Problem, options: Options) -> dict[str, Any]:
    linear_rows = "yes" if all(group.function is None for group in problem.rows) else "no"
    # The adaptive rule can drop the barrier at once, and the iterates then zigzag around a curved row.
    barriers = ("adaptive", "monotone") if problem.convex else ("monotone", "adaptive")
    return {
        "sb": "yes",
        "print_level": 5 if options.verbose else 0,
        "option_file_name": "",  # an ipopt.opt in the working directory is meant for another program
        "bound_relax_factor": 0.0,
        "nlp_lower_bound_inf": -1e300,
        "nlp_upper_bound_inf": 1e300,
        "tol": 1e-10,
        "max_iter": count_option(options, "ipopt", "max_iterations", 300 if problem.convex else 3000),
        "mu_strategy": choice_option(options, "ipopt", "mu_strategy", barriers),
        # Damped steps are at most 1e12 long, and would never reach the default of 1e20.
        "diverging_iterates_tol": 1e13,
        "mumps_mem_percent": 50,  # it grows on demand; the default maps 11 times the need each iteration
        "watchdog_shortened_iter_trigger": 0,  # its unchecked full steps fly off where a loss is flat
        # CasADi reports a NaN as a failed call. Ipopt's own check then reads a vector that was never filled.
        "check_derivatives_for_naninf": "no",
        "jac_c_constant": linear_rows,
        "jac_d_constant": linear_rows,
        "hessian_constant": "yes" if _is_qp(problem) else "no",
    }


def _is_qp(problem: Problem) -> bool:
    return set(problem.needs) <= {"rows", "quadratic"}


def _starts(problem: Problem, options: Options) -> Iterator[Floats]:
    """Zero is often a saddle or a pole of a nonlinear expression, so those start from a generic point."""
    lb, ub = problem.lb, problem.ub
    if options.start is not None:
        yield np.clip(options.start.x, lb, ub)
    if problem.convex:
        yield np.clip(0.0, lb, ub)
    generic = np.random.default_rng(0).uniform(0.25, 0.75, problem.n_variables)
    margin = generic * np.minimum(ub - lb, 1) / 2
    for size in (1, 0.01, 10, -1, 1000, -1000):
        yield np.clip(size * generic, lb + margin, ub - margin)


def _defined_at(program: SmoothProgram, x: Floats) -> bool:
    parts = (program.objective(x), program.gradient(x), program.constraints(x), program.jacobian(x).data)
    return all(np.isfinite(part).all() for part in parts)


_NO_START = (
    "The objective or a constraint is undefined at each starting point that was tried. "
    "Give the variables values at which all are defined, and pass start='values'."
)
