"""A user's own models on the methods that ask atoms for their projections, each against Clarabel."""

import numpy as np
import pyomo.environ as pyo
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_breast_cancer

import pu_models as pm
from pu_solvers.numpy_qp import NumpyBackend

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 20))
Y = X[:, 0] - 2 * X[:, 1] + RNG.normal(size=300)
WIDE = RNG.normal(size=(30, 600))


def declared(size, objective, constraint=None, **keywords):
    model = pyo.ConcreteModel()
    model.w = pm.variables(size, **keywords)
    w = pm.vector(model.w)
    model.objective = pm.Objective(expr=objective(w, model))
    if constraint:
        model.row = pyo.Constraint(expr=constraint(w))
    return model


def methods(model, capsys):
    """The result, and the progress lines."""
    return pm.solve(model, "numpy", verbose=True), capsys.readouterr().out


def grouped(size, fit):
    return lambda data: declared(
        size, lambda w, m: fit(data @ w) + 60 * pm.norm(pm.matrix(m.w), axis=1).sum()
    )


MODELS = {
    "group lasso": grouped((5, 4), lambda scores: pm.sum_squares(scores - Y) / 2),
    "root of squares": lambda data: declared(20, lambda w, _: pm.norm(data @ w - Y) + pm.norm(w, 1)),
    "hinge in a ball": lambda data: declared(
        20, lambda w, _: pm.pos(1 - np.sign(Y) * (data @ w)).sum(), lambda w: pm.norm(w) <= 0.5
    ),
    "logistic in a box": lambda data: declared(
        20, lambda w, _: pm.softplus(-np.sign(Y) * (data @ w)).sum(), bounds=(-0.5, 0.5)
    ),
    "sparse logistic": lambda data: declared(
        20, lambda w, _: pm.softplus(-np.sign(Y) * (data @ w)).sum() + 20 * abs(w).sum()
    ),
}


@pytest.mark.parametrize("storage", ["dense", "sparse", "dask"])
@pytest.mark.parametrize("name", MODELS)
def test_the_augmented_lagrangian_finds_clarabels_optimum_and_its_zeros(name, storage, capsys, monkeypatch):
    stored = {"dense": np.asarray, "sparse": sp.csr_array}.get(storage) or (
        lambda array: pytest.importorskip("dask.array").from_array(array, (150, 20))
    )
    monkeypatch.setattr("pu_solvers.numpy_qp.backend._QUICK", 0)
    model, twin = MODELS[name](stored(X)), MODELS[name](X)
    (ours, lines), theirs = methods(model, capsys), pm.solve(twin, "clarabel")
    assert "augmented Lagrangian" in lines
    assert "interior" not in lines
    assert ours.objective == pytest.approx(theirs.objective, rel=1e-6)
    assert np.array_equal(ours.value(model.w) == 0, theirs.value(twin.w) == 0)
    assert (ours.value(model.w) == 0).any() == (name in ("group lasso", "root of squares", "sparse logistic"))


def hinge(w, rows=slice(None)):
    return pm.pos(1 - np.sign(Y[rows]) * (X[rows] @ w)).mean()


BESIDE_SLACKS = {
    "a norm penalty": (lambda w, _: hinge(w, slice(50)) + 0.01 * pm.norm(w), lambda w: hinge(w) <= 0.4),
    "a norm at its tip": (lambda w, _: hinge(w, slice(50)) + 9 * pm.norm(w), lambda w: hinge(w) <= 1.5),
    "groups": (lambda w, _: pm.norm(w.reshape((5, 4)), axis=1).sum(), lambda w: hinge(w) <= 0.5),
    "a cone": (lambda w, _: hinge(w, slice(50)), lambda w: hinge(w) + pm.norm(w) / 10 <= 0.6),
    "a smooth loss": (lambda w, _: pm.softplus(X @ w).mean(), lambda w: hinge(w) <= 0.4),
}


