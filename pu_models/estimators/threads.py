"""One BLAS thread for small matrices, on which more threads only wait for each other.

NumPy's and SciPy's wheels also carry a BLAS each, whose idle threads spin and take the other's cores.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from ..problem.process_setting import ProcessSetting

SMALL = 500  # columns


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


_ONE_THREAD = ProcessSetting(lambda: _blas().limit(limits=1))


def threads_for(columns: int) -> AbstractContextManager[None]:
    """Use one thread inside the block if its matrices have few `columns`."""
    return nullcontext() if columns > SMALL else _ONE_THREAD
