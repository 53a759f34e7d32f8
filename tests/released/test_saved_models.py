"""Files that a release wrote open whole, and predict as they did. Commit 79bc4b8 wrote version 1."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pu_models import ModelError
from pu_models.cli.main import main
from pu_models.estimators import load, save

FOLDERS = sorted(Path(__file__).parent.glob("version_*"))
CASES = [
    pytest.param(folder / f"{name}.pum", case, id=f"{folder.name}-{name}")
    for folder in FOLDERS
    for name, case in json.loads((folder / "expected.json").read_text()).items()
]


@pytest.mark.parametrize(("path", "case"), CASES)
def test_an_estimator_opens_whole_and_can_be_saved_again(path, case, tmp_path):
    save(load(path), tmp_path / "again.pum", keep_rows=True)
    for model in (load(path), load(tmp_path / "again.pum")):
        assert type(model).__name__ == path.stem.partition("-")[0]
        assert set(case["parameters"]) <= set(model.get_params())
        assert [name for name in case["attributes"] if not hasattr(model, name)] == []
        assert model.certificate_.ok
        assert isinstance(model.multipliers_, dict)
        names = getattr(model, "feature_names_in_", None)
        rows = np.array(case["rows"]) if names is None else pd.DataFrame(case["rows"], columns=names)
        for method, values in case["outputs"].items():
            found = getattr(model, method)(rows)
            if found.dtype.kind == "f":
                np.testing.assert_allclose(found, values, rtol=1e-9, atol=1e-12)
            else:
                assert found.tolist() == values


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_model_from_rank_scores_new_rows_as_it_did(folder, tmp_path):
    command = [
        "predict",
        folder / "rank.pum",
        folder / "rank_rows.csv",
        "--id",
        "id",
        "-o",
        tmp_path / "s.csv",
    ]
    assert main(list(map(str, command))) == 0
    found, expected = (
        pd.read_csv(path, dtype={"id": str}) for path in (command[-1], folder / "rank_scores.csv")
    )
    pd.testing.assert_frame_equal(found, expected, atol=1e-7, rtol=0)


def test_the_rows_in_a_model_of_version_1_are_not_passed_on_unasked(tmp_path):
    with pytest.raises(ModelError, match="training rows"):
        save(load(FOLDERS[0] / "PUClassifier-tuned.pum"), tmp_path / "again.pum")
