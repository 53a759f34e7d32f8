"""Cells that could not be taken at face value, counted over all blocks for one warning a column."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from ..messages import counted, quoted
from .cells import Indices, Mask, as_text

Trouble = Literal["not a number", "not a date", "foreign", "unseen", "blank", "far"]
_FATE: dict[Trouble, str] = {
    "not a number": "could not be read as a number and counted as blank",
    "not a date": "could not be read as a date and counted as blank",
    "foreign": "broke the column's decimal mark or order of day and month, and got the only possible reading",
    "unseen": "had a value that the model has not seen, which counts neither for nor against",
    "blank": "had no value, and got the median of the fitted table",
    "far": "lay far outside the values that the model was fitted on, as if in another unit",
}


def without_example(warning: str) -> str:
    """A warning less the cell that it quotes, which may be anybody's words."""
    warning = re.sub(r"; the first is .* (in data row [\d,]+\.)$", r"; the first is \1", warning)
    return re.sub(r", which gives .*\. If that looks", ". If a word looks", warning)


class _Tally(NamedTuple):
    cells: int
    row: int
    example: str


@dataclass
class Doubts:
    """For each column and kind of trouble: how many cells, and the first of them."""

    tallies: dict[tuple[str, Trouble], _Tally] = field(default_factory=dict)

    def add(self, name: str, trouble: Trouble, where: Mask, cells: pa.Array, rows: Indices) -> None:
        """Count the cells ``where``; ``rows`` are the cells' places in the table."""
        if where.any():
            first = int(np.argmax(where))
            example = as_text(cells[first : first + 1])[0].as_py()
            self._count((name, trouble), _Tally(int(where.sum()), int(rows[first]) + 1, example))

    def update(self, later: "Doubts") -> None:
        """Take in the doubts about later rows."""
        for subject, tally in later.tallies.items():
            self._count(subject, tally)

    def _count(self, subject: tuple[str, Trouble], tally: _Tally) -> None:
        known = self.tallies.get(subject)
        self.tallies[subject] = known._replace(cells=known.cells + tally.cells) if known else tally

    def warnings(self, rows: int) -> list[str]:
        """The warnings for a table of so many rows."""
        return [
            f"In {quoted(name)}, {counted(tally.cells, 'cell')} {_FATE[trouble]}; "
            f"the first is {quoted(tally.example)} in data row {tally.row:,}."
            for (name, trouble), tally in self.tallies.items()
            if trouble != "far" or tally.cells > rows / 2  # any table has a few outliers
        ]
