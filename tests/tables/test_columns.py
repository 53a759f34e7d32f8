import datetime
import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pu_models.tables.columns.dates import DATE
from pu_models.tables.columns.leaks import Marks, leaks
from pu_models.tables.columns.numbers import NUMBER
from pu_models.tables.columns.style import Style
from pu_models.tables.messages import InputError

from .forms import CLEAN
from .samples import BUYS, HEADER, ROWS, changed, text

PLACES = range(len(ROWS))
AMOUNTS = ["cash_on_hand", "sales to date", "miles_since_service", "spend_per_day", "response time"]
MARKED = [row[-1] == "1" for row in ROWS]


def with_column(name, cells):
    return text([[*row, cell] for row, cell in zip(ROWS, cells, strict=True)], [*HEADER, name])


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]))
def test_an_amount_reads_back_under_any_marks(cents, marks):
    cell = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert NUMBER.read(pa.array([cell]), Style(marks[1])).values[0] == cents / 100


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("12,34,567.5", 1234567.5),
        ("１２", 12),
        (".5", 0.5),
        ("7.5 %", 0.075),
        ("EUR 3", 3),
        ("+2e3", 2000),
        ("$ -  ", 0),
        ("'24.9", 24.9),
        ("<4", 3.5),
        ("> 1,000", 1000.5),
        ("≤0.5", 0.5),
        ("under $-2.5", -2.55),
        ("90+", 90),
    ],
)
def test_a_number_is_read_as_people_write_it(cell, value):
    assert NUMBER.read(pa.array([cell]), Style(".")).values[0] == value


@pytest.mark.parametrize(
    "cell", ["1,2,3", "12-14", "1.2.3", "about 5", "5 6", "--5", "inf", "-1.7e308", "$", "e5"]
)
def test_what_is_not_a_finite_number_is_a_reported_gap(cell):
    reading = NUMBER.read(pa.array([cell]), Style("."))
    assert math.isnan(reading.values[0])
    assert reading.unreadable[0]


@given(
    st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S GMT", "%Y/%m/%dT%H:%M:%S.%f"]
    ),
)
def test_a_moment_reads_back_in_any_form(moment, form):
    seconds = moment.replace(microsecond=0, tzinfo=datetime.UTC).timestamp()
    assert DATE.read(pa.array([moment.strftime(form)]), Style("dmy")).values[0] == seconds


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("28JUL2022:09:14:20", "2022-07-28 09:14:20"),
        ("28-JUL-22 09.14.20.000000 PM", "2022-07-28 21:14:20"),
        ("Thu Jul 28 09:14:20 2022", "2022-07-28 09:14:20"),
        ("20220728T091420Z", "2022-07-28 09:14:20"),
        ("2022-07-28 09:14:20 GMT", "2022-07-28 09:14:20"),
        ("28. März 2022", "2022-03-28"),
        ("28 juil. 2022", "2022-07-28"),
        ("28 de enero de 2022", "2022-01-28"),
        ("Thu 28.07.22", "2022-07-28"),
        ("07/2022", "2022-07-01"),
        ("13/3/41", "1941-03-13"),
        ("13/3/39", "2039-03-13"),
        ("36:20:00", "1970-01-02 12:20"),
    ],
)
def test_a_date_is_read_as_programs_export_it(cell, moment):
    assert DATE.read(pa.array([cell]), Style("dmy")).values[0] == np.datetime64(moment, "s").astype(int)


@pytest.mark.parametrize(
    "cell", ["9999-12-31", "0001-01-01", "0000-00-00", "28 jui 2022", "2022-07-28 36:20"]
)
def test_a_placeholder_or_a_broken_date_is_a_reported_gap(cell):
    reading = DATE.read(pa.array([cell]), Style("dmy"))
    assert (math.isnan(reading.values[0]), reading.unreadable[0]) == (True, True)


def test_two_digit_years_far_from_the_present_draw_a_warning(prepared):
    (warning,) = prepared(with_column("born", (f"13/3/{41 + place % 50}" for place in PLACES))).notes.warnings
    assert "1941 to 1990" in warning


def test_zones_serial_days_and_impossible_days():
    reading = DATE.read(
        pa.array(["1970-01-01T05:30+05:30", "25570.5", "2023-02-30", "1970-01-02"]), Style(zone="utc")
    )
    np.testing.assert_equal(reading.values, [0, 1.5 * 86400, np.nan, 86400])
    assert reading.unreadable.tolist() == [False, False, True, False]


