import joblib
import numpy as np
import pytest

from pu_models.estimators import PUClassifier, estimate_prior
from pu_models.estimators.pu import sample
from tests.estimators.tasks import gaussians, ring

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")


def chunked(X):
    return da.from_array(X, chunks=((7, 293, len(X) - 300), 1))


@pytest.mark.parametrize("loss", ["double_hinge", "squared", "logistic", "hinge", "ramp"])
def test_a_dask_array_gives_the_model_of_the_same_rows_in_memory(loss):
    X, y, _ = ring()
    settings = {"prior": 0.4, "lam": 0.01, "kernel": "rbf", "gamma": 0.5, "n_centers": 20}
    expected = PUClassifier(loss, **settings).fit(X, y)
    model = PUClassifier(loss, **settings).fit(chunked(X), da.from_array(y, chunks=250))
    np.testing.assert_array_equal(model.centers_, expected.centers_)
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-2)


def test_predictions_are_lazy_and_equal_those_in_memory():
    X, y, _ = gaussians()
    labels = np.array(["other", "known"])[y]
    model = PUClassifier(prior=0.3, lam=0.01, kernel="linear", pos_label="known").fit(X, labels)
    for method in (model.decision_function, model.predict_proba):
        assert method(chunked(X)).chunks[0] == (7, 293, 300)
        np.testing.assert_allclose(method(chunked(X)).compute(), method(X))
    np.testing.assert_array_equal(model.predict(chunked(X)).compute(), model.predict(X))
    assert model.score(chunked(X), labels) == model.score(X, labels)


def test_tuning_takes_a_bounded_sample_and_the_table_is_never_gathered(monkeypatch):
    X, y, truth = gaussians(200, 2000)
    gathered, finalize = [], da.Array.compute

    def watched(array, **keywords):
        gathered.append(array.shape)
        return finalize(array, **keywords)

    monkeypatch.setattr(sample, "SAMPLE_UNLABELLED", 500)
    monkeypatch.setattr(da.Array, "compute", watched)
    model = PUClassifier(kernel="rbf", n_centers=20, random_state=0).fit(chunked(X), y)
    assert max(shape[0] for shape in gathered if len(shape) == 2) == 700
    assert np.mean(model.predict(X) != truth) < 0.05


def test_chunks_of_unknown_size_are_measured():
    X, y, _ = gaussians()
    table = chunked(X).rechunk({1: -1})
    filtered = table[table[:, 0] < 1e9]
    assert estimate_prior(filtered, y, random_state=0) == estimate_prior(X, y, random_state=0)


def test_a_gap_in_a_dask_array_is_refused_by_fit_and_by_predictions():
    X, y, _ = gaussians()
    model = PUClassifier(prior=0.3, lam=0.01, kernel="linear").fit(X, y)
    X[400, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.predict(chunked(X)).compute()
    with pytest.raises(ValueError, match="NaN"):
        model.fit(chunked(X), y)


def test_tuning_runs_on_the_workers_of_joblibs_dask_backend():
    X, y, _ = gaussians()
    expected = PUClassifier(kernel="linear", random_state=0).fit(X, y)
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp", "processes": False}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        model = PUClassifier(kernel="linear", random_state=0, n_jobs=-1).fit(X, y)
        executed = sum(worker.state.executed_count for worker in cluster.workers.values())
    assert executed >= 2
    np.testing.assert_array_equal(model.coef_, expected.coef_)
