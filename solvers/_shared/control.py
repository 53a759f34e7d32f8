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

import numpy as np

from pu_models import BackendError, Options, Problem
from pu_models.problem import DataBlock, Matrix, PerRow, SparseData, require_memory, spread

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
            pool.submit(int).result()  # the pool never joins a thread whose start was interrupted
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


def require_room(problem: Problem, backend: str, bytes_per_entry: float) -> None:
    """Raise, before anything is copied, unless the problem's explicit matrices can be held here."""
    if not problem.in_memory:
        raise BackendError(
            f"'{backend}' would have to gather the whole matrix in this process's memory. "
            "Use solver='numpy', which works on the chunks where they are."
        )
    entries = problem.quadratic.nnz + sum(_entries(group.matrix) for group in problem.rows)
    entries += sum(_gram_entries(term.matrix) for term in problem.terms)
    purpose = f"'{backend}', with matrices of {entries:,.0f} entries,"
    require_memory(bytes_per_entry * entries, purpose, "Use solver='numpy', which does not copy the arrays")


def _row_lengths(matrix: Matrix) -> PerRow:
    """At most how many entries each row has."""
    lengths: PerRow = 0.0
    for block in matrix.blocks:
        if not isinstance(block, DataBlock):
            lengths = lengths + 1
        elif isinstance(block.data, SparseData):
            lengths = lengths + np.diff(block.data.array.indptr) * (len(block.columns) / block.data.shape[1])
        else:
            lengths = lengths + len(block.columns)
    return lengths


def _entries(matrix: Matrix) -> float:
    return float(spread(_row_lengths(matrix), matrix.shape[0]).sum())


def _gram_entries(matrix: Matrix) -> float:
    return min(float(spread(_row_lengths(matrix) ** 2, matrix.shape[0]).sum()), len(matrix.columns) ** 2)


def count_option(
    options: Options, backend: str, name: str, default: int, *, least: int = 0, most: int = 2**31 - 1
) -> int:
    """An option that is a whole number."""
    value = options.extra.get(name, default)
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise _bad_option(backend, name, value, f"a whole number from {least} to {most:,}")
    return int(value)


def iteration_limit(options: Options, backend: str) -> int | None:
    """The option ``max_iterations``, if it is given."""
    return count_option(options, backend, "max_iterations", 0) if "max_iterations" in options.extra else None


def choice_option(options: Options, backend: str, name: str, choices: tuple[str, ...]) -> str:
    """An option that is one of ``choices``, of which the first is the default."""
    value = options.extra.get(name, choices[0])
    if not isinstance(value, str) or value not in choices:
        raise _bad_option(backend, name, value, "one of " + ", ".join(map(repr, choices)))
    return value


def _bad_option(backend: str, name: str, value: object, expected: str) -> BackendError:
    return BackendError(f"The option '{name}' of '{backend}' cannot be {value!r}. Pass {expected}.")
