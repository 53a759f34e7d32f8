"""No choice of origin or units, and no large term beside it, changes what is made of a problem."""

from dataclasses import dataclass

import numpy as np
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import pu_models as pm
from tests.certificate import raw_models
from tests.reference import SOLVERS, labelled_data, pu_data

FORMS = ["shifted", "columns", "rows", "objective", "padded", "padded with a square", "all units"]
each_solver = pytest.mark.parametrize("solver", [*SOLVERS, "clarabel"])
seeds = st.integers(0, 10**6)


def planted(seed, kind):
    """A small QP or LP with one solution, on a grid that a shift by 2³⁰ keeps exact."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 7))
    x, active = rng.integers(-8, 9, n) / 4, n if kind == "LP" else int(rng.integers(n))
    A = rng.integers(-3, 4, (n + 2, n)).astype(float)
    A[:n] += 12 * np.eye(n)
    root = rng.integers(-2, 3, (n, n))
    P = np.zeros((n, n)) if kind == "LP" else root.T @ root + np.eye(n)
    y = np.append(rng.integers(1, 9, active) / 4, np.zeros(n + 2 - active))
    lower = A @ x - (y == 0) * rng.integers(1, 5, n + 2)
    qp = {
        "P": P,
        "q": A.T @ y - P @ x,
        "A": A,
        "lower": lower,
        "lb": np.where(rng.random(n) < 0.5, x - 3, -np.inf),
    }
    return qp | {"ub": np.full(n, np.inf)}, x, y


def from_catalogue(seed, kind):
    """A catalogue model's standard form, with its solution as `numpy` finds it in plain units."""
    X, y, _ = labelled_data(n=12, m=2, seed=seed)
    X = np.round(8 * X) / 8
    if kind == "hinge":
        model = pm.warm_start_svm(X, y, w0=np.zeros(2), lam=1, loss="hinge", intercept=False)
    else:
        model = pm.pu_double_hinge(X[:4], X[4:], prior=0.5, lam=0.25)
        model.b.fix(0.25)
    form = pm.standard_form(model)
    qp = {"P": form.H.toarray(), "q": form.f, "A": -form.L.toarray(), "lower": -form.k, "lb": form.l}
    plain = pm.quadratic_program(**(qp := qp | {"ub": np.full(len(form.f), np.inf)}))
    result = pm.solve(plain, "numpy")
    return qp, result.value(plain.x), result.dual(plain.rows)


@dataclass
class Twin:
    """The model in ``origin + units·x``, with its rows and objective multiplied by factors."""

    model: pyo.ConcreteModel
    origin: np.ndarray
    units: np.ndarray
    prices: np.ndarray

    def plain(self, result):
        return (result.value(self.model.x)[: len(self.units)] - self.origin) / self.units

    def hold(self, x, y):
        self.model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
        self.model.x.set_values(
            dict(enumerate([*(self.origin + self.units * x), 1.0][: len(self.model.x)])), True
        )
        self.model.dual.update(zip(self.model.rows.values(), self.prices * y, strict=True))


def disguised(qp, form, seed):
    rng, (m, n) = np.random.default_rng(seed), qp["A"].shape

    def factors(size, *forms):
        return 2.0 ** (rng.integers(-20, 21, size) * (form in (*forms, "all units")))

    origin = 2.0**30 * rng.integers(1, 3, n) * (form == "shifted")
    units, rows, cost = factors(n, "columns"), factors(m, "rows"), factors(None, "objective")
    P, A = cost * qp["P"] / np.outer(units, units), rows[:, None] * qp["A"] / units
    q, lower = cost * qp["q"] / units - P @ origin, rows * qp["lower"] + A @ origin
    lb, ub = (origin + units * qp[side] for side in ("lb", "ub"))
    if form.startswith("padded"):
        square = 1e9 * form.endswith("square")
        P, A = sp.block_diag([P, [[square]]]), np.column_stack([A, np.zeros(m)])
        q, lb, ub = np.append(q, -square or 1e9), np.append(lb, -5 if square else 1), np.append(ub, 2)
    return Twin(pm.quadratic_program(P, q, A=A, lower=lower, lb=lb, ub=ub), origin, units, cost / rows)