@pytest.mark.parametrize(
    ("name", "cells", "summary"),
    [
        ("extra", [place + 1 for place in PLACES], "set aside: looks like an id"),
        ("order_id", [place**2 * 7919 % 1000003 for place in PLACES], "set aside: looks like an id"),
        ("extra", [f"u{place}@shop.example" for place in PLACES], "set aside: looks like an id"),
        ("salary", [20011 + place**2 * 7919 % 100003 for place in PLACES], "number"),
        ("extra", [min(place, 158) for place in PLACES], "set aside: looks like an id"),
        (
            "customerid",
            [10**6 + place**2 * 7919 % 1000003 for place in PLACES],
            "set aside: looks like an id",
        ),
        (
            "account",
            [4 * 10**11 + place**2 * 7919 % 1000003 for place in PLACES],
            "set aside: looks like an id",
        ),
        ("seen", [16 * 10**8 + place**2 * 7919 % 1000003 for place in PLACES], "number"),
        ("__index_level_0__", [place % 40 for place in PLACES], "set aside: looks like an id"),
        (
            "extra",
            [f"{place % 30 + 1} month{'s' * (place % 30 > 0)}" for place in PLACES],
            "number in months",
        ),
        ("extra", [f"{place % 50 + 0.5}m²" for place in PLACES], "number in m²"),
        ("extra", [f"{place % 20 + 1}k" if place else "900" for place in PLACES], "category"),
        ("extra", [f"{place % 20} {['kg', 'lb'][place % 2]}" for place in PLACES], "category"),
        ("extra", ["pending" if place % 3 else place / 7 for place in PLACES], "number"),
        ("extra", ["0000-00-00" if place % 3 else row[7] for place, row in enumerate(ROWS)], "date"),
        ("extra", [["Y", "n", "yes", "No"][place % 4] for place in PLACES], "yes or no"),
        ("extra", ["NSEW"[place % 4] for place in PLACES], "category, 4 values"),
        ("version", [f"1.{place % 3}.{10 + place % 4}" for place in PLACES], "category"),
        ("extra", [7] * len(ROWS), "set aside: constant"),
        ("extra", ["n/a"] * len(ROWS), "set aside: empty"),
        ("extra", [f"0{place % 3}115" for place in PLACES], "category, 3 values"),
        ("store_id", [place % 3 + 5 for place in PLACES], "category, 3 values"),
        ("extra", [["1", "2", "3", "4+"][place % 4] for place in PLACES], "category, 4 values"),
        ("extra", ["x" * (place % 3 == 0) for place in PLACES], "category, 2 values"),
        *((name, [22_000 + place**2 for place in PLACES], "number") for name in AMOUNTS),
        ("paidOn", [45000 + place**2 % 500 for place in PLACES], "date"),
        ("extra", [45000 + place**2 % 500 if place % 9 else "2023-05-01" for place in PLACES], "date"),
        ("extra", [["NA", "", "Europe", "Asia"][place % 4] for place in PLACES], "category, 4 values"),
        ("extra", [["<10", "10", "11", ">11"][place % 4] for place in PLACES], "category, 4 values"),
        ("order date", [45000 + place**2 % 500 for place in PLACES], "date"),
        ("extra", [f"{place % 90}:{place % 50 + 10}" for place in PLACES], "time or duration"),
    ],
)
def test_each_column_is_taken_for_what_it_is(prepared, name, cells, summary):
    assert prepared(with_column(name, cells)).training.summaries[name].startswith(summary)


def test_serial_dates_draw_a_warning_that_type_settles(prepared):
    def serial(cell):
        return (datetime.date.fromisoformat(cell) - datetime.date(1899, 12, 30)).days

    content = text(changed(serial, "joined"))
    (warning,) = prepared(content).notes.warnings
    assert "--type 'joined=date'" in warning
    assert prepared(content, "--type", "joined=number").notes.warnings == []
    settled = prepared(content, "--type", "Joined=date")
    np.testing.assert_array_equal(settled.training.features, prepared(CLEAN).training.features)


@pytest.mark.parametrize(
    ("kind", "cells"), [("number", PLACES), ("category", [place % 3 + 5 for place in PLACES])]
)
def test_type_overrules_what_a_column_looks_like(prepared, kind, cells):
    content = with_column("a=b", cells)
    assert not prepared(content).training.summaries["a=b"].startswith(kind)
    assert prepared(content, "--type", f"a=b={kind}").training.summaries["a=b"].startswith(kind)


def test_an_absurd_value_leaves_the_rest_of_its_column_alone(prepared):
    richest = max(PLACES, key=lambda place: float(ROWS[place][3] or 0))
    clean = prepared(CLEAN).feature("income")
    spoiled = prepared(CLEAN.replace(ROWS[richest][3], "1e30")).feature("income")
    np.testing.assert_array_equal(np.delete(spoiled, richest), np.delete(clean, richest))
    assert spoiled[richest] == 6


def test_a_gap_is_filled_with_the_median_and_marked(prepared):
    result, gaps = prepared(CLEAN), np.array([row[3] == "" for row in ROWS])
    np.testing.assert_array_equal(result.feature("income is blank"), gaps)
    np.testing.assert_allclose(
        result.feature("income")[gaps], np.median(result.feature("income")[~gaps]), atol=1e-6
    )


