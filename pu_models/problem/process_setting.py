"""A temporary setting of the whole process, such as a BLAS limit, that several threads may want at once."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any


class ProcessSetting:
    """A context that enters ``setting()`` for its first holder, and leaves it after the last.

    If each thread entered its own, one could save another's temporary value, and restore that for good.
    """

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting, self._lock, self._entered, self._holders = setting, threading.Lock(), ExitStack(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._entered.enter_context(self._setting())
            self._holders += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._entered.close()
