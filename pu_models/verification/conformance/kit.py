"""The one call that runs the whole kit."""

from __future__ import annotations

from functools import partial
from typing import Any

from ...backend.registry import backend_class, is_registered, name_of
from ..faults import load_failure
from ..report import Report
from .catalogue import ENTRIES
from .running import run_apart, run_check


def check_backend(name: Any) -> Report:
    """Run a backend on problems whose answers are known, and report each kind that it gets wrong.

    Each problem is made from its solution: ``x`` and the multipliers ``y`` and ``z`` are chosen first, and
    then ``q = A⊤y + z − Px``. An answer is compared with them, and must also pass the certificate.

    An installed plugin runs in a child process, so that even a crash of native code is only a failed
    check. A class given to `register_solver`, or a solver object, runs in this process, where a debugger
    can reach it.

    Parameters
    ----------
    name : str or Pyomo solver
        The backend, as `solve` names it.

    Returns
    -------
    Report
        Each of its ``failures`` has the check's ``id`` and the smallest failing ``input``, whose
        ``problem()`` is what the backend was given. What the backend does not accept is in ``skipped``.

    Raises
    ------
    BackendError
        If no backend has that name, or its solver is not installed.

    Examples
    --------
    >>> report = check_backend("lbfgs")
    >>> report.passed, report.skipped[0].id, report.skipped[0].message
    (True, 'rows-lower', 'it does not accept rows')
    """
    if failure := load_failure(name):
        return Report(name, (failure,))
    backend = backend_class(name)
    if isinstance(name, str) and not is_registered(name):
        return Report(name, tuple(run_apart(partial(backend_class, name))))
    return Report(name_of(name), tuple(run_check(backend, entry) for entry in ENTRIES))
