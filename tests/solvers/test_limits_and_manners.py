"""Limits, Ctrl-C, threads, output and refusals."""

import _thread
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp

import pu_models as pm
from pu_models.backend.clock import Clock
from pu_models.backend.threads import blas, serial_scipy
from pu_models.problem import DataBlock, DenseData, Matrix, Term, spread
from pu_solvers.highs import HighsBackend
from pu_solvers.ipopt import IpoptBackend
from pu_solvers.lbfgs import LbfgsBackend

BACKENDS = {"highs": HighsBackend, "ipopt": IpoptBackend, "lbfgs": LbfgsBackend}
each_backend = pytest.mark.parametrize("solver", BACKENDS)


def box_model(seed=0):
    """A bounded least-squares problem that takes each backend more than five iterations."""
    random = np.random.default_rng(seed)
    return pm.psvm_dual(random.normal(size=(40, 25)), random.normal(size=40), C=0.1)


def act_at_look(monkeypatch, number, action):
    """Do ``action`` when a solver looks at its clock for that time. Return the list of all looks."""
    looks, expired = [], Clock.expired.fget

    def look(clock):
        looks.append(clock)
        if len(looks) == number:
            action(clock)
        return expired(clock)

    monkeypatch.setattr(Clock, "expired", property(look))
    return looks


@each_backend
def test_a_time_limit_that_passes_in_mid_solve_stops_the_next_iteration(solver, monkeypatch):
    assert pm.solve(box_model(), solver).iterations > 5
    act_at_look(monkeypatch, 3, lambda clock: setattr(clock, "_end", 0))
    result = pm.solve(box_model(), solver, time_limit=1000, strict=False)
    assert result.status == "limit"
    assert result.iterations <= 3


@pytest.fixture
def keyboard():
    """A process that was started in the background ignores Ctrl-C, and so `interrupt_main`."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@each_backend
@pytest.mark.usefixtures("keyboard")
def test_ctrl_c_in_mid_solve_propagates_and_leaves_nothing_behind(solver, monkeypatch, capfd):
    def press(clock):
        _thread.interrupt_main()
        clock._cancelled.wait(20)

    model, threads = box_model(), threading.active_count()
    looks = act_at_look(monkeypatch, 3, press if solver != "lbfgs" else lambda _: _thread.interrupt_main())
    with pytest.raises(KeyboardInterrupt):
        pm.solve(model, solver)
    assert len(looks) < 12
    assert threading.active_count() == threads
    assert all(alpha.value is None for alpha in model.alpha.values())
    assert capfd.readouterr() == ("", "")


@each_backend
def test_max_iterations_ends_in_limit(solver):
    result = pm.solve(box_model(), solver, options={"max_iterations": 2}, strict=False)
    assert (result.status, result.iterations) == ("limit", 2)


@each_backend
def test_threads_get_the_serial_answers_and_keep_their_own_output(solver, capfd):
    def solve(seed):
        os.write(1, b".")
        return pm.solve(box_model(seed), solver).objective

    with ThreadPoolExecutor(4) as pool:
        objectives = list(pool.map(solve, range(8)))
    assert capfd.readouterr() == ("." * 8, "")
    assert objectives == pytest.approx([solve(seed) for seed in range(8)], rel=1e-12)


def test_scipys_blas_gets_its_threads_back_when_the_last_of_two_overlapping_solves_ends():
    def threads():
        return {library["num_threads"] for library in blas(True).info()}

    if not threads():
        pytest.skip("SciPy has no BLAS of its own")
    with blas(True).limit(limits=2), ExitStack() as first, ExitStack() as second:
        first.enter_context(serial_scipy())
        second.enter_context(serial_scipy())
        first.close()
        assert threads() == {1}
        second.close()
        assert threads() == {2}


@each_backend
def test_verbose_shows_each_iteration(solver, capfd):
    result = pm.solve(box_model(), solver, verbose=True)
    assert len(capfd.readouterr().out.splitlines()) > result.iterations


@pytest.mark.parametrize(
    ("solver", "name", "value"),
    [
        ("highs", "max_iterations", -1),
        ("highs", "threads", 1.5),
        ("highs", "lp_method", "qpasm"),
        ("highs", "presolve", True),
        ("ipopt", "max_iterations", "many"),
        ("ipopt", "mu_strategy", ["monotone"]),
        ("lbfgs", "max_iterations", True),
        ("lbfgs", "memory", 0),
    ],
)
def test_a_bad_option_value_is_refused_by_name(solver, name, value):
    with pytest.raises(pm.BackendError, match=f"option '{name}' of '{solver}' cannot be"):
        pm.solve(box_model(), solver, options={name: value})


def least_squares(data):
    rows, size = data.shape
    matrix = Matrix(data.shape, (DataBlock(data, np.arange(size)),))
    term, free = (
        Term(pm.QuadraticLoss(1, 0, 0), matrix, spread(1, rows), spread(1, rows)),
        spread(np.inf, size),
    )
    return pm.Problem(0.0, np.zeros(size), sp.csr_array((size, size)), (term,), (), -free, free)


@pytest.mark.parametrize("solver", ["highs", "ipopt"])
def test_a_hessian_that_cannot_fit_is_refused_with_its_size(solver):
    problem = least_squares(DenseData(np.ones((1, 10**6))))
    with pytest.raises(pm.BackendError, match=r"1,000,000,000,000 entries, needs [\d,.]+ GB.*numpy"):
        BACKENDS[solver]().solve(problem, pm.Options())


@pytest.mark.parametrize("solver", ["highs", "ipopt"])
def test_rows_that_live_elsewhere_are_not_gathered(solver):
    data = DenseData(np.ones((3, 2)))
    data.in_memory = False
    with pytest.raises(pm.BackendError, match=r"gather.*solver='numpy'"):
        BACKENDS[solver]().solve(least_squares(data), pm.Options())


def test_without_casadi_ipopt_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "casadi", None)
    assert "ipopt" not in pm.available_solvers()
    with pytest.raises(pm.BackendError, match=r'pip install "\.\[ipopt\]"'):
        pm.solve(box_model(), "ipopt")


def test_an_error_in_a_users_loss_comes_through_ipopt_unprinted(capfd):
    def value(z):
        if z.any():
            raise FloatingPointError("mine")
        return np.exp(z)

    problem = least_squares(DenseData(np.eye(2)))
    term = replace(problem.terms[0], loss=pm.SmoothLoss(value, np.exp, np.exp), offset=np.zeros(2))
    with pytest.raises(FloatingPointError, match="mine"):
        IpoptBackend().solve(replace(problem, terms=(term,)), pm.Options())
    assert capfd.readouterr() == ("", "")


def test_ipopt_ignores_an_options_file_in_the_working_directory(tmp_path, monkeypatch, capfd):
    (tmp_path / "ipopt.opt").write_text("print_level 5\nmax_iter 0\n")
    monkeypatch.chdir(tmp_path)
    assert pm.solve(box_model(), "ipopt").iterations > 0
    assert capfd.readouterr() == ("", "")


def test_lbfgs_refuses_rows_by_name_and_points_to_a_backend_that_takes_them():
    model = box_model()
    model.budget = pyo.Constraint(expr=model.alpha[0] + model.alpha[1] <= 0)
    with pytest.raises(pm.BackendError, match=r"'budget'.*solver='highs'"):
        pm.solve(model, "lbfgs")
