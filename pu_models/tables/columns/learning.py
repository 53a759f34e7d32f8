"""Learning a preparation from a sample of a table's rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..messages import InputError, Notes, listed, quoted
from ..names import key
from . import kinds
from .cells import Floats, coded, column, is_plain
from .conventions import Clues, remark, settle
from .dates import DATE
from .encoders import Category, Date, Encoder, Flag, Number, Words
from .notation import Notation
from .numbers import NUMBER
from .preparation import Preparation
from .units import unit_of, without_units


class Verdict(NamedTuple):
    """What is done with one column."""

    encoder: Encoder | None
    summary: str


def _aside(reason: str) -> Verdict:
    return Verdict(None, f"set aside: {reason}")


def learn(
    sample: pa.Table, table_rows: int, clues: Clues, notes: Notes
) -> tuple[Preparation, dict[str, str]]:
    """The preparation of the sample's columns, and a few words on what it does with each."""
    plain = [field.name for field in sample.schema if is_plain(field.type)]
    units = {name: unit_of(column(sample, name)) for name in plain}
    written, sample = sample, without_units(sample, units)
    notations = {name: _notation(name, column(sample, name), clues.types.get(name)) for name in plain}
    conventions: dict[str, str | None] = {}
    for notation in (NUMBER, DATE):
        names = [name for name in plain if notations[name] is notation]
        conventions |= settle(sample, names, notation, clues, notes)

    verdicts = dict.fromkeys(sample.column_names, _aside("lists, records or bytes"))
    for name, found in notations.items():
        cells, declared = column(sample if found else written, name), name in clues.types
        if found is None:
            verdicts[name] = _judge_text(name, cells, declared)
            continue
        values = found.read(cells, conventions[name] or found.conventions[0]).values
        if found is NUMBER and not (declared or units[name]) and kinds.counts_rows(name, values, table_rows):
            verdicts[name] = _aside("looks like an id")
            continue
        if found is DATE or not declared:
            notes.warnings += kinds.cautions(name, cells, values, found)
        verdicts[name] = _judge_values(name, values, found, conventions[name], units[name])

    # In the order of their names, so that the order of a file's columns changes nothing.
    encoders = [verdict.encoder for verdict in verdicts.values() if verdict.encoder]
    encoders.sort(key=lambda encoder: (key(encoder.name), encoder.name))
    if not encoders:
        reasons = listed(f"{quoted(name)} ({verdict.summary})" for name, verdict in verdicts.items())
        raise InputError(
            f"No column is left to learn from{reasons and ': '}{reasons}. Add columns that describe the rows."
        )
    sources = [encoder.name for encoder in encoders]
    preparation = Preparation(encoders, sources, {name: conventions.get(name) for name in sources})
    return preparation, {name: verdict.summary for name, verdict in verdicts.items()}


def _notation(name: str, cells: pa.Array, declared: str | None) -> Notation | None:
    if declared is None:
        return kinds.notation_of(name, cells)
    notation = {"number": NUMBER, "date": DATE}.get(declared)
    if notation and not notation.share(cells):
        raise InputError(f"--type takes {quoted(name)} for {declared}s, but its cells are not. Leave it out.")
    return notation


def _judge_values(
    name: str, values: Floats, notation: Notation, convention: str | None, unit: str
) -> Verdict:
    gaps = np.isnan(values)
    if gaps.all():
        return _aside("empty")
    is_flag = np.array_equal(np.unique(values[~gaps]), [0, 1])
    kind = Date if notation is DATE else Flag if is_flag else Number
    encoder = replace(kind.learn(name, values), unit=unit)
    if not encoder.features:
        return _aside("constant")
    filled = "; gaps filled with the median" if gaps.any() and encoder.spread else ""
    return Verdict(encoder, encoder.summary + remark(convention) + filled)


def _judge_text(name: str, cells: pa.Array, declared: bool) -> Verdict:
    values, rows = coded(cells)
    if len(values) == 1:
        return _aside("constant" if values[0] else "empty")
    encoder: Encoder
    if declared or not kinds.seldom_repeats(values, rows):
        encoder = Category.learn(name, values, rows)
    elif kinds.is_prose(values):
        encoder = Words.learn(name, values, rows)
    else:
        return _aside("looks like an id or a name")
    return Verdict(encoder, encoder.summary) if encoder.features else _aside("no value is common enough")
