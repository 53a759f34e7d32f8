"""``pu-models predict``: scores for new rows, from a saved model."""

from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from pu_models.estimators import load
from pu_models.estimators.pu.score import Ranker
from pu_models.tables.columns.matching import check_changes, located, restyled
from pu_models.tables.messages import InputError, Notes, counted, listed, quoted
from pu_models.tables.outputs import check_outputs, check_replaced, check_room
from pu_models.tables.passes.sampling import draw
from pu_models.tables.passes.workers import workers_for
from pu_models.tables.table import Table
from pu_models.tables.writing import write_result

from .console import Console
from .scoring import Scorer
from .source import Source, single_column


def run(arguments: Namespace) -> None:
    """Score every row of ``arguments.file``."""
    check_outputs({"-o": arguments.output}, [arguments.file, arguments.model])
    model, positives = _load(arguments.model), 0

    def counting(blocks: Iterable[pa.Table]) -> Iterator[pa.Table]:
        nonlocal positives
        for block in blocks:
            positives += int((block["score"].to_numpy() > 0).sum())
            yield block

    with Console() as console:
        notes, ranker = console.notes, Ranker.of(model)
        source = Source.open(arguments, model.preparation_.sources, notes)
        table, preparation = source.table, located(model.preparation_, source.table)
        if needed := [name for name in source.dropped if name in preparation.sources]:
            raise InputError(
                f"The model needs {listed(map(quoted, needed))}. To do without, rank again with --drop."
            )
        accepted = [table.find(name, "--accept") for name in arguments.accept]
        id_name = source.id or _fitted_id(model.preparation_.id, table, source.dropped, notes)
        check_replaced({"-o": arguments.output}, "predict", table, arguments.overwrite)
        check_room(arguments.output, min(table.rows, arguments.top or table.rows))
        with workers_for(table, arguments.scheduler, notes) as workers:
            cells, rows = draw(table, preparation.sources, workers)
            preparation = restyled(preparation, cells, source.clues, notes)
            check_changes(preparation, cells, rows, ranker.probabilities, accepted, notes)
            scorer = Scorer(ranker, preparation, id_name, source.shown, arguments.reasons)
            blocks: Iterable[pa.Table] = counting(scorer.blocks(table, workers))
            if arguments.top:
                blocks = [_best(blocks, arguments.top)]
            write_result(scorer.for_output(blocks, None), arguments.output, arguments.verbatim, notes)
        console.flush()
        called = f": {positives:,} predicted positive" if ranker.has_level else ""
        console.say(f"Scored {counted(table.rows, 'row')} of {table.name}{called}.")


def _best(blocks: Iterable[pa.Table], count: int) -> pa.Table:
    best: list[pa.Table] = []
    for block in blocks:
        best = [pa.concat_tables([*best, block]).sort_by([("score", "descending")]).slice(0, count)]
    return best[0]


def _load(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Make one with pu-models rank --save.")
    try:
        model = load(path)
    except ValueError as error:
        raise InputError(f"{error} MODEL comes first, and is a file from pu-models rank --save.") from error
    if getattr(model, "preparation_", None) is None:
        raise InputError(
            f"{path} does not say how to read a table. Use a model from pu-models rank --save, or a "
            "PUClassifier that was fitted on a table with named columns."
        )
    return model


def _fitted_id(name: str | None, table: Table, dropped: Sequence[str], notes: Notes) -> str | None:
    if name is None:
        return None
    if not table.index.matches(name):
        notes.remarks.append(f"{table.name} has no column {quoted(name)}, so its rows are numbered.")
        return None
    found = single_column(table, name, "the ids")
    return None if found in dropped else found
