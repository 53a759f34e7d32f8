"""HiGHS, through highspy, for LPs, convex QPs, and LPs with integers."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse as sp

from pu_models import Answer, BackendError, Options, Problem
from pu_models.backend.clock import Clock
from pu_models.backend.refusals import choice_option, count_option, explicit_entries
from pu_models.problem import Floats, SparseQP
from pu_models.problem.ordering import fills_in

from .adapter import CAPPED, Adapter, require_known

LINEAR_ONLY = (
    "The solver '{}' takes integer variables only in linear models, and the objective has a quadratic "
    "term. Use one of Pyomo's solvers that takes both, such as solver='pyomo:gurobi' or 'pyomo:scip'."
)
_SERIAL_ENTRIES = 100_000  # below this, starting threads costs more than they save
_SIMPLEX_ROWS = 3000  # beyond which the simplex method can take far longer than an interior point
_LARGEST_ENTRY, _LARGEST_COST = 1e15, 1e20  # HiGHS's limits. They can be raised, but it then crashes.
SETTINGS: dict[str, Any] = {
    "ipm_optimality_tolerance": 1e-10,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "small_matrix_value": 1e-12,
    "mip_feasibility_tolerance": 1e-9,  # a big-M row multiplies what an integer may be off by
    "mip_abs_gap": 0.0,
    "hipo_system": "augmented",  # with the normal equations, a QP without rows can crash the process
}
_STATUSES = {
    "kOptimal": "optimal",
    "kInfeasible": "infeasible",
    "kUnbounded": "unbounded",
    "kUnboundedOrInfeasible": "unbounded",
    "kIterationLimit": CAPPED,
    "kTimeLimit": "limit",
    "kInterrupt": "limit",
    "kSolutionLimit": "limit",
    "kObjectiveBound": "limit",
    "kObjectiveTarget": "limit",
}


class HighsBackend(Adapter):
    """HiGHS's interior-point method HiPO for QPs, its simplex method for LPs, and branch and cut.

    Its options are ``max_iterations``, ``threads`` and, for LPs, ``lp_method`` and ``presolve``, and any
    of HiGHS's own. Its active-set QP solver is not used: it can stall, or end the process, on degenerate
    problems.
    """

    accepts = frozenset({"rows", "quadratic", "integer"})
    option_names = frozenset({"max_iterations", "threads", "lp_method", "presolve"})
    name, modules, bytes_per_entry = "highs", ("highspy", "highspy_extras"), 200
    advice = 'Install HiGHS with its interior-point method: pip install "highspy[extras]".'
    caps = tuple(f"{method}_iteration_limit" for method in ("ipm", "simplex", "qp", "pdlp"))

    def run(self, problem: Problem, native: dict[str, Any], clock: Clock) -> Answer:
        qp, options = problem.sparse(), clock.options
        if qp.integer.any() and qp.P.nnz:
            raise BackendError(LINEAR_ONLY.format("highs"))
        if qp.integer.any() and "max_iterations" in options.extra:
            raise BackendError(
                "With integers, 'highs' cannot limit its iterations. Drop 'max_iterations', and pass "
                "time_limit or options={'mip_max_nodes': …}."
            )
        settings, incumbent = _settings(qp, options) | native, dict[str, Any]()
        try:
            return clock.run(lambda: _run(qp, settings, clock, incumbent))
        except TimeoutError as error:
            return Answer(status="limit", message=str(error), **incumbent)

    def set_up_with(self, native: dict[str, Any]) -> None:
        """HiGHS only says in its log that it rejects an option, and goes on without."""
        import highspy

        highs = highspy._Highs()  # type: ignore[attr-defined]
        highs.setOptionValue("log_to_console", False)
        for name, value in native.items():
            value = value.item() if isinstance(value, np.generic) else value
            if not isinstance(value, int | float | str) or highs.setOptionValue(name, value).name == "kError":
                require_known(name, dir(highspy.HighsOptions))
                raise ValueError

    @classmethod
    def priority(cls, problem: Problem) -> float | None:
        """Below ``numpy``, which works on the arrays where they are; on a sparse LP, above.

        With at most two entries in each column, a basis is a forest and never fills in. That puts it first.
        """
        if not problem.in_memory or "nonlinear" in problem.needs:
            return None
        if (
            set(problem.needs) != {"rows"}
            or (entries := explicit_entries(problem)) > 10 * problem.n_variables
        ):
            return 50
        if entries <= 2 * problem.n_variables:
            if np.max(sum(np.diff(group.matrix.to_sparse().tocsc().indptr) for group in problem.rows)) <= 2:
                return 120
        return 50 if problem.n_rows > _SIMPLEX_ROWS or fills_in(problem) else 105


@contextmanager
def own_scheduler() -> Iterator[None]:
    """HiGHS keeps the workers of a thread's first run, and fails any later run with another number."""
    import highspy

    highspy.Highs.resetGlobalScheduler(True)  # ends the workers of this thread, and of no other
    try:
        yield
    finally:
        highspy.Highs.resetGlobalScheduler(True)


