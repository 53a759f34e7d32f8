"""`PUClassifier` and `read_table` do with a table what the commands do with a file."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pu_models import ModelError
from pu_models.estimators import PUClassifier, load, save
from pu_models.tables import TableWarning, read_table
from tests.tables.conftest import command, fitted, saved  # noqa: F401
from tests.tables.forms import CLEAN, FORMS
from tests.tables.samples import ROWS, changed, text, workbook

# ruff: noqa: F811
FRAME = pd.read_csv(io.StringIO(CLEAN), parse_dates=["joined"]).drop(columns="customer_id")
MARKED = FRAME.pop("bought").notna()
FIXED = {"prior": 0.25, "lam": 0.01, "kernel": "linear", "loss": "logistic"}
LIBRARIES = {
    "pandas": lambda frame: frame,
    "nullable": pd.DataFrame.convert_dtypes,
    "objects": lambda frame: frame.astype(object),
    "categories": lambda frame: frame.astype({"region": "category"}).set_axis(frame.index[::-1] + 1000),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
}


def scores(run):
    return [float(row["score"]) for row in run.rows]


@pytest.fixture(scope="module")
def model():
    return PUClassifier(**FIXED).fit(FRAME, MARKED)


@pytest.fixture(scope="module")
def expected(model):
    return model.decision_function(FRAME)


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_library_gives_the_same_model(model, library):
    table = LIBRARIES[library](FRAME)
    other = PUClassifier(**FIXED).fit(table, MARKED)
    assert list(other.feature_names_in_) == list(FRAME)
    assert other.preparation_.summaries["name"].startswith("set aside")
    np.testing.assert_allclose(other.decision_function(table), model.decision_function(FRAME), atol=1e-9)


def test_python_and_the_shell_fit_the_same_model_and_open_each_others(command, fitted, tmp_path):
    table = read_table(fitted / "clean.csv", label="bought")
    own = PUClassifier(random_state=0).fit(table.drop_columns(["customer_id", "bought"]), table["bought"])
    save(own, tmp_path / "own.pum")
    expected = scores(command("predict", fitted / "model.pum", fitted / "clean.csv"))
    np.testing.assert_allclose(own.decision_function(table), expected, atol=1e-6)
    np.testing.assert_allclose(load(fitted / "model.pum").decision_function(FRAME), expected, atol=1e-7)
    from_shell = scores(command("predict", tmp_path / "own.pum", fitted / "clean.csv"))
    np.testing.assert_allclose(from_shell, expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore::pu_models.tables.TableWarning")
@pytest.mark.parametrize("form", FORMS)
def test_read_table_gives_the_same_scores_in_every_form(model, expected, saved, form):
    table = read_table(saved(FORMS[form]), label="bought")
    np.testing.assert_allclose(model.decision_function(table), expected, atol=1e-9)


def test_a_table_of_numbers_is_fitted_as_it_stands_and_scores_a_file(command, fitted, tmp_path):
    numbers = FRAME[["age", "balance"]]
    for library in ("pandas", "polars", "arrow"):
        own = PUClassifier(**FIXED).fit(LIBRARIES[library](numbers), MARKED)
        np.testing.assert_allclose(own.coef_, PUClassifier(**FIXED).fit(numbers.to_numpy(), MARKED).coef_)
    save(own, tmp_path / "own.pum")
    from_shell = scores(command("predict", tmp_path / "own.pum", fitted / "clean.csv"))
    np.testing.assert_allclose(from_shell, numbers @ own.coef_[0] + own.intercept_, atol=1e-7)
    with pytest.raises(ModelError, match=r"'age'.*another unit"):
        own.predict(numbers.assign(age=numbers.age * 12))


def test_the_first_class_may_be_the_positive_one_in_the_shell_too(model, command, fitted, tmp_path):
    save(PUClassifier(pos_label="a", **FIXED).fit(FRAME, np.where(MARKED, "a", "b")), tmp_path / "own.pum")
    from_shell = scores(command("predict", tmp_path / "own.pum", fitted / "clean.csv"))
    np.testing.assert_allclose(from_shell, model.decision_function(FRAME), atol=1e-7)


def test_a_gross_change_is_refused_until_it_is_accepted():
    model, new = PUClassifier(**FIXED).fit(FRAME, MARKED), FRAME.assign(income=FRAME.income / 1000)
    with pytest.raises(ModelError, match=r"accept=\['income'\]"):
        model.predict(new)
    with pytest.warns(TableWarning, match="'income'"):
        assert len(model.set_params(accept=["income"]).predict(new)) == len(new)


def test_columns_are_found_by_name_and_an_array_is_refused(model):
    np.testing.assert_array_equal(model.predict(FRAME.iloc[:, ::-1].assign(extra=1)), model.predict(FRAME))
    with pytest.raises(ModelError, match="lacks 'age'"):
        model.predict(FRAME.drop(columns="age"))
    with pytest.raises(ModelError, match="fitted on a table"):
        model.predict(FRAME.to_numpy())


@pytest.mark.filterwarnings("ignore::pu_models.tables.TableWarning")
@pytest.mark.parametrize(
    ("cells", "summary"),
    [
        (pd.cut(FRAME.age, 3), "category"),
        (FRAME.joined.dt.to_period("M"), "date"),
        (FRAME.joined.dt.tz_localize("Asia/Tokyo"), "date"),
        (FRAME.joined - FRAME.joined.min(), "number"),
        ((FRAME.age // 20).astype("category"), "category"),
        (FRAME.age.astype(object).where(FRAME.age < 60, "old"), "number"),
        (FRAME.balance.where(FRAME.age < 60, np.inf), "number"),
        (FRAME.balance.astype("Sparse[float]"), "number"),
        ([[1]] * len(FRAME), "set aside"),
        (None, "set aside: empty"),
    ],
)
def test_each_type_of_pandas_is_taken_for_what_it_is(cells, summary):
    model = PUClassifier(**FIXED).fit(FRAME.assign(extra=cells), MARKED)
    assert model.preparation_.summaries["extra"].startswith(summary)


def test_read_table_converts_what_is_safe_to_convert(saved):
    content = "a;big;at;kg\n" + "".join(
        f"{k},5;{2**62 + k};2024-01-{k + 1:02} 09:00 JST;{k} kg\n" for k in range(12)
    )
    row = read_table(saved(content)).to_pylist()[1]
    assert row == {"a": 1.5, "big": str(2**62 + 1), "at": pd.Timestamp("2024-01-02", tz="UTC"), "kg": "1 kg"}
    assert read_table(saved(content), convert=False)["a"][1].as_py() == "1,5"


def test_read_table_names_keywords_and_keeps_the_conventions_for_the_shell(command, saved, tmp_path):
    def dated(form):
        return saved(text(changed(lambda cell: pd.Timestamp(cell).replace(day=3).strftime(form), "joined")))

    with pytest.raises(ModelError, match=r"read_table\(date_order='mdy'\)"):
        read_table(dated("%m/%d/%Y"))
    table = read_table(dated("%m/%d/%Y"), label="bought", date_order="mdy")
    model = PUClassifier(**FIXED).fit(table.select(["age", "joined"]), table["bought"])
    save(model, tmp_path / "m")
    from_shell = scores(command("predict", tmp_path / "m", dated("%m.%d.%Y")))
    np.testing.assert_allclose(from_shell, model.decision_function(table), atol=1e-7)
    with pytest.raises(ModelError, match="convert=False"):
        model.predict(read_table(dated("%m.%d.%Y")))


def test_read_table_warns_of_bad_cells_and_of_other_sheets(saved):
    with pytest.warns(TableWarning, match="'about 5' in data row 1") as caught:
        read_table(saved(CLEAN.replace(ROWS[0][3], "about 5")))
    assert caught[0].filename == __file__
    with pytest.warns(TableWarning, match="'wide' was read"):
        table = read_table(saved(workbook(narrow=[["a"], [1]], wide=[["a", "b"], [1, 2]])))
    assert table.to_pylist() == [{"a": 1, "b": 2}]


@pytest.mark.parametrize("bad", [{"sep": "ab"}, {"decimal": ";"}, {"zone": "x"}, {"types": {"age": "int"}}])
def test_read_table_names_a_bad_keyword(saved, bad):
    with pytest.raises(ModelError, match=f"{next(iter(bad))}="):
        read_table(saved(CLEAN), **bad)
