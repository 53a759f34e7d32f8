"""Pick the backend for a problem, or say why the one asked for cannot take it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from math import isnan
from typing import Any

from ..backend import Options, Status
from ..backend.clock import Clock
from ..backend.interface import FEATURES
from ..backend.refusals import explicit_entries
from ..backend.registry import backend_class, is_registered, name_of, plugins, suggestion, why_unavailable
from ..backend.work import SIMPLEX_ENTRIES
from ..problem import Atom, BackendError, Problem
from ..reductions import Outcome, Solve, missing_feature, solver_for

_KEPT = "_pu_models_plan"


def require_runnable(solver: Any, options: Mapping[str, Any]) -> None:
    """Raise unless the backend of that name is installed and knows each option."""
    if (reason := why_unavailable(solver)) is not None:
        raise BackendError(reason)
    backend = backend_class(solver)
    names = sorted(backend.option_names)
    for key in options:
        if key not in names and not (backend.native_options and isinstance(key, str)):
            remedy = f"Its options are: {', '.join(names)}." if names else "It takes no options."
            raise BackendError(
                f"The solver '{name_of(solver)}' has no option {key!r}.{suggestion(key, names)} {remedy}"
            )


def require_able(solver: Any, problem: Problem) -> None:
    """Raise, naming the component and a backend that would do, unless this one can take the problem."""
    if (missing := missing_feature(backend_class(solver), problem)) is not None:
        feature, component = missing
        beside = " beside integers" if len(problem.integers) and feature != "integer" else ""
        raise BackendError(
            f"The solver '{name_of(solver)}' cannot take {FEATURES[feature]}{beside}, as in '{component}'. "
            + _advice(problem)
        )


class _Kept(dict[Hashable, list[str]]):
    """The order of the backends for the structure that a model had last. A clone or a pickle has none."""

    def __reduce__(self) -> Any:
        return dict, ()


def automatic_choices(model: Any, problem: Problem) -> Iterator[str]:
    """The installed backends that offer to take the problem, from the highest priority down; at least one.

    The order is kept with the model for as long as only its numbers change.
    """
    structure = (
        *(backend_class(name) if is_registered(name) else name for name in plugins()),
        *((term.matrix, id(term.loss), term.feature, term.concave) for term in problem.atoms),
        *(group.matrix for group in problem.rows),
        *(problem.n_variables, problem.quadratic.nnz, *problem.needs),
    )
    if (ranked := vars(model).get(_KEPT, {}).get(structure)) is None:
        vars(model)[_KEPT] = _Kept({structure: (ranked := _ranked(problem))})
    ready = (name for name in ranked if why_unavailable(name) is None)  # Asking loads the solver's library.
    if (first := next(ready, None)) is None:
        needs = "; ".join(f"'{name}' has {FEATURES[feature]}" for feature, name in problem.needs.items())
        raise BackendError(f"No installed solver offers to take this model ({needs}). {_advice(problem)}")
    return chain([first], ready)


def _ranked(problem: Problem) -> list[str]:
    priorities = {}
    for name in _able(problem):
        with suppress(Exception, SystemExit):  # One plugin's fault must not stop the others.
            if (priority := backend_class(name).priority(problem)) is not None and not isnan(priority):
                priorities[name] = float(priority)
    return sorted(priorities, key=lambda name: -priorities[name])


def auxiliary(clock: Clock) -> Solve:
    """Solves the problems that only gather evidence. It prefers the simplex method, whose zeros are exact."""

    def solve(problem: Problem, options: Options) -> Outcome:
        linear = problem.in_memory and set(problem.needs) <= {"rows", "piecewise_loss", "piecewise_quadratic"}
        simplex = ["highs"] if linear and explicit_entries(problem) <= SIMPLEX_ENTRIES else []
        outcome = Outcome(Status.FAILED)
        for name in [
            *simplex,
            *["clarabel"] * bool({"atom", "norm", "any_smooth", "proximal"} & set(problem.needs)),
            "numpy",
        ]:
            with suppress(BackendError):  # The evidence may be out of reach, though the model was not.
                if not outcome.usable and missing_feature(backend_class(name), problem) is None:
                    outcome = solver_for(backend_class(name), clock)(problem, options)
        return outcome

    return solve


def _able(problem: Problem) -> list[str]:
    """A plugin that does not load is left out. An error in a user's atom is not hidden with it."""
    loaded = {}
    for name in plugins():
        with suppress(Exception):
            frozenset(backend_class(name).accepts)
            loaded[name] = backend_class(name)
    return [name for name, backend in loaded.items() if missing_feature(backend, problem) is None]


def _advice(problem: Problem) -> str:
    if len(problem.integers):
        return (
            "With integers, solver='highs' takes linear and piecewise-linear models. Others need one of "
            "Pyomo's solvers, such as solver='pyomo:gurobi' for squares and norms, or 'pyomo:scip' for any."
        )
    reasons = {name: why_unavailable(name) for name in _able(problem)}
    if ready := [f"solver='{name}'" for name, reason in reasons.items() if reason is None]:
        return f"Use {' or '.join(ready)}."
    if reasons:
        return " ".join(f"'{name}' could. {reason}" for name, reason in reasons.items())
    for atom in (term.loss for term in problem.atoms):
        if not (atom.smooth or atom.kinks) and type(atom).graph is Atom.graph:
            return f"Give '{atom.name}' a graph(); or, if it has no kinks, a curvature() and smooth = True."
    return "No known solver can."
