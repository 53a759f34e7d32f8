import csv
import io
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pu_models.cli import console
from pu_models.estimators import PUClassifier, save
from tests.tables.forms import CLEAN
from tests.tables.samples import BUYS, HEADER, ROWS, changed, customers, parsed, text

DATA = Path(__file__).parent / "data"
UNMARKED = {row[0]: buys for row, buys in zip(ROWS, BUYS, strict=True) if not row[-1]}


def numbers(rows, name):
    return np.array([float(row[name]) for row in rows])


@pytest.fixture
def ranked(fitted):
    return parsed((fitted / "ranked.csv").read_text(encoding="utf-8"))


def test_rank_lists_each_unmarked_row_once_with_the_buyers_first(ranked):
    assert list(ranked[0]) == ["customer_id", "rank", "lift", "score"]
    assert sorted(row["customer_id"] for row in ranked) == sorted(UNMARKED)
    assert numbers(ranked, "rank").tolist() == list(range(1, len(UNMARKED) + 1))
    assert (np.diff([numbers(ranked, "score"), numbers(ranked, "lift")]) <= 0).all()
    assert numbers(ranked, "lift").mean() == pytest.approx(1, abs=1e-3)
    assert roc_auc_score([UNMARKED[row["customer_id"]] for row in ranked], numbers(ranked, "score")) > 0.95


def test_the_summary_estimates_the_hidden_positives_and_rows_count_from_one(command, saved):
    run = command("rank", saved("A title\n\n" + CLEAN), "--label", "BOUGHT", "--prior", "auto")
    predicted = numbers(run.rows, "predicted") == 1
    np.testing.assert_array_equal(numbers(run.rows, "score") > 0, predicted)
    np.testing.assert_array_equal(numbers(run.rows, "probability") > 0.5, predicted)
    assert sorted(numbers(run.rows, "row")) == [place for place, row in enumerate(ROWS, 1) if not row[-1]]
    assert (
        sum(UNMARKED.values())
        <= int(re.search(r"at most (\d+) of the 128.*if the marked rows are a random", run.err)[1])
        <= 48
    )
    assert re.search(r"AUC about (0\.9\d|1\.00)", run.err)
    assert "Certificate:      passed" in run.err
    assert all(name in run.err for name in HEADER)


def test_columns_of_pure_noise_earn_no_claim_of_quality(command, saved):
    run = command(
        "rank",
        saved(text([[row[4], row[-1]] for row in ROWS], ["balance", "bought"])),
        "--label",
        "bought",
        "--prior",
        "auto",
    )
    assert "at most 128 of the 128" in run.err
    assert numbers(run.rows, "predicted").mean() < 0.3
    assert "AUC" not in run.err


def test_a_given_prior_is_the_mean_probability(command, saved):
    run = command("rank", saved(CLEAN), "--label", "bought", "--prior", "25%", "--drop", "region,joined")
    assert "about 32 (from --prior)" in run.err
    assert "set aside by --drop: region, joined" in run.err
    assert numbers(run.rows, "probability").mean() == pytest.approx(0.25, abs=0.03)


def test_predict_repeats_the_scores_of_rank_in_the_order_of_the_file(command, fitted, ranked):
    rows = command("predict", fitted / "model.pum", fitted / "clean.csv", "--id", "customer_id").rows
    assert list(rows[0]) == ["customer_id", "lift", "score"]
    assert [row["customer_id"] for row in rows] == [row[0] for row in ROWS]
    scores = {row["customer_id"]: row["score"] for row in rows}
    assert all(scores[row["customer_id"]] == row["score"] for row in ranked)


def test_show_carries_columns_and_top_keeps_the_best(command, saved, fitted):
    words = ["predict", fitted / "model.pum", saved(text(header=["customer_id", "Score", *HEADER[2:]]))]
    best = sorted(command(*words).rows, key=lambda row: -float(row["score"]))[:7]
    own = {row[0]: {"Score (2)": row[1], "region": row[5]} for row in ROWS}
    shown = command(*words, "--show", "score", "region", "--top", 7).rows
    assert shown == [row | own[row["customer_id"]] for row in best]


def test_predict_finds_the_buyers_among_new_rows_without_a_label_column(command, saved, fitted):
    rows, buys = customers(100, seed=1)
    run = command("predict", fitted / "model.pum", saved(text([row[2:-1] for row in rows], HEADER[2:-1])))
    assert np.mean((numbers(run.rows, "score") > 0) == buys) > 0.85


def test_one_row_scores_as_it_does_among_others_even_with_a_gap(command, saved, fitted):
    together = command("predict", fitted / "model.pum", fitted / "clean.csv").rows
    (alone,) = command("predict", fitted / "model.pum", saved(text(ROWS[7:8]))).rows
    assert alone["score"] == together[7]["score"]


