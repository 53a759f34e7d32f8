"""Time, memory, threads and progress lines, on the routes for general and for bounds-only QPs."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import pytest
import scipy.sparse as sp

import pu_models as pm
from tests.solvers.numpy_qp import general_qps as qps


def selection():
    rng = np.random.default_rng(0)
    return pm.psvm_selection_dual(rng.normal(size=(40, 900)), rng.normal(size=40), epsilon=1)


MODELS = {
    "active set": selection,
    "dense": lambda: pm.quadratic_program(**qps.planted(1, 30)[0] | {"P": None}),
    "sparse": lambda: pm.quadratic_program(**qps.boundary_control(20)),
    "reduced": lambda: pm.quadratic_program(**qps.dense_rows(700)[0]),
}


@pytest.mark.parametrize("route", MODELS)
def test_progress_is_shown_only_when_asked_for_and_names_the_route(route, capfd):
    pm.solve(MODELS[route](), "numpy")
    assert capfd.readouterr() == ("", "")
    pm.solve(MODELS[route](), "numpy", verbose=True)
    assert sum(route in line and "objective" in line for line in capfd.readouterr().out.splitlines()) > 2


@pytest.mark.parametrize("route", MODELS)
def test_the_time_limit_stops_a_solve_in_its_course(route, monkeypatch):
    whole = pm.solve(MODELS[route](), "numpy")
    monkeypatch.setattr("pu_models.backend.clock.perf_counter", count(step=100).__next__)
    cut = pm.solve(MODELS[route](), "numpy", time_limit=950, strict=False)
    assert cut.status == "limit"
    assert 0 < cut.iterations < whole.iterations


def test_threads_get_the_serial_answers():
    def objective(build):
        return pm.solve(build(), "numpy").objective

    builds = 3 * list(MODELS.values())
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(objective, builds)) == pytest.approx(list(map(objective, builds)), rel=1e-9)


def heavy_fill(rows):
    A = sp.random_array((rows, 3 * rows // 2), density=5 / rows, rng=np.random.default_rng(0))
    return pm.quadratic_program(**qps.qp(sp.eye_array(A.shape[1]), 1, A, -0.5, np.inf, -1))


def test_a_sparse_problem_whose_factor_would_fill_in_is_solved_without_one(capsys):
    assert pm.solve(heavy_fill(6000), "numpy", verbose=True).status == "optimal"
    assert "interior" not in capsys.readouterr().out


def test_a_factor_that_is_needed_and_cannot_fit_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr("pu_models.problem.memory.available_memory", lambda: 10**9)
    monkeypatch.setattr("pu_solvers.numpy_qp.augmented_lagrangian.method._MOST_STEPS", 1)
    with pytest.raises(pm.BackendError, match=r"sparse factor of about [\d,]+ entries needs [\d.]+ GB"):
        pm.solve(heavy_fill(20_000), "numpy")


def test_auto_does_not_give_a_factor_that_would_fill_in_to_a_compiled_solver():
    assert pm.solve(heavy_fill(6000)).solver == "numpy"
