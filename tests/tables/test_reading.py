import csv
import datetime
import gzip
import io
import re
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from pu_models.tables import limits
from pu_models.tables.messages import InputError, Notes
from pu_models.tables.reading.opening import open_table
from pu_models.tables.table import Request

from .forms import CLEAN, FORMS, LINES, parquet
from .samples import HEADER, ROWS, changed, text, typed, workbook


def cells(path, name, notes=None, **request):
    table = open_table(path, Request(**request), notes or Notes())
    return [cell for part in table.parts for _, block in part.blocks([name]) for cell in block[0].to_pylist()]


def with_line(place, line):
    return "".join([*LINES[: place - 1], line + "\n", *LINES[place:]])


REFUSED = {
    "empty": ("", "is empty"),
    "header only": (LINES[0], "no rows of data"),
    "picture": (bytes(range(256)) * 20, "is not a table"),
    "web page saved as xls": ("<html><table><tr><td>bought</td></tr></table>", "HTML, XML or JSON"),
    "json": ('[{"age": 1, "bought": 1}]', "HTML, XML or JSON"),
    "cut gzip": (FORMS["gzip"][:-200], "damaged or cut short"),
    "cut parquet": (FORMS["parquet"][:-200], "cannot be read as Parquet"),
    "cut xlsx": (FORMS["xlsx"][:-200], "damaged"),
    "two stray quotes": ('x,note,bought\n1,"urgent,1\n2,ok,\n3,bolt 1/2",\n', "quote on line 2 .* line 4"),
    "ditto marks in two rows": ('x,bought,note\n1,1,ok\n2,,"\n3,,"\n', "quote on line 3 .* line 4"),
    "an unquoted comma in every row": (
        "n,name,bought\n1,Doe, J,1\n2,Roe, K,0\n3,Poe, E,1\n",
        "Line 2 .* 4 cells",
    ),
    "parquet text that is not UTF-8": (
        parquet(
            lambda table: table.append_column("odd", pa.array([b"caf\xe9"] * len(ROWS)).view(pa.string()))
        ),
        "'odd' holds text that is not UTF-8",
    ),
    "open quote": (with_line(4, '1,"Joe,30,1,1,North,no,2020-01-01,'), "quote that opens on line 4"),
    "unquoted comma": (with_line(5, "1,Doe, J,30,1,1,North,no,2020-01-01,1"), "Line 5 .* 10 cells"),
    "unquoted comma, last cell blank": (with_line(5, "1,Doe, J,30,1,1,North,no,2020-01-01,"), "Line 5"),
    "cell missing inside": (with_line(5, "1,Doe,30,1,North,no,2020-01-01,"), "Line 5 .* 8 cells"),
    "misspelt label": (CLEAN.replace("bought", "buoght"), "no column 'bought' .* Did you mean 'buoght'"),
    "misspelt label beside an index": (FORMS["index column"].replace("bought", "buoght"), "Did you mean"),
    "a mark given for the label's name": (
        text(
            [[place, *row[:-1], row[-1] and "bought"] for place, row in enumerate(ROWS)],
            ["", *HEADER[:-1], "state"],
        ),
        "no column 'bought' .* 'state'",
    ),
    "labels listed as written": (
        text(changed(lambda cell: cell and "Closed Won", "bought")),
        "'Closed Won' .32",
    ),
    "labels that are uncalculated formulas": (
        workbook(data=[HEADER, *changed(lambda cell: "=C2>40", "bought")]),
        "'=C2>40' .160",
    ),
    "no header": ("".join(LINES[1:]), "no column 'bought' .* --header-row"),
    "label twice": (CLEAN.replace("member", "bought"), "more than one column 'bought'"),
    "two sheets": (workbook(a=[HEADER, *ROWS], b=[HEADER, *ROWS]), "'a', 'b' .* --sheet"),
    "day or month": (
        text(changed(lambda cell: f"0{cell[3]}/02/2024".replace("00/", "03/"), "joined")),
        "--date-order",
    ),
    "decimal or thousands": ("size;bought\n" + "1,234;1\n2,500;\n3,750;\n" * 5, "'1,234' .* --decimal"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_broken_or_ambiguous_file_is_refused_with_its_cause(prepared, case):
    content, message = REFUSED[case]
    with pytest.raises(InputError, match=message):
        prepared(content)


@pytest.mark.parametrize(("mark", "median"), [(",", 2.5), (".", 2500)])
def test_decimal_settles_an_ambiguous_number(prepared, mark, median):
    result = prepared(REFUSED["decimal or thousands"][0], "--decimal", mark)
    assert result.training.preparation.encoders[0].center == median


def test_another_column_settles_an_ambiguous_number(prepared):
    result = prepared("size;weight;bought\n" + "1.234;0,5;1\n2.500;1,5;\n3.750;2;\n" * 5)
    assert result.training.preparation.encoders[0].center == 2500


def test_a_stored_number_with_three_decimals_is_not_thousands_beside_decimal_commas(prepared):
    rows = [[1.234, "0,5", 1], [2.125, "1,5", None], [3.875, "2", None]] * 5
    result = prepared(workbook(data=[["size", "weight", "bought"], *rows]))
    assert result.training.preparation.encoders[0].center == 2.125


@pytest.mark.parametrize(("order", "days"), [("dmy", 31 + 28 + 1), ("mdy", 31 + 2)])
def test_date_order_settles_an_ambiguous_date(prepared, order, days):
    content = "day,bought\n" + "01/01/1970,1\n02/03/1970,\n12/12/1970,\n" * 5
    assert prepared(content, "--date-order", order).training.preparation.encoders[0].center == days * 86400


@pytest.mark.parametrize(
    ("form", "warning"),
    [
        ("totals", "line 162, a row of totals"),
        ("subtotals", "2 subtotals, first line 10"),
        ("footnote", "notes below the table"),
        ("units below the header", "line 2, which holds units"),
        ("windows-1252", "which gives 'José Müller 0'"),
    ],
)
def test_a_guess_about_the_file_is_said_aloud(prepared, form, warning):
    assert any(warning in each for each in prepared(FORMS[form]).notes.warnings)


def test_a_clean_file_draws_no_warning(prepared):
    assert prepared(CLEAN).notes.warnings == []


def test_a_last_row_of_a_firm_called_total_is_data(saved):
    assert cells(saved("firm,size,x\nTotal,1,2\nShell,2,3\nTotal,3,4\n"), "size") == ["1", "2", "3"]


def test_quotes_escaped_by_a_backslash_come_back_as_quotes(saved):
    assert cells(saved('id,n\n"the \\"big\\" one",1\nC:\\x,2\n'), "id") == ['the "big" one', "C:\\x"]


def test_a_last_row_with_only_its_id_is_data(saved):
    assert cells(saved("id,a,b\nx,1,2\ny,2,3\nz,,\n"), "id") == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["Москва", "Санкт-Петербург", "Нижний Новгород", "Екатеринбург", "Ростов-на-Дону"]),
        ("cp1250", ["Józef", "Michał Żak", "Łucja Wiśniewska"]),
        ("cp1252", ["Hélène", "Città di Castello", "São João", "Muñoz"]),
        ("cp932", ["東京の会社", "大阪のお店", "さいたま市", "名古屋です", "サービスセンター"]),
    ],
)
def test_windows_encodings_of_other_scripts_are_found(saved, encoding, names):
    content = text([[name, 1] for name in names * 5], ["city", "n"])
    assert cells(saved(content.encode(encoding)), "city") == names * 5


