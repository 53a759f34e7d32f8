"""From a marked table to the features that ``rank`` fits on. Every refusal comes before the fit."""

from argparse import Namespace
from dataclasses import dataclass

from ..columns.cells import Floats, Indices, Mask, column
from ..columns.doubts import Doubts
from ..columns.labels import Labels
from ..columns.leaks import leak_warnings
from ..columns.learning import learn
from ..columns.preparation import Preparation
from ..files import limits
from ..files.messages import InputError, counted, quoted
from ..files.writing import check_room
from .sampling import count_labels, draw
from .source import Source, single_column
from .workers import Workers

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


def prepare(source: Source, arguments: Namespace, workers: Workers) -> Training:
    """Read the labels, draw the sample and learn the preparation."""
    table, notes = source.table, workers.notes
    label = single_column(table, arguments.label, "--label")
    columns = source.describing(label, "--label")
    if label in source.clues.types:
        raise InputError("--type does not apply to the label. Name its mark with --positive.")
    limits.check_columns(len(columns), limits.RANK_COLUMNS, table.name)
    labels = Labels.choose(label, count_labels(table, label, workers), arguments.positive)
    _check_counts(labels)
    check_room(arguments.output, labels.unmarked)

    sample = draw(table, [*columns, label, *filter(None, [source.id])], workers, labels, arguments.seed)
    source.check_ids(sample.cells, notes)
    preparation, summaries = learn(sample.cells.select(columns), table.rows, source.clues, notes)
    if (width := len(preparation.features)) > limits.RANK_FEATURES:
        raise InputError(
            f"The columns make {width:,} features, and the limit is {limits.RANK_FEATURES:,}. "
            "Leave out some columns of text with --drop."
        )
    sample = sample.thinned(width, labels.marks(column(sample.cells, label)))
    marked = labels.marks(column(sample.cells, label))
    features = preparation.apply(sample.cells, sample.rows, Doubts())  # the scoring pass counts them all
    notes.warnings += leak_warnings(preparation, features, marked)
    summaries |= dict.fromkeys(source.dropped, "set aside by --drop")
    return Training(labels, preparation, summaries, features, marked, sample.rows)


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
