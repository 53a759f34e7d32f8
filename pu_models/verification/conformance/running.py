"""Run the checks, in this process or in one whose death is a failed check like any other."""

from __future__ import annotations

import faulthandler
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ...backend import Backend
from ..faults import contained, describe
from ..report import Check
from .case import Case
from .catalogue import ENTRIES, Entry
from .trials import leaving_no_setting

_HANG = 120  # seconds on one small problem, after which a child process ends itself
_CHILD = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(sys.argv[1])"


def run_check(backend: type[Backend], entry: Entry, announce: Callable[[Case], object] = id) -> Check:
    """One check, on those of its cases that the backend accepts. ``announce`` is told of each in turn."""
    begun, tried, missing = time.perf_counter(), 0, set()
    case = None
    try:
        if entry.option is not None and entry.option not in backend.option_names:
            return Check(entry.id, entry.title, "skipped", f"it has no option '{entry.option}'")
        for case in entry.cases():
            if refused := set(case.problem().needs) - set(backend.accepts):
                missing |= refused
                continue
            announce(case)
            tried += 1
            with contained(), leaving_no_setting():
                entry.trial(backend, case)
    except Exception as error:
        return Check(
            entry.id, entry.title, "failed", describe(error), case, tried, time.perf_counter() - begun
        )
    if not tried:
        return Check(entry.id, entry.title, "skipped", f"it does not accept {', '.join(sorted(missing))}")
    return Check(entry.id, entry.title, "passed", examples=tried, seconds=time.perf_counter() - begun)


def run_apart(load: Callable[[], type[Backend]]) -> list[Check]:
    """All checks in a child process. If it dies, a new one goes on from the next check."""
    checks: list[Check] = []
    while len(checks) < len(ENTRIES):
        with tempfile.TemporaryDirectory(prefix="pu-models-") as folder:
            Path(folder, "job").write_bytes(pickle.dumps((load, len(checks))))
            command = [sys.executable, "-c", _CHILD, folder, *map(str, sys.path)]
            child = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
            records = list(_read(Path(folder, "log")))
        checks += [record for record in records if isinstance(record, Check)]
        if len(checks) < len(ENTRIES):
            entry, case = ENTRIES[len(checks)], records[-1] if records else None
            last_words = child.stderr.decode(errors="replace").strip()[:600]
            message = (
                f"The backend crashed or hung its process (exit status {child.returncode}).\n{last_words}"
            )
            checks.append(
                Check(entry.id, entry.title, "failed", message, case if isinstance(case, Case) else None)
            )
    return checks


def serve(folder: str) -> None:
    """The child's side of `run_apart`. Each case is logged before it is tried, and each check after."""
    load, first = pickle.loads(Path(folder, "job").read_bytes())
    faulthandler.enable()
    backend = load()
    with Path(folder, "log").open("wb", buffering=0) as log:

        def record(item: Case | Check) -> None:
            log.write(pickle.dumps(item))
            faulthandler.dump_traceback_later(_HANG, exit=True)

        for entry in ENTRIES[first:]:
            record(run_check(backend, entry, record))


def _read(path: Path) -> Iterator[Any]:
    if path.exists():
        with path.open("rb") as log:
            while log.peek(1):
                yield pickle.load(log)