KINDS = {"LP": planted, "QP": planted, "hinge": from_catalogue, "double hinge": from_catalogue}
kinds = st.sampled_from(list(KINDS))


@each_solver
@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=8)
@given(seeds, kinds)
def test_the_solution_is_that_of_the_plain_twin(solver, form, seed, kind):
    qp, x, _ = KINDS[kind](seed, kind)
    twin = disguised(qp, form, seed)
    result = pm.solve(twin.model, solver)
    assert twin.plain(result) == pytest.approx(x, abs=2e-3)


def without_an_optimum(seed, status):
    qp, _, _ = planted(seed, "LP" if seed % 2 else "QP")
    A, lower, n = qp["A"], qp["lower"], len(qp["q"])
    if status == "infeasible":
        return qp | {"A": np.vstack([A, -A[0] - A[1]]), "lower": np.append(lower, 0.25 - lower[0] - lower[1])}
    widened = {"P": np.pad(qp["P"], (0, 1)), "A": np.column_stack([A, np.arange(n + 2) % 2])}
    return qp | widened | {k: np.append(qp[k], v) for k, v in (("q", -0.0625), ("lb", 0), ("ub", np.inf))}


@each_solver
@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=4)
@given(seeds, st.sampled_from(["infeasible", "unbounded"]))
def test_a_problem_without_an_optimum_is_proved_so(solver, form, seed, status):
    result = pm.solve(disguised(without_an_optimum(seed, status), form, seed).model, solver, strict=False)
    assert (result.status, result.certified) == (status, True)


@pytest.mark.parametrize("form", ["plain", *FORMS])
@given(seeds, kinds, st.sampled_from([-0.02, 0.02]))
def test_the_optimum_passes_and_a_spoiled_point_fails(form, seed, kind, error):
    qp, x, y = KINDS[kind](seed, kind)
    twin = disguised(qp, form, seed)
    twin.hold(x, y)
    assert pm.certify(twin.model).ok
    twin.model.del_component("dual")
    twin.hold(x + error * (np.arange(len(x)) == seed % len(x)), y)
    assert not pm.certify(twin.model).ok


@each_solver
@pytest.mark.parametrize(("shift", "unit", "pad"), [(1.7e9, 1, 0), (0, 1e6, 0), (0, 1e-6, 0), (0, 1, 1e9)])
@pytest.mark.parametrize("loss", [pm.losses.hinge, pm.losses.logistic])
def test_a_loss_in_other_units_has_the_same_minimiser(solver, loss, shift, unit, pad):
    X = np.round(8 * pu_data()[1]) / 8

    def minimiser(shift, unit, pad):
        model = pyo.ConcreteModel()
        model.w, model.pad = pm.variables(X.shape[1]), pyo.Var(bounds=(1, 2))
        w = (pm.vector(model.w) - shift) / unit
        model.objective = pm.Objective(expr=pm.sum_loss(loss, X @ w) + pm.sum_squares(w) + pad * model.pad)
        return pm.solve(model, solver).value(w)

    assert minimiser(shift, unit, pad) == pytest.approx(minimiser(0, 1, 0), abs=2e-3)


@each_solver
@pytest.mark.parametrize("decades", [16, 30])
def test_rows_of_next_to_no_weight_hold_up_no_certificate(solver, decades):
    X, y, _ = labelled_data(n=60)
    weights = 10 ** np.random.default_rng(0).uniform(-decades, 0, 60)
    ours, heavy = (
        pm.weighted_hinge(X, y, lam=0.01, weights=w) for w in (weights, weights * (weights > 1e-10))
    )
    assert pm.solve(ours, solver).objective == pytest.approx(pm.solve(heavy).objective, rel=1e-5)


