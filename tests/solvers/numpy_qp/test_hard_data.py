"""Raw columns, ties and extreme penalties: the routes stay right, and stay cheap."""

import numpy as np
import pytest

from pu_models.problem import DiagonalBlock
from tests.compiled import certified, proved, solve_compiled

from . import tall_problems as tall
from .tall_problems import build, labelled, solved, traced

FORMS = [tall.double_hinge, tall.hinge, tall.quantile_in_one_row, tall.squared_hinge, tall.logistic]
COLUMNS = {
    "as drawn": lambda phi: phi,
    "unscaled": lambda phi: phi * np.geomspace(1e-2, 1e4, phi.shape[1]) + 100,
    "repeated and constant": lambda phi: np.column_stack([phi, phi[:, 0], 0 * phi[:, 0], 1 + 0 * phi[:, 0]]),
    "heavy tails": lambda phi: np.exp(2 * phi),
    "few distinct rows": lambda phi: np.sign(phi[:, :5]),
    "one-hot": lambda phi: np.hstack([np.eye(10)[np.clip(2 * c + 5, 0, 9).astype(int)] for c in phi.T[:3]]),
}
ROWS = 12_000


@pytest.mark.parametrize("columns", COLUMNS)
@pytest.mark.parametrize("form", FORMS[:-1])
def test_raw_columns_cost_few_gram_products(form, columns, rows_read):
    """The interior-point method takes one an iteration, and 15 or more in all."""
    phi, y = labelled(ROWS, 20)
    solved(build(form, COLUMNS[columns](phi), y).problem())
    assert rows_read["gram"] < 5 * ROWS


@pytest.mark.parametrize("columns", COLUMNS)
def test_raw_columns_under_a_smooth_loss(columns):
    phi, y = labelled(ROWS, 20)
    answer = solved(build(tall.logistic, COLUMNS[columns](phi), y).problem())
    assert (np.diff(answer.history) <= 1e-12 * abs(answer.history[-1])).all()


@pytest.mark.parametrize("columns", ["as drawn", "heavy tails", "few distinct rows"])
@pytest.mark.parametrize("tol", [1e-6, 1e-9])
def test_a_solution_with_every_row_on_a_kink_takes_few_passes(columns, tol, rows_read):
    phi, y = labelled(ROWS, 20)
    answer = solved(build(tall.double_hinge, COLUMNS[columns](phi), y, prior=0.01).problem(), tol)
    assert answer.x[:-ROWS] == pytest.approx([0] * (len(answer.x) - ROWS - 1) + [-1], abs=1e-6)
    assert rows_read["vector"] < 60 * ROWS
    assert rows_read["gram"] < 4 * ROWS


@pytest.mark.parametrize("lam", [1e-8, 1e-4, 1, 1e4])
@pytest.mark.parametrize("form", FORMS)
def test_nine_digits_at_any_penalty(form, lam):
    solved(build(form, *labelled(6000, 20, kind="rbf"), lam=lam).problem(), tol=1e-9)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", ["binary", "rbf"])
def test_slacks_with_both_a_price_and_a_curvature_pass_the_certificate(seed, kind):
    """Their two kinks coincide, and the multiplier of the soft one converges only as a square root."""
    weights = np.random.default_rng(seed).exponential(size=5000) / 5000 if seed % 2 else None
    problem = build(tall.elastic_hinge, *labelled(5000, 2 + 4 * seed, seed, kind), weights=weights).problem()
    answer = solved(problem)
    assert certified(problem, answer)


@pytest.mark.parametrize("seed", range(150))
def test_a_random_mixture_of_hardships_is_certified(seed):
    """By a route or by the method behind it. Fixed slacks are left out, since they can be infeasible."""
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    forms = [form for form in tall.SLACK_FORMS if form is not tall.hinge_with_fixed_slacks]
    phi, y = labelled(one_of(300, 1500, 4500), one_of(6, 20), seed, one_of("linear", "rbf", "binary"))
    weights = rng.exponential(size=len(y)) * (rng.random(len(y)) < one_of(0.8, 1))
    phi = one_of(*COLUMNS.values())(phi)
    model = build(one_of(*forms, tall.logistic), phi, y, one_of(1e-5, 1e-3, 1, 1e4), weights / weights.sum())
    if one_of(False, False, True):
        tall.constrain(model, rng)
    problem = model.problem()
    answer = solve_compiled(problem)
    assert certified(problem, answer)


