import io
import json
import pickle
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import pu_models as pm
from pu_models.estimators import (
    PSVMClassifier,
    PSVMRegressor,
    PSVMSelector,
    PUClassifier,
    WarmStartSVC,
    WeightedSVC,
    load,
)
from pu_models.estimators import save as guarded_save
from pu_models.tables.atomic import atomic_write
from tests.estimators.tasks import gaussians

save = partial(guarded_save, keep_rows=True)
X, Y, _ = gaussians(100, 200)
MODELS = [
    PUClassifier(kernel="rbf", n_centers=15, random_state=0),
    PUClassifier(pm.losses.double_hinge, prior=0.3, lam=0.1, kernel="linear"),
    PUClassifier(pm.losses.squared, prior=0.3, lam=0.1, kernel="linear"),
    PUClassifier(pm.losses.logistic, prior=0.3, lam=0.1, kernel="linear"),
    WeightedSVC(n_centers=15, class_weight={0: 1, 1: 2.5}),
    PSVMClassifier(n_centers=15),
    PSVMRegressor(C=1.0, kernel="linear"),
    PSVMSelector(n_features_to_select=2),
    WarmStartSVC(FrozenEstimator(LogisticRegression().fit(X, Y)), scale=pd.Series([1.0, 2, 3])),
]


def outputs(model, table):
    methods = ["decision_function", "predict_proba", "predict", "transform"]
    found = {name: getattr(model, name)(table) for name in methods if hasattr(model, name)}
    return {name: value.toarray() if sp.issparse(value) else value for name, value in found.items()}


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.pum"
    save(WeightedSVC(n_centers=5).fit(X, Y), path)
    return path


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


@pytest.mark.parametrize(
    "table", [pd.DataFrame(X, columns=["a", "b", "ç"]), sp.csr_array(X)], ids=["frame", "csr"]
)
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_loaded_model_predicts_bit_for_bit_and_refits_alike(model, table, tmp_path):
    model = clone(model).fit(table, Y)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.certificate_ == model.certificate_
    np.testing.assert_equal(outputs(loaded, table), outputs(model, table))
    np.testing.assert_equal(outputs(clone(loaded).fit(table, Y), table), outputs(model, table))


@pytest.mark.parametrize("kind", [WeightedSVC, PSVMClassifier, PSVMRegressor])
def test_training_rows_are_saved_only_on_request(kind, tmp_path):
    with pytest.raises(pm.ModelError, match=r"holds 5 training rows.*keep_rows=True"):
        guarded_save(kind(n_centers=5).fit(X, Y), tmp_path / "model")
    assert not list(tmp_path.iterdir())
    guarded_save(kind(kernel="linear").fit(X, Y), tmp_path / "model")


def test_text_classes_keep_their_type(tmp_path):
    labels = pd.Series(np.array(["no", "yes"])[Y], dtype=object)
    save(WarmStartSVC().fit(X, labels), tmp_path / "model")
    classes = load(tmp_path / "model").classes_
    assert (classes.tolist(), classes.dtype) == (["no", "yes"], object)


def test_a_function_is_not_saved_and_must_be_set_again_before_a_refit(tmp_path):
    model = WarmStartSVC(constraints=lambda model, _: model.w[0].fix(0)).fit(X, Y)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    for estimator in (loaded, clone(loaded)):
        with pytest.raises(ValueError, match=r"set_params\(constraints="):
            estimator.fit(X, Y)
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    assert loaded.set_params(constraints=None).fit(X, Y).coef_[0, 0] != 0


def test_a_file_cut_anywhere_is_called_truncated(saved):
    content = saved.read_bytes()
    for length in [0, 1, *range(4, len(content), 97), len(content) - 1]:
        saved.write_bytes(content[:length])
        with pytest.raises(ValueError, match="truncated"):
            load(saved)


def test_a_flipped_bit_is_refused_or_harmless(saved):
    content, expected = saved.read_bytes(), load(saved).decision_function(X)
    refused = 0
    for place in range(0, len(content), 7):
        saved.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        try:
            model = load(saved)
        except ValueError:
            refused += 1
        else:
            np.testing.assert_array_equal(model.decision_function(X), expected)
    assert refused > len(content) / 14


