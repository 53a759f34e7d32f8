"""Columns that give the label away, such as a fee that is filled in once a row is marked.

Hidden positives resemble the marked ones, so in no part of an honest column can more rows be marked than the
rate at which positives are. A leak is an end of a feature's range, or one of its few values, that is nearly
all marked, beyond chance. A review is the reverse: it is filled in for unmarked rows alone.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc

from .cells import Floats, Indices, Mask
from .encoders import MOST_LEVELS

_PURITY = 0.95  # the least share of marked rows in a leak
_USUAL_RATE = 0.6  # Positives are taken to be marked at no higher rate, unless the table shows one.
_CHANCE = 0.003  # that one end is so pure at that rate; it takes twelve marked rows
_BLIND_CHANCE = 1e-6  # the same at the whole table's rate, since there are many ends
_NEIGHBOURS = 20
_RESEMBLANCE = 4  # standard errors


@dataclass(frozen=True)
class Marks:
    """Which rows of a sample are marked, and what else it takes to judge a column against that."""

    marked: Mask
    groups: Indices | None
    table_rows: int
    weight: float = 1.0  # of an unmarked row against a marked one, if the two were sampled at other rates
    complete: bool = False  # whether the unmarked rows are all negatives

    @classmethod
    def of(cls, marked: Mask, groups: Indices | None, table_marked: int, table_rows: int) -> "Marks":
        rates = marked.sum() / table_marked, (~marked).sum() / (table_rows - table_marked)
        return cls(marked, groups, table_rows, float(rates[0] / rates[1]))

    def at(self, rows: Indices) -> "Marks":
        """Those of a smaller sample."""
        groups = None if self.groups is None else self.groups[rows]
        inner = Marks.of(self.marked[rows], groups, int(self.marked.sum()), len(self.marked))
        return replace(self, marked=inner.marked, groups=groups, weight=self.weight * inner.weight)

    @property
    def witnesses(self) -> Indices:
        """A row of each kind from each group, since a group's rows tell the same."""
        if self.groups is None:
            return np.arange(len(self.marked))
        return np.unique(2 * self.groups + self.marked, return_index=True)[1]


def leaks(features: Floats, marks: Marks) -> Floats:
    """For each feature, the share of the marked rows that it gives away; mostly zero."""
    rows = marks.witnesses
    marked = marks.marked[rows]
    shares, suspects, suspected = np.zeros(features.shape[1]), [], np.zeros(len(rows), dtype=bool)
    if min(marked.sum(), (~marked).sum()) < 5:
        return shares
    for place, feature in enumerate(features.T):
        for values in _orders(feature[rows], marked):
            if (end := _pure_end(values, marked, marks)) is not None:
                suspects.append((place, end))
                suspected |= end
    if suspects:
        rest = rows[~suspected]
        ends = (sign * feature[rest] for feature in features.T for sign in (1, -1))
        rate = max(_top_rate(values, marks.marked[rest], marks) for values in ends)
        for place, end in suspects:
            known = (end & marked).sum()
            if known >= 0.8 * marked.sum() or _chance(known, end.sum() - known, rate, marks) < _CHANCE:
                shares[place] = max(shares[place], known / marked.sum())
    return shares


def reviews(
    features: Floats, spans: Mapping[str, slice], verdicts: Collection[str], marked: Mask
) -> list[str]:
    """The columns in which all marked rows are alike, and a minority of the others differ as by a review.

    Either the column is one of `verdicts`, or the other columns liken those rows to the marked ones, so that
    random marks would have fallen among them.
    """
    found, others = [], features[~marked]
    direction = (features[marked].mean(axis=0) - others.mean(axis=0)) / (features.var(axis=0) + 1e-300)
    likeness = others @ direction
    for name, span in spans.items():
        own = features[marked, span]
        filled = (others[:, span] != own[0]).any(axis=1)
        if (own != own[0]).any() or not 0 < filled.mean() < 0.5:
            continue
        rest = likeness - others[:, span] @ direction[span]
        lead = (rest[filled].mean() - rest.mean()) * np.sqrt(filled.sum())
        if name in verdicts or (lead > _RESEMBLANCE * rest.std() > 0 and filled.sum() * marked.mean() > 2):
            found.append(name)
    return found


def _orders(values: Floats, marked: Mask) -> Iterator[Floats]:
    """The rows with each end on top and, if the values are few as in a status code, with each value."""
    yield from (values, -values)
    if len(np.unique(values[marked])) <= MOST_LEVELS and len(codes := np.unique(values)) <= MOST_LEVELS:
        yield from ((values == code).astype(float) for code in codes[1:-1])


def _pure_end(values: Floats, marked: Mask, marks: Marks) -> Mask | None:
    """The rows above the cut at which marks are least likely by chance, if they look like a leak."""
    own, others = np.sort(values[marked]), values[~marked]
    most = min(int(len(own) * (1 / _PURITY - 1) / marks.weight) + 1, len(others))
    cuts = np.sort(np.partition(others, -most)[-most:])
    known = len(own) - np.searchsorted(own, cuts, "right")
    strays = most - np.searchsorted(cuts, cuts, "right")
    is_pure = (known >= 5) & (known >= _PURITY * (known + marks.weight * strays))
    if not is_pure.any():
        return None
    best = np.argmax(np.where(is_pure, known - 4 * marks.weight * strays, -np.inf))
    cut, count, stray = cuts[best], known[best], strays[best]
    overall = len(own) / (len(own) + marks.weight * len(others))
    is_whole = count >= 0.8 * len(own)  # With few marks, nothing smaller could be told.
    if _chance(count, stray, overall, marks) > _BLIND_CHANCE:
        return None
    if not is_whole and _chance(count, stray, _USUAL_RATE, marks) > _CHANCE:
        return None
    if np.mean(others == cut) < 0.9:  # not a blank or a zero that only marking replaces
        # An honest column may end in positives alone, but then the next rows are mostly positives too.
        below = values <= cut
        if marks.complete or _top_rate(values[below], marked[below], marks, least=0) > 0.5:
            return None
    return np.asarray(values > cut)


def _chance(known: int, strays: int, rate: float, marks: Marks) -> float:
    """That so many rows, or more, are marked at this rate."""
    sampled = rate * marks.weight / (rate * marks.weight + 1 - rate)
    return float(betainc(known, strays + 1, sampled))


def _top_rate(values: Floats, marked: Mask, marks: Marks, least: float = _USUAL_RATE) -> float:
    """The share of marks among the rows with the highest values."""
    count = min(max(_NEIGHBOURS, int(marked.sum()) // 5), len(values))
    top = marked[values >= np.partition(values, -count)[-count]]
    return max(float(top.sum() / (top.sum() + marks.weight * ((~top).sum() + 2))), least)
