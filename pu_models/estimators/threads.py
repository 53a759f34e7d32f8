"""One BLAS thread for small matrices, on which more threads only wait for each other.

NumPy's and SciPy's wheels also carry a BLAS each, whose idle threads spin and take the other's cores.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

SMALL = 500  # columns

# The limit is the whole process's, so it stays until no fit in any thread wants it.
_lock, _limit = threading.Lock(), ExitStack()
_holders: list[None] = []


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def threads_for(columns: int) -> Iterator[None]:
    """Use one thread inside the block if its matrices have few `columns`."""
    if columns > SMALL:
        yield
        return
    with _lock:
        if not _holders:
            _limit.enter_context(_blas().limit(limits=1))
        _holders.append(None)
    try:
        yield
    finally:
        with _lock:
            _holders.pop()
            if not _holders:
                _limit.close()
