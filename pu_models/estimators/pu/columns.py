"""From what a user passes as ``X`` to features: a table is prepared as ``pu-models rank`` prepares a file."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils.validation import validate_data

import pu_models as pm

from ...problem import require_memory
from ...problem.arrays import Floats, Indices
from ...tables import limits
from ...tables.columns.cells import evenly_spaced
from ...tables.columns.doubts import Doubts
from ...tables.columns.leaks import Marks
from ...tables.columns.learning import as_they_stand, learn_to_rank, without_leaks
from ...tables.columns.matching import check_changes, located, restyled
from ...tables.columns.preparation import Preparation, Prepared, is_as_given
from ...tables.frames import Frame, is_frame, is_pandas
from ...tables.messages import InputError, Notes, python_notes
from ...tables.passes.sampling import most_rows
from ..checks import check_table
from ..rows import Mask, Table
from .score import Ranker


def training_rows(model: Any, X: Any) -> Any:
    """`X`, checked, with the names of its columns kept in `model`. It has a ``shape``."""
    if isinstance(X, Prepared):
        _keep_names(model, X.preparation.sources)
        return X
    if not is_frame(X):
        return check_table(model, X, reset=True, lazy=True)
    frame = Frame.of(X)
    if is_pandas(X) and frame.is_matrix:
        validate_data(model, X, skip_check_array=True)
    else:
        _keep_names(model, frame.names)
    return frame


def _keep_names(model: Any, names: list[str]) -> None:
    model.n_features_in_, model.feature_names_in_ = len(names), np.array(names, dtype=object)


def prepared(
    model: Any, rows: Any, labelled: Mask, groups: Indices | None
) -> tuple[Preparation | None, Table]:
    """The preparation that is learnt from `training_rows`, and their features."""
    if isinstance(rows, Prepared):
        return rows.preparation, rows.features
    if not isinstance(rows, Frame):
        return None, rows
    cells, clues = rows.cells, replace(rows.clues, kept=_kept(model, rows))
    if rows.is_matrix and not rows.is_from_file:
        numbers = _room_for(*cells.shape)
        for place, values in enumerate(cells.columns):
            numbers[:, place] = values.to_numpy()
        if not hasattr(model, "feature_names_in_") or cells.num_columns > limits.RANK_COLUMNS:
            return None, numbers
        plain = as_they_stand(cells.column_names, numbers, labelled)
        with suppress(InputError):  # With a leak it is prepared like any table, which says so.
            if without_leaks(plain, cells, Marks(labelled, groups, len(cells)), clues, Notes()) is plain:
                return plain, numbers
    with python_notes(stacklevel=5) as notes:
        limits.check_columns(cells.num_columns, limits.RANK_COLUMNS, "X")
        sample = evenly_spaced(labelled, most_rows(cells.num_columns))
        marks = Marks.of(
            labelled[sample], None if groups is None else groups[sample], labelled.sum(), len(cells)
        )
        preparation = learn_to_rank(cells.take(sample), marks, clues, notes)
        if model.constraints is not None:  # They count columns in the user's order.
            ordered = sorted(preparation.encoders, key=lambda each: cells.column_names.index(each.name))
            preparation = replace(preparation, encoders=ordered)
        features, doubts = _room_for(len(cells), len(preparation.features)), Doubts()
        for places, block in preparation.blocks(cells, 0, doubts):
            features[places] = block
        notes.warnings += doubts.warnings(len(cells))
    return preparation, features


def _kept(model: Any, rows: Frame) -> list[str]:
    return [rows.table.find(name, "keep") for name in column_names("keep", model.keep)]


def _room_for(rows: int, columns: int) -> Floats:
    require_memory(8.0 * rows * columns, f"A {rows:,}×{columns:,} table of features", "Pass fewer rows")
    return np.empty((rows, columns))


def is_read(model: Any, X: Any) -> bool:
    """Whether `X` goes through the fitted preparation, and is not a matrix of features already."""
    if is_as_given(model.preparation_):
        return model.preparation_ is not None and is_frame(X)
    if not is_frame(X):
        raise pm.ModelError(
            f"This model was fitted on a table, and X is of type {type(X).__name__}. "
            "Pass a pandas, polars or Arrow table with the same columns; of a lazy one, its .collect()."
        )
    return True


def apply_to_table(model: Any, X: Any, function: Callable[[Preparation, Floats], Floats]) -> list[Floats]:
    """`function` of each block of a new table's features, once it has passed the checks of ``predict``."""
    frame, plain = Frame.of(X), is_as_given(model.preparation_)
    if plain and is_pandas(X):
        validate_data(model, X, reset=False, skip_check_array=True)
    with python_notes(stacklevel=3) as notes:
        preparation = located(model.preparation_, frame.table)
        accepted = [frame.table.find(name, "accept") for name in column_names("accept", model.accept)]
        cells = frame.cells.select(preparation.sources)
        rows = evenly_spaced(np.ones(len(cells), dtype=bool), most_rows(cells.num_columns))
        sample, doubts = cells.take(rows), Doubts()
        preparation = restyled(preparation, sample, frame.clues, notes)
        check_changes(preparation, sample, rows, Ranker.of(model).probabilities, accepted, notes)
        results = [function(preparation, features) for _, features in preparation.blocks(cells, 0, doubts)]
        notes.warnings += doubts.warnings(len(cells))
    return results


def explained_table(model: Any, X: Any, contributions: Callable[[Floats], Floats]) -> Any:
    """A table like `X`, in which each cell is the sum of its features' `contributions`."""
    frame = Frame.of(X)

    def by_column(preparation: Preparation, features: Floats) -> Floats:
        sums = np.zeros((len(features), frame.shape[1]))
        places = list(map(frame.cells.schema.get_field_index, preparation.sources))
        sums[:, places] = preparation.by_column(contributions(features))
        return sums

    sums = np.concatenate(apply_to_table(model, X, by_column))
    if is_pandas(X):
        return type(X)(sums, index=X.index, columns=X.columns)
    table = pa.table(list(sums.T), names=frame.names)
    return table if isinstance(X, pa.Table | pa.RecordBatch) else type(X)(table)


def column_names(parameter: str, value: Any) -> list[str]:
    """A parameter that names no column, one, or several."""
    if value is None or isinstance(value, str):
        return [value] if value else []
    if not np.iterable(value):
        raise pm.ModelError(f"{parameter}={value!r} is not allowed. Pass a list of columns' names, or None.")
    return list(map(str, value))
