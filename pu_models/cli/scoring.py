"""The pass that scores a table's rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pu_models.estimators.pu.score import Ranker
from pu_models.tables.columns.cells import Floats, Indices, column
from pu_models.tables.columns.doubts import Doubts
from pu_models.tables.columns.labels import UNKNOWN, Labels
from pu_models.tables.columns.preparation import Preparation
from pu_models.tables.columns.reasons import reasons
from pu_models.tables.passes.workers import Workers
from pu_models.tables.table import Part, Table

# Rounding hides the last bits, which depend on a row's place in its block, so equal rows tie.
_DECIMALS = 8


def scores_of(ranker: Ranker, features: Floats) -> Floats:
    """The scores as they are written."""
    return np.asarray(np.round(ranker.score(features), _DECIMALS) + 0.0)


@dataclass(frozen=True)
class Scorer:
    """Scores the rows of one part; with ``labels``, those of unknown class. It is sent to the workers."""

    ranker: Ranker
    preparation: Preparation
    id: str | None
    reasons: int
    labels: Labels | None = None

    def blocks(self, table: Table, workers: Workers) -> Iterator[pa.Table]:
        """``row`` (from 1), ``probability``, ``score``, ``predicted``, any reasons and ``id``, in order."""
        doubts = Doubts()
        for scored, more in workers.map("Scoring", self, table.parts):
            doubts.update(more)
            yield from scored
        workers.notes.warnings += doubts.warnings(table.rows)

    def __call__(self, part: Part) -> tuple[list[pa.Table], Doubts]:
        doubts, scored = Doubts(), []
        extra = [self.id, *(self.labels.columns if self.labels else [])]
        columns = list(dict.fromkeys([*self.preparation.sources, *filter(None, extra)]))
        for start, block in part.blocks(columns):
            for rows, features in self.preparation.blocks(block, start, doubts):
                scored.append(self._score(block.slice(rows[0] - start, len(rows)), rows, features))
        return [block for block in scored if block is not None], doubts

    def _score(self, block: pa.Table, rows: Indices, features: Floats) -> pa.Table | None:
        kept = np.arange(len(block))
        if self.labels:
            kept = np.flatnonzero(self.labels.kinds(block) == UNKNOWN)
        if not len(kept):
            return None
        scores = scores_of(self.ranker, features)[kept]
        chances = self.ranker.calibrated(scores)
        result = {
            "row": rows[kept] + 1,
            "probability": chances.round(_DECIMALS),
            "score": scores,
            "predicted": (scores > 0).astype(np.int8),
        }
        if count := self.reasons:
            features = features[kept]
            found = reasons(
                self.preparation, block.take(kept), features, self.ranker.contributions(features), count
            )
            result |= dict(zip(found.column_names, found.columns, strict=True))
        return pa.table(result | ({"id": _ids(column(block, self.id)).take(kept)} if self.id else {}))


def _ids(cells: pa.Array) -> pa.Array:
    """Python's times stop at microseconds, so finer ones go on as text."""
    return cells.cast(pa.string()) if getattr(cells.type, "unit", None) == "ns" else cells


def for_output(block: pa.Table, id_name: str | None) -> pa.Table:
    """A scored block with the columns that the user sees."""
    names = [name for name in ("rank", "probability", "score", "predicted") if name in block.column_names]
    names += [name for name in block.column_names if name.startswith("reason_")]
    if id_name is None:
        return block.select(["row", *names])
    return block.select(["id", *names]).rename_columns(
        ["id" if id_name.lower() in names else id_name, *names]
    )
