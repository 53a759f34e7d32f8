"""Tables that are in memory already: those of pandas, polars and Arrow."""

import json
import sys
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .columns.cells import is_numeric
from .columns.style import Clues, Origin, Style
from .messages import InputError
from .names import distinct, tidy
from .reading.arrow import plain_cells
from .table import MemoryPart, Table

# What read_table notes on a field: the type that its user declared, and how the column was written.
TYPE, ORIGIN = b"pu_models.type", b"pu_models.origin"


def is_frame(X: Any) -> bool:
    """Whether ``X`` is a table with named columns. A wholly sparse one is a matrix."""
    if is_pandas(X):
        return not all(hasattr(kind, "fill_value") for kind in X.dtypes)
    return hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns")


def is_pandas(X: Any) -> bool:
    return "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].DataFrame)


@dataclass(frozen=True)
class Frame:
    """A user's table in the few types that columns are read from, under tidied names."""

    cells: pa.Table
    names: list[str]  # as the user spells them
    clues: Clues
    is_from_file: bool

    @classmethod
    def of(cls, X: Any) -> "Frame":
        if is_pandas(X):
            names, columns = list(map(str, X.columns)), [_from_pandas(cells) for _, cells in X.items()]
            noted: list[Any] = [{}] * len(names)
        else:
            try:
                table = pa.table(X)
            except pa.ArrowException as error:
                raise InputError(
                    f"X has a type that Arrow lacks ({error}). Cast or drop that column."
                ) from error
            names, columns = table.column_names, table.columns
            noted = [field.metadata or {} for field in table.schema]
        if not names or not len(X):
            raise InputError(f"X has shape {(len(X), len(names))}. Pass at least one row and one column.")
        own = distinct([tidy(name) or f"column {place}" for place, name in enumerate(names, 1)])
        types, origins, cells = {}, {}, {}
        for name, values, notes in zip(own, columns, noted, strict=True):
            cells[name] = plain_cells(values.combine_chunks(), name)
            if notes.get(TYPE):
                types[name] = notes[TYPE].decode()
            elif pa.types.is_dictionary(values.type) and is_numeric(cells[name].type):
                types[name] = "category"
            if ORIGIN in notes:
                style, *others = json.loads(notes[ORIGIN])
                origins[name] = Origin(Style(**style), *others)
        clues = Clues(",", types=types, origins=origins)  # Text is read as in a file of commas.
        return cls(pa.table(cells), names, clues, any(TYPE in notes for notes in noted))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.cells), self.cells.num_columns

    @cached_property
    def table(self) -> Table:
        repeated = frozenset(name for name, count in Counter(map(tidy, self.names)).items() if count > 1)
        return Table("X", self.cells.schema, [MemoryPart(0, self.cells)], self.clues.form, repeated)

    @cached_property
    def is_matrix(self) -> bool:
        """Whether it holds finite numbers and nothing else."""
        return not self.clues.types and all(
            is_numeric(cells.type)
            and not cells.null_count
            and (not pa.types.is_floating(cells.type) or pc.all(pc.is_finite(cells)).as_py())
            for cells in self.cells.columns
        )


def _from_pandas(cells: Any) -> pa.ChunkedArray:
    values = np.asarray(cells) if hasattr(cells.dtype, "fill_value") else cells
    try:
        array = pa.array(values, from_pandas=True)
        # Periods and intervals are told by their text.
        if not getattr(getattr(array.type, "value_type", array.type), "extension_name", "").startswith(
            "pandas."
        ):
            return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    except (pa.ArrowException, OverflowError, TypeError):  # such as numbers among words
        pass
    return pa.chunked_array([pa.array(list(map(str, cells)), pa.string(), mask=cells.isna().to_numpy())])
