"""PIQP as a backend of pu-models. Once this is installed, ``pm.solve(model, solver="piqp")`` finds it."""

from importlib.metadata import version

import numpy as np

import pu_models as pm

STATUSES = {
    "PIQP_SOLVED": "optimal",
    "PIQP_PRIMAL_INFEASIBLE": "infeasible",
    "PIQP_DUAL_INFEASIBLE": "unbounded",
    "PIQP_MAX_ITER_REACHED": "inaccurate",
}


class PiqpBackend(pm.Backend):
    """A proximal interior-point method for QPs. PIQP has no clock, so ``time_limit`` does not stop it."""

    def solve(self, problem: pm.Problem, options: pm.Options) -> pm.Answer:
        import piqp

        qp = problem.sparse()
        equal = qp.lower == qp.upper
        ranged = ~equal & (np.isfinite(qp.lower) | np.isfinite(qp.upper))  # PIQP warns of free rows
        solver = piqp.SparseSolver()
        solver.settings.verbose = options.verbose
        solver.settings.eps_abs = solver.settings.eps_duality_gap_abs = options.tol * 1e-4
        solver.settings.eps_rel = solver.settings.eps_duality_gap_rel = options.tol * 1e-6
        equations = (qp.A[equal], qp.lower[equal])
        ranges = (qp.A[ranged], qp.lower[ranged], qp.upper[ranged])
        solver.setup(qp.P, qp.q, *equations, *ranges, qp.lb, qp.ub)
        status, found = solver.solve().name, solver.result

        # PIQP has ∇f + A⊤y + G⊤(z_u − z_l) = 0, where pu-models has ∇f = A⊤y.
        row_duals = np.zeros(len(equal))
        row_duals[equal], row_duals[ranged] = -found.y, found.z_l - found.z_u
        return pm.Answer(
            status=STATUSES.get(status, "failed"), x=found.x, row_duals=row_duals, iterations=found.info.iter
        )

    @classmethod
    def version(cls) -> str:
        return version("piqp")
