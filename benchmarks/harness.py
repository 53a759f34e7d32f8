"""Timing, memory and tables, for all the benchmarks."""

import gc
import os
import platform
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import psutil


class Timed(NamedTuple):
    """What a run returned, and how long it took."""

    seconds: float
    value: Any


def timed(run: Callable[[], Any]) -> Timed:
    """Time one call, which does not pay for the garbage of earlier ones."""
    gc.collect()
    started = perf_counter()
    value = run()
    return Timed(perf_counter() - started, value)


def best_of(run: Callable[[], Any], repeats: int = 3) -> Timed:
    """The fastest of some calls."""
    return min((timed(run) for _ in range(repeats)), key=lambda result: result.seconds)


def peak_memory(run: Callable[[], Any]) -> int:
    """The most bytes that Python and NumPy hold at once during a call, beyond what they held before it."""
    gc.collect()
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def verdict(met: bool) -> str:
    """The last cell of a row that has a target."""
    return "met" if met else "**missed**"


def table_row(cells: Iterable[object]) -> str:
    """One line of a Markdown table."""
    return "| " + " | ".join(map(str, cells)) + " |"


def table(header: Sequence[str], rows: Iterable[Iterable[object]] = ()) -> str:
    """A Markdown table."""
    return "\n".join([table_row(header), "|" + "---|" * len(header), *map(table_row, rows)])


def hardware(*packages: str) -> str:
    """The machine, and the versions of Python, NumPy, SciPy, Pyomo and any further ``packages``."""
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "pyomo", *packages))
    memory = psutil.virtual_memory().total / 2**30
    machine = f"{_processor()}, {os.cpu_count()} cores, {memory:.0f} GB, {platform.system()}"
    return f"{machine}; Python {platform.python_version()}, {versions}."


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())