def _settings(qp: SparseQP, options: Options) -> dict[str, Any]:
    lp_method = choice_option(options, "highs", "lp_method", ("simplex", "hipo", "ipx"))
    threads = 1 if qp.A.nnz + qp.P.nnz < _SERIAL_ENTRIES else 0
    return {
        **SETTINGS,
        "solver": "hipo" if qp.P.nnz else "choose" if qp.integer.any() else lp_method,
        "mip_rel_gap": options.tol,
        "presolve": choice_option(options, "highs", "presolve", ("choose", "on", "off")),
        "threads": count_option(options, "highs", "threads", threads, most=1024),
        "output_flag": bool(options.verbose),
        "ipm_iteration_limit": count_option(options, "highs", "max_iterations", 200),
        "simplex_iteration_limit": count_option(options, "highs", "max_iterations", 2**31 - 1),
    }


def _run(qp: SparseQP, settings: dict[str, Any], clock: Clock, incumbent: dict[str, Any]) -> Answer:
    """``incumbent`` is kept up with the best integer point, for a caller that cannot wait for the end."""
    import highspy

    # The subclass `Highs` prints a banner before it can be told not to.
    highs = highspy._Highs()  # type: ignore[attr-defined]
    highs.setOptionValue("output_flag", False)
    seconds = clock.sooner(float(settings.get("time_limit", np.inf)))
    for name, value in (settings | {"time_limit": seconds}).items():
        if highs.setOptionValue(name, value) == highspy.HighsStatus.kError:
            raise BackendError(f"HiGHS refused the setting {name}={value!r}. {HighsBackend.advice}")
    if not _pass_model(highs, qp):  # It drops small entries as it reads them, so the options come first.
        x = None if qp.integer.any() else np.clip(0.0, qp.lb, qp.ub)  # from which the core rescales
        message = "HiGHS takes entries below 1e15, and costs and sides below 1e20. Use larger units."
        return Answer(status="inaccurate", x=x, row_duals=np.zeros(len(qp.lower)), message=message)
    whole, kinds = qp.integer.any(), highspy.cb.HighsCallbackType
    if whole and clock.options.start is not None:
        highs.setSolution(len(qp.q), np.arange(len(qp.q), dtype=np.int32), clock.options.start.x)

    def listen(kind: int, message: str, progress: Any, reply: Any, user_data: None) -> None:
        if kind == kinds.kCallbackMipImprovingSolution:
            incumbent.update(x=np.array(progress.mip_solution), objective_bound=progress.mip_dual_bound)
        else:
            reply.user_interrupt = clock.expired

    highs.setCallback(listen, None)
    for event in ("IpmInterrupt", "SimplexInterrupt", "MipInterrupt", "MipImprovingSolution"):
        highs.startCallback(getattr(kinds, f"kCallback{event}"))
    with own_scheduler():
        highs.run()
    solution, info, word = highs.getSolution(), highs.getInfo(), highs.getModelStatus()
    return Answer(
        status=_STATUSES.get(word.name, "inaccurate"),
        x=None if whole and not solution.value_valid else _vector(solution.col_value, len(qp.q)),
        objective_bound=info.mip_dual_bound if whole else None,
        row_duals=_vector(solution.row_dual, len(qp.lower)),
        iterations=max(info.ipm_iteration_count, 0) + max(info.simplex_iteration_count, 0),
        message=f"HiGHS: {highs.modelStatusToString(word)}.",
    )


def _pass_model(highs: Any, qp: SparseQP) -> bool:
    """False if a number is too large."""
    entries = np.abs(np.append(qp.A.data, qp.P.data))
    if not ((entries < _LARGEST_ENTRY).all() and (np.abs(qp.q) < _LARGEST_COST).all()):
        return False
    hessian = sp.csc_array(sp.tril(qp.P))
    rows, columns = qp.A.shape
    by_columns = triangular = minimise = 1
    status = highs.passModel(
        *(columns, rows, qp.A.nnz, hessian.nnz, by_columns, triangular, minimise, qp.constant),
        *(qp.q, qp.lb, qp.ub, qp.lower, qp.upper),
        *(qp.A.indptr, qp.A.indices, qp.A.data, hessian.indptr, hessian.indices, hessian.data),
        qp.integer.astype(np.int32),
    )
    return bool(status.name != "kError")


def _vector(values: list[float], size: int) -> Floats:
    """HiGHS gives no values when it has found none."""
    return np.array(values) if len(values) == size else np.zeros(size)
