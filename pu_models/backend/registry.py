"""The backends by name: those of the entry-point group, and those registered in this process."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from ..problem import BackendError
from .interface import Backend

_GROUP = "pu_models.solvers"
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
    """The names of the backends that can run here.

    Examples
    --------
    >>> "numpy" in available_solvers()
    True
    """
    return [name for name in known_solvers() if why_unavailable(name) is None]


def known_solvers() -> list[str]:
    """All names, whether or not their backends can run. No plugin is imported."""
    return sorted({*_entry_points(), *_registered})


def for_each_solver(listener: Callable[[str], None]) -> None:
    """Call ``listener`` with each name, now and whenever one is registered."""
    _listeners.append(listener)
    for name in known_solvers():
        listener(name)


def backend_class(name: str) -> type[Backend]:
    """The class of that name, even if its solver is not installed."""
    if not isinstance(name, str) or name not in known_solvers():
        names = ["auto", *known_solvers()]
        raise BackendError(
            f"There is no solver {name!r}.{suggestion(name, names)} Choose from: {', '.join(names)}."
        )
    if name in _registered:
        return _registered[name]
    entry_point = _entry_points()[name]
    try:
        return _require_backend(entry_point.load())
    except (Exception, SystemExit) as error:
        raise BackendError(
            f"The plugin of solver '{name}' ({entry_point.value}) failed to load: {type(error).__name__}: "
            f"{error}. Reinstall its package, or choose another solver."
        ) from error


def why_unavailable(name: str) -> str | None:
    """None if the backend can run; otherwise the cause and the remedy."""
    try:
        advice = backend_class(name).unavailable()
    except BackendError as error:
        return str(error)
    except (Exception, SystemExit) as error:
        advice = f"Its plugin raised {type(error).__name__}: {error}. Reinstall its package."
    return None if advice is None else f"The solver '{name}' is not available. {advice}"


def suggestion(word: object, choices: Iterable[str]) -> str:
    """A sentence with the choice that was probably meant, or nothing."""
    return "".join(
        f" Did you mean '{match}'?" for match in get_close_matches(str(word).lower(), list(choices), n=1)
    )


@cache
def _entry_points() -> dict[str, EntryPoint]:
    return {entry_point.name: entry_point for entry_point in entry_points(group=_GROUP)}


def _require_backend(backend: object) -> type[Backend]:
    if not (isinstance(backend, type) and issubclass(backend, Backend)):
        raise BackendError(f"backend is {backend!r}. Pass a subclass of pm.Backend, not an instance.")
    for member in ("accepts", "option_names"):
        if isinstance(names := getattr(backend, member), str) or not isinstance(names, Collection):
            raise BackendError(f"{backend.__name__}.{member} is {names!r}. Make it a set of names.")
    return backend
