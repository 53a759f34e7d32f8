"""Pause the garbage collector while many small objects are made, which it would search again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from ...problem.process_setting import ProcessSetting


@contextmanager
def _paused() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


COLLECTOR_PAUSED = ProcessSetting(_paused)  # Pyomo's PauseGC raises when two threads leave it out of order.
