"""What `rank` says of the count, and the flags for reviews, groups and reasons."""

import re
from contextlib import nullcontext

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pu_models.tables.messages import InputError
from pu_models.tables.passes import sampling
from tests.tables.test_outputs import Page

COUNT = 500
RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.random(COUNT) < 0.3
TABLE = pd.DataFrame(
    {
        "spend": RANDOM.normal(1.5 * TRUTH).round(2),
        "plan": np.where(RANDOM.random(COUNT) < 0.2 + 0.3 * TRUTH, "Gold", "Basic"),
        "note": [
            f"Asked about {'upgrades' if keen else 'hours'} today, call 555-{place}"
            for place, keen in enumerate(RANDOM.random(COUNT) < 0.1 + 0.5 * TRUTH)
        ],
        "mark": (TRUTH & (RANDOM.random(COUNT) < 0.45)).astype(int),
    }
).astype({"spend": object})
TABLE.loc[7, "spend"] = "ask, call 555-7"


@pytest.fixture
def rank(command, saved):
    return lambda table, *flags: command("rank", saved(table.to_csv(index=False)), "--label", "mark", *flags)


def count_in(run):
    return tuple(map(int, re.search(r"about (\d+) \(interval (\d+) to (\d+)\)", run.err).groups()))


def test_marks_alone_give_no_count_and_a_review_of_the_top_does(rank, tmp_path, monkeypatch):
    first, wanted = rank(TABLE, "--reasons", 2, "--report", tmp_path / "r.html"), 100
    assert list(first.rows[0])[-2:] == ["reason_1", "reason_2"]
    for row in first.rows[:20]:
        cells = TABLE.iloc[int(row["row"]) - 1]
        assert row["reason_1"] in (f"spend = {cells.spend} (high)", "plan = Gold", "note has upgrades")
    assert (first.rows[-1]["reason_1"], "555-" in first.out) == ("", False)
    page = " ".join(Page(tmp_path / "r.html").texts)
    for said in (first.err, page, " ".join(first.rows[0])):
        assert not re.search("at most|about \\d|hit rate|error rate|AUC|probabilit|predicted", said)
    assert ("--review-sheet" in first.err, "--review-sheet" in page) == (True, True)
    assert f"spend = {TABLE.spend[int(first.rows[0]['row']) - 1]} (high)" in page
    assert ("555-" in first.err, "555-" in page) == (True, False)

    checked = TABLE.index.isin([int(row["row"]) - 1 for row in first.rows[:wanted]])
    left = (TABLE.mark == 0) & ~checked
    monkeypatch.setattr(sampling, "MOST_ROWS", 200)  # so that the reviewed rows are not the only sample
    table = TABLE.assign(checked=np.where(checked, np.where(TRUTH, "yes", "no"), ""))
    second = rank(table, "--reviewed", "checked", "--report", tmp_path / "r.html")
    assert sorted(int(row["row"]) - 1 for row in second.rows) == list(TABLE.index[left])
    about, low, high = count_in(second)
    assert low <= min(about, np.sum(TRUTH & left)) <= max(about, np.sum(TRUTH & left)) <= high
    assert f"{np.sum(TRUTH & checked)} were confirmed" in " ".join(Page(tmp_path / "r.html").texts)


OBVIOUS = TABLE.assign(
    mark=(TRUTH & (pd.to_numeric(TABLE.spend, errors="coerce") > 1.8)).astype(int),
    client=[f"{place:05}" for place in range(COUNT)],
)


