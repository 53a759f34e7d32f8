"""Keep SciPy's BLAS on one thread while a loop alternates between it and NumPy's.

Their wheels each carry a BLAS, whose idle threads spin and so take the cores from the other's.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any


class _SerialScipy:
    """The limit holds for the whole process, so the first solve to begin sets it and the last lifts it."""

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit.enter_context(scipy_blas().limit(limits=1))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.close()


@cache
def scipy_blas() -> Any:
    """A controller of the BLAS in SciPy's wheel. It is empty where SciPy shares NumPy's."""
    import scipy.linalg
    from threadpoolctl import ThreadpoolController

    loaded, home = ThreadpoolController(), str(Path(scipy.__file__).resolve().parent)
    paths = [library["filepath"] for library in loaded.info()]  # in scipy.libs/ or scipy/.dylibs/
    return loaded.select(filepath=[path for path in paths if str(Path(path).resolve()).startswith(home)])


serial_scipy = _SerialScipy()
