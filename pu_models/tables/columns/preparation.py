"""A table's preparation: how each useful column is read, and how it becomes features."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..messages import InputError, quoted
from .cells import Floats, Indices, coded, column
from .dates import DATE
from .doubts import Doubts
from .encoders import KINDS, Category, Date, Encoder, Number, Plain
from .notation import Notation, Reading
from .profiles import Profile
from .style import Style
from .units import without_unit
from .zones import UnclearZone

_FEATURE_CELLS = 4_000_000  # at a time


@dataclass(frozen=True)
class Preparation:
    """Turns any block of a table's rows into features. The mappings go by the columns' names."""

    encoders: Sequence[Encoder]
    styles: Mapping[str, Style] = field(default_factory=dict)
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    summaries: Mapping[str, str] = field(default_factory=dict)  # what was done with each, also if set aside
    id: str | None = None  # the column that names the rows

    @cached_property
    def sources(self) -> list[str]:
        return [encoder.name for encoder in self.encoders]

    @cached_property
    def features(self) -> list[str]:
        return [feature for encoder in self.encoders for feature in encoder.features]

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each column's features are."""
        ends = np.cumsum([len(encoder.features) for encoder in self.encoders]).tolist()
        return dict(zip(self.sources, map(slice, [0, *ends], ends), strict=False))

    def by_column(self, parts: Floats) -> Floats:
        """For each row and column, the sum of its features' ``parts``."""
        return np.add.reduceat(parts, [span.start for span in self.spans.values()], axis=1)

    def blocks(self, cells: pa.Table, start: int, doubts: Doubts) -> Iterator[tuple[Indices, Floats]]:
        """The places and the features of consecutive rows, a few at a time."""
        count = max(round(len(cells) / max(_FEATURE_CELLS // len(self.features), 500)), 1)
        step = len(cells) // count + 1  # A short last block would cost nearly as much as a whole one.
        for at in range(0, len(cells), step):
            rows = start + np.arange(at, min(at + step, len(cells)))
            yield rows, self.apply(cells.slice(at, step), rows, doubts)

    def apply(self, block: pa.Table, rows: Indices, doubts: Doubts) -> Floats:
        """The features of a block, whose rows have the places ``rows`` in the table."""
        features = np.empty((len(self.features), len(block)))
        for encoder in self.encoders:
            features[self.spans[encoder.name]] = self._encode(
                encoder, column(block, encoder.name), rows, doubts
            )
        return features.T

    def read(self, encoder: Number, cells: pa.Array) -> Reading:
        style = self.styles.get(encoder.name, Style())
        return read_column(encoder.name, without_unit(cells, encoder.unit), encoder.notation, style)

    def _encode(self, encoder: Encoder, cells: pa.Array, rows: Indices, doubts: Doubts) -> list[Floats]:
        name = encoder.name
        if isinstance(encoder, Number):
            reading = self.read(encoder, cells)
            note_doubts(name, cells, reading, encoder.notation, rows, doubts)
            if not isinstance(encoder, Date):
                doubts.add(name, "far", encoder.is_far(reading.values), cells, rows)
            if isinstance(encoder, Plain):
                doubts.add(name, "blank", np.isnan(reading.values) & ~reading.unreadable, cells, rows)
            return encoder.encode(reading.values)
        values, places = coded(cells)
        if isinstance(encoder, Category) and not encoder.rare:
            doubts.add(name, "unseen", encoder.unseen(values)[places], cells, rows)
        return encoder.encode(values, places)

    def to_plain(self) -> dict[str, Any]:
        """What a saved model holds of it; docs/reference/saved-format.md describes that."""
        kinds = {kind: name for name, kind in KINDS.items()}
        return {
            "columns": [{"kind": kinds[type(each)], **asdict(each)} for each in self.encoders],
            "styles": {name: asdict(each) for name, each in self.styles.items()},
            "profiles": {name: asdict(each) for name, each in self.profiles.items()},
            "summaries": dict(self.summaries),
            "id": self.id,
        }

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> "Preparation":
        """The inverse of ``to_plain``."""
        return cls(
            [KINDS[each.pop("kind")](**each) for each in map(dict, plain["columns"])],
            {name: Style(**each) for name, each in plain["styles"].items()},
            {name: Profile(**each) for name, each in plain["profiles"].items()},
            plain["summaries"],
            plain["id"],
        )


class Prepared(NamedTuple):
    """The features of some rows, with the preparation that made them."""

    preparation: Preparation
    features: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return self.features.shape


def is_as_given(preparation: Preparation | None) -> bool:
    """Whether the features are the user's own columns."""
    return preparation is None or isinstance(preparation.encoders[0], Plain)


def read_column(name: str, cells: pa.Array, notation: Notation, style: Style) -> Reading:
    """``notation.read``, with the column's name in a refusal."""
    try:
        return notation.read(cells, style)
    except UnclearZone as error:
        raise InputError(f"The column {quoted(name)} {error}") from None


def note_doubts(
    name: str, cells: pa.Array, reading: Reading, notation: Notation, rows: Indices, doubts: Doubts
) -> None:
    doubts.add(name, "not a date" if notation is DATE else "not a number", reading.unreadable, cells, rows)
    doubts.add(name, "foreign", reading.foreign, cells, rows)
