"""What the table commands tell their user: a refusal, or notes beside a result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from pu_models.problem import ModelError


class InputError(ModelError):
    """A file or a flag that cannot be used; the message names the cause and the remedy."""


@dataclass
class Notes:
    """Remarks and warnings, held back so that a refusal is the only message of its run."""

    remarks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None  # total 0: not known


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