@pytest.mark.parametrize("bound", [None, 1e15])
def test_a_tiny_slope_over_a_huge_range_fails(bound):
    model = pm.quadratic_program(None, [1, -1e-14], A=[[1, 1]], lower=1, lb=[1, 0], ub=[2, bound])
    model.x.set_values({0: 1, 1: 0})
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    assert not pm.certify(model).ok


@pytest.mark.parametrize("solver", ["numpy", "clarabel"])
@pytest.mark.parametrize("limit", [5, 1e6])
def test_a_penalty_that_no_feasible_point_pays_is_zero(solver, limit):
    m = pyo.ConcreteModel()
    m.x = pm.variables(3)
    x = pm.array(m.x)
    m.ball = pyo.Constraint(expr=pm.norm(x - 1) <= 1)
    m.objective = pm.Objective(expr=pm.pos(x - limit).sum())
    result = pm.solve(m, solver)
    assert (result.status, result.objective) == ("optimal", 0)


@pytest.mark.parametrize(("outer", "inner", "unit"), [(1e-10, 1, 1), (1, 1e-10, 1), (1, 1, 1e-10)])
def test_a_variable_that_bounds_a_tiny_cost_has_its_size(outer, inner, unit):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(30, 4)), rng.normal(size=30)
    m = pyo.ConcreteModel()
    m.w, m.t = pm.variables(4), pyo.Var()
    m.cost = pyo.Constraint(expr=outer * pm.norm(inner * (X @ pm.array(m.w) - unit * y)) <= m.t)
    m.objective = pyo.Objective(expr=m.t)
    result, least = pm.solve(m), np.sqrt(np.linalg.lstsq(X, y)[1][0])
    assert [1e10 * result.objective, 1e10 * result.objective_bound] == pytest.approx([least] * 2, rel=2e-6)


@pytest.mark.parametrize(
    ("rows", "least"),
    [
        (lambda w: pm.norm(w) <= 1e-9, -2e-9),
        (lambda w: w @ w <= 1e-16, -2e-8),
        (lambda w: pm.geo_mean(w) >= 1e-9, 4e-9),
    ],
)
def test_a_tiny_radius_gives_its_variables_their_size(rows, least):
    m = pyo.ConcreteModel()
    m.w = pm.variables(4)
    m.ball = pyo.Constraint(expr=rows(pm.array(m.w)))
    m.objective = pm.Objective(expr=pm.array(m.w).sum())
    assert pm.solve(m).objective / least == pytest.approx(1, abs=1e-5)


def test_a_multiplier_that_balances_a_huge_cost_casts_no_doubt():
    m = pyo.ConcreteModel()
    m.w = pm.variables(2)
    m.limit = pyo.Constraint(expr=pm.array(m.w).sum() <= 0)
    m.objective = pm.Objective(expr=1e9 * pm.sum_squares(pm.array(m.w) - 5))
    assert pm.solve(m).value(m.w) == pytest.approx([0, 0], abs=1e-9)


@pytest.mark.parametrize("limit", [4e6, 4e9])
def test_a_tiny_optimum_that_is_not_zero_has_its_own_digits(limit):
    m = pyo.ConcreteModel()
    m.w = pm.variables(4)
    w = pm.array(m.w)
    m.slow = pyo.Constraint(expr=(1 / w).sum() <= limit)
    m.objective = pm.Objective(expr=w.sum())
    assert pm.solve(m).objective == pytest.approx(16 / limit, rel=1e-4, abs=0)


@pytest.mark.parametrize("seed", [950, 1134, 1377, 1922])
def test_the_bound_allows_for_the_rounding_in_a_cost_that_sums_raw_columns(seed):
    drawn = raw_models.case(seed)
    assert raw_models.fault(drawn, pm.solve(drawn.model)) is None
