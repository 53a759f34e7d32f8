"""``pu-models verify``: the claims and the conformance checks, as one table."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..verification import Check

_ID_WIDTH = 22


def register(commands: Any) -> None:
    """Add the command to the subparsers ``commands``."""
    parser = commands.add_parser(
        "verify",
        help="run the claims and the conformance checks",
        description="Test every mathematical claim about the formulations on generated data, then run the "
        "conformance checks of the backend. The exit status is 1 if any check fails.",
    )
    parser.add_argument(
        "--solver", default="numpy", metavar="NAME", help="the backend to test (default: numpy)"
    )
    parser.add_argument(
        "--claim",
        action="extend",
        nargs="+",
        metavar="ID",
        help="run only these claims (PS-4) or families (PU, HR, PS, WS, NOT), and no conformance checks",
    )
    parser.add_argument(
        "--examples",
        type=int,
        default=100,
        metavar="N",
        help="generated inputs for each claim (default: 100)",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="another seed gives the claims other inputs"
    )
    parser.add_argument("--events", action="store_true", help="show how often each claim met each hard case")
    parser.set_defaults(run=verify)


def verify(arguments: argparse.Namespace) -> int:
    """Print a row as each check ends, then each failure in full. Return the exit status."""
    from ..verification import Report, check_backend
    from ..verification.claims import run_claims
    from ..verification.faults import load_failure
    from ..verification.report import header

    with_kit = not arguments.claim and not load_failure(arguments.solver)  # which the claims report
    claims = run_claims(
        arguments.solver, examples=arguments.examples, seed=arguments.seed, only=arguments.claim
    )
    width = len("check") if arguments.claim else _ID_WIDTH
    print(header(width), flush=True)
    checks = [_shown(check, width, arguments.events) for check in claims]
    if with_kit:
        checks += [_shown(check, width, arguments.events) for check in check_backend(arguments.solver).checks]
    report = Report(arguments.solver, tuple(checks))
    print(f"\n{report.summary()}")
    return 0 if report.passed else 1


def _shown(check: Check, width: int, with_events: bool) -> Check:
    lines = [check.row(width)]
    if with_events:
        shares = sorted(check.events.items(), key=lambda item: -item[1])
        lines += [f"{count / check.examples:>{width + 17}.0%}  {name}" for name, count in shares]
    print("\n".join(lines), flush=True)
    return check
