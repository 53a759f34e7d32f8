"""The backends by name: those registered in this process, then installed plugins, then the bridges.

A bridge's entry point is a function that makes the backend for a name. The one named ``pyomo`` makes
those of all names ``pyomo:NAME``, and those of Pyomo's solver objects.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from ..problem import BackendError
from .interface import Backend

_PLUGINS, _BRIDGES = "pu_models.solvers", "pu_models.bridges"
PYOMO = "pyomo"
_registered: dict[str, type[Backend]] = {}
_listeners: list[Callable[[str], None]] = []


def register_solver(name: str, backend: type[Backend]) -> None:
    """Make a `Backend` subclass known by ``name`` in this process, in place of any other of that name.

    A plugin that is installed as a package names an entry point in the group ``pu_models.solvers``.
    """
    if not isinstance(name, str) or not name or name == "auto":
        raise BackendError(f"name is {name!r}. Pass a word other than 'auto'.")
    _registered[name] = _require_backend(backend)
    for listener in _listeners:
        listener(name)


def available_solvers() -> list[str]:
    """The names of the backends that can run here, other than Pyomo's.

    Examples
    --------
    >>> "numpy" in available_solvers()
    True
    """
    return [name for name in known_solvers() if why_unavailable(name) is None]


def known_solvers() -> list[str]:
    """All names, whether or not their backends can run. No plugin is imported."""
    return sorted({*plugins(), *_bridges()} - {PYOMO})


def plugins() -> list[str]:
    """The names that no bridge makes."""
    return sorted({*_entry_points(), *_registered})


def is_registered(name: str) -> bool:
    """Whether the name's backend is known to this process alone."""
    return name in _registered


def pyomo_solvers() -> list[str]:
    """The names of those of Pyomo's solvers that the bridge has settings for. It runs any other too."""
    return [f"{PYOMO}:{name}" for name in import_module(_bridges()[PYOMO].module).SOLVERS]


def name_of(solver: Any) -> str:
    """What results and messages call a solver, which is a name or an object from Pyomo's SolverFactory."""
    if isinstance(solver, str):
        return solver
    # APPSI's solvers have no name, and the factory wraps each in classes whose names say nothing.
    kind = next(kind.__name__ for kind in type(solver).__mro__ if not kind.__name__.startswith("Legacy"))
    return f"{PYOMO}:{getattr(solver, 'name', None) or kind.lower()}"


def for_each_solver(listener: Callable[[str], None]) -> None:
    """Call ``listener`` with each name, now and whenever one is registered."""
    _listeners.append(listener)
    for name in known_solvers():
        listener(name)


def backend_class(solver: Any) -> type[Backend]:
    """The class for a name or a Pyomo solver object, even if its solver is not installed."""
    if isinstance(solver, str) and solver in _registered:
        return _registered[solver]
    name, entry_point = name_of(solver), entry_point_of(solver)
    try:
        found = entry_point.load()
        return _require_backend(found(solver) if entry_point.group == _BRIDGES else found)
    except (Exception, SystemExit) as error:
        raise BackendError(
            f"The plugin of solver '{name}' ({entry_point.value}) failed to load: {type(error).__name__}: "
            f"{error}. Reinstall its package, or choose another solver."
        ) from error


def entry_point_of(solver: Any) -> EntryPoint:
    """Where an installed backend comes from. Raises, with the names to choose from, if there is none."""
    if isinstance(solver, str):
        if solver in known_solvers():
            return _entry_points().get(solver) or _bridges()[solver]
        if solver.startswith(f"{PYOMO}:"):
            return _bridges()[PYOMO]
    elif hasattr(solver, "solve") and hasattr(solver, "available") and not isinstance(solver, type):
        return _bridges()[PYOMO]
    raise BackendError(
        f"There is no solver {solver!r}.{suggestion(solver, ['auto', *known_solvers()])} Choose from: "
        f"{', '.join(['auto', *available_solvers()])}; or name one of Pyomo's, as in 'pyomo:glpk'."
    )


def why_unavailable(solver: Any) -> str | None:
    """None if the backend can run; otherwise the cause and the remedy."""
    try:
        advice = backend_class(solver).unavailable()
    except BackendError as error:
        return str(error)
    except (Exception, SystemExit) as error:
        advice = f"Its plugin raised {type(error).__name__}: {error}. Reinstall its package."
    return None if advice is None else f"The solver '{name_of(solver)}' is not available. {advice}"


def suggestion(word: object, choices: Iterable[str]) -> str:
    """A sentence with the choice that was probably meant, or nothing."""
    return "".join(
        f" Did you mean '{match}'?" for match in get_close_matches(str(word).lower(), list(choices), n=1)
    )


@cache
def _entry_points() -> dict[str, EntryPoint]:
    return {entry_point.name: entry_point for entry_point in entry_points(group=_PLUGINS)}


@cache
def _bridges() -> dict[str, EntryPoint]:
    return {entry_point.name: entry_point for entry_point in entry_points(group=_BRIDGES)}


def _require_backend(backend: object) -> type[Backend]:
    if not (isinstance(backend, type) and issubclass(backend, Backend)):
        raise BackendError(f"backend is {backend!r}. Pass a subclass of pm.Backend, not an instance.")
    for member in ("accepts", "option_names"):
        if isinstance(names := getattr(backend, member), str) or not isinstance(names, Collection):
            raise BackendError(f"{backend.__name__}.{member} is {names!r}. Make it a set of names.")
    return backend
