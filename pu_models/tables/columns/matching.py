"""A fitted preparation meets a new table: its columns are found, read as they were fitted, and checked."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ..messages import InputError, Notes, listed, quoted
from ..table import Table
from .cells import Floats, Indices, Mask, as_text, coded, column, is_plain
from .conventions import MEANING, settle
from .dates import DATE, YEAR, commonest_zone
from .doubts import Doubts
from .encoders import Category, Encoder, Flag, Number, Words
from .notation import Reading
from .numbers import NUMBER
from .preparation import Preparation
from .profiles import CHANGES, Profile
from .style import Clues, Origin, Style
from .units import without_units

_PROBE_ROWS = 1000
_NOTICEABLE = 0.12  # a column's effect on the probabilities, as a share of their spread


def located(fitted: Preparation, table: Table) -> Preparation:
    """The preparation under the table's own names for its columns."""
    missing = [name for name in fitted.sources if not table.index.matches(name)]
    if missing:
        raise InputError(
            f"{table.name} lacks {listed(map(quoted, missing))}, which the model needs. "
            f"{table.index.advice(missing[0])} {table.hint}".strip()
        )
    names = {name: table.find(name, "the model") for name in fitted.sources}
    sources = set(names.values())
    for source in names.values():
        if not is_plain(kind := table.schema.field(source).type):
            raise InputError(f"The column {quoted(source)} holds {kind}; the model needs single values.")
        if f"{source} (2)" not in sources:  # else the fitted table had the name twice too
            table.find_single(source, "the model")
    if len(sources) < len(names):
        raise InputError(f"{table.name} has one column where the model needs two of much the same name.")
    return Preparation(
        [replace(each, name=names[each.name]) for each in fitted.encoders],
        {names[name]: each for name, each in fitted.styles.items()},
        {names[name]: each for name, each in fitted.profiles.items()},
    )


def restyled(preparation: Preparation, sample: pa.Table, clues: Clues, notes: Notes) -> Preparation:
    """The located preparation, with the conventions by which this table is to be read."""
    encoders = [each for each in preparation.encoders if isinstance(each, Number)]
    sample = without_units(sample, {each.name: each.unit for each in encoders})
    styles: dict[str, Style] = {}
    for notation in (NUMBER, DATE):
        names = [each.name for each in encoders if each.notation is notation]
        fitted = {name: preparation.styles.get(name, Style()) for name in names}
        for name in names:
            if name in clues.origins:
                _check_origin(name, column(sample, name), clues.origins[name], fitted[name])
            if (
                notation is DATE
                and fitted[name].zone is None
                and commonest_zone(column(sample, name)).isalpha()
            ):
                notes.warnings.append(
                    f"This model passes over the names of zones, as in {quoted(name)}. Fit it again to have "
                    "them read."
                )
        styles |= settle(sample, fitted, notation, clues, notes)
    if clues.zone:
        styles = {name: replace(style, assumed_zone=clues.zone) for name, style in styles.items()}
    return replace(preparation, styles=styles)


def _check_origin(name: str, cells: pa.Array, origin: Origin, fitted: Style) -> None:
    """``read_table`` knew nothing of the model, so what it presumed may not be what was fitted."""
    read = origin.style.convention
    if origin.ambiguous and not origin.is_given and read and fitted.convention not in (None, read):
        raise InputError(
            f"read_table read {quoted(origin.ambiguous)} in {quoted(name)} with {MEANING[read]}, unlike the "
            "fitted table. Pass it decimal= or date_order= if that is right, or else convert=False to have "
            "the cells read as they were fitted."
        )
    if origin.short_years:
        years = 1970 + DATE.read(cells, origin.style).values / YEAR
        if (np.abs(years - fitted.century - 50) > 50.01).any():
            raise InputError(
                f"read_table put two-digit years in {quoted(name)} outside the fitted {fitted.century} to "
                f"{fitted.century + 99}. Pass it convert=False to have the cells read as they were fitted."
            )


