"""The column that ``select`` explains: marks, numbers or classes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..messages import InputError, Notes, quoted
from .cells import GAPS, Indices, Mask, coded, column, level
from .conventions import settle
from .doubts import Doubts
from .labels import Labels, count_values, is_customary, merged, value_list
from .numbers import NUMBER
from .preparation import note_doubts
from .style import Clues, Style

_MOST_CLASSES = 50


class Target(NamedTuple):
    """A value for each row: floats to regress on, or the names of three or more classes."""

    values: NDArray[Any]
    known: Mask  # the rows that have one
    summary: str
    marked: Mask | None = None  # of two classes, the marked one or else the rarer


def read_target(
    sample: pa.Table,
    name: str,
    rows: Indices,
    positive: Sequence[str],
    others: Sequence[str],
    clues: Clues,
    notes: Notes,
) -> Target:
    """The target of a sample's rows; ``others`` are the number columns, which may settle its decimal mark."""
    cells = column(sample, name)
    counts = merged(count_values(cells))
    # "None" is a class among words, and a gap among marks and numbers.
    gaps = GAPS if is_customary(counts) or NUMBER.share(cells) >= 0.8 else GAPS - {"none", "nil"}
    filled = {text: count for text, count in counts.items() if level(text) not in gaps}
    spellings = {level(text): text for text in filled}
    levels, places = coded(cells)
    classes = np.array(["" if each in gaps else each for each in levels])[places]
    declared = clues.types.get(name)
    if declared == "date":
        raise InputError(f"--type makes {quoted(name)} a date, but --target takes numbers or classes.")
    signed_numbers = {"-1", "0", "1"} <= set(spellings)
    if positive or (not declared and is_customary(counts) and not signed_numbers):
        labels = Labels.choose(name, counts, positive)
        # Beside marks alone a blank means "no"; beside a written "no" it means "not known".
        known = (classes != "") | (set(spellings) <= labels.positive)
        signs = np.where(labels.marks(cells), 1.0, -1.0)
        target = Target(signs, known, f"{value_list(labels.mark_counts)} against the rest", signs > 0)
    elif declared == "number" or (not declared and NUMBER.share(cells) >= 0.8):
        styles = settle(sample, dict.fromkeys([name, *others], Style()), NUMBER, clues, notes)
        reading, doubts = NUMBER.read(cells, styles[name]), Doubts()
        note_doubts(name, cells, reading, NUMBER, rows, doubts)
        notes.warnings += doubts.warnings(len(rows))
        if not declared and 2 < len(filled) <= 10 and all(map(str.isdecimal, spellings)):
            notes.remarks.append(
                f"If the numbers in {quoted(name)} name classes, pass --type {quoted(name + '=category')}."
            )
        target = Target(reading.values, ~np.isnan(reading.values), "numbers")
    elif len(filled) > min(_MOST_CLASSES, max(len(cells) / 3, 2)):
        raise InputError(
            f"{quoted(name)} holds neither numbers nor a few classes: {value_list(filled)}. "
            "Choose another --target, or name one value with --positive."
        )
    elif 1 <= len(filled) <= 2:
        mark, other = max(spellings), min(spellings)
        summary = (
            f"{quoted(spellings[mark])} against {quoted(spellings[other]) if other != mark else 'blank'}"
        )
        signs, known = np.where(classes == mark, 1.0, -1.0), (classes != "") | (len(filled) == 1)
        target = Target(signs, known, summary, (signs > 0) == (signs[known].mean() <= 0))
    else:
        target = Target(classes, classes != "", f"classes {value_list(filled)}")
    if len(np.unique(target.values[target.known])) < 2:
        raise InputError(
            f"{quoted(name)} does not vary: it holds {value_list(counts)}. Choose another --target."
        )
    return target