def test_foreign_files_are_named_as_such(tmp_path):
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(WeightedSVC()))
    np.savez(tmp_path / "arrays.npz", X)
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=f"{path.name} is not a pu-models file"):
            load(path)


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite(saved, "model.json", lambda text: json.dumps(json.loads(text) | {"version": 4}))
    with pytest.raises(ValueError, match=r"version 4.*Upgrade"):
        load(saved)


def test_an_estimator_of_a_later_release_asks_for_an_upgrade(saved):
    rewrite(saved, "model.json", lambda text: json.dumps(json.loads(text) | {"estimator": "Later"}))
    with pytest.raises(ValueError, match=r"Later.*Upgrade"):
        load(saved)


def test_a_pickled_array_is_never_unpickled(saved):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]), allow_pickle=True)
    rewrite(saved, "arrays/0.npy", lambda _: pickled.getvalue())
    with pytest.raises(ValueError, match="damaged"):
        load(saved)


def test_a_failed_save_leaves_the_old_file_and_nothing_else(saved, monkeypatch):
    def disk_full(*_, **__):
        raise OSError("No space left on device")

    content, model = saved.read_bytes(), load(saved)
    with pytest.raises(NotFittedError):
        save(WeightedSVC(), saved)
    with pytest.raises(TypeError, match="LogisticRegression cannot be saved"):
        save(LogisticRegression().fit(X, Y), saved)
    monkeypatch.setattr(np, "save", disk_full)
    with pytest.raises(OSError, match="No space"):
        save(model, saved)
    assert saved.read_bytes() == content
    assert list(saved.parent.iterdir()) == [saved]


def test_a_write_follows_a_link_and_keeps_the_permissions(saved):
    saved.chmod(0o600)
    link = saved.with_name("link")
    link.symlink_to(saved)
    with atomic_write(link) as temporary:
        temporary.write_text("new")
    assert (saved.read_text(), saved.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_file_that_lacks_any_part_or_has_one_of_another_shape_is_refused(model, saved):
    save(clone(model).fit(X, Y), saved)
    whole = saved.read_bytes()
    with zipfile.ZipFile(saved) as archive:
        manifest = json.loads(archive.read("model.json"))
    for part in ("parameters", "fitted"):
        for name in manifest[part]:
            rest = {key: value for key, value in manifest[part].items() if key != name}
            rewrite(saved, "model.json", lambda _, edit={part: rest}: json.dumps(manifest | edit))
            with pytest.raises(pm.ModelError, match=f"lacks {name}"):
                load(saved)
    np.save(other := io.BytesIO(), np.zeros(7))
    for value in manifest["fitted"].values():
        if isinstance(value, dict) and "array" in value:
            saved.write_bytes(whole)
            rewrite(saved, f"arrays/{value['array']}.npy", lambda _: other.getvalue())
            with pytest.raises(pm.ModelError, match="has shape"):
                load(saved)


@pytest.mark.parametrize(("kind", "shape"), [("<f8", (10**12,)), ("<f8", (0, 10**30)), ("<U0", (10**12,))])
def test_an_array_larger_than_its_member_is_not_allocated(saved, kind, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": kind, "fortran_order": False, "shape": shape})
    rewrite(saved, "arrays/0.npy", lambda _: header.getvalue())
    with pytest.raises(pm.ModelError, match="damaged"):
        load(saved)


def test_a_compressed_file_opens_unless_it_expands_beyond_reason(saved):
    packed = saved.with_name("packed")
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name))
    np.testing.assert_array_equal(load(packed).dual_coef_, load(saved).dual_coef_)
    with zipfile.ZipFile(packed, "a", zipfile.ZIP_DEFLATED) as target:
        target.writestr("padding", bytes(2**26))
    with pytest.raises(pm.ModelError, match="members claim"):
        load(packed)


def test_multipliers_are_saved(saved):
    def cap(model, _):
        model.cap = pm.VectorConstraint(pm.vector(model.w) <= 0)

    save(model := WarmStartSVC(constraints=cap).fit(X, Y), saved)
    np.testing.assert_equal(load(saved).multipliers_, model.multipliers_)
    assert model.multipliers_["cap"].min() < 0
