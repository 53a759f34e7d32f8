"""The ``pu-models`` command: its parser, and the exit status for each way of ending."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence

from .. import BackendError, ModelError, NotSolvedError, __version__
from . import demo, solvers, table_commands, verify


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 when done, 1 when not solved or not verified, and 2 on bad input."""
    arguments = _parser().parse_args(argv)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`; Python would complain again when it closes the stream
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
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
    print(f"pu-models: {error}", file=sys.stderr)
    return status
