"""Limits on BLAS threads.

NumPy's and SciPy's wheels each carry a BLAS, whose idle threads spin and so take the cores from the other's.
Each library has one shared limit, so that limits which overlap in time all end as they began.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from ..problem.process_setting import ProcessSetting

SMALL = 500  # columns, up to which more threads only wait for each other


@cache
def blas(of_scipy: bool) -> Any:
    """A controller of the BLAS in SciPy's wheel, or of all others. The first is empty if SciPy has none."""
    import scipy.linalg
    from threadpoolctl import ThreadpoolController

    loaded, home = ThreadpoolController().select(user_api="blas"), str(Path(scipy.__file__).resolve().parent)
    paths = [library["filepath"] for library in loaded.info()]  # in scipy.libs/ or scipy/.dylibs/
    return loaded.select(filepath=[p for p in paths if str(Path(p).resolve()).startswith(home) == of_scipy])


_SCIPY = ProcessSetting(lambda: blas(True).limit(limits=1))
_OTHERS = ProcessSetting(lambda: blas(False).limit(limits=1))


def serial_scipy() -> AbstractContextManager[None]:
    """For a loop that alternates between the two libraries."""
    return _SCIPY


@contextmanager
def threads_for(columns: int) -> Iterator[None]:
    """Use one thread inside the block if its matrices have few ``columns``."""
    if columns > SMALL:
        yield
        return
    with _SCIPY, _OTHERS:
        yield