def check_changes(
    preparation: Preparation,
    sample: pa.Table,
    rows: Indices,
    probabilities: Callable[[Floats], Floats],
    accepted: Collection[str],
    notes: Notes,
) -> None:
    """Refuse a sample in which a column has changed grossly, unless that is accepted or changes no result."""
    changed, odd = {}, {}
    for encoder in preparation.encoders:
        name, cells = encoder.name, column(sample, encoder.name)
        values = cells
        if isinstance(encoder, Number):
            reading = preparation.read(encoder, cells)
            values = reading.values
            if name not in accepted:
                _check_readable(encoder, cells, reading)
        profile = preparation.profiles.get(name) or Profile.implied(encoder)
        if found := profile.gross_change(encoder, values):
            change, shown = found
            first, odd[name] = int(np.argmax(shown)), shown
            changed[name] = (
                f"In {quoted(name)}, {shown.mean():.0%} of the cells {CHANGES[change]}, such as "
                f"{quoted(as_text(cells[first : first + 1])[0].as_py())} in data row {rows[first] + 1:,}; "
                "the fitted table was not like that."
            )
    odd = {name: shown for name, shown in odd.items() if name not in accepted}
    if odd and (refused := _that_matter(preparation, sample, probabilities, odd)):
        more = f" So it is with {listed(map(quoted, refused[1:]))}." if refused[1:] else ""
        flags = " ".join(f"--accept {quoted(name, 200)}" for name in refused)
        raise InputError(
            f"{changed[refused[0]]}{more} The scores would be wrong. "
            f"Mend the table or, if it is right, pass {flags}."
        )
    notes.warnings += [
        text + ("" if name in accepted else " It hardly moves the scores.") for name, text in changed.items()
    ]


def _check_readable(encoder: Number, cells: pa.Array, reading: Reading) -> None:
    readable, others = np.isfinite(reading.values).sum(), as_text(cells.filter(reading.unreadable))
    # One or two words among the values, such as "pending", are gaps however common they are.
    if len(others) > max(2, readable) and (not readable or len(others.unique()) > 3):
        raise InputError(
            f"The model needs {encoder.notation.noun}s in {quoted(encoder.name)}, but most of its cells "
            f"are like {quoted(str(others[0]))}. Check their unit, and that the header stands over the "
            f"right columns. To count them as blank, pass --accept {quoted(encoder.name, 200)}."
        )


def _that_matter(
    preparation: Preparation,
    sample: pa.Table,
    probabilities: Callable[[Floats], Floats],
    odd: Mapping[str, Mask],
) -> list[str]:
    """Those columns for which the results differ if ordinary values stand in the place of the odd cells."""
    rows = np.arange(_PROBE_ROWS) * len(sample) // _PROBE_ROWS  # Those of a short table are repeated.
    given, random = preparation.apply(sample.take(rows), rows, Doubts()), np.random.default_rng(0)
    drawn = (_ordinary(each, column(sample, each.name), len(rows), random) for each in preparation.encoders)
    ordinary = np.vstack(list(drawn)).T
    scored = probabilities(given)
    spread = max(scored.std(), probabilities(ordinary).std())  # A few rows have none of their own.

    def moves(*names: str) -> bool:
        mended = given.copy()
        for name in names:
            cells = odd[name][rows], preparation.spans[name]
            mended[cells] = ordinary[cells]
        return bool(np.sqrt(np.mean((probabilities(mended) - scored) ** 2)) > _NOTICEABLE * spread)

    # Columns that each do little may do much together.
    return list(filter(moves, odd)) or list(odd) if moves(*odd) else []


def _ordinary(encoder: Encoder, cells: pa.Array, count: int, random: np.random.Generator) -> list[Floats]:
    if isinstance(encoder, Category | Words):
        values = encoder.levels if isinstance(encoder, Category) else encoder.words
        # A value that has vanished is what the odd cells most likely were.
        values = sorted(set(values) - set(coded(cells)[0])) or values
        return encoder.encode(values, random.permutation(count) % len(values))
    if isinstance(encoder, Flag):
        return encoder.encode((random.permutation(count) % 2).astype(float))
    return encoder.encode(random.normal(encoder.center, encoder.spread, count))
