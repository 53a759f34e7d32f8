"""From a marked table to the features that ``rank`` fits on. Every refusal comes before the fit."""

from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from pu_models.estimators.pu.sample import group_numbers
from pu_models.tables import limits
from pu_models.tables.columns.cells import Floats, Indices, Mask, as_text, column, is_gap
from pu_models.tables.columns.doubts import Doubts
from pu_models.tables.columns.labels import MARKED, REVIEWED, UNKNOWN, Labels
from pu_models.tables.columns.leaks import Marks
from pu_models.tables.columns.learning import learn_to_rank
from pu_models.tables.columns.preparation import Preparation
from pu_models.tables.messages import InputError, Notes, counted, quoted
from pu_models.tables.outputs import check_room
from pu_models.tables.passes.reviews import with_reviews
from pu_models.tables.passes.sampling import count_labels, draw, rows_that_fit
from pu_models.tables.passes.workers import Workers

from .source import Source, single_column

_LEAST_MARKED, _LEAST_UNMARKED = 3, 5


@dataclass(frozen=True)
class Training:
    """A sample of a table, prepared."""

    labels: Labels
    preparation: Preparation
    summaries: dict[str, str]  # what was done with each column
    features: Floats
    marked: Mask
    rows: Indices
    weights: Floats  # how many of the table's rows each stands for
    verdicts: Floats
    chances: Floats  # of being drawn for review
    groups: Indices | None

    @property
    def listed(self) -> Mask:
        """The rows that are neither marked nor reviewed."""
        return ~self.marked & np.isnan(self.verdicts)


def prepare(source: Source, arguments: Namespace, workers: Workers) -> Training:
    """Read the labels, draw the sample and learn the preparation."""
    table, notes = source.table, workers.notes
    label = single_column(table, arguments.label, "--label")
    group = None if arguments.group is None else single_column(table, arguments.group, "--group")
    files = [
        Path(each) for each in arguments.reviewed if Path(each).is_file() and not table.index.matches(each)
    ]
    reviews = [
        single_column(table, each, "--reviewed, nor is there such a file")
        for each in arguments.reviewed
        if Path(each) not in files
    ]
    if label in (*reviews, group):
        raise InputError(f"{quoted(label)} is the label. Give another column to --reviewed or --group.")
    columns = [name for name in source.describing(label, "--label") if name not in (*reviews, group)]
    if label in source.clues.types:
        raise InputError("--type does not apply to the label. Name its mark with --positive.")
    limits.check_columns(len(columns), limits.RANK_COLUMNS, table.name)
    labels = count_labels(table, label, arguments.positive, workers)
    if arguments.reviewed:
        labels = with_reviews(labels, table, source.id, files, reviews, workers)
    _check_counts(labels)
    check_room(arguments.output, min(labels.sizes[UNKNOWN], arguments.top or table.rows))

    needed = dict.fromkeys([*columns, label, *filter(None, [source.id, group])])
    cells, rows = draw(table, list(needed), workers, labels, arguments.seed)
    kinds, groups = labels.kinds(cells, rows), _groups(cells, group or source.id, notes)
    marks = Marks.of(kinds == MARKED, groups, labels.marked, table.rows)
    preparation = learn_to_rank(cells.select(columns), marks, source.clues, notes)
    if len(kept := rows_that_fit(len(preparation.features), kinds)) < len(rows):
        cells, rows, kinds, groups = cells.take(kept), rows[kept], kinds[kept], marks.at(kept).groups
    features = preparation.apply(cells, rows, Doubts())  # the scoring pass counts them all

    summaries = {**preparation.summaries, **dict.fromkeys(source.dropped, "set aside by --drop")}
    summaries |= dict.fromkeys(reviews, "the review") | ({group: "the groups"} if group else {})
    weights = np.array(labels.sizes)[kinds] / np.bincount(kinds)[kinds]
    verdicts, chances = np.full((2, len(rows)), np.nan)
    reviewed, places = kinds == REVIEWED, np.isin(labels.review.rows, rows)
    verdicts[reviewed], chances[reviewed] = labels.review.verdicts[places], labels.review.chances[places]
    preparation = replace(preparation, id=source.id)
    return Training(
        labels, preparation, summaries, features, kinds == MARKED, rows, weights, verdicts, chances, groups
    )


def _groups(sample: pa.Table, name: str | None, notes: Notes) -> Indices | None:
    """Each row's group, if any has more than one row."""
    if name is None:
        return None
    text = as_text(column(sample, name))
    groups = group_numbers(np.where(is_gap(text), "", text.to_numpy(zero_copy_only=False)))
    if groups.max() + 1 == len(groups):
        return None
    notes.remarks.append(f"Rows that share their {quoted(name)} stay in one fold.")
    return groups


def _check_counts(labels: Labels) -> None:
    found = f"The column {quoted(labels.column)} has {counted(labels.marked, 'marked row')}"
    if labels.marked < _LEAST_MARKED:
        raise InputError(
            f"{found} ({labels.summary}), and ranking needs {_LEAST_MARKED}. Mark more rows, or name the "
            "mark with --positive."
        )
    if labels.unmarked < _LEAST_UNMARKED:
        raise InputError(
            f"{found} and {labels.unmarked} unmarked, and ranking needs {_LEAST_UNMARKED} unmarked. "
            "Add the rows that you want ranked."
        )
    if not labels.sizes[UNKNOWN]:
        raise InputError(
            "Every unmarked row has a verdict, so none is left to rank. "
            "Leave it blank for the rows that were not checked."
        )
