"""HiGHS, through highspy, for LPs and convex QPs."""

from __future__ import annotations

from importlib.metadata import version
from typing import Any

import numpy as np
import scipy.sparse as sp

from pu_models import Answer, Backend, BackendError, Options, Problem
from pu_models.backend.clock import Clock
from pu_models.backend.polish import polished
from pu_models.backend.refusals import choice_option, count_option, installed, require_room
from pu_models.problem import Floats, SparseQP

_INSTALL = 'Install HiGHS with its interior-point method: pip install "highspy[extras]".'
_BYTES_PER_ENTRY = 200  # at the peak, over our copies of a matrix and those of HiGHS
_SERIAL_ENTRIES = 100_000  # below this, starting threads costs more than they save
_SETTINGS = {
    "ipm_optimality_tolerance": 1e-10,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "small_matrix_value": 1e-12,
    "large_matrix_value": np.inf,
    "infinite_bound": np.inf,
    "infinite_cost": np.inf,
    "hipo_system": "augmented",  # with the normal equations, a QP without rows can crash the process
}
_STATUSES = {
    "kOptimal": "optimal",
    "kInfeasible": "infeasible",
    "kUnbounded": "unbounded",
    "kUnboundedOrInfeasible": "unbounded",
    "kTimeLimit": "limit",
    "kInterrupt": "limit",
}


class HighsBackend(Backend):
    """HiGHS's interior-point method HiPO for QPs, and its simplex method for LPs.

    Its options are ``max_iterations``, ``threads`` and, for LPs, ``lp_method`` and ``presolve``. HiGHS's
    active-set QP solver is not offered: it can stall, or end the process, on degenerate problems.
    """

    option_names = frozenset({"max_iterations", "threads", "lp_method", "presolve"})

    def solve(self, problem: Problem, options: Options) -> Answer:
        clock = Clock(options)
        require_room(problem, "highs", _BYTES_PER_ENTRY)
        qp = problem.sparse()
        settings = _settings(qp, options)
        return polished(problem, clock.run(lambda: _run(qp, settings, clock)), clock)

    @classmethod
    def version(cls) -> str:
        """highspy's version."""
        return version("highspy")

    @classmethod
    def unavailable(cls) -> str | None:
        """Without its extras, highspy has only the active-set method for QPs."""
        return None if installed("highspy") and installed("highspy_extras") else _INSTALL

    @classmethod
    def priority(cls, problem: Problem) -> float | None:
        """Below ``numpy``, which works on the arrays where they are."""
        return 50 if problem.in_memory else None


def _settings(qp: SparseQP, options: Options) -> dict[str, Any]:
    lp_method = choice_option(options, "highs", "lp_method", ("simplex", "hipo", "ipx"))
    threads = 1 if qp.A.nnz + qp.P.nnz < _SERIAL_ENTRIES else 0
    return {
        **_SETTINGS,
        "solver": "hipo" if qp.P.nnz else lp_method,
        "presolve": choice_option(options, "highs", "presolve", ("choose", "on", "off")),
        "threads": count_option(options, "highs", "threads", threads, most=1024),
        "output_flag": bool(options.verbose),
        "ipm_iteration_limit": count_option(options, "highs", "max_iterations", 200),
        "simplex_iteration_limit": count_option(options, "highs", "max_iterations", 2**31 - 1),
    }


def _run(qp: SparseQP, settings: dict[str, Any], clock: Clock) -> Answer:
    import highspy

    # The subclass `Highs` prints a banner before it can be told not to.
    highs = highspy._Highs()  # type: ignore[attr-defined]
    highs.setOptionValue("output_flag", False)
    for name, value in {**settings, "time_limit": clock.seconds_left}.items():
        if highs.setOptionValue(name, value) != highspy.HighsStatus.kOk:
            raise BackendError(f"HiGHS refused the setting {name}={value!r}. {_INSTALL}")
    _pass_model(highs, qp)  # It drops small entries as it reads them, so the options come first.

    def interrupt(kind: int, message: str, progress: Any, reply: Any, user_data: None) -> None:
        reply.user_interrupt = clock.expired

    highs.setCallback(interrupt, None)
    highs.startCallback(highspy.cb.HighsCallbackType.kCallbackIpmInterrupt)
    highs.startCallback(highspy.cb.HighsCallbackType.kCallbackSimplexInterrupt)
    highs.run()
    highs.resetGlobalScheduler(True)  # ends the workers of this thread, and of no other
    solution, info, word = highs.getSolution(), highs.getInfo(), highs.getModelStatus()
    limited = word.name == "kIterationLimit" and "max_iterations" in clock.options.extra
    return Answer(
        status="limit" if limited else _STATUSES.get(word.name, "inaccurate"),
        x=_vector(solution.col_value, len(qp.q)),
        row_duals=_vector(solution.row_dual, len(qp.lower)),
        iterations=max(info.ipm_iteration_count, 0) + max(info.simplex_iteration_count, 0),
        message=f"HiGHS: {highs.modelStatusToString(word)}.",
    )


def _pass_model(highs: Any, qp: SparseQP) -> None:
    hessian = sp.csc_array(sp.tril(qp.P))
    rows, columns = qp.A.shape
    by_columns = triangular = minimise = 1
    highs.passModel(
        *(columns, rows, qp.A.nnz, hessian.nnz, by_columns, triangular, minimise, 0.0),
        *(qp.q, qp.lb, qp.ub, qp.lower, qp.upper),
        *(qp.A.indptr, qp.A.indices, qp.A.data, hessian.indptr, hessian.indices, hessian.data),
        np.zeros(columns, dtype=np.int32),  # no variable is integer
    )


def _vector(values: list[float], size: int) -> Floats:
    """HiGHS gives no values when it has found none."""
    return np.array(values) if len(values) == size else np.zeros(size)
