"""The time limit, Ctrl-C and the progress lines of one solve."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from time import perf_counter
from typing import Any, TypeVar

from .interface import Options

OUT_OF_TIME = "the time limit was reached"

Found = TypeVar("Found")


class Clock:
    """Started with a solve. It says when to stop: the time is up, or the user has pressed Ctrl-C."""

    def __init__(self, options: Options) -> None:
        self.options, self._started = options, perf_counter()
        self._end = self._started + (math.inf if options.time_limit is None else options.time_limit)
        self._cancelled = threading.Event()

    @property
    def expired(self) -> bool:
        """Whether to stop now."""
        return self._cancelled.is_set() or perf_counter() >= self._end

    @property
    def seconds_left(self) -> float:
        """The time left, which may be infinite."""
        return max(self._end - perf_counter(), 0.0)

    def remaining(self, **changes: Any) -> Options:
        """The options for a part of the solve, with the time that is left as their limit."""
        left = None if self.options.time_limit is None else self.seconds_left
        return replace(self.options, time_limit=left, **changes)

    def report(self, method: str, step: int, **figures: float) -> None:
        """Print one line, if the solve is verbose."""
        if self.options.verbose:
            columns = "".join(f"  {name} {_figure(value)}" for name, value in figures.items())
            print(f"{method} {step:3d}{columns}  {perf_counter() - self._started:.2f} s", flush=True)

    def run(self, work: Callable[[], Found]) -> Found:
        """Do native ``work``, which looks at `expired` in each iteration, so that Ctrl-C ends it cleanly.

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


def _figure(value: float) -> str:
    return f"{value:7d}" if isinstance(value, int) else f"{value:13.6e}"