@pytest.mark.parametrize("name", BESIDE_SLACKS)
def test_a_hinge_in_a_constraint_is_solved_beside_norms_and_smooth_losses(name, capsys):
    model = declared(20, *BESIDE_SLACKS[name])
    (ours, lines), theirs = methods(model, capsys), pm.solve(model, "clarabel")
    assert "augmented Lagrangian" not in lines
    assert ours.objective == pytest.approx(theirs.objective, rel=1e-6)
    assert ours.dual(model.row) == pytest.approx(theirs.dual(model.row), rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("radius", [1e-1, 1e-2, 1e-3])
def test_a_small_ball_on_raw_columns_holds_before_the_hinge_is_sharp(radius, capsys):
    raw = (X + X[:, :1] + 2) * np.logspace(-2, 2, 20)
    model = declared(
        20, lambda w, _: pm.pos(1 - np.sign(Y) * (raw @ w)).sum(), lambda w: pm.norm(w) <= radius
    )
    ours, lines = methods(model, capsys)
    assert "refinement" not in lines
    assert "Newton step" not in lines
    assert ours.objective == pytest.approx(pm.solve(model, "clarabel").objective, rel=1e-6)


def test_a_softmax_on_raw_dask_columns_equals_the_one_in_memory():
    raw = np.tile((X + X[:, :1] + 2) * np.logspace(-2, 2, 20), (3, 1))
    one_hot = np.eye(3)[np.tile(np.digitize(Y, [-1, 1]), 3)]

    def softmax(data):
        def objective(w, model):
            scores = data @ pm.matrix(model.w)
            return pm.logsumexp(scores, axis=1).sum() - (one_hot * scores).sum() + pm.sum_squares(w)

        return pm.solve(declared((20, 3), objective), "numpy").objective

    lazy = pytest.importorskip("dask.array").from_array(raw, (450, 20))
    assert softmax(lazy) == pytest.approx(softmax(raw), rel=1e-6)


def test_a_start_at_the_solution_ends_sooner_than_none():
    model = declared((20, 3), lambda w, m: pm.logsumexp(X @ pm.matrix(m.w), axis=1).sum() + pm.sum_squares(w))
    cold = pm.solve(model, "numpy")
    assert pm.solve(model, "numpy", start=cold).iterations < cold.iterations


def test_a_sparse_svm_that_is_tall_and_wide_needs_no_factorisation(capsys):
    from sklearn.svm import LinearSVC

    words = sp.random_array((2500, 6000), density=0.015, format="csr", rng=RNG)
    labels = np.sign(words @ RNG.normal(size=6000))
    model = pm.warm_start_svm(words, labels, w0=np.zeros(6000), lam=1, loss="hinge", intercept=False)
    result, lines = methods(model, capsys)
    assert "interior" not in lines
    fitted = LinearSVC(C=0.5, loss="hinge", fit_intercept=False, tol=1e-9, max_iter=10**5).fit(words, labels)
    assert result.value(model.w) == pytest.approx(fitted.coef_[0], abs=1e-5)


@pytest.mark.parametrize(
    ("ridge", "bounds"), [(0, (None, None)), (0.5, (None, None)), (0, (-0.1, 0.05)), (0, (0.001, 1))]
)
def test_a_users_own_lasso_takes_the_active_set_method(ridge, bounds, capsys):
    def objective(w, _):
        return pm.sum_squares(WIDE @ w - Y[:30]) + ridge * pm.sum_squares(w) + 8 * pm.norm(w, 1)

    result, lines = methods(model := declared(600, objective, bounds=bounds), capsys)
    assert "active set" in lines
    assert "interior" not in lines
    assert result.objective == pytest.approx(pm.solve(model, "clarabel").objective, rel=1e-7)


def test_the_dual_of_a_kernel_svm_equals_scikit_learns(capsys):
    from sklearn.svm import SVC

    points = RNG.normal(size=(1100, 4))
    kernel, labels = (
        pm.gaussian_basis(points, points, 0.2),
        np.sign(points[:, 0] ** 2 - 1 + RNG.normal(size=1100)),
    )
    model = pm.quadratic_program(
        kernel * np.outer(labels, labels), -np.ones(1100), A=labels[None], lower=0, upper=0, lb=0, ub=1
    )
    result, lines = methods(model, capsys)
    fitted = SVC(kernel="precomputed", tol=1e-8).fit(kernel, labels)
    assert "interior" not in lines
    scores = kernel @ (labels * result.value(model.x)) - result.dual(model.rows)
    assert scores == pytest.approx(fitted.decision_function(kernel), abs=1e-3)


@pytest.mark.parametrize("written", ["sum_loss", "slacks"])
def test_a_double_hinge_reaches_the_backend_with_its_coefficients_alone(written, monkeypatch):
    sizes, solve = [], NumpyBackend.solve
    monkeypatch.setattr(NumpyBackend, "solve", lambda s, p, o: sizes.append(p.n_variables) or solve(s, p, o))
    if written == "slacks":
        model = pm.pu_double_hinge(X[Y > 0], X, prior=0.4, lam=0.1)
    else:
        model = declared(
            21, lambda w, _: pm.sum_loss(pm.losses.double_hinge, Y * (X @ w[:20] + w[20])) + pm.sum_squares(w)
        )
    pm.solve(model)
    assert sizes == [21]


def test_auto_takes_a_compiled_solver_for_a_large_sparse_qp_and_not_for_a_table():
    steps = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(1499, 1500))
    assert (
        pm.solve(pm.quadratic_program(sp.eye_array(1500), np.sin(np.arange(1500)), A=steps, lower=0)).solver
        == "clarabel"
    )
    table = sp.random_array((3000, 50), density=0.2, format="csr", rng=RNG)
    assert pm.solve(pm.pu_double_hinge(table[:100], table, prior=0.3, lam=0.1)).solver == "numpy"


RAW, LABELS = load_breast_cancer(return_X_y=True)
ON_RAW_COLUMNS = {
    "a hard margin": (lambda w, _: pm.norm(w), lambda w: ((1 - 2 * LABELS) * (RAW @ w)).max() <= -1),
    "a sparse fit": (lambda w, _: pm.norm(w, 1), lambda w: pm.norm(RAW @ w - LABELS) <= 7),
}


@pytest.mark.parametrize("name", ON_RAW_COLUMNS)
def test_constraints_on_raw_columns_are_not_taken_for_divergence(name):
    model = declared(30, *ON_RAW_COLUMNS[name])
    assert pm.solve(model, "numpy").objective == pytest.approx(
        pm.solve(model, "clarabel").objective, rel=1e-5
    )
