"""``pu-models predict``: scores for new rows, from a saved model."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from pu_models.estimators.saving.archive import load_with
from pu_models.tables.columns.preparation import SavedPreparation
from pu_models.tables.messages import InputError, counted, listed, quoted
from pu_models.tables.outputs import check_outputs, check_room
from pu_models.tables.passes.sampling import draw
from pu_models.tables.passes.workers import workers_for
from pu_models.tables.writing import write_result

from .console import Console
from .scoring import Scorer, for_output
from .source import Source


def run(arguments: Namespace) -> None:
    """Score every row of ``arguments.file``."""
    check_outputs({"-o": arguments.output}, [arguments.file, arguments.model])
    model, saved = _load(arguments.model)
    positives = 0

    def shown(blocks: Iterator[pa.Table]) -> Iterator[pa.Table]:
        nonlocal positives
        for block in blocks:
            positives += int(block["predicted"].to_numpy().sum())
            yield for_output(block, source.id)

    with Console() as console:
        source = Source.open(arguments, [encoder.name for encoder in saved.encoders], console.notes)
        table, columns = source.table, saved.sources(source.table)
        if needed := [name for name in source.dropped if name in columns]:
            raise InputError(
                f"The model needs {listed(map(quoted, needed))}. To do without, rank again with --drop."
            )
        check_room(arguments.output, table.rows)
        with workers_for(table, arguments.scheduler, console.notes) as workers:
            inspected = saved.to_inspect(columns, table)
            cells = draw(table, inspected, workers).cells if inspected else pa.table({})
            scorer = Scorer(model, saved.meet(columns, cells, source.clues, console.notes), source.id)
            write_result(
                shown(scorer.blocks(table, workers)), arguments.output, arguments.verbatim, console.notes
            )
        console.flush()
        console.say(f"Scored {counted(table.rows, 'row')} of {table.name}: {positives:,} predicted positive.")


def _load(path: Path) -> tuple[Any, SavedPreparation]:
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Make one with pu-models rank --save.")
    try:
        model, attachment = load_with(path)
    except ValueError as error:
        raise InputError(f"{error} MODEL comes first, and is a file from pu-models rank --save.") from error
    return model, SavedPreparation.from_plain(attachment, str(path))
