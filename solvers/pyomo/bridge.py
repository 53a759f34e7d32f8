"""Any of Pyomo's solvers as a backend. It gets each reduced problem as a new model of stock components."""

from __future__ import annotations

import math
import re
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from importlib.metadata import version
from time import perf_counter
from typing import Any, ClassVar

import numpy as np
import pyomo.environ as pyo
from pyomo.common import Executable
from pyomo.common.log import LoggingIntercept
from pyomo.contrib.appsi.base import Solver as AppsiSolver
from pyomo.opt import UnknownSolver
from pyomo.solvers.plugins.solvers.persistent_solver import PersistentSolver

from pu_models import Answer, Backend, BackendError, Options, Problem
from pu_models.backend.clock import Clock
from pu_models.backend.refusals import installed
from pu_models.backend.registry import name_of
from pu_models.modeling.compiler.stock import StockWriter

from .. import highs
from ..adapter import Adapter
from .known import SOLVERS, Solver
from .objects import configured, of_the_old_interface, with_options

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
_CAPS = ("maxEvaluations", "maxIterations", "minFunctionValue")  # limits, if the user has set options


def backend(given: Any) -> type[Backend]:
    """The backend for ``"pyomo:NAME"``, or for an object from ``SolverFactory``."""
    name = name_of(given)
    family = next((word for word in re.split("[:_]|direct", name) if word in SOLVERS), "")
    solver = SOLVERS.get(family, Solver())
    linear = family == "highs" and ("appsi" in name or isinstance(given, AppsiSolver))
    accepts = solver.accepts - {"quadratic"} if linear else solver.accepts
    members = {"name": name, "family": family, "solver": solver, "accepts": accepts}
    members["given"] = staticmethod(lambda: given)  # As a member, Pyomo's UnknownSolver would raise at once.
    return type(name, (PyomoBackend,), members)


class PyomoBackend(Adapter):
    """Options go to the solver as they are. Those that a solver object has already are kept."""

    given: ClassVar[Callable[[], Any]]
    family: ClassVar[str]
    solver: ClassVar[Solver]
    option_names, recover_multipliers = (), True
    bytes_per_entry = 600  # Pyomo keeps an object for each, and its writers a copy.

    def run(self, problem: Problem, native: dict[str, Any], clock: Clock) -> Answer:
        model, rows = _stock_model(problem, clock.options)
        if self.family != "scip" and not len(problem.integers):  # SCIP has no multipliers.
            model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
        with _ONE_AT_A_TIME, LoggingIntercept(module="pyomo") as self._log:
            solver = self._solver()
            own = dict(solver.options.items()) | native
            settings, keywords, seconds = self._arguments(solver, problem, own, clock)
            end, gap_asked = perf_counter() + seconds, _gap_asked(solver, own)
            results = self._run(solver, model, settings, **keywords)

        word, bound = _ending(results, solver)
        if word == "userInterrupt":
            raise KeyboardInterrupt
        word = "maxTimeLimit" if word not in _STATUSES and perf_counter() >= end else word
        status = _STATUSES.get(word, "limit" if word in _CAPS and own else "inaccurate")
        ending: dict[str, Any] = {"message": f"{self.name}: {word}.", "gap_asked": gap_asked}
        if status in ("infeasible", "unbounded") or not _load(model, results):
            return Answer(status="failed" if status in ("optimal", "inaccurate") else status, **ending)
        x = np.array([entry.value for entry in model.x.values()], dtype=np.float64)
        x = np.where(np.isnan(x), np.clip(0.0, problem.lb, problem.ub), x)  # Pyomo leaves out unused ones.
        if len(problem.integers):
            return Answer(status=status, x=x, objective_bound=bound, **ending)
        if problem.n_rows and not model.component("dual"):
            return Answer(status=status, x=x, **ending)
        y = np.array([0.0 if row is None else model.dual.get(row, 0.0) for row in rows])
        return Answer(status=status, x=x, row_duals=y, **ending)

    @classmethod
    def version(cls) -> str:
        return f"Pyomo {version('pyomo')}"

    @classmethod
    def unavailable(cls) -> str | None:
        """Only files are looked for. Pyomo's own test may take out a licence, so it waits for a solve."""
        if not isinstance(cls.given(), str):
            return None
        own, module = cls.name.removeprefix("pyomo:"), cls.solver.module
        if own not in pyo.SolverFactory and not (own and Executable(own).available()):
            return f"Pyomo has no solver '{own}', and no such executable is on the PATH. Check the name."
        if not cls.family or cls._has_program() or (module and installed(module)):
            return None
        return cls._advice()

    @classmethod
    def _takes_program(cls) -> bool:
        """A solver that has a module is reached through that alone, but under its bare name."""
        return cls.solver.module is None or cls.name == f"pyomo:{cls.family}"

    @classmethod
    def _has_program(cls) -> bool:
        return bool(
            cls._takes_program() and cls.solver.program and Executable(cls.solver.program).available()
        )

    @classmethod
    def _advice(cls) -> str:
        if cls.solver.package and cls._takes_program():
            return f"Install it with conda install -c conda-forge {cls.solver.package}."
        if cls.solver.module:
            return f"Install it with pip install {cls.solver.module}, and pass solver='pyomo:{cls.family}'."
        return "Install it, and put its executable on the PATH."

    def _solver(self) -> Any:
        given = type(self).given()
        if given in ("pyomo:cplex", "pyomo:scip") and not self._has_program():
            given += "_direct"  # pip installs the module, and no program
        if isinstance(given, str):
            solver = pyo.SolverFactory(given.removeprefix("pyomo:"))
        else:
            solver = given if isinstance(given, UnknownSolver) else of_the_old_interface(given)
        if solver.available(exception_flag=False):
            return solver
        raise BackendError(
            f"The solver '{self.name}' is not available: Pyomo finds no program, or no licence. "
            + self._advice()
        )

    def _arguments(
        self, solver: Any, problem: Problem, own: dict[str, Any], clock: Clock
    ) -> tuple[dict[str, Any], dict[str, Any], float]:
        """The solver's options, where the user's win; the keywords of its ``solve``; and its time limit."""
        options, known, named = clock.options, self.solver, {name.lower(): name for name in own}
        ours, keywords = known.settings(problem, options.tol), dict[str, Any](tee=options.verbose)
        if len(problem.integers):
            if not configured(solver, "rel_gap", "mip_gap") and not any(
                n.lower() in named for n in known.gap
            ):
                ours |= dict.fromkeys(known.gap[:1], options.tol)
            if options.start is not None and self.family and getattr(solver, "warm_start_capable", bool)():
                keywords["warmstart"] = True
        if configured(solver, "abs_gap"):
            ours.pop("mip_abs_gap", None)
        settings = {name: value for name, value in ours.items() if name.lower() not in named} | own
        limits = [settings.pop(named[name.lower()]) for name in known.time_limit if name.lower() in named]
        if (seconds := clock.sooner(*map(float, limits + configured(solver, "time_limit")))) < math.inf:
            if known.time_limit:
                settings[known.time_limit[0]] = math.ceil(seconds) if self.family == "glpk" else seconds
            else:  # Pyomo ends an executable that overstays.
                keywords["timelimit"] = math.ceil(seconds)
        return settings, keywords, seconds

    def set_up_with(self, native: dict[str, Any]) -> None:
        if self.family == "highs":
            highs.HighsBackend().set_up_with(native)
            return
        model = pyo.ConcreteModel()
        model.x = pyo.Var(bounds=(0, 2))
        model.row, model.objective = pyo.Constraint(expr=model.x >= 1), pyo.Objective(expr=model.x)
        with _ONE_AT_A_TIME, LoggingIntercept(module="pyomo") as self._log:
            self._run(solver := self._solver(), model, dict(solver.options.items()) | native)
        if said := self.solver.complaint and re.search(self.solver.complaint, getattr(solver, "_log", "")):
            raise RuntimeError(said[0])

    def _run(self, solver: Any, model: Any, settings: dict[str, Any], **keywords: Any) -> Any:
        with (
            with_options(solver, settings),
            highs.own_scheduler() if self.family == "highs" else nullcontext(),
        ):
            try:
                if isinstance(solver, PersistentSolver):
                    solver.set_instance(model)
                return solver.solve(model, load_solutions=False, **keywords)
            except Exception as error:  # What an executable said of it is only in Pyomo's log.
                raise RuntimeError(f"{error} {self._log.getvalue()[-300:]}".strip()) from error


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
    return model, rows


