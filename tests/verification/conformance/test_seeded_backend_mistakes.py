"""The kit can fail: each backend here is a right one with a single mistake."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pu_models as pm
from pu_models.backend import registry
from pu_models.problem.cones import PowerCone
from pu_models.verification import check_backend
from pu_models.verification.conformance import kit
from pu_models.verification.conformance.catalogue import ENTRIES, Entry
from pu_solvers.clarabel import ClarabelBackend
from pu_solvers.highs import HighsBackend
from pu_solvers.numpy_qp import NumpyBackend


def rows(change):
    return lambda problem: replace(problem, rows=tuple(change(group) for group in problem.rows))


def without(values, where, infinity):
    return np.where(where, infinity, values)


def overwrite(problem):
    problem.linear[:] *= 1 + 1e-12
    return problem


def say(problem):
    os.write(1, b"Welcome to the solver")
    return problem


def hush(problem):
    np.seterr(over="ignore")
    return problem


def leave(problem):
    raise SystemExit(1)


class Panic(BaseException):
    """What a solver written in Rust raises."""


def panic(problem):
    raise Panic("index out of bounds")


def status(old, new):
    return lambda answer: replace(answer, status=new) if answer.status == old else answer


def field(name, change):
    def spoil(answer):
        values = getattr(answer, name)
        return answer if values is None else replace(answer, **{name: change(values)})

    return spoil


# Each mistake, with a check that must catch it and one that it leaves alone.
IN_THE_PROBLEM = {
    "lower bounds ignored": (lambda p: replace(p, lb=p.lb - np.inf), "bounds-lower", "bounds-upper"),
    "upper bounds ignored": (lambda p: replace(p, ub=p.ub + np.inf), "bounds-upper", "bounds-lower"),
    "free variables taken as non-negative": (
        lambda p: replace(p, lb=without(p.lb, np.isinf(p.lb) & np.isinf(p.ub), 0)),
        "unconstrained",
        "bounds-box",
    ),
    "Hessian doubled": (lambda p: replace(p, quadratic=2 * p.quadratic), "unconstrained", "linear"),
    "Hessian off by 1e-4": (lambda p: replace(p, quadratic=1.0001 * p.quadratic), "unconstrained", "linear"),
    "terms dropped": (lambda p: replace(p, terms=()), "quadratic-loss", "mixed"),
    "all terms but the first dropped": (lambda p: replace(p, terms=p.terms[:1]), "quadratic-loss", "mixed"),
    "a bound of 0 taken as none": (
        lambda p: replace(p, ub=without(p.ub, p.ub == 0, np.inf)),
        "zero-sides",
        "bounds-upper",
    ),
    "a side of 0 taken as none": (
        rows(lambda g: replace(g, upper=without(g.upper, g.upper == 0, np.inf))),
        "zero-sides",
        "rows-upper",
    ),
    "rows past the 100th dropped": (
        rows(lambda g: replace(g, lower=without(g.lower, np.arange(len(g)) >= 100, -np.inf))),
        "rows-many",
        "mixed",
    ),
    "equations made one-sided": (
        rows(lambda g: replace(g, upper=without(g.upper, g.lower == g.upper, np.inf))),
        "rows-equal",
        "rows-range",
    ),
    "ranges without their lower side": (
        rows(lambda g: replace(g, lower=without(g.lower, (g.lower < g.upper) & (g.upper < np.inf), -np.inf))),
        "rows-range",
        "rows-equal",
    ),
    "problem written to": (overwrite, "unconstrained", "declarations"),
    "banner from native code": (say, "silence", "mixed"),
    "exit in place of an answer": (leave, "unconstrained", "declarations"),
    "panic in place of an answer": (panic, "unconstrained", "declarations"),
}
IN_THE_ANSWER = {
    "multipliers flipped": (field("row_duals", np.negative), "rows-lower", "bounds-box"),
    "multipliers without signs": (field("row_duals", np.abs), "rows-upper", "rows-lower"),
    "multipliers out of order": (field("row_duals", np.flip), "rows-equal", "bounds-box"),
    "multipliers left out": (field("row_duals", lambda y: None), "rows-repeated", "bounds-box"),
    "point with a spare entry": (field("x", lambda x: np.append(x, 0)), "unconstrained", "declarations"),
    "complex point": (field("x", lambda x: x + 1j), "unconstrained", "declarations"),
    "iterations in words": (field("iterations", lambda k: "several"), "unconstrained", "declarations"),
    "infeasible called unbounded": (status("infeasible", "unbounded"), "infeasible", "unbounded"),
    "unbounded called optimal": (status("unbounded", "optimal"), "unbounded", "infeasible"),
    "time limit called optimal": (status("limit", "optimal"), "time-limit", "mixed"),
    "status of the solver's own": (status("optimal", "solved"), "unconstrained", "infeasible"),
}


@pytest.fixture
def check(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})

    def run(before=lambda problem: problem, after=lambda answer: answer, only=None, **members):
        def solve(self, problem, options):
            return after(NumpyBackend().solve(before(problem), options))

        pm.register_solver("seeded", type("Seeded", (pm.Backend,), {"solve": solve, **members}))
        monkeypatch.setattr(kit, "ENTRIES", [entry for entry in ENTRIES if only is None or entry.id in only])
        return check_backend("seeded")

    return run


def outcomes(report):
    return {check.id: check.outcome for check in report.checks}


def test_the_backend_without_a_mistake_passes_and_its_skips_are_listed(check, monkeypatch):
    monkeypatch.setattr(Entry, "cases", lambda entry, cases=Entry.cases: list(cases(entry))[-2:])
    report = check()
    assert report.passed, report
    assert {skip.id: skip.message for skip in report.skipped} == {
        "smooth-loss": "it does not accept smooth_loss",
        "piecewise-loss": "it does not accept piecewise_loss",
        "nonlinear": "it does not accept nonlinear",
        "second-order-cone": "it does not accept second_order_cone",
        "exponential-cone": "it does not accept exponential_cone",
        "power-cone": "it does not accept power_cone",
        "semidefinite-cone": "it does not accept semidefinite_cone",
        "integer": "it does not accept integer",
        "integer-gap": "it does not accept integer",
        "integer-time-limit": "it does not accept integer",
        "integer-iteration-limit": "it has no option 'max_iterations'",
        "iteration-limit": "it has no option 'max_iterations'",
    }


@pytest.mark.parametrize("mistake", [*IN_THE_PROBLEM, *IN_THE_ANSWER])
def test_each_mistake_fails_the_check_that_is_about_it(check, mistake):
    spoil, catching, unaffected = (IN_THE_PROBLEM | IN_THE_ANSWER)[mistake]
    where = "before" if mistake in IN_THE_PROBLEM else "after"
    found = outcomes(check(**{where: spoil}, only=(catching, unaffected)))
    assert (found[catching], found[unaffected]) == ("failed", "passed")


def test_a_setting_that_is_left_behind_fails_the_first_check(check):
    with np.errstate(over="warn"):
        (failure,) = check(before=hush, only=["unconstrained"]).failures
    assert "NumPy's handling of errors" in failure.message


@pytest.mark.parametrize(
    ("change", "spoil", "catching"),
    [
        ({"tol": 1e-4}, lambda answer: answer, "integer-gap"),
        ({}, status("limit", "infeasible"), "integer-time-limit"),
        ({"extra": {}}, lambda answer: answer, "integer-iteration-limit"),
    ],
)
def test_a_search_must_keep_its_gap_and_its_limits(check, change, spoil, catching):
    def solve(self, problem, options):
        return spoil(HighsBackend().solve(problem, replace(options, **change)))

    members = {"accepts": HighsBackend.accepts, "option_names": HighsBackend.option_names}
    assert outcomes(check(solve=solve, only=[catching], **members)) == {catching: "failed"}


@pytest.mark.parametrize(
    ("backend", "spoil", "catching"),
    [
        (ClarabelBackend, rows(lambda g: replace(g, cone=None)), "second-order-cone"),
        (ClarabelBackend, rows(lambda g: replace(g, lower=g.lower + 0.01)), "exponential-cone"),
        (
            ClarabelBackend,
            rows(lambda g: replace(g, cone=PowerCone(0.7)) if g.cone == PowerCone(0.3) else g),
            "power-cone",
        ),
        (HighsBackend, lambda p: p.relaxed(), "integer"),
        (NumpyBackend, lambda p: replace(p, linear=0 * p.linear), "shifted"),
        (NumpyBackend, lambda p: replace(p, linear=0 * p.linear), "rescaled"),
        (NumpyBackend, lambda p: replace(p, linear=0 * p.linear), "padded"),
    ],
)
def test_the_checks_of_cones_integers_and_refinement_can_fail(check, backend, spoil, catching):
    def solve(self, problem, options):
        return backend().solve(spoil(problem), options)

    assert outcomes(check(solve=solve, accepts=backend.accepts, only=[catching])) == {catching: "failed"}


def test_the_docs_count_these_mistakes():
    page = (Path(__file__).parents[3] / "docs" / "write-a-backend.md").read_text(encoding="utf-8")
    assert f"each of {len(IN_THE_PROBLEM | IN_THE_ANSWER)} mistakes" in page


def test_the_kit_takes_each_form_of_answer_that_solve_takes(check):
    as_column = field("x", lambda x: x[:, None].tolist())
    report = check(after=lambda a: as_column(replace(a, iterations=None)), only=("mixed", "shifted"))
    assert report.passed, report
    assert pm.solve(pm.quadratic_program([[2]], [-2]), "seeded").objective == pytest.approx(-1)


def test_a_misspelt_feature_fails_although_it_makes_most_checks_skip(check):
    assert [failure.id for failure in check(accepts={"row", "quadratics"}).failures] == ["declarations"]


def test_a_failure_holds_the_smallest_problem_and_says_what_was_expected(check):
    failures = check(after=field("row_duals", np.negative), only=("rows-lower", "rows-equal")).failures
    failure = next(each for each in failures if each.id == "rows-equal")  # an equation is always active
    case = failure.input
    assert case.A.shape == (1, 1)
    assert case.P @ case.x + case.q == pytest.approx(case.A.T @ case.row_duals)
    assert "The convention is ∇f = A⊤y + z" in failure.message
    assert f"should be {failures[0].input.row_duals[0]:.9g}" in failures[0].message
    assert "lower=array(" in failure.explanation()


def test_an_exception_is_a_failure_with_its_type(check):
    report = check(before=lambda problem: 1 / 0)
    assert report.failures[0].message == "ZeroDivisionError: division by zero"


def test_a_backend_that_is_unknown_or_not_installed_is_an_error(check):
    with pytest.raises(pm.BackendError, match="Did you mean 'highs'"):
        check_backend("hihgs")
    with pytest.raises(pm.BackendError, match="in place of 'auto'"):
        check_backend("auto")
    with pytest.raises(pm.BackendError, match="pip install it"):
        check(unavailable=classmethod(lambda cls: "pip install it"))
