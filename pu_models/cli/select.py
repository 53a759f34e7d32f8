"""``pu-models select``: the columns that explain a target, by the P-SVM."""

from argparse import Namespace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pu_models.estimators import PSVMSelector
from pu_models.tables.columns.cells import Floats
from pu_models.tables.columns.doubts import Doubts
from pu_models.tables.columns.leaks import Marks
from pu_models.tables.columns.learning import learn, without_leaks
from pu_models.tables.columns.numbers import NUMBER
from pu_models.tables.columns.target import read_target
from pu_models.tables.messages import InputError, counted, quoted
from pu_models.tables.outputs import check_outputs, check_replaced
from pu_models.tables.passes.sampling import Sample, draw, rows_that_fit
from pu_models.tables.passes.workers import Workers
from pu_models.tables.writing import write_result

from .console import Console
from .findings import certificate_text
from .source import Source, single_column

_LEAST_ROWS = 3


def run(arguments: Namespace) -> None:
    """Select features of ``arguments.file``, and write them with the heaviest first."""
    check_outputs({"-o": arguments.output}, [arguments.file])
    with Console() as console:
        source = Source.open(arguments, [arguments.target], console.notes)
        check_replaced({"-o": arguments.output}, "select", source.table, arguments.overwrite)
        names, features, target = prepare(source, arguments, console)
        selector = PSVMSelector(
            n_features_to_select=arguments.n_features,
            target="numbers" if target.dtype == float else "classes",
            solver=arguments.solver,
            verbose=console.progress,
        )
        with console.collecting_warnings():
            selector.fit(features, target)
        console.flush()

        # With several classes, a feature's weight is that for the class which it marks most strongly.
        by_class = np.atleast_2d(selector.weights_)
        weights = by_class[np.abs(by_class).argmax(axis=0), np.arange(len(names))]
        chosen = sorted(selector.get_support(indices=True), key=lambda place: -abs(weights[place]))
        result = {
            "feature": pa.array([names[place] for place in chosen], pa.string()),
            "weight": pa.array([float(f"{weights[place]:.6g}") for place in chosen], pa.float64()),
        }
        write_result([pa.table(result)], arguments.output, arguments.verbatim, console.notes)
        console.flush()
        console.say(
            f"Selected:    {len(chosen):,} of {counted(len(names), 'feature')}, on {len(target):,} rows",
            f"Certificate: {certificate_text(selector.certificate_)}",
        )


def prepare(source: Source, arguments: Namespace, console: Console) -> tuple[list[str], Floats, NDArray[Any]]:
    """The features' names, their values, and the target, for the rows that have one."""
    table, notes, doubts = source.table, console.notes, Doubts()
    name = single_column(table, arguments.target, "--target")
    columns = source.describing(name, "--target")
    sample = draw(table, [*columns, name], Workers(notes))
    if len(sample.rows) < _LEAST_ROWS:
        raise InputError(
            f"{table.name} has {counted(table.rows, 'row')}, and select needs {_LEAST_ROWS}. Add more."
        )
    preparation = learn(sample.cells.select(columns), table.rows, None, source.clues, notes)
    if len(kept := rows_that_fit(len(preparation.features), sample.rows % 2)) < len(sample.rows):
        sample = Sample(sample.cells.take(kept), sample.rows[kept])
    others = [each for each, style in preparation.styles.items() if style.convention in NUMBER.conventions]
    target = read_target(
        sample.cells, name, sample.rows, arguments.positive, others[:100], source.clues, notes
    )
    if target.marked is not None:
        marks = Marks(target.marked[target.known], None, table.rows, complete=True)
        preparation = without_leaks(
            preparation, sample.cells.filter(target.known), marks, source.clues, notes
        )
    if (arguments.n_features or 0) > len(preparation.features):
        raise InputError(
            f"--n-features is {arguments.n_features}, but the columns make only "
            f"{counted(len(preparation.features), 'feature')}. Ask for fewer."
        )
    features = preparation.apply(sample.cells, sample.rows, doubts)[target.known]

    notes.warnings += doubts.warnings(len(sample.rows))
    if len(sample.rows) < table.rows:
        notes.remarks.append(f"Used a random sample of {len(sample.rows):,} rows.")
    if not target.known.all():
        notes.warnings.append(
            f"Left out {counted(int((~target.known).sum()), 'row')} with no {quoted(name)}."
        )
    summaries = {**preparation.summaries, **dict.fromkeys(source.dropped, "set aside by --drop")}
    console.introduce(table, f"target {quoted(name)}: {target.summary}", summaries)
    return preparation.features, features, target.values[target.known]
