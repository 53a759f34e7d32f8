"""Runs one property under Hypothesis and turns whatever happens into a `Check`."""

from __future__ import annotations

import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, configuration
from hypothesis.errors import UnsatisfiedAssumption
from hypothesis.strategies import DataObject, SearchStrategy, data

from .faults import contained, describe
from .report import Check

_reached: ContextVar[set[str] | None] = ContextVar("reached", default=None)


def event(name: str, happened: object = True) -> None:
    """Record that the current input reached the case ``name``, for Hypothesis and for the report."""
    if not happened:
        return
    if hypothesis.currently_in_test_context():
        hypothesis.event(name)
    if (reached := _reached.get()) is not None:
        reached.add(name)


def search(
    id: str,
    title: str,
    strategy: SearchStrategy[Any],
    test: Callable[[Any], object],
    *,
    examples: int,
    seed: int = 0,
    shrink: bool = True,
) -> Check:
    """Call ``test`` on ``examples`` inputs. Any exception that it raises makes a failed check."""
    events: Counter[str] = Counter()
    failed_inputs: list[Any] = []
    tried = 0

    def attempt(source: DataObject) -> None:
        nonlocal tried
        with _recording() as reached:
            value = source.draw(strategy)
            tried += not failed_inputs
            try:
                with contained():
                    test(value)
            except UnsatisfiedAssumption:
                raise
            except Exception:
                failed_inputs[:] = [value]  # Hypothesis ends by replaying the smallest one.
                raise
        events.update(reached)

    run = hypothesis.seed(seed)(_settings(examples, shrink)(hypothesis.given(data())(attempt)))
    start = time.perf_counter()
    try:
        with _scratch_storage():
            run()
    except Exception as error:
        smallest = failed_inputs[0] if failed_inputs else None
        return Check(id, title, "failed", describe(error), smallest, tried, time.perf_counter() - start)
    return Check(id, title, "passed", "", None, tried, time.perf_counter() - start, dict(events))


def _settings(examples: int, shrink: bool) -> hypothesis.settings:
    return hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        print_blob=False,
        report_multiple_bugs=False,
        suppress_health_check=[HealthCheck.too_slow],
        verbosity=Verbosity.quiet,
    )


@contextmanager
def _recording() -> Iterator[set[str]]:
    reached: set[str] = set()
    token = _reached.set(reached)
    try:
        yield reached
    finally:
        _reached.reset(token)


@contextmanager
def _scratch_storage() -> Iterator[None]:
    """Even without a database, Hypothesis writes caches, by default into the working directory."""
    previous = vars(configuration).get("__hypothesis_home_directory")
    with tempfile.TemporaryDirectory(prefix="pu-models-") as folder:
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(previous)
