"""Any of Pyomo's solvers as a backend. It gets each reduced problem as a new model of stock components."""

from __future__ import annotations

import math
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, ClassVar

import numpy as np
import pyomo.environ as pyo
from pyomo.common import Executable
from pyomo.common.log import LoggingIntercept
from pyomo.solvers.plugins.solvers.persistent_solver import PersistentSolver

from pu_models import Answer, Backend, BackendError, Options, Problem
from pu_models.backend.clock import Clock
from pu_models.backend.polish import polished
from pu_models.backend.refusals import (
    installed,
    licence_errors,
    require_accepted,
    require_room,
)
from pu_models.backend.registry import name_of
from pu_models.modeling.compiler.stock import StockWriter

from . import highs

_BYTES_PER_ENTRY = 600  # Pyomo keeps an object for each, and its writers a copy
_ONE_AT_A_TIME = threading.RLock()  # Pyomo's interfaces share temporary files, and redirect the output.
_STATUSES = {
    "optimal": "optimal",
    "locallyOptimal": "optimal",
    "globallyOptimal": "optimal",
    "infeasible": "infeasible",
    "unbounded": "unbounded",
    "infeasibleOrUnbounded": "unbounded",
    "maxTimeLimit": "limit",
}
_LINEAR = frozenset({"rows", "integer"})
_CONIC = _LINEAR | {"quadratic", "second_order_cone"}


@dataclass(frozen=True)
class Solver:
    """What is known of a solver, under any of Pyomo's interfaces to it. Others are offered everything."""

    found_as: tuple[str, ...] = ()  # a module or an executable
    install: str = "Install it, and put its executable on the PATH."
    accepts: frozenset[str] = _CONIC | {"exponential_cone", "nonlinear"}
    time_limit: str | None = None
    settings: Callable[[Problem, float], dict[str, Any]] = lambda problem, tol: {}
    complaint: str | None = None  # what its log says of an option that it passes over


def _for_highs(problem: Problem, tol: float) -> dict[str, Any]:
    if "quadratic" in problem.needs and len(problem.integers):
        raise BackendError(highs.LINEAR_ONLY.format("pyomo:highs"))
    return highs.SETTINGS | {
        "solver": "hipo" if "quadratic" in problem.needs else "choose",
        "mip_rel_gap": tol,
    }


SOLVERS = {
    "cbc": Solver(
        ("cbc",),
        "Install it with apt install coinor-cbc, or conda install coincbc.",
        _LINEAR,
        "sec",
        lambda _, tol: {"integerTolerance": 1e-9, "ratioGap": tol},
        r"No match for (?!stat)\S+|.* is illegal for .*|.* was provided for .*",
    ),
    "cplex": Solver(("cplex",), "Install it with pip install cplex.", _CONIC, "timelimit"),
    "glpk": Solver(("glpsol",), "Install it with apt install glpk-utils, or conda install glpk.", _LINEAR),
    "gurobi": Solver(
        ("gurobipy", "gurobi.sh"),
        "Install it with pip install gurobipy.",
        _CONIC,
        "TimeLimit",
        lambda _, tol: {"MIPGap": tol, "IntFeasTol": 1e-9, "BarConvTol": 1e-10, "BarQCPConvTol": 1e-10},
    ),
    "highs": Solver(
        ("highspy",),
        "Install it with pip install highspy.",
        _LINEAR | {"quadratic"},
        "time_limit",
        _for_highs,
    ),
    "ipopt": Solver(
        ("ipopt",),
        "Install its executable with conda install ipopt, or use solver='ipopt', which needs none.",
        frozenset({"rows", "quadratic", "second_order_cone", "nonlinear"}),
        "max_cpu_time",
        lambda _, tol: {"tol": tol / 1e4, "bound_relax_factor": 0},
    ),
    "mosek": Solver(("mosek",), "Install it with pip install mosek.", _CONIC, "dparam.optimizer_max_time"),
    "scip": Solver(("scip", "pyscipopt"), "Install it with conda install scip.", time_limit="limits/time"),
    "xpress": Solver(("xpress",), "Install it with pip install xpress.", _CONIC),
}


def backend(given: Any) -> type[Backend]:
    """The backend for ``"pyomo:NAME"``, or for an object from ``SolverFactory``."""
    name = name_of(given)
    family = next((word for word in re.split("[:_]", name) if word in SOLVERS), "")
    solver = SOLVERS.get(family, Solver())
    members = {"name": name, "family": family, "solver": solver, "accepts": solver.accepts}
    members["given"] = staticmethod(lambda: given)  # As a member, Pyomo's UnknownSolver would raise at once.
    return type(name, (PyomoBackend,), members)


