"""How a backend's faults become failed checks, whatever it raises and whenever."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..backend.registry import backend_class, entry_point_of, is_registered, name_of
from ..problem import BackendError
from .report import Check


@contextmanager
def contained() -> Iterator[None]:
    """Let only Ctrl-C through as it is. ``SystemExit`` and a panic in a Rust solver are no `Exception`."""
    try:
        yield
    except (Exception, KeyboardInterrupt):
        raise
    except BaseException as error:
        raise AssertionError(describe(error)) from error


def describe(error: BaseException) -> str:
    """An assertion's own words, or any other error with its type."""
    kind, words = type(error).__name__, str(error)
    if not words:
        return kind
    return words if isinstance(error, AssertionError) else f"{kind}: {words}"


def load_failure(name: Any) -> Check | None:
    """A failed check if the plugin is broken. An unknown name or a missing solver is the caller's error."""
    if name == "auto":
        raise BackendError("The conformance checks test one backend. Name it in place of 'auto'.")
    if not (isinstance(name, str) and is_registered(name)):
        entry_point_of(name)  # raises, with the names to choose from
    try:
        with contained():
            advice = backend_class(name).unavailable()
    except Exception as error:
        return Check("load", "the plugin loads", "failed", describe(error))
    if advice is not None:
        raise BackendError(f"The solver '{name_of(name)}' is not available. {advice}")
    return None