def test_text_and_dates_become_what_their_features_are_named(prepared):
    result, days = prepared(CLEAN), [datetime.date.fromisoformat(row[7]) for row in ROWS]
    assert result.feature("region = east, upper").tolist() == [row[5] == "East, upper" for row in ROWS]
    assert result.feature("joined: weekend").tolist() == [day.weekday() >= 5 for day in days]


def test_recency_is_used_only_where_it_sets_the_marked_rows_apart(prepared):
    days = np.datetime64("2024-01-01") + np.array(PLACES) + 90 * BUYS
    result = prepared(with_column("seen", days))
    steps = np.diff(result.feature("seen")[np.argsort(days)])
    np.testing.assert_array_equal(np.sign(steps)[4:-4], np.sign(np.diff(np.sort(days)).astype(int))[4:-4])
    assert "joined" not in result.training.preparation.features


def test_a_few_groups_leave_text_its_values_but_for_those_of_one_group(prepared):
    rows = changed(lambda cell: f"site {int(cell) % 4}", "customer_id")
    rows = [[*row[:5], "Sark" if row[0] == "site 0" else row[5], *row[6:]] for row in rows]
    features = prepared(text(rows), "--group", "customer_id").training.preparation.features
    assert ("region = north" in features, "region = sark" in features) == (True, False)


def test_free_text_is_encoded_by_its_words(prepared):
    notes = [
        f"Call {place}: asked about the {'Price' if buys else 'refund'} today"
        for place, buys in enumerate(BUYS)
    ]
    np.testing.assert_array_equal(prepared(with_column("note", notes)).feature("note has price"), BUYS)


@pytest.mark.parametrize(
    "cell",
    [
        lambda place: ["paid", "sent"][place % 2] if MARKED[place] else "open",
        lambda place: f"2024-03-{place % 28 + 1:02d}" if MARKED[place] else "",
        lambda place: place * 1.5 + 3 if MARKED[place] else 0,
        lambda place: 20 + place if place % 10 == 0 else "",
        lambda place: place % 7 + 100 * MARKED[place],
    ],
    ids=["status", "date", "amount", "half of the marks", "shifted"],
)
def test_a_column_that_gives_the_label_away_is_set_aside_until_it_is_kept(prepared, cell):
    content = with_column("order", map(cell, PLACES))
    result = prepared(content)
    (warning,) = result.notes.warnings
    assert "'order' gives the label away" in warning
    assert "--keep 'order'" in warning
    np.testing.assert_array_equal(result.training.features, prepared(CLEAN).training.features)
    assert "order" in prepared(content, "--keep", "order").training.preparation.sources


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.8])
@pytest.mark.parametrize("thinning", [1, 30])
def test_a_strong_honest_column_is_no_leak_at_any_rate_of_marking_or_sampling(rate, thinning):
    for seed in range(10):
        random = np.random.default_rng(seed)
        truth = random.random(3000) < 0.3
        marked = truth & (random.random(3000) < rate)
        features = np.c_[truth, random.normal(4 * truth), truth & (random.random(3000) < 0.03)]
        drawn = marked | (random.random(3000) < 1 / thinning)
        assert not leaks(features[drawn], Marks.of(marked[drawn], None, marked.sum(), 3000)).any()


def test_a_code_in_the_middle_of_a_range_is_a_leak_too():
    random = np.random.default_rng(0)
    marked, codes = np.arange(1000) < 100, random.choice([1.0, 2, 4, 5], 1000)
    stages = np.where(np.arange(1000) < 60, 3, codes)
    assert leaks(np.c_[stages, codes], Marks(marked, None, 1000)).tolist() == [0.6, 0]


def test_unusual_labels_are_listed_and_positive_settles_them(prepared):
    content = text(changed(lambda cell: "Won" if cell else "open", "bought"))
    with pytest.raises(InputError, match=r"'open' \(128\), 'Won' \(32\)\. Name the mark with --positive"):
        prepared(content)
    with pytest.raises(InputError, match=r"No row has the label 'lost'.*'Won' \(32\)"):
        prepared(content, "--positive", "lost")
    assert prepared(content, "--positive", " WON").training.marked.tolist() == MARKED


def test_one_odd_label_among_usual_ones_is_not_guessed(prepared):
    with pytest.raises(InputError, match=r"'maybe' \(1\)"):
        prepared(text([[*ROWS[0][:-1], "maybe"], *ROWS[1:]]))


@pytest.mark.parametrize(("mark", "message"), [("", "0 marked rows"), ("1", "0 unmarked")])
def test_a_table_needs_both_kinds_of_row(prepared, mark, message):
    with pytest.raises(InputError, match=message):
        prepared(text(changed(lambda cell: mark, "bought")))


def test_a_table_with_nothing_to_learn_from_is_refused(prepared):
    with pytest.raises(InputError, match=r"No column is left.*'name' \(set aside"):
        prepared(text([[row[1], row[-1]] for row in ROWS], ["name", "bought"]))
