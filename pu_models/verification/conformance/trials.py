"""The ways in which a check runs a backend on a case. Each raises AssertionError with what is wrong."""

from __future__ import annotations

import ctypes
import logging
import os
import signal
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from numbers import Real
from pathlib import Path

import numpy as np
from pyomo.common.tee import capture_output

from ...backend import Answer, Backend, Options, Start, Status
from ...backend.interface import FEATURES
from ...backend.threads import blas
from ...problem import BackendError, Floats, Problem
from .case import Case
from .judging import is_certified, judge, judge_form, require
from .planting import in_units

_GRACE = 10.0  # seconds; far more than any solver needs for an iteration on these problems


def solves(backend: type[Backend], case: Case, options: Options | None = None) -> None:
    """The answer is the planted one."""
    judge(case, _ask(backend, case, options or Options()), backend.recover_multipliers)


def has_no_optimum(backend: type[Backend], case: Case) -> None:
    """The backend alone claims nothing false, and with the reductions the right status is proved."""
    solves(backend, case)
    is_certified(backend, case)


def takes_any_start(backend: type[Backend], case: Case) -> None:
    """From the solution itself, and from far outside the bounds with multipliers of the wrong sign."""
    for start in (Start(case.x.copy(), case.row_duals.copy()), Start(10 - 5 * case.x, -case.row_duals)):
        solves(backend, case, Options(start=start))


def closes_the_gap(backend: type[Backend], case: Case) -> None:
    """The search goes on to ``tol``, and not only to the solver's own gap, which is usually 1e-4."""
    judge(case, answer := _ask(backend, case, options := Options()))
    found, best = case.objective(np.round(np.asarray(answer.x))), case.objective(case.x)
    require(
        found - best <= options.tol * abs(best), f"The objective is {found}, not {best}. Make tol the gap."
    )


def runs_out_of_time(backend: type[Backend], case: Case) -> None:
    """The backend soon returns ``limit``, or else the right answer. A search is stopped once under way."""
    begun, limit = time.perf_counter(), 0.2 if case.integers else 1e-6
    with suppress(TimeoutError):
        answer = _ask(backend, case, Options(time_limit=limit))
        if answer.status != Status.LIMIT:
            judge(case, answer, backend.recover_multipliers)
    seconds = time.perf_counter() - begun
    require(seconds < _GRACE, f"With time_limit={limit:g}, solve took {seconds:.0f} s.")


def runs_out_of_iterations(backend: type[Backend], case: Case) -> None:
    """With one iteration it returns ``limit``, or else the right answer. With integers it may refuse."""
    with suppress(*[BackendError] if case.integers else []):
        answer = _ask(backend, case, Options(extra={"max_iterations": 1}))
        taken = answer.iterations or 0
        require(taken <= 1, f"With max_iterations=1, solve took {taken} iterations.")
        if answer.status != Status.LIMIT:
            judge(case, answer, backend.recover_multipliers)


@contextmanager
def leaving_no_setting() -> Iterator[None]:
    """The settings of the process are the same after the block."""
    before = _settings()
    yield
    changed = [name for name, value in _settings().items() if value != before[name]]
    require(not changed, f"solve has changed {' and '.join(changed)} for the whole process.")


def _settings() -> dict[str, object]:
    return {
        "the working directory": Path.cwd(),
        "the handler of Ctrl-C": signal.getsignal(signal.SIGINT),
        "sys.stdout or sys.stderr": (sys.stdout, sys.stderr),
        "the level of logging": logging.root.level,
        "NumPy's handling of errors": np.geterr(),
        "NumPy's print options": np.get_printoptions(),
        "the number of BLAS threads": (blas(True).info(), blas(False).info()),
    }


def is_silent(backend: type[Backend], case: Case) -> None:
    """Neither Python nor native code writes to standard output or error."""
    _flush()
    with capture_output(capture_fd=True) as text:
        _ask(backend, case, Options())
        _flush()
    printed = text.getvalue()
    require(not printed, f"Without verbose, solve printed {printed[:200]!r}.")


def solves_in_threads(backend: type[Backend], case: Case) -> None:
    """Four threads each get the answer to their own problem."""
    cases = [in_units(case, np.full(len(case.q), unit), unit) for unit in (0.5, 1.0, 2.0, 4.0)]
    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(solves, [backend] * len(cases), cases))


def declares_itself(backend: type[Backend], case: Case) -> None:
    """What the backend says of itself has the types that the registry relies on."""
    unknown = sorted(set(backend.accepts) - set(FEATURES))
    require(not unknown, f"accepts has {unknown}, which are not among {sorted(FEATURES)}.")
    require(not isinstance(backend.option_names, str), "option_names is a string, not a set of strings.")
    require(isinstance(backend.version(), str), "version() does not return a string.")
    priority = backend.priority(case.problem())
    require(isinstance(priority, Real | None), f"priority() returned {priority!r}, not a number or None.")


def _ask(backend: type[Backend], case: Case, options: Options) -> Answer:
    problem = case.problem()
    answer = backend().solve(problem, options)
    judge_form(case, answer)
    pairs = zip(_arrays(problem), _arrays(case.problem()), strict=True)
    require(all(np.array_equal(*pair) for pair in pairs), "solve wrote to the arrays of its problem.")
    return answer


def _arrays(problem: Problem) -> list[Floats]:
    parts = [group.matrix for group in problem.rows] + [term.matrix for term in problem.terms]
    matrices = [problem.quadratic.toarray(), *(matrix.to_dense() for matrix in parts)]
    vectors = [vector for term in problem.terms for vector in (term.offset, term.weights)]
    return [problem.linear, problem.lb, problem.ub, problem.lower, problem.upper, *matrices, *vectors]


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    if os.name == "posix":
        ctypes.CDLL(None).fflush(None)  # C's own buffers
