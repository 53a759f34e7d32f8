"""The outcome of a run of checks, for a program to inspect and for a person to read."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True, eq=False)
class Check:
    """How one check ended.

    Attributes
    ----------
    id, title : str
        The check's name, and in a few words what it asserts.
    outcome : {"passed", "failed", "skipped"}
    message : str
        What went wrong, why the check was skipped, or what a passed check has measured.
    input : object
        The smallest failing input that was found; None unless the check failed.
    examples : int
        How many inputs were tried.
    seconds : float
    events : mapping
        For each hard case that the check watches for, the number of inputs that reached it.
    """

    id: str
    title: str
    outcome: Literal["passed", "failed", "skipped"]
    message: str = ""
    input: Any = None
    examples: int = 0
    seconds: float = 0.0
    events: Mapping[str, int] = field(default_factory=dict)

    def row(self, id_width: int) -> str:
        """One line of the table, with what a passed check has measured below it."""
        outcome = "FAILED" if self.outcome == "failed" else self.outcome
        title = f"{self.title} ({self.message})" if self.outcome == "skipped" else self.title
        figures = f"{self.id:<{id_width}}  {outcome:<7}  {self.examples:>6}  {self.seconds:>7.1f}  "
        remarks = self.message.splitlines() if self.outcome == "passed" else []
        return "\n".join([figures + title, *(" " * (len(figures) + 2) + line for line in remarks)])

    def explanation(self) -> str:
        """The cause of a failure, with its input in full precision."""
        text = self.message
        if self.input is not None:
            text += f"\nSmallest failing input:\n{show(self.input)}"
        return f"{self.id} failed: {self.title}\n{textwrap.indent(text, '    ')}"


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The checks that were run on one backend or atom. It prints as a table, and is true if none failed.

    Examples
    --------
    >>> report = Report("mine", (Check("bounds", "bounds hold", "failed", "x[0] is -1", input=[0.0]),))
    >>> report.passed, report.failures[0].id, report.failures[0].input
    (False, 'bounds', [0.0])
    """

    solver: str
    checks: tuple[Check, ...]

    @property
    def failures(self) -> list[Check]:
        """The checks that failed, each with its ``id``, ``message`` and smallest failing ``input``."""
        return [check for check in self.checks if check.outcome == "failed"]

    @property
    def skipped(self) -> list[Check]:
        """The checks that the backend declares it cannot take, each with the reason as its ``message``."""
        return [check for check in self.checks if check.outcome == "skipped"]

    @property
    def passed(self) -> bool:
        """Whether no check failed."""
        return not self.failures

    def summary(self) -> str:
        """Each failure in full, then the count of each outcome."""
        failed, skipped = len(self.failures), len(self.skipped)
        counts = f"{len(self.checks) - failed - skipped} passed, {failed} failed, {skipped} skipped"
        return "\n\n".join([*(check.explanation() for check in self.failures), f"{self.solver}: {counts}"])

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        width = max([len("check"), *(len(check.id) for check in self.checks)])
        return "\n".join([header(width), *(check.row(width) for check in self.checks), "", self.summary()])


def header(id_width: int) -> str:
    """The line above the rows of the table."""
    return f"{'check':<{id_width}}  outcome  inputs  seconds  statement"


def show(value: object) -> str:
    """The ``repr`` of ``value`` with every digit of its arrays, so that a pasted copy fails again."""
    with np.printoptions(floatmode="unique", threshold=10_000, linewidth=110):
        return repr(value)
