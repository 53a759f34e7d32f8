"""The pass that scores a table's rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pu_models.estimators.pu.score import Ranker
from pu_models.tables.columns.cells import Floats, Indices, column, printable
from pu_models.tables.columns.doubts import Doubts
from pu_models.tables.columns.labels import UNKNOWN, Labels
from pu_models.tables.columns.preparation import Preparation
from pu_models.tables.columns.reasons import reasons
from pu_models.tables.names import beside
from pu_models.tables.passes.workers import Workers
from pu_models.tables.table import Part, Table

# Rounding hides the last bits, which depend on a row's place in its block, so equal rows tie.
_DECIMALS = 8
_FIGURES = ("rank", "lift", "probability", "score", "predicted")


def scores_of(ranker: Ranker, features: Floats) -> Floats:
    """The scores as they are written."""
    return np.asarray(np.round(ranker.score(features), _DECIMALS) + 0.0)


@dataclass(frozen=True)
class Scorer:
    """Scores the rows of one part; with ``labels``, those of unknown class. It is sent to the workers."""

    ranker: Ranker
    preparation: Preparation
    id: str | None
    shown: Sequence[str]
    reasons: int
    labels: Labels | None = None

    def blocks(self, table: Table, workers: Workers) -> Iterator[pa.Table]:
        """``row`` (from 1), the figures, any reasons, ``id``, and ``cell 0`` and so on, in order."""
        doubts = Doubts()
        for scored, more in workers.map("Scoring", self, table.parts):
            doubts.update(more)
            yield from scored
        workers.notes.warnings += doubts.warnings(table.rows)

    def __call__(self, part: Part) -> tuple[list[pa.Table], Doubts]:
        doubts, scored = Doubts(), []
        extra = [self.id, *self.shown, self.labels.column if self.labels else None]
        columns = list(dict.fromkeys([*self.preparation.sources, *filter(None, extra)]))
        for start, block in part.blocks(columns):
            for rows, features in self.preparation.blocks(block, start, doubts):
                scored.append(self._score(block.slice(rows[0] - start, len(rows)), rows, features))
        return [block for block in scored if block is not None], doubts

    def _score(self, block: pa.Table, rows: Indices, features: Floats) -> pa.Table | None:
        kept = np.arange(len(block))
        if self.labels:
            kept = np.flatnonzero(self.labels.kinds(block, rows) == UNKNOWN)
        if not len(kept):
            return None
        scores, ranker = scores_of(self.ranker, features)[kept], self.ranker
        result: dict[str, pa.Array] = {"row": rows[kept] + 1}
        if ranker.lift_curve is not None:
            result["lift"] = np.interp(scores, ranker.lift_curve[0], ranker.lift_curve[1]).round(4)
        if ranker.has_level:
            result["probability"] = ranker.calibrated(scores).round(_DECIMALS)
        result["score"] = scores
        if ranker.has_level:
            result["predicted"] = (scores > 0).astype(np.int8)
        if count := self.reasons:
            features = features[kept]
            found = reasons(
                self.preparation, block.take(kept), features, self.ranker.contributions(features), count
            )
            result |= dict(zip(found.column_names, found.columns, strict=True))
        own = ({"id": self.id} if self.id else {}) | {f"cell {k}": name for k, name in enumerate(self.shown)}
        return pa.table(
            result | {key: printable(column(block, name)).take(kept) for key, name in own.items()}
        )

    def for_output(self, blocks: Iterable[pa.Table], most: int | None) -> Iterator[pa.Table]:
        """The first ``most`` scored rows, with the columns that the user sees."""
        for block in blocks:
            ours = [name for name in _FIGURES if name in block.column_names]
            ours += [name for name in block.column_names if name.startswith("reason_")]
            first = "row" if self.id is None else "id" if self.id.lower() in ours else self.id
            cells = [f"cell {place}" for place in range(len(self.shown))]
            block = block.select(["id" if self.id else "row", *ours, *cells]).slice(0, most)
            yield block.rename_columns([first, *ours, *beside([first, *ours], self.shown)])
            if most is not None and not (most := most - len(block)):
                return