def test_predict_takes_an_unseen_category_and_a_bad_cell_and_names_them(command, saved, fitted):
    rows = [ROWS[0], [*ROWS[1][:3], "about 5", ROWS[1][4], "Atlantis", *ROWS[1][6:]]]
    run = command("predict", fitted / "model.pum", saved(text(rows)))
    assert np.isfinite(numbers(run.rows, "score")).tolist() == [True, True]
    assert "'Atlantis' in data row 2" in run.err
    assert "'about 5' in data row 2" in run.err


def test_predict_takes_the_fitted_unit_or_none_and_never_another(command, saved, fitted, tmp_path):
    def aged(unit, rows=ROWS):
        return saved(text(changed(lambda cell: cell + unit, "age", rows=rows)))

    model = tmp_path / "years.pum"
    assert (
        "number in years"
        in command("rank", aged(" years"), "--label", "bought", "--id", "customer_id", "--save", model).err
    )
    expected = command("predict", fitted / "model.pum", aged("")).rows
    assert (
        command("predict", model, aged("YEAR")).rows == command("predict", model, aged("")).rows == expected
    )
    assert command("predict", model, aged(" months")).status == 2
    assert " months' in data row 1" in command("predict", model, aged(" months", ROWS[:1])).err


def test_predict_takes_a_column_in_which_most_cells_say_pending(command, saved, fitted):
    def scores(word):
        rows = [*ROWS[:5], *changed(lambda cell: word, "income", rows=ROWS[5:])]
        return command("predict", fitted / "model.pum", saved(text(rows)), "--accept", "income").rows

    assert scores("pending") == scores("")


def test_predict_does_not_choose_between_two_columns_of_one_name(command, saved, fitted):
    run = command("predict", fitted / "model.pum", saved(text([[1, *row] for row in ROWS], ["age", *HEADER])))
    assert run.status == 2
    assert "more than one column 'age'" in run.err


def test_a_model_of_format_1_still_predicts_what_it_did(command):
    expected = parsed((DATA / "format_1_scores.csv").read_text(encoding="utf-8"))
    rows = command("predict", DATA / "format_1.pum", DATA / "format_1_rows.csv").rows
    for name in ("probability", "score", "predicted"):
        np.testing.assert_allclose(numbers(rows, name), numbers(expected, name), atol=1e-7)


def test_predict_refuses_a_model_that_was_fitted_on_an_array(command, fitted, tmp_path):
    save(PUClassifier(prior=0.3, lam=1, kernel="linear").fit([[0], [1]], [0, 1]), tmp_path / "bare.pum")
    assert "rank --save" in command("predict", tmp_path / "bare.pum", fitted / "clean.csv").err


@pytest.fixture
def planted(saved):
    random = np.random.default_rng(0)
    values = random.normal(size=(80, 120))
    amount = 3 * values[:, 5] - 2 * values[:, 70] + 0.1 * random.normal(size=80)
    grade = np.array(["low", "mid", "top"])[np.digitize(values[:, 9], [-0.5, 0.5])]
    columns = [*values.T.round(5), amount.round(4), grade, np.where(values[:, 33] > 0, "x", "")]
    return saved(
        text(zip(*columns, strict=True), [*(f"g{place}" for place in range(120)), "amount", "grade", "ill"])
    )


def test_select_finds_planted_columns_with_their_signs(command, planted):
    rows = command("select", planted, "--target", "amount", "--n-features", 2).rows
    assert list(rows[0]) == ["feature", "weight"]
    assert [(row["feature"], float(row["weight"]) > 0) for row in rows] == [("g5", True), ("g70", False)]


@pytest.mark.parametrize(
    ("flags", "feature"), [(["grade"], "g9"), (["grade", "--positive", "top"], "g9"), (["ill"], "g33")]
)
def test_select_takes_classes_and_marks(command, planted, flags, feature):
    assert command("select", planted, "--target", *flags).rows[0]["feature"] == feature


def test_type_makes_classes_of_a_numbered_target(command, saved):
    values = np.random.default_rng(0).normal(size=(200, 5))
    kinds = np.where(values[:, 3] < 0, 2, [1, 3] * 100)  # whose mean is 2 on both sides
    path = saved(text(np.c_[values.round(4), kinds], [*"abcde", "kind"]))
    assert "--type 'kind=category'" in command("select", path, "--target", "kind").err
    run = command("select", path, "--target", "kind", "--type", "kind=category", "--n-features", 1)
    assert "target 'kind': classes" in run.err
    assert run.rows[0]["feature"] == "d"