def test_utf8_is_found_however_late_its_first_accent(saved):
    assert cells(saved("name,n\n" + "Smith,1\n" * 40_000 + "Łódź,2\n"), "name")[-1] == "Łódź"


def test_a_given_encoding_that_does_not_fit_is_refused(saved):
    with pytest.raises(InputError, match=r"not utf-8 text.*--encoding"):
        cells(saved(FORMS["windows-1252"]), "name", encoding="utf-8")


def test_an_address_of_several_lines_is_one_cell(saved):
    address = "12 High Street\nLeeds, West Yorkshire, LS1"
    assert cells(saved(text([[1, 2, address]] * 3, ["a", "b", "address"])), "address") == [address] * 3


def test_the_96_bit_times_of_spark_reach_the_year_9999(tmp_path):
    never = datetime.datetime(9999, 12, 31)
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"until": [never]}), tmp_path / "t.parquet", **options)
    assert cells(tmp_path / "t.parquet", "until") == [never]


def with_second_sheet(cell, value, number_format="General"):
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        book.add_worksheet("data").write_column(0, 0, ["n", 1, 2])
        other = book.add_worksheet("other")
        other.write("A1", "took")
        other.write(cell, value, book.add_format({"num_format": number_format}))
    return out.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (with_second_sheet("XFD1048576", "end"), "'other' .* stray cell"),
        (with_second_sheet("A3", 1.7e9, "[h]:mm:ss"), "Row 3 of the sheet 'other' .* too large"),
    ],
    ids=["a stray cell", "an absurd duration"],
)
def test_a_sheet_that_cannot_be_read_stops_only_those_who_need_it(saved, content, cause):
    assert cells(saved(content), "n", wanted=["n"]) == ["1", "2"]
    with pytest.raises(InputError, match=cause):
        cells(saved(content), "took", wanted=["took"], sheet="other")


