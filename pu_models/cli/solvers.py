"""``pu-models solvers``: the backends, what each takes, and how to install a missing one."""

from __future__ import annotations

import argparse
from typing import Any

from ..backend.interface import FEATURES
from ..backend.registry import backend_class, known_solvers, pyomo_solvers, why_unavailable
from ..solving.text import format_table

_LEGEND = """
A backend that takes rows and quadratic also solves smooth and piecewise losses, by reduction.
Any other solver of Pyomo's runs as pyomo:NAME. Licences are not looked at until a solve."""


def register(commands: Any) -> None:
    """Add the command to the parser."""
    summary = "list the backends, what each takes, and how to install a missing one"
    commands.add_parser("solvers", help=summary, description=summary.capitalize() + ".").set_defaults(
        run=_run
    )


def _run(arguments: argparse.Namespace) -> int:
    reasons = {name: why_unavailable(name) for name in (*known_solvers(), *pyomo_solvers())}
    rows = [_row(name) for name, reason in reasons.items() if reason is None]
    print(format_table(("solver", "version", "takes", "options"), rows), _LEGEND, "", sep="\n")
    for reason in filter(None, reasons.values()):
        print(reason)
    return 0


def _row(name: str) -> tuple[str, ...]:
    try:
        backend = backend_class(name)
        takes = ", ".join(feature for feature in FEATURES if feature in backend.accepts)
        options = [*sorted(backend.option_names), *["its own"] * backend.native_options]
        return name, str(backend.version()), takes, ", ".join(options)
    except (Exception, SystemExit):  # One plugin's fault must not hide the others.
        return name, "broken", "", ""
