"""HiGHS, through highspy, for LPs and convex QPs."""

from __future__ import annotations

from importlib.metadata import version
from typing import Any

import numpy as np
import scipy.sparse as sp

from pu_models import Answer, Backend, Options, Problem
from pu_models.problem import SparseQP

from ._shared.control import Watch, installed, refuse_remote_rows
from ._shared.scaling import equilibrate

_STATUSES = {
    "kOptimal": "optimal",
    "kInfeasible": "infeasible",
    "kUnbounded": "unbounded",
    "kTimeLimit": "limit",
    "kIterationLimit": "limit",
    "kInterrupt": "limit",
}


class HighsBackend(Backend):
    """HiGHS's interior-point method HiPO for QPs, and its simplex method for LPs."""

    def solve(self, problem: Problem, options: Options) -> Answer:
        refuse_remote_rows(problem, "highs")
        watch = Watch(options.time_limit)
        qp = problem.sparse()
        scaling = equilibrate(qp.P, qp.q, qp.A)
        highs = _load(scaling.apply(qp), options)
        highs.setOptionValue("time_limit", watch.seconds_left)
        watch.run(highs.run)
        solution = highs.getSolution()
        x, y = scaling.restore(np.array(solution.col_value), np.array(solution.row_dual))
        status = _STATUSES.get(highs.getModelStatus().name, "inaccurate")
        return Answer(status=status, x=x, row_duals=y, iterations=highs.getInfo().ipm_iteration_count)

    @classmethod
    def version(cls) -> str:
        return version("highspy")

    @classmethod
    def unavailable(cls) -> str | None:
        if installed("highspy") and installed("highspy_extras"):
            return None
        return 'Install HiGHS with its interior-point method: pip install "highspy[extras]".'

    @classmethod
    def priority(cls, problem: Problem) -> float | None:
        return 50 if problem.in_memory else None


def _load(qp: SparseQP, options: Options) -> Any:
    import highspy

    highs = highspy._Highs()
    highs.setOptionValue("output_flag", options.verbose)
    highs.setOptionValue("solver", "hipo" if qp.P.nnz else "simplex")
    highs.setOptionValue("ipm_optimality_tolerance", 1e-10)
    highs.setOptionValue("ipm_iteration_limit", 200)
    hessian = sp.csc_array(sp.tril(qp.P))
    rows, columns = qp.A.shape
    highs.passModel(
        *(columns, rows, qp.A.nnz, hessian.nnz, 1, 1, 1, 0.0),
        *(qp.q, qp.lb, qp.ub, qp.lower, qp.upper),
        *(qp.A.indptr, qp.A.indices, qp.A.data, hessian.indptr, hessian.indices, hessian.data),
        np.zeros(columns, dtype=np.int32),
    )
    return highs
