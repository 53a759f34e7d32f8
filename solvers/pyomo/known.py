"""What is known of each solver, under any of Pyomo's interfaces to it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pu_models import BackendError, Problem

from .. import highs

_LINEAR = frozenset({"rows", "integer"})
_CONIC = _LINEAR | {"quadratic", "second_order_cone"}


@dataclass(frozen=True, kw_only=True)
class Solver:
    """One that is not listed is offered everything. An option may have several names; we use the first."""

    module: str | None = None
    program: str | None = None
    package: str | None = None  # of conda-forge, with the program
    accepts: frozenset[str] = _CONIC | {"exponential_cone", "nonlinear"}
    time_limit: tuple[str, ...] = ()
    gap: tuple[str, ...] = ()
    settings: Callable[[Problem, float], dict[str, Any]] = lambda problem, tol: {}
    complaint: str | None = None  # what its log says of an option that it passes over


def _for_highs(problem: Problem, tol: float) -> dict[str, Any]:
    if "quadratic" in problem.needs and len(problem.integers):
        raise BackendError(highs.LINEAR_ONLY.format("pyomo:highs"))
    return highs.SETTINGS | {"solver": "hipo" if "quadratic" in problem.needs else "choose"}


SOLVERS = {
    "cbc": Solver(
        program="cbc",
        package="coincbc",
        accepts=_LINEAR,
        time_limit=("sec", "seconds"),
        gap=("ratioGap", "ratio"),
        settings=lambda *_: {"integerTolerance": 1e-9},
        complaint=r"No match for (?!stat)\S+|.* is illegal for .*|.* was provided for .*",
    ),
    "cplex": Solver(
        module="cplex",
        program="cplex",
        accepts=_CONIC,
        time_limit=("timelimit",),
        gap=("mip_tolerances_mipgap", "mipgap"),
        settings=lambda *_: {
            "mip_tolerances_absmipgap": 0.0,
            "mip_tolerances_integrality": 1e-9,
            "barrier_convergetol": 1e-10,
        },
    ),
    "glpk": Solver(program="glpsol", package="glpk", accepts=_LINEAR, time_limit=("tmlim",), gap=("mipgap",)),
    "gurobi": Solver(
        module="gurobipy",
        program="gurobi.sh",
        accepts=_CONIC,
        time_limit=("TimeLimit",),
        gap=("MIPGap",),
        settings=lambda problem, _: (
            {"IntFeasTol": 1e-9, "BarConvTol": 1e-10, "BarQCPConvTol": 1e-10}
            | {"QCPDual": int(not len(problem.integers))}
        ),
    ),
    "highs": Solver(
        module="highspy",
        accepts=_LINEAR | {"quadratic"},
        time_limit=("time_limit",),
        gap=("mip_rel_gap",),
        settings=_for_highs,
    ),
    "ipopt": Solver(
        program="ipopt",
        package="ipopt",
        accepts=frozenset({"rows", "quadratic", "second_order_cone", "nonlinear"}),
        time_limit=("max_cpu_time",),
        settings=lambda _, tol: {"tol": tol / 1e4, "bound_relax_factor": 0},
    ),
    "mosek": Solver(
        module="mosek",
        accepts=_CONIC,
        time_limit=("dparam.optimizer_max_time",),
        gap=("dparam.mio_tol_rel_gap",),
    ),
    "scip": Solver(
        module="pyscipopt",
        program="scip",
        package="scip",
        time_limit=("limits/time",),
        gap=("limits/gap",),
        settings=lambda *_: {"numerics/feastol": 1e-9},
    ),
    "xpress": Solver(module="xpress", accepts=_CONIC, gap=("miprelstop",)),
}
