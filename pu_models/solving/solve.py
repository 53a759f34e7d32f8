"""The entry points: solve a model once or along a path, or certify what another solver left in it."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.param import ParamData

from ..backend import Options, Status
from ..backend.clock import Clock
from ..certificate import Certificate
from ..modeling import ArrayParam
from ..modeling.compiler import compile_model, held_by_model, require_model
from ..problem import ModelError
from ..problem.inputs import as_number
from ..reductions import Outcome
from ..reductions.multipliers import judge_with_recovery
from .choice import auxiliary
from .result import NotSolvedError, Result
from .run import Request, in_full, require_tolerance, run


def solve(
    model: Any,
    solver: Any = "auto",
    *,
    tol: float = 1e-6,
    time_limit: float | None = None,
    start: Result | str | None = None,
    strict: bool = True,
    verbose: bool = False,
    options: Mapping[str, Any] | None = None,
) -> Result:
    """Solve a Pyomo model and certify the answer.

    Only a certified answer is written into the model, with multipliers if it has a ``dual`` suffix.

    Parameters
    ----------
    model : pyo.ConcreteModel or Block
        Any model within the backend's reach, built by this package or not.
    solver : str or Pyomo solver
        A name from `available_solvers`, or ``"auto"`` to choose by the problem's structure. Any of Pyomo's
        solvers is ``"pyomo:NAME"``, or the object from its ``SolverFactory``.
    tol : float
        The largest violation, and the largest relative gap to the bound, that the certificate accepts.
    time_limit : float, optional
        Seconds, counted from this call and checked between iterations.
    start : Result or "values", optional
        Start from an earlier result, or from the values in the model.
    strict : bool
        Raise `NotSolvedError` without a certified answer. If False, return that result.
    verbose : bool
        Print progress.
    options : dict, optional
        Options for the backend alone, which may be its solver's native ones.

    Raises
    ------
    ModelError
        If the data is bad, or no backend could take the model.
    BackendError
        If the backend is unknown, not installed, or unable to take the model.

    Examples
    --------
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(bounds=(None, 1))
    >>> model.objective = pyo.Objective(expr=(model.x - 3) ** 2)
    >>> result = solve(model)
    >>> print(result.status, round(result.value(model.x), 6), round(result.reduced_cost(model.x), 6))
    optimal 1.0 -4.0
    """
    result = run(model, Request(solver, tol, time_limit, strict, verbose, options or {}), start)
    if result.certificate.ok:
        result._point().write()
    return result


def solve_path(
    model: Any,
    param: Any,
    values: Iterable[Any],
    solver: Any = "auto",
    *,
    tol: float = 1e-6,
    time_limit: float | None = None,
    start: Result | str | None = None,
    strict: bool = True,
    verbose: bool = False,
    options: Mapping[str, Any] | None = None,
) -> list[Result]:
    """Solve at each value of a mutable Param, each time from the last answer. The model stays as it was.

    ``param`` is a scalar Param, an `ArrayParam`, or the name of one. The keywords are those of `solve`, and
    hold for each value. An error names the value at which it arose, and its ``.results`` has those before it.

    Examples
    --------
    >>> model = pyo.ConcreteModel()
    >>> model.x, model.target = pyo.Var(), pyo.Param(mutable=True, initialize=0)
    >>> model.objective = pyo.Objective(expr=(model.x - model.target) ** 2)
    >>> [round(result.value(model.x), 6) for result in solve_path(model, model.target, [1, 2])]
    [1.0, 2.0]
    """
    request = Request(solver, tol, time_limit, False, verbose, options or {})
    require_model(model)
    found = model.find_component(param) if isinstance(param, str) else param
    is_array = isinstance(found, ArrayParam)
    if not (
        (is_array or isinstance(found, ParamData))
        and found.parent_component().mutable
        and found.model() is model.model()
    ):
        raise ModelError(f"param is '{param}'. Pass a scalar mutable Param or an ArrayParam of this model.")
    if isinstance(values, pyo.Param | Mapping):  # Iteration would give its keys.
        values = list(map(pyo.value, values.values()))
    if not isinstance(values, Iterable):
        raise ModelError(f"values is {values!r}. Pass a sequence of numbers.")
    numbers: list[Any] = [
        copy(value) if is_array else as_number(f"values[{i}]", value) for i, value in enumerate(values)
    ]
    original = found.array if is_array else found(exception=False)
    results: list[Result] = []
    earlier = None
    try:
        for number in numbers:  # The Param refuses a bad value now, and not after a long wait.
            found.set_value(number)
        for place, number in enumerate(numbers):
            found.set_value(number)
            where = f"At {found.name} = {f'values[{place}]' if is_array else format(number, 'g')}: "
            try:
                result = run(model, request, start, earlier)
            except ModelError as error:
                raise type(error)(where + str(error)) from error
            if result.certificate.ok:
                start, earlier = result, result._point().layout
            elif strict:
                raise NotSolvedError(replace(result, message=where + result.message))
            results.append(result)
    except (ModelError, NotSolvedError) as error:
        vars(error)["results"] = results
        raise
    finally:
        found.clear() if original is None else found.set_value(original)
    return results


def certify(model: Any, tol: float = 1e-6) -> Certificate:
    """Certify the values, and the multipliers in the ``dual`` suffix, that any solver left in a model.

    Integers must be whole, and the rest is judged with them fixed.

    Examples
    --------
    >>> model = pyo.ConcreteModel()
    >>> model.x = pyo.Var(initialize=2.9)
    >>> model.objective = pyo.Objective(expr=(model.x - 3) ** 2)
    >>> certify(model).ok, certify(model).worst
    (False, 'x')
    """
    require_tolerance(tol)
    problem, layout = compile_model(model, auxiliary=False)
    for variable in layout.variables:
        if variable.value is None:
            raise ModelError(f"'{variable.name}' has no value to certify. Solve the model, or give it one.")
    outcome = Outcome(Status.OPTIMAL, *in_full(problem, *held_by_model(layout)))
    assert outcome.x is not None
    rows, problem = bool(len(problem.integers)), problem.with_integers_fixed(outcome.x)
    certificate = judge_with_recovery(problem, outcome, tol, auxiliary(Clock(Options())), rows).certificate
    feasible = certificate.primal <= tol and np.isfinite(certificate.gap)
    if (
        feasible
        and not certificate.ok
        and problem.n_rows
        and not rows
        and not isinstance(model.component("dual"), pyo.Suffix)
    ):
        warnings.warn(
            "The model has no 'dual' suffix, so its multipliers count as zero. "
            "Add model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT) before solving.",
            stacklevel=2,
        )
    return certificate
