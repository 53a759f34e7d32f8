"""Declaring, editing, solving and verifying, with the names of the release's docs."""

import pickle

import numpy as np
import pyomo.environ as pyo
from hypothesis import given, settings

import pu_models as pm
from pu_models import verification as verify


def close(left, right, tol=1e-5):
    np.testing.assert_allclose(left, right, rtol=tol, atol=tol)


def catalogue(phi_p, phi_u, y):
    shared = {"prior": 0.4, "lam": 0.1, "weights_p": 1, "weights_u": 1 + (y > 0)}
    for name in ("squared", "logistic", "double_hinge"):
        named = getattr(pm, f"pu_{name}")(phi_p, phi_u, **shared)
        general = pm.pu_model(getattr(pm.losses, name), phi_p, phi_u, **shared)
        close(pm.solve(named).objective, pm.solve(general, "highs").objective)
    assert len(general.xi) == len(general.piece_2) == len(named.half) == len(named.full) == len(y)

    hinge = pm.solve(pm.weighted_hinge(phi_u, y, lam=0.1, weights=2))
    close(pm.solve(pm.ramp_step(phi_u, y, 0 * y, lam=0.1, weights=2)).objective, hinge.objective)
    ramp = pm.solve(pm.weighted_ramp(phi_u, y, lam=0.1, weights=2))
    assert (ramp.status, ramp.objective <= hinge.objective) == ("locally_optimal", True)
    close(ramp.history[-1], ramp.objective)

    normal = pm.psvm_normalize(pm.gaussian_basis(phi_u, phi_u[:4], 0.3), y)
    K, Z = normal.K, np.eye(4)
    close(normal.transform(pm.gaussian_basis(phi_u, phi_u[:4], 0.3)), K)
    verify.assert_strong_duality(pm.psvm_primal(K, Z, normal.y, C=0.1), pm.psvm_dual(K, normal.y, C=0.1))
    verify.assert_strong_duality(
        pm.psvm_selection_primal(K, Z, normal.y, epsilon=1), pm.psvm_selection_dual(K, normal.y, epsilon=1)
    )

    svm = pm.warm_start_svm(phi_u, y, w0=np.ones(3), lam=10, loss="hinge", weights=2, scale=2, intercept=True)
    svm.cap = pyo.Constraint(expr=svm.w[0] <= 0.5)
    expected, transform = pm.solve(svm.clone()), pm.warm_start_transform(svm)
    pm.solve(transform.model)
    transform.restore()
    close(pyo.value(svm.objective), expected.objective)
    close(
        pm.solve(pyo.TransformationFactory("pu.warm_start").create_using(svm)).objective, expected.objective
    )


def editing(phi_p, phi_u):
    model = pm.pu_double_hinge(phi_p, phi_u, prior=0.4, lam=1e-2)
    assert pm.standard_form(model).L.shape == (2 * len(phi_u), 4 + len(phi_u))
    model.budget = pyo.Constraint(expr=sum(model.alpha.values()) <= 1)
    model.floor = pm.VectorConstraint(model.scores(phi_p[:10]) >= -1)
    model.alpha[0].fix(0)
    model.alpha[1].setlb(0.3)
    model.half[7].deactivate()
    model.objective.expr += 0.1 * model.b**2
    model.lam, model.prior = 0.1, 0.3
    result = pm.solve(model, solver="numpy", tol=1e-6, time_limit=60, verbose=False)
    assert (result.solver, result.dual(model.half)[7], result.value(model.alpha)[0]) == ("numpy", 0, 0)
    assert result.value(model.scores(phi_p[:10])).min() >= -1 - 1e-6
    close(pm.solve(pickle.loads(pickle.dumps(model)), start=result).objective, result.objective)
    close(pm.solve_path(model, model.lam, [1, 0.1])[-1].objective, result.objective)
    assert pyo.check_optimal_termination(pyo.SolverFactory("pu.highs").solve(model, tee=False, timelimit=60))