def test_flags_override_what_would_be_found(saved):
    path = saved("a:b:c:d\n\nname:n\nŁódź:1\n".encode("cp1250"))
    assert cells(path, "name", sep=":", encoding="cp1250", header_row=3) == ["Łódź"]


@pytest.mark.parametrize("sheet", ["Second", "second", "2"])
def test_a_sheet_is_chosen_by_name_or_number(saved, sheet):
    path = saved(workbook(First=[["n"], [1]], Second=[[], [], ["n"], [2]]))
    assert cells(path, "n", sheet=sheet, header_row=3) == ["2"]


@pytest.mark.parametrize("dimension", [rb"\g<0>", b'<dimension ref="A1"'], ids=["right", "wrong"])
def test_ids_that_a_workbook_pads_with_a_number_format_keep_their_zeros(saved, dimension):
    book = openpyxl.load_workbook(
        io.BytesIO(workbook(data=[HEADER, *([int(row[0]), *row[1:]] for row in typed())]))
    )
    for cell in book.active["A"]:
        cell.number_format = "00000"
    book.save(out := io.BytesIO())
    with zipfile.ZipFile(out) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb'<dimension ref="[^"]*"', dimension, old.read(name)))
    assert cells(saved(out.getvalue()), "customer_id") == [row[0] for row in ROWS]


@pytest.mark.parametrize("names", [["", "size", "fraud"], ["size", "size", "fraud"], ["", "2023", "fraud"]])
@pytest.mark.parametrize("title", ["", "Cases\n", "Exported,today\n"])
def test_a_row_whose_mark_is_the_name_of_the_label_is_not_the_header(saved, names, title):
    rows = [[place, place + 0.5, "fraud" * (place % 3 == 1)] for place in range(9)]
    path = saved(title + text(rows, names))
    assert cells(path, "fraud", wanted=["fraud"]) == [row[2] for row in rows]


@pytest.mark.parametrize("names", [["a", "b", "mark"], ["0", "1", "mark"]])
def test_a_title_may_be_as_wide_as_the_header(saved, names):
    title = "Exported,today,by me\n" if names[0] == "a" else "Exported,today\n"
    assert cells(saved(title + text([[1, 2, "x"], [3, 4, ""]], names)), "mark", wanted=["mark"]) == ["x", ""]


def test_a_cell_merged_downwards_holds_for_each_of_its_rows(saved):
    rows = [["shop", "n"], ["north", 1], [None, 2], [None, 3], [None, 4], ["south", 5], [None, 6]]
    book = openpyxl.load_workbook(io.BytesIO(workbook(data=rows)))
    book.active.merge_cells("A2:A4")
    book.active.merge_cells("A6:A7")
    book.save(out := io.BytesIO())
    assert cells(saved(out.getvalue()), "shop") == ["north", "north", "north", "", "south", "south"]


def written_by_xlsxwriter(value):
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["n", "twice"])
        sheet.write_row(1, 0, [4])
        sheet.write_formula(1, 1, "=2*A2", None, value)
    return out.getvalue()


@pytest.mark.parametrize(
    ("content", "cell"),
    [
        (workbook(data=[["n", "twice"], [4, "=2*A2"]]), "=2*A2"),
        (written_by_xlsxwriter(0), "=2*A2"),
        (written_by_xlsxwriter(8), "8"),
    ],
    ids=["no value", "a stand-in of zero", "a value"],
)
def test_a_formula_without_a_value_passes_for_no_blank_and_no_zero(saved, content, cell):
    assert cells(saved(content), "twice", notes := Notes()) == [cell]
    assert any("no saved value" in each for each in notes.warnings) == (cell != "8")


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_files_of_one_table_may_differ_in_an_index_and_in_the_type_of_an_empty_column(tmp_path, names):
    pq.write_table(pa.table({"n": [1, 2], "mark": ["x", None]}), tmp_path / f"{names[0]}.parquet")
    unmarked = pa.table({"n": [3], "mark": pa.nulls(1, pa.float64()), "__index_level_0__": [7]})
    pq.write_table(unmarked, tmp_path / f"{names[1]}.parquet")
    assert cells(tmp_path, "mark") == (["x", None, None] if names == "ab" else [None, "x", None])
    assert open_table(tmp_path, Request(), Notes()).columns == ["n", "mark"]


