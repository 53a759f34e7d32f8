"""The figures behind the report's charts."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pu_models.estimators.pu.score import Ranker
from pu_models.tables.columns.cells import Floats, Indices, evenly_spaced
from pu_models.tables.columns.encoders import Category, Date, Encoder, Flag, Number, Words

from ..training import Training

_ROWS = 1000  # of each kind
_ENDS = {Number: ("lower", "higher"), Flag: ("no", "yes"), Date: ("earlier", "later")}


def _grid(total: int) -> Indices:
    return np.unique(np.r_[np.geomspace(1, total, 300), np.linspace(1, total, 300)].round().astype(np.int64))


class Gains(NamedTuple):
    """What the first rows of the ranking are expected to hold."""

    reviewed: Indices
    found: Floats

    @classmethod
    def of(cls, ranking: Iterable[pa.Table], total: int) -> "Gains":
        """The positives: the sum of the rows' probabilities."""
        reviewed, found, before, so_far = _grid(total), [], 0, 0.0
        for block in ranking:
            sums = so_far + np.cumsum(block["probability"].to_numpy())
            found.append(sums[reviewed[(before < reviewed) & (reviewed <= before + len(block))] - before - 1])
            before, so_far = before + len(block), sums[-1]
        return cls(np.append(0, reviewed), np.concatenate([[0.0], *found]))

    @classmethod
    def of_marks(cls, recovered: Callable[[Floats], Floats], total: int) -> "Gains":
        """The share of the marked rows."""
        return cls(np.append(0, _grid(total)), np.append(0, recovered(_grid(total) / total)))

    def rows_for(self, share: float) -> int:
        """How many rows to review for this share of all the expected finds."""
        return int(np.ceil(np.interp(share * self.found[-1], self.found, self.reviewed)))

    def found_in(self, rows: int) -> float:
        return float(np.interp(rows, self.reviewed, self.found))


class Influence(NamedTuple):
    """How much a column matters, and which way."""

    name: str
    size: float
    direction: str


def influences(ranker: Ranker, training: Training) -> list[Influence]:
    """The mean size of each column's contribution to the score, greatest first."""
    preparation = training.preparation
    features = training.features[evenly_spaced(training.marked, _ROWS)]
    parts = preparation.by_column(ranker.contributions(features))
    result = [
        Influence(encoder.name, float(np.abs(part).mean()), _direction(encoder, features[:, span], part))
        for encoder, span, part in zip(preparation.encoders, preparation.spans.values(), parts.T, strict=True)
    ]
    return sorted(result, key=lambda influence: -influence.size)


def _direction(encoder: Encoder, features: Floats, part: Floats) -> str:
    """The values that raise the score, by each feature's correlation with the column's contribution."""
    features, part = features - features.mean(axis=0), part - part.mean()
    sizes = np.linalg.norm(features, axis=0) * np.linalg.norm(part)
    correlations = part @ features / np.where(sizes > 0, sizes, 1)
    if isinstance(encoder, Words):
        return f"the word “{encoder.words[int(np.argmax(correlations))]}”"
    if isinstance(encoder, Category):
        place = (
            int(correlations[0] > 0)
            if len(correlations) < len(encoder.levels)
            else int(np.argmax(correlations))
        )
        return f"“{encoder.levels[place]}”" if encoder.levels[place] else "blank"
    strongest = int(np.argmax(np.abs(correlations)))
    rises, feature = bool(correlations[strongest] > 0), encoder.features[strongest]
    if abs(correlations[strongest]) < 0.4:
        return "no one direction"
    if feature == encoder.name:
        return _ENDS[type(encoder)][rises]
    if feature == f"{encoder.name} is blank":
        return ("filled", "blank")[rises]
    return "by " + feature.removeprefix(f"{encoder.name}: ").split(" (")[0]
