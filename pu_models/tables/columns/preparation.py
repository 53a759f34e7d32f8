"""A table's preparation: an encoder for each useful column, and where that column is in a given file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..messages import InputError, Notes, listed, quoted
from ..table import Table
from .cells import Floats, Indices, coded, column, is_plain
from .conventions import Clues, settle
from .dates import DATE
from .doubts import Doubts
from .encoders import KINDS, Category, Encoder, Number
from .notation import Notation
from .numbers import NUMBER
from .units import without_unit, without_units

VERSION = 1


@dataclass(frozen=True)
class Preparation:
    """Turns any block of one file's rows into features.

    ``sources`` are the file's names for the encoders' columns; ``conventions`` go by those names.
    """

    encoders: Sequence[Encoder]
    sources: Sequence[str]
    conventions: Mapping[str, str | None]

    @cached_property
    def features(self) -> list[str]:
        return [feature for encoder in self.encoders for feature in encoder.features]

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each column's features are."""
        ends = np.cumsum([len(encoder.features) for encoder in self.encoders]).tolist()
        return dict(zip(self.sources, map(slice, [0, *ends], ends), strict=False))

    def apply(self, block: pa.Table, rows: Indices, doubts: Doubts) -> Floats:
        """The features of a block, whose rows have the places ``rows`` in the table."""
        features = np.empty((len(self.features), len(block)))
        for encoder, source in zip(self.encoders, self.sources, strict=True):
            features[self.spans[source]] = self._encode(encoder, source, column(block, source), rows, doubts)
        return features.T

    def _encode(
        self, encoder: Encoder, name: str, cells: pa.Array, rows: Indices, doubts: Doubts
    ) -> list[Floats]:
        if isinstance(encoder, Number):
            notation = encoder.notation
            convention = self.conventions.get(name) or notation.conventions[0]
            reading = notation.read(without_unit(cells, encoder.unit), convention)
            doubts.add(
                name, "not a date" if notation is DATE else "not a number", reading.unreadable, cells, rows
            )
            doubts.add(name, "foreign", reading.foreign, cells, rows)
            doubts.add(name, "far", encoder.is_far(reading.values), cells, rows)
            if not encoder.marks_gaps:
                doubts.add(name, "blank", np.isnan(reading.values) & ~reading.unreadable, cells, rows)
            return encoder.encode(reading.values)
        values, places = coded(cells)
        if isinstance(encoder, Category) and not encoder.rare:
            unseen = np.array([value not in ("", *encoder.levels) for value in values])
            doubts.add(name, "unseen", unseen[places], cells, rows)
        if isinstance(encoder, Category) and "" in values and "" not in encoder.levels:
            doubts.add(name, "blank", places == values.index(""), cells, rows)
        return encoder.encode(values, places)

    def to_plain(self) -> dict[str, Any]:
        """What a saved model holds of it."""
        kinds = {kind: name for name, kind in KINDS.items()}
        return {
            "version": VERSION,
            "columns": [{"kind": kinds[type(each)], **asdict(each)} for each in self.encoders],
            "conventions": {name: each for name, each in self.conventions.items() if each},
        }


@dataclass(frozen=True)
class SavedPreparation:
    """A preparation out of a saved model, yet to meet a file."""

    encoders: Sequence[Encoder]
    conventions: Mapping[str, str]

    @classmethod
    def from_plain(cls, plain: Any, file: str) -> "SavedPreparation":
        """The inverse of ``Preparation.to_plain``."""
        try:
            if plain["version"] > VERSION:
                raise InputError(f"{file} was saved by a newer pu-models. Upgrade pu-models to use it.")
            columns = [dict(each) for each in plain["columns"]]
            return cls([KINDS[each.pop("kind")](**each) for each in columns], dict(plain["conventions"]))
        except (KeyError, TypeError) as error:
            raise InputError(
                f"{file} does not say how to prepare a table. Use a model from pu-models rank --save."
            ) from error

    def sources(self, table: Table) -> list[str]:
        """The table's name for each of the model's columns."""
        missing = [each.name for each in self.encoders if not table.index.matches(each.name)]
        if missing:
            raise InputError(
                f"{table.name} lacks {listed(map(quoted, missing))}, which the model needs. "
                f"{table.index.advice(missing[0])} {table.hint}".strip()
            )
        sources = [table.find(each.name, "the model") for each in self.encoders]
        for source in sources:
            if not is_plain(kind := table.schema.field(source).type):
                raise InputError(f"The column {quoted(source)} holds {kind}; the model needs single values.")
            if f"{source} (2)" not in sources:  # else the fitted table had the name twice too
                table.find_single(source, "the model")
        if len(set(sources)) < len(sources):
            raise InputError(f"{table.name} has one column where the model needs two of much the same name.")
        return sources

    def to_inspect(self, sources: Sequence[str], table: Table) -> list[str]:
        """The columns that ``meet`` needs a sample of: numbers and dates that are not stored as such."""
        return [
            source
            for each, source in zip(self.encoders, sources, strict=True)
            if isinstance(each, Number)
            and each.notation.from_typed(pa.array([], table.schema.field(source).type)) is None
        ]

    def meet(self, sources: Sequence[str], sample: pa.Table, clues: Clues, notes: Notes) -> Preparation:
        """The preparation of a new file, which may have conventions of its own."""
        inspected = set(sample.column_names)
        pairs = [pair for pair in zip(self.encoders, sources, strict=True) if pair[1] in inspected]
        sample = without_units(sample, {name: each.unit for each, name in pairs if isinstance(each, Number)})
        earlier = {
            source: self.conventions[each.name] for each, source in pairs if each.name in self.conventions
        }
        clues = replace(clues, earlier=earlier)
        conventions: dict[str, str | None] = {}
        for notation in (NUMBER, DATE):
            names = [
                source for each, source in pairs if isinstance(each, Number) and each.notation is notation
            ]
            conventions |= settle(sample, names, notation, clues, notes)
            for name in names:
                _check_readable(name, column(sample, name), notation, conventions[name])
        return Preparation(self.encoders, sources, conventions)


def _check_readable(name: str, cells: pa.Array, notation: Notation, convention: str | None) -> None:
    reading = notation.read(cells, convention or notation.conventions[0])
    readable, others = np.isfinite(reading.values).sum(), cells.filter(reading.unreadable)
    # One or two words among the values, such as "pending", are gaps however common they are.
    if len(others) > max(2, readable) and (not readable or len(others.unique()) > 3):
        raise InputError(
            f"The model needs {notation.noun}s in {quoted(name)}, but most of its cells are like "
            f"{quoted(str(others[0]))}. Check their unit, and that the header stands over the right columns."
        )
