"""Which backend ``auto`` takes, when it hands over, and what no backend is given in a costly form."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment

import pu_models as pm
from pu_models.backend.sparsity import filled_share
from pu_models.backend.work import Structure
from pu_models.problem import DiagonalBlock, Matrix, SparseData
from pu_models.problem.errors import TooLargeError
from pu_solvers.clarabel import ClarabelBackend
from tests import twins

RNG = np.random.default_rng(0)
TABLE = RNG.normal(size=(12, 2)) @ RNG.normal(size=(2, 12)) + 5 * (RNG.random((12, 12)) < 0.1)


def robust_pca(f):
    low_rank = f.variable(TABLE.shape)
    return [f.norm(low_rank, "nuc") + f.sum(f.abs(TABLE - low_rank)) / 3.5]


def test_a_network_goes_to_the_simplex_method_and_ends_on_a_vertex():
    cost = np.random.default_rng(0).random((30, 30))

    def declare(f):
        plan = f.variable(cost.shape, bounds=(0, None))
        return f.sum(f.times(cost, plan)), f.sum(plan, axis=0) == 1, f.sum(plan, axis=1) == 1

    result = pm.solve(model := twins.ours(declare))
    assert result.solver == "highs"
    assert np.array_equal(result.value(model.x0).argmax(axis=1), linear_sum_assignment(cost)[1])


@pytest.mark.parametrize(("rival", "solver"), [(1e-9, "clarabel"), (1e3, "numpy")])
def test_the_first_choice_hands_over_once_it_has_used_the_next_ones_work(monkeypatch, rival, solver):
    monkeypatch.setattr(ClarabelBackend, "priority", classmethod(lambda cls, problem: 55))
    monkeypatch.setattr(Structure, "compiled", rival)
    result = pm.solve(twins.ours(robust_pca))
    assert (result.solver, result.objective) == (solver, pytest.approx(twins.theirs(robust_pca).value))
    assert pm.solve(twins.ours(robust_pca), "numpy").solver == "numpy"


def test_the_first_choice_resumes_if_the_next_fails_on_a_large_problem(monkeypatch):
    monkeypatch.setattr(ClarabelBackend, "priority", classmethod(lambda cls, problem: 55))
    monkeypatch.setattr(ClarabelBackend, "solve", lambda *_: pm.Answer(status="failed"))
    monkeypatch.setattr(Structure, "compiled", 1e-9)
    monkeypatch.setattr("pu_models.solving.run._SMALL", 0)
    assert pm.solve(twins.ours(robust_pca)).status == "optimal"


@pytest.mark.parametrize(
    ("matrix", "share"),
    [
        (sp.diags_array([1.0] * 5, offsets=range(5), shape=(400, 400)), 5 / 400),
        (sp.kron(np.ones((20, 30)), sp.eye_array(20)), 1 / 20),
        (sp.kron(sp.eye_array(20), np.ones((20, 30))), 1 / 20),
        (sp.random_array((400, 400), density=0.05, rng=0), 1),
    ],
)
def test_bands_and_repeated_blocks_fill_little_of_a_factor(matrix, share):
    assert filled_share(SparseData(matrix)) == pytest.approx(share, rel=0.02)


def test_a_band_in_a_dense_array_is_solved_as_a_sparse_matrix():
    blur, y = np.triu(np.tri(400, k=7)), np.random.default_rng(0).normal(size=400)

    def declare(f):
        x = f.variable(400, bounds=(0, None))
        return [f.norm(blur @ x - y) + f.sum(x)]

    result = pm.solve(twins.ours(declare))
    assert (result.solver, result.objective) == ("clarabel", pytest.approx(twins.theirs(declare).value))


def test_the_lovasz_number_of_an_odd_cycle_takes_one_solve(monkeypatch):
    nodes, calls, solve = np.arange(15), [], ClarabelBackend.solve

    def declare(f):
        X = f.variable((15, 15), symmetric=True)
        return -f.sum(X), f.trace(X) == 1, X[nodes, (nodes + 1) % 15] == 0, X >> 0

    monkeypatch.setattr(ClarabelBackend, "solve", lambda *given: calls.append(1) or solve(*given))
    cosine = np.cos(np.pi / 15)
    assert pm.solve(twins.ours(declare), "clarabel").objective == pytest.approx(-15 * cosine / (1 + cosine))
    assert len(calls) == 1


def test_clarabel_refuses_a_cone_whose_block_would_fill_the_memory():
    def declare(f):
        X = f.variable((700, 700), symmetric=True)
        return f.trace(X), X >> 0

    with pytest.raises(TooLargeError, match="semidefinite cones"):
        pm.solve(twins.ours(declare), "clarabel")


@pytest.mark.parametrize("solver", ["clarabel", "highs"])
def test_a_factor_model_reaches_a_qp_solver_with_its_squares_not_multiplied_out(monkeypatch, solver):
    factors, returns, entries = RNG.normal(size=(5, 400)), RNG.normal(size=400), []

    def declare(f):
        w = f.variable(400, bounds=(0, None))
        return f.sum_squares(factors @ w - 1) + f.sum_squares(w) - returns @ w, f.sum(w) == 1

    sparse = pm.Problem.sparse
    monkeypatch.setattr(pm.Problem, "sparse", lambda p: entries.append(sparse(p).P.nnz) or sparse(p))
    result = pm.solve(twins.ours(declare), solver)
    assert result.objective == pytest.approx(twins.theirs(declare).value, abs=1e-6)
    assert solver == "clarabel" or entries
    assert max(entries, default=0) <= 405


def test_a_power_with_infinite_curvature_reaches_clarabel_as_cones():
    returns = RNG.normal(0, 0.05, 50)

    def declare(f):
        w = f.variable(50)
        return f.sum(f.abs(w - 0.02) ** 1.5) - returns @ w, f.sum(w) == 1

    result = pm.solve(twins.ours(declare), "clarabel")
    assert result.objective == pytest.approx(twins.theirs(declare).value, abs=1e-6)
    assert result.iterations < 100


def test_a_conflict_is_found_beside_a_logarithm_that_it_drives_to_its_edge():
    def declare(f):
        x = f.variable(400)
        return f.sum_squares(x - 5), f.max(f.cumsum(x)) <= 1, f.sum(f.log(x - 1)) >= 20

    assert pm.solve(twins.ours(declare), strict=False).status == "infeasible"


def test_the_absolute_values_of_a_long_sparse_sum_are_read_at_once(monkeypatch):
    steps = np.arange(50_000)
    differences = Matrix((50_000, 50_001), (DiagonalBlock(steps + 1), DiagonalBlock(steps, -2.0)))
    band = Matrix(differences.shape, differences.blocks + Matrix.from_sparse(sp.eye(50_000, 50_001)).blocks)
    monkeypatch.setattr(Matrix, "take", None)
    assert np.array_equal(band.abs_matvec(np.ones(50_001)), np.full(50_000, 2.0))


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_the_root_of_a_sum_of_squares_is_a_norm(axis):
    def model(norm):
        def declare(f):
            x = f.variable(TABLE.shape)
            return [f.sum(norm(x - TABLE)) + f.sum_squares(x)]

        return twins.ours(declare)

    spelled = pm.solve(model(lambda v: np.sqrt((v**2).sum(axis=axis))))
    assert spelled.status == "optimal"
    assert spelled.objective == pytest.approx(pm.solve(model(lambda v: pm.norm(v, axis=axis))).objective)


def test_a_sparse_lp_that_an_interior_point_method_gets_wrong_goes_to_the_simplex_method(monkeypatch):
    rng = np.random.default_rng(0)
    A, cost = sp.random_array((400, 800), density=0.01, rng=rng), rng.normal(size=800)
    sides, run = A @ rng.random(800), ClarabelBackend.run
    monkeypatch.setattr(ClarabelBackend, "run", lambda *asked: replace(run(*asked), x=np.ones(800)))
    result = pm.solve(pm.quadratic_program(None, cost, A=A, lower=sides, upper=sides, lb=0, ub=2))
    assert (result.status, result.solver) == ("optimal", "highs")


def test_a_point_just_outside_a_semidefinite_cone_is_priced_by_its_multiplier():
    rng = np.random.default_rng(0)
    places, vectors = rng.random((26, 2)), np.eye(26, 22, -4)
    vectors[:6] = np.hstack([places[:6], np.zeros((6, 20))])
    i, j = np.nonzero(np.triu(np.linalg.norm(places[:, None] - places, axis=2) < 0.5, 1))
    pairs = vectors[i] - vectors[j]
    measured = np.square(places[i] - places[j]).sum(axis=1) * rng.normal(1, 0.1, len(i))

    def declare(f):
        gram = f.variable((22, 22), symmetric=True)
        misses = f.sum(f.times(pairs @ gram, pairs), axis=1) - measured
        return f.norm(misses, 1), gram[:2, :2] == np.eye(2), gram >> 0

    result = pm.solve(twins.ours(declare), "clarabel")
    assert result.objective == pytest.approx(twins.theirs(declare).value, rel=1e-6)
    assert result.iterations < 40


def test_a_backend_that_was_given_options_does_not_hand_over_to_one_that_would_refuse_them(monkeypatch):
    rng = np.random.default_rng(0)
    A, cost = sp.random_array((400, 800), density=0.01, rng=rng), rng.normal(size=800)
    sides, run, spoilt = A @ rng.random(800), ClarabelBackend.run, [{"x": np.ones(800)}]
    monkeypatch.setattr(ClarabelBackend, "run", lambda *a: replace(run(*a), **(spoilt or [{}]).pop()))
    model = pm.quadratic_program(None, cost, A=A, lower=sides, upper=sides, lb=0, ub=2)
    result = pm.solve(model, options={"max_iter": 150})
    assert (result.status, result.solver) == ("optimal", "clarabel")
