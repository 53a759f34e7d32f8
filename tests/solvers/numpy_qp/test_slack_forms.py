"""Every way to state a loss through slacks takes the piecewise route, and ends at the optimum."""

import numpy as np
import pytest

from pu_models import Options
from pu_models.problem import DiagonalBlock
from pu_solvers.numpy_qp.interior import InteriorPoint
from tests.compiled import proved, solve_compiled

from . import tall_problems as tall
from .tall_problems import build, kkt_error, labelled, solved, traced

each_form = pytest.mark.parametrize("form", tall.SLACK_FORMS)


@each_form
@pytest.mark.parametrize(("n", "m", "kind"), [(80, 30, "linear"), (1500, 12, "rbf"), (4500, 20, "sparse")])
def test_the_optimum_is_that_of_the_interior_point_method(form, n, m, kind):
    problem = build(form, *labelled(n, m, kind=kind), lam=0.1 if n < 100 else 1e-3).problem()
    reference = InteriorPoint().solve(problem, Options(tol=1e-8))
    assert problem.objective(solved(problem).x) == pytest.approx(problem.objective(reference.x), abs=1e-6)


@each_form
@pytest.mark.parametrize("seed", [1, 2])
def test_bounds_ranges_and_dependent_equalities_stay_on_the_route(form, seed):
    rng = np.random.default_rng(seed)
    model = build(form, *labelled(2000, 15, seed), weights=rng.exponential(size=2000) / 2000)
    tall.constrain(model, rng)
    problem = model.problem()
    answer = solved(problem)
    assert (problem.lb <= answer.x).all()
    assert (answer.x <= problem.ub).all()


@pytest.mark.parametrize(
    "form",
    [tall.double_hinge, tall.hinge, tall.hinge_with_scaled_rows, tall.squared_hinge, tall.squared_tube],
)
def test_rows_that_are_switched_off_or_weigh_nothing_do_not_count(form):
    phi, y = labelled(3000, 10)
    off, weightless = np.random.default_rng(0).random((2, 3000)) < 0.1
    model = build(form, phi, y, weights=~weightless / 3000)
    model.switch_off(off)
    problem = model.problem()
    answer = solved(problem)
    assert not any(duals[off].any() for duals in problem.split_rows(answer.y))


@pytest.mark.parametrize("form", [tall.double_hinge, tall.quantile_in_one_row, tall.logistic])
def test_monotone_coefficients(form):
    model = build(form, *labelled(3000, 25, kind="rbf"))
    model.side_rows(np.diff(np.eye(25), axis=0), lower=0)
    steps = np.diff(solved(model.problem()).x[model.alpha])
    assert -1e-8 < steps.min() < 1e-6


def test_an_absolute_value_penalty_needs_one_working_set():
    model = build(tall.double_hinge, *labelled(6000, 40, kind="rbf"))
    sizes = model.variables(40, cost=1e-3)
    for sign in (1.0, -1.0):
        model.rows([DiagonalBlock(sizes), DiagonalBlock(model.alpha, sign)], lower=0)
    x = solved(model.problem()).x
    assert x[sizes] == pytest.approx(np.abs(x[model.alpha]), abs=1e-5)
    assert traced(model.problem())[1].count("working set") == 1


@pytest.mark.parametrize("form", [tall.double_hinge, tall.logistic])
def test_contradictory_side_rows_are_infeasible(form):
    model = build(form, *labelled(1500, 5))
    model.side_rows(np.ones((2, 5)), lower=(1, -np.inf), upper=(np.inf, 0))
    assert proved(solve_compiled(model.problem())) == "infeasible"


@pytest.mark.parametrize("form", [tall.double_hinge, tall.logistic])
def test_a_reward_that_no_loss_can_match_is_unbounded(form):
    problem = build(form, *labelled(1500, 5), prior=1.5).problem()
    assert proved(solve_compiled(problem)) == "unbounded"


@pytest.mark.parametrize("rows", [1500, 3000])
@pytest.mark.parametrize("ceiling", [0, 1.5])
def test_a_ceiling_on_every_slack(rows, ceiling):
    phi, y = labelled(rows, 6)
    phi[:, 0] += 2 * y * (ceiling == 0) * np.abs(phi[:, 0]).max()
    model = build(tall.hinge, phi, y, weights=ceiling / rows)
    model.ub[7:] = ceiling
    problem = model.problem()
    assert "interior" not in traced(problem)[1] or not ceiling
    assert kkt_error(problem, solve_compiled(problem)) < 1e-6
