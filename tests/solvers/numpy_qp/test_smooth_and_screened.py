"""Newton steps for smooth losses and least squares, and the screening of long groups of rows."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

from pu_models import QuadraticLoss, SmoothLoss
from tests.compiled import proved, solve_compiled

from . import tall_problems as tall
from .tall_problems import SOFTPLUS, Builder, build, labelled, solved


def coefficients(estimator):
    return np.append(estimator.coef_, estimator.intercept_)


@pytest.mark.parametrize(
    ("n", "m", "kind"), [(5000, 20, "linear"), (3000, 40, "sparse"), (40, 700, "linear")]
)
def test_logistic_regression_equals_scikit_learn(n, m, kind):
    phi, y = labelled(n, m, kind=kind)
    model = Builder(phi, lam=1)
    model.term(SOFTPLUS, 1.0, scale=-y)
    expected = coefficients(LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(phi, y))
    assert solved(model.problem()).x == pytest.approx(expected, abs=1e-5)


def test_sparse_data_that_is_tall_and_wide_needs_no_factorisation():
    rng = np.random.default_rng(0)
    model = Builder(sp.random_array((5000, 6000), density=1e-3, format="csr", rng=rng), lam=1)
    model.term(SOFTPLUS, 1.0, scale=rng.choice([-1.0, 1.0], 5000))
    assert solved(model.problem()).iterations < 15


def test_a_loss_that_overflows_on_a_long_step():
    rng = np.random.default_rng(0)
    phi = rng.normal(size=(3000, 5))
    counts = rng.poisson(np.exp(7 + phi[:, 0]))
    model = Builder(phi, lam=1)
    model.term(SmoothLoss(np.exp, np.exp, np.exp), 1 / 3000)
    model.linear -= np.append(counts @ phi, counts.sum()) / 3000
    expected = coefficients(PoissonRegressor(solver="newton-cholesky", tol=1e-10).fit(phi, counts))
    assert solved(model.problem()).x == pytest.approx(expected, abs=1e-6)


def test_least_squares_takes_one_gram_product(rows_read):
    phi, y = labelled(5000, 20)
    model = Builder(phi, lam=1)
    model.term(QuadraticLoss(0.5, 0, 0), 1.0, offset=-y)
    assert solved(model.problem()).x == pytest.approx(coefficients(Ridge().fit(phi, y)), abs=1e-9)
    assert rows_read["gram"] == 5000


def test_a_smooth_loss_under_bounds_ranges_and_equalities():
    model = build(tall.logistic, *labelled(3000, 15))
    tall.constrain(model, np.random.default_rng(0))
    solved(model.problem())


def test_a_smooth_loss_beside_slacks():
    phi, y = labelled(2000, 10)
    model = build(tall.hinge, phi, y)
    model.term(SOFTPLUS, 1 / 2000, scale=-y)
    solved(model.problem())


@pytest.mark.parametrize("form", [tall.double_hinge, tall.squared_hinge, tall.logistic])
def test_a_limit_on_every_score_is_met_from_few_of_its_rows(form, rows_read):
    phi, y = labelled(12_000, 20, kind="rbf")
    model = build(form, phi, y)
    model.rows(model.scores(), lower=-1.2, upper=0.5)
    x = solved(model.problem()).x
    assert (phi @ x[model.alpha] + x[model.b]).max() == pytest.approx(0.5, abs=1e-6)
    assert rows_read["gram"] < 15 * 12_000


def separation(gap):
    phi, y = labelled(5000, 6)
    phi[:, 0] = y * (np.abs(phi[:, 0]) + gap)
    model = Builder(phi, lam=1)
    model.rows(model.scores(y), lower=1)
    return model.problem()


def test_a_hard_margin():
    problem = separation(0.5)
    assert solved(problem).x == pytest.approx([2, 0, 0, 0, 0, 0, 0], abs=0.02)


def test_a_hard_margin_between_classes_that_overlap_is_infeasible():
    assert proved(solve_compiled(separation(-0.01))) == "infeasible"


def test_a_row_that_screening_leaves_out_can_be_all_that_bounds_the_problem():
    phi = np.zeros((3000, 1))
    phi[1] = 1
    model = Builder(phi, lam=0, intercept=False)
    model.linear[:] = -1
    model.rows(model.scores(), upper=2)
    assert solve_compiled(model.problem()).x == pytest.approx([2])
