"""Learning a preparation from a sample of a table's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.stats import ks_2samp

from .. import limits
from ..messages import InputError, Notes, listed, quoted
from ..names import key
from . import kinds
from .cells import GAPS, Floats, Indices, Mask, coded, column, evenly_spaced, is_plain
from .conventions import remark, settle
from .dates import DATE, century_around, commonest_zone, has_short_years
from .doubts import Doubts
from .encoders import Category, Date, Encoder, Flag, Number, Plain, Words
from .labels import VERDICTS
from .leaks import Marks, leaks, reviews
from .notation import Notation
from .numbers import NUMBER
from .preparation import Preparation, read_column
from .profiles import Profile
from .style import Clues, Style
from .units import unit_of, without_units

_JUDGED_CELLS = 4_000_000  # features of each kind of row in which leaks are sought
_PROFILED_ROWS = 10_000


class Quantity(NamedTuple):
    """A column of numbers or dates: how it is written, and its values."""

    notation: Notation
    style: Style
    unit: str
    values: Floats


class Verdict(NamedTuple):
    """What is done with one column."""

    encoder: Encoder | None
    summary: str


def _aside(reason: str) -> Verdict:
    return Verdict(None, f"set aside: {reason}")


def quantities(sample: pa.Table, clues: Clues, notes: Notes) -> dict[str, Quantity]:
    """Those of the sample's columns that hold numbers or dates."""
    units = {
        field.name: unit_of(column(sample, field.name)) for field in sample.schema if is_plain(field.type)
    }
    sample = without_units(sample, units)
    notations = {name: _notation(name, column(sample, name), clues.types.get(name)) for name in units}
    found = {}
    for notation in (NUMBER, DATE):
        names = [name for name in units if notations[name] is notation]
        known = {name: clues.origins[name].style if name in clues.origins else Style() for name in names}
        for name, style in settle(sample, known, notation, clues, notes).items():
            cells = column(sample, name)
            if notation is DATE:
                style = _placed(name, cells, replace(style, assumed_zone=clues.zone or style.assumed_zone))
            found[name] = Quantity(
                notation, style, units[name], read_column(name, cells, notation, style).values
            )
    return found


