"""Every claim on every backend, and the tie between the claims and specs/."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyomo.environ as pyo
import pytest
from hypothesis import given

import pu_models as pm
from pu_models.backend import registry
from pu_models.certificate import optimality as certificate
from pu_models.reductions.refinement import Refinement
from pu_models.verification import check_claims, strategies
from pu_models.verification.claims import CLAIMS, Run
from pu_models.verification.claims.psvm_reference import solve_primal
from pu_solvers.numpy_qp import NumpyBackend

ROOT = Path(__file__).parents[2]
EXAMPLES = {"numpy": 60, "highs": 12, "ipopt": 12}
# No claim may hold merely because its terms vanish, so some inputs must reach each of these.
EVENTS = {
    "PU-5": ["slack active", "slack at its bound"],
    "PU-6": ["growth beyond the allowance"],
    "PU-7": ["α moved"],
    "PU-10": ["the clip acts", "the plain optimum stands"],
    "HR-4": ["slack active", "slack at its bound", "solution on a kink"],
    "HR-6": ["hinge biased"],
    "PS-4": ["slack active", "selection term active", "α at its bound"],
    "WS-1": ["slack active", "slack at its bound"],
}


@pytest.mark.parametrize("solver", EXAMPLES)
@pytest.mark.parametrize("id", CLAIMS)
def test_claim_holds(id, solver):
    cost = 3 if id == "PU-10" else 1  # Its smooth models take a QP solver many steps.
    report = check_claims(solver, examples=EXAMPLES[solver] // cost, only=id)
    assert [(check.id, check.outcome) for check in report.checks] == [(id, "passed")], report.summary()
    if solver == "numpy":
        counts = report.checks[0].events
        assert all(counts.get(event, 0) >= 3 for event in EVENTS.get(id, [])), counts


def test_each_id_in_the_specs_has_a_check_and_each_check_an_id():
    pages = (page.read_text(encoding="utf-8") for page in (ROOT / "specs").glob("*.md"))
    stated = [id for page in pages for id in re.findall(r"^#+ ([A-Z]+-\d+):", page, flags=re.MULTILINE)]
    assert sorted(stated) == sorted(CLAIMS)


def test_no_claim_reads_the_certificate():
    for source in (ROOT / "pu_models" / "verification" / "claims").glob("*.py"):
        assert not re.search(r"\.certif(y|icate)\b", source.read_text(encoding="utf-8")), source.name


@pytest.mark.parametrize(
    "id", ["PU-3", "PU-4", "PU-5", "HR-3", "HR-4", "PS-1", "PS-2", "PS-4", "PS-6", "WS-1"]
)
def test_a_wrong_answer_is_caught_even_if_the_certificate_passes_everything(monkeypatch, id):
    class Tilted(pm.Backend):
        accepts = NumpyBackend.accepts

        def solve(self, problem, options):
            terms = tuple(replace(term, weights=1.05 * term.weights) for term in problem.terms)
            return NumpyBackend().solve(
                replace(problem, quadratic=1.05 * problem.quadratic, terms=terms), options
            )

    monkeypatch.setitem(registry._registered, "tilted", Tilted)
    monkeypatch.setattr(Refinement, "accepts", lambda *_: False)  # It would mend the answer.
    honest = certificate.Certificate
    monkeypatch.setattr(certificate, "Certificate", lambda ok, *residuals: honest(True, *residuals))
    check = CLAIMS[id].check(Run("tilted", examples=200, shrink=False))
    assert check.outcome == "failed"
    assert " by more than " in check.message


@given(strategies.psvm_data().filter(lambda data: data.epsilon is None))
def test_the_plus_form_is_off_by_twice_the_slack_term(data):
    found = solve_primal(data, "numpy")
    error = found.fit + found.slack_term - found.complexity
    assert error == pytest.approx(2 * found.slack_term, abs=found.allowance)


def test_the_plus_form_holds_when_no_slack_is_used():
    signs = np.array([1.0, -1.0])
    found = solve_primal(strategies.PSVMData(signs[:, None], np.eye(1), signs, 10.0, None), "numpy")
    assert (found.complexity, found.fit + found.slack_term) == pytest.approx((2, 2), abs=1e-5)


def test_cccp_can_end_above_the_global_minimum():
    # One far, mislabelled row drags the hinge to the wrong sign, and no step leads back.
    phi, y = np.array([[1.0]] * 3 + [[-1.0]] * 3 + [[-20.0], [20.0]]), np.array([1] * 3 + [-1] * 3 + [1, -1])
    model = pm.weighted_ramp(phi, y, lam=0.01)
    result = pm.solve(model, "numpy")
    assert result.status == "locally_optimal"
    assert pyo.value(model.alpha[0]) < 0
    assert result.objective > 2 / 8 + 0.01 / 2 + 0.1  # at α = 1, only the two far rows cost anything
