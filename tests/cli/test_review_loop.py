"""What `rank` says of the count, and the flags for reviews, groups and reasons."""

import re

import numpy as np
import pandas as pd
import pytest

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


def test_the_bound_asks_for_a_review_which_gives_the_count(rank, tmp_path, monkeypatch):
    first = rank(TABLE, "--reasons", 2, "--report", tmp_path / "r.html")
    bound, wanted = map(
        int, re.search(r"at most (\d+) .*upper bound; review the first (\d+)", first.err).groups()
    )
    assert bound >= np.sum(TRUTH & (TABLE.mark == 0))
    assert list(first.rows[0])[-2:] == ["reason_1", "reason_2"]
    for row in first.rows[:20]:
        cells = TABLE.iloc[int(row["row"]) - 1]
        assert row["reason_1"] in (f"spend = {cells.spend}", "plan = Gold", "note has upgrades")
    assert (first.rows[-1]["reason_1"], "555-" in first.out) == ("", False)
    page = " ".join(Page(tmp_path / "r.html").texts)
    assert f"Check the first {wanted} rows" in page
    assert first.rows[0]["reason_1"] in page
    assert ("555-" in first.err, "555-" in page) == (True, False)

    checked = TABLE.index.isin([int(row["row"]) - 1 for row in first.rows[:wanted]])
    left = (TABLE.mark == 0) & ~checked
    monkeypatch.setattr(sampling, "MOST_ROWS", 200)  # so that the reviewed rows are not the only sample
    table = TABLE.assign(checked=np.where(checked, np.where(TRUTH, "yes", "no"), ""))
    second = rank(table, "--reviewed", "checked", "--report", tmp_path / "r.html")
    assert sorted(int(row["row"]) - 1 for row in second.rows) == list(TABLE.index[left])
    about, low, high = map(int, re.search(r"about (\d+) \(interval (\d+) to (\d+)", second.err).groups())
    assert low <= min(about, np.sum(TRUTH & left)) <= max(about, np.sum(TRUTH & left)) <= high
    assert f"{np.sum(TRUTH & checked)} were confirmed" in " ".join(Page(tmp_path / "r.html").texts)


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
