"""A user's solver object, of any of Pyomo's three interfaces, as one of the old interface for one run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyomo.environ as pyo
from pyomo.contrib.appsi.base import LegacySolverInterface
from pyomo.contrib.appsi.base import Solver as AppsiSolver

from pu_models import BackendError


def of_the_old_interface(given: Any) -> Any:
    """The newer interfaces keep a run's arguments and its model, so their objects are replaced by a twin."""
    if not hasattr(given, "config"):
        return given
    kinds = map(pyo.SolverFactory.get_class, pyo.SolverFactory)
    if (kind := next((kind for kind in kinds if issubclass(kind, type(given))), None)) is None:
        if hasattr(given, "options"):
            return given
        raise BackendError(
            f"Pyomo has no solver of the class {type(given).__name__}. Register it with its SolverFactory."
        )
    twin, own = kind(), given.config.value()
    for name, default in twin.config.value().items():
        if own.get(name, default) != default:
            twin.config[name] = own[name]
    if isinstance(given, AppsiSolver):
        twin.options = dict(LegacySolverInterface.options.fget(given))
    return twin


def configured(solver: Any, *names: str) -> list[Any]:
    """The values that the user has set under those names of the newer interfaces."""
    values = (getattr(getattr(solver, "config", None), name, None) for name in names)
    return [value for value in values if value is not None]


@contextmanager
def with_options(solver: Any, options: Mapping[str, Any]) -> Iterator[None]:
    """The solver has just these options, in this order, and gets its own back afterwards."""

    def put(values: Mapping[str, Any]) -> None:
        for name in list(solver.options.keys()):
            del solver.options[name]
        for name, value in values.items():
            solver.options[name] = value

    own = dict(solver.options.items())
    try:
        put(options)
        yield
    finally:
        put(own)
