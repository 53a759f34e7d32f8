"""The kit passes right backends that are none of ours: the least adapters of a solver at its defaults."""

import clarabel
import numpy as np
import pytest
import scipy.sparse as sp

import pu_models as pm
from pu_models.backend import registry
from pu_models.verification import check_backend
from pu_models.verification.conformance import kit

STATUSES = {"Solved": "optimal", "PrimalInfeasible": "infeasible", "DualInfeasible": "unbounded"}


def by_clarabel(P, q, A, lower, upper, lb, ub):
    both = sp.vstack([A, sp.eye_array(len(q))])
    rows, sides = sp.vstack([-both, both], format="csr"), np.r_[-lower, -lb, upper, ub]
    finite, settings = np.isfinite(sides), clarabel.DefaultSettings()
    settings.verbose = False
    cones = [clarabel.NonnegativeConeT(int(finite.sum()))]
    matrices = sp.csc_matrix(sp.triu(P)), sp.csc_matrix(rows[finite])
    found = clarabel.DefaultSolver(matrices[0], q, matrices[1], sides[finite], cones, settings).solve()
    prices = np.zeros(len(sides))
    prices[finite] = found.z
    y = np.subtract(*np.split(prices, 2))[: len(lower)]
    return pm.Answer(status=STATUSES.get(str(found.status), "failed"), x=found.x, row_duals=y)


class FromSparse(pm.Backend):
    def solve(self, problem, options):
        qp = problem.sparse()
        return by_clarabel(qp.P, qp.q, qp.A, qp.lower, qp.upper, qp.lb, qp.ub)


class FromSmooth(pm.Backend):
    def solve(self, problem, options):
        nlp, zero = problem.smooth(), np.zeros(problem.n_variables)
        hessian = nlp.hessian(zero, np.zeros(problem.n_rows))
        return by_clarabel(
            hessian, nlp.gradient(zero), nlp.jacobian(zero), nlp.lower, nlp.upper, nlp.lb, nlp.ub
        )


class FromStructure(pm.Backend):
    def solve(self, problem, options):
        P, q = problem.quadratic, problem.linear
        for term in problem.terms:
            P = P + sp.csr_array(term.matrix.gram(2 * term.loss.a * term.weights))
            q = q + term.matrix.rmatvec(term.weights * term.loss.derivative(term.offset))
        A = sp.vstack([sp.csr_array((0, len(q))), *(group.matrix.to_sparse() for group in problem.rows)])
        return by_clarabel(P, q, A, problem.lower, problem.upper, problem.lb, problem.ub)


@pytest.mark.parametrize("backend", [FromSparse, FromSmooth, FromStructure])
def test_an_adapter_with_no_optional_member_passes(monkeypatch, backend):
    monkeypatch.setitem(registry._registered, "plain", backend)
    if backend is not FromSparse:  # These differ from it only in how they read the problem.
        monkeypatch.setattr(kit, "ENTRIES", [e for e in kit.ENTRIES if e.id in ("mixed", "quadratic-loss")])
    report = check_backend("plain")
    assert report.passed, report
