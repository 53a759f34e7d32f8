"""Ipopt, as CasADi's wheel carries it, for smooth problems."""

from __future__ import annotations

from importlib.metadata import version

import numpy as np

from pu_models import Answer, Backend, Options, Problem

from ._shared.control import Watch, installed, refuse_remote_rows
from ._shared.scaling import equilibrate

_STATUSES = {
    "Solve_Succeeded": "optimal",
    "Infeasible_Problem_Detected": "infeasible",
    "Diverging_Iterates": "unbounded",
    "Maximum_Iterations_Exceeded": "limit",
    "User_Requested_Stop": "limit",
}


class IpoptBackend(Backend):
    """Ipopt's interior-point method on our own first and second derivatives."""

    accepts = frozenset({"rows", "quadratic", "smooth_loss", "nonlinear"})

    def solve(self, problem: Problem, options: Options) -> Answer:
        from ._shared.casadi_bridge import Ipopt

        refuse_remote_rows(problem, "ipopt")
        watch, program = Watch(options.time_limit), problem.smooth()
        start = np.zeros(problem.n_variables) if options.start is None else options.start.x
        start = np.clip(start, problem.lb, problem.ub)
        hessian = program.hessian(start, np.zeros(problem.n_rows))
        scaling = equilibrate(hessian, program.gradient(start), program.jacobian(start))
        settings = {
            "sb": "yes",
            "print_level": 5 if options.verbose else 0,
            "bound_relax_factor": 0.0,
            "tol": 1e-10,
            "mu_strategy": "adaptive",
        }
        x, y, word, iterations = watch.run(lambda: Ipopt(program, watch).solve(scaling, start, settings))
        status = _STATUSES.get(word, "inaccurate")
        return Answer(status=status, x=x, row_duals=y, iterations=iterations, message=word)

    @classmethod
    def version(cls) -> str:
        return f"CasADi {version('casadi')}"

    @classmethod
    def unavailable(cls) -> str | None:
        if installed("casadi"):
            return None
        return 'Ipopt comes with CasADi: run pip install ".[ipopt]" in a clone, or pip install casadi.'

    @classmethod
    def priority(cls, problem: Problem) -> float | None:
        return 40 if problem.in_memory else None
