"""Any convex QP: planted optima, the hard kinds of the Maros-Meszaros set, and problems with no solution."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment

import pu_models as pm
from pu_models.problem.ordering import factor_entries
from tests.solvers.numpy_qp import general_qps as qps


def solve(problem, **keywords):
    return pm.solve(pm.quadratic_program(**problem), "numpy", **keywords)


def near(optimum):
    return pytest.approx(optimum, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("seed", range(100))
def test_small_planted_optima_are_found(seed):
    problem, optimum = qps.planted(seed, 30)
    assert solve(problem).objective == near(optimum)


@pytest.mark.parametrize("seed", [*range(25), 36, 62, 63, 87, 101, 146, 148, 153, 193, 206])
def test_sparse_planted_optima_are_found_though_multipliers_are_unbounded_and_units_bad(seed):
    problem, optimum = qps.planted(seed, 400)
    assert solve(problem).objective == near(optimum)


def test_where_rounding_decides_the_certificate_neither_the_status_nor_the_bound_is_false():
    """Both its solutions and its multipliers run off along rays, to 1e8 and 1e7, and cancel the digits."""
    problem, optimum = qps.planted(244, 400)
    result = solve(problem, strict=False, time_limit=3)
    assert result.status in ("optimal", "inaccurate", "limit")
    assert result.objective_bound <= optimum + 1e-9 * abs(optimum)
    assert not result.certificate.ok or result.objective == near(optimum)


@pytest.mark.parametrize("huge", [1e10, 1e20, 1e30])
@pytest.mark.parametrize("seed", range(6))
def test_a_huge_number_serves_as_a_missing_side(seed, huge):
    problem, optimum = qps.planted(seed, 30)
    clipped = {side: problem[side].clip(-huge, huge) for side in ("lower", "upper", "lb", "ub")}
    assert solve(problem | clipped).objective == near(optimum)


@pytest.mark.parametrize(
    ("seed", "size"), [*((seed, 30) for seed in range(20)), (0, 300), (1, 300), (2, 300)]
)
@pytest.mark.parametrize(
    ("spoil", "status"), [(qps.made_infeasible, "infeasible"), (qps.made_unbounded, "unbounded")]
)
def test_a_problem_without_a_solution_is_told_apart(spoil, status, seed, size):
    assert solve(spoil(qps.planted(seed, size)[0], seed), strict=False).status == status


@pytest.mark.parametrize(("side", "status"), [(0.3, "optimal"), (0.4, "infeasible")])
def test_an_equality_on_fixed_variables_is_met_if_only_rounding_error_is_left(side, status):
    problem = qps.qp(np.eye(3), [0, 0, -1], np.array([[1, 1, 0]]), side, side, [0.1, 0.2, 0], [0.1, 0.2, 4])
    assert solve(problem, strict=False).status == status


def test_the_message_names_the_row_that_cannot_be_met():
    result = solve(qps.qp(np.eye(2), 0, np.array([[1, -1], [1, 1]]), [-5, 3], np.inf, 0, 1), strict=False)
    assert result.status == "infeasible"
    assert result.conflict == pytest.approx({"rows[1]": 1, "x[0].ub": -1, "x[1].ub": -1})
    assert "'rows[1]', 'x[0].ub' and 'x[1].ub'" in result.message


# The optima in the next two tests are PIQP's, at a tolerance of 1e-9.
@pytest.mark.parametrize(("waves", "optimum"), [(1, 498.838014), (4, 1963.248184)])
def test_a_convex_fit_does_not_stop_at_the_almost_feasible_point_of_objective_25(waves, optimum):
    assert solve(qps.convex_fit(10_000, lambda t: np.sin(waves * np.pi * t))).objective == near(optimum)


def test_a_grid_is_solved_by_a_sparse_factorisation(capsys):
    assert solve(qps.boundary_control(100), verbose=True).objective == near(-4.74422716)
    assert "sparse" in capsys.readouterr().out


def test_a_few_dense_rows_leave_a_small_system(capsys):
    problem, optimum = qps.dense_rows(20_000)
    assert solve(problem, verbose=True).objective == near(optimum)
    assert "sparse" not in capsys.readouterr().out


def test_a_degenerate_assignment_lp_has_the_hungarian_optimum():
    cost, each, every = np.random.default_rng(0).integers(0, 90, (60, 60)), sp.eye_array(60), np.ones((1, 60))
    sums = sp.vstack([sp.kron(each, every), sp.kron(every, each)])
    problem = qps.qp(sp.csr_array((3600, 3600)), cost.ravel(), sums, 1, 1, 0)
    assert solve(problem).objective == near(cost[linear_sum_assignment(cost)].sum())


@pytest.mark.parametrize("density", [0.005, 0.03, 0.3])
@pytest.mark.parametrize("size", [1, 2, 7, 200])
def test_the_fill_is_counted_exactly(size, density):
    half = sp.random_array((size, size), density=density, rng=np.random.default_rng(size))
    matrix = sp.csc_array(half + half.T + size * sp.eye_array(size))
    assert factor_entries(matrix) == np.count_nonzero(np.linalg.cholesky(matrix.toarray())) - size