def _load(model: Any, results: Any) -> bool:
    """Load the solver's point, however the solve ended. False if there is none."""
    if not (len(results.solution) and results.solution(0).variable):
        return False
    results.solver.status = pyo.SolverStatus.ok  # Otherwise Pyomo warns, or refuses.
    model.solutions.load_from(results, default_variable_value=None)
    return True


def _ending(results: Any, solver: Any) -> tuple[str, float | None]:
    """The termination condition and the bound, with what Pyomo drops of GLPK's, SCIP's and CPLEX's."""
    word, bound = str(results.solver.termination_condition), results.problem.lower_bound
    log = getattr(solver, "_log", None) or ""
    inner: Any = getattr(solver, "_cplex_model", None) or getattr(solver, "_solver_model", None)
    if word in ("error", "unknown") and type(inner).__name__ == "Cplex":
        word = "maxEvaluations" if "limit" in inner.solution.get_status_string() else word
    elif "TIME LIMIT EXCEEDED" in log:
        word = "maxTimeLimit"
    elif "RELATIVE MIP GAP TOLERANCE REACHED" in log or "gap limit reached" in log:
        word = "optimal"
    if bounds := re.findall(r"^(?:\+ *\d+: .* >=|Dual Bound +:) +([-+]?\d\S*|tree)", log, re.MULTILINE):
        bound = bound if bounds[-1] == "tree" else float(bounds[-1])
    return word, float(bound) if isinstance(bound, int | float) and math.isfinite(bound) else None


def _gap_asked(solver: Any, own: dict[str, Any]) -> float:
    """The widest gap among the user's settings."""
    gaps = configured(solver, "rel_gap", "mip_gap", "abs_gap")
    for name, value in own.items():
        with suppress(TypeError, ValueError):
            gaps += [float(value)] if re.search("gap|ratio$|relstop", name, re.IGNORECASE) else []
    return float(max(gaps, default=0.0))
