"""What the table commands tell their user: a refusal, or notes beside a result."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pu_models.problem import ModelError


class InputError(ModelError):
    """A file or a flag that cannot be used; the message names the cause and the remedy."""


class NoRows(InputError):
    """A table that has nothing but its header."""


class TableWarning(UserWarning):
    """Some cells or columns of a table could not be taken at face value."""


@dataclass
class Notes:
    """Remarks and warnings, held back so that a refusal is the only message of its run."""

    remarks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None  # total 0: not known


@contextmanager
def python_notes(stacklevel: int) -> Iterator[Notes]:
    """Notes that end as Python's warnings. They, and a refusal, name keywords in the place of flags."""
    notes = Notes()
    try:
        yield notes
    except InputError as error:
        error.args = (in_keywords(str(error)),)
        raise
    for warning in dict.fromkeys(notes.warnings):
        warnings.warn(in_keywords(warning), TableWarning, stacklevel=stacklevel + 2)


def in_keywords(message: str) -> str:
    """A message of the commands, for a caller in Python.

    >>> print(in_keywords("Pass --decimal , or --type 'a b=date', or --accept 'x' --accept 'y'."))
    Pass read_table(decimal=',') or read_table(types={'a b': 'date'}), or accept=['x', 'y'].
    """
    name = r"""(?:'(?:[^'\\]|\\.)*'|"[^"]*")"""
    for pattern, spelling in {
        rf"--(accept|keep) ({name})": r"\1=[\2]",
        r"\] (accept|keep)=\[": ", ",
        r"--type '(.*?)=(\w+)'": r"read_table(types={'\1': '\2'})",
        r"--decimal ([.,])": r"read_table(decimal='\1')",
        r"--date-order (dmy|mdy)": r"read_table(date_order='\1')",
        r"--zone (\S+\d)": r"read_table(zone='\1')",
        "--header-row": "header_row=",
        "--date-order": "date_order=",
        "--type": "types=",
        r"--(decimal|encoding|label|positive|reviewed|sep|sheet)\b": r"\1=",
        " with --drop": "",
    }.items():
        message = re.sub(pattern, spelling, message)
    return message


def quoted(text: str, width: int = 60) -> str:
    """A user's text for a message: short, in quotes, with control characters spelt out."""
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def listed(items: Iterable[str], most: int = 12) -> str:
    """The first few items, and how many more there are."""
    items = list(items)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def counted(count: int, noun: str) -> str:
    """``1 row`` or ``1,200 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
