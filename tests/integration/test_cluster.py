"""Solves on a cluster of two worker processes, on the loopback address."""

import logging

import dask.array as da
import psutil
import pytest
from distributed import Client, LocalCluster, wait

import pu_models as pm
from pu_models.problem.operators import chunked
from tests.reference import PU_BUILDERS, pu_data

PHI_P, PHI_U = pu_data(n_u=3000, m=8)


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # Even without a dashboard, some versions serve HTTP on one fixed port of every interface.
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(silence_logs=logging.CRITICAL, **settings) as cluster, Client(cluster) as client:
        yield client


def on_the_workers(loss):
    phi_u = da.from_array(PHI_U, chunks=((1, 700, 1299, 1000), 8)).persist()
    wait(phi_u)
    return PU_BUILDERS[loss](da.from_array(PHI_P, chunks=170), phi_u, prior=0.4, lam=1e-3)


@pytest.mark.parametrize("loss", PU_BUILDERS)
def test_uneven_chunks_give_the_in_memory_objective(loss, client):
    expected = pm.solve(PU_BUILDERS[loss](PHI_P, PHI_U, prior=0.4, lam=1e-3)).objective
    result = pm.solve(on_the_workers(loss))
    assert result.status == "optimal"
    assert result.objective == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("loss", ["logistic", "double_hinge"])
def test_a_worker_killed_in_mid_solve_changes_nothing(loss, client, monkeypatch):
    undisturbed = on_the_workers(loss)
    expected = pm.solve(undisturbed).value(undisturbed.alpha)
    model, passes, compute = on_the_workers(loss), [], chunked._compute
    held = {address: len(keys) for address, keys in client.has_what().items()}
    busiest = max(held, key=held.get)
    victim = psutil.Process(client.run(lambda: psutil.Process().pid, workers=[busiest])[busiest])

    def killing(tasks):
        passes.append(tasks)
        if len(passes) == 3:
            victim.kill()
        return compute(tasks)

    monkeypatch.setattr(chunked, "_compute", killing)
    assert pm.solve(model).value(model.alpha).tolist() == expected.tolist()
    assert len(passes) > 3
    assert busiest not in client.has_what()
    client.wait_for_workers(2, timeout=120)
