"""Row-chunked Dask arrays on the local scheduler."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp

import pu_models as pm
from pu_models.problem.operators.chunked import DaskData
from tests.reference import PU_BUILDERS, pu_data

UNEVEN = ((1, 700, 0, 1299, 1000), (5, 3))


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def arrays():
    return pu_data(n_u=3000, m=8)


@pytest.mark.parametrize("loss", PU_BUILDERS)
def test_pu_models_give_the_in_memory_objective(loss, arrays):
    phi_p, phi_u = arrays
    weights = np.random.default_rng(0).uniform(0, 2, len(phi_u))
    build = PU_BUILDERS[loss]
    expected = pm.solve(build(phi_p, phi_u, prior=0.4, lam=1e-3, weights_u=weights)).objective
    chunked = da.from_array(phi_p, chunks=70), da.from_array(phi_u, chunks=UNEVEN)
    model = build(*chunked, prior=0.4, lam=1e-3, weights_u=weights)
    assert pm.solve(model).objective == pytest.approx(expected, abs=1e-6)
    assert pyo.value(model.objective) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "build",
    [
        lambda X, y: pm.weighted_hinge(X, y, lam=0.01),
        lambda X, y: pm.weighted_ramp(X, y, lam=0.01),
        lambda X, y: pm.ramp_step(X, y, -0.5 * (np.arange(len(y)) % 50 == 0), lam=0.01),
        lambda X, y: pm.warm_start_svm(X, y, w0=np.ones(8), lam=1, scale=np.arange(1, 9)),
        lambda X, y: pm.warm_start_svm(X, y, w0=np.ones(8), lam=1, loss="hinge"),
        lambda X, y: pm.warm_start_transform(pm.warm_start_svm(X, y, w0=np.ones(8), lam=1)).model,
    ],
)
def test_supervised_models_give_the_in_memory_objective(build):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(3000, 8)).astype(np.float32)
    y = np.sign(X[:, 0] + rng.normal(size=3000) / 2)
    expected = pm.solve(build(X, y)).objective
    chunked = da.from_array(X, chunks=UNEVEN), da.from_array(y, chunks=999)
    assert pm.solve(build(*chunked)).objective == pytest.approx(expected, rel=1e-6, abs=1e-6)


def test_a_declared_model_may_slice_and_add_dask_products():
    rng = np.random.default_rng(2)
    A, B, target = rng.normal(size=(400, 3)), rng.normal(size=(400, 2)), rng.normal(size=400)
    model = pyo.ConcreteModel()
    model.u, model.v = pyo.Var(range(3)), pyo.Var(range(2))
    fit = da.from_array(A, chunks=150) @ pm.vector(model.u) + da.from_array(B, chunks=90) @ pm.vector(model.v)
    model.objective = pm.Objective(expr=pm.sum_squares((fit - target)[::2]))
    expected = np.linalg.lstsq(np.hstack([A, B])[::2], target[::2])[0]
    result = pm.solve(pickle.loads(pickle.dumps(model)).clone())
    assert result.objective == pytest.approx(np.sum((np.hstack([A, B]) @ expected - target)[::2] ** 2))


@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_products_equal_numpys(convert):
    rng = np.random.default_rng(3)
    A, y, v = rng.normal(size=(100, 4)), rng.normal(size=100), rng.normal(size=4)
    data = DaskData(da.from_array(A, chunks=(3, 4)).map_blocks(convert))  # enough chunks for a tree of sums
    np.testing.assert_allclose(data.matvec(v), A @ v)
    np.testing.assert_allclose(data.rmatvec(y, np.abs), y @ np.abs(A))
    np.testing.assert_allclose(data.gram(y), (A.T * y) @ A)
    np.testing.assert_array_equal(data.take(np.array([99, 0, 50, 0])).to_dense(), A[[99, 0, 50, 0]])


@pytest.mark.parametrize("solver", ["highs", "ipopt"])
@pytest.mark.parametrize("loss", PU_BUILDERS)
def test_a_backend_that_would_gather_points_to_numpy(solver, loss, arrays):
    model = PU_BUILDERS[loss](arrays[0], da.from_array(arrays[1], chunks=1000), prior=0.4, lam=1e-3)
    with pytest.raises(pm.BackendError, match=r"gather.*numpy"):
        pm.solve(model, solver)


def test_bad_dask_input_is_named(arrays):
    phi_p, phi_u = arrays[0], arrays[1].copy()
    chunked = da.from_array(phi_u, chunks=1000)
    with pytest.raises(pm.ModelError, match=r"chunk sizes of phi_u.*compute_chunk_sizes"):
        pm.pu_squared(phi_p, chunked[chunked[:, 0] > 0.5], prior=0.4, lam=1)
    phi_u[2500, 3] = np.nan
    with pytest.raises(pm.ModelError, match="Column 3 of phi_u"):
        pm.pu_squared(phi_p, da.from_array(phi_u, chunks=1000), prior=0.4, lam=1)


def test_the_gaussian_basis_stays_lazy():
    X = np.random.default_rng(4).normal(size=(50, 4))
    basis = pm.gaussian_basis(da.from_array(X, chunks=(20, 3)), X[:5], gamma=0.3)
    assert basis.chunks == ((20, 20, 10), (5,))
    np.testing.assert_allclose(basis.compute(), np.exp(-0.3 * ((X[:, None] - X[:5]) ** 2).sum(axis=2)))


def test_a_fresh_process_solves_on_the_default_threads():
    """In this process distributed is already imported, and the scheduler is another."""
    program = """
import dask.array as da, pu_models as pm
from tests.reference import PU_BUILDERS, pu_data
phi_p, phi_u = pu_data(n_u=300)
for build in PU_BUILDERS.values():
    pm.solve(build(phi_p, da.from_array(phi_u, chunks=70), prior=0.4, lam=0.1))
assert da.ones(3).sum().compute() == 3
"""
    subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[2], check=True, timeout=300)


def test_solves_in_threads_leave_dasks_settings_as_they_were():
    pytest.importorskip("distributed")
    key, table = (
        "distributed.admin.large-graph-warning-threshold",
        da.from_array(pu_data()[1], chunks=(20, -1)),
    )

    def solve(lam):
        return pm.solve(pm.pu_logistic(table[:20], table, prior=0.3, lam=lam))

    with dask.config.set({key: "10MB"}), ThreadPoolExecutor(2) as pool:
        list(pool.map(solve, range(1, 7)))
        assert dask.config.get(key) == "10MB"