def _placed(name: str, cells: pa.Array, style: Style) -> Style:
    """The style, with the zone and the century of these dates."""
    style = replace(style, zone=commonest_zone(cells) or style.zone)
    probe = read_column(name, cells[:: len(cells) // 5000 + 1], DATE, style).values
    return replace(style, century=century_around(probe, has_short_years(cells)))


def learn(
    sample: pa.Table, table_rows: int, groups: Indices | None, clues: Clues, notes: Notes
) -> Preparation:
    """The preparation of the sample's columns."""
    found, verdicts = quantities(sample, clues, notes), {}
    for name in sample.column_names:
        cells, declared, quantity = column(sample, name), name in clues.types, found.get(name)
        if not is_plain(cells.type):
            verdicts[name] = _aside("lists, records or bytes")
        elif quantity is None:
            verdicts[name] = _judge_text(name, cells, declared, groups)
        elif (
            quantity.notation is NUMBER
            and not (declared or quantity.unit)
            and kinds.counts_rows(name, quantity.values, table_rows)
        ):
            verdicts[name] = _aside("looks like an id")
        else:
            if (quantity.notation is DATE or not declared) and name not in clues.origins:
                notes.warnings += kinds.cautions(name, cells, quantity.values, quantity.notation)
            verdicts[name] = _judge_values(name, quantity)
    return _from_verdicts(verdicts, {name: each.style for name, each in found.items()})


def _from_verdicts(verdicts: Mapping[str, Verdict], styles: Mapping[str, Style]) -> Preparation:
    # In the order of their names, so that the order of a file's columns changes nothing.
    encoders = [verdict.encoder for verdict in verdicts.values() if verdict.encoder]
    encoders.sort(key=lambda encoder: (key(encoder.name), encoder.name))
    if not encoders:
        reasons = listed(f"{quoted(name)} ({verdict.summary})" for name, verdict in verdicts.items())
        raise InputError(
            f"No column is left to learn from{reasons and ': '}{reasons}. Add columns that describe the rows."
        )
    styles = {each.name: styles[each.name] for each in encoders if each.name in styles}
    return Preparation(encoders, styles, {}, {name: each.summary for name, each in verdicts.items()})


def without_leaks(
    preparation: Preparation, sample: pa.Table, marks: Marks, clues: Clues, notes: Notes
) -> Preparation:
    """The preparation less the columns that were filled in after marking, but for those that are kept."""
    rows = evenly_spaced(marks.marked, max(_JUDGED_CELLS // len(preparation.features), 2000))
    if len(rows) < len(sample):
        sample, marks = sample.take(rows), marks.at(rows)
    features, spans = preparation.apply(sample, rows, Doubts()), preparation.spans
    shares = leaks(features, marks)
    worded = [each.name for each in preparation.encoders if _holds_verdicts(each)]
    reviewed = [] if marks.complete else reviews(features, spans, worded, marks.marked)
    aside = {}
    for name in (each for each in spans if each not in clues.kept):
        keep = f"--keep {quoted(name, 200)}"
        if share := shares[spans[name]].max():
            aside[name] = _aside(f"gives the label away, until {keep}")
            notes.warnings.append(
                f"{quoted(name)} gives the label away, and was set aside: {share:.0%} of the marked rows "
                "have values there that hardly any other row has, as if it were filled in after marking. "
                f"If it was known beforehand, pass {keep}."
            )
        elif name in reviewed:
            aside[name] = _aside(f"looks like a review, until {keep}")
            notes.warnings.append(
                f"{quoted(name)} is filled in for unmarked rows alone, as by a review, and was set aside. If "
                f"it holds verdicts, pass it to --reviewed. If it was known beforehand, pass {keep}."
            )
    if not aside:
        return preparation
    encoders = {each.name: each for each in preparation.encoders}
    verdicts = {name: Verdict(encoders.get(name), summary) for name, summary in preparation.summaries.items()}
    return _from_verdicts(verdicts | aside, preparation.styles)


def _holds_verdicts(encoder: Encoder) -> bool:
    """Whether it has yes, no and blank."""
    if isinstance(encoder, Category):
        return "" in encoder.levels and {0, 1} <= set(map(VERDICTS.get, encoder.levels))
    return isinstance(encoder, Flag) and encoder.marks_gaps


def learn_to_rank(sample: pa.Table, marks: Marks, clues: Clues, notes: Notes) -> Preparation:
    """The preparation for ``rank`` and ``PUClassifier``, which can tell if a later table differs."""
    preparation = learn(sample, marks.table_rows, marks.groups, clues, notes)
    limits.check_features(len(preparation.features))
    preparation = without_leaks(preparation, sample, marks, clues, notes)
    rows, profiles = evenly_spaced(marks.marked, _PROFILED_ROWS), {}
    encoders, summaries = [], dict(preparation.summaries)
    for encoder in preparation.encoders:
        cells = column(sample, encoder.name).take(rows)
        values = preparation.read(encoder, cells).values if isinstance(encoder, Number) else cells
        profiles[encoder.name] = Profile.learn(encoder, values, marks.marked[rows])
        if isinstance(encoder, Date) and _is_timeless(encoder, values, marks.marked[rows]):
            encoder = replace(encoder, spread=0.0)
            summaries[encoder.name] = encoder.summary + remark(preparation.styles[encoder.name].convention)
        encoders.append(encoder)
    return replace(preparation, encoders=encoders, profiles=profiles, summaries=summaries)


def _is_timeless(encoder: Date, values: Floats, marked: Mask) -> bool:
    """Whether marked rows are no earlier or later than others. Recency would then only age the model."""
    sides = [values[side & ~np.isnan(values)] for side in (marked, ~marked)]
    if not (encoder.cycles or encoder.marks_weekends) or min(map(len, sides)) < 5:
        return False
    return bool(ks_2samp(*sides, method="asymp").pvalue > 0.05)


def as_they_stand(names: Sequence[str], numbers: Floats, marked: Mask) -> Preparation:
    """The preparation that leaves a table of numbers as it is, and only finds and checks its columns."""
    step = len(numbers) // 5000 + 1
    columns = dict(zip(names, numbers[::step].T, strict=True))
    encoders = [Plain.learn(name, values) for name, values in columns.items()]
    profiles = {each.name: Profile.learn(each, columns[each.name], marked[::step]) for each in encoders}
    return Preparation(encoders, {}, profiles, dict.fromkeys(names, "number, as it stands"))


def _notation(name: str, cells: pa.Array, declared: str | None) -> Notation | None:
    if declared is None:
        return kinds.notation_of(name, cells)
    notation = {"number": NUMBER, "date": DATE}.get(declared)
    if notation and not notation.share(cells):
        raise InputError(f"--type takes {quoted(name)} for {declared}s, but its cells are not. Leave it out.")
    return notation


def _judge_values(name: str, quantity: Quantity) -> Verdict:
    notation, style, unit, values = quantity
    gaps = np.isnan(values)
    if gaps.all():
        return _aside("empty")
    is_flag = np.array_equal(np.unique(values[~gaps]), [0, 1])
    kind = Date if notation is DATE else Flag if is_flag else Number
    encoder = replace(kind.learn(name, values), unit=unit)
    if not encoder.features:
        return _aside("constant")
    filled = "; gaps filled with the median" if gaps.any() and encoder.spread else ""
    return Verdict(encoder, encoder.summary + remark(style.convention) + filled)


def _judge_text(name: str, cells: pa.Array, declared: bool, groups: Indices | None) -> Verdict:
    values, rows = coded(cells)
    if len(values) == 1 or GAPS.issuperset(values):
        return _aside("empty" if values[0] in GAPS else "constant")
    encoder: Encoder
    if declared or not kinds.seldom_repeats(values, rows):
        encoder = Category.learn(name, values, rows, groups)
    elif kinds.is_prose(values):
        encoder = Words.learn(name, values, rows, groups)
    else:
        return _aside("looks like an id or a name")
    return Verdict(encoder, encoder.summary) if encoder.features else _aside("no value is common enough")
