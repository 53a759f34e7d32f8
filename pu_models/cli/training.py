"""From a marked table to the features that ``rank`` fits on. Every refusal comes before the fit."""

from argparse import Namespace
from dataclasses import dataclass, replace

from pu_models.tables import limits
from pu_models.tables.columns.cells import Floats, Indices, Mask, column
from pu_models.tables.columns.doubts import Doubts
from pu_models.tables.columns.labels import Labels
from pu_models.tables.columns.leaks import leak_warnings
from pu_models.tables.columns.learning import learn
from pu_models.tables.columns.preparation import Preparation
from pu_models.tables.messages import InputError, counted, quoted
from pu_models.tables.outputs import check_room
from pu_models.tables.passes.sampling import count_labels, draw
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
    marked = labels.marks(column(sample.cells, label))
    preparation = learn(sample.cells.select(columns), marked, table.rows, source.clues, notes)
    limits.check_features(len(preparation.features))
    sample = sample.thinned(len(preparation.features), marked)
    marked = labels.marks(column(sample.cells, label))
    features = preparation.apply(sample.cells, sample.rows, Doubts())  # the scoring pass counts them all
    notes.warnings += leak_warnings(preparation, features, marked)
    summaries = {**preparation.summaries, **dict.fromkeys(source.dropped, "set aside by --drop")}
    return Training(labels, replace(preparation, id=source.id), summaries, features, marked, sample.rows)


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
