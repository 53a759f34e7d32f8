"""Which rows are marked as known positives."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..messages import InputError, listed, quoted
from ..names import tidy
from .cells import GAPS, Floats, Indices, Mask, coded, column, folded

# In the spelling of `folded`, which makes "yes" of TRUE and "1" of 1.0.
_MARKS = {"1", "yes", "y", "t", "x", "×", "+", "✓", "✔", "✅", "positive", "pos"}
_MARKS |= {"ja", "wahr", "oui", "vrai", "si", "sí", "sim", "verdadero"}
_BLANKS = {"0", "-1", "no", "n", "f", "negative", "neg", "unknown", "unlabelled", "unlabeled", *GAPS}
_BLANKS |= {"nein", "falsch", "non", "faux", "não", "falso"}
_UNSURE = {"unknown", "unlabelled", "unlabeled", "unsure", "pending", *GAPS}
VERDICTS = dict.fromkeys(_MARKS | {"confirmed"}, 1.0) | dict.fromkeys(_BLANKS | {"rejected"}, 0.0)
VERDICTS |= dict.fromkeys(_UNSURE, np.nan)
UNKNOWN, MARKED, REVIEWED = range(3)  # the kinds of row


def count_values(cells: pa.Array) -> Counter[str]:
    """How often each text stands in a label column."""
    values, rows = coded(cells, tidy)
    return Counter(dict(zip(values, np.bincount(rows).tolist(), strict=True)))


def merged(counts: Mapping[str, int]) -> Counter[str]:
    """The counts with each value under its commonest spelling."""
    spellings: dict[str, str] = {}
    result = Counter[str]()
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        result[spellings.setdefault(folded(text), text)] += counts[text]
    return result


def value_list(counts: Mapping[str, int]) -> str:
    """The values for a message, commonest first."""
    ordered = merged(counts).most_common()
    return listed(f"{quoted(value, 30) if value else 'blank'} ({count:,})" for value, count in ordered)


def read_verdicts(cells: pa.Array, source: str) -> Floats:
    """1 for a confirmed row, 0 for a rejected one, and NaN for the rest."""
    values, rows = coded(cells, folded)
    if odd := [value for value in values if value not in VERDICTS]:
        raise InputError(
            f"{source} holds {quoted(odd[0])}, but --reviewed takes yes or 1 for a confirmed row, no or 0 "
            "for a rejected one, and a blank for the rest."
        )
    return np.array([VERDICTS[value] for value in values])[rows]


class Review(NamedTuple):
    """Rows that had no mark when they were checked, in rising order."""

    rows: Indices = np.zeros(0, dtype=np.int64)
    verdicts: Floats = np.zeros(0)
    chances: Floats = np.zeros(0)  # NaN for a row that was not drawn at random
    marked: int = 0  # how many of them have been marked since
    others_marked: float = 0.0  # how many rows with no verdict have been, since the sheets were drawn


@dataclass(frozen=True)
class Labels:
    """A label column: its values as written, and the folded ones that mark a row."""

    column: str
    counts: Mapping[str, int]
    positive: frozenset[str]
    review: Review = field(default_factory=Review)

    @classmethod
    def choose(cls, column: str, counts: Mapping[str, int], given: Sequence[str]) -> "Labels":
        """Take the marks from ``--positive`` or, if every value is a usual one, from custom."""
        found = f"The values in {quoted(column)} are {value_list(counts)}."
        values = set(map(folded, counts))
        if absent := [value for value in given if folded(value) not in values]:
            raise InputError(f"No row has the label {quoted(absent[0])}. {found} Give one to --positive.")
        if not given and not is_customary(counts):
            raise InputError(f"It is not clear which rows are marked. {found} Name the mark with --positive.")
        return cls(column, counts, frozenset(map(folded, given) if given else _MARKS & values))

    @cached_property
    def mark_counts(self) -> dict[str, int]:
        return {text: count for text, count in self.counts.items() if folded(text) in self.positive}

    @property
    def marked(self) -> int:
        return sum(self.mark_counts.values()) - self.review.marked

    @property
    def unmarked(self) -> int:
        return sum(self.counts.values()) - self.marked

    @property
    def reviewed(self) -> int:
        return len(self.review.rows)

    @property
    def confirmed(self) -> int:
        return int(self.review.verdicts.sum())

    @property
    def sizes(self) -> tuple[int, int, int]:
        """How many rows there are of each kind."""
        return self.unmarked - self.reviewed, self.marked, self.reviewed

    def kinds(self, block: pa.Table, rows: Indices) -> Indices:
        """Those of a block whose rows have the places ``rows`` in the table."""
        others = np.where(self.marks(column(block, self.column)), MARKED, UNKNOWN)
        return np.where(np.isin(rows, self.review.rows), REVIEWED, others)

    @property
    def summary(self) -> str:
        marks = self.mark_counts
        others = {value: count for value, count in self.counts.items() if value not in marks}
        return f"marked by {value_list(marks) or 'nothing'}; unmarked {value_list(others) or 'nothing'}"

    def marks(self, cells: pa.Array) -> Mask:
        """Which of these cells of the label column mark their row."""
        values, rows = coded(cells, folded)
        return np.array([value in self.positive for value in values], dtype=bool)[rows]


def is_customary(counts: Mapping[str, int]) -> bool:
    """Whether every value is a usual spelling of marked or of unmarked."""
    return set(map(folded, counts)) <= _MARKS | _BLANKS