class PyomoBackend(Backend):
    """Options go to the solver as they are. Those that a solver object has already are kept."""

    given: ClassVar[Callable[[], Any]]
    name: ClassVar[str]
    family: ClassVar[str]
    solver: ClassVar[Solver]
    native_options = recover_multipliers = True

    def solve(self, problem: Problem, options: Options) -> Answer:
        clock = Clock(options)
        require_room(problem, self.name, _BYTES_PER_ENTRY)
        model, rows = _stock_model(problem, options)
        with _ONE_AT_A_TIME, licence_errors(self.name):
            if self.family == "highs":
                highs.require_valid(self.name, options.extra)
            require_accepted(self.name, options.extra, self._try)
            results = self._run(model, self.solver.settings(problem, options.tol), dict(options.extra), clock)

        word = str(results.solver.termination_condition)
        if word == "userInterrupt":
            raise KeyboardInterrupt
        status = _STATUSES.get(word, "limit" if clock.expired or word.startswith("max") else "inaccurate")
        ending: dict[str, Any] = {"message": f"{self.name}: {word}."}
        if status in ("infeasible", "unbounded") or not _load(model, results):
            return Answer(status="failed" if status in ("optimal", "inaccurate") else status, **ending)
        x = np.array([entry.value for entry in model.x.values()], dtype=np.float64)
        x = np.where(np.isnan(x), np.clip(0.0, problem.lb, problem.ub), x)  # Pyomo leaves out unused ones.
        if len(problem.integers):
            return Answer(status=status, x=x, objective_bound=_bound(results), **ending)
        if problem.n_rows and not model.dual:
            return Answer(status=status, x=x, **ending)
        y = np.array([0.0 if row is None else model.dual.get(row, 0.0) for row in rows])
        return polished(problem, Answer(status=status, x=x, row_duals=y, **ending), clock)

    @classmethod
    def version(cls) -> str:
        return f"Pyomo {version('pyomo')}"

    @classmethod
    def unavailable(cls) -> str | None:
        """Only files are looked for. Pyomo's own test may take out a licence, so it waits for a solve."""
        if not isinstance(cls.given(), str):
            return None
        own = cls.name.removeprefix("pyomo:")
        if own not in pyo.SolverFactory and not (own and Executable(own).available()):
            return f"Pyomo has no solver '{own}', and no such executable is on the PATH. Check the name."
        found = [installed(each) or Executable(each).available() for each in cls.solver.found_as]
        return cls.solver.install if found and not any(found) else None

    def _try(self, native: dict[str, Any]) -> None:
        model = pyo.ConcreteModel()
        model.x = pyo.Var(bounds=(0, 2))
        model.row, model.objective = pyo.Constraint(expr=model.x >= 1), pyo.Objective(expr=model.x)
        self._run(model, {}, native, Clock(Options()))

    def _run(self, model: Any, ours: dict[str, Any], native: dict[str, Any], clock: Clock) -> Any:
        keywords: dict[str, Any] = {"tee": clock.options.verbose, "load_solutions": False}
        if clock.options.time_limit is not None and self.solver.time_limit:
            native = {self.solver.time_limit: max(clock.seconds_left, 1e-3)} | native
        elif clock.options.time_limit is not None:
            keywords["timelimit"] = math.ceil(clock.seconds_left + 1e-3)
        with LoggingIntercept(module="pyomo") as log:
            given = type(self).given()
            solver = pyo.SolverFactory(given.removeprefix("pyomo:")) if isinstance(given, str) else given
            if not solver.available(exception_flag=False):
                raise BackendError(
                    f"The solver '{self.name}' is not available: Pyomo finds no program, or no licence. "
                    + self.solver.install
                )
            with _with_options(solver, ours, native):
                try:
                    if isinstance(solver, PersistentSolver):
                        solver.set_instance(model)
                    results = solver.solve(model, **keywords)
                except Exception as error:  # What an executable said of it is only in Pyomo's log.
                    raise RuntimeError(f"{error} {log.getvalue()[-300:]}".strip()) from error
        if native and self.solver.complaint:
            if said := re.search(self.solver.complaint, getattr(solver, "_log", None) or ""):
                raise RuntimeError(said[0])
        return results


@contextmanager
def _with_options(solver: Any, ours: dict[str, Any], native: dict[str, Any]) -> Iterator[None]:
    """The solver's own options win over ours, and are put back afterwards."""
    own = dict(solver.options.items())
    try:
        for name, value in (ours | own | native).items():
            solver.options[name] = value
        yield
    finally:
        for name in list(solver.options.keys()):
            del solver.options[name]
        for name, value in own.items():
            solver.options[name] = value


def _stock_model(problem: Problem, options: Options) -> tuple[Any, list[Any]]:
    """The model, and the constraint of each row; None for a row that says nothing."""
    model = pyo.ConcreteModel()
    model.x, model.slacks = pyo.Var(range(problem.n_variables)), pyo.VarList()
    model.rows, model.graphs = pyo.ConstraintList(), pyo.ConstraintList()
    x = list(model.x.values())
    for entry, lower, upper in zip(x, problem.lb.tolist(), problem.ub.tolist(), strict=True):
        entry.bounds = lower, upper
    for column in problem.integers:
        x[column].domain = pyo.Integers
    if options.start is not None:
        for entry, value in zip(x, options.start.x.tolist(), strict=True):
            entry.set_value(value, skip_validation=True)
    writer = StockWriter(problem, x, model.slacks, model.graphs)
    rows = [None if row is None else model.rows.add(row) for row in writer.rows()]
    model.zero = pyo.Var(bounds=(0, 0))  # Solvers refuse a model in which no variable is used.
    model.objective = pyo.Objective(expr=writer.objective() + model.zero)
    if not len(problem.integers):
        model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    return model, rows


def _load(model: Any, results: Any) -> bool:
    """Load the solver's point, however the solve ended. False if there is none."""
    if not (len(results.solution) and results.solution(0).variable):
        return False
    results.solver.status = pyo.SolverStatus.ok  # Otherwise Pyomo warns, or refuses.
    model.solutions.load_from(results, default_variable_value=None)
    return True


def _bound(results: Any) -> float | None:
    bound = results.problem.lower_bound
    return float(bound) if isinstance(bound, int | float) and not math.isnan(bound) else None
