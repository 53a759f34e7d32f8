"""``optimal`` rests on a bound that no feasible point beats, whatever the columns."""

import itertools
import pickle
import subprocess
import sys

import dask.array as da
import numpy as np
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog

import pu_models as pm
from tests.certificate import raw_models

BACKENDS = ["numpy", "clarabel", "highs", "ipopt", "lbfgs"]


def declared(size, objective, *rows, **keywords):
    model = pyo.ConcreteModel()
    model.x = pm.variables(size, **keywords)
    x = pm.vector(model.x)
    model.objective = pm.Objective(expr=objective(x))
    model.rows = pyo.Constraint(range(len(rows)), rule=lambda _, i: rows[i](x))
    return model


@pytest.mark.parametrize("seed", range(30))
def test_no_status_and_no_bound_is_false_on_raw_columns(seed):
    case = raw_models.case(seed)
    result = pm.solve(case.model, strict=False)
    assert (result.status, raw_models.fault(case, result)) == ("optimal", None), case.name
    assert raw_models.fault(case, pm.solve(case.model, tol=1e-2, strict=False), 1e-2) is None
    for limit in (0.005, 0.02):
        assert raw_models.fault(case, pm.solve(case.model, time_limit=limit, strict=False)) is None


def polynomial(degree):
    """Raw powers of the year, the same span on centred years, and a response."""
    years = np.arange(1981, 2021.0)
    return np.vander(years, degree + 1), np.vander((years - 2000) / 20, degree + 1), np.cos(years / 9)


@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize("degree", [2, 4])
def test_every_backend_fits_raw_powers_of_the_year(solver, degree):
    X, Z, y = polynomial(degree)
    least = np.linalg.lstsq(Z, y)[1][0]
    result = pm.solve(declared(degree + 1, lambda x: pm.sum_squares(X @ x - y)), solver)
    assert result.objective == pytest.approx(least, rel=1e-6, abs=1e-7)
    assert result.objective_bound <= least * (1 + 1e-9)


@pytest.mark.parametrize("form", [sp.csr_array, lambda X: da.from_array(X, (15, -1))], ids=["sparse", "dask"])
def test_so_it_is_on_other_kinds_of_data(form):
    X, Z, y = polynomial(3)
    result = pm.solve(declared(4, lambda x: pm.sum_squares(form(X) @ x - y)))
    assert result.objective == pytest.approx(np.linalg.lstsq(Z, y)[1][0], rel=1e-6)


@pytest.mark.parametrize("solver", ["numpy", "clarabel", "highs"])
def test_least_deviations_on_a_minute_of_unix_times(solver):
    seconds, rng = np.arange(0.0, 60, 2), np.random.default_rng(0)
    y, ones, eye = seconds / 20 + rng.normal(size=30), np.ones(30), np.eye(30)
    free = [(None, None)] * 2 + [(0, None)] * 60
    least = linprog([0, 0, *ones, *ones], A_eq=np.c_[seconds, ones, eye, -eye], b_eq=y, bounds=free).fun
    model = declared(2, lambda x: pm.norm(np.c_[1.7e9 + seconds, ones] @ x - y, 1), bounds=(-1e9, 1e9))
    assert pm.solve(model, solver).objective == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("apart", [1e-3, 1e-6, 1e-9])
def test_the_gap_of_a_point_that_ignores_a_twin_column_is_its_true_error(apart, plugin):
    a, d, noise = np.random.default_rng(1).normal(size=(3, 50))
    X, y = np.c_[a, a + apart * d], a + d + noise
    least = np.linalg.lstsq(np.c_[a, (X[:, 1] - a) / apart], y)[1][0]
    name = plugin(lambda *_: pm.Answer(status="limit", x=[a @ y / (a @ a), 0]))
    result = pm.solve(declared(2, lambda x: pm.sum_squares(X @ x - y)), name, strict=False)
    assert (result.status, result.objective_bound) == ("limit", pytest.approx(least, rel=1e-2))
    assert result.objective_bound <= least * (1 + 1e-9)
    assert result.certificate.gap == pytest.approx(1 - result.objective_bound / result.objective)


