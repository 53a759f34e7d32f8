"""`check_claims` and `pu-models verify`: their reports, exit statuses and refusals."""

import re
import subprocess
import sys

import numpy as np
import pytest

import pu_models as pm
from pu_models.backend import registry
from pu_models.cli.main import main
from pu_models.verification import check_claims, claims
from pu_models.verification.conformance import kit
from pu_solvers.numpy_qp import NumpyBackend


class Zeros(pm.Backend):
    def solve(self, problem, options):
        return pm.Answer(status="optimal", x=np.zeros(problem.n_variables))


class Raises(pm.Backend):
    def solve(self, problem, options):
        raise ZeroDivisionError("the plugin's own bug")


class Refuses(pm.Backend):
    def solve(self, problem, options):
        raise pm.BackendError("not today")


class Panic(BaseException):
    """What a solver written in Rust raises."""


class Panics(pm.Backend):
    def solve(self, problem, options):
        raise Panic("index out of bounds")


class Unloadable(Zeros):
    @classmethod
    def unavailable(cls):
        raise OSError("libsolver.so is missing")


class Picky(Refuses):
    accepts = frozenset({"rows"})


@pytest.fixture(autouse=True)
def faulty_backends(monkeypatch):
    for backend in (Zeros, Raises, Refuses, Panics, Unloadable, Picky):
        monkeypatch.setitem(registry._registered, backend.__name__.lower(), backend)


def test_a_failure_has_the_id_and_the_smallest_input():
    report = check_claims("zeros", examples=20, only=["HR-4", "HR-5"])
    (failure,) = report.failures
    assert not report.passed
    assert failure.id == "HR-4"
    assert failure.input["data"].phi.tolist() == [[0.0]]
    assert "HingeData(" in str(report)


@pytest.mark.parametrize(
    ("solver", "words"),
    [("raises", "the plugin's own bug"), ("refuses", "not today"), ("panics", "out of bounds")],
)
def test_a_fault_of_the_backend_is_a_failure_and_not_an_exception(solver, words):
    report = check_claims(solver, examples=5, only=["PU-8", "HR-4", "NOT-1"])
    assert [failure.id for failure in report.failures] == ["PU-8", "HR-4", "NOT-1"]
    assert all(words in failure.message for failure in report.failures)


def test_what_a_backend_declares_that_it_cannot_take_is_skipped_with_the_reason():
    report = check_claims("lbfgs", examples=5, only=["PU-4", "HR-4", "NOT-1"])
    assert [check.outcome for check in report.checks] == ["passed", "skipped", "skipped"]
    assert "margin" in report.skipped[0].message


def test_an_experiment_that_could_not_run_is_skipped_and_not_passed():
    assert [check.id for check in check_claims("picky", only="PU-8").skipped] == ["PU-8"]


def test_a_plugin_that_cannot_load_is_one_failure_and_exit_status_1(capsys):
    assert [failure.id for failure in check_claims("unloadable").failures] == ["load"]
    assert main(["verify", "--solver", "unloadable"]) == 1
    assert capsys.readouterr().out.count("libsolver.so") == 1


def test_arguments_may_be_numpy_integers_and_a_bad_selection_is_named():
    assert check_claims(examples=np.int64(2), only="PU-9").checks[0].examples == 2
    with pytest.raises(pm.ModelError, match="no claim 4"):
        check_claims(only=4)


def test_a_false_statement_that_cannot_be_refuted_fails(monkeypatch):
    right = pm.psvm_primal
    monkeypatch.setattr(pm, "psvm_primal", lambda X, Z, y, C: right(X, Z, y, C=100 * C))
    assert not check_claims(only="NOT-1").passed


def test_the_rate_experiment_fails_if_more_rows_do_not_help(monkeypatch):
    right = pm.pu_squared

    def on_few_rows(phi_p, phi_u, **others):
        return right(phi_p[:16], phi_u[:16], **others)

    monkeypatch.setattr(pm, "pu_squared", on_few_rows)
    (failure,) = check_claims(only="PU-8").failures
    assert re.search(r"squared: slope -?0\.[01]", failure.message)


def test_verify_prints_a_row_for_each_claim_and_the_conformance_checks(capsys, monkeypatch):
    ids = ["PU-4", "HR-5", "NOT-7"]  # All claims and checks have tests of their own.
    monkeypatch.setattr(claims, "CLAIMS", {id: claims.CLAIMS[id] for id in ids})
    monkeypatch.setattr(kit, "ENTRIES", kit.ENTRIES[:2])
    monkeypatch.setitem(registry._registered, "right", NumpyBackend)
    assert main(["verify", "--solver", "right", "--examples", "2"]) == 0
    rows = [line.split()[0] for line in capsys.readouterr().out.splitlines() if "  passed " in line]
    assert rows == [*ids, "unconstrained", "bounds-lower"]


def test_verify_exits_1_and_shows_the_input_on_a_failure(capsys):
    assert main(["verify", "--solver", "zeros", "--claim", "hr-4"]) == 1
    assert "Smallest failing input" in capsys.readouterr().out


def test_verify_counts_the_hard_cases_on_request(capsys):
    assert main(["verify", "--claim", "PS-4", "--examples", "40", "--events"]) == 0
    assert re.search(r"\d+%  rank deficient", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--solver", "nunpy"], "nunpy"),
        (["--claim", "PS-99"], "PS-99"),
        (["--examples", "0"], "examples"),
        (["--solver", "auto"], "one backend"),
    ],
)
def test_bad_usage_exits_2_before_any_work(capsys, arguments, words):
    assert main(["verify", *arguments]) == 2
    printed = capsys.readouterr()
    assert words in printed.err
    assert not printed.out


def test_verify_needs_no_pytest_and_leaves_no_files(tmp_path):
    program = (
        "import sys; sys.modules['pytest'] = sys.modules['_pytest'] = None\n"
        "from pu_models.cli.main import main\n"
        "sys.exit(main(['verify', '--claim', 'PS-4', 'NOT-1', '--examples', '5']))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    assert "left 0.5, right 1.5; with minus, right 0.5" in done.stdout
    assert not list(tmp_path.iterdir())