def test_sheets_count_what_obvious_marks_hide_and_rounds_add_up(rank, tmp_path):
    table, flags, widths = OBVIOUS.copy(), ["--id", "client"], []
    first, second = tmp_path / "first.xlsx", tmp_path / "second.csv"
    assert f"--reviewed {first}" in rank(table, *flags, "--review-sheet", first, "--review-size", 120).err
    book = openpyxl.load_workbook(first)
    header, *rows = book.active.rows
    assert [cell.value for cell in header] == [
        "client",
        "spend",
        "plan",
        "note",
        "row",
        "marked_then",
        "chance",
        "verdict",
    ]
    checked = [int(row[0].value) for row in rows[:110]]  # The last ten stay blank.
    for row, place in zip(rows, checked, strict=False):
        row[-1].value = "Yes" if TRUTH[place] else "no"
    book.save(first)
    assert "sheet with verdicts" in rank(table, "--review-sheet", first, "--overwrite").err

    for more in (
        ["--reviewed", first, "--review-sheet", second],
        ["--reviewed", first, "--reviewed", second],
    ):
        table.loc[checked, "mark"] = TRUTH[checked].astype(int)  # as a customer database would
        run = rank(table[::-1], *flags, *more, "--review-size", 120)
        left = table.index[(table.mark == 0) & ~table.index.isin(checked)]
        assert sorted(int(row["client"]) for row in run.rows) == list(left)
        about, low, high = count_in(run)
        assert abs(about - TRUTH[left].sum()) < high - low < about  # How often it holds is tested elsewhere.
        assert sum(float(row["probability"]) for row in run.rows) == pytest.approx(about, rel=0.3)
        assert "no random selection" in run.err
        widths.append(high - low)
        sheet = pd.read_csv(second, sep=None, engine="python")  # It drops the ids' zeros, as Excel does.
        sheet.assign(verdict=TRUTH[sheet.client]).to_csv(second, sep=";", decimal=",", index=False)
        checked += list(sheet.client)
    assert widths[1] < 0.75 * widths[0]


def test_rows_that_were_marked_after_the_draw_are_not_counted_as_hidden(rank, tmp_path):
    table, path = OBVIOUS.drop(columns=["plan", "note"]), tmp_path / "sheet.csv"
    rank(table, "--id", "client", "--review-sheet", path, "--review-size", 150)
    sheet = pd.read_csv(path)
    sheet.assign(verdict=TRUTH[sheet.client]).to_csv(path, index=False)
    hidden = table.index[TRUTH & (table.mark == 0) & ~table.index.isin(sheet.client)]
    table.loc[hidden[10:], "mark"] = 1
    about, low, high = count_in(rank(table, "--id", "client", "--reviewed", path))
    assert low <= 10 <= high
    assert about < 25


@pytest.mark.parametrize(
    ("ranks", "is_read"), [(range(10, 0, -1), True), ([1, 2, 3, 4, 6], True), ([1, 4, 5, 9], False)]
)
def test_a_list_may_reject_no_row_only_if_its_top_was_all_confirmed(prepared, saved, ranks, is_read):
    rows = TABLE.index[TABLE.mark == 0][: len(ranks)] + 1
    listed = pd.DataFrame({"row": rows, "rank": ranks, "verdict": "yes"}).to_csv(index=False)
    table = TABLE.rename(columns={"mark": "bought"}).to_csv(index=False)
    with nullcontext() if is_read else pytest.raises(InputError, match="rejects none"):
        assert prepared(table, "--reviewed", str(saved(listed, "l.csv"))).training.labels.confirmed == len(
            ranks
        )


SHEET = pd.DataFrame({"row": [9, 3, 400, 77], "chance": 0.1, "verdict": ["yes", "no", "", "no"]})
IDS = {
    "padded": (lambda k: f"{k:05}", int),
    "long": (lambda k: str(4 * 10**17 + k), lambda _: "4E+17"),
    "like a date": (lambda k: f"{k % 12 + 1}-{k // 12}", lambda text: f"{text.split('-')[1]}-Mar"),
    "like a formula": (lambda k: f"-A{k}", "'{}".format),
    "repeated": (lambda k: f"c{k // 5}", str),
}


@pytest.mark.parametrize("kind", IDS)
def test_a_verdict_finds_its_row_whatever_a_spreadsheet_made_of_the_id(prepared, saved, kind):
    write, spoil = IDS[kind]
    table = TABLE.assign(mark=TABLE.mark * (TABLE.index > 99), id=list(map(write, range(COUNT))))
    table, rows = table.rename(columns={"mark": "bought"}), SHEET.row - 1
    sheet = SHEET.assign(id=[spoil(write(k)) for k in rows], spend=list(TABLE.spend[rows]))
    flags = ["--id", "id", "--reviewed", str(saved(sheet.to_csv(index=False), "sheet.csv"))]
    review = prepared(table.to_csv(index=False), *flags).training.labels.review
    assert (review.rows.tolist(), review.verdicts.tolist()) == ([2, 8, 76], [0, 1, 0])
    if kind not in ("padded", "like a formula"):  # Its number is no guide once the rows have moved.
        with pytest.raises(InputError, match="no one row"):
            prepared(table[1:].to_csv(index=False), *flags)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"verdict": ""}, "has no verdict"),
        ({"chance": [0.1, "", 0.1, 0.1]}, "has no chance"),
        ({"verdict": ["x", "", "x", ""]}, "rejects none"),
        ({"verdict": "yes"}, "rejects none"),
        ({"row": [9, 9, 1, 2]}, "both confirmed and rejected"),
        ({"row": [9, 3, 1, 501]}, "no one row"),
    ],
)
def test_a_sheet_that_cannot_be_right_is_refused(rank, saved, change, message):
    run = rank(TABLE, "--reviewed", saved(SHEET.assign(**change).to_csv(index=False), "sheet.csv"))
    assert (run.status, message in run.err) == (2, True)


