"""Refusals, clocks and Ctrl-C for solvers that run in native code."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from importlib.util import find_spec
from numbers import Integral
from typing import TypeVar

from pu_models import BackendError, Options, Problem

Outcome = TypeVar("Outcome")


class Watch:
    """Says when a solver has to stop: its time is up, or the user has pressed Ctrl-C."""

    def __init__(self, time_limit: float | None) -> None:
        self._end = time.monotonic() + (math.inf if time_limit is None else time_limit)
        self._cancelled = threading.Event()

    @property
    def expired(self) -> bool:
        """Whether to stop now."""
        return self._cancelled.is_set() or time.monotonic() >= self._end

    @property
    def seconds_left(self) -> float:
        """The time left, which may be infinite."""
        return max(self._end - time.monotonic(), 0.0)

    def run(self, work: Callable[[], Outcome]) -> Outcome:
        """Do ``work``, which looks at `expired` in each iteration, so that Ctrl-C ends it cleanly.

        Python raises KeyboardInterrupt in the main thread, wherever that happens to be. Inside a native
        solver's callback it would be printed and swallowed. So the work gets a thread of its own.
        """
        with ThreadPoolExecutor(1, thread_name_prefix="pu-solver") as pool:
            try:
                future = pool.submit(work)
                while not future.done():
                    wait([future], timeout=0.1)  # Windows cannot interrupt a wait without a timeout
            except BaseException:
                self._cancelled.set()
                raise
        return future.result()


def installed(module: str) -> bool:
    """Whether ``module`` could be imported, without the cost of importing it."""
    try:
        return find_spec(module) is not None
    except (ImportError, ValueError):
        return False


def refuse_remote_rows(problem: Problem, backend: str) -> None:
    """Raise if some matrix is not in this process's memory."""
    if not problem.in_memory:
        raise BackendError(
            f"'{backend}' would have to gather the whole matrix in this process's memory. "
            "Use solver='numpy', which works on the chunks where they are."
        )


def count_option(options: Options, backend: str, name: str, default: int, least: int = 0) -> int:
    """An option that is a whole number of at least ``least``."""
    value = options.extra.get(name, default)
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) < 2**31:
        raise bad_option(backend, name, value, f"a whole number from {least} to 2³¹ − 1")
    return int(value)


def choice_option(options: Options, backend: str, name: str, choices: tuple[str, ...]) -> str:
    """An option that is one of ``choices``, of which the first is the default."""
    value = options.extra.get(name, choices[0])
    if not isinstance(value, str) or value not in choices:
        raise bad_option(backend, name, value, "one of " + ", ".join(map(repr, choices)))
    return value


def bad_option(backend: str, name: str, value: object, expected: str) -> BackendError:
    """The error for a value that an option cannot have."""
    return BackendError(f"The option '{name}' of '{backend}' cannot be {value!r}. Pass {expected}.")
