"""Warm starts, time limits, progress lines and memory."""

import itertools
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import pu_models as pm
from pu_models import Start
from pu_models.backend import clock
from tests.compiled import solve_compiled

from . import tall_problems as tall
from .tall_problems import build, labelled, solved


@pytest.mark.parametrize("form", [tall.double_hinge, tall.hinge, tall.quantile_in_one_row, tall.logistic])
def test_a_start_from_a_nearby_penalty_saves_passes(form, rows_read):
    data = labelled(20_000, 30, kind="rbf")
    earlier, problem = solved(build(form, *data, lam=1.3e-3).problem()), build(form, *data).problem()
    rows_read.clear()
    cold = solve_compiled(problem)
    cold_rows = rows_read.total()
    rows_read.clear()
    warm = solve_compiled(problem, start=Start(earlier.x, earlier.y))
    assert rows_read.total() < 0.75 * cold_rows
    assert problem.objective(warm.x) == pytest.approx(problem.objective(cold.x), abs=1e-7)


def test_later_cccp_steps_start_warm(capsys):
    phi, y = labelled(8000, 10)
    pm.solve(pm.weighted_ramp(phi, y, lam=1e-3), "numpy", verbose=True)
    steps = [text.count("smoothing") for text in capsys.readouterr().out.split("CCCP step")[:-1]]
    assert len(steps) > 3
    assert steps[-1] < steps[0] / 2


@pytest.mark.parametrize("scale", [1e-8, 1, 1e4])
@pytest.mark.parametrize("form", [tall.double_hinge, tall.squared_hinge, tall.logistic])
def test_a_useless_start_does_no_harm(form, scale):
    problem = build(form, *labelled(5000, 10)).problem()
    x = scale * np.random.default_rng(0).normal(size=problem.n_variables)
    solved(problem, start=Start(x, np.zeros(problem.n_rows)))


def capped(model, y, weights):
    tall.double_hinge(model, y, weights)
    model.rows(model.scores(), upper=0.5)


@pytest.mark.parametrize("form", [tall.double_hinge, tall.squared_hinge, tall.logistic, capped])
def test_a_time_limit_ends_the_solve_within_a_step(form, monkeypatch):
    """On a clock that moves by one second with each progress line."""
    problem, lines = build(form, *labelled(6000, 15, kind="rbf")).problem(), []
    monkeypatch.setattr(clock, "print", lambda line, flush: lines.append(line), raising=False)
    monkeypatch.setattr(clock, "perf_counter", lambda: float(len(lines)))
    for limit in itertools.count(1):
        lines.clear()
        answer = solve_compiled(problem, time_limit=limit, verbose=True)
        steps_after = [
            line for line in lines[limit:] if line.startswith(("smoothing", "barrier", "augmented"))
        ]
        assert len(steps_after) <= 2
        if answer.status != "limit":
            break
        assert np.isfinite(answer.x).all()
    assert answer.status == "optimal"
    assert limit > 3


@pytest.mark.parametrize(
    ("form", "word"), [(tall.hinge, "working set"), (tall.logistic, "augmented Lagrangian")]
)
def test_progress_is_printed_only_when_asked_for(form, word, capsys):
    problem = build(form, *labelled(3000, 5)).problem()
    solve_compiled(problem)
    assert capsys.readouterr().out == ""
    solve_compiled(problem, verbose=True)
    assert word in capsys.readouterr().out


@pytest.mark.parametrize("builder", [pm.pu_double_hinge, pm.pu_logistic, pm.pu_squared])
def test_a_sparse_basis_is_never_densified(builder):
    phi = sp.random_array((30_000, 500), density=0.01, format="csr", rng=np.random.default_rng(0))
    tracemalloc.start()
    try:
        pm.solve(builder(2 * phi[:3000], phi, prior=0.4, lam=1e-3), "numpy")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 30_000 * 500 / 3


def test_a_second_solve_on_the_same_matrices_reuses_products_but_not_across_other_bounds(rows_read):
    problem = build(tall.hinge, *labelled(20_000, 30, kind="rbf")).problem()
    twin = build(tall.hinge, *labelled(20_000, 30, kind="rbf")).problem()
    first, passes = solved(problem), []
    start = Start(first.x, first.y)
    for earlier in (problem, twin):
        rows_read.clear()
        solved(replace(earlier, quadratic=1.2 * earlier.quadratic), start=start)
        passes.append(rows_read["vector"] / 20_000)
    assert passes[0] < passes[1] - 1.5

    for column in np.argsort(first.x[:30])[-2:]:  # the same number of walls, in different places
        ub = np.where(np.arange(problem.n_variables) == column, 0.0, np.inf)
        assert solved(replace(problem, ub=ub), start=start).x[column] == pytest.approx(0, abs=1e-6)
