"""The ``pu-models`` command: its parser, and the exit status for each way of ending."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from .. import BackendError, ModelError, NotSolvedError, __version__
from . import demo, solvers, table_commands, verify
from .streams import discard, exit_on_signals, prepare_streams, tell


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 when done, 1 when not solved or not verified, and 2 on bad input."""
    prepare_streams()
    arguments = _parser().parse_args(argv)
    try:
        with exit_on_signals():
            status: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`; every file is written before standard output
        discard(sys.stdout)
        return 0
    except (ModelError, BackendError, OSError) as error:
        return _fail(error, 2)
    except NotSolvedError as error:
        return _fail(error, 1)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pu-models",
        description="Find the hidden positives in a table, and solve learning problems with a certificate.",
        epilog="Exit status: 0 done, 1 not solved or not verified, 2 bad usage or input.",
    )
    parser.add_argument("--version", action="version", version=f"pu-models {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (table_commands, demo, solvers, verify):
        module.register(commands)
    return parser


def _fail(error: object, status: int) -> int:
    tell(f"pu-models: {error}")
    try:
        sys.stdout.flush()
    except OSError:
        discard(sys.stdout)
    return status
