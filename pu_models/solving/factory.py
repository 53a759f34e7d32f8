"""Each backend under Pyomo's classic solver interface, as ``pyo.SolverFactory("pu.<name>")``."""

from __future__ import annotations

import re
from typing import Any, ClassVar, Self

import pyomo.environ as pyo
from pyomo.common.collections import Bunch
from pyomo.core.expr.symbol_map import SymbolMap
from pyomo.core.staleflag import StaleFlagManager
from pyomo.opt import OptSolver, SolutionStatus, SolverResults, SolverStatus, TerminationCondition

from ..backend import Status
from ..backend.registry import backend_class, for_each_solver, why_unavailable
from ..problem import BackendError
from .result import Result
from .run import Request, run

_TERMINATION = {
    Status.OPTIMAL: TerminationCondition.optimal,
    Status.LOCALLY_OPTIMAL: TerminationCondition.locallyOptimal,
    Status.INTEGER_OPTIMAL: TerminationCondition.optimal,
    Status.INACCURATE: TerminationCondition.other,
    Status.INFEASIBLE: TerminationCondition.infeasible,
    Status.UNBOUNDED: TerminationCondition.unbounded,
    Status.LIMIT: TerminationCondition.maxTimeLimit,
    Status.FAILED: TerminationCondition.solverFailure,
}
# Keywords about the files that Pyomo writes for an executable. There are none here.
_ABOUT_FILES = {"keepfiles", "symbolic_solver_labels", "logfile", "report_timing", "suffixes"}


class PyomoSolver:
    """A proxy that imports its backend when it is first used."""

    backend: ClassVar[str]

    def __init__(self, options: dict[str, Any] | None = None, **_: Any) -> None:
        self.name = f"pu.{self.backend}"
        self.options = Bunch(**(options or {}))

    def __reduce__(self) -> tuple[Any, ...]:
        # The class is made at registration, so pickle cannot name it.
        return (
            _named,
            (self.name,),
            vars(self),
        )

    def set_options(self, options: str | dict[str, Any]) -> None:
        """Add options from a dict, or from text such as ``"max_iterations=50"``."""
        self.options.update(
            OptSolver._options_string_to_dict(options) if isinstance(options, str) else options
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def available(self, exception_flag: bool = False) -> bool:
        """Whether the backend can run here."""
        reason = None if self.backend == "auto" else why_unavailable(self.backend)
        if reason is not None and exception_flag:
            raise BackendError(reason)
        return reason is None

    def license_is_valid(self) -> bool:
        """A solver that needs a licence asks for it only when it solves."""
        return True

    def warm_start_capable(self) -> bool:
        """``solve(warmstart=True)`` starts from the values in the model."""
        return True

    def version(self) -> tuple[int, ...]:
        """The numbers in the backend's version."""
        text = "" if self.backend == "auto" else backend_class(self.backend).version()
        return tuple(map(int, re.findall(r"\d+", text)))

    def solve(
        self,
        model: Any,
        *,
        tee: bool = False,
        timelimit: float | None = None,
        warmstart: bool = False,
        load_solutions: bool = True,
        options: dict[str, Any] | None = None,
        tol: float = 1e-6,
        **others: Any,
    ) -> SolverResults:
        """Solve and certify. As is Pyomo's way, a model that was not solved raises nothing."""
        for keyword in others.keys() - _ABOUT_FILES:
            raise BackendError(f"{self.name} has no keyword '{keyword}'. Pass the backend's own in options=.")
        request = Request(self.backend, tol, timelimit, False, tee, {**self.options, **(options or {})})
        result = run(model, request, "values" if warmstart else None)
        results = SolverResults()
        condition = _TERMINATION[result.status]
        if result.status == Status.LIMIT and (timelimit is None or result.seconds < timelimit / 2):
            condition = TerminationCondition.maxIterations
        results.solver.name, results.solver.termination_condition = f"pu.{result.solver}", condition
        results.solver.status = TerminationCondition.to_solver_status(condition)
        results.solver.message, results.solver.wallclock_time = result.message, result.seconds
        if not result.certificate.ok:
            if results.solver.status == SolverStatus.ok:
                results.solver.status = SolverStatus.warning
            return results
        _describe_problem(result, results.problem)
        if load_solutions:
            StaleFlagManager.mark_all_as_stale()  # A variable that the solve did not set is stale.
            result._point().write()
            StaleFlagManager.mark_all_as_stale(delayed=True)
        else:
            _attach(result, results)
        return results


def _describe_problem(result: Result, problem: Any) -> None:
    layout = result._point().layout
    problem.name, problem.sense, problem.number_of_objectives = layout.model.name, layout.objective.sense, 1
    problem.number_of_variables, problem.number_of_constraints = len(layout.variables), layout.starts[-1]
    # A local optimum bounds the best value from one side only.
    problem.lower_bound, problem.upper_bound = sorted([result.objective_bound, result.objective])


class _Symbols(SymbolMap):
    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # Pickled results would load into a copy of the model, so those go by name.


def _attach(result: Result, results: SolverResults) -> None:
    """Store the answer by name, for ``model.solutions.load_from(results)``."""
    point, solution = result._point(), results.solution.add()
    solution.status = (
        SolutionStatus.feasible if result.status == Status.LOCALLY_OPTIMAL else SolutionStatus.optimal
    )
    solution._cuid = False
    solution.objective[point.layout.objective.name] = {"Value": result.objective}
    for variable, value in zip(point.layout.variables, point.x.tolist(), strict=False):
        solution.variable[variable.name] = {"Value": value}
    results._smap = _Symbols()
    rows = [row for row, _ in point.layout.constraints() if row.has_lb() or row.has_ub()]
    named = (point.layout.objective, *point.layout.variables, *rows)
    results._smap.addSymbols((component, component.name) for component in named)
    for suffix, pairs in point.suffix_values().items():
        entries = solution.variable if suffix == "rc" else solution.constraint
        for component, value in pairs:
            entries.setdefault(component.name, {})[suffix.title()] = value


def _named(name: str) -> Any:
    return pyo.SolverFactory(name)


def _register(name: str) -> None:
    proxy = type("PyomoSolver", (PyomoSolver,), {"backend": name})
    pyo.SolverFactory.register(f"pu.{name}", doc=f"The pu-models backend '{name}', certified")(proxy)


_register("auto")
for_each_solver(_register)
