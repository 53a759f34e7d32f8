import re
import uuid
from html.parser import HTMLParser

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pu_models.cli.report.measures import Gains
from pu_models.tables import limits
from pu_models.tables.messages import Notes
from pu_models.tables.writing import write_result

from .samples import HEADER, ROWS, changed, parsed, text

FORMULAS = ["=1+1", "+SUM(A1)", "-A1", "@cmd", "\t=1", " =1"]
HARMLESS = ["007", "-12", "a=b", "https://example.org", 'say "hi",\rthen\ngo']


def written(path, ids, verbatim=False):
    notes = Notes()
    write_result([pa.table({"=id": ids, "score": [-0.5] * len(ids)})], path, verbatim, notes)
    return notes.warnings


def read_csv(path):
    return parsed(path.read_bytes().decode())


def test_in_csv_a_formula_gets_an_apostrophe_and_a_warning(tmp_path):
    (warning,) = written(tmp_path / "out.csv", FORMULAS + HARMLESS)
    expected = ["'" + cell for cell in FORMULAS] + HARMLESS
    assert read_csv(tmp_path / "out.csv") == [{"'=id": cell, "score": "-0.5"} for cell in expected]
    assert "7 cells" in warning
    assert "--verbatim" in warning


def test_verbatim_writes_text_as_it_is(tmp_path):
    assert written(tmp_path / "out.csv", FORMULAS, verbatim=True) == []
    assert [row["=id"] for row in read_csv(tmp_path / "out.csv")] == FORMULAS


def test_in_xlsx_text_stays_text_and_numbers_stay_numbers(tmp_path):
    ids = FORMULAS + HARMLESS[:-1] + ["{=A1}"]
    written(tmp_path / "out.XLSX", ids)
    names, scores = openpyxl.load_workbook(tmp_path / "out.XLSX").active.columns
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in names] == [
        (each, "s", None) for each in ["=id", *ids]
    ]
    assert {cell.value for cell in scores[1:]} == {-0.5}


def test_in_xlsx_a_long_id_keeps_every_digit(tmp_path):
    written(tmp_path / "out.xlsx", [2**62 + 1])
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active["A2"].value == str(2**62 + 1)


def test_a_cell_too_long_for_a_sheet_is_owned_up_to(tmp_path):
    (warning,) = written(tmp_path / "out.xlsx", ["a", "b" * 40_000])
    assert "Cut 1 cell short, first in row 3" in warning


def test_parquet_holds_what_csv_does(command, fitted, tmp_path):
    words = ["predict", fitted / "model.pum", fitted / "clean.csv", "--id", "customer_id"]
    assert command(*words, "-o", tmp_path / "out.parquet").out == ""
    stored = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert [{name: str(value) for name, value in row.items()} for row in stored] == command(*words).rows


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_an_interrupted_write_leaves_the_old_file(tmp_path, name):
    def blocks():
        yield pa.table({"row": [1]})
        raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_result(blocks(), tmp_path / name, False, Notes())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_a_result_too_long_for_a_sheet_is_refused(command, fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SHEET_ROWS", 100)
    run = command("rank", fitted / "clean.csv", "--label", "bought", "-o", tmp_path / "out.xlsx")
    assert run.status == 2
    assert "128 rows" in run.err


def test_parquet_uuids_come_back_in_their_usual_spelling(command, fitted, tmp_path):
    ids = [uuid.UUID(int=place) for place in range(len(ROWS))]
    columns = [pa.array([each.bytes for each in ids], pa.uuid()), *list(zip(*ROWS, strict=True))[1:]]
    pq.write_table(pa.table(columns, names=HEADER), tmp_path / "in.parquet")
    rows = command("predict", fitted / "model.pum", tmp_path / "in.parquet", "--id", "customer_id").rows
    assert [row["customer_id"] for row in rows] == list(map(str, ids))


def test_ids_that_are_times_keep_their_nanoseconds(command, fitted, tmp_path):
    columns = [pa.array(range(len(ROWS)), pa.timestamp("ns")), *list(zip(*ROWS, strict=True))[1:]]
    pq.write_table(pa.table(columns, names=HEADER), tmp_path / "in.parquet")
    rows = command("predict", fitted / "model.pum", tmp_path / "in.parquet", "--id", "customer_id").rows
    assert [row["customer_id"] for row in rows[:2]] == [f"1970-01-01 00:00:00.00000000{n}" for n in (0, 1)]


def test_an_id_column_named_like_a_result_does_not_hide_it(command, saved, fitted):
    run = command(
        "predict", fitted / "model.pum", saved(text(header=["score", *HEADER[1:]])), "--id", "score"
    )
    assert run.out.startswith("id,lift,score\n")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        if data.strip():
            self.texts.append(data.strip())

    def after(self, heading):
        return self.texts[self.texts.index(heading) + 1 :]


def test_the_report_shows_the_top_rows_and_the_columns_that_were_planted(fitted):
    page, top = Page(fitted / "report.html"), read_csv(fitted / "ranked.csv")[:20]
    ids = [each for each in page.after("The top rows") if re.fullmatch(r"\d{5}", each)]
    assert ids == [row["customer_id"] for row in top]
    first = page.after("raises the score")[:4]
    assert dict(zip(first[::2], first[1::2], strict=True)) == {"age": "higher", "income": "higher"}
    best = next(row for row in ROWS if row[0] == ids[0])
    assert {best[2], best[3]} <= set(page.after(ids[0])[:7])
    assert {"polygon", "polyline"} <= page.tags


def test_the_report_fetches_nothing_and_a_cell_cannot_add_markup(command, saved, tmp_path):
    markup = '<img src=x onerror="alert(1)">'
    rows = changed(lambda cell: markup + cell, "customer_id", "region")
    path = saved(text(rows, [name.replace("age", "<script>age") for name in HEADER]), "<i>.csv")
    assert (
        command(
            "rank", path, "--label", "bought", "--id", "customer_id", "--report", tmp_path / "r.html"
        ).status
        == 0
    )
    page = Page(tmp_path / "r.html")
    assert not page.tags & {"img", "script", "i", "link"}
    assert not page.attributes & {"src", "href", "onerror"}
    assert "<script>age" in page.texts
    assert any(each.startswith(markup) for each in page.texts)


def test_expected_finds_are_the_running_sum_of_the_probabilities():
    probabilities = np.linspace(1, 0, 1000)
    gains = Gains.of((pa.table({"probability": each}) for each in np.split(probabilities, [1, 400])), 1000)
    np.testing.assert_allclose(gains.found, [probabilities[:rows].sum() for rows in gains.reviewed])
    assert gains.rows_for(0.75) == pytest.approx(500, abs=1)
