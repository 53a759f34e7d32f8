"""``pu-models solvers``: the backends, what each takes, and how to install a missing one."""

from __future__ import annotations

import argparse
from typing import Any

from ..backend.registry import backend_class, known_solvers, why_unavailable
from .text import format_table

_FEATURES = ("rows", "quadratic", "smooth_loss", "piecewise_loss", "nonlinear")


def register(commands: Any) -> None:
    """Add the command to the parser."""
    summary = "list the backends, what each takes, and how to install a missing one"
    commands.add_parser("solvers", help=summary, description=summary.capitalize() + ".").set_defaults(
        run=_run
    )


def _run(arguments: argparse.Namespace) -> int:
    reasons = {name: why_unavailable(name) for name in known_solvers()}
    print(format_table(("solver", "version", "takes", "options"), [_row(*item) for item in reasons.items()]))
    print("\nA backend that takes rows and quadratic also solves smooth and piecewise losses, by reduction.")
    for reason in filter(None, reasons.values()):
        print(reason)
    return 0


def _row(name: str, reason: str | None) -> tuple[str, ...]:
    try:
        backend = backend_class(name)
        takes = ", ".join(feature for feature in _FEATURES if feature in backend.accepts)
        version = "not installed" if reason else str(backend.version())
        return name, version, takes, ", ".join(sorted(backend.option_names))
    except (Exception, SystemExit):  # One plugin's fault must not hide the others.
        return name, "broken", "", ""