def test_select_says_how_many_rows_had_no_target(command, saved):
    assert "Left out 4 rows with no 'income'" in command("select", saved(CLEAN), "--target", "income").err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rank nowhere.csv --label bought", "no file nowhere.csv"),
        ("rank clean.csv --label region", "--positive"),
        ("rank clean.csv --label bought --id nr", "no column 'nr' for --id"),
        ("rank clean.csv --label bought --id bought", "both --label and --id"),
        ("rank clean.csv --label bought --drop aeg", "no column 'aeg' for --drop"),
        ("rank clean.csv --label bought --type region=number", "its cells are not"),
        ("rank clean.csv --label bought --type bought=number", "does not apply to the label"),
        ("select clean.csv --target joined --type joined=date", "takes numbers or classes"),
        ("rank clean.csv --label bought --solver hihgs", "highs"),
        ("rank clean.csv --label bought --sheet 1", "no sheets"),
        ("rank clean.csv --label bought --header-row 999", "Row 999"),
        ("rank clean.csv --label bought --scheduler unused", "is for Parquet"),
        ("rank clean.csv --label bought -o ./clean.csv", "would overwrite an input"),
        ("rank clean.csv --label bought --report link.csv", "would overwrite an input"),
        ("rank clean.csv --label bought -o a.csv --save a.csv", "would overwrite the file for -o"),
        ("rank clean.csv --label bought --save nowhere/model.pum", "does not exist"),
        ("rank clean.csv --label bought -o out.json", "names no format"),
        ("rank . --label bought -o out.parquet", "inside the input folder"),
        ("rank . --label bought", "no Parquet files"),
        ("predict model.pum clean.csv -o model.pum", "would overwrite an input"),
        ("predict clean.csv model.pum", "MODEL comes first"),
        ("predict model.pum narrow.csv", "lacks 'age', 'income'"),
        ("predict model.pum swapped.csv", "needs numbers in 'age'"),
        ("predict model.pum clean.csv --drop age", "model needs 'age'"),
        ("select clean.csv --target name", "neither numbers nor a few classes"),
        ("select clean.csv --target age --n-features 500", "Ask for fewer"),
    ],
)
def test_bad_input_exits_2_with_one_message_before_any_fit(
    command, saved, fitted, tmp_path, monkeypatch, words, message
):
    saved(CLEAN, "clean.csv")
    saved(text([row[4:] for row in ROWS], HEADER[4:]), "narrow.csv")
    saved(CLEAN.replace("name,age", "age,name"), "swapped.csv")
    saved((fitted / "model.pum").read_bytes(), "model.pum")
    (tmp_path / "link.csv").symlink_to("clean.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr("pu_models.estimators.PUClassifier.fit")
    run = command(*words.split())
    assert (run.status, run.out, len(run.err.splitlines())) == (2, "", 1)
    assert message in run.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "flag",
    [
        "--prior 1",
        "--prior nan",
        "--seed -1",
        "--sep ab",
        "--encoding base64",
        "--header-row 0",
        "--type age",
    ],
)
def test_a_bad_flag_is_named(command, flag):
    run = command("rank", "table.csv", "--label", "bought", *flag.split())
    assert run.status == 2
    assert f"argument {flag.split()[0]}" in run.err


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(command, fitted, monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(console, "_QUIET_SECONDS", 0)
    assert command("predict", fitted / "model.pum", fitted / "clean.csv").status == 0
    assert ("\rScoring" in screen.getvalue()) == terminal


def test_progress_is_drawn_during_one_long_step(monkeypatch):
    drawn, screen = threading.Event(), io.StringIO()
    screen.isatty = lambda: True
    screen.write = lambda text: drawn.set() if "Fitting   0%" in text else None
    monkeypatch.setattr(sys, "stderr", screen)
    with console.Console() as shown:
        shown.progress("fitting", 0, 1)
        assert drawn.wait(60)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no /dev/stdin")
def test_a_file_on_standard_input_is_not_overwritten(saved, fitted):
    path = saved(CLEAN, "table.csv")
    program = "import sys; from pu_models.cli.main import main; sys.exit(main())"
    with path.open() as file:
        words = [sys.executable, "-c", program, "predict", fitted / "model.pum", "-", "-o", path]
        assert subprocess.run(words, stdin=file, capture_output=True).returncode == 2
    assert path.read_text(encoding="utf-8") == CLEAN


def test_a_pipe_goes_in_and_utf8_comes_out_whatever_the_locale(fitted):
    program = "import sys; from pu_models.cli.main import main; sys.exit(main())"
    words = [sys.executable, "-c", f"import sys; sys.stdout.reconfigure(encoding='ascii'); {program}"]
    words += ["predict", fitted / "model.pum", "-", "--id", "name"]
    done = subprocess.run(words, input=CLEAN.encode(), capture_output=True, check=True)
    assert [row[0] for row in csv.reader(done.stdout.decode().splitlines())][1:] == [row[1] for row in ROWS]
