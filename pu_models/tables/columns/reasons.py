"""Why a row is high, in the user's own columns. No free text and no rare value is quoted."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import GAPS, Floats, as_text, coded, column
from .encoders import Category, Date, Encoder, Flag, Number, Words
from .preparation import Preparation

RARE = "a rare value"
PHRASE = re.compile(r" = | (is blank|has \S+|has a rare value|lacks words that count against)$")  # any reason
_LEAST = 0.02  # of a row's largest contribution; a smaller one is no reason
_MIDDLE = (-0.25, 0.25)  # spreads from the median: the middle fifth of a normal law


def shown(preparation: Preparation, encoder: Number | Category, cells: pa.Array) -> pa.Array:
    """The cells as text, as far as the model tells them apart. A gap is the empty text."""
    text = as_text(cells)
    if isinstance(encoder, Number):
        # The 17 digits of a computed number are cut.
        text = pc.replace_substring_regex(text, r"^(-?\d+\.0*\d{4})\d{5,}$", r"\1")
        return pc.if_else(np.isnan(preparation.read(encoder, cells).values), "", text)
    values, places = coded(cells)
    is_known = np.array([bool(value) and value in encoder.levels for value in values])[places]
    is_gap = np.array([value in GAPS for value in values])[places]
    return pc.if_else(is_known, text, pc.if_else(is_gap, "", RARE))


def reasons(
    preparation: Preparation, block: pa.Table, features: Floats, parts: Floats, count: int
) -> pa.Table:
    """``reason_1`` and so on: the columns whose features' ``parts`` raise each row's score most.

    A number or a date is followed by where it lies in its column, as in ``age = 71 (high)``.
    """
    sums = preparation.by_column(parts)
    order = np.argsort(-sums, axis=1, kind="stable")[:, :count]
    raises = np.take_along_axis(sums, order, axis=1) > _LEAST * np.abs(sums).max(axis=1, keepdims=True)
    phrases, places, so_far = [pa.array([None], pa.string())], np.zeros((len(block), count), dtype=int), 1
    for place, (encoder, span) in enumerate(
        zip(preparation.encoders, preparation.spans.values(), strict=True)
    ):
        rows, ranks = np.nonzero(raises & (order == place))
        if len(rows):
            cells, gains = column(block, encoder.name).take(rows), features[rows, span] * parts[rows, span]
            phrases.append(_phrases(preparation, encoder, cells, gains))
            places[rows, ranks], so_far = so_far + np.arange(len(rows)), so_far + len(rows)
    texts = pa.concat_arrays(phrases)
    return pa.table({f"reason_{rank}": texts.take(each) for rank, each in enumerate(places.T, 1)})


def _phrases(preparation: Preparation, encoder: Encoder, cells: pa.Array, gains: Floats) -> pa.Array:
    name = encoder.name
    if isinstance(encoder, Words):
        choices = pa.array([*encoder.features, f"{name} lacks words that count against"])
        return choices.take(np.where(gains.max(axis=1) > 0, gains.argmax(axis=1), len(encoder.words)))
    text = shown(preparation, encoder, cells)
    said = pc.if_else(
        pc.equal(text, RARE), f"{name} has {RARE}", pc.binary_join_element_wise(name, text, " = ")
    )
    if isinstance(encoder, Number) and encoder.spread and not isinstance(encoder, Flag):
        words = ["early", "mid-range", "late"] if isinstance(encoder, Date) else ["low", "mid-range", "high"]
        places = np.digitize(
            (preparation.read(encoder, cells).values - encoder.center) / encoder.spread, _MIDDLE
        )
        said = pc.binary_join_element_wise(said, " (", pa.array(words).take(places), ")", "")
    return pc.if_else(pc.equal(text, ""), f"{name} is blank", said)
