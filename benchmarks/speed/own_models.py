"""Models as a user writes them, each against the specialised solver or the modelling language for it."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pyomo.environ as pyo

import pu_models as pm

from ..harness import best_of, peak_memory
from . import peers
from .data import PRIOR, classes, kernel_rows, psvm_table, pu_basis, text_rows
from .measure import Comparison, memory_row
from .workloads import GRAM, MID, gram, pu_model, selection


def _solved(build):
    return pm.solve(build()).objective


def _auto(build):
    return best_of(partial(_solved, build))


def _memory(name, build, nbytes, target=2):
    return memory_row(
        f"{name}, extra memory", peak_memory(partial(_solved, build)), "the data", nbytes, target
    )


def lasso():
    import celer

    table, y, epsilon = selection()

    def build():
        model = pyo.ConcreteModel()
        model.w = pm.variables(table.shape[1])
        w = pm.vector(model.w)
        model.objective = pm.Objective(
            expr=pm.sum_squares(table @ w - y) / 2 + epsilon * pm.norm(w, 1) - y @ y / 2
        )
        return model

    theirs = best_of(partial(peers.lasso, celer.Lasso, table, y, epsilon))
    yield Comparison("LASSO", _auto(build), "celer", theirs).within(1.2)
    yield _memory("LASSO", build, table.nbytes)


def text():
    features, y = text_rows(20_000, 50_000)
    for loss in ("squared_hinge", "hinge"):
        name = f"TEXT, {loss.replace('_', ' ')}"
        build = partial(pm.warm_start_svm, features, y, w0=np.zeros(features.shape[1]), lam=1, loss=loss)
        theirs = best_of(partial(peers.linear_svc, features, y, loss))
        yield Comparison(name, _auto(build), "`LinearSVC`", theirs).within(4)
        yield _memory(name, build, features.data.nbytes + features.indices.nbytes, 1.5)


def kernel():
    from sklearn.svm import SVC

    gram_matrix, y = kernel_rows(4000)
    hessian = gram_matrix * np.outer(y, y)

    def theirs():
        fitted = SVC(kernel="precomputed", tol=1e-6).fit(gram_matrix, y)
        signed, used = fitted.dual_coef_[0], fitted.support_
        return signed @ gram_matrix[np.ix_(used, used)] @ signed / 2 - np.abs(signed).sum()

    build = partial(pm.quadratic_program, hessian, -np.ones(len(y)), A=y[None], lower=0, upper=0, lb=0, ub=1)
    fit = best_of(lambda: SVC(kernel="precomputed", tol=1e-6).fit(gram_matrix, y))._replace(value=theirs())
    yield Comparison("KERNEL", _auto(build), "`SVC`", fit).within(15)


def full():
    shape = (3000, 3000)
    yield Comparison("FULL", _auto(pu_model(pm.pu_double_hinge, shape)), GRAM, gram(shape)).within(12)


def ball():
    plain = pu_model(pm.pu_double_hinge, MID)
    radius = np.linalg.norm(pm.solve(free := plain()).value(free.alpha)) / 2

    def build():
        model = plain()
        model.ball = pyo.Constraint(expr=pm.norm(pm.vector(model.alpha)) <= radius)
        return model

    yield Comparison("BALL", _auto(build), "DH-mid", _auto(plain)).within(5)


def group():
    import cvxpy as cp

    table, y = psvm_table(2000, 500)
    penalty = 0.1 * np.linalg.norm((table.T @ y).reshape(-1, 5), axis=1).max()

    def build():
        model = pyo.ConcreteModel()
        model.w = pm.variables((100, 5))
        fit = pm.sum_squares(table @ pm.vector(model.w) - y) / 2
        model.objective = pm.Objective(expr=fit + penalty * pm.norm(pm.matrix(model.w), axis=1).sum())
        return model

    def theirs():
        w = cp.Variable(500)
        norms = cp.norm(cp.reshape(w, (100, 5), order="C"), axis=1)
        return cp.Problem(cp.Minimize(cp.sum_squares(table @ w - y) / 2 + penalty * cp.sum(norms))).solve(
            "CLARABEL"
        )

    yield Comparison("GROUP", _auto(build), "CVXPY with Clarabel", best_of(theirs)).faster(30)


def softmax():
    from scipy.special import logsumexp
    from sklearn.linear_model import LogisticRegression

    features, labels = classes(20_000, 100, 10)
    chosen = np.eye(10)[labels]

    def build():
        model = pyo.ConcreteModel()
        model.W, model.b = pm.variables((100, 10)), pm.variables(10)
        scores = features @ (W := pm.matrix(model.W)) + pm.vector(model.b)
        fit = pm.logsumexp(scores, axis=1).sum() - (chosen * scores).sum()
        model.objective = pm.Objective(expr=fit + (W**2).sum() / 2)
        return model

    def theirs():
        fitted = LogisticRegression(tol=1e-8, max_iter=1000).fit(features, labels)
        scores = fitted.decision_function(features)
        return logsumexp(scores, axis=1).sum() - (chosen * scores).sum() + (fitted.coef_**2).sum() / 2

    yield Comparison("SOFTMAX", _auto(build), "`LogisticRegression`", best_of(theirs)).within(2)
    yield _memory("SOFTMAX", build, features.nbytes)


def again():
    import cvxpy as cp

    (phi_p, phi_u), values = pu_basis(100, 10), np.geomspace(1e-1, 1e-4, 100)

    def mine():
        model = pm.pu_double_hinge(phi_p, phi_u, prior=PRIOR, lam=1)
        for model.lam in values:
            objective = pm.solve(model).objective
        return objective

    def theirs():
        alpha, b, xi, lam = (
            cp.Variable(10),
            cp.Variable(),
            cp.Variable(100, nonneg=True),
            cp.Parameter(nonneg=True),
        )
        scores, reward = phi_u @ alpha + b, PRIOR * (phi_p.mean(axis=0) @ alpha + b)
        risk = cp.sum(xi) / 100 - reward + lam * cp.sum_squares(alpha) / 2
        problem = cp.Problem(cp.Minimize(risk), [xi >= (1 + scores) / 2, xi >= scores])
        for lam.value in values:
            objective = problem.solve("CLARABEL")
        return objective

    yield Comparison("AGAIN", best_of(mine), "CVXPY with a Parameter", best_of(theirs)).within(1)


def control():
    """Model predictive control: 200 solves of one small QP, from a new state each time."""
    import cvxpy as cp

    rng = np.random.default_rng(1)
    A, B, states = (
        np.linalg.qr(rng.normal(size=(8, 8)))[0],
        rng.normal(size=(8, 3)),
        2 * rng.normal(size=(200, 8)),
    )

    def mine():
        model = pyo.ConcreteModel()
        model.X, model.U = pm.variables((8, 21)), pm.variables((3, 20), bounds=(-1, 1))
        X, U, model.state = pm.array(model.X), pm.array(model.U), pm.ArrayParam(states[0])
        model.start = pm.VectorConstraint(X[:, 0] == model.state)
        model.steps = pm.VectorConstraint(X[:, 1:] == A @ X[:, :-1] + B @ U)
        model.objective = pm.Objective(expr=pm.sum_squares(X) + pm.sum_squares(U) / 10)
        return sum(pm.solve(model).objective for model.state.value in states)

    def theirs():
        X, U, state = cp.Variable((8, 21)), cp.Variable((3, 20), bounds=[-1, 1]), cp.Parameter(8)
        rows = [X[:, 0] == state, X[:, 1:] == A @ X[:, :-1] + B @ U]
        problem = cp.Problem(cp.Minimize(cp.sum_squares(X) + cp.sum_squares(U) / 10), rows)
        return sum(problem.solve("CLARABEL") for state.value in states)

    yield Comparison("CONTROL", best_of(mine), "CVXPY with a Parameter", best_of(theirs)).within(1)


def growth():
    """Models whose matrices would fill if they were multiplied out, at two sizes that are ten times apart."""
    rng = np.random.default_rng(0)
    step, tables = 0.95 * np.linalg.qr(rng.normal(size=(4, 4)))[0], rng.normal(size=(400, 30, 4))

    def recurrence(x):
        state, cost = np.ones(4), 0
        for push in x:
            cost += pm.sum_squares(state := step @ state + push)
        return cost

    cases = {
        "a recurrence of 300 steps": (300, recurrence),
        "a sum of 400 products": (400, lambda x: pm.sum_squares(sum(map(pm.matmul, tables, x)) - 1)),
        "12,000 entries less their mean": (3000, lambda x: pm.sum_squares(x - x.mean())),
        "a running sum of 12,000 entries": (3000, lambda x: pm.sum_squares(np.cumsum(x))),
    }

    def build(rows, cost):
        model = pyo.ConcreteModel()
        model.x = pm.variables((rows, 4))
        x = pm.array(model.x)
        model.objective = pm.Objective(
            expr=cost(x) + pm.sum_squares(x - np.sin(np.arange(x.size)).reshape(x.shape))
        )
        return model

    for name, (rows, cost) in cases.items():
        large, small = (_auto(partial(build, size, cost)) for size in (rows, rows // 10))
        yield Comparison(f"GROWTH, {name}", large, "a tenth of it", small).within(12)

    def declared():
        model = pyo.ConcreteModel()
        model.x = pm.variables(10**6, initialize=1)
        return pyo.value(pm.array(model.x).sum())

    yield memory_row(
        "GROWTH, a million variables, summed", peak_memory(declared), "their values", 8 * 10**6, 6
    )


def blocks():
    def build(count):
        rng, model, costs = np.random.default_rng(0), pyo.ConcreteModel(), []
        model.part = pyo.Block(range(count))
        for part in model.part.values():
            part.x = pyo.Var(range(5))
            part.rows = pm.VectorConstraint(rng.normal(size=(3, 5)) @ (x := pm.vector(part.x)) <= 1)
            costs.append(pm.sum_squares(rng.normal(size=(8, 5)) @ x - 1))
        model.objective = pm.Objective(expr=sum(costs))
        return model

    yield Comparison("BLOCKS", _auto(partial(build, 1000)), "100 Blocks", _auto(partial(build, 100))).within(
        12
    )


def importing():
    """Both sides from bytecode, as after an installation. The first run writes it."""
    with tempfile.TemporaryDirectory() as cache:
        settings = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}

        def run(module):
            return subprocess.run([sys.executable, "-c", f"import {module}"], check=True, env=settings).stdout

        mine, theirs = (best_of(partial(run, module), 6) for module in ("pu_models", "pyomo.environ"))
    yield Comparison("`import pu_models`", mine, "`import pyomo.environ`", theirs).within(2)
