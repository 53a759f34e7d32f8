"""`predict` reads a new file as the fitted one was read, and stops where that would give wrong scores."""

import numpy as np
import pandas as pd
import pytest

from pu_models.cli.main import main
from tests.tables.samples import parsed

COUNT = 300


def month(seed, first="2024-01-01"):
    """Buyers earn less, joined later, come at night, and have no cover."""
    random = np.random.default_rng(seed)
    buys = random.random(COUNT) < 0.35
    days = pd.Timestamp(first) + pd.to_timedelta(random.integers(200, size=COUNT) + 120 * buys, "D")
    hours = pd.to_timedelta(random.normal(15 - 6 * buys, 3).round(), "h")
    income = random.normal(55_000 - 20_000 * buys, 9000).round()
    return pd.DataFrame(
        {
            "client": [f"c{seed}-{place}" for place in range(COUNT)],
            "income": [
                f"{each:,.0f}".replace(",", ".") if place % 20 else "" for place, each in enumerate(income)
            ],
            "rate": [f"{each:.2f}".replace(".", ",") for each in random.normal(5, 1, COUNT)],
            "joined": days.strftime("%m.%d.%Y"),
            "seen": (days[::-1] + hours).strftime("%Y-%m-%d %H:%M:%S UTC"),
            "cover": np.where(
                buys & (random.random(COUNT) < 0.7), "None", random.choice(["Full", "None", ""], COUNT)
            ),
            "mark": (buys & (random.random(COUNT) < 0.6)).astype(int),
        }
    )


FITTED, NEXT = month(0), month(1, "2024-02-01")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    FITTED.to_csv(folder / "t.csv", sep=";", index=False)
    words = ["rank", folder / "t.csv", "--label", "mark", "--id", "client", "--prior", 0.18]
    assert main(list(map(str, [*words, "--save", folder / "m.pum", "-o", folder / "ranked.csv"]))) == 0
    return folder / "m.pum"


@pytest.fixture
def predict(command, saved, model):
    return lambda table, *flags: command("predict", model, saved(table.to_csv(index=False)), *flags)


def scores(run):
    return [row["score"] for row in run.rows]


def test_an_ordinary_month_and_single_rows_are_scored_with_no_fuss(predict):
    whole = predict(NEXT)
    assert "warning" not in whole.err
    for place in range(8):
        alone = predict(NEXT[place : place + 1])
        assert (alone.rows, "warning" in alone.err) == ([whole.rows[place]], False)


def test_the_fitted_id_is_remembered_and_may_be_absent(predict):
    assert [row["client"] for row in predict(NEXT).rows] == list(NEXT.client)
    assert predict(NEXT.drop(columns="client")).rows[0]["row"] == "1"


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("joined", "11.01.2024", "2024-11-01"),
        ("joined", "03/02/24", "2024-03-02"),
        ("income", "31.000", "31000"),
        ("seen", "2024-03-06 11:00:00 JST", "2024-03-06 02:00:00 UTC"),
        ("seen", "2024-07-06 11:00:00 Europe/Berlin", "2024-07-06 09:00:00Z"),
        ("joined", "2031-05-05", "2026-01-05"),  # two Mondays past the fitted range
    ],
)
def test_a_cell_is_read_as_its_column_was_fitted(predict, name, written, meant):
    assert scores(predict(NEXT[:3].assign(**{name: written}))) == scores(
        predict(NEXT[:3].assign(**{name: meant}))
    )


def test_none_is_a_value_beside_blank(predict):
    assert float(scores(predict(NEXT[:1].assign(cover="None")))[0]) > float(
        scores(predict(NEXT[:1].assign(cover="")))[0]
    )


@pytest.mark.parametrize(
    ("name", "cells", "flag", "meant"),
    [
        ("joined", ["25.03.2024", "02.04.2024"], "--date-order dmy", ["2024-03-25", "2024-04-02"]),
        ("income", ["31000.5", "41.250"], "--decimal .", ["31000,5", "41,25"]),
        ("seen", ["2024-03-06 11:00 IST"] * 2, "--zone +05:30", ["2024-03-06 05:30 UTC"] * 2),
    ],
)
def test_a_file_that_contradicts_the_fit_is_refused_until_a_flag_settles_it(
    predict, name, cells, flag, meant
):
    table = NEXT[1:3].assign(rate=5)
    refused = predict(table.assign(**{name: cells}))
    assert (refused.status, refused.out) == (2, "")
    assert f"'{name}'" in refused.err
    assert flag in refused.err
    assert scores(predict(table.assign(**{name: cells}), *flag.split())) == scores(
        predict(table.assign(**{name: meant}))
    )


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("income", ""),
        ("income", 0),
        ("income", NEXT.income.str[:2]),
        ("income", NEXT.income.str.replace(".", "00")),
        ("cover", NEXT.cover.map({"Full": "F", "None": "N0", "": "U"})),
        ("joined", ""),
    ],
    ids=["blank", "zero", "thousands", "cents", "recoded", "no dates"],
)
def test_a_gross_change_stops_until_it_is_accepted(predict, name, cells):
    refused = predict(NEXT.assign(**{name: cells}))
    assert (refused.status, refused.out) == (2, "")
    assert f"--accept '{name}'" in refused.err
    accepted = predict(NEXT.assign(**{name: cells}), "--accept", name.upper())
    assert len(accepted.rows) == COUNT
    assert f"warning: In '{name}'" in accepted.err


@pytest.mark.parametrize(("rows", "changed"), [(1, 1), (4, 4), (COUNT, 30)])
def test_cells_in_another_unit_stop_a_file_of_any_length(predict, rows, changed):
    table = NEXT[1 : rows + 1].copy()
    table.loc[:changed, "income"] = "31"
    assert "--accept 'income'" in predict(table).err


def test_a_deciding_value_that_was_renamed_stops(command, saved, tmp_path):
    table = pd.DataFrame({"plan": list("ABCDEFGHIJ") * 30, "mark": np.arange(COUNT) % 20 == 0})
    command("rank", saved(table.to_csv(index=False)), "--label", "mark", "--save", tmp_path / "m")
    run = command("predict", tmp_path / "m", saved(table.replace("A", "Plan A").to_csv(index=False)))
    assert "--accept 'plan'" in run.err


def test_a_segment_or_a_few_odd_cells_do_not_stop(predict):
    assert predict(NEXT[NEXT.cover == "None"]).status == predict(NEXT[NEXT.income > "6"]).status == 0
    assert predict(NEXT.assign(income=NEXT.income.where(NEXT.index % 100 != 1, "9.999.999.999"))).status == 0


def test_a_gross_change_that_moves_no_score_only_warns(predict):
    assert "hardly moves the scores" in predict(NEXT.assign(rate="")).err


def test_two_digit_years_keep_the_fitted_century(command, saved, tmp_path):
    born = pd.Timestamp("1915-01-15") + pd.to_timedelta(np.arange(COUNT) * 100, "D")
    table = pd.DataFrame({"born": born, "mark": (np.arange(COUNT) < 90) & (np.arange(COUNT) % 2 == 0)})
    command(
        "rank", saved(table.to_csv(index=False)), "--label", "mark", "--prior", 0.18, "--save", tmp_path / "m"
    )
    run = command("predict", tmp_path / "m", saved("born,x\n15/03/25,1\n1925-03-15,1\n"))
    assert [row["predicted"] for row in parsed(run.out)] == ["1", "1"]
    assert len(set(scores(run))) == 1
