import numpy as np
import pytest

from tests.tables.forms import CLEAN, FORMS
from tests.tables.samples import ROWS

every_form = pytest.mark.parametrize("form", FORMS)


@pytest.fixture(scope="module")
def clean_results():
    return {}


@every_form
def test_rank_fits_on_the_same_features_labels_and_ids_in_every_form(prepared, clean_results, form):
    if "rank" not in clean_results:
        clean_results["rank"] = prepared(CLEAN, "--id", "customer_id").training.features
    other = prepared(FORMS[form], "--id", "customer_id")
    np.testing.assert_allclose(other.training.features, clean_results["rank"], atol=1e-9)
    assert other.training.marked.tolist() == [row[-1] == "1" for row in ROWS]
    blocks = [block for part in other.source.table.parts for _, block in part.blocks([other.source.id])]
    assert [cell for block in blocks for cell in block[0].to_pylist()] == [row[0] for row in ROWS]


@every_form
def test_predict_gives_the_same_scores_in_every_form(command, saved, fitted, clean_results, form):
    def scores(content):
        rows = command("predict", fitted / "model.pum", saved(content), "--id", "customer_id").rows
        return [list(row.values()) for row in rows]

    if "predict" not in clean_results:
        clean_results["predict"] = scores(CLEAN)
    assert scores(FORMS[form]) == clean_results["predict"]


@every_form
def test_select_gives_the_same_weights_in_every_form(command, saved, clean_results, form):
    def weights(content):
        rows = command(
            "select", saved(content), "--target", "income", "--id", "customer_id", "--drop", "bought"
        ).rows
        return {row["feature"].lower(): float(row["weight"]) for row in rows}

    if "select" not in clean_results:
        clean_results["select"] = weights(CLEAN)
    assert weights(FORMS[form]) == pytest.approx(clean_results["select"], rel=1e-4)
    assert next(iter(clean_results["select"])) == "age"


@pytest.mark.parametrize("form", ["thousands points", "xlsx", "parquet in small row groups"])
def test_the_ranking_is_that_of_the_clean_file(command, saved, fitted, form):
    run = command("rank", saved(FORMS[form]), "--label", "bought", "--id", "customer_id")
    assert run.out == (fitted / "ranked.csv").read_text(encoding="utf-8")
