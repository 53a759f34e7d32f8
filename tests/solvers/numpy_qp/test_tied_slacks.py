"""Constraints on the slacks themselves: a few are peeled off, and a row over many is priced."""

import numpy as np
import pyomo.environ as pyo
import pytest

import pu_models as pm
from pu_models import Start
from pu_models.problem import DataBlock, DenseData
from tests.compiled import proved, solve_compiled

from . import tall_problems as tall
from .tall_problems import build, kkt_error, labelled, solved, traced

ROWS, WIDTH = 2000, 4
SLACKS = WIDTH + 1 + np.arange(ROWS)


def tied(form, choose, shares, sign=1.0):
    """A problem in which each chosen sum of slacks must shrink to a share of what it was."""
    model = build(form, *labelled(ROWS, WIDTH), lam=0.3)
    x = solved(model.problem()).x
    for columns, share in zip(choose(np.abs(x[SLACKS])), shares, strict=True):
        normal = sign * np.sign(x[columns].sum()) * np.ones((1, len(columns)))
        side = {"upper" if sign > 0 else "lower": share * normal @ x[columns]}
        model.rows([DataBlock(DenseData(normal), columns)], **side)
    return model.problem()


@pytest.mark.parametrize("form", tall.SLACK_FORMS)
def test_a_row_over_a_few_slacks_keeps_the_route(form):
    answer = solved(tied(form, lambda sizes: [SLACKS[np.argsort(sizes)[-3:]]], [0.7]))
    assert answer.y[-1] < 0


@pytest.mark.parametrize("sign", [1.0, -1.0])
@pytest.mark.parametrize("form", tall.SLACK_FORMS)
def test_a_budget_on_half_of_the_slacks_keeps_the_route(form, sign):
    problem = tied(form, lambda _: [SLACKS[::2]], [0.995], sign)
    answer = solved(problem)
    assert sign * answer.y[-1] < 0
    solved(problem, tol=1e-9, start=Start(answer.x, answer.y))


def test_a_budget_that_does_not_bind_costs_no_further_steps():
    plain = solved(build(tall.double_hinge, *labelled(ROWS, WIDTH), lam=0.3).problem())
    answer = solved(tied(tall.double_hinge, lambda _: [SLACKS], [1.1]))
    assert (answer.iterations, answer.y[-1]) == (plain.iterations, 0)


def test_two_budgets_that_bind_are_left_to_the_interior_point_method():
    problem = tied(tall.double_hinge, lambda _: [SLACKS[::2], SLACKS[1::2]], [0.5, 0.5])
    assert "interior" in traced(problem)[1]
    assert kkt_error(problem, solve_compiled(problem)) < 1e-6


def test_a_budget_that_cannot_be_met_is_infeasible():
    problem = tied(tall.hinge, lambda _: [SLACKS], [0.1])
    assert proved(solve_compiled(problem)) == "infeasible"


def test_rewriting_one_row_of_a_model_changes_its_optimum_as_on_highs(capsys):
    phi, y = labelled(300, 5)
    model = pm.pu_double_hinge(phi[y > 0], phi, prior=0.4, lam=0.01)
    model.half[3].set_value(model.xi[3] >= 20 + 30 * model.b)
    model.pair = pyo.Constraint(expr=model.xi[4] + model.xi[5] >= 9)
    ours, theirs = pm.solve(model, "numpy", verbose=True), pm.solve(model, "highs")
    assert "interior" not in capsys.readouterr().out
    assert ours.objective == pytest.approx(theirs.objective, rel=1e-6)
    assert ours.dual(model.pair) == pytest.approx(theirs.dual(model.pair), rel=1e-4)