def test_offset_columns_at_a_tiny_penalty_need_no_second_route():
    """An offset moves only the intercept, but a Gram matrix loses the digits that tell columns apart."""
    phi, y = labelled(6000, 80, kind="rbf")
    plain = solved(build(tall.double_hinge, phi, y, lam=1e-8).problem())
    problem = build(tall.double_hinge, phi + 1000, y, lam=1e-8).problem()
    answer, lines = traced(problem)
    assert "interior" not in lines
    assert certified(problem, answer)
    assert answer.x[:80] == pytest.approx(plain.x[:80], abs=1e-3 * np.abs(plain.x).max())


@pytest.mark.parametrize("form", [tall.double_hinge, tall.logistic])
@pytest.mark.parametrize("separable", [True, False])
def test_without_a_penalty_a_route_tells_unbounded_from_bounded(form, separable):
    phi, y = labelled(ROWS, 20)
    model = build(form, phi, y, lam=0)
    model.linear[0] -= 5 * separable  # the positives now lie far outside the unlabelled rows
    answer = solve_compiled(model.problem())
    assert proved(answer) == "unbounded" if separable else certified(model.problem(), answer)
    assert answer.iterations < (20 if form is tall.logistic else 110)


def test_equalities_that_pin_every_unpenalised_coefficient_leave_no_ray():
    model = build(tall.double_hinge, *labelled(3000, 4), lam=0)
    model.lb[model.b] = model.ub[model.b] = 0.5
    model.linear[:4] = (-50, 50, -50, 50)
    normals = np.random.default_rng(0).normal(size=(4, 4))
    model.side_rows(normals, 1, 1)
    assert solved(model.problem()).x[:4] == pytest.approx(np.linalg.solve(normals, np.ones(4)))


@pytest.mark.parametrize("lam", [0, 1e-3])
@pytest.mark.parametrize("sides", [((1, -np.inf), (np.inf, 0)), ((1, 0), (1, 0))])
def test_contradictory_side_rows_are_found_without_a_pass_of_gram_products(sides, lam, rows_read):
    model = build(tall.double_hinge, *labelled(ROWS, 5), lam=lam)
    model.linear[0] -= 5
    model.side_rows(np.ones((2, 5)), *sides)
    answer = solve_compiled(model.problem())
    assert set(answer.proof.conflict) == {f"row[{2 * ROWS}]", f"row[{2 * ROWS + 1}]"}
    assert rows_read["gram"] < 2 * ROWS


@pytest.mark.parametrize(("lam", "side_row"), [(1e-8, False), (1e-6, True)])
def test_a_logistic_loss_at_huge_scores_ends_where_the_hinge_that_it_resembles_does(lam, side_row):
    """The two differ by at most log 2 in each row."""
    phi, y = labelled(1000, 40, kind="rbf")
    smooth, sharp = build(tall.logistic, 200 * phi, y, lam=lam), tall.Builder(200 * phi, lam)
    sharp.reward_positives(y, 0.4)
    sharp.rows([*sharp.scores(-1.0), DiagonalBlock(sharp.variables(1000, cost=1e-3, lb=0))], lower=0)
    for model in (smooth, sharp) if side_row else ():
        model.side_rows(np.ones((1, 40)), upper=0)
    ours, hinge = (solve_compiled(model.problem()) for model in (smooth, sharp))
    assert certified(smooth.problem(), ours)
    assert certified(sharp.problem(), hinge)
    assert ours.iterations < 400
    assert 0 <= smooth.problem().objective(ours.x) - sharp.problem().objective(hinge.x) < np.log(2)
