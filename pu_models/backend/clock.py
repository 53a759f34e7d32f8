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

_GRACE, _GRACE_SHARE = 0.5, 0.05  # seconds, and a share of the limit, in which native work may end by itself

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

    def sooner(self, *limits: float) -> float:
        """A solver's time limit: the least of its own and the time left. Never 0, which can mean none."""
        return max(min([self.seconds_left, *limits]), 1e-6)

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
        """Do native ``work``, which looks at `expired` in each iteration, in a thread of its own.

        Python raises KeyboardInterrupt in the main thread, wherever that happens to be. Inside a native
        solver's callback it would be printed and swallowed. And one factorisation can take minutes, so work
        that overstays is left to end at its next look, and TimeoutError or KeyboardInterrupt is raised now.
        """
        pool, futures = ThreadPoolExecutor(1, thread_name_prefix="pu-solver"), []
        end = self._end + max(_GRACE, _GRACE_SHARE * (self._end - self._started))
        try:
            pool.submit(int).result()  # the pool never joins a thread whose start was interrupted
            futures.append(pool.submit(work))
            while wait(futures, timeout=0.1).not_done:  # Windows cannot interrupt a wait without a timeout
                if perf_counter() > end:
                    raise TimeoutError(OUT_OF_TIME)
        except BaseException:
            self._cancelled.set()
            wait(futures, timeout=max(min(_GRACE, end - perf_counter()), 0))
            raise
        finally:
            pool.shutdown(wait=bool(futures) and futures[0].done())
        return futures[0].result()


def _figure(value: float) -> str:
    return f"{value:7d}" if isinstance(value, int) else f"{value:13.6e}"