@pytest.mark.parametrize(
    "odd",
    [
        '1,"a,""b""",c',
        '1,"a\nb",c',
        '1,"Big" Joe,c',
        "1, a,c",
        "1,a",
        ', ,""',
        "",
        "\u3000,\f,",
        "Total,,3",
        "n,word,more",
    ],
)
def test_a_long_file_is_read_as_a_short_one_is(saved, monkeypatch, odd):
    lines = [f"{place},word {place},x" for place in range(300)]
    path = saved("\n".join(["n,word,more", *lines[:150], odd, *lines[150:], "", "Source: us"]))

    def read():
        notes = Notes()
        parts = [part.cells for part in open_table(path, Request(), notes).parts]
        return len(parts), pa.concat_tables(parts), notes.warnings, notes.remarks

    _, *short = read()
    for module in ("layout", "lines"):
        monkeypatch.setattr(f"pu_models.tables.reading.{module}.block_rows", lambda columns: 10)
        monkeypatch.setattr(f"pu_models.tables.reading.{module}.BATCH", 10)
    count, *long = read()
    assert (count > 10, long) == (True, short)


@pytest.mark.parametrize(
    "content", [CLEAN, gzip.compress(CLEAN.encode()), FORMS["xlsx"]], ids=["csv", "gzip", "xlsx"]
)
def test_a_file_that_unpacks_past_the_limit_is_refused(prepared, monkeypatch, content):
    monkeypatch.setattr(limits, "TEXT_BYTES", len(CLEAN) - 1)
    with pytest.raises(InputError, match="Save it as Parquet"):
        prepared(content)


def test_a_huge_text_file_is_refused_by_its_size_alone(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(50 * 10**9)
    with pytest.raises(InputError, match=re.escape("50.0 GB")):
        open_table(tmp_path / "huge.csv", Request(), Notes())


def test_too_many_columns_are_refused(prepared):
    header = ["bought", *(f"c{place}" for place in range(5001))]
    with pytest.raises(InputError, match="5,001 columns, and the limit is 5,000"):
        prepared(text([[1] * 5002], header))


@pytest.mark.parametrize("form", ["£{}", "{} €", "¥{}", "{} µg", "{}°"])
def test_signs_in_a_windows_file_are_no_foreign_script(saved, form):
    prices = [form.format(k / 4) for k in range(40)]
    before = csv.field_size_limit()
    assert cells(saved(text(enumerate(prices), ["n", "price"]).encode("cp1252")), "price") == prices
    assert csv.field_size_limit() == before < 2**24


def formatted(saved, number_format, *values):
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["a", *values], book.add_format({"num_format": number_format}))
    return saved(out.getvalue())


@pytest.mark.parametrize("number_format", ["00000;@", "[$-409]00000", "00000_);(00000)"])
def test_an_id_keeps_the_zeros_of_any_format_that_shows_them(saved, number_format):
    assert cells(formatted(saved, number_format, 42, 7), "a") == ["00042", "00007"]


def test_a_date_far_out_of_range_gets_a_message(saved):
    with pytest.raises(InputError, match=r"Row 3 .*too large for its date"):
        cells(formatted(saved, "yyyy-mm-dd", 45000, -1e18), "a")


def test_a_formula_with_no_value_is_named_among_others_that_have_one(saved):
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["n", 1, 2, 3])
        sheet.write(0, 1, "a")
        for line, value in enumerate([5, "", 0], 1):
            sheet.write_formula(line, 1, f"=A{line + 1}*5", None, value)
    assert cells(saved(out.getvalue()), "a", notes := Notes()) == ["5", "=A3*5", "0"]
    assert "1 formula with no saved value" in notes.warnings[0]


def test_parquet_files_of_two_precisions_keep_a_far_date(tmp_path):
    days = [datetime.datetime(9999, 12, 31), datetime.datetime(2020, 1, 1)]
    for day, unit in zip(days, ("us", "ns"), strict=True):
        pq.write_table(pa.table({"a": pa.array([day], pa.timestamp(unit))}), tmp_path / f"{day.day}.parquet")
    assert cells(tmp_path, "a") == days[::-1]