def test_rows_may_leave_the_table_but_not_for_their_verdicts(prepared, saved):
    table = OBVIOUS.rename(columns={"mark": "bought"})
    drawn = table[table.bought == 0][:100]
    sheet = drawn[["client"]].assign(chance=0.25, verdict=TRUTH[drawn.index])
    flags = ["--id", "client", "--reviewed", str(saved(sheet.to_csv(index=False), "sheet.csv"))]
    assert prepared(table.drop(drawn.index[:10]).to_csv(index=False), *flags).training.labels.reviewed == 90
    with pytest.raises(InputError, match="still has the checked rows"):
        prepared(table.drop(drawn.index[sheet.verdict][:10]).to_csv(index=False), *flags)


def test_a_ranked_list_takes_verdicts_and_its_confirmed_rows_may_be_marked_since(prepared, saved):
    marked, other = TABLE.index[TABLE.mark == 1][0], TABLE.index[TABLE.mark == 0][0]
    path = saved(f"row,rank,score,Verdict\n{marked + 1},1,2,y\n{other + 1},2,1,n\n", "ranked.csv")
    table = TABLE.rename(columns={"mark": "bought"}).to_csv(index=False)
    training = prepared(table, "--reviewed", str(path)).training
    assert training.verdicts[[marked, other]].tolist() == [1, 0]
    assert (training.marked.sum(), np.isnan(training.chances).all()) == (TABLE.mark.sum() - 1, True)


@pytest.mark.parametrize(
    "words", [("yes", "no", ""), ("buyer", "dud", ""), (1, 0, 0), ("2024-05-01",) * 2 + ("",)]
)
def test_a_review_that_was_left_in_the_table_is_not_learnt_from(prepared, words):
    spend = pd.to_numeric(TABLE.spend, errors="coerce")
    checked, honest = (TABLE.mark == 0) & (spend > 1.2), (TABLE.mark == 0) & (spend < 0)
    table = TABLE.assign(seen=np.where(checked, np.where(TRUTH, *words[:2]), words[2]), left=honest)
    summaries = prepared(table.rename(columns={"mark": "bought"}).to_csv(index=False)).training.summaries
    assert summaries["seen"].startswith("set aside: looks like a review")
    assert summaries["left"] == "yes or no"


@pytest.mark.parametrize(
    ("verdicts", "message"),
    [
        (np.where(TABLE.mark, "", "maybe"), "holds 'maybe'"),
        ("no", "but rejected in 'checked'"),
        (np.where(TABLE.mark, "yes", ""), "as they were before the review"),
        ("", "No unmarked row has a verdict"),
        (np.where(TRUTH, "yes", "no"), "none is left to rank"),
    ],
)
def test_a_review_that_cannot_be_right_is_refused(rank, verdicts, message):
    run = rank(TABLE.assign(checked=verdicts), "--reviewed", "checked")
    assert (run.status, message in run.err) == (2, True)


@pytest.mark.parametrize("flag", ["--id", "--group"])
def test_a_repeated_id_or_a_group_ties_rows_together(prepared, flag):
    table = TABLE.rename(columns={"mark": "bought"}).assign(
        client=[f"c{k // 5}" if k > 4 else "" for k in range(COUNT)]
    )
    training = prepared(table.to_csv(index=False), flag, "client").training
    assert np.bincount(training.groups).tolist() == [1] * 5 + [5] * 99
    assert "client" not in training.preparation.sources


def test_select_sets_a_leak_aside_until_it_is_kept(command, saved):
    path = saved(
        TABLE.assign(fee=np.where(TABLE.mark & (TABLE.index % 2), 90 + TABLE.index, 0)).to_csv(index=False)
    )
    run = command("select", path, "--target", "mark")
    assert "'fee' gives the label away" in run.err
    assert [row["feature"] for row in run.rows if row["feature"] in ("spend", "fee")] == ["spend"]
    assert command("select", path, "--target", "mark", "--keep", "fee").rows[0]["feature"] == "fee"
