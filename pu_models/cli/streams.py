"""The process's own plumbing: standard streams that may be closed, and signals."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TextIO


def prepare_streams() -> None:
    """Make printing safe where a stream is closed, or its encoding lacks a character."""
    for name, mode in (("stdin", "r"), ("stdout", "r"), ("stderr", "w")):
        # Each gets its own descriptor, which a result's file might else take. A write to stdout must fail.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, errors="replace"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def tell(line: str) -> None:
    """Print on standard error. The work goes on if nobody reads it."""
    try:
        print(line, file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Send a broken stream nowhere; Python would complain again when it closes it."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Unwind on SIGTERM and SIGHUP as on Ctrl-C, so that temporary files are removed."""
    with ExitStack() as stack:
        for number in signal.valid_signals() if threading.current_thread() is threading.main_thread() else ():
            # One that is ignored, as under nohup, stays so.
            if (
                getattr(number, "name", "") in ("SIGTERM", "SIGHUP")
                and signal.getsignal(number) == signal.SIG_DFL
            ):
                signal.signal(number, lambda number, _: sys.exit(128 + number))
                stack.callback(signal.signal, number, signal.SIG_DFL)
        yield
