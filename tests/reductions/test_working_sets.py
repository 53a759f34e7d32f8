"""A backend gets few of the columns or rows, and the answer is that of the whole problem."""

import numpy as np
import pytest

import pu_models as pm
from pu_solvers.clarabel import ClarabelBackend
from pu_solvers.numpy_qp import NumpyBackend
from tests import twins

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 600))
Y = X[:, :4] @ [3, -2, 1, 1] + RNG.normal(0, 0.1, 30)

SPARSE = {
    "penalty": lambda f, w: [f.norm(X @ w - Y) + 2 * f.norm(w, 1)],
    "ball": lambda f, w: [f.sum_squares(X @ w - Y), f.norm(w, 1) <= 5],
    "fit": lambda f, w: [f.norm(w, 1), f.norm(X @ w - Y) <= 3],
    "equations": lambda f, w: [f.norm(w, 1), X @ w == Y],
    "signs": lambda f, w: [f.sum_squares(X @ w - Y) + 30 * f.norm(w, 1), w[:9] >= 0],
    "groups": lambda f, w: [
        f.sum_squares(X @ w - Y) + 50 * f.sum(f.norm(w.reshape((200, 3), order="C"), axis=1))
    ],
    "sorted": lambda f, w: [f.sum_squares(X @ w - Y) + f.dotsort(f.abs(w), np.repeat([60.0, 30], [5, 595]))],
}


def sizes_given(backend, monkeypatch):
    sizes, solve = [], backend.solve
    monkeypatch.setattr(
        backend, "solve", lambda s, p, o: sizes.append((p.n_variables, p.n_rows)) or solve(s, p, o)
    )
    return sizes


@pytest.mark.parametrize(("name", "backend"), [("numpy", NumpyBackend), ("clarabel", ClarabelBackend)])
@pytest.mark.parametrize("form", SPARSE)
def test_a_sparse_solution_is_found_on_few_columns(form, name, backend, monkeypatch):
    def declare(f):
        return SPARSE[form](f, f.variable(600))

    monkeypatch.setattr("pu_models.reductions.column_generation._WORTH", 0)
    sizes = sizes_given(backend, monkeypatch)
    assert pm.solve(twins.ours(declare), name).objective == pytest.approx(
        twins.theirs(declare).value, rel=1e-6
    )
    assert max(sizes)[0] < 600


def test_a_dense_solution_gets_all_its_columns(monkeypatch):
    def declare(f):
        w = f.variable(600)
        return [f.sum_squares(X @ w - Y) + f.sum_squares(w) + f.norm(w, 1) / 1000]

    monkeypatch.setattr("pu_models.reductions.column_generation._WORTH", 0)
    assert pm.solve(twins.ours(declare)).objective == pytest.approx(twins.theirs(declare).value, rel=1e-6)


def test_too_few_columns_to_be_feasible_leave_no_slopes_behind(monkeypatch):
    rng = np.random.default_rng(0)
    A, B, first = np.eye(10) + rng.normal(size=(10, 10)) / 40, rng.normal(size=(10, 4)), rng.normal(size=10)

    def declare(f):
        x, u = f.variable((10, 31)), f.variable((4, 30))
        cost = f.sum(f.max(f.abs(x), axis=0)) + f.sum(f.abs(u))
        return cost, x[:, 1:] == A @ x[:, :-1] + B @ u, x[:, 0] == first, f.abs(u) <= 1

    monkeypatch.setattr("pu_models.reductions.column_generation._WORTH", 0)
    assert pm.solve(twins.ours(declare), "numpy").objective == pytest.approx(twins.theirs(declare).value)


def test_any_backend_gets_few_of_many_rows(monkeypatch):
    A = RNG.normal(size=(5000, 5))

    def declare(f):
        w = f.variable(5)
        return f.sum_squares(w - 1), A @ w <= 1

    monkeypatch.setattr("pu_models.reductions.row_generation._WORTH", 0)
    sizes = sizes_given(ClarabelBackend, monkeypatch)
    assert pm.solve(twins.ours(declare), "clarabel").objective == pytest.approx(
        twins.theirs(declare).value, rel=1e-6
    )
    assert max(rows for _, rows in sizes) < 500