def declaring(phi, y):
    def classifier(loss):
        m = pyo.ConcreteModel()
        m.w, m.b = pyo.Var(range(3)), pyo.Var()
        m.xi = pm.variables(len(y), domain=pyo.NonNegativeReals)
        w, xi = pm.vector(m.w), pm.vector(m.xi)
        if loss is None:
            m.margin = pm.VectorConstraint(xi >= 1 - y * (phi @ w + m.b))
            m.objective = pm.Objective(expr=pm.total(xi, 0.5) + pm.sum_squares(w))
        else:
            risk = pm.sum_loss(loss, y * (pm.matmul(phi, w) + m.b))
            m.objective = pm.Objective(expr=risk + pm.quad_form(np.eye(3), w))
        return pm.solve(m).objective

    close(classifier(None), classifier(pm.losses.hinge))
    close(classifier(None), classifier(pm.PiecewiseLinear([0, -0.5], [0, 0.5])))
    square = pm.SmoothLoss(lambda z: (z - 1) ** 2, lambda z: 2 * z - 2, lambda z: 0 * z + 2)
    close(classifier(square), classifier(pm.QuadraticLoss(1, -2, 1)))


def results():
    model = pm.quadratic_program(np.eye(2), [0, 0], A=[[1, 1]], lower=2, ub=[0.5, None], constant=1)
    model.dual, model.rc = (pyo.Suffix(direction=pyo.Suffix.IMPORT) for _ in range(2))
    result = pm.solve(model)
    certificate = result.certificate
    assert certificate.ok
    assert max(certificate.primal, certificate.dual, certificate.gap) <= 1e-6
    close([result.objective, *result.value(model.x), *result.dual(model.rows)], [2.25, 0.5, 1.5, 1.5])
    close([*result.reduced_cost(model.x), model.dual[model.rows[0]], model.rc[model.x[0]]], [-1, 0, 1.5, -1])
    assert (result.seconds > 0, result.iterations >= 0, type(result.message)) == (True, True, str)
    assert pm.certify(model).ok
    model.x[1] = 1.4
    assert (pm.certify(model).ok, bool(pm.certify(model).worst)) == (False, True)

    model.x[1].setub(0)
    assert pm.solve(model, strict=False).status == "infeasible"
    assert raised(pm.NotSolvedError, pm.solve, model).result.status == "infeasible"
    assert "nonesuch" in str(raised(pm.BackendError, pm.solve, model, "nonesuch"))
    assert isinstance(raised(pm.ModelError, pm.solve, pyo.ConcreteModel()), ValueError)
    assert {"numpy", "highs", "lbfgs"} <= set(pm.available_solvers())


def raised(kind, function, *arguments):
    try:
        function(*arguments)
    except kind as error:
        return error
    raise AssertionError(f"No {kind.__name__} was raised.")


@settings(max_examples=3, deadline=None, derandomize=True, database=None)
@given(
    verify.strategies.pu_data(max_rows=6, max_columns=2),
    verify.strategies.hinge_data(max_rows=6),
    verify.strategies.warm_start_data(max_rows=6),
    verify.strategies.psvm_data(max_rows=6),
    verify.strategies.matrices(2, 3),
)
def verifying(pu, hinge, warm, psvm, matrix):
    verify.assert_kkt(pm.pu_logistic(**vars(pu)))
    verify.assert_backends_agree(pm.weighted_hinge(**vars(hinge)), ["numpy", "highs"])
    verify.assert_kkt(pm.warm_start_svm(**vars(warm)), solver="numpy", tol=1e-6)
    close(psvm.X @ psvm.Z, psvm.K)
    assert matrix.shape == (2, 3)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    positives, unlabelled = rng.normal(0.5, size=(20, 3)), rng.normal(size=(60, 3))
    labels = np.sign(unlabelled[:, 0] + rng.normal(size=60))
    catalogue(positives, unlabelled, labels)
    editing(positives, unlabelled)
    declaring(unlabelled, labels)
    results()
    verifying()
    report = verify.check_claims("numpy", examples=3, only="PS-4")
    assert (report.passed, report.checks[0].id, list(report.failures)) == (True, "PS-4", [])