def test_a_maximised_model_is_bounded_from_above_and_a_non_convex_one_not_at_all():
    model = declared(2, lambda x: x.sum(), lambda x: pm.norm(x) <= 1)
    model.objective.sense = pyo.maximize
    assert 2**0.5 - 1e-12 <= pm.solve(model).objective_bound <= 2**0.5 * (1 + 1e-6)
    assert pm.solve(declared(2, lambda x: -pm.norm(x - 0.1, 1), bounds=(-1, 1))).objective_bound == -np.inf


@pytest.mark.parametrize("solver", ["auto", "clarabel", "highs"])
@pytest.mark.parametrize("big", [1e6, 1e9, 1e12])
def test_nothing_leaks_through_a_big_m(big, solver):
    rows = (lambda x: x[0] <= big * (x[1] - x[2]), lambda x: x[1] <= x[2], lambda x: x[2] >= 0.25)
    result = pm.solve(model := declared(3, lambda x: -x[0], *rows, bounds=(0, 2)), solver, strict=False)
    assert result.status != "optimal" or result.objective == pytest.approx(0, abs=1e-6)
    model.x.set_values({0: 0.1, 1: 0.5 + 0.1 / big, 2: 0.5})
    model.x[0].setub(0.1)
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    assert not pm.certify(model).ok


@pytest.mark.parametrize("narrow", [1e-4, 1e-8])
def test_a_long_wedge_is_bounded_and_a_slight_tilt_is_not(narrow):
    wedge = declared(
        2, lambda x: -x[1], lambda x: abs(x[1] - x[0]) <= 2, lambda x: x[0] <= (1 - narrow) * x[1]
    )
    assert pm.solve(wedge).objective == pytest.approx(-2 / narrow, rel=1e-5)
    tilted = declared(2, lambda x: x[1] - (1 + narrow) * x[0], lambda x: x[0] <= x[1], bounds=(0, None))
    assert pm.solve(tilted, strict=False).status == "unbounded"


@pytest.mark.parametrize("solver", ["highs", "pyomo:highs"])
def test_the_integers_gap_is_set_against_the_objective_itself(solver):
    rng = np.random.default_rng(0)
    sizes = rng.integers(10, 60, 14)
    costs, choices = sizes + rng.integers(0, 8, 14), np.array(list(itertools.product((0, 1), repeat=14)))
    need = sizes.sum() // 2
    model = declared(
        15,
        lambda x: 1e8 * (1 - x[14]) + costs @ x[:14],
        lambda x: sizes @ x[:14] >= need * x[14],
        domain=pyo.Binary,
    )
    best = (choices @ costs)[choices @ sizes >= need].min()
    assert pm.solve(model, solver).objective == pytest.approx(best)


@pytest.mark.parametrize("size", [2, 40])
def test_the_tip_of_a_subtracted_norm_is_left_along_the_one_axis_that_descends(size):
    costs = np.where(np.arange(size) == size - 1, 0.9, 1.5)
    model = declared(size, lambda x: costs @ x - pm.norm(x), bounds=(0, 10))
    model.x.set_values(dict.fromkeys(range(size), 0))
    assert not pm.certify(model).ok
    assert pm.solve(model).objective == pytest.approx(-1)


def test_a_row_that_is_undefined_at_a_trial_point_does_not_end_the_process():
    program = """
import pyomo.environ as pyo, pu_models as pm
m = pyo.ConcreteModel()
m.x = pyo.Var(bounds=(-3, 3))
m.row, m.cost = pyo.Constraint(expr=pyo.log(1 - 2 * m.x) <= 1), pyo.Objective(expr=-m.x)
print(pm.solve(m, "ipopt", strict=False, time_limit=2).status)
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=100).returncode == 0


def test_values_are_by_name_and_need_no_model():
    model = declared(2, lambda x: pm.sum_squares(x - [1, 2]))
    model.part = pyo.Block()
    model.part.t = pyo.Var(initialize=3)
    values = pickle.loads(pickle.dumps(pm.solve(model).values))
    assert values == {"x": pytest.approx([1, 2]), "part.t": 3}
